"""Validates schedules and time zones, without the imports that a tick must avoid."""

import unicodedata
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from syncline.config.problems import suggest

DEFAULT_ZONE = "Asia/Shanghai"


def valid_cron(text: str) -> str:
    fields = unicodedata.normalize("NFKC", text).split()
    shape = 'Write five fields (minute hour day month weekday), as in "*/5 8-23 * * *".'
    if len(fields) != 5:
        raise ValueError(f"{text!r} is not a five-field cron expression. {shape}")
    cron = " ".join(fields)
    try:
        next(CronSim(cron, datetime(2000, 1, 1, tzinfo=UTC)))
    except CronSimError as error:
        raise ValueError(f"{text!r} is not a cron expression: {error}. {shape}") from None
    except StopIteration:
        raise ValueError(f"{text!r} matches no date. Check its day and month.") from None
    return cron


def valid_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        fix = f"Use a name such as {DEFAULT_ZONE} or UTC."
        # The nearest name to UTC+8 is UTC, which is wrong by eight hours.
        if not any(map(str.isdigit, name)):
            fix = suggest(name, available_timezones(), fix)
        raise ValueError(f"{name!r} is not a time zone. {fix}") from None

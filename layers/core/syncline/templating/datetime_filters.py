"""The time filters. Each takes an epoch number or date text."""

from datetime import datetime, timedelta
from typing import Any

from syncline.base.errors import TemplateError
from syncline.base.times import EPOCH, read_time
from syncline.templating import budget
from syncline.templating.values import describe


def write_datetime(value: Any, format: str = "%Y-%m-%d %H:%M:%S", unit: str | None = None) -> str:
    return _read(value, unit).astimezone(budget.zone()).strftime(format)


def write_date(value: Any, format: str = "%Y-%m-%d", unit: str | None = None) -> str:
    return write_datetime(value, format, unit)


def epoch(value: Any, unit: str | None = None) -> int:
    return (_read(value, unit) - EPOCH) // timedelta(seconds=1)


def millis(value: Any, unit: str | None = None) -> int:
    return (_read(value, unit) - EPOCH) // timedelta(milliseconds=1)


def _read(value: Any, unit: str | None) -> datetime:
    if unit not in (None, "s", "ms"):
        raise TemplateError(f"There is no unit {unit!r}. Use 's' or 'ms'.")
    if moment := read_time(value, budget.zone(), unit):
        return moment
    raise TemplateError(
        f"{describe(value)} is not a time. Give epoch seconds or milliseconds, or a date with "
        "the year first; for empty fields, give a value as in |date(default=omit)."
    )

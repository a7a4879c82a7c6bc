"""The time filters. Each takes epoch seconds, epoch milliseconds or date text."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from syncline.base.errors import TemplateError
from syncline.base.times import read_date
from syncline.templating import budget
from syncline.templating.arithmetic import is_numeric_text, to_decimal
from syncline.templating.values import as_text, describe

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECONDS_FROM = 10**10  # as seconds, the year 2286


def write_datetime(value: Any, format: str = "%Y-%m-%d %H:%M:%S", unit: str | None = None) -> str:
    return _moment(value, unit).astimezone(budget.zone()).strftime(format)


def write_date(value: Any, format: str = "%Y-%m-%d", unit: str | None = None) -> str:
    return write_datetime(value, format, unit)


def epoch(value: Any, unit: str | None = None) -> int:
    return (_moment(value, unit) - _EPOCH) // timedelta(seconds=1)


def millis(value: Any, unit: str | None = None) -> int:
    return (_moment(value, unit) - _EPOCH) // timedelta(milliseconds=1)


def _moment(value: Any, unit: str | None) -> datetime:
    if unit not in (None, "s", "ms"):
        raise TemplateError(f"There is no unit {unit!r}. Use 's' or 'ms'.")
    if isinstance(value, str | int | Decimal) and not isinstance(value, bool):
        text = as_text(value)
        if unit is None and (moment := read_date(text, budget.zone())):
            return moment
        if is_numeric_text(text) and abs(number := to_decimal(text)) < 10**14:
            in_millis = unit == "ms" or (unit is None and abs(number) >= _MILLISECONDS_FROM)
            return _EPOCH + timedelta(milliseconds=int(number if in_millis else number * 1000))
    raise TemplateError(
        f"{describe(value)} is not a time. Give epoch seconds or milliseconds, or a date with "
        "the year first; for empty fields, give a value as in |date(default=omit)."
    )

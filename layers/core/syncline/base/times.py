"""Reads times and durations, as people type them and as systems write them."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal

from syncline.base.errors import UsageError
from syncline.base.exactjson import Json

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_SPELLED = re.compile(
    r"(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?) ?[日号]?"
    r"(?:(?:T|\s*)(?<!\d)(\d\d?)[:时点](\d\d?)(?:[:分](\d\d?)(?:[.,](\d+))?)?[分秒]?"
    r" ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?"
)
_PACKED = re.compile(
    r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[T ]?(\d\d)(\d\d)(\d\d)(?:\.(\d+))?(Z|[+-]\d{4})?)?"
)
_WEEKDAY = re.compile("(星期|周)[一二三四五六日天]")
_HALF_DAY = re.compile("AM|PM|上午|下午")
_FULL_YEAR = re.compile(r"(?<![0-9+])[12][0-9]{3}(?![0-9])")
_ZONE_WORDS = re.compile(r"(GMT|UTC)(?=[+-])|\([^()]*\)$|(?<=[+-][0-9]{4}) [A-Z]{3,5}$")
_LONGEST_DATE = 100
_DEFAULT_DAYS = (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001
_WRAPPED_MILLISECONDS = re.compile(r"\\?/Date\((-?[0-9]+)(?:[+-][0-9]{4})?\)\\?/")  # .NET
_NUMBER = re.compile(r"[+-]?[0-9]{1,20}(\.[0-9]*)?([eE][+-]?[0-9]{1,2})?")
# 10**10 seconds is the year 2286. .NET's ticks look like nanoseconds of 1990, so neither is read.
_UNIT_BELOW = {"s": 10**10, "ms": 10**14, "us": 10**17, "ticks": 10**18, "ns": 10**19}
_TO_MICROSECONDS = {"s": 6, "ms": 3, "us": 0, "ns": -3}  # powers of ten
_DURATION = re.compile(r"(\d{1,12}(?:\.\d{1,12})?) *([a-z秒分钟小时天周]*)")
_UNITS = {
    name: seconds
    for seconds, names in {
        1: ("", "s", "sec", "secs", "second", "seconds", "秒"),
        60: ("m", "min", "mins", "minute", "minutes", "分", "分钟"),
        3600: ("h", "hr", "hour", "hours", "小时"),
        86400: ("d", "day", "days", "天"),
        604800: ("w", "week", "weeks", "周"),
    }.items()
    for name in names
}


def read_time(value: Json, zone: tzinfo, unit: str | None = None) -> datetime | None:
    """Reads date text or an epoch number. Gives None for anything else, or anything ambiguous.

    Text that names no zone is in `zone`. Without `unit`, a number's size tells its unit.
    """
    if isinstance(value, bool) or not isinstance(value, str | int | Decimal):
        return None
    text = _tidy(str(value))
    try:
        if unit is None and (moment := read_date(text, zone)):
            return moment
        if wrapped := _WRAPPED_MILLISECONDS.fullmatch(text):
            text, unit = wrapped[1], "ms"
        return _read_epoch(Decimal(text), unit) if _NUMBER.fullmatch(text) else None
    except (ValueError, OverflowError):
        return None


def _read_epoch(number: Decimal, unit: str | None) -> datetime | None:
    if unit is None:
        unit = next((name for name, limit in _UNIT_BELOW.items() if abs(number) < limit), None)
    if unit not in _TO_MICROSECONDS:
        return None
    return EPOCH + timedelta(microseconds=int(number.scaleb(_TO_MICROSECONDS[unit])))


def read_date(text: str, zone: tzinfo) -> datetime | None:
    """Reads date text, with or without a time and a zone. An epoch number gives None."""
    try:
        moment = _read_year_first(_tidy(text)) or _read_other_order(_tidy(text), zone)
    except (ValueError, OverflowError):
        return None
    return moment and moment.replace(tzinfo=moment.tzinfo or zone)


def _read_year_first(text: str) -> datetime | None:
    if text[4:5] == "-":
        with suppress(ValueError):  # Most rows are ISO 8601, and this is the quick way.
            return datetime.fromisoformat(text)
    typed = _WEEKDAY.sub("", text.upper())
    half_day = _HALF_DAY.search(typed)
    typed = " ".join(_HALF_DAY.sub(" ", typed).split())
    match = _SPELLED.fullmatch(typed) or _PACKED.fullmatch(typed)
    if not match:
        return None
    year, month, day, hour, minute, second, fraction, offset = match.groups("0")
    if half_day and int(hour) <= 12:
        hour = str(int(hour) % 12 + 12 * (half_day[0] in ("PM", "下午")))
    iso = f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}:{minute:0>2}:{second:0>2}.{fraction}"
    return datetime.fromisoformat(iso + {"0": "", "UTC": "Z", "GMT": "Z"}.get(offset, offset))


def _read_other_order(text: str, zone: tzinfo) -> datetime | None:
    """Reads the spellings of HTTP, JavaScript, Java, Go and .NET."""
    if len(text) > _LONGEST_DATE or not _FULL_YEAR.search(text) or _NUMBER.fullmatch(text):
        return None
    from dateutil import parser

    def zone_of(name: str | None, offset: int | None) -> tzinfo | None:
        if offset is not None:
            return timezone(timedelta(seconds=offset))
        # CST is both China and Chicago, so a name counts only if it is the strategy's own.
        for month in (1, 7) if name else ():
            sample = datetime(2026, month, 1, tzinfo=zone)
            if sample.tzname() == name:
                return timezone(sample.utcoffset() or timedelta())
        if name:
            raise ValueError(name)
        return None

    # dateutil would read GMT+0800 as west of Greenwich, as POSIX does.
    text = _ZONE_WORDS.sub(" ", text)
    # It also guesses. Two readings with opposite guesses agree only if it had none to make.
    day_first = not text[:4].isdecimal()
    first, second = (
        parser.parse(text, default=default, dayfirst=swap, tzinfos=zone_of)
        for default, swap in zip(_DEFAULT_DAYS, (False, day_first), strict=True)
    )
    return first if first == second else None


def parse_time(text: str | int, zone: tzinfo) -> int:
    """Reads a time that a person typed, as epoch seconds. Anything before 1970 gives 0."""
    typed = _tidy(str(text))
    if moment := read_date(typed, zone):
        return max(int(moment.timestamp()), 0)
    if not typed.isdecimal():
        raise UsageError(
            f"{typed!r} is not a time. Write the year first, as in 2026-01-31 or "
            "2026-01-31 08:00:00, or give epoch seconds."
        )
    if len(typed) > 10:
        raise UsageError(
            f"{typed} is too large for epoch seconds; it looks like milliseconds. "
            "Drop the last three digits, or write a date such as 2026-01-31."
        )
    if 0 < int(typed) < 10**8:
        raise UsageError(
            f"{typed} as epoch seconds is a time around 1970. "
            "Write a date such as 2026-01-31, or 0 for the beginning."
        )
    return int(typed)


def parse_duration(text: str | int) -> int:
    match = _DURATION.fullmatch(_tidy(str(text)).lower())
    if match and match[2] in _UNITS:
        seconds = Decimal(match[1]) * _UNITS[match[2]]
        if seconds == int(seconds):
            return int(seconds)
    raise UsageError(f"{text!r} is not a duration in whole seconds. Write 120s, 5m, 2h or 30d.")


def format_time(seconds: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(seconds, zone).strftime("%Y-%m-%d %H:%M:%S")


def _tidy(text: str) -> str:
    """Turns the full-width digits and punctuation of a Chinese keyboard into ASCII."""
    return unicodedata.normalize("NFKC", text).strip()

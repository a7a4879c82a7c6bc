"""Counts and times as APIs write them."""

import re
from datetime import tzinfo

from syncline.base.exactjson import Json
from syncline.base.times import read_time

_WHOLE = re.compile(r"[0-9]{1,20}")
_EARLIEST = 10**8  # 1973


def whole_number(value: Json) -> int | None:
    """A count sent as a number or as text. None for anything else, negative numbers included."""
    if type(value) is int:
        return value if value >= 0 else None
    return int(value) if isinstance(value, str) and _WHOLE.fullmatch(value) else None


def epoch_milliseconds(value: Json, zone: tzinfo) -> int | None:
    """Reads a row's time. Gives None for what systems write for "no time", such as 0."""
    moment = read_time(value, zone)
    seconds = moment.timestamp() if moment else 0
    return round(seconds * 1000) if seconds >= _EARLIEST else None

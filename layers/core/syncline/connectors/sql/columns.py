"""Converts values between JSON and a column's type, and refuses those that would be changed.

Both servers round numbers without an error, even in their strictest modes.
"""

import base64
import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, tzinfo
from decimal import Context, Decimal, InvalidOperation
from enum import Enum, auto
from typing import Any

from syncline.base import exactjson, limits
from syncline.base.exactjson import Json
from syncline.base.times import read_time

_FRACTION = re.compile(r":\d\d[.,](\d+)")
_FLOAT_DIGITS = 15
_BOOLEANS = {"true": True, "false": False}


class Kind(Enum):
    TEXT = auto()
    PADDED = auto()  # CHAR(n), whose trailing spaces mean nothing
    ENUM = auto()  # MySQL's, which sorts by position but compares as text
    INTEGER = auto()
    DECIMAL = auto()
    BOOLEAN = auto()
    BITS = auto()
    DATE = auto()
    TIME = auto()
    DATETIME = auto()  # with no zone
    INSTANT = auto()  # with a zone
    JSON = auto()
    MAYBE_JSON = auto()  # MariaDB's JSON, which looks the same as some text columns
    BINARY = auto()
    UUID = auto()
    OTHER = auto()  # read and written as the database's own text
    ANY = auto()  # an SQLite column with no known type


_TEXTS = (Kind.TEXT, Kind.PADDED, Kind.ENUM, Kind.MAYBE_JSON, Kind.JSON, Kind.BINARY, Kind.ANY)
NUMBERS = (Kind.INTEGER, Kind.DECIMAL)
MOMENTS = (Kind.DATE, Kind.DATETIME, Kind.INSTANT)


class UnfitValueError(ValueError):
    """A column cannot hold a value as it is."""


@dataclass(frozen=True)
class Zones:
    strategy: tzinfo  # of times in requests that name no zone, and of times in records
    stored: tzinfo  # of columns with no zone
    session: tzinfo  # in which MySQL takes and gives a TIMESTAMP


@dataclass(frozen=True)
class Column:
    name: str
    type: str  # as the database writes it
    kind: Kind
    length: int | None = None
    scale: int | None = None  # the digits after the point, of a number or of the seconds
    float_format: str | None = None  # for `struct`, if it keeps numbers as binary fractions
    is_array: bool = False
    is_required: bool = False  # NOT NULL, with no default

    def decode(self, value: Any, zones: Zones) -> Json:
        """Convert what the driver gives, or what `encode` returned, to JSON."""
        if isinstance(value, str):
            return self._decode_text(value)
        if isinstance(value, bytes) and self.kind in (Kind.BITS, Kind.BOOLEAN):
            value = int.from_bytes(value)
        if value is None or isinstance(value, int):
            return bool(value) if self.kind is Kind.BOOLEAN and value in (0, 1) else value
        if isinstance(value, float | Decimal):
            number = Decimal(str(value))
            return number if number.is_finite() else str(number)
        if isinstance(value, datetime):
            return self._decode_moment(value, zones)
        if isinstance(value, list):
            return [self.decode(item, zones) for item in value]
        if isinstance(value, bytes):
            return base64.b64encode(value).decode()
        return value if isinstance(value, dict) else str(value)

    def encode(self, value: Json, zones: Zones) -> Any:
        """Convert JSON to a value to bind. Raises `UnfitValueError` if it would not stay exact."""
        if value is None or (value == "" and self.kind not in _TEXTS) or self._is_no_date(value):
            return None
        if self.is_array and isinstance(value, list):
            return [self.encode(item, zones) for item in value]
        if self.is_array and isinstance(value, str) and value.startswith("{"):
            return value
        if self.kind in MOMENTS:
            return self._encode_moment(value, zones)
        if self.kind in (*NUMBERS, Kind.BOOLEAN, Kind.BITS):
            return self._encode_number(value)
        if self.kind is Kind.JSON:
            return self._encode_json(value)
        if self.kind is Kind.ANY and isinstance(value, int):
            return value
        return self._encode_text(value)

    def _is_no_date(self, value: Json) -> bool:
        """MySQL's way to write "no date", which many APIs pass on."""
        return self.kind in MOMENTS and isinstance(value, str) and value.startswith("0000-00-00")

    def _decode_text(self, text: str) -> Json:
        if self.kind in (Kind.JSON, Kind.MAYBE_JSON):
            with suppress(ValueError):
                value = exactjson.loads(text)
                return value if self.kind is Kind.JSON or isinstance(value, dict | list) else text
        if self._is_no_date(text):
            return None
        return text.rstrip(" ") if self.kind is Kind.PADDED else text

    def _decode_moment(self, moment: datetime, zones: Zones) -> str:
        if self.kind is not Kind.INSTANT and zones.stored == zones.strategy:
            return moment.isoformat(" ")
        zone = zones.session if self.kind is Kind.INSTANT else zones.stored
        moment = moment.replace(tzinfo=moment.tzinfo or zone)
        with suppress(OverflowError):  # The years 1 and 9999 often stand for "never".
            moment = moment.astimezone(zones.strategy)
        return moment.isoformat()

    def _encode_text(self, value: Json) -> str | bytes:
        text = value if isinstance(value, str) else exactjson.dumps(value).decode()
        try:
            data = text.encode()
        except UnicodeEncodeError:
            raise self._unfit(value, "holds half of a character", "Correct the record") from None
        if self.kind is Kind.BINARY:
            try:
                return base64.b64decode(data, validate=True)
            except ValueError:
                raise self._unfit(value, "is not Base64", "Encode it") from None
        fraction = _FRACTION.search(text) if self.kind is Kind.TIME else None
        if fraction and len(fraction[1].rstrip("0")) > (self.scale or 0):
            raise self._unfit(value, "would lose part of a second", "Add |datetime")
        # The database itself refuses other text that is too long.
        if self.kind is Kind.TEXT and self.length and len(text) > self.length >= len(text.rstrip()):
            raise self._unfit(value, "is too long, with its trailing spaces", "Add |trim")
        return text.lower() if self.kind is Kind.UUID else text

    def _encode_json(self, value: Json) -> str:
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
            with suppress(ValueError):  # Text from |tojson is JSON already.
                value = exactjson.loads(value)
        self._check_float(value)
        return exactjson.dumps(value).decode()

    def _encode_number(self, value: Json) -> int | Decimal:
        if isinstance(value, str):
            value = _BOOLEANS.get(value.lower(), value)
        number = Decimal("NaN")
        with suppress(InvalidOperation):
            number = Decimal(int(value) if isinstance(value, bool) else str(value))
        if not number.is_finite() or abs(number.adjusted()) >= limits.NUMBER_DIGITS:
            raise self._unfit(value, "is not a number", "Convert it in `request`")
        scale = self.scale if self.kind is Kind.DECIMAL else 0
        if scale is not None and number and _decimal_places(number) > scale:
            number = _without_float_error(number, scale)
            if _decimal_places(number) > scale:
                raise self._unfit(value, "would be rounded", f"Add |round({scale})")
        self._check_float(number)
        return number if self.kind is Kind.DECIMAL else int(number)

    def _check_float(self, value: Json) -> None:
        if not self.float_format:
            return
        if isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                self._check_float(item)
        elif isinstance(value, Decimal) and value and not _survives(value, self.float_format):
            raise self._unfit(value, "would be rounded", "Add |round")

    def _encode_moment(self, value: Json, zones: Zones) -> date | str:
        if value in ("infinity", "-infinity"):
            return str(value)
        moment = read_time(value, zones.strategy)
        if moment is None:
            raise self._unfit(value, "is not a time", "Convert it with |datetime")
        try:
            if self.kind is Kind.INSTANT:
                moment = moment.astimezone(UTC).astimezone(zones.session)
            else:
                moment = moment.astimezone(
                    zones.strategy if self.kind is Kind.DATE else zones.stored
                )
        except OverflowError:
            raise self._unfit(value, "is outside the years 1 to 9999", "Send null") from None
        if self.kind is Kind.DATE:
            if moment.time() != time():
                raise self._unfit(value, "would lose its time of day", "Add |date")
            return moment.date()
        # The server would round, and so move 23:59:59.9 to the next day.
        finer = moment.microsecond % 10 ** max(6 - (self.scale or 0), 0)
        moment = moment.replace(microsecond=moment.microsecond - finer)
        return moment if self.kind is Kind.INSTANT else moment.replace(tzinfo=None)

    def _unfit(self, value: Json, fault: str, fix: str) -> UnfitValueError:
        shown = exactjson.dumps(value).decode()
        shown = shown if len(shown) <= 60 else f"{shown[:60]}…"
        return UnfitValueError(
            f"The value {shown} for the column {self.name} ({self.type}) {fault}. "
            f"{fix}, or change the column's type."
        )


def _digits(number: Decimal) -> str:
    return "".join(map(str, number.as_tuple().digits)).rstrip("0")


def _decimal_places(number: Decimal) -> int:
    return len(_digits(number)) - number.adjusted() - 1


def _without_float_error(number: Decimal, scale: int) -> Decimal:
    """0.30000000000000004 is what a source's floats make of 0.3. They keep 15 digits."""
    is_printed_float = len(_digits(number)) <= _FLOAT_DIGITS + 2
    is_small_error = number.adjusted() + scale < _FLOAT_DIGITS - 3  # beside the column's last digit
    return (
        Context(_FLOAT_DIGITS).normalize(number) if is_printed_float and is_small_error else number
    )


def _survives(number: Decimal, float_format: str) -> bool:
    """Whether the nearest binary fraction still has all the digits of this number."""
    try:
        (stored,) = struct.unpack(float_format, struct.pack(float_format, float(number)))
    except OverflowError:
        return False
    return Decimal(f"{stored:.{len(_digits(number))}g}") == number

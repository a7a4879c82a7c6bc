"""Filters for strategies imported from Qeasy, which computes values in PHP and MySQL.

The first few take a missing field as null. The `sql_…` filters follow MySQL 8: null in gives
null out, text is read as a number where one is needed, and a float stands for a DOUBLE.
"""

import math
import operator
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import ROUND_DOWN, ROUND_HALF_UP, Context, Decimal
from fnmatch import fnmatchcase
from typing import TypeAlias

from jinja2 import Undefined

from syncline.base.errors import TemplateError
from syncline.base.exactjson import Json
from syncline.templating.arithmetic import to_decimal
from syncline.templating.values import as_text, describe, require_defined

Number: TypeAlias = Decimal | float

_WIDE = Context(prec=100, rounding=ROUND_DOWN)  # MySQL keeps 65 digits
_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?\s*", re.ASCII)
_TIME = re.compile(r"(\d{4})[-/.]?(\d\d?)[-/.]?(\d\d?)(?:[ T]?(\d\d?):?(\d\d?)(?::?(\d\d?))?)?")
_COMPARISONS = {
    "=": operator.eq, "!=": operator.ne,
    ">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le,
}  # fmt: skip
# DATE_FORMAT's letters, as str.format spells them for a datetime.
DATE_PARTS = {
    "Y": "{0:%Y}", "y": "{0:%y}", "m": "{0:%m}", "c": "{0.month}", "d": "{0:%d}", "e": "{0.day}",
    "H": "{0:%H}", "k": "{0.hour}", "h": "{0:%I}", "i": "{0:%M}", "s": "{0:%S}", "S": "{0:%S}",
    "T": "{0:%H:%M:%S}", "j": "{0:%j}", "%": "%",
}  # fmt: skip


def or_else(value: Json, fallback: Json) -> Json:
    """Replaces a missing or empty value. Unlike `default(…, true)`, it keeps 0 and false."""
    empty = isinstance(value, Undefined) or value is None or value in ("", [], {})
    return fallback if empty else value


def loose_text(value: Json) -> str:
    """Writes a value as PHP does: true is 1, false and null are empty, and 10.50 is 10.5."""
    value = or_else(value, "")
    if isinstance(value, dict | list):
        raise TemplateError(f"{describe(value)} stands where text is needed. Add |join or |tojson.")
    if isinstance(value, bool):
        return "1" if value else ""
    return as_text(value.normalize(_WIDE) if isinstance(value, Decimal) else value)


def literal(value: Json) -> Decimal:
    """Reads a value that stands in SQL without quotes: a number, true or false."""
    word = as_text(value).lower()
    return Decimal(word == "true") if word in ("true", "false") else to_decimal(value)


def boolean(value: Json) -> bool | None:
    return None if or_else(value, None) is None else literal(value) != 0


def under(value: Json, *keys: str) -> Json:
    if or_else(value, None) is None:
        return None
    for key in reversed(keys):
        value = {key: value}
    return value


def flat_rows(rows: list[Json], array: str) -> list[Json]:
    """Gives one row for each line, with its header's fields and its own as `array_field`."""
    return [
        {key: value for key, value in row.items() if key != array}
        | {f"{array}_{key}": value for key, value in line.items()}
        for row in require_defined(rows)
        for line in row.get(array) or []
    ]


def passes(value: Json, sign: str, bound: Json) -> bool:
    """Compares as PHP does: as numbers where both sides look like one, otherwise as text."""
    sides = [loose_text(value), loose_text(bound)]
    numeric = all(_NUMBER.fullmatch(side) for side in sides)
    if sign == "contains":
        return sides[1] in sides[0]
    return bool(_COMPARISONS[sign](*(map(Decimal, sides) if numeric else sides)))


class _Inexact(Decimal):
    """A result as MySQL shows it. Arithmetic goes on with the further digits of a quotient."""

    hidden: Decimal

    @classmethod
    def of(cls, hidden: Decimal, places: int) -> Decimal:
        shown = cls(_cut(hidden, min(places, 30), ROUND_HALF_UP))
        shown.hidden = hidden
        return shown


def _cut(number: Decimal, places: int, rounding: str) -> Decimal:
    return number.quantize(Decimal(1).scaleb(-places), rounding, _WIDE)


def _places(number: Decimal) -> int:
    return max(0, -int(number.as_tuple().exponent))


def _digits(number: Decimal) -> Decimal:
    return number.hidden if isinstance(number, _Inexact) else number


def _number(value: Json) -> Number:
    if isinstance(value, str):
        start = _NUMBER.match(value)
        return float(start[0]) if start else 0.0
    return value if isinstance(value, Decimal | float) else Decimal(value)


def _double(number: Number) -> float:
    return float(_digits(number)) if isinstance(number, Decimal) else number


def _exact(value: Json) -> Decimal:
    number = _number(value)
    if isinstance(value, str) and (start := _NUMBER.match(value)):
        return Decimal(start[0])
    return _digits(number) if isinstance(number, Decimal) else Decimal(repr(number))


def _whole(value: Json) -> int:
    number = _number(value)
    if isinstance(number, float):
        return int(number) if isinstance(value, str) else round(number)
    return int(_cut(number, 0, ROUND_HALF_UP))


def _text(value: Json) -> str:
    if isinstance(value, float):
        value = Decimal(repr(value)).normalize(_WIDE)
    if isinstance(value, Decimal):
        return f"{value if value else value.copy_abs():f}"
    return str(int(value) if isinstance(value, bool) else value)


def _math(left: Json, sign: str, right: Json) -> Number | None:
    a, b = _number(left), _number(right)
    if sign in "/%" and _double(b) == 0:
        return None
    if isinstance(a, float) or isinstance(b, float):
        doubles: dict[str, Callable[[float, float], float]] = {
            "+": operator.add, "-": operator.sub, "*": operator.mul,
            "/": operator.truediv, "%": math.fmod,
        }  # fmt: skip
        return doubles[sign](_double(a), _double(b))
    x, y = _digits(a), _digits(b)
    if sign == "/":
        # Four more places than the dividend are shown. Digits are worked out nine at a time.
        own = math.ceil(_places(x) / 9) + math.ceil(_places(y) / 9)
        words = max(own, math.ceil((_places(x) + _places(y) + 4) / 9))
        return _Inexact.of(_cut(_WIDE.divide(x, y), 9 * words, ROUND_DOWN), _places(a) + 4)
    if sign == "*":
        return _Inexact.of(_WIDE.multiply(x, y), _places(a) + _places(b))
    exact = {"+": _WIDE.add, "-": _WIDE.subtract, "%": _WIDE.remainder}[sign]
    return _Inexact.of(exact(x, y), max(_places(a), _places(b)))


def _round(value: Json, places: Json = 0, rounding: str = ROUND_HALF_UP) -> Number:
    number, digits = _number(value), max(-30, min(_whole(places), 30))
    if isinstance(number, Decimal):
        digits = min(digits, _places(number))
        return _cut(_cut(_digits(number), digits, rounding), max(digits, 0), rounding)
    scale = 10.0**digits
    return (round if rounding == ROUND_HALF_UP else math.trunc)(number * scale) / scale


def _to_whole(value: Json, towards: Callable[[Number], int]) -> Number:
    number = _number(value)
    return (
        float(towards(number)) if isinstance(number, float) else Decimal(towards(_digits(number)))
    )


def _compare(left: Json, sign: str, right: Json) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        return bool(_COMPARISONS[sign](left.rstrip(" ").lower(), right.rstrip(" ").lower()))
    sides = [_number(left), _number(right)]
    as_doubles = any(isinstance(side, float) for side in sides)
    return bool(_COMPARISONS[sign](*(map(_double, sides) if as_doubles else sides)))


def _like(value: Json, pattern: Json) -> bool:
    def glob(part: re.Match[str]) -> str:
        char = part[0][-1]
        return {"%": "*", "_": "?"}.get(part[0], f"[{char}]" if char in "*?[" else char)

    wanted = re.sub(r"\\.|.", glob, _text(pattern).lower(), flags=re.DOTALL)
    return fnmatchcase(_text(value).lower(), wanted)


def _substring(value: Json, position: Json, length: Json = 2**31) -> str:
    text, at = _text(value), _whole(position)
    if at == 0 or -at > len(text):
        return ""
    return text[at - 1 if at > 0 else at :][: max(_whole(length), 0)]


def _substring_index(value: Json, separator: Json, count: Json) -> str:
    text, mark, wanted = _text(value), _text(separator), _whole(count)
    if not mark or not wanted:
        return ""
    parts = text.split(mark)[:wanted] if wanted > 0 else text.rsplit(mark)[wanted:]
    return mark.join(parts)


def _locate(part: Json, value: Json, start: Json = 1) -> int:
    at = _whole(start)
    return _text(value).lower().find(_text(part).lower(), at - 1) + 1 if at > 0 else 0


def _replace(value: Json, old: Json, new: Json) -> str:
    return _text(value).replace(_text(old), _text(new)) if _text(old) else _text(value)


def _time(value: Json) -> datetime | None:
    found = _TIME.match(_text(value).strip())
    try:
        return found and datetime(*map(int, found.groups("0")))  # type: ignore[arg-type]  # noqa: DTZ001
    except ValueError:
        return None


def _date_format(value: Json, layout: str) -> str | None:
    time = _time(value)
    if time is None:
        return None
    return re.sub("%(.)", lambda part: DATE_PARTS[part[1]].format(time), layout)


def _date_add(value: Json, count: Json, unit: str) -> str | None:
    time = _time(value)
    if time is None:
        return None
    later = time + timedelta(**{unit: _whole(count)})
    return str(later.date() if unit == "days" and len(_text(value)) <= 10 else later)


def _null_in_null_out(function: Callable[..., Json]) -> Callable[..., Json]:
    return lambda *values: (
        None if any(require_defined(v) is None for v in values) else function(*values)
    )


_SQL: dict[str, Callable[..., Json]] = {
    "math": _math,
    "compare": _compare,
    "text": _text,
    "round": _round,
    "truncate": lambda value, places: _round(value, places, ROUND_DOWN),
    "decimal": lambda value, places: _cut(_exact(value), places, ROUND_HALF_UP),
    "abs": lambda value: _math(value, "*", -1 if _double(_number(value)) < 0 else 1),
    "ceil": lambda value: _to_whole(value, math.ceil),
    "floor": lambda value: _to_whole(value, math.floor),
    "concat": lambda *parts: "".join(map(_text, parts)),
    "substring": _substring,
    "substring_index": _substring_index,
    "left": lambda value, length: _substring(value, 1, length),
    "right": lambda value, length: _substring(_text(value)[::-1], 1, length)[::-1],
    "length": lambda value: len(_text(value).encode("utf-8", "replace")),
    "char_length": lambda value: len(_text(value)),
    "replace": _replace,
    "locate": _locate,
    "like": _like,
    "upper": lambda value: _text(value).upper(),
    "lower": lambda value: _text(value).lower(),
    "trim": lambda value: _text(value).strip(" "),
    "date_format": _date_format,
    "date_add": _date_add,
}
FILTERS: dict[str, Callable[..., Json]] = {
    "or_else": or_else,
    "text": loose_text,
    "boolean": boolean,
    "under": under,
    "flat_rows": flat_rows,
    "passes": passes,
    "required": require_defined,
    "sql_literal": literal,
    "sql_ifnull": lambda value, fallback: fallback if value is None else value,
    **{f"sql_{name}": _null_in_null_out(function) for name, function in _SQL.items()},
}

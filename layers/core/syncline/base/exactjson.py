"""Reads and writes JSON with every digit and the order of keys kept."""

import hashlib
import re
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from typing import Any, TypeAlias

import simplejson

from syncline.base import limits
from syncline.base.errors import LimitExceededError

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

# Not strict: systems leave raw tabs and line breaks inside text.
_DECODER = simplejson.JSONDecoder(parse_float=Decimal, strict=False)
_TEXT_OR_EXPONENT = re.compile(r'("(?:[^"\\]++|\\.)*+")|-?[0-9.]++E[+-][0-9]+')


def loads(data: bytes | str) -> Json:
    """Reads JSON, with fractions as `Decimal`. Raises `ValueError` if `data` is not JSON."""
    try:
        return _DECODER.decode(data.decode() if isinstance(data, bytes) else data)
    except RecursionError:
        raise LimitExceededError("The JSON is nested too deeply to read.") from None


def dumps(
    value: Json,
    *,
    ascii_only: bool = False,
    indent: int | None = None,
    otherwise: Callable[[Any], Json] | None = None,
) -> bytes:
    """Writes JSON for people and other systems, with numbers in plain digits.

    `otherwise` converts values that JSON has no form for.
    """
    text: str = _encoder(False, ascii_only, indent, otherwise).encode(value)
    if "E-" in text or "E+" in text:
        text = _TEXT_OR_EXPONENT.sub(lambda found: found[1] or plain_digits(found[0]), text)
    return _encode(text)


def serialize(value: Json, *, sort_keys: bool = False) -> bytes:
    """Writes JSON for the store and for digests. Stored digests depend on these exact bytes."""
    return _encode(_encoder(sort_keys, False, None, None).encode(value))


def plain_digits(number: Decimal | str) -> str:
    """Writes 1E-8 as 0.00000001. A number past the limit on digits keeps its exponent."""
    number = Decimal(number)
    return format(number, "f") if abs(number.adjusted()) < limits.NUMBER_DIGITS else str(number)


def _encode(text: str) -> bytes:
    # Half an emoji, cut by a column limit, has no UTF-8 form: this writes its JSON escape.
    return text.encode("utf-8", "backslashreplace")


@cache
def _encoder(
    sort_keys: bool, ascii_only: bool, indent: int | None, otherwise: Callable[[Any], Json] | None
) -> simplejson.JSONEncoder:
    return simplejson.JSONEncoder(
        ensure_ascii=ascii_only,
        indent=indent,
        separators=(",", ": " if indent else ":"),
        sort_keys=sort_keys,
        default=otherwise,
        namedtuple_as_object=False,  # It would ask every value whether it is one.
    )


def copy(value: Json) -> Json:
    return loads(serialize(value))


def digest(value: Json) -> str:
    """Hashes the content, whatever the order of its keys."""
    return fingerprint(serialize(value, sort_keys=True))


def fingerprint(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()


def get_path(value: Json, path: str) -> Json:
    """Gives the value at a dotted path, or None. A key may itself contain dots."""
    if isinstance(value, list):
        head, _, rest = path.partition(".")
        if not head.isdecimal() or int(head) >= len(value):
            return None
        return get_path(value[int(head)], rest) if rest else value[int(head)]
    if not isinstance(value, dict):
        return None
    if path in value:
        return value[path]
    cuts = (at for at, char in enumerate(path) if char == "." and path[:at] in value)
    found = (get_path(value[path[:at]], path[at + 1 :]) for at in cuts)
    return next((inner for inner in found if inner is not None), None)


def has_path(value: Json, path: str) -> bool:
    """Whether a dotted path exists, also if its value is null."""
    return with_path(value, path, True) is not None


def with_path(value: Json, path: str, new: Json) -> Json:
    """Gives a copy with `new` at a dotted path, or None if that path does not exist."""
    if isinstance(value, list):
        changed = with_path({str(at): item for at, item in enumerate(value)}, path, new)
        return changed and list(changed.values())
    if not isinstance(value, dict):
        return None
    if path in value:
        return value | {path: new}
    for at in (at for at, char in enumerate(path) if char == "." and path[:at] in value):
        if (inner := with_path(value[path[:at]], path[at + 1 :], new)) is not None:
            return value | {path[:at]: inner}
    return None


def as_key(value: Json) -> str | None:
    """Writes an id, number or receipt as text. Gives None if it is empty or not a scalar.

    The numbers 1, 1.0 and 1E+0 give the same text. Text stays as it is.
    """
    if value is None or value == "" or isinstance(value, bool | dict | list):
        return None
    if isinstance(value, Decimal):
        digits = plain_digits(value)
        return digits.rstrip("0").rstrip(".") if "." in digits and "E" not in digits else digits
    return _encode(str(value)).decode()


def nested_deeper(value: Json, levels: int) -> bool:
    layer = [value]
    for _ in range(levels + 1):
        containers = [item for item in layer if isinstance(item, dict | list)]
        if not containers:
            return False
        layer = [v for c in containers for v in (c.values() if isinstance(c, dict) else c)]
    return True

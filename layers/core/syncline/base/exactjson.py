"""JSON that keeps every digit and the order of keys, and paths into it."""

import hashlib
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from typing import Any, TypeAlias

import simplejson

from syncline.base.errors import LimitExceededError

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

# Not strict: systems leave raw tabs and line breaks inside text.
_DECODER = simplejson.JSONDecoder(parse_float=Decimal, strict=False)


def loads(data: bytes | str) -> Json:
    """Fractions become `Decimal`. Raises `ValueError` where `data` is not JSON."""
    try:
        return _DECODER.decode(data.decode() if isinstance(data, bytes) else data)
    except RecursionError:
        raise LimitExceededError("The JSON is nested too deeply to read.") from None


def dumps(
    value: Json,
    *,
    sort_keys: bool = False,
    ascii_only: bool = False,
    otherwise: Callable[[Any], Json] | None = None,
) -> bytes:
    """`otherwise` stands in for values that JSON has no form for."""
    text: str = _encoder(sort_keys, ascii_only, otherwise).encode(value)
    # Half an emoji, cut by a column limit, has no UTF-8 form: this writes its JSON escape.
    return text.encode("utf-8", "backslashreplace")


@cache
def _encoder(
    sort_keys: bool, ascii_only: bool, otherwise: Callable[[Any], Json] | None
) -> simplejson.JSONEncoder:
    return simplejson.JSONEncoder(
        ensure_ascii=ascii_only,
        separators=(",", ":"),
        sort_keys=sort_keys,
        default=otherwise,
        namedtuple_as_object=False,  # It would ask every value whether it is one.
    )


def copy(value: Json) -> Json:
    return loads(dumps(value))


def digest(value: Json) -> str:
    """A fingerprint of the content, whatever the order of its keys."""
    return fingerprint(dumps(value, sort_keys=True))


def fingerprint(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()


def get_path(value: Json, path: str) -> Json:
    """The value at a dotted path, or None. A key may hold dots, as `FCustId.FNumber` does."""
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


def as_key(value: Json) -> str | None:
    """An id, number or receipt as text. None where the value is empty or not a scalar."""
    if value is None or value == "" or isinstance(value, bool | dict | list):
        return None
    return str(value).encode("utf-8", "backslashreplace").decode()


def nested_deeper(value: Json, levels: int) -> bool:
    layer = [value]
    for _ in range(levels + 1):
        containers = [item for item in layer if isinstance(item, dict | list)]
        if not containers:
            return False
        layer = [v for c in containers for v in (c.values() if isinstance(c, dict) else c)]
    return True

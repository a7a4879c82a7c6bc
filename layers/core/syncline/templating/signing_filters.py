"""The filters that signatures are made of. Text is hashed as UTF-8."""

import base64
import hashlib
import hmac
from collections.abc import Callable
from functools import partial
from typing import Any

from syncline.base.errors import TemplateError
from syncline.templating import text
from syncline.templating.values import as_text, describe

_ALGORITHMS = ("md5", "sha1", "sha256", "sha512")


def sorted_pairs(
    fields: Any, equals: str = "", separator: str = "", skip_empty: bool = False
) -> str:
    """Joins names and values in name order. A list repeats its name, as in a URL."""
    if not isinstance(fields, dict):
        raise TemplateError(f"sorted_pairs needs an object, not {describe(fields)}.")
    pairs = (
        f"{name}{equals}{as_text(item)}"
        for name, value in sorted(fields.items())
        for item in (value if isinstance(value, list) else [value])
        if item is not None and not (skip_empty and item == "")
    )
    return text.join(pairs, separator)


def _hash(algorithm: str, value: Any, output: str = "hex") -> str:
    return _written(hashlib.new(algorithm, _bytes(value), usedforsecurity=False).digest(), output)


def _hmac(value: Any, key: Any, algorithm: str = "sha256", output: str = "hex") -> str:
    if algorithm not in _ALGORITHMS:
        raise TemplateError(f"hmac takes the key, and then one of: {', '.join(_ALGORITHMS)}.")
    return _written(hmac.digest(_bytes(key), _bytes(value), algorithm), output)


def _bytes(value: Any) -> bytes:
    return as_text(value).encode(errors="backslashreplace")


def _written(data: bytes, output: str) -> str:
    if output not in ("hex", "base64"):
        raise TemplateError("A digest is written as 'hex' or 'base64'. Name one of them.")
    return data.hex() if output == "hex" else base64.b64encode(data).decode()


FILTERS: dict[str, Callable[..., str]] = {
    "sorted_pairs": sorted_pairs,
    **{algorithm: partial(_hash, algorithm) for algorithm in _ALGORITHMS},
    "hmac": _hmac,
    "hex": lambda value: _written(_bytes(value), "hex"),
    "base64": lambda value: _written(_bytes(value), "base64"),
}

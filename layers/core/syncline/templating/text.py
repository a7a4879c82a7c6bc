"""Operations on text. Those that can make it much longer count the cost first."""

import re
from collections.abc import Iterable
from typing import Any

from syncline.base.errors import TemplateError
from syncline.templating.arithmetic import rounded, to_decimal
from syncline.templating.budget import use_steps, use_steps_for_text
from syncline.templating.values import as_text, describe, to_json

_PLACEHOLDER = re.compile(r"%([-+0]*)(\d*)(?:\.(\d+))?(.?)")
_PADDING = {"zfill", "ljust", "rjust", "center"}
_METHODS = _PADDING | {
    *("upper", "lower", "title", "capitalize", "strip", "lstrip", "rstrip"),
    *("removeprefix", "removesuffix", "startswith", "endswith", "isdigit", "find", "rfind"),
    *("count", "split", "rsplit", "splitlines", "partition", "rpartition"),
}


def join(parts: Iterable[Any], separator: Any = "") -> str:
    texts, glue = [as_text(part) for part in parts], as_text(separator)
    use_steps_for_text(sum(map(len, texts)) + len(glue) * len(texts))
    return glue.join(texts)


def replace(value: Any, old: Any, new: Any, count: int = -1) -> str:
    text, old, new = as_text(value), as_text(old), as_text(new)
    use_steps_for_text(len(text) + text.count(old) * len(new))
    return text.replace(old, new, count)


def split(value: Any, separator: str | None = ",", limit: int = -1) -> list[str]:
    text = as_text(value)
    parts = text.split(separator, limit) if text else []
    use_steps(len(parts))
    return parts


def center(value: Any, width: int = 80) -> Any:
    return call_method(as_text(value), "center", width)


def printf(pattern: Any, *values: Any) -> str:
    """Formats like `%`. Python's own would go through floats, and write null as None."""
    left = list(values)

    def fill(match: re.Match[str]) -> str:
        flags, width, precision, kind = match.groups()
        if kind == "%":
            return "%"
        if kind not in ("s", "d", "f") or not left:
            raise TemplateError(f"{match[0]} cannot be filled. Give one value for each %s, %d, %f.")
        use_steps_for_text(int(width or 0))
        value = left.pop(0)
        if kind == "s":
            text = as_text(value)[: int(precision) if precision else None]
        else:
            number = rounded(value, int(precision or 6)) if kind == "f" else int(to_decimal(value))
            text = ("+" if "+" in flags and number >= 0 else "") + as_text(number)
        pad = text.ljust if "-" in flags else text.zfill if "0" in flags else text.rjust
        return pad(int(width or 0))

    filled = _PLACEHOLDER.sub(fill, as_text(pattern))
    if left:
        raise TemplateError(f"{describe(pattern)} has no place for every value. Add a %s.")
    return filled


def call_method(text: str, name: str, *arguments: Any, **options: Any) -> Any:
    if name == "replace":
        return replace(text, *arguments, **options)
    if name == "join":
        return join(to_json(*arguments), text)
    if name not in _METHODS:
        raise TemplateError(f"Text has no method {name}(). Use a filter, such as |format.")
    use_steps_for_text(len(text) + (arguments[0] if name in _PADDING and arguments else 0))
    return getattr(text, name)(*arguments, **options)

"""The values that templates pass around, and how they become JSON or text."""

from collections.abc import Iterator, MappingView
from decimal import Decimal
from typing import Any

from jinja2 import StrictUndefined, Undefined

from syncline.base import exactjson, limits
from syncline.base.errors import LimitExceededError, TemplateError
from syncline.base.exactjson import Json
from syncline.templating.budget import use_steps


class Missing(StrictUndefined):
    """A field that is not there. Only `default` and `is defined` may look at it."""

    __slots__ = ()


class _Omit:
    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return "omit"


OMIT = _Omit()


def require_defined(value: Any) -> Any:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    return value


def to_json(value: Any) -> Json:
    """Copies a value as JSON, without the keys and items that are `omit`."""
    if value is None or value is OMIT or isinstance(value, int | Decimal):
        return value
    if isinstance(value, str):
        return str(value)
    if isinstance(value, float):
        return Decimal(repr(value))
    if isinstance(value, dict):
        use_steps(len(value))
        return {as_text(key): to_json(inner) for key, inner in value.items() if inner is not OMIT}
    if isinstance(require_defined(value), list | tuple | Iterator | MappingView):
        items = list(value)
        use_steps(len(items))
        return [to_json(item) for item in items if item is not OMIT]
    raise TemplateError("The result is not data. Name a field of it, or call it with (…).")


def as_text(value: Any) -> str:
    """Writes a value as it appears in text or in a URL. Null is an error."""
    if isinstance(value, str):
        return value
    if value is None or value is OMIT:
        raise TemplateError(
            f"{describe(value)} cannot be written as text. Add |default('', true) to allow a blank."
        )
    value = to_json(value)
    if isinstance(value, Decimal):
        return format(check_digits(value), "f")
    return exactjson.dumps(value).decode()


def check_digits(number: Decimal) -> Decimal:
    if abs(number.adjusted()) >= limits.NUMBER_DIGITS:
        raise too_many_digits()
    return number


def too_many_digits() -> LimitExceededError:
    return LimitExceededError(
        f"A number has more than {limits.NUMBER_DIGITS:,} digits. Check the data and the formula."
    )


def describe(value: Any) -> str:
    """Names a value for an error message."""
    if value is None:
        return "null"
    if isinstance(value, str):
        return f"the text {value[:60]!r}"
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list | tuple):
        return "a list"
    return str(value).lower()

"""Arithmetic in whole numbers and decimals, never in floats."""

import decimal
import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from syncline.base import limits
from syncline.base.errors import TemplateError
from syncline.templating.budget import use_steps, use_steps_for_text
from syncline.templating.values import check_digits, describe, require_defined, too_many_digits

Number = int | Decimal

_NUMERIC = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,9})?")
_EXACT = decimal.Context(prec=limits.NUMBER_DIGITS, rounding=decimal.ROUND_HALF_UP)
_ROUNDED = decimal.Context(prec=28, rounding=decimal.ROUND_HALF_UP)  # for results such as 1 / 3
_ROUNDINGS = {
    "common": decimal.ROUND_HALF_UP,
    "ceil": decimal.ROUND_CEILING,
    "floor": decimal.ROUND_FLOOR,
}


def is_numeric_text(value: Any) -> bool:
    return isinstance(value, str) and _NUMERIC.fullmatch(value.strip()) is not None


def to_decimal(value: Any) -> Decimal:
    if isinstance(value, str):
        value = unicodedata.normalize("NFKC", value)
    if is_numeric_text(value) or (isinstance(value, Number | float) and type(value) is not bool):
        return _without_exponent(Decimal(str(value)))
    raise TemplateError(
        f"{describe(require_defined(value))} is not a number. Correct the data, or give "
        "a value for empty fields, as in |decimal(default=0)."
    )


def rounded(value: Any, precision: int = 0, method: str = "common") -> Decimal:
    if method not in _ROUNDINGS:
        raise TemplateError(f"round has no method {method!r}. Use common, ceil or floor.")
    step = check_digits(Decimal(f"1e{-precision}"))
    return _without_exponent(to_decimal(value).quantize(step, _ROUNDINGS[method], _EXACT))


def calculate(operator: str, left: Any, right: Any) -> Any:
    if operator == "+" and _joinable(left, right):
        _use_steps_for(left, len(left) + len(right))
        return left + right
    if operator == "*":
        for part, times in ((left, right), (right, left)):
            if isinstance(times, int) and _repeatable(part):
                _use_steps_for(part, len(part) * times)
                return part * times
    first, second = _operand(operator, left), _operand(operator, right)
    if operator in ("/", "//", "%") and not second:
        raise TemplateError("Division by zero. Test the divisor first, as in a / b if b else 0.")
    try:
        result = _without_exponent(_OPERATIONS[operator](first, second))
    except decimal.Overflow:
        raise too_many_digits() from None
    whole = isinstance(left, int) and isinstance(right, int) and operator != "/"
    return int(result) if whole and result == int(result) else result


def _operand(operator: str, value: Any) -> Decimal:
    if isinstance(value, bool):
        return Decimal(value)
    if isinstance(require_defined(value), Number | float):
        return to_decimal(value)
    raise TemplateError(
        f"{operator} cannot be used on {describe(value)}. "
        "Add |decimal to calculate with it, or join text with ~."
    )


def _joinable(left: Any, right: Any) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        return not any(is_numeric_text(side.replace(",", "")) for side in (left, right))
    return isinstance(left, list) and isinstance(right, list)


def _repeatable(value: Any) -> bool:
    """Tells whether `*` may repeat this value. Empty text, 1,200 and 12元 are amounts."""
    if isinstance(value, str):
        return value != "" and not any(map(str.isdigit, value))
    return isinstance(value, list)


def _use_steps_for(kind: Any, length: int) -> None:
    (use_steps_for_text if isinstance(kind, str) else use_steps)(length)


def _without_exponent(number: Decimal) -> Decimal:
    """Turns 1E+3 into 1000 and -0 into 0, which every system can read."""
    return Decimal(format(check_digits(number if number else number.copy_abs()), "f"))


def _exact_if_finite(operation: str) -> Callable[[Decimal, Decimal], Decimal]:
    def operate(left: Decimal, right: Decimal) -> Decimal:
        context = _EXACT.copy()
        context.clear_flags()
        result: Decimal = getattr(context, operation)(left, right)
        return _ROUNDED.plus(result) if context.flags[decimal.Inexact] else result

    return operate


def _floor_divide(left: Decimal, right: Decimal) -> Decimal:
    return _EXACT.divide(left, right).to_integral_value(decimal.ROUND_FLOOR)


def _modulo(left: Decimal, right: Decimal) -> Decimal:
    return _EXACT.subtract(left, _EXACT.multiply(_floor_divide(left, right), right))


_OPERATIONS: dict[str, Callable[[Decimal, Decimal], Decimal]] = {
    "+": _EXACT.add,
    "-": _EXACT.subtract,
    "*": _EXACT.multiply,
    "/": _exact_if_finite("divide"),
    "**": _exact_if_finite("power"),
    "//": _floor_divide,
    "%": _modulo,
}
OPERATORS = frozenset(_OPERATIONS)

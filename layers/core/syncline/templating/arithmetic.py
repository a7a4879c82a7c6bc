"""Arithmetic in whole numbers and decimals, never in floats."""

import decimal
import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from syncline.base import limits
from syncline.base.errors import TemplateError
from syncline.templating.budget import spend, spend_on_text
from syncline.templating.values import bounded, describe, given, too_many_digits

Number = int | Decimal

_NUMERIC = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,9})?")
_EXACT = decimal.Context(prec=limits.NUMBER_DIGITS, rounding=decimal.ROUND_HALF_UP)
_ENDLESS = decimal.Context(prec=28, rounding=decimal.ROUND_HALF_UP)  # for results such as 1 / 3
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
        return _written_out(Decimal(str(value)))
    raise TemplateError(
        f"{describe(given(value))} is not a number. Correct the data, or give a value for "
        "empty fields, as in |decimal(default=0)."
    )


def rounded(value: Any, precision: int = 0, method: str = "common") -> Decimal:
    if method not in _ROUNDINGS:
        raise TemplateError(f"round has no method {method!r}. Use common, ceil or floor.")
    step = bounded(Decimal(f"1e{-precision}"))
    return _written_out(to_decimal(value).quantize(step, _ROUNDINGS[method], _EXACT))


def calculate(operator: str, left: Any, right: Any) -> Any:
    if operator == "+" and _joinable(left, right):
        _spend_on(left, len(left) + len(right))
        return left + right
    if operator == "*":
        for part, times in ((left, right), (right, left)):
            if isinstance(times, int) and _repeatable(part):
                _spend_on(part, len(part) * times)
                return part * times
    first, second = _operand(operator, left), _operand(operator, right)
    if operator in ("/", "//", "%") and not second:
        raise TemplateError("Division by zero. Test the divisor first, as in a / b if b else 0.")
    try:
        result = _written_out(_OPERATIONS[operator](first, second))
    except decimal.Overflow:
        raise too_many_digits() from None
    whole = isinstance(left, int) and isinstance(right, int) and operator != "/"
    return int(result) if whole and result == int(result) else result


def _operand(operator: str, value: Any) -> Decimal:
    if isinstance(value, bool):
        return Decimal(value)
    if isinstance(given(value), Number | float):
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
    """Empty text, 1,200 or 12元 is an amount that was meant to be multiplied."""
    if isinstance(value, str):
        return value != "" and not any(map(str.isdigit, value))
    return isinstance(value, list)


def _spend_on(kind: Any, length: int) -> None:
    (spend_on_text if isinstance(kind, str) else spend)(length)


def _written_out(number: Decimal) -> Decimal:
    """1E+3 as 1000 and -0 as 0, since not every system reads the former."""
    return Decimal(format(bounded(number if number else number.copy_abs()), "f"))


def _exact_if_finite(operation: str) -> Callable[[Decimal, Decimal], Decimal]:
    def operate(left: Decimal, right: Decimal) -> Decimal:
        context = _EXACT.copy()
        context.clear_flags()
        result: Decimal = getattr(context, operation)(left, right)
        return _ENDLESS.plus(result) if context.flags[decimal.Inexact] else result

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

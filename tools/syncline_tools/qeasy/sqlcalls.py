"""Translates MySQL's functions and operators, whose arguments are already translated."""

import re
from dataclasses import replace

from syncline.templating.mysql import DATE_PARTS
from syncline_tools.qeasy.expression import (
    NONE,
    Expr,
    Kind,
    Precedence,
    choice,
    constant,
    infix,
    joined,
)
from syncline_tools.qeasy.report import UntranslatableError

# Each function's filter, what it gives, and how many arguments it takes.
_FILTERS = {
    "ABS": ("abs", Kind.INEXACT, (1,)),
    "CEIL": ("ceil", Kind.INEXACT, (1,)),
    "CEILING": ("ceil", Kind.INEXACT, (1,)),
    "FLOOR": ("floor", Kind.INEXACT, (1,)),
    "ROUND": ("round", Kind.INEXACT, (1, 2)),
    "TRUNCATE": ("truncate", Kind.INEXACT, (2,)),
    "LENGTH": ("length", Kind.EXACT, (1,)),
    "CHAR_LENGTH": ("char_length", Kind.EXACT, (1,)),
    "LOCATE": ("locate", Kind.EXACT, (2, 3)),
    "SUBSTRING": ("substring", Kind.TEXT, (2, 3)),
    "SUBSTR": ("substring", Kind.TEXT, (2, 3)),
    "MID": ("substring", Kind.TEXT, (3,)),
    "SUBSTRING_INDEX": ("substring_index", Kind.TEXT, (3,)),
    "LEFT": ("left", Kind.TEXT, (2,)),
    "RIGHT": ("right", Kind.TEXT, (2,)),
    "REPLACE": ("replace", Kind.TEXT, (3,)),
    "UPPER": ("upper", Kind.TEXT, (1,)),
    "LOWER": ("lower", Kind.TEXT, (1,)),
    "TRIM": ("trim", Kind.TEXT, (1,)),
}


def sql_filter(name: str, kind: Kind, value: Expr, *arguments: Expr) -> Expr:
    nullable = any(part.nullable for part in (value, *arguments))
    return value.pipe(f"sql_{name}", *arguments, kind=kind, nullable=nullable)


def call(name: str, arguments: list[Expr]) -> Expr:
    if name in _FILTERS and len(arguments) in _FILTERS[name][2]:
        return sql_filter(*_FILTERS[name][:2], *arguments)
    match name, arguments:
        case ("IFNULL", [_, _]) | ("COALESCE", [_, *_]):
            return _coalesce(arguments)
        case "CONCAT", [_, *_] if not any(part.nullable for part in arguments):
            return joined(arguments)
        case "CONCAT", [_, *_]:
            return sql_filter("concat", Kind.TEXT, *arguments)
        case "INSTR", [text, part]:
            return sql_filter("locate", Kind.EXACT, part, text)
        case "MOD", [left, right]:
            return arithmetic(left, "%", right)
        case "NULLIF", [value, other]:
            return choice(comparison(value, "=", other), NONE, value)
    return _time_call(name, arguments)


def _time_call(name: str, arguments: list[Expr]) -> Expr:
    match name, arguments:
        case "DATE_FORMAT", [time, layout]:
            return _date_format(time, layout)
        case "DATE", [time]:
            return _date_format(time, constant("%Y-%m-%d"))
        case "FROM_UNIXTIME", [seconds]:
            return seconds.convert("datetime", kind=Kind.TEXT)
        case "FROM_UNIXTIME", [seconds, layout]:
            time = seconds.convert("datetime", kind=Kind.TEXT)
            as_written = layout.constant in ("%Y-%m-%d %H:%i:%s", "%Y-%m-%d %H:%i:%S")
            return time if as_written else _date_format(time, layout)
        case "UNIX_TIMESTAMP", [time]:
            return time.convert("epoch", kind=Kind.EXACT)
    raise UntranslatableError(f"MySQL's {name} with {len(arguments)} arguments has no translation")


def _date_format(time: Expr, layout: Expr) -> Expr:
    known = isinstance(layout.constant, str) and all(
        letter in DATE_PARTS for letter in re.findall("%(.)", layout.constant)
    )
    if not known:
        raise UntranslatableError(
            f"a date's format must be a constant made of %{' %'.join(DATE_PARTS)}"
        )
    return time.pipe("sql_date_format", layout, kind=Kind.TEXT, nullable=True)


def _coalesce(arguments: list[Expr]) -> Expr:
    *earlier, result = of_one_kind(arguments)
    for value in reversed(earlier):
        kind = result.kind if value.code == "none" else value.kind
        fallen = value.pipe("sql_ifnull", result, kind=kind, nullable=result.nullable)
        result = fallen if value.nullable else value
    return result


def of_one_kind(branches: list[Expr]) -> list[Expr]:
    """MySQL gives CASE and COALESCE one type: text as soon as any branch is text."""
    kinds = {branch.kind for branch in branches}
    if Kind.TEXT in kinds:
        return [
            branch if branch.kind in (Kind.TEXT, Kind.ANY) else _as_text(branch)
            for branch in branches
        ]
    if Kind.INEXACT in kinds:
        return [replace(branch, kind=Kind.INEXACT) for branch in branches]
    return branches


def _as_text(number: Expr) -> Expr:
    fixed = number.constant is not None
    return constant(number.code) if fixed else sql_filter("text", Kind.TEXT, number)


def _plain(*sides: Expr) -> bool:
    return all(side.kind is Kind.EXACT and not side.nullable for side in sides)


def arithmetic(left: Expr, sign: str, right: Expr) -> Expr:
    if sign in "+-*" and _plain(left, right):
        return infix(
            left, sign, right, Precedence.PRODUCT if sign == "*" else Precedence.SUM, Kind.EXACT
        )
    result = sql_filter("math", Kind.INEXACT, left, constant(sign), right)
    by_zero = sign in "/%" and (isinstance(right.constant, str) or not right.constant)
    return replace(result, nullable=result.nullable or by_zero)


def comparison(left: Expr, sign: str, right: Expr) -> Expr:
    """True or false, or none where a side is NULL."""
    if _plain(left, right):
        return infix(left, "==" if sign == "=" else sign, right, Precedence.COMPARISON)
    return sql_filter("compare", Kind.ANY, left, constant(sign), right)

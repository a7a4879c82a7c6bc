"""Translates `_function`, a MySQL expression, into a Jinja expression with the same value."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal

from sqlglot import exp

from syncline_tools.qeasy import sqlcalls
from syncline_tools.qeasy.expression import (
    NONE,
    Expr,
    Kind,
    all_of,
    any_of,
    choice,
    constant,
    is_test,
    joined,
)
from syncline_tools.qeasy.placeholders import Placeholder
from syncline_tools.qeasy.report import UntranslatableError
from syncline_tools.qeasy.scope import VARIABLE, Scope
from syncline_tools.qeasy.sqltext import STAND_IN, Sql, parse_function

_Signs = dict[type[exp.Expr], str]
_ARITHMETIC: _Signs = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%"}
_COMPARISONS: _Signs = {
    exp.EQ: "=", exp.NEQ: "!=", exp.GT: ">", exp.GTE: ">=", exp.LT: "<", exp.LTE: "<=",
}  # fmt: skip
_OPPOSITES = {"=": "!=", "!=": "=", ">": "<=", "<=": ">", "<": ">=", ">=": "<"}
_TESTS = (*_COMPARISONS, exp.And, exp.Or, exp.Not, exp.In, exp.Between, exp.Like, exp.Is)
_GIVING_DATES = ("NOW", "CURDATE", "DATE", "DATE_ADD", "DATE_SUB")
_UNITS = {"SECOND": 1, "MINUTE": 60, "HOUR": 3600, "DAY": 86400}


def translate_function(text: str, scope: Scope) -> Expr:
    scope.differs(
        "A `_function` that cannot be worked out, as with an empty number, fails its job; "
        "Qeasy sent the expression's text."
    )
    try:
        sql = parse_function(text)
        return _Translator(sql, scope).value(sql.tree)
    except RecursionError:
        raise UntranslatableError("the expression is nested too deeply; use a hook") from None


@dataclass(frozen=True)
class _Translator:
    sql: Sql
    scope: Scope

    def value(self, node: exp.Expr, may_be_null: bool = False) -> Expr:
        node = node.unnest() if isinstance(node, exp.Paren) else node
        if isinstance(node, _TESTS):
            return self._test_as_number(node)
        if type(node) in _ARITHMETIC:
            return self._arithmetic(node)
        match node:
            case exp.Literal() | exp.Boolean() | exp.Null():
                return self._literal(node)
            case exp.Column():
                return self._unquoted(node, may_be_null)
            case exp.Neg():
                return self._negative(self.value(node.this))
            case exp.Case() | exp.If():
                return self._case(node)
            case exp.Anonymous():
                return self._call(node.name.upper(), node.expressions)
            case exp.Cast():
                return self._cast(node)
        raise UntranslatableError(f"MySQL's {node.key.upper()} has no translation")

    def test(self, node: exp.Expr, holds: bool = True) -> Expr:
        """Whether `node` is true, or else whether it is false: NULL is neither."""
        match node:
            case exp.Paren():
                return self.test(node.this, holds)
            case exp.Not():
                return self.test(node.this, not holds)
            case exp.And() | exp.Or():
                combine = all_of if isinstance(node, exp.And) == holds else any_of
                return combine([self.test(node.this, holds), self.test(node.expression, holds)])
            case exp.Is(expression=exp.Null()):
                wanted = "none" if holds != bool(node.args.get("negate")) else "not none"
                return is_test(self.value(node.this, may_be_null=True), wanted)
            case exp.Like():
                sides = self.value(node.this), self.value(node.expression)
                like = sqlcalls.sql_filter("like", Kind.ANY, *sides)
                return like if holds != bool(node.args.get("negate")) else is_test(like, "false")
        return self._comparisons(node, holds)

    def _comparisons(self, node: exp.Expr, holds: bool) -> Expr:
        def compare(sign: str, other: exp.Expr, subject: exp.Expr = node.this) -> Expr:
            sign = sign if holds else _OPPOSITES[sign]
            return sqlcalls.comparison(self.value(subject), sign, self.value(other))

        # sqlglot binds `<` tighter than `=`; MySQL reads both from the left.
        if type(node) in _COMPARISONS and not isinstance(node.expression, _TESTS):
            return compare(_COMPARISONS[type(node)], node.expression)
        if isinstance(node, exp.In) and node.expressions:
            return (any_of if holds else all_of)([compare("=", item) for item in node.expressions])
        if isinstance(node, exp.Between):
            bounds = [compare(">=", node.args["low"]), compare("<=", node.args["high"])]
            return (all_of if holds else any_of)(bounds)
        if isinstance(node, _TESTS):
            raise UntranslatableError(f"this form of MySQL's {node.key.upper()} has no translation")
        return compare("!=", exp.false(), node)

    def _test_as_number(self, node: exp.Expr) -> Expr:
        otherwise = choice(self.test(node, holds=False), constant(0), NONE)
        return choice(self.test(node), constant(1), otherwise)

    def _literal(self, node: exp.Expr) -> Expr:
        if isinstance(node, exp.Null):
            return NONE
        if isinstance(node, exp.Boolean):
            return constant(int(node.this))
        if node.is_string:
            return self._pasted_into(node.name)
        if not re.fullmatch(r"\d+\.?\d*", node.name):
            raise UntranslatableError("a number is written with an exponent")
        return constant(Decimal(node.name))

    def _pasted_into(self, text: str) -> Expr:
        pieces = enumerate(STAND_IN.split(text))
        return joined(
            [self.sql.value(p, self.scope) if at % 2 else constant(p) for at, p in pieces if p]
        )

    def _unquoted(self, node: exp.Column, may_be_null: bool) -> Expr:
        """MySQL reads a value without quotes as a number, and anything else is an error."""
        alone = STAND_IN.fullmatch(node.name)
        if node.table or not re.fullmatch(rf"(?:{STAND_IN.pattern}|\d)+", node.name):
            raise UntranslatableError(
                "a word stands without quotes, which MySQL takes for a column"
            )
        value = self.sql.value(alone[1], self.scope) if alone else self._pasted_into(node.name)
        if value.kind is Kind.EXACT:
            return value
        if may_be_null:
            return value.convert("decimal", kind=Kind.EXACT)
        is_operand = type(node.parent) in _ARITHMETIC or isinstance(node.parent, exp.Anonymous)
        number = value.pipe("decimal" if is_operand else "sql_literal", kind=Kind.EXACT)
        return replace(number, filled=True)

    def _negative(self, value: Expr) -> Expr:
        if isinstance(value.constant, Decimal):
            return constant(-value.constant)
        return sqlcalls.arithmetic(value, "*", constant(-1))

    def _arithmetic(self, node: exp.Expr) -> Expr:
        if isinstance(node, exp.Sub) and (earlier := self._earlier_time(node)):
            return earlier
        if _is_date(node.this) or _is_date(node.expression):
            raise UntranslatableError("MySQL calculates with a date as its digits; use DATE_ADD")
        left, right = self.value(node.this), self.value(node.expression)
        return sqlcalls.arithmetic(left, _ARITHMETIC[type(node)], right)

    def _earlier_time(self, node: exp.Sub) -> Expr | None:
        """A time variable less a fixed number of seconds, which only the window may shift."""
        alone = STAND_IN.fullmatch(node.this.name) if isinstance(node.this, exp.Column) else None
        source = self.sql.pasted[int(alone[1])] if alone else None
        seconds = _whole_number(node.expression)
        if not seconds or not isinstance(source, Placeholder):
            return None
        if not VARIABLE.fullmatch(source.content):
            return None
        return self.scope.variable(source.content, source.before, seconds)

    def _case(self, node: exp.Expr) -> Expr:
        is_case = isinstance(node, exp.Case)
        subject, whens = (node.this, node.args["ifs"]) if is_case else (None, [node])
        last = node.args.get("default" if is_case else "false") or exp.Null()
        outcomes = [self.value(when.args["true"]) for when in whens] + [self.value(last)]
        *branches, result = sqlcalls.of_one_kind(outcomes)
        for when, branch in reversed(list(zip(whens, branches, strict=True))):
            if subject is None:
                test = self.test(when.this)
            else:
                test = sqlcalls.comparison(self.value(subject), "=", self.value(when.this))
            result = choice(test, branch, result)
        return result

    def _call(self, name: str, arguments: list[exp.Expr]) -> Expr:
        match name, arguments:
            case "UNIX_TIMESTAMP", []:
                return self.scope.variable("CURRENT_TIME", "")
            case (("NOW" | "CURDATE"), []):
                now = self.scope.variable("CURRENT_TIME", "")
                return now.convert("datetime" if name == "NOW" else "date", kind=Kind.TEXT)
            case (("DATE_ADD" | "DATE_SUB"), [time, exp.Interval() as interval]):
                return self._shifted(time, interval, -1 if name == "DATE_SUB" else 1)
            case (("SUM" | "AVG" | "MIN" | "MAX" | "COUNT"), _):
                raise UntranslatableError(
                    f"how Qeasy spreads {name} over the lines is not published"
                )
        takes_null = name in ("IFNULL", "COALESCE")
        return sqlcalls.call(name, [self.value(argument, takes_null) for argument in arguments])

    def _shifted(self, time: exp.Expr, interval: exp.Interval, direction: int) -> Expr:
        unit, count = interval.text("unit").upper(), _whole_number(interval.this)
        if unit not in _UNITS or count is None:
            raise UntranslatableError("an INTERVAL must be a constant, in units from SECOND to DAY")
        if direction < 0 and isinstance(time, exp.Anonymous) and time.name.upper() == "NOW":
            earlier = self.scope.variable("CURRENT_TIME", "", count * _UNITS[unit])
            return earlier.convert("datetime", kind=Kind.TEXT)
        shift = constant(direction * count), constant(f"{unit.lower()}s")
        return self.value(time).pipe("sql_date_add", *shift, kind=Kind.TEXT, nullable=True)

    def _cast(self, node: exp.Cast) -> Expr:
        value, sizes = self.value(node.this), [size.name for size in node.to.expressions]
        if node.to.is_type("char", "text") and not sizes:
            return sqlcalls.sql_filter("text", Kind.TEXT, value)
        if node.to.is_type("decimal") and all(size.isdecimal() for size in sizes):
            places = constant(int(sizes[1]) if len(sizes) > 1 else 0)
            return sqlcalls.sql_filter("decimal", Kind.EXACT, value, places)
        raise UntranslatableError("only a CAST to CHAR or DECIMAL has a translation")


def _is_date(node: exp.Expr) -> bool:
    call = node.unnest()
    if not isinstance(call, exp.Anonymous):
        return False
    name = call.name.upper()
    return name in _GIVING_DATES or (name == "FROM_UNIXTIME" and len(call.expressions) == 1)


def _whole_number(node: exp.Expr) -> int | None:
    """The value of `900` or `15*60`."""
    if isinstance(node, exp.Paren):
        return _whole_number(node.this)
    if isinstance(node, exp.Mul):
        left, right = _whole_number(node.this), _whole_number(node.expression)
        return None if left is None or right is None else left * right
    is_whole = isinstance(node, exp.Literal) and re.fullmatch(r"[0-9]{1,10}", node.name)
    return int(node.name) if is_whole else None

"""Builds Jinja expressions, with brackets only where they are needed."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import Enum, IntEnum, auto
from zoneinfo import ZoneInfo

from jinja2 import nodes

from syncline.base.errors import SynclineError
from syncline.base.exactjson import Json
from syncline.templating import Renderer
from syncline.templating.compiler import compiled, is_template, parse
from syncline_tools.qeasy.report import UntranslatableError

LONGEST = 20_000  # characters
_BLANK_DEFAULT = re.compile(r"default=(?:none|'')\)$")
_WORDS = re.compile(r"[^{\r\n]+")  # what a template keeps as it is, outside its braces
_QEASY_TIME = Renderer(ZoneInfo("Asia/Shanghai"))


class Kind(Enum):
    ANY = auto()
    TEXT = auto()
    EXACT = auto()  # a MySQL number on which Jinja's own operators give the same result
    INEXACT = auto()  # a MySQL number that may be a quotient or a DOUBLE


class Precedence(IntEnum):
    """How tightly Jinja binds each form."""

    IF = auto()
    OR = auto()
    AND = auto()
    NOT = auto()
    COMPARISON = auto()
    SUM = auto()
    CONCAT = auto()
    PRODUCT = auto()
    FILTER = auto()
    ATOM = auto()


@dataclass(frozen=True)
class Expr:
    code: str
    kind: Kind = Kind.ANY
    precedence: Precedence = Precedence.ATOM
    nullable: bool = False  # may be null or missing
    filled: bool = False  # never empty
    constant: Json = None
    spelled_as_text: str | None = None  # the same value as `text {{ … }} text`

    def __post_init__(self) -> None:
        if len(self.code) > LONGEST:
            raise UntranslatableError("the expression is too long for a template; use a hook")

    def within(self, precedence: int) -> str:
        return self.code if self.precedence >= precedence else f"({self.code})"

    def pipe(
        self, name: str, *arguments: "Expr", kind: Kind = Kind.ANY, nullable: bool = False
    ) -> "Expr":
        listed = f"({', '.join(argument.code for argument in arguments)})" if arguments else ""
        code = f"{self.within(Precedence.FILTER)}|{name}{listed}"
        return Expr(code, kind, Precedence.FILTER, nullable)

    def convert(self, name: str, *arguments: "Expr", kind: Kind = Kind.ANY) -> "Expr":
        """Apply a filter that takes `default=`, so that what is empty stays empty."""
        if self.filled:
            return replace(self.pipe(name, *arguments, kind=kind), filled=True)
        return self.pipe(name, *arguments, Expr("default=none"), kind=kind, nullable=True)

    def or_else(self, fallback: "Expr") -> "Expr":
        if self.filled:
            return self
        kind = self.kind if self.kind is fallback.kind else Kind.ANY
        if self.precedence is Precedence.FILTER and (blank := _BLANK_DEFAULT.search(self.code)):
            result = replace(self, code=f"{self.code[: blank.start()]}default={fallback.code})")
        else:
            result = self.pipe("or_else", fallback)
        return replace(result, kind=kind, nullable=fallback.nullable, filled=fallback.filled)

    def text(self) -> "Expr":
        if self.kind is Kind.TEXT:
            return self.or_else(constant("")) if self.nullable else self
        if self.kind is Kind.ANY:
            return self.pipe("text", kind=Kind.TEXT)
        written = self.pipe("sql_text", kind=Kind.TEXT, nullable=self.nullable)
        return replace(written, filled=not self.nullable).text()

    def at(self, steps: list[str]) -> "Expr":
        """A field of this value."""
        return Expr(self.within(Precedence.ATOM) + "".join(map(_step, steps)), nullable=True)


NONE = Expr("none", nullable=True)
OMIT = Expr("omit", nullable=True)


def _step(name: str) -> str:
    if re.fullmatch(r"[A-Za-z_一-鿿][A-Za-z0-9_一-鿿]*", name):
        return f".{name}"
    return f"[{name}]" if re.fullmatch(r"0|[1-9][0-9]{0,8}", name) else f"[{name!r}]"


def constant(value: Json) -> Expr:
    if value is None:
        return NONE
    if isinstance(value, str):
        return Expr(repr(value), Kind.TEXT, filled=value != "", constant=value)
    if isinstance(value, bool):
        return Expr(str(value).lower(), filled=True, constant=value)
    if isinstance(value, int | Decimal):
        if abs(Decimal(value).adjusted()) > 65:
            raise UntranslatableError("a number has more than 65 digits")
        precedence = Precedence.SUM if value < 0 else Precedence.ATOM
        return Expr(f"{Decimal(value):f}", Kind.EXACT, precedence, filled=True, constant=value)
    if isinstance(value, list):
        return Expr(f"[{', '.join(constant(item).code for item in value)}]", filled=bool(value))
    pairs = (f"{key!r}: {constant(inner).code}" for key, inner in value.items())
    return Expr(f"{{{', '.join(pairs)}}}", filled=bool(value))


def infix(
    left: Expr, sign: str, right: Expr, precedence: Precedence, kind: Kind = Kind.ANY
) -> Expr:
    # Jinja chains comparisons, where every other language nests them.
    first = left.within(precedence + (precedence is Precedence.COMPARISON))
    return Expr(f"{first} {sign} {right.within(precedence + 1)}", kind, precedence, filled=True)


def is_test(value: Expr, test: str) -> Expr:
    """Builds `value is test`. In Jinja, `is` binds as tightly as a filter."""
    return Expr(f"{value.within(Precedence.FILTER)} is {test}", precedence=Precedence.COMPARISON)


def all_of(tests: list[Expr]) -> Expr:
    return _chain(tests, " and ", Precedence.AND) if tests else constant(True)


def any_of(tests: list[Expr]) -> Expr:
    return _chain(tests, " or ", Precedence.OR)


def negated(test: Expr) -> Expr:
    return Expr(f"not {test.within(Precedence.FILTER)}", precedence=Precedence.NOT)


def _chain(parts: list[Expr], sign: str, precedence: Precedence) -> Expr:
    if len(parts) == 1:
        return parts[0]
    return Expr(sign.join(part.within(precedence) for part in parts), precedence=precedence)


def choice(test: Expr, then: Expr, otherwise: Expr) -> Expr:
    code = f"{then.within(Precedence.OR)} if {test.within(Precedence.OR)} else {otherwise.code}"
    kinds = {side.kind for side in (then, otherwise) if side.code != "none"}
    return Expr(
        code,
        kinds.pop() if len(kinds) == 1 else Kind.ANY,
        Precedence.IF,
        nullable=then.nullable or otherwise.nullable,
        filled=then.filled and otherwise.filled,
    )


def joined(parts: list[Expr]) -> Expr:
    texts = [part.text() for part in parts]
    if len(texts) < 2:
        return texts[0] if texts else constant("")
    spelled = "".join(
        part.constant if _WORDS.fullmatch(part.constant or "") else f"{{{{ {part.code} }}}}"
        for part in texts
    )
    code = " ~ ".join(part.within(Precedence.CONCAT) for part in texts)
    filled = any(part.filled for part in texts)
    return Expr(code, Kind.TEXT, Precedence.CONCAT, filled=filled, spelled_as_text=spelled)


def template(expr: Expr) -> Json:
    """Gives the value for the YAML. A constant expression is evaluated; `omit` gives None."""
    source = f"{{{{ {expr.code} }}}}"
    try:
        compiled(source)
    except SynclineError:
        raise UntranslatableError("the expression is nested too deeply; use a hook") from None
    if any(name.name != "omit" for name in parse(source).find_all(nodes.Name)):
        return expr.spelled_as_text or source
    try:
        value = _QEASY_TIME.render(source)
    except SynclineError:
        raise UntranslatableError("the constant does not fit the field's type or parser") from None
    return source if is_template(repr(value)) or "'$" in repr(value) else value

"""Translates text that contains `{{path|filter|default}}`."""

import re
from dataclasses import dataclass

from syncline_tools.qeasy.expression import Expr, Kind, constant, joined
from syncline_tools.qeasy.report import UntranslatableError
from syncline_tools.qeasy.scope import VARIABLE, Scope

BRACED = r"\{\{([^{}]*)\}\}"
# Qeasy replaces a variable's name also where it stands without braces.
PLACEHOLDER = re.compile(f"{BRACED}|({VARIABLE.pattern})")
_PARTS = re.compile(r"([^|]+)(?:\|\s*(\w*)(?:\((?:'([^']*)'|(\d{1,2}))\))?\s*(?:\|([^|]*))?)?")


@dataclass(frozen=True)
class Placeholder:
    content: str
    before: str

    @classmethod
    def of(cls, found: re.Match[str]) -> "Placeholder":
        before = found.string[max(found.start() - 200, 0) : found.start()]
        return cls((found[1] or found[2] or "").strip(), before)

    def value(self, scope: Scope) -> Expr:
        parts = _PARTS.fullmatch(self.content)
        if not parts:
            raise UntranslatableError("a placeholder is not a path, a filter and a default")
        path, name, quoted, digits, default = parts.groups()
        path = path.strip()
        value = scope.variable(path, self.before) if VARIABLE.fullmatch(path) else scope.value(path)
        if name:
            value = _filtered(value, name, digits if quoted is None else quoted, scope)
        return value.or_else(constant(default.strip())) if default else value


def translate_text(text: str, scope: Scope) -> Expr:
    parts, at = [], 0
    for found in PLACEHOLDER.finditer(text):
        parts += [_plain(text[at : found.start()]), Placeholder.of(found).value(scope)]
        at = found.end()
    parts = [part for part in (*parts, _plain(text[at:])) if part.constant != ""]
    if len(parts) == 1:
        return parts[0]
    return joined([_time_as_text(part) for part in parts])


def _plain(text: str) -> Expr:
    if "{{" in text:
        raise UntranslatableError("a placeholder is opened and not closed")
    return constant(text)


def _time_as_text(part: Expr) -> Expr:
    """A whole number needs no filter to stand inside text."""
    return Expr(part.code, Kind.TEXT, filled=True) if VARIABLE.fullmatch(part.code) else part


def _filtered(value: Expr, name: str, argument: str | None, scope: Scope) -> Expr:
    match name:
        case "date" | "datetime":
            return value.convert(name, kind=Kind.TEXT)
        case "dateTime" if scope.window:
            scope.differs("|dateTime may leave out the seconds in Qeasy. Here they are written.")
            return value.convert("datetime", kind=Kind.TEXT)
        case "intval":
            return value.convert("int")
        case "number":
            scope.differs("|number is taken to give a plain number, unrounded. Compare a document.")
            return value.convert("decimal")
        case "round" if argument is None or argument.isdecimal():
            if argument is None:
                scope.differs("|round is taken to give a whole number. Compare a document.")
            places = constant(int(argument or 0))
            return value.convert("decimal").pipe("sql_round", places, nullable=True)
        case "implode" | "explode":
            if argument is None:
                scope.differs(f"|{name} is taken to use a comma. Compare a document.")
            separator = constant("," if argument is None else argument)
            return imploded(value, separator) if name == "implode" else exploded(value, separator)
    raise UntranslatableError(f"what the filter {name} gives is not published")


def imploded(value: Expr, separator: Expr) -> Expr:
    return value.or_else(constant([])).pipe("join", separator, kind=Kind.TEXT)


def exploded(value: Expr, separator: Expr) -> Expr:
    return value.text().convert("split", separator)

"""Parses the MySQL of a `_function`, with a placeholder for each value that Qeasy pastes in."""

import re
from dataclasses import dataclass
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.dialects.mysql import MySQL
from sqlglot.errors import SqlglotError
from sqlglot.parsers.mysql import MySQLParser

from syncline_tools.qeasy.expression import Expr
from syncline_tools.qeasy.lookups import find_collection
from syncline_tools.qeasy.placeholders import PLACEHOLDER, Placeholder
from syncline_tools.qeasy.report import UntranslatableError
from syncline_tools.qeasy.scope import Scope

_PASTED = re.compile(rf"{PLACEHOLDER.pattern}|_findCollection .*?(?: _endFind|$)")
STAND_IN = re.compile(r"__pasted(\d+)__")


class _AsWritten(MySQLParser):
    """Leaves each call with its own name and arguments, where sqlglot would standardise them."""

    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {"CAST": MySQLParser.FUNCTION_PARSERS["CAST"]}


@dataclass(frozen=True)
class Sql:
    tree: exp.Expr
    pasted: list[Placeholder | str]

    def value(self, index: str, scope: Scope) -> Expr:
        source = self.pasted[int(index)]
        return find_collection(source, scope) if isinstance(source, str) else source.value(scope)


def parse_function(text: str) -> Sql:
    pasted: list[Placeholder | str] = []

    def stand_in(found: re.Match[str]) -> str:
        pasted.append(found[0] if found[0].startswith("_find") else Placeholder.of(found))
        return f"__pasted{len(pasted) - 1}__"

    sql = f"SELECT {_PASTED.sub(stand_in, text)}"
    unreadable = UntranslatableError("it is not one MySQL expression")
    if STAND_IN.search(text) or "{{" in sql or "_mongoQuery" in sql:
        raise unreadable
    dialect = MySQL()
    try:
        statements = _AsWritten(dialect=dialect).parse(dialect.tokenize(sql), sql)
    except SqlglotError:
        raise unreadable from None
    match statements:
        case [exp.Select(expressions=[tree]) as select] if (
            len(list(select.iter_expressions())) == 1
        ):
            return Sql(tree, pasted)
    raise unreadable

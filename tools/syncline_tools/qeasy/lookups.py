"""Translates `_findCollection` and `_mongoQuery` into `lookup`."""

import re
from collections.abc import Iterator

from syncline.base import exactjson
from syncline.base.errors import LimitExceededError
from syncline.base.exactjson import Json
from syncline_tools.qeasy.expression import NONE, Expr, all_of, choice
from syncline_tools.qeasy.layout import Layout
from syncline_tools.qeasy.placeholders import BRACED, translate_text
from syncline_tools.qeasy.report import UntranslatableError
from syncline_tools.qeasy.scope import Scope

_FIND = re.compile(r"_findCollection find (\S+) from ([\w-]+) where (.+?)(?: _endFind)?")
_MONGO = re.compile(r"_mongoQuery ([\w-]+) findField=(\S+) where=(.+)", re.DOTALL)
_CONTENT = "content."


def find_collection(text: str, scope: Scope) -> Expr:
    found = _FIND.fullmatch(text.strip())
    tests = [
        t[0].partition("=") for t in re.finditer(rf"(?:{BRACED}|\S)+", found[3] if found else "")
    ]
    if not found or not all(name and sign and name[-1] not in "!<>" for name, sign, _ in tests):
        raise UntranslatableError(
            "it is not `_findCollection find FIELD from ID where FIELD=VALUE …`"
        )
    return _lookup(found[2], found[1], [(name, value) for name, _, value in tests], scope)


def mongo_query(text: str, scope: Scope) -> Expr:
    found = _MONGO.fullmatch(text.strip())
    if not found:
        raise UntranslatableError("it is not `_mongoQuery ID findField=PATH where=FILTER`")
    # A placeholder may stand for a number, without quotes.
    quoted = re.sub(
        rf'"(?:[^"\\]|\\.)*"?|{BRACED}', lambda m: f'"{m[0]}"' if m[1] else m[0], found[3]
    )
    try:
        tests = list(_equalities(exactjson.loads(quoted)))
    except (ValueError, LimitExceededError):
        raise UntranslatableError("the filter of `_mongoQuery` is not JSON") from None
    return _lookup(found[1], _in_content(found[2]), tests, scope)


def _equalities(query: Json) -> Iterator[tuple[str, str]]:
    if not isinstance(query, dict) or not query:
        raise UntranslatableError("the filter of `_mongoQuery` tests nothing")
    for path, test in query.items():
        if path == "$and" and isinstance(test, list) and test:
            for inner in test:
                yield from _equalities(inner)
            continue
        value = test["$eq"] if isinstance(test, dict) and list(test) == ["$eq"] else test
        key = exactjson.as_key(value)
        if path.startswith("$") or key is None:
            raise UntranslatableError("`lookup` only tests that a field equals a text or a number")
        yield _in_content(path), key


def _in_content(path: str) -> str:
    if not path.startswith(_CONTENT):
        raise UntranslatableError("it reads Qeasy's own data about a record, outside `content`")
    return path.removeprefix(_CONTENT)


def _lookup(strategy: str, wanted: str, tests: list[tuple[str, str]], scope: Scope) -> Expr:
    if scope.layout is None or scope.window:
        raise UntranslatableError("a source's request cannot look up records")
    layout = _layout_of(strategy, scope)
    keys = {
        ".".join(layout.steps(name)): translate_text(text, scope).text() for name, text in tests
    }
    if len(keys) < len(tests):
        raise UntranslatableError("it tests one field twice")
    where = ", ".join(f"{path!r}: {key.code}" for path, key in keys.items())
    call = f"lookup({strategy!r}, where={{{where}}}"
    scope.differs("A lookup that matches several records blocks its job; Qeasy picked one.")
    if scope.has_default:
        value = Expr(f"{call}, default={{}})").at(layout.steps(wanted))
    else:
        scope.differs(
            "A lookup that misses blocks its job until the record arrives, and one that finds a "
            "record without the field fails it; Qeasy sent a blank."
        )
        value = Expr(f"{call})").at(layout.steps(wanted)).pipe("required", nullable=True)
    # No record will ever arrive for a blank key.
    unsure = [key for key in keys.values() if not key.filled]
    return choice(all_of(unsure), value, NONE) if unsure else value


def _layout_of(strategy: str, scope: Scope) -> Layout:
    if strategy not in scope.looked_up:
        scope.looked_up.append(strategy)
    layout = scope.project.layout_of(strategy)
    if layout is None:
        scope.report.supply(
            scope.location,
            f"The strategy that Qeasy calls {strategy}: put its name here in place of that id, "
            "and spell the looked-up fields as it stores them (variables.X for Qiqiao, "
            "FUnitId.FNumber for Kingdee).",
        )
    return layout or Layout()

"""Translates one field through Qeasy's steps: value, cast, mapping, default and parser."""

import re
from dataclasses import replace

from syncline.base import exactjson
from syncline.base.exactjson import Json
from syncline_tools.qeasy.expression import LONGEST, NONE, OMIT, Expr, Kind, choice, constant
from syncline_tools.qeasy.functions import translate_function
from syncline_tools.qeasy.lookups import find_collection, mongo_query
from syncline_tools.qeasy.metadata import Node, is_blank
from syncline_tools.qeasy.placeholders import exploded, imploded, translate_text
from syncline_tools.qeasy.report import UntranslatableError
from syncline_tools.qeasy.scope import Scope

_CONVERTERS = {"int": "int", "float": "decimal", "timestamp": "epoch"}
RESERVED_NAME = (
    "a name such as _Flist stands for the record's lines, and the metadata does not say where they "
    "are; repeat over that list with $each"
)
_UNCAST = ("", "array", "object")


class UntranslatableStepError(UntranslatableError):
    """`key` is the part of the field that has no translation."""

    def __init__(self, key: str, reason: UntranslatableError) -> None:
        super().__init__(str(reason))
        self.key = key


def translate_value(node: Node, scope: Scope) -> Expr:
    """An expression that gives `omit` where Qeasy would remove the field."""
    has_default = not is_blank(node.raw.get("default"))
    steps = {"value": _value, "type": _cast, "mapping": _map, "default": _default, "parser": _parse}
    value = NONE
    for key, step in steps.items():
        here = replace(
            scope, location=node.location / key, field_name=node.name, has_default=has_default
        )
        try:
            value = step(value, node, here)
        except UntranslatableError as reason:
            raise UntranslatableStepError(key, reason) from None
    return value.or_else(OMIT)


def _value(_: Expr, node: Node, scope: Scope) -> Expr:
    if not isinstance(node.value, str):
        return constant(node.value)
    text = node.value.strip()
    if len(text) > LONGEST:
        raise UntranslatableError(f"it is over {LONGEST:,} characters long; use a hook")
    if re.match(r"_function\b", text):
        return translate_function(text.removeprefix("_function"), scope)
    if text.startswith("_findCollection"):
        return find_collection(text, scope)
    if text.startswith("_mongoQuery"):
        return mongo_query(text, scope)
    if re.search(r"_function\b|_findCollection|_mongoQuery|^_[a-z]+[A-Z]\w* ", text):
        raise UntranslatableError(
            "it is no known form of `_function`, `_findCollection` or `_mongoQuery`"
        )
    if re.fullmatch(r"_[A-Za-z]\w*", text):
        raise UntranslatableError(RESERVED_NAME)
    return translate_text(node.value, scope)


def _cast(value: Expr, node: Node, scope: Scope) -> Expr:
    # These parsers take a list or an object, so the field's type is that of their result.
    if node.type in _UNCAST or exactjson.get_path(node.raw, "parser.name") == "ArrayToString":
        return value.convert("decimal") if value.kind is Kind.INEXACT else value
    if node.type == "string":
        return constant(str(node.value).lower()) if isinstance(node.value, bool) else value.text()
    if node.type == "bool":
        return value.pipe("boolean", nullable=True)
    if node.type in ("date", "datetime", "timestamp"):
        scope.differs(
            "The types date, datetime and timestamp are taken to give 2026-01-31, "
            "2026-01-31 08:00:00 and epoch seconds, and to leave formatted text alone."
        )
        if node.type != "timestamp":
            return value if value.kind is Kind.TEXT else value.convert(node.type, kind=Kind.TEXT)
        if value.spelled_as_text:  # {{LAST_SYNC_TIME}}000 asks for milliseconds
            return value.convert("int")
    if node.type not in _CONVERTERS:
        raise UntranslatableError("the type is not one of Qeasy's published ones")
    return value.convert(_CONVERTERS[node.type])


def _map(value: Expr, node: Node, scope: Scope) -> Expr:
    mapping = node.raw.get("mapping")
    if not isinstance(mapping, dict):
        mapping = {"target": mapping or None, "direction": node.raw.get("mappingDirection")}
    if is_blank(mapping.get("target")):
        if not all(is_blank(part) for key, part in mapping.items() if key != "direction"):
            raise UntranslatableError("the mapping names no table in `target`")
        return value
    if scope.window:
        raise UntranslatableError("a source's request cannot use a code table")
    table, direction = str(mapping["target"]), mapping.get("direction") or "positive"
    if not re.fullmatch(r"\w[\w-]{0,99}", table) or direction not in ("positive", "reverse"):
        raise UntranslatableError("the mapping is not a table's id with a direction")
    columns = "a_value in `from` and b_value in `to`"
    if direction == "reverse":
        table, columns = f"{table}-reverse", "b_value in `from` and a_value in `to`"
    if not scope.project.has_code_table(table):
        scope.report.supply(
            scope.location, f"The mapping table: codes/{table}.csv, with {columns}."
        )
    scope.differs(
        "A value that a code table lacks blocks its job; Qeasy took the `*` row, or else sent the "
        "value unchanged. To keep that, add default= to `code`. An empty value stays empty."
    )
    key = value.text()
    code = Expr(f"code({table!r}, {key.code})", Kind.TEXT, filled=True)
    return code if key.filled else choice(key, code, NONE)


def _default(value: Expr, node: Node, scope: Scope) -> Expr:
    default = node.raw.get("default")
    if is_blank(default):
        return value
    if isinstance(default, str) and translate_text(default, scope).constant != default:
        raise UntranslatableError(
            "whether Qeasy fills in a placeholder in a default is not published"
        )
    return value.or_else(constant(default))


def _parse(value: Expr, node: Node, scope: Scope) -> Expr:
    parser = node.raw.get("parser")
    if not node.has("parser"):
        return value
    match exactjson.get_path(parser, "name"):
        case "ConvertObjectParser":
            return _under(value, _parameter(parser, "params"))
        case "ConvertTwoStageObjectParser":
            return _under(value, _parameter(parser, "params1"), _parameter(parser, "params2"))
        case "StringToArray":
            return exploded(value, _parameter(parser, "params"))
        case "ArrayToString":
            return imploded(value, _parameter(parser, "params"))
        case "ConvertJson":
            text = value.or_else(constant(""))
            for newline in "\r\n":
                text = text.pipe("replace", constant(newline), constant(""))
            return text.convert("fromjson")
    raise UntranslatableError("this parser has no counterpart; shape the field in a hook")


def _under(value: Expr, *keys: Expr) -> Expr:
    return replace(value.pipe("under", *keys, nullable=not value.filled), filled=value.filled)


def _parameter(parser: Json, key: str) -> Expr:
    if not isinstance(parser.get(key), str) or not parser[key]:
        raise UntranslatableError(f"the parser has no `{key}`")
    return constant(parser[key])

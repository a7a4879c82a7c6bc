"""Renders a tree of templates."""

from collections.abc import Iterator, Mapping
from datetime import tzinfo
from types import MappingProxyType
from typing import Any

from jinja2 import TemplateRuntimeError, UndefinedError

from syncline.base.errors import LimitExceededError, TemplateError
from syncline.base.exactjson import Json, JsonObject
from syncline.templating.budget import rendering, use_steps, use_steps_for_text
from syncline.templating.compiler import Variables, compiled, is_template
from syncline.templating.conditions import is_true, lenient
from syncline.templating.directives import (
    DIRECTIVES,
    KeyPath,
    check_directives,
    dotted,
    item_name,
)
from syncline.templating.sandbox import GLOBALS
from syncline.templating.values import OMIT, as_text, describe, to_json

# What Jinja and Python raise when a filter or an operator is given the wrong thing.
_WRONG_USE = (
    TemplateRuntimeError, TypeError, ValueError, ArithmeticError, AttributeError, LookupError,
    AssertionError,
)  # fmt: skip


class Renderer:
    """Renders templates, with times in `zone`. It is immutable, so threads may share one.

    `aliases` gives another name to try for a field that is missing.
    """

    def __init__(
        self,
        zone: tzinfo,
        variables: Mapping[str, Any] = MappingProxyType({}),
        aliases: Mapping[str, str] = MappingProxyType({}),
    ) -> None:
        self.zone = zone
        self._aliases = aliases
        self._variables = GLOBALS | dict(variables)

    def bind(self, /, **variables: Any) -> "Renderer":
        return Renderer(self.zone, self._variables | variables, self._aliases)

    def render(self, tree: Json, /, **variables: Any) -> Json:
        """Renders a tree as new JSON. Gives None if the whole tree is left out."""
        with rendering(self.zone, self._aliases):
            result = _render(tree, self._variables | variables, ())
        return None if result is OMIT else result

    def holds(self, template: str | bool, /, **variables: Any) -> bool:
        """Tells whether a condition is true."""
        with rendering(self.zone, self._aliases):
            return _holds(template, self._variables | variables, ())

    def matches(self, condition: str, /, **variables: Any) -> bool:
        """Like `holds`, but a condition on a field that is missing is false, and no error."""
        with rendering(self.zone, self._aliases):
            return bool(lenient(condition)(self._variables | variables))


def _render(node: Json, variables: Variables, path: KeyPath) -> Json:
    if isinstance(node, list | tuple):
        use_steps(len(node))
        return [v for at, item in enumerate(node) for v in _items(item, variables, (*path, at))]
    if not isinstance(node, dict):
        return _evaluate(node, variables, path)
    if DIRECTIVES.isdisjoint(node):
        return _object(node, variables, path)
    try:
        check_directives(node)
    except TemplateError as error:
        raise TemplateError(_at(path, error)) from None
    if "$each" in node:
        return _each(node, variables, path)
    if not _holds(node["$if"], variables, (*path, "$if")):
        return OMIT
    if "$item" in node:
        return _render(node["$item"], variables, (*path, "$item"))
    return _object({key: node[key] for key in node if key != "$if"}, variables, path)


def _object(node: JsonObject, variables: Variables, path: KeyPath) -> JsonObject:
    use_steps(len(node))
    filled = {}
    for key, inner in node.items():
        value = _render(inner, variables, (*path, key))
        if value is not OMIT:
            filled[as_text(_evaluate(key, variables, (*path, key)))] = value
    return filled


def _items(node: Json, variables: Variables, path: KeyPath) -> Iterator[Json]:
    """Yields what a node adds to the list that contains it. An `$each` adds all its items."""
    value = _render(node, variables, path)
    while isinstance(node, dict) and "$each" not in node and "$item" in node:
        node = node["$item"]
    if value is not OMIT:
        yield from value if isinstance(node, dict) and "$each" in node else [value]


def _each(node: JsonObject, variables: Variables, path: KeyPath) -> Json:
    rows = _render(node["$each"], variables, (*path, "$each"))
    if rows is OMIT:
        return OMIT
    if not isinstance(rows, list):
        fix = "Add |fromjson or |split" if rows else "Add |default([], true) if it may be empty"
        raise TemplateError(_at(path, f"$each needs a list, not {describe(rows)}. {fix}."))
    use_steps(len(rows))
    name = item_name(node)
    kept = [
        (at, row)
        for at, row in enumerate(rows)
        if "$if" not in node or _holds(node["$if"], variables | {name: row}, (*path, at, "$if"))
    ]
    items: list[Json] = []
    for turn, (at, row) in enumerate(kept):
        loop = {"index": turn + 1, "index0": turn, "length": len(kept)}
        loop |= {"first": turn == 0, "last": turn == len(kept) - 1}
        items += _items(node["$item"], variables | {"loop": loop, name: row}, (*path, at))
    return items


def _holds(template: Json, variables: Variables, path: KeyPath) -> bool:
    return is_true(_evaluate(template, variables, path))


def _evaluate(leaf: Json, variables: Variables, path: KeyPath) -> Json:
    try:
        value = to_json(compiled(leaf)(variables) if is_template(leaf) else leaf)
        if isinstance(value, str):
            use_steps_for_text(len(value))
        return value
    except LimitExceededError as error:
        raise LimitExceededError(_at(path, error)) from None
    except RecursionError:
        raise LimitExceededError(_at(path, "The value is nested too deeply. Use a hook.")) from None
    except (TemplateError, UndefinedError) as error:
        raise TemplateError(_at(path or (leaf,), error)) from None
    except _WRONG_USE as error:
        cause = f"{leaf} cannot be worked out: {error}. Check the types; |decimal makes a number."
        raise TemplateError(_at(path, cause)) from None


def _at(path: KeyPath, cause: object) -> str:
    return f"{dotted(path)}: {cause}" if path else str(cause)

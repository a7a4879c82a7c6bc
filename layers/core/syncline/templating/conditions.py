"""Conditions over data whose shape is not known, such as an error reply.

A part that cannot be worked out is unknown, like NULL in SQL. So `response.code == 1 or
status == 429` holds for an HTTP 429 without a code, and `not response.ok` does not.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias

from jinja2 import TemplateRuntimeError, nodes

from syncline.base.errors import SynclineError
from syncline.templating.compiler import Variables, compile_tree, parse
from syncline.templating.syntax import whole_value

_Condition: TypeAlias = Callable[[Variables], bool | None]


def is_true(value: Any) -> bool:
    # Text is true in Python even where it reads "false".
    return value.strip().lower() not in ("", "false") if isinstance(value, str) else bool(value)


@lru_cache(maxsize=256)
def lenient(source: str) -> _Condition:
    """Compiles a condition into a function that gives None for "unknown"."""
    tree = parse(source)
    expression = whole_value(tree)
    return _part(tree) if expression is None else _combined(expression)


def _combined(node: nodes.Expr) -> _Condition:
    if isinstance(node, nodes.Not):
        inner = _combined(node.node)
        return lambda variables: None if (value := inner(variables)) is None else not value
    if not isinstance(node, nodes.And | nodes.Or):
        return _part(nodes.Template([nodes.Output([node])]))
    sides, deciding = (_combined(node.left), _combined(node.right)), isinstance(node, nodes.Or)

    def both(variables: Variables) -> bool | None:
        values = [side(variables) for side in sides]
        return deciding if deciding in values else None if None in values else not deciding

    return both


def _part(tree: nodes.Template) -> _Condition:
    run = compile_tree(tree)

    def part(variables: Variables) -> bool | None:
        try:
            return is_true(run(variables))
        except (TemplateRuntimeError, SynclineError, TypeError, ValueError, ArithmeticError):
            return None

    return part

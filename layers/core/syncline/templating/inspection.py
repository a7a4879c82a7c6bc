"""Finds the variables, fields and functions that templates use, without rendering them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache

from jinja2 import nodes

from syncline.base.errors import TemplateError
from syncline.base.exactjson import Json
from syncline.templating.compiler import compiled, parse
from syncline.templating.directives import DIRECTIVES, KeyPath, item_name
from syncline.templating.filters import FILTERS, TESTS
from syncline.templating.sandbox import GLOBALS

_COPYING = ("default", "d", "string", "format", "join", "tojson")


@dataclass(frozen=True)
class Call:
    function: str
    first: str | None  # the first argument, where it is written out as text
    positional: int
    keywords: frozenset[str]
    where: tuple[str, ...] = ()  # the sorted keys of `where=`, if they are all written out


@dataclass(frozen=True)
class Usage:
    variables: frozenset[str]
    fields: frozenset[tuple[str, str]]  # env.X as ("env", "X")
    optional: frozenset[tuple[str, str]]  # those of them that `default` or `is defined` guards
    reworked: frozenset[str]  # variables whose text a filter, method, slice or comparison looks at
    calls: tuple[Call, ...]
    gives_text: bool  # it has words outside its {{ … }}, and no {% … %} to choose between them

    def fields_of(self, variable: str) -> set[str]:
        return {field for owner, field in self.fields if owner == variable}


def walk(
    tree: Json, path: KeyPath = (), scope: frozenset[str] = frozenset()
) -> Iterator[tuple[KeyPath, Json, frozenset[str]]]:
    """Yields each node and key of a tree, with the names that an `$each` around it provides."""
    yield path, tree, scope
    if isinstance(tree, list):
        for at, item in enumerate(tree):
            yield from walk(item, (*path, at), scope)
    elif isinstance(tree, dict):
        inside = scope | {str(item_name(tree))} if "$each" in tree else scope
        scopes = {"$if": inside, "$item": inside | {"loop"} if "$each" in tree else scope}
        for key, inner in tree.items():
            if key not in DIRECTIVES:
                yield (*path, key), key, scope
            yield from walk(inner, (*path, key), scopes.get(key, scope))


@lru_cache(maxsize=8192)
def inspect(source: str) -> Usage:
    tree = parse(source)
    names = list(tree.find_all(nodes.Name))
    own = {name.name for name in names if name.ctx != "load"}
    own |= {"loop"} if tree.find(nodes.For) else set()
    guarded = [
        step.node
        for step in _filters_and_tests(tree)
        if step.name in ("default", "d", "defined", "undefined")
    ]
    words = any(part.data.strip() for part in tree.find_all(nodes.TemplateData))
    return Usage(
        variables=frozenset({name.name for name in names} - own - GLOBALS.keys()),
        fields=frozenset(filter(None, map(_field, tree.find_all((nodes.Getattr, nodes.Getitem))))),
        optional=frozenset(filter(None, map(_field, guarded))),
        reworked=frozenset(_reworked(tree)),
        calls=tuple(filter(None, map(_call, tree.find_all(nodes.Call)))),
        gives_text=words and not tree.find(nodes.If),
    )


def field_names(source: str) -> set[str]:
    """Every name that the template may use as a field's, at any depth."""
    tree = parse(source)
    quoted = {node.value for node in tree.find_all(nodes.Const) if isinstance(node.value, str)}
    return quoted | {node.attr for node in tree.find_all(nodes.Getattr)}


def paths_read(tree: Json, variable: str) -> set[tuple[str, ...]]:
    """Lists the paths under a variable that a tree reads: `record.a.b` gives ("a", "b").

    A path ends where its next key is only known when rendering.
    """
    texts = (text for _, text, _ in walk(tree) if isinstance(text, str))
    return {path for text in texts for path in _paths(parse(text), variable, ())}


def _paths(node: nodes.Node, variable: str, below: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    match node:
        case nodes.Name(name=name) if name == variable:
            yield below
        case nodes.Getattr(node=owner, attr=key):
            yield from _paths(owner, variable, (key, *below))
        case nodes.Getitem(node=owner, arg=nodes.Const(value=str(key))):
            yield from _paths(owner, variable, (key, *below))
        case nodes.Call(node=nodes.Getattr(node=owner)):  # A method may read all of its owner.
            for child in (owner, *node.iter_child_nodes(exclude=("node",))):
                yield from _paths(child, variable, ())
        case _:
            for child in node.iter_child_nodes():
                yield from _paths(child, variable, ())


def is_transformed(source: str, variable: str) -> bool:
    """Whether the variable goes through a filter, `%` or `set`."""
    steps = parse(source).find_all((nodes.Filter, nodes.Mod, nodes.Assign))
    return any(name.name == variable for step in steps for name in step.find_all(nodes.Name))


def check_template(source: str, variables: Collection[str]) -> Usage:
    """Raises where the template could never be rendered with those variables."""
    for step in _filters_and_tests(parse(source)):
        if isinstance(step, nodes.Test):
            _require("test", step.name, TESTS)
            continue
        _require("filter", step.name, FILTERS)
        if step.name == "map" and step.args and isinstance(step.args[0], nodes.Const):
            _require("filter", str(step.args[0].value), FILTERS)
    compiled(source)
    usage = inspect(source)
    for name in sorted(usage.variables):
        _require("variable", name, variables)
    return usage


def _require(kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        near = get_close_matches(name, known, 1)
        fix = f"Did you mean {near[0]}?" if near else f"Use one of: {', '.join(sorted(known))}."
        raise TemplateError(f"There is no {kind} {name} here. {fix}")


def _filters_and_tests(tree: nodes.Template) -> Iterator[nodes.Filter | nodes.Test]:
    yield from tree.find_all(nodes.Filter)
    yield from tree.find_all(nodes.Test)


def _reworked(tree: nodes.Template) -> Iterator[str]:
    for node in tree.find_all((nodes.Filter, nodes.Call, nodes.Compare, nodes.Getitem)):
        if isinstance(node, nodes.Filter) and node.name in _COPYING:
            continue
        if not isinstance(node, nodes.Getitem) or isinstance(node.arg, nodes.Slice):
            yield from (name.name for name in node.find_all(nodes.Name))


def _field(node: nodes.Node | None) -> tuple[str, str] | None:
    match node:
        case nodes.Getattr(node=nodes.Name(name=owner), attr=field):
            return owner, field
        case nodes.Getitem(node=nodes.Name(name=owner), arg=nodes.Const(value=str(field))):
            return owner, field
    return None


def _call(node: nodes.Call) -> Call | None:
    if not isinstance(node.node, nodes.Name) or node.dyn_args or node.dyn_kwargs:
        return None
    first = str(node.args[0].value) if node.args and isinstance(node.args[0], nodes.Const) else None
    keywords = {keyword.key: keyword.value for keyword in node.kwargs}
    return Call(
        node.node.name, first, len(node.args), frozenset(keywords), _keys(keywords.get("where"))
    )


def _keys(node: nodes.Node | None) -> tuple[str, ...]:
    match node:
        case nodes.Dict(items=pairs) if all(isinstance(pair.key, nodes.Const) for pair in pairs):
            return tuple(sorted({str(pair.key.as_const()) for pair in pairs}))
        case nodes.Call(node=nodes.Name(name="dict"), args=[], dyn_kwargs=None, kwargs=keywords):
            return tuple(sorted(keyword.key for keyword in keywords))
    return ()

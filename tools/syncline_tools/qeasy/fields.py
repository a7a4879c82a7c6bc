"""Translates a tree of Qeasy fields into the `request` of a source or a target."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from syncline.base.exactjson import Json, JsonObject
from syncline.templating.compiler import is_template
from syncline_tools.qeasy.credentials import (
    holds_a_credential,
    names_a_credential,
    secret_name,
    shows_a_credential,
)
from syncline_tools.qeasy.expression import OMIT, Expr, template
from syncline_tools.qeasy.layout import Layout
from syncline_tools.qeasy.metadata import Node, is_blank
from syncline_tools.qeasy.placeholders import BRACED
from syncline_tools.qeasy.report import UntranslatableError
from syncline_tools.qeasy.scope import Scope
from syncline_tools.qeasy.values import RESERVED_NAME, UntranslatableStepError, translate_value
from syncline_tools.qeasy.yamltext import Commented, uncommented

# The test that an array's current line must pass, if there is one.
LineTest = Callable[[Scope], Expr | None]
_MAY_BE_OMITTED = re.compile(r"\{\{ (.*\bomit\)) \}\}")


@dataclass(frozen=True)
class Fields:
    scope: Scope
    line_test: LineTest = lambda _: None
    inside_credential: bool = False

    def tree(self, nodes: list[Node]) -> JsonObject:
        """Translates a list of fields, and leaves out those that are always empty."""
        report = self.scope.report
        tree: JsonObject = {}
        for node in nodes:
            tree |= unknown_keys(node, self.scope)
            if node.name.startswith("$") or is_template(node.name):
                tree |= report.marker_key(
                    node.location / "field", "the name is template syntax here"
                )
            elif _belongs_to_another(node, nodes):
                reason = "it is listed beside its parent; move it into the parent's `children`"
                tree |= report.marker_key(node.location, reason)
            elif (value := self.value(node)) is None:
                continue
            elif node.name in tree:
                tree |= report.marker_key(node.location / "field", "an earlier field has this name")
            else:
                tree[node.name] = Commented(value, label_of(node))
        return tree

    def value(self, node: Node) -> Json:
        try:
            if node.children:
                inside = self.inside_credential or names_a_credential(node.name)
                return replace(self, inside_credential=inside)._branch(node)
            if holds_a_credential(node, self.inside_credential):
                return self._secret(node)
            if node.type == "array" and is_blank(node.raw.get("parser")) and _array_name(node):
                return self._whole_array(node)
            return template(translate_value(node, self.scope))
        except UntranslatableError as reason:
            key = reason.key if isinstance(reason, UntranslatableStepError) else "value"
            return self.scope.report.marker(node.location / key, reason)

    def _secret(self, node: Node) -> str:
        if re.search(BRACED, str(node.value)) or not is_blank(node.raw.get("parser")):
            raise UntranslatableError(
                "it seems to hold a secret, which is not copied; use secret.NAME"
            )
        name = secret_name(self.scope.report.path.stem, node)
        self.scope.report.supply(
            node.location / "value",
            f"The secret {name}: the value of {node.name}, which is not copied.",
        )
        return f"{{{{ secret.{name} }}}}"

    def _branch(self, node: Node) -> Json:
        for key in ("parser", "mapping", "default"):
            if node.raw.get(key):
                raise UntranslatableStepError(
                    key, UntranslatableError("its effect on child fields is not published")
                )
        if node.type == "array":
            return self._array(node)
        if not is_blank(node.value):
            raise UntranslatableError("it has both child fields and a value, and is not an array")
        tree = self.tree(node.children)
        optional = [_MAY_BE_OMITTED.fullmatch(str(uncommented(value))) for value in tree.values()]
        if tree and all(optional):
            values = ", ".join(found[1] for found in optional if found)
            return {"$if": f"{{{{ [{values}]|reject('sameas', omit)|list }}}}", **tree}
        return tree or None

    def _whole_array(self, node: Node) -> Json:
        inner = self.scope.inside(_array_name(node))
        if not self.line_test(inner):
            return self._rows(node, _array_name(node))
        return self._array(node) | {"$item": f"{{{{ {inner.lines[-1].variable} }}}}"}

    def _array(self, node: Node) -> JsonObject:
        name = _array_name(node)
        inner = self.scope.inside(name or node.name)
        tree: JsonObject = {"$each": self._rows(node, name), "$as": inner.lines[-1].variable}
        if test := self.line_test(inner):
            tree["$if"] = template(test)
        return tree | {"$item": replace(self, scope=inner).tree(node.children)}

    def _rows(self, node: Node, name: str) -> Json:
        location, report = node.location / "value", self.scope.report
        if not name:
            return report.marker(location, "an array's value must name an array of the source")
        if name.startswith("_") and name not in (self.scope.layout or Layout()).arrays:
            return report.marker(location, RESERVED_NAME)
        heads = {path.partition(".")[0] for path in _paths(node) if "." in path}
        known = self.scope.layout.objects if self.scope.layout else set()
        if heads - known and heads.isdisjoint(name.split(".")):
            return report.marker(
                location, "its child fields read another array than the one it names"
            )
        try:
            return template(self.scope.value(name).or_else(OMIT))
        except UntranslatableError as reason:
            return report.marker(location, reason)


def unknown_keys(node: Node, scope: Scope) -> JsonObject:
    reason = "the key is not in Qeasy's published format"
    markers: JsonObject = {}
    for key in node.unknown_keys:
        markers |= scope.report.marker_key(node.location / key, reason)
    return markers


def label_of(node: Node) -> str:
    return "" if shows_a_credential(node.label) else node.label


def arrays_in(nodes: list[Node]) -> Iterator[str]:
    """Yields the source arrays that these fields repeat over."""
    for node in nodes:
        name = _array_name(node)
        if node.type == "array" and node.children and name and name != "_Flist":
            yield name
        yield from arrays_in(node.children)


def _belongs_to_another(node: Node, siblings: list[Node]) -> bool:
    """Tells whether a field names a sibling as its parent, as in a flattened tree."""
    parent, parent_id = node.raw.get("parent"), node.raw.get("parent_id")
    return bool(parent or parent_id) and any(
        other.name == parent or (parent_id and other.raw.get("id") == parent_id)
        for other in siblings
        if other.type in ("array", "object") and not other.children and other is not node
    )


def _array_name(node: Node) -> str:
    found = re.fullmatch(r"\{\{([\w.]+)\}\}|([\w.]+)", str(node.value or "").strip())
    return (found[1] or found[2]) if found else ""


def _paths(node: Node) -> Iterator[str]:
    for child in node.children:
        yield from (
            found.partition("|")[0].strip() for found in re.findall(BRACED, str(child.value))
        )
        yield from _paths(child)

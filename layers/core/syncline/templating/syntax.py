"""Rewrites Jinja's syntax tree, so that no missing value can silently become empty text."""

from collections.abc import Iterator
from typing import Any

from jinja2 import nodes
from jinja2.lexer import Lexer
from jinja2.visitor import NodeTransformer

from syncline.base.errors import TemplateError

_STATEMENTS = (nodes.Output, nodes.If, nodes.For, nodes.Assign, nodes.AssignBlock, nodes.With)


class ExactLexer(Lexer):
    """Reads 1.13 as ('1.13'|decimal), before it can lose digits as a float."""

    def tokeniter(self, *arguments: Any, **options: Any) -> Iterator[tuple[int, str, str]]:
        for line, kind, text in super().tokeniter(*arguments, **options):
            if kind != "float":
                yield line, kind, text
                continue
            yield line, "operator", "("
            yield line, "string", repr(text.replace("_", ""))
            yield line, "operator", "|"
            yield line, "name", "decimal"
            yield line, "operator", ")"


def whole_value(tree: nodes.Template) -> nodes.Expr | None:
    """Gives the expression of a template that is one `{{ … }}`, and otherwise None."""
    match tree.body:
        case [nodes.Output(nodes=[only] | [only, nodes.TemplateData(data="\n")])]:
            return None if isinstance(only, nodes.TemplateData) else only
    return None


def spelling(node: nodes.Node | None) -> str:
    """Writes an expression as an error message names it."""
    match node:
        case nodes.Name():
            return node.name
        case nodes.Const():
            return repr(node.value)
        case nodes.Getattr():
            return f"{spelling(node.node)}.{node.attr}"
        case nodes.Getitem():
            return f"{spelling(node.node)}[{spelling(node.arg)}]"
        case nodes.Filter():
            return f"{spelling(node.node)}|{node.name}"
        case nodes.Call():
            return f"{spelling(node.node)}({', '.join(map(spelling, node.args))})"
    return "(…)"


class Guard(NodeTransformer):
    """Wraps each risky operation in one of the sandbox's checking filters."""

    def generic_visit(self, node: nodes.Node, *arguments: Any, **options: Any) -> nodes.Node:
        if isinstance(node, nodes.Stmt) and not isinstance(node, _STATEMENTS):
            raise TemplateError("Only if, for, set and with may stand in {% … %}. Use a hook.")
        return super().generic_visit(node)

    def visit_Getattr(self, node: nodes.Getattr) -> nodes.Node:
        path = nodes.Const(spelling(node))
        return _step("field", self.visit(node.node), nodes.Const(node.attr), path)

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        if isinstance(node.arg, nodes.Slice):
            self.generic_visit(node)
            return _step("sized", node)
        path = nodes.Const(spelling(node))
        return _step("field", self.visit(node.node), self.visit(node.arg), path)

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        called = node.node
        if not isinstance(called, nodes.Getattr):
            return self.generic_visit(node)
        node.node = nodes.Const(None)
        self.generic_visit(node)
        node.node = _step("method", self.visit(called.node), nodes.Const(called.attr))
        return node

    def visit_Output(self, node: nodes.Output) -> nodes.Node:
        for part in node.nodes:
            if isinstance(part, nodes.CondExpr) and part.expr2 is None:
                part.expr2 = nodes.Const("")
        node.nodes = [self._text(part) for part in node.nodes]
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        node.nodes = [self._text(part) for part in node.nodes]
        return node

    def visit_CondExpr(self, node: nodes.CondExpr) -> nodes.Node:
        self.generic_visit(node)
        node.expr2 = node.expr2 or _step("no else", nodes.Const(None))
        return node

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        node.expr = _step("given", self.visit(node.expr))
        for operand in node.ops:
            operand.expr = _step("given", self.visit(operand.expr))
        return node

    def visit_Neg(self, node: nodes.Neg) -> nodes.Node:
        return nodes.Sub(nodes.Const(0), self.visit(node.node))

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = _step("turns", node.iter)
        return node

    def _text(self, part: nodes.Expr) -> nodes.Expr:
        name = nodes.Const(spelling(part))
        return _step("text", self.visit(part), name)


def _step(name: str, value: nodes.Node, *arguments: nodes.Node) -> nodes.Filter:
    # No template can spell a filter whose name holds a space.
    return nodes.Filter(value, f"step {name}", list(arguments), [], None, None)

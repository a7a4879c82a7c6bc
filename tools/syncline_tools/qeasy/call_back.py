"""Translates `callBackStrategy`, which feeds a record to a second strategy after each write.

Here the second strategy follows the first one's mirror, and waits for its receipt.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from syncline.base.exactjson import Json, JsonObject
from syncline_tools.qeasy.expression import Expr, Kind
from syncline_tools.qeasy.metadata import Metadata, Node
from syncline_tools.qeasy.placeholders import translate_text
from syncline_tools.qeasy.report import UntranslatableError
from syncline_tools.qeasy.scope import Scope
from syncline_tools.qeasy.values import translate_value


@dataclass(frozen=True)
class CallBack:
    target: Metadata  # the first strategy's
    fields: JsonObject  # what the second strategy is given, as Qeasy templates

    @classmethod
    def of(cls, target: Metadata) -> "CallBack | None":
        written = target.raw.get("callBackStrategy") or _children(target, "callBackStrategy")
        if not (written and isinstance(written, dict)):
            return None
        return cls(target, {key: value for key, value in written.items() if key != "strategyId"})

    def scope(self, first: Scope, receipt: Expr, number: Node | None) -> Scope:
        """Makes the scope of the second strategy's target, which sees only `fields`."""
        if "condition" in self.fields:
            raise UntranslatableError("the syntax of its `condition` is not published")
        results: dict[str, Callable[[], Expr]] = {}
        for name, value in _children(self.target, "primaryWriteback").items():
            path = str(value).strip("{} ")
            # The manual's examples name a result by its field, and also by its value.
            for spelling in (name, path):
                results[f"primaryWriteback.{spelling}"] = partial(
                    _result, path, receipt, number, first
                )
        giving = replace(first, named_values=results)
        values = {
            name: partial(translate_text, str(text), giving) for name, text in self.fields.items()
        }
        return replace(first, named_values=values, has_only_named_values=True)


def receipt_of(strategy: str, by: str, path: str) -> Expr:
    key = Expr("record").at([path] if path.startswith("F") else path.split("."))
    return Expr(f"delivered({strategy!r}, {by}={key.code})", Kind.TEXT, filled=True)


def _result(path: str, receipt: Expr, number: Node | None, scope: Scope) -> Expr:
    if path.lower() == "id":
        return receipt
    if path.lower() in ("number", "billno") and number:
        return translate_value(number, scope)
    raise UntranslatableError("only a reply's id and number are kept; note others in a hook")


def _children(side: Metadata, name: str) -> dict[str, Json]:
    parents = (node for node in side.nodes("response") if node.name == name)
    return {child.name: child.value for parent in parents for child in parent.children}

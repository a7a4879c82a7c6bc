"""Checks the keys `$each`, `$as`, `$item` and `$if`, and names a part of a tree by its path."""

from syncline.base.errors import TemplateError
from syncline.base.exactjson import JsonObject

KeyPath = tuple[str | int, ...]

DIRECTIVES = frozenset({"$each", "$as", "$item", "$if"})


def check_directives(node: JsonObject) -> None:
    others = [key for key in node if key not in DIRECTIVES]
    if "$each" in node and "$item" not in node:
        raise TemplateError("$each has no $item. Put what is to be repeated under $item.")
    if "$each" not in node and ("$as" in node or "$if" not in node):
        raise TemplateError("$as and $item belong to a list. Name that list in $each.")
    if "$item" in node and others:
        raise TemplateError(f"{others[0]} stands beside $item. Move it under $item.")
    name = item_name(node)
    if not isinstance(name, str) or not name.isidentifier():
        raise TemplateError("$as is not a name. Write one word, such as line.")


def item_name(node: JsonObject) -> str:
    name: str = node.get("$as", "item")
    return name


def dotted(path: KeyPath) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return "".join(parts).removeprefix(".")

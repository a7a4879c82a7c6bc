"""Writes YAML with comments, which PyYAML cannot do."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

import yaml

from syncline.base.exactjson import Json, JsonObject
from syncline.config.yamlfile import scalar

_WORD = re.compile(r"[$]?[^\W\d][\w.]*")


@dataclass(frozen=True)
class Commented:
    value: Json
    comment: str


@dataclass(frozen=True)
class ToFill:
    """A key that is written commented out, for the user to complete."""

    hint: str


def uncommented(value: Json) -> Json:
    return value.value if isinstance(value, Commented) else value


def dump(tree: JsonObject, heading: list[str]) -> str:
    wrapped = (line for note in heading for line in textwrap.wrap(note, 98, break_on_hyphens=False))
    return "\n".join([*(_comment(line).lstrip() for line in wrapped), *_lines(tree), ""])


def _lines(tree: JsonObject | list[Json]) -> Iterator[str]:
    if isinstance(tree, dict):
        entries = [(f"{_scalar(key)}:", value) for key, value in tree.items()]
    else:
        entries = [("-", value) for value in tree]
    for lead, entry in entries:
        value, comment = uncommented(entry), getattr(entry, "comment", "")
        if isinstance(value, ToFill):
            yield f"# {lead} {value.hint}"
        elif isinstance(value, dict | list) and value:
            yield lead + _comment(comment)
            yield from (f"  {line}" for line in _lines(value))
        else:
            yield f"{lead} {_scalar(value)}{_comment(comment)}"


def _scalar(value: Json) -> str:
    if isinstance(value, Decimal):
        return f"{value:f}"
    style = None
    if isinstance(value, str) and not (_WORD.fullmatch(value) and scalar(value) == value):
        # YAML has no way to write half an emoji.
        value, style = value.encode("utf-8", "replace").decode(), '"'
    text = yaml.safe_dump(value, default_style=style, allow_unicode=True, width=float("inf"))
    return text.removesuffix("...\n").strip()


def _comment(text: str) -> str:
    words = "".join(char if char.isprintable() else " " for char in text).split()
    return f"  # {' '.join(words)}" if words else ""

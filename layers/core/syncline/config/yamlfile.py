"""Reads YAML so that `no`, `0123` and dates stay text, and records the line of each key.

Values are built from the parser's events, so limits apply before anything large is made.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import yaml

from syncline.base import limits
from syncline.base.errors import ConfigError
from syncline.base.exactjson import Json, JsonObject
from syncline.config.files import label, read_text
from syncline.config.problems import KeyPath, Problem

_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"(?!-0$)-?(?:0|[1-9][0-9]{0,99})(\.[0-9]+)?")
_TEXT_TAG = "tag:yaml.org,2002:str"
_QUOTE_TEMPLATES = 'Put quotes around a template, as in "{{ record.id }}".'
_TYPOS = {
    r"^ *\t": "Indent with spaces, not tabs.",
    r"^ *[\u3000\xa0]": "Indent with plain spaces, not full-width ones.",
    r"^[ -]*[\w$]+ *：": "Replace the full-width colon ： with : and a space.",
    r"^[ -]*[\w$]+:[^\s/]": "Put a space after the colon.",
    r"^[^\"'#]*\{[{%]": _QUOTE_TEMPLATES,
    r": +\*": 'Put quotes around a value that starts with *, as in "*/5 * * * *".',
    r":[\u3000\xa0]": "Put a plain space after the colon, not a full-width or no-break one.",
    r"^```": "Remove the ``` lines.",
    r": +[“‘]": "Replace the curly quotes with straight ones.",
}


@dataclass(frozen=True)
class YamlFile:
    path: Path
    data: JsonObject
    lines: dict[KeyPath, int]

    def locate(self, key_path: KeyPath) -> str:
        return f"{label(self.path)}:{self._line(key_path)}"

    def _line(self, key_path: KeyPath) -> int:
        """Return the line of the key, or of its nearest parent that exists."""
        while key_path and key_path not in self.lines:
            key_path = key_path[:-1]
        return self.lines.get(key_path, 1)

    def refuse(self, problems: Iterable[Problem]) -> None:
        """Raise one error that lists the problems, if there are any."""
        lines = [
            ": ".join(filter(None, (self.locate(at), ".".join(map(str, at)).rstrip(":"), what)))
            for at, what in sorted(problems, key=lambda problem: self._line(problem[0]))
        ]
        if lines:
            raise ConfigError("\n".join(dict.fromkeys(lines)))


def read_yaml(path: Path) -> YamlFile:
    text = read_text(path, limits.YAML_BYTES, "UTF-8")
    builder = _Builder(label(path), yaml.parse(text, _PARSER))
    try:
        data = builder.document()
    except yaml.MarkedYAMLError as error:
        raise ConfigError(f"{label(path)}:{_explain(error, text)}") from None
    except yaml.YAMLError:
        raise ConfigError(
            f"{label(path)}: The file holds a control character. Remove it, and save as UTF-8."
        ) from None
    if not isinstance(data, dict | None):
        fix = typo_fix(text) or "Write one `key: value` a line."
        raise ConfigError(f"{label(path)}:1: The file holds no keys. {fix}")
    return YamlFile(path, data or {}, builder.lines)


def scalar(text: str) -> Json:
    """Parse a value that is written without quotes."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    number = _NUMBER.fullmatch(text)
    return text if not number else Decimal(text) if number[1] else int(text)


def typo_fix(text: str) -> str | None:
    """Return the fix for a common typing mistake, if the text shows one."""
    return next((fix for slip, fix in _TYPOS.items() if re.search(slip, text, re.M)), None)


def _explain(error: yaml.MarkedYAMLError, text: str) -> str:
    lines = text.split("\n")
    at = error.problem_mark.line if error.problem_mark else 0
    began = error.context_mark.line if error.context_mark else at
    # A parser often notices a mistake only on the line after it.
    for suspect in (at, began, at - 1):
        if 0 <= suspect < len(lines) and (fix := typo_fix(lines[suspect])):
            return f"{suspect + 1}: This is not valid YAML. {fix}"
    cause = ", ".join(filter(None, (error.context, error.problem)))
    return (
        f"{at + 1}: This is not valid YAML ({cause}). "
        f"Check the indentation, quotes and brackets from line {began + 1} on."
    )


class _Builder:
    def __init__(self, name: str, events: Iterator[yaml.Event]) -> None:
        self.lines: dict[KeyPath, int] = {}
        self._name = name
        self._events = events
        self._anchors: dict[str | None, tuple[Json, int, int]] = {}  # value, nodes, levels
        self._nodes = 0
        self._deepest = 0
        self._line = 1

    def document(self) -> Json:
        data = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                value = self._value(event, ())
                if data is not None and value is not None:
                    raise self._error("The file holds a second document. Remove the --- line.")
                data = data if value is None else value
        return data

    def _value(self, event: yaml.Event, path: KeyPath) -> Json:
        self._line = _line(event)
        self.lines.setdefault(path, self._line)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(f"No &{event.anchor} is complete by here. Define it above.")
            value, nodes, levels = self._anchors[event.anchor]
            self._count(nodes, len(path) + levels)
            return value
        assert isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        if event.tag not in (None, _TEXT_TAG):
            raise self._error(f"The tag {event.tag} means nothing here. Put the value in quotes.")
        before, deepest, self._deepest = self._nodes, self._deepest, 0
        self._count(1, len(path))
        if isinstance(event, yaml.ScalarEvent):
            self._count(len(event.value) // 100, len(path))
            value = event.value if event.style or event.tag else self._unquoted(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*path, at)) for at, item in enumerate(self._members())]
        else:
            value = self._mapping(path)
        self._anchors[event.anchor] = value, self._nodes - before, self._deepest - len(path)
        self._deepest = max(deepest, self._deepest)
        return value

    def _unquoted(self, text: str) -> Json:
        if text.startswith(("“{", "‘{")):
            raise self._error("Curly quotes would become part of the value. Type straight ones.")
        return scalar(text)

    def _mapping(self, path: KeyPath) -> JsonObject:
        mapping: JsonObject = {}
        for event in self._members():
            key = self._key(event, path)
            value = self._value(next(self._events), (*path, key))
            # In {a: 1, b:2}, YAML sees a key "b:2" that has no value.
            if value is None and re.search("[:：]", key):
                raise self._error(f"{key} has no value. Write a plain colon and a space in it.")
            if key != "<<":
                mapping[key] = value
                continue
            for merged in value if isinstance(value, list) else [value]:
                if not isinstance(merged, dict):
                    raise self._error("<< merges only keys. Give it an alias of a mapping.")
                mapping |= {name: merged[name] for name in merged if name not in mapping}
        return mapping

    def _key(self, event: yaml.Event, path: KeyPath) -> str:
        self._line = _line(event)
        if not isinstance(event, yaml.ScalarEvent):
            raise self._error(f"A value that starts with {{ is read as keys. {_QUOTE_TEMPLATES}")
        key: str = event.value
        if not event.style and (key[:1].isspace() or key.endswith("：")):
            raise self._error(f"The key {key!r} has a full-width space or colon. Type plain ones.")
        if first := self.lines.get((*path, key)):
            name = ".".join(map(str, (*path, key)))
            raise self._error(f"{name}: The key is a duplicate of line {first}. Remove one.")
        self.lines[(*path, key)] = self._line
        return key

    def _members(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _count(self, nodes: int, depth: int) -> None:
        self._nodes += nodes
        self._deepest = max(self._deepest, depth)
        if self._nodes > limits.YAML_NODES:
            raise self._error(
                f"With its aliases written out, the file is over the limit of "
                f"{limits.YAML_NODES:,} values. Use fewer aliases, or a code table."
            )
        if depth > limits.NESTING:
            raise self._error(f"Nesting is over the limit of {limits.NESTING} levels. Flatten it.")

    def _error(self, message: str) -> ConfigError:
        return ConfigError(f"{self._name}:{self._line}: {message}")


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1

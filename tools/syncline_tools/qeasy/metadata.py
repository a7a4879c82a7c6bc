"""One side of a Qeasy strategy, read from its metadata JSON."""

from dataclasses import dataclass
from pathlib import Path

from syncline.base import exactjson, limits
from syncline.base.errors import LimitExceededError, UsageError
from syncline.base.exactjson import Json, JsonObject
from syncline_tools.qeasy.report import MetadataPath

_LARGEST = 8 * limits.MB
_NODE_KEYS = frozenset({
    "field", "type", "value", "children", "default", "mapping", "mappingDirection", "parser",
    # These only describe.
    "label", "describe", "is_required", "id", "parent", "parent_id", "key", "display",
    "enableDisplay", "physicalModel", "formModel", "tableModel",
})  # fmt: skip


def is_blank(value: Json) -> bool:
    return value is None or value in ("", [], {})


@dataclass(frozen=True)
class Node:
    """One field of a request or response tree."""

    location: MetadataPath
    name: str
    raw: JsonObject
    children: list["Node"]

    @property
    def value(self) -> Json:
        return self.raw.get("value")

    @property
    def type(self) -> str:
        return str(self.raw.get("type") or "").lower()

    @property
    def label(self) -> str:
        label = self.raw.get("label")
        return label if isinstance(label, str) and label != self.name else ""

    def has(self, key: str) -> bool:
        """Tells whether a step is set. Qeasy's editor also saves steps with every part empty."""
        step = self.raw.get(key)
        if isinstance(step, dict):
            return not all(is_blank(part) for name, part in step.items() if name != "direction")
        return not is_blank(step)

    @property
    def unknown_keys(self) -> list[str]:
        return [key for key in self.raw if key not in _NODE_KEYS]


@dataclass(frozen=True)
class Metadata:
    location: MetadataPath
    raw: JsonObject

    @property
    def api(self) -> str:
        return str(self.raw["api"]).strip()

    @property
    def reply_settings(self) -> list[Json]:
        """Lists `otherResponse`: the status path, its success value, and the path of the data."""
        written = self.raw.get("otherResponse")
        if isinstance(written, list) and not any(isinstance(one, dict) for one in written):
            return written
        return [node.value for node in self.nodes("otherResponse")]

    def nodes(self, *keys: str) -> list[Node]:
        return [node for key in keys for node in nodes(self.raw.get(key), self.location / key)]


def nodes(tree: Json, location: MetadataPath) -> list[Node]:
    if is_blank(tree):
        return []
    if not isinstance(tree, list):
        raise UsageError(
            f"{location.file}: {location.path} must be a list of fields. {_EXPORT_AGAIN}"
        )
    return [_node(raw, location / index) for index, raw in enumerate(tree)]


def _node(raw: Json, location: MetadataPath) -> Node:
    name = exactjson.as_key(raw.get("field")) if isinstance(raw, dict) else None
    if name is None:
        raise UsageError(f"{location.file}: {location.path} has no `field` name. {_EXPORT_AGAIN}")
    return Node(location, name, raw, nodes(raw.get("children"), location / "children"))


_EXPORT_AGAIN = "Copy the whole metadata JSON of one side out of Qeasy again."


def read_metadata(path: Path) -> Metadata:
    too_deep = f"{path} is nested more than {limits.NESTING} levels deep. Flatten its fields."
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST + 1)
        if len(data) > _LARGEST:
            raise UsageError(f"{path} is over {_LARGEST // limits.MB} MB. {_EXPORT_AGAIN}")
        raw = exactjson.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8. Save it as UTF-8 and import again.") from None
    except ValueError as error:
        raise UsageError(
            f"{path} is not valid JSON: {error}. It may be cut short. {_EXPORT_AGAIN}"
        ) from None
    except LimitExceededError:
        raise UsageError(too_deep) from None
    if exactjson.nested_deeper(raw, limits.NESTING):
        raise UsageError(too_deep)
    if not isinstance(raw, dict) or not isinstance(raw.get("api"), str) or not raw["api"].strip():
        raise UsageError(f"{path} has no `api`, so it is not Qeasy metadata. {_EXPORT_AGAIN}")
    return Metadata(MetadataPath(str(path)), raw)

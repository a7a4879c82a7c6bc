"""`fields`: lists each path in the mirror's live records, with its types and its fill rate."""

from collections.abc import Iterator
from decimal import Decimal

from syncline.base.errors import UsageError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.redaction import redact
from syncline.commands.call import Call
from syncline.commands.result import Result
from syncline.commands.rows import FieldRow
from syncline.store.shards import cursor_after

# The statistics are sent in the continuation, so they must stay small.
_MAX_FIELDS = 2000
_MAX_PATH, _MAX_EXAMPLE = 200, 60
_TYPES = {str: "text", bool: "boolean", int: "integer", Decimal: "decimal"}
_TYPES |= {list: "list", dict: "object", type(None): "null"}


def fields(call: Call, sample: int | None) -> Result[FieldRow]:
    if sample is not None and sample < 1:
        raise UsageError(f"The sample must be at least 1 record, not {sample}.")
    cursor, records, stats = call.position or (None, 0, {})
    for record in call.run.mirror.walk(cursor):
        if not record.head.deleted:
            records += 1
            _count(stats, record.data)
            call.run.advance(records, None)
        if records == sample:
            break
        if call.is_late:
            position: Json = [cursor_after(record.head.id), records, stats]
            return Result(continuation=call.continuation(position))
    rows = [
        FieldRow(
            field=path,
            types=seen["types"],
            filled=seen["filled"],
            example=seen["example"],
            fill_rate=round(Decimal(seen["filled"]) / records, 4),
        )
        for path, seen in sorted(stats.items())
    ]
    is_cut = len(stats) >= _MAX_FIELDS
    return Result(rows, f"Only the first {_MAX_FIELDS} fields are listed." if is_cut else None)


def _count(stats: JsonObject, data: Json) -> None:
    filled = set()
    for path, value in _paths(data, ""):
        if path not in stats and len(stats) >= _MAX_FIELDS:
            continue
        seen = stats.setdefault(path, {"types": [], "filled": 0, "example": None})
        if (kind := _TYPES[type(value)]) not in seen["types"]:
            seen["types"] = sorted([*seen["types"], kind])
        if value not in (None, "", [], {}):
            filled.add(path)
            if seen["example"] is None and not isinstance(value, dict | list):
                seen["example"] = redact(value)[:_MAX_EXAMPLE] if kind == "text" else value
    for path in filled:
        stats[path]["filled"] += 1


def _paths(value: Json, path: str) -> Iterator[tuple[str, Json]]:
    """Yield each path and its value. `lines[].sku` is the `sku` of each item of `lines`."""
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from _paths(inner, f"{path}.{key}" if path else key)
        return
    yield path[:_MAX_PATH], value
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, f"{path}[]")

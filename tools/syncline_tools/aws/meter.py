"""Counts the read and write units that DynamoDB would bill on demand."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from syncline_tools.aws.limits import KeysOf, WireJson, item_size, key_of, writes_in

_READ_UNIT_BYTES = 4096
_WRITE_UNIT_BYTES = 1024
# A read is billed for whole items, before any of these narrows its reply.
_NARROWING = ("ProjectionExpression", "FilterExpression", "Select", "AttributesToGet")


@dataclass
class Meter:
    """Counts units once set as `aws.meter = Meter()`. It assumes keys-only indexes."""

    read_units: float = 0
    write_units: int = 0
    items_read: int = 0  # each key that was asked for, and each item that a query passed
    calls: Counter[str] = field(default_factory=Counter)  # to DynamoDB, by operation

    def run(
        self,
        operation: str,
        body: WireJson,
        call: Callable[[str, WireJson], WireJson],
        keys_of: KeysOf,
    ) -> WireJson:
        """Make the request through `call`, which also serves to look at the items."""

        def stored(table: str, named: WireJson) -> WireJson:
            key = key_of(named, keys_of(table))
            item: WireJson = call("GetItem", {"TableName": table, "Key": key}).get("Item", {})
            return item

        writes = [(t, w.get("Item") or w["Key"]) for t, w in writes_in(operation, body)]
        before = [stored(*write) for write in writes]
        reply = call(operation, body)
        self.calls[operation] += 1
        error = reply.get("__type", "")
        if error and not error.endswith(("CheckFailedException", "TransactionCanceledException")):
            return reply
        times = 2 if operation.startswith("Transact") else 1
        for (table, named), old in zip(writes, before, strict=True):
            new = named if error else stored(table, named)
            indexes = [] if error else keys_of(table)[1:]
            self.write_units += times * _write_units(old, new, indexes)
        if operation in ("Query", "Scan"):
            items = call(operation, _whole(body)).get("Items", [])
            self.items_read += len(items)
            self.read_units += _read_units(sum(map(item_size, items)), body)
        for table, key, request in _gets_in(operation, body):
            self.items_read += 1
            self.read_units += _read_units(item_size(stored(table, key)), request)
        return reply


def _write_units(old: WireJson, new: WireJson, indexes: list[dict[str, str]]) -> int:
    units = math.ceil(max(item_size(old), item_size(new), 1) / _WRITE_UNIT_BYTES)
    for keys in indexes:
        was, now = ([item.get(name) for name in keys] for item in (old, new))
        # An entry that moves is deleted and put again.
        units += all(was) + all(now) if was != now else 0
    return units


def _read_units(size: int, request: WireJson) -> float:
    return math.ceil(max(size, 1) / _READ_UNIT_BYTES) * (
        1 if request.get("ConsistentRead") else 0.5
    )


def _gets_in(operation: str, body: WireJson) -> list[tuple[str, WireJson, WireJson]]:
    if operation == "BatchGetItem":
        requests = body["RequestItems"].items()
        return [(table, key, request) for table, request in requests for key in request["Keys"]]
    return [(body["TableName"], body["Key"], body)] if operation == "GetItem" else []


def _whole(query: WireJson) -> WireJson:
    whole = {key: value for key, value in query.items() if key not in _NARROWING}
    words = whole.get("KeyConditionExpression", "").translate(str.maketrans("(),=<>", " " * 6))
    for kind in ("ExpressionAttributeNames", "ExpressionAttributeValues"):
        if used := {k: v for k, v in whole.pop(kind, {}).items() if k in words.split()}:
            whole[kind] = used
    return whole

"""The limits that AWS enforces and moto does not. Requests are in their wire form."""

import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, TypeAlias

WireJson: TypeAlias = dict[str, Any]
# Gives the key attributes of a table, then those of each of its indexes, each with its type.
KeysOf: TypeAlias = Callable[[str], list[dict[str, str]]]

_ITEM_BYTES = 400 * 1024
_KEY_BYTES = (2048, 1024)
_DIGITS = 38
_NESTING = 32
_BATCH_WRITES = 25
_BATCH_BYTES = 16 * 1024 * 1024
_TRANSACTION_BYTES = 4 * 1024 * 1024
_TOKEN_SECONDS = 600


class Violation(Exception):
    """A request that AWS would refuse."""

    def __init__(self, message: str, code: str = "ValidationException") -> None:
        super().__init__(message)
        self.code = code


def item_size(item: WireJson) -> int:
    """An item's size in bytes, as DynamoDB counts it for its limit and its bill."""
    return sum(len(name.encode()) + _size(value) for name, value in item.items())


def key_of(item: WireJson, keys: list[dict[str, str]]) -> WireJson:
    """An item's key attributes, or the whole item if its table is unknown."""
    return {name: item[name] for name in keys[0] if name in item} if keys else item


def writes_in(operation: str, body: WireJson) -> Iterator[tuple[str, WireJson]]:
    """Each write of a request, with its table. A write has an `Item` or a `Key`."""
    if operation == "BatchWriteItem":
        for table, requests in body["RequestItems"].items():
            yield from ((table, write) for request in requests for write in request.values())
    elif operation == "TransactWriteItems":
        for action in body["TransactItems"]:
            yield from ((write["TableName"], write) for write in action.values())
    elif operation in ("PutItem", "UpdateItem", "DeleteItem"):
        yield body["TableName"], body


class Guard:
    def __init__(self, keys_of: KeysOf) -> None:
        self._keys_of = keys_of
        self._tokens: dict[str, tuple[WireJson, float]] = {}

    def check(self, operation: str, body: WireJson, now: float) -> None:
        """Raise `Violation` if AWS would refuse this request."""
        if operation == "PutRule" and "ScheduleExpression" in body:
            check_schedule(body["ScheduleExpression"])
        writes = list(writes_in(operation, body))
        asked = body["RequestItems"].values() if operation == "BatchGetItem" else ()
        for part in (body, *asked, *(write for _, write in writes)):
            _check_expressions(part)
        for table, write in writes:
            self._check_item(table, write.get("Item", {}))
        if operation == "BatchWriteItem":
            self._check_batch(writes)
        if operation == "TransactWriteItems":
            self._check_transaction(body, writes, now)

    def _check_item(self, table: str, item: WireJson) -> None:
        for value in item.values():
            _check_value(value)
        if item_size(item) > _ITEM_BYTES:
            raise Violation("Item size has exceeded the maximum allowed size")
        for keys in self._keys_of(table):
            for (name, kind), most in zip(keys.items(), _KEY_BYTES, strict=False):
                if name in item and kind not in item[name]:
                    raise Violation(f"Type mismatch for key {name}: expected {kind}")
                if name in item and not 0 < _size(item[name]) <= most:
                    raise Violation(f"The key {name} must have from 1 to {most} bytes")

    def _check_batch(self, writes: list[tuple[str, WireJson]]) -> None:
        if not 0 < len(writes) <= _BATCH_WRITES:
            raise Violation(f"A BatchWriteItem call takes from 1 to {_BATCH_WRITES} items")
        if len(json.dumps(writes, ensure_ascii=False).encode()) > _BATCH_BYTES:
            raise Violation("The BatchWriteItem request is larger than 16 MB")
        named = [(table, write.get("Item") or write["Key"]) for table, write in writes]
        keys = {repr((table, key_of(item, self._keys_of(table)))) for table, item in named}
        if len(keys) < len(writes):
            raise Violation("Provided list of item keys contains duplicates")

    def _check_transaction(
        self, body: WireJson, writes: list[tuple[str, WireJson]], now: float
    ) -> None:
        parts = ("Item", "Key", "ExpressionAttributeValues")
        size = sum(item_size(write.get(part, {})) for _, write in writes for part in parts)
        if size > _TRANSACTION_BYTES:
            raise Violation("Transaction request cannot be larger than 4 MB")
        if token := body.get("ClientRequestToken"):
            earlier, at = self._tokens.get(token, (body, now))
            if earlier != body and now - at < _TOKEN_SECONDS:
                message = "The client request token was already used with other parameters"
                raise Violation(message, "IdempotentParameterMismatchException")
            self._tokens[token] = body, now


def check_schedule(expression: str) -> None:
    """Raise `Violation` unless this is a valid EventBridge `cron(…)` or `rate(…)`."""
    if cron := re.fullmatch(r"cron\((.*)\)", expression):
        fields = cron[1].split()
        valid = len(fields) == 6 and (fields[2] == "?") != (fields[4] == "?")
    else:
        rate = re.fullmatch(r"rate\(([1-9]\d*) (?:minute|hour|day)(s?)\)", expression)
        valid = rate is not None and (rate[1] != "1") == bool(rate[2])
    if not valid:
        raise Violation("Parameter ScheduleExpression is not valid.")


def _check_expressions(request: WireJson) -> None:
    text = " ".join(str(value) for key, value in request.items() if key.endswith("Expression"))
    used = set(re.findall(r"[#:]\w+", text))
    for kind in ("ExpressionAttributeNames", "ExpressionAttributeValues"):
        if unused := ", ".join(sorted(request.get(kind, {}).keys() - used)):
            raise Violation(f"Value provided in {kind} unused in expressions: keys: {{{unused}}}")
    for value in request.get("ExpressionAttributeValues", {}).values():
        _check_value(value)


def _check_value(value: WireJson, depth: int = 1) -> None:
    ((kind, held),) = value.items()
    if depth > _NESTING:
        raise Violation("Nesting Levels have exceeded supported limits")
    if kind in ("M", "L"):
        for inner in held.values() if kind == "M" else held:
            _check_value(inner, depth + 1)
    elif kind in ("N", "NS") and any(
        _digits(n) > _DIGITS for n in ([held] if kind == "N" else held)
    ):
        raise Violation(f"Attempting to store more than {_DIGITS} significant digits in a Number")


def _digits(number: str) -> int:
    return len("".join(map(str, Decimal(number).as_tuple().digits)).strip("0"))


def _size(value: WireJson) -> int:
    ((kind, held),) = value.items()
    match kind:
        case "S":
            return len(held.encode())
        case "B":
            return len(held.rstrip("=")) * 3 // 4
        case "N":
            return (_digits(held) + 1) // 2 + 1
        case "SS" | "BS" | "NS":
            return sum(_size({kind[0]: member}) for member in held)
        case "L":
            return 3 + len(held) + sum(map(_size, held))
        case "M":
            return 3 + len(held) + item_size(held)
    return 1

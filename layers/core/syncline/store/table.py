"""Reads and writes of one DynamoDB table. Reads are consistent, and batches are completed."""

import random
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Generic, TypeAlias, TypeVar

from pynamodb.connection.base import MetaTable
from pynamodb.exceptions import DeleteError, PutError, UpdateError
from pynamodb.expressions.condition import Condition
from pynamodb.expressions.update import Action
from pynamodb.pagination import PageIterator, ResultIterator

from syncline.base.clock import Clock
from syncline.store.aws import Aws, StoreError, error_code, plain_errors
from syncline.store.models import Item, SlotIndex

M = TypeVar("M", bound=Item)
Key: TypeAlias = tuple[str, str]
Attributes: TypeAlias = Mapping[str, str | bytes]

_WRITES_IN_A_BATCH = 25
_READS_IN_A_BATCH = 100
_BATCHES_AT_ONCE = 4
_SCAN_PAGE = 200
_LAST_SORT_KEY = "\U0010ffff"
_TRIES_WITHOUT_PROGRESS = 10
_CONFLICT = "ConditionalCheckFailedException"
_INDEX = SlotIndex.Meta.index_name


class Table(Generic[M]):
    """A table whose items are of one model.

    It calls through the shared `Connection`, not through `Model.save` and `Model.get`. Those make
    a client for each model, which costs a cold start about 50 ms of CPU each time.
    """

    def __init__(
        self, model: type[M], name: str, aws: Aws, clock: Clock, *, parallel: bool
    ) -> None:
        self.model, self._name, self._clock = model, name, clock
        self._connection = aws.dynamodb
        self._connection.add_meta_table(_key_schema(name))
        self._pool = ThreadPoolExecutor(_BATCHES_AT_ONCE) if parallel else None

    def item(self, pk: str, sk: str, **attributes: Any) -> M:
        return self.model(pk, sk, **attributes)

    def get(self, pk: str, sk: str) -> M | None:
        with self._errors():
            found = self._connection.get_item(self._name, pk, sk, consistent_read=True).get("Item")
        return self.model.from_raw_data(found) if found else None

    def put(self, item: M) -> None:
        with self._errors():
            self._put(item, None)

    def put_if_unchanged(self, item: M, expected: str | None) -> bool:
        """Write only if the stored item has the etag `expected`. None means no stored item."""
        item.etag = uuid.uuid4().hex[:16]
        unchanged = Item.pk.does_not_exist() if expected is None else Item.etag == expected
        # The second test lets the client repeat a write whose reply was lost.
        return self._if_allowed(lambda: self._put(item, unchanged | (Item.etag == item.etag)))

    def update_if(self, key: Key, actions: Sequence[Action], condition: Condition) -> M | None:
        """Change an item in one step. Returns it as changed, or None if the condition fails."""
        reply: dict[str, Any] = {}
        update = partial(self._connection.update_item, self._name, *key, actions, condition)
        is_done = self._if_allowed(lambda: reply.update(update(return_values="ALL_NEW")))
        return self.model.from_raw_data(reply["Attributes"]) if is_done else None

    def delete_unchanged(self, item: M) -> bool:
        delete, unchanged = self._connection.delete_item, Item.etag == item.etag
        return self._if_allowed(lambda: delete(self._name, item.pk, item.sk, unchanged))

    def query(
        self,
        pk: str,
        where: Condition | None = None,
        *,
        by_slot: bool = False,
        backwards: bool = False,
        limit: int | None = None,
        only: Sequence[str] | None = None,
    ) -> Iterator[M]:
        """The items of a partition. `only` names the attributes to read beside the keys."""
        options = {
            "consistent_read": True,
            "index_name": _INDEX if by_slot else None,
            "scan_index_forward": not backwards,
            "limit": limit,
            "attributes_to_get": None if only is None else ["pk", "sk", *only],
        }
        query, load = self._connection.query, self.model.from_raw_data
        with self._errors():
            yield from ResultIterator(query, (self._name, pk, where), options, load, limit)

    def slots_backwards(self, pk: str, prefix: str, after: Sequence[str] | None) -> Iterator[M]:
        """The index entries whose slots have this prefix. `after` is a slot and its sort key."""
        options: dict[str, Any] = {
            "consistent_read": True,
            "index_name": _INDEX,
            "scan_index_forward": False,
            "limit": _SCAN_PAGE,
        }
        if after:
            key = {"pk": pk, "slot": after[0], "sk": after[1]}
            options["exclusive_start_key"] = {name: {"S": value} for name, value in key.items()}
        arguments = (self._name, pk, SlotIndex.slot.startswith(prefix))
        with self._errors():
            yield from ResultIterator(
                self._connection.query, arguments, options, self.model.from_raw_data
            )

    def count(self, pk: str, where: Condition | None = None, *, by_slot: bool = False) -> int:
        index = _INDEX if by_slot else None
        options = {"consistent_read": True, "index_name": index, "select": "COUNT"}
        pages: Iterator[Any] = PageIterator(
            self._connection.query, (self._name, pk, where), options
        )
        with self._errors():
            return sum(page["Count"] for page in pages)

    def count_slots(self, partitions: Iterable[str], where: Condition) -> int:
        """Count index entries in several partitions at once."""
        count = partial(self.count, where=where, by_slot=True)
        return sum(self._pool.map(count, partitions) if self._pool else map(count, partitions))

    def get_many(self, keys: Iterable[Key], only: Sequence[str] | None = None) -> dict[Key, M]:
        wanted = [_wire_key(key) for key in dict.fromkeys(keys)]
        options: dict[str, Any] = {"ConsistentRead": True}
        if only is not None:
            names = {f"#{name}": name for name in ("pk", "sk", *only)}
            options |= {"ProjectionExpression": ",".join(names), "ExpressionAttributeNames": names}
        found: dict[Key, M] = {}

        def read(batch: list[Any]) -> list[Any]:
            reply = self._call("BatchGetItem", options | {"Keys": batch})
            for raw in reply.get("Responses", {}).get(self._name, []):
                item = self.model.from_raw_data(raw)
                found[item.pk, item.sk] = item
            return list(reply.get("UnprocessedKeys", {}).get(self._name, {}).get("Keys", []))

        self._in_batches(wanted, _READS_IN_A_BATCH, read)
        return found

    def put_many(self, items: Mapping[Key, Attributes]) -> None:
        """Write items from plain attributes, since a model for each costs more than its body."""
        self._write([{"PutRequest": {"Item": _wire_item(*item)}} for item in items.items()])

    def copy_many(self, items: Iterable[M], pk: str) -> None:
        """Write copies of the items into another partition."""
        self._write([{"PutRequest": {"Item": i.serialize() | {"pk": {"S": pk}}}} for i in items])

    def partitions(self) -> set[str]:
        """Every partition key. The scan skips the rest of a large partition after one page."""
        found: set[str] = set()
        start: Any = None
        while True:
            with self._errors():
                page = self._connection.scan(
                    self._name, None, ["pk"], _SCAN_PAGE, None, start, consistent_read=True
                )
            found.update(item["pk"]["S"] for item in page["Items"])
            if "LastEvaluatedKey" not in page:
                return found
            start = _wire_key((page["LastEvaluatedKey"]["pk"]["S"], _LAST_SORT_KEY))

    def delete_many(self, keys: Iterable[Key]) -> None:
        self._write([{"DeleteRequest": {"Key": _wire_key(key)}} for key in dict.fromkeys(keys)])

    def _put(self, item: M, condition: Condition | None) -> None:
        self._connection.put_item(self._name, item.pk, item.sk, item.serialize(), condition)

    def _write(self, requests: list[Any]) -> None:
        def write(batch: list[Any]) -> list[Any]:
            reply = self._call("BatchWriteItem", batch)
            return list(reply.get("UnprocessedItems", {}).get(self._name, []))

        self._in_batches(requests, _WRITES_IN_A_BATCH, write)

    def _in_batches(
        self, work: list[Any], size: int, attempt: Callable[[list[Any]], list[Any]]
    ) -> None:
        """Run batches until nothing is unprocessed, with backoff.

        PynamoDB's own batches resend without waiting, and give up after a few tries.
        """

        def complete(batch: list[Any]) -> None:
            stalled = 0
            while left := attempt(batch):
                stalled = stalled + 1 if len(left) >= len(batch) else 0
                if stalled >= _TRIES_WITHOUT_PROGRESS:
                    raise StoreError(
                        f"Table {self._name} keeps leaving items unprocessed: it is being "
                        "throttled. Nothing is lost; run it again."
                    )
                self._clock.sleep(min(0.02 * 2**stalled, 2) * random.uniform(0.5, 1))
                batch = left

        batches = [work[at : at + size] for at in range(0, len(work), size)]
        if self._pool and len(batches) > 1:
            futures = [self._pool.submit(complete, batch) for batch in batches]
            try:
                for future in futures:
                    future.result()
            finally:  # No write may continue after the run has stopped.
                wait([future for future in futures if not future.cancel()])
        else:
            for batch in batches:
                complete(batch)

    def _call(self, operation: str, request: Any) -> dict[str, Any]:
        with self._errors():
            return self._connection.dispatch(operation, {"RequestItems": {self._name: request}})

    def _if_allowed(self, write: Callable[[], object]) -> bool:
        with self._errors():
            try:
                write()
            except (PutError, DeleteError, UpdateError) as error:
                if error_code(error) != _CONFLICT:
                    raise
                return False
        return True

    def _errors(self) -> AbstractContextManager[None]:
        return plain_errors(f"Table {self._name}")


def _key_schema(name: str) -> MetaTable:
    """Tell the connection a table's keys, so that it needs no DescribeTable call."""

    def keys(sort_key: str) -> list[dict[str, str]]:
        kinds = {"pk": "HASH", sort_key: "RANGE"}
        return [{"AttributeName": key, "KeyType": kind} for key, kind in kinds.items()]

    types = [{"AttributeName": key, "AttributeType": "S"} for key in ("pk", "sk", "slot")]
    return MetaTable(
        {
            "TableName": name,
            "AttributeDefinitions": types,
            "KeySchema": keys("sk"),
            "LocalSecondaryIndexes": [{"IndexName": _INDEX, "KeySchema": keys("slot")}],
        }
    )


def _wire_key(key: Key) -> dict[str, Any]:
    return {"pk": {"S": key[0]}, "sk": {"S": key[1]}}


def _wire_item(key: Key, attributes: Attributes) -> dict[str, Any]:
    typed = {name: {"S" if isinstance(v, str) else "B": v} for name, v in attributes.items()}
    return _wire_key(key) | typed

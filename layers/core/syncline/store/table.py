"""One DynamoDB table. Every read is consistent, and every batch is carried through."""

import random
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from typing import Any, TypeAlias

from pynamodb.attributes import BinaryAttribute, NumberAttribute, UnicodeAttribute
from pynamodb.exceptions import DeleteError, PutError
from pynamodb.expressions.condition import Condition
from pynamodb.indexes import KeysOnlyProjection, LocalSecondaryIndex
from pynamodb.models import Model

from syncline.base.clock import Clock
from syncline.store.aws import Aws, StoreError, error_code, plain_errors

Key: TypeAlias = tuple[str, str]
Attributes: TypeAlias = Mapping[str, str | bytes]

_WRITES_IN_A_BATCH = 25
_READS_IN_A_BATCH = 100
_BATCHES_AT_ONCE = 4
_FRUITLESS_TRIES = 10
_CONFLICT = "ConditionalCheckFailedException"


class BySlot(LocalSecondaryIndex["Item"]):  # type: ignore[no-untyped-call]
    """Jobs by state and due time. A local index, because only those can be read consistently."""

    class Meta:
        index_name = "by-slot"
        projection = KeysOnlyProjection()

    pk = UnicodeAttribute(hash_key=True)
    slot = UnicodeAttribute(range_key=True)


class Item(Model):
    """The one shape of item in all three tables. docs/storage.md lists the keys."""

    pk = UnicodeAttribute(hash_key=True)
    sk = UnicodeAttribute(range_key=True)
    head = UnicodeAttribute(null=True)
    # The body is in one of these three, by its size.
    text = UnicodeAttribute(null=True)
    packed = BinaryAttribute(null=True, legacy_encoding=False)
    file = UnicodeAttribute(null=True)
    slot = UnicodeAttribute(null=True)
    stamp = UnicodeAttribute(null=True)  # new with each `swap`
    expires = NumberAttribute(null=True)
    by_slot = BySlot()


class Table:
    def __init__(self, name: str, aws: Aws, clock: Clock, *, parallel: bool) -> None:
        self._name, self._aws, self._clock = name, aws, clock
        self._pool = ThreadPoolExecutor(_BATCHES_AT_ONCE) if parallel else None
        meta = type("Meta", (), {"table_name": name})
        self.model: type[Item] = type("Item", (Item,), {"Meta": meta})
        # PynamoDB would make a client for each table, and each costs a cold start dearly.
        connection = self.model._get_connection()
        aws.dynamodb.add_meta_table(connection.get_meta_table())
        connection.connection = aws.dynamodb

    def item(self, pk: str, sk: str, **attributes: Any) -> Item:
        return self.model(pk, sk, **attributes)

    def get(self, pk: str, sk: str) -> Item | None:
        with self._errors():
            try:
                return self.model.get(pk, sk, consistent_read=True)
            except self.model.DoesNotExist:
                return None

    def put(self, item: Item) -> None:
        with self._errors():
            item.save()

    def put_if_unchanged(self, item: Item, expected: str | None) -> bool:
        """Write only if the stored item has the stamp `expected`; with None, if there is none."""
        item.stamp = uuid.uuid4().hex[:16]
        unchanged = Item.pk.does_not_exist() if expected is None else Item.stamp == expected
        # The second test lets the client repeat a write whose reply was lost.
        return self._if_allowed(lambda: item.save(unchanged | (Item.stamp == item.stamp)))

    def delete_unchanged(self, item: Item) -> bool:
        return self._if_allowed(lambda: item.delete(Item.stamp == item.stamp))

    def query(
        self,
        pk: str,
        where: Condition | None = None,
        *,
        by_slot: bool = False,
        backwards: bool = False,
        limit: int | None = None,
        only: Sequence[str] | None = None,
    ) -> Iterator[Item]:
        with self._errors():
            yield from self.model.query(
                pk,
                where,
                consistent_read=True,
                index_name=BySlot.Meta.index_name if by_slot else None,
                scan_index_forward=not backwards,
                limit=limit,
                attributes_to_get=only and ["pk", "sk", *only],
            )

    def count(self, pk: str, where: Condition | None = None, *, by_slot: bool = False) -> int:
        index = BySlot.Meta.index_name if by_slot else None
        with self._errors():
            return self.model.count(pk, where, consistent_read=True, index_name=index)

    def get_many(self, keys: Iterable[Key], only: Sequence[str] | None = None) -> dict[Key, Item]:
        wanted = [_wire_key(key) for key in dict.fromkeys(keys)]
        options: dict[str, Any] = {"ConsistentRead": True}
        if only:
            names = {f"#{name}": name for name in ("pk", "sk", *only)}
            options |= {"ProjectionExpression": ",".join(names), "ExpressionAttributeNames": names}
        found: dict[Key, Item] = {}

        def read(batch: list[Any]) -> list[Any]:
            reply = self._call("BatchGetItem", options | {"Keys": batch})
            for raw in reply.get("Responses", {}).get(self._name, []):
                item = self.model.from_raw_data(raw)
                found[item.pk, item.sk] = item
            return list(reply.get("UnprocessedKeys", {}).get(self._name, {}).get("Keys", []))

        self._in_batches(wanted, _READS_IN_A_BATCH, read)
        return found

    def put_many(self, items: Mapping[Key, Attributes]) -> None:
        """Takes no models, since making one for each item costs more than encoding its body."""
        self._write([{"PutRequest": {"Item": _wire_item(*item)}} for item in items.items()])

    def delete_many(self, keys: Iterable[Key]) -> None:
        self._write([{"DeleteRequest": {"Key": _wire_key(key)}} for key in dict.fromkeys(keys)])

    def _write(self, requests: list[Any]) -> None:
        def write(batch: list[Any]) -> list[Any]:
            reply = self._call("BatchWriteItem", batch)
            return list(reply.get("UnprocessedItems", {}).get(self._name, []))

        self._in_batches(requests, _WRITES_IN_A_BATCH, write)

    def _in_batches(
        self, work: list[Any], size: int, attempt: Callable[[list[Any]], list[Any]]
    ) -> None:
        """PynamoDB's own batches resend what was left without waiting, and soon give up."""

        def carry_through(batch: list[Any]) -> None:
            fruitless = 0
            while left := attempt(batch):
                fruitless = fruitless + 1 if len(left) >= len(batch) else 0
                if fruitless >= _FRUITLESS_TRIES:
                    raise StoreError(
                        f"Table {self._name} keeps leaving items unprocessed: it is being "
                        "throttled. Nothing is lost; run it again."
                    )
                self._clock.sleep(min(0.02 * 2**fruitless, 2) * random.uniform(0.5, 1))
                batch = left

        batches = [work[at : at + size] for at in range(0, len(work), size)]
        if self._pool and len(batches) > 1:
            futures = [self._pool.submit(carry_through, batch) for batch in batches]
            try:
                for future in futures:
                    future.result()
            finally:  # No write may go on behind a run that has stopped.
                wait([future for future in futures if not future.cancel()])
        else:
            for batch in batches:
                carry_through(batch)

    def _call(self, operation: str, request: Any) -> dict[str, Any]:
        with self._errors():
            return self._aws.dynamodb.dispatch(operation, {"RequestItems": {self._name: request}})

    def _if_allowed(self, write: Callable[[], object]) -> bool:
        with self._errors():
            try:
                write()
            except (PutError, DeleteError) as error:
                if error_code(error) != _CONFLICT:
                    raise
                return False
        return True

    def _errors(self) -> AbstractContextManager[None]:
        return plain_errors(f"Table {self._name}")


def _wire_key(key: Key) -> dict[str, Any]:
    return {"pk": {"S": key[0]}, "sk": {"S": key[1]}}


def _wire_item(key: Key, attributes: Attributes) -> dict[str, Any]:
    typed = {name: {"S" if isinstance(v, str) else "B": v} for name, v in attributes.items()}
    return _wire_key(key) | typed

"""One strategy's records, with their numbers, notes and change feed."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, islice

from syncline.base import exactjson
from syncline.base.exactjson import Json, JsonObject
from syncline.base.keys import compound_key
from syncline.domain.indexes import ODD_NUMBERS, Index, index_values
from syncline.domain.records import Record, RecordMeta
from syncline.store.codec import Codec
from syncline.store.journal import START, Journal
from syncline.store.models import RecordItem
from syncline.store.shards import Shards, can_be_id, shard_of
from syncline.store.table import Attributes, Key, Table

_MATCHES_AT_A_TIME = 100
_FORMER = "former number"


@dataclass(frozen=True)
class Change:
    id: str
    deleted: bool
    cursor: str


class Mirror:
    def __init__(self, table: Table[RecordItem], codec: Codec, strategy: str) -> None:
        self._table, self._codec = table, codec
        self._records = Shards(table, f"record#{strategy}")
        self._numbers = Shards(table, f"number#{strategy}")
        self._notes = Shards(table, f"notes#{strategy}")
        self.journal = Journal(table, codec, strategy)

    def get(self, record_id: str) -> Record | None:
        item = self._table.get(*self._records.key(record_id)) if can_be_id(record_id) else None
        return self._record(item) if item else None

    def get_many(self, ids: Iterable[str]) -> Iterator[Record]:
        """Read records by id. They are decoded one by one, since each may be very large."""
        return map(self._record, self._table.get_many(map(self._records.key, ids)).values())

    def heads(self, ids: Iterable[str]) -> dict[str, RecordMeta]:
        items = self._table.get_many(map(self._records.key, ids), only=["head"])
        return {item.sk: _head(item) for item in items.values()}

    def numbered(self, number: str) -> list[Record]:
        """The records, live or deleted, that carry this number."""
        partition, prefix = self._pointer(number, "")
        pointers = self._table.query(partition, RecordItem.sk.startswith(prefix))
        # A pointer is written before its record and removed after it, so it may be stale.
        records = self.get_many([pointer.sk.removeprefix(prefix) for pointer in pointers])
        return sorted((r for r in records if r.head.number == number), key=lambda r: r.head.id)

    def once_numbered(self, number: str, limit: int) -> list[str]:
        """The ids of records that had this number, and were then given another."""
        partition, prefix = self._pointer([_FORMER, number], "")
        pointers = self._table.query(partition, RecordItem.sk.startswith(prefix), limit=limit)
        return list(self.heads(pointer.sk.removeprefix(prefix) for pointer in pointers))

    def ids_starting_with(self, first_field: str, limit: int) -> list[str]:
        """The ids of several fields that have this value in the first."""
        prefix = compound_key([first_field, ""]) or ""
        return [item.sk for item in self._records.starting_with(prefix, limit, only=[])]

    def matching(self, index: Index, values: tuple[str, ...], after: str = "") -> Iterator[Record]:
        """The live records that a built index lists under these values, in the order of ids."""
        partition, prefix = self._pointer([index, values], "")
        where = RecordItem.sk.between(prefix + after, f"{prefix[:-1]}$")
        pointers = self._table.query(partition, where)
        ids = (name for one in pointers if (name := one.sk.removeprefix(prefix)) != after)
        while some := list(islice(ids, _MATCHES_AT_A_TIME)):
            found = (r for r in self.get_many(some) if index_values(index, r) == values)
            yield from sorted(found, key=lambda record: record.head.id)

    def add_to_indexes(self, indexes: Collection[Index], records: Iterable[Record]) -> None:
        self._table.put_many({key: {} for key in self._index_pointers(indexes, records)})

    def publish_indexes(self, indexes: Iterable[Index]) -> None:
        """Mark indexes as built, for the read API, which may read no other table."""
        self._table.put_many({self._pointer([index], ""): {} for index in indexes})

    def withdraw_indexes(self, indexes: Iterable[Index]) -> None:
        self._table.delete_many(self._pointer([index], "") for index in indexes)

    def has_index(self, index: Index) -> bool:
        return self._table.get(*self._pointer([index], "")) is not None

    def walk(self, cursor: str | None = None, limit: int | None = None) -> Iterator[Record]:
        """Records and tombstones. `shards.cursor_after(id)` continues after one of them."""
        return map(self._record, self._records.walk(cursor, limit=limit))

    def walk_heads(
        self, cursor: str | None = None, limit: int | None = None
    ) -> Iterator[RecordMeta]:
        return map(_head, self._records.walk(cursor, only=["head"], limit=limit))

    def changes(self, cursor: str | None, limit: int) -> list[Change]:
        named = self.journal.ids_after(cursor or START, limit)
        heads = self.heads(name for name, _ in named)
        return [Change(name, name not in heads or heads[name].deleted, at) for name, at in named]

    def write(
        self,
        records: Sequence[Record],
        before: Mapping[str, RecordMeta],
        indexes: Collection[Index] = (),
    ) -> None:
        """Store records and update their pointers. The caller must hold the read lease."""
        heads = [before[record.head.id] for record in records if record.head.id in before]
        earlier: Iterable[Record] = (Record(head, None) for head in heads)
        if set(indexes) - {ODD_NUMBERS}:
            earlier = self.get_many(head.id for head in heads if not head.deleted)
        had, has = (self._index_pointers(indexes, some) for some in (earlier, records))
        added, stale = sorted(has - had), sorted(had - has)
        for head in (record.head for record in records):
            old = before[head.id].number if head.id in before else None
            if head.number != old:
                added += [self._pointer(head.number, head.id)] if head.number else []
                added += [self._pointer([_FORMER, old], head.id)] if old else []
                stale += [self._pointer(old, head.id)] if old else []
        self._table.put_many({key: {} for key in added})
        self._table.put_many({self._records.key(r.head.id): self._attributes(r) for r in records})
        self._table.delete_many(stale)

    def erase(self, ids: Iterable[str]) -> None:
        self._table.delete_many(map(self._records.key, ids))

    def drop_some_numbers(self) -> int:
        return self._numbers.drop_some()

    def notes(self, ids: Iterable[str]) -> dict[str, JsonObject]:
        items = self._table.get_many(map(self._notes.key, ids))
        return {item.sk: self._codec.value(item) for item in items.values()}

    def notes_of_walk(self, ids: Iterable[str]) -> dict[str, JsonObject]:
        """The notes in the range that these ids, in the order of `walk`, cover.

        A read by id is billed for each id, also if it has no notes.
        """
        notes = {}
        for shard, some in groupby(ids, shard_of):
            names = list(some)
            where = RecordItem.sk.between(names[0], names[-1])
            for item in self._table.query(self._notes.partitions[shard], where):
                notes[item.sk] = self._codec.value(item)
        return notes

    def add_notes(self, record_id: str, fields: JsonObject) -> None:
        """Merge `fields` into a record's notes, and add the record to the change feed."""
        key = self._notes.key(record_id)
        while True:
            item = self._table.get(*key)
            notes = self._codec.value(item) if item else {}
            # `head` is set until the journal has the change, in case the writer dies before that.
            if item and not item.head and notes | fields == notes:
                return
            body = self._codec.body(notes | fields)
            written = self._table.item(*key, head="unannounced", **body)
            if self._table.put_if_unchanged(written, item.etag if item else None):
                self.journal.append([record_id])
                self._table.put_if_unchanged(self._table.item(*key, **body), written.etag)
                return

    def drop_some_notes(self) -> int:
        ids = [item.sk for item in self._notes.walk(only=[], limit=100)]
        if ids:
            self._table.delete_many(map(self._notes.key, ids))
            self.journal.append(ids)
        return len(ids)

    def _index_pointers(self, indexes: Collection[Index], records: Iterable[Record]) -> set[Key]:
        return {
            self._pointer([index, values], record.head.id)
            for record in records
            for index in indexes
            if (values := index_values(index, record))
        }

    def _pointer(self, key: Json, record_id: str) -> Key:
        """`key` is a number, or an index with its values."""
        return self._numbers.member_key(exactjson.digest(key), record_id)

    def _attributes(self, record: Record) -> Attributes:
        head = record.head
        fields = [head.number, head.digest, head.version, head.since, head.created, head.deleted]
        return {"head": exactjson.dumps(fields).decode()} | self._codec.body(record.data)

    def _record(self, item: RecordItem) -> Record:
        return Record(_head(item), self._codec.value(item))


def _head(item: RecordItem) -> RecordMeta:
    """Read a record's metadata. The order of this list is part of the stored format."""
    number, digest, version, since, created, deleted = exactjson.loads(item.head)
    return RecordMeta(
        id=item.sk,
        number=number,
        digest=digest,
        version=version,
        since=since,
        created=created,
        deleted=deleted,
    )

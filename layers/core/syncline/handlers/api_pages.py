"""The read API's replies, as JSON: one record, and pages bounded in count and in bytes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from syncline.base import exactjson
from syncline.base.exactjson import JsonObject
from syncline.base.keys import match_key
from syncline.base.limits import MB
from syncline.domain.indexes import Index
from syncline.domain.records import Record
from syncline.store.journal import START
from syncline.store.mirror import Mirror
from syncline.store.shards import cursor_after, name_at

# A larger record gets a page to itself.
PAGE_BYTES = 1 * MB
# A long run of tombstones ends a page early, so that a reply stays within the gateway's time.
MAX_EXAMINED = 5000
_BATCH = 100


def one_record(mirror: Mirror, record_id: str) -> bytes | None:
    record = mirror.get(record_id)
    if record is None:
        return None
    return exactjson.dumps(_shown(record_id, record, mirror.notes([record_id])))


def all_records(mirror: Mirror, cursor: str | None, limit: int) -> bytes:
    return _records_page(mirror, _walk(mirror, cursor, limit), limit)


def records_by_number(mirror: Mirror, number: str, cursor: str | None, limit: int) -> bytes:
    if cursor:
        next(mirror.walk_heads(cursor, 1), None)  # refuses a cursor that no list returned
    by_cursor = {cursor_after(record.head.id): record for record in mirror.numbered(number)}
    rest = [by_cursor[at] for at in sorted(by_cursor) if at > (cursor or "")]
    return _records_page(mirror, rest, limit)


def records_by_fields(
    mirror: Mirror, index: Index, values: Sequence[str], cursor: str | None, limit: int
) -> bytes:
    after = name_at(cursor) if cursor else ""
    return _records_page(
        mirror, mirror.matching(index, tuple(map(match_key, values)), after), limit
    )


def records_by_id(mirror: Mirror, record_id: str) -> bytes:
    return _records_page(mirror, filter(None, [mirror.get(record_id)]), 1)


def changes(mirror: Mirror, cursor: str | None, limit: int) -> bytes:
    cursor = cursor or START
    named = mirror.journal.ids_after(cursor, limit + 1)
    entries = (
        (after, exactjson.dumps(shown | {"cursor": after}))
        for shown, (_, after) in zip(_current(mirror, named[:limit]), named, strict=False)
    )
    page = list(_fitting(entries))
    ending = {"cursor": page[-1][0] if page else cursor, "more": len(page) < len(named)}
    return _joined("changes", page, ending)


def _records_page(mirror: Mirror, records: Iterable[Record], limit: int) -> bytes:
    live: list[Record] = []
    size, cursor, last = 0, None, ""
    for examined, record in enumerate(records):
        is_full = len(live) == limit or size > PAGE_BYTES
        if examined == MAX_EXAMINED or (is_full and not record.head.deleted):
            cursor = cursor_after(last)
            break
        last = record.head.id
        if not record.head.deleted:
            live.append(record)
            size += len(exactjson.dumps(record.data))
    page = list(_fitting(_with_notes(mirror, live)))
    return _joined("records", page, {"cursor": page[-1][0] if len(page) < len(live) else cursor})


def _walk(mirror: Mirror, cursor: str | None, limit: int) -> Iterator[Record]:
    """All records from the cursor on. The first read is just enough for a page of live ones."""
    step = limit + 1
    while True:
        count = 0
        for record in mirror.walk(cursor, step):
            count, cursor = count + 1, cursor_after(record.head.id)
            yield record
        if count < step:
            return
        step = _BATCH


def _with_notes(mirror: Mirror, records: Sequence[Record]) -> Iterator[tuple[str, bytes]]:
    for at in range(0, len(records), _BATCH):
        batch = {record.head.id: record for record in records[at : at + _BATCH]}
        notes = mirror.notes(batch)
        for record_id, record in batch.items():
            yield cursor_after(record_id), exactjson.dumps(_shown(record_id, record, notes))


def _current(mirror: Mirror, named: Sequence[tuple[str, str]]) -> Iterator[JsonObject]:
    """The current state of each record, in the order of the feed."""
    ids = (record_id for record_id, _ in named)
    while batch := list(islice(ids, _BATCH)):
        notes, loaded, size = mirror.notes(batch), {}, 0
        # A batch comes in any order, and may be far more than a page: keep only about a page.
        for record in mirror.get_many(batch):
            loaded[record.head.id] = record
            if (size := size + len(exactjson.dumps(record.data))) > 2 * PAGE_BYTES:
                break
        for record_id in batch:
            yield _shown(record_id, loaded.get(record_id) or mirror.get(record_id), notes)


def _shown(record_id: str, record: Record | None, notes: dict[str, JsonObject]) -> JsonObject:
    if record is None or record.head.deleted:
        return {"id": record_id, "deleted": True}  # The number and notes reveal data too.
    head = {"id": record_id, "deleted": False, "number": record.head.number}
    return head | {"data": record.data, "notes": notes.get(record_id, {})}


def _fitting(entries: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
    """The entries that fit on a page, and at least one. Each is a cursor and its JSON."""
    size = 0
    for at, entry in enumerate(entries):
        size += len(entry[1])
        if at and size > PAGE_BYTES:
            return
        yield entry


def _joined(name: str, page: list[tuple[str, bytes]], ending: JsonObject) -> bytes:
    items = b",".join(encoded for _, encoded in page)
    return b'{"%s":[%s],%s' % (name.encode(), items, exactjson.dumps(ending)[1:])

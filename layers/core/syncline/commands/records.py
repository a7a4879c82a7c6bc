"""`export` and `changes`, which list the mirror's records and its change feed."""

from collections.abc import Iterable, Iterator

from syncline.base import exactjson
from syncline.base.errors import UsageError
from syncline.base.limits import MB
from syncline.commands.call import Call
from syncline.commands.paging import Step, counted, page
from syncline.commands.result import Result
from syncline.commands.rows import ChangeRow, RecordRow, SetAsideRow
from syncline.domain.records import Record
from syncline.store.shards import cursor_after

_RECORDS_AT_A_TIME = 100
_CHANGES_AT_A_TIME = 2000


def export(call: Call, *, deleted: bool, set_aside: bool) -> Result[RecordRow | SetAsideRow]:
    if deleted and set_aside:
        raise UsageError("--deleted and --set-aside cannot be used together. Choose one.")
    return _set_aside(call) if set_aside else _records(call, deleted)


def changes(call: Call, start: str | None) -> Result[ChangeRow]:
    def steps(cursor: str | None) -> Iterator[Step[ChangeRow]]:
        cursor = cursor or start
        while some := call.run.mirror.changes(cursor, _CHANGES_AT_A_TIME):
            for change in some:
                cursor = change.cursor
                yield cursor, ChangeRow(id=change.id, deleted=change.deleted, cursor=cursor)

    return page(call, steps)


def _records(call: Call, deleted: bool) -> Result[RecordRow]:
    mirror = call.run.mirror

    def steps(cursor: str | None) -> Iterator[Step[RecordRow]]:
        for batch in _batches(mirror.walk(cursor)):
            notes = mirror.notes_of_walk(record.head.id for record in batch)
            for record in batch:
                head, its_notes = record.head, notes.get(record.head.id, {})
                row = RecordRow(id=head.id, number=head.number, data=record.data, notes=its_notes)
                yield cursor_after(head.id), row if head.deleted == deleted else None

    return page(call, steps)


def _set_aside(call: Call) -> Result[SetAsideRow]:
    def rows() -> Iterator[SetAsideRow]:
        for _, row in call.runtime.store.states.aside(call.strategy.mirror):
            yield SetAsideRow(id=row["id"], reason=row["reason"], sample=row["sample"])

    return page(call, counted(rows))


def _batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Group records so that their notes take few reads, and few large records are in memory."""
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(exactjson.dumps(record.data))
        if len(batch) == _RECORDS_AT_A_TIME or size > MB:
            yield batch
            batch, size = [], 0
    yield batch

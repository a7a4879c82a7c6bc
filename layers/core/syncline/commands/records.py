"""Reading the mirror: `export` and `changes`."""

from collections.abc import Iterable, Iterator

from syncline.base import exactjson
from syncline.base.errors import UsageError
from syncline.base.limits import MB
from syncline.commands.call import Call
from syncline.commands.paging import Step, counted, page
from syncline.commands.result import Result
from syncline.domain.records import Record
from syncline.store.shards import cursor_after

_RECORDS_AT_A_TIME = 100
_CHANGES_AT_A_TIME = 2000


def export(call: Call) -> Result:
    mirror, deleted = call.run.mirror, call.arguments["deleted"]
    if call.arguments["set_aside"]:
        return _set_aside(call)

    def steps(cursor: str | None) -> Iterator[Step]:
        for batch in _batches(mirror.walk(cursor)):
            notes = mirror.notes(r.head.id for r in batch if r.head.deleted == deleted)
            for record in batch:
                head = record.head
                row = {"id": head.id, "number": head.number, "data": record.data}
                row["notes"] = notes.get(head.id, {})
                yield cursor_after(head.id), row if head.deleted == deleted else None

    return page(call, steps)


def changes(call: Call) -> Result:
    def steps(cursor: str | None) -> Iterator[Step]:
        cursor = cursor or call.arguments["cursor"]
        while some := call.run.mirror.changes(cursor, _CHANGES_AT_A_TIME):
            yield from ((change.cursor, dict(vars(change))) for change in some)
            cursor = some[-1].cursor

    return page(call, steps)


def _set_aside(call: Call) -> Result:
    if call.arguments["deleted"]:
        raise UsageError("--deleted and --set-aside are two lists. Ask for one at a time.")
    states, name = call.runtime.store.states, call.strategy.mirror
    shown = ("id", "reason", "sample")
    return page(call, counted(lambda: ({k: r[k] for k in shown} for _, r in states.aside(name))))


def _batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Enough for one read of their notes, and never many huge ones."""
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(exactjson.dumps(record.data))
        if len(batch) == _RECORDS_AT_A_TIME or size > MB:
            yield batch
            batch, size = [], 0
    yield batch

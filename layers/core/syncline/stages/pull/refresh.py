"""The last step of a pull: read the records that `refresh_while` names again, by id."""

from contextlib import suppress
from itertools import chain, islice

from syncline.base.errors import RejectedError, SynclineError
from syncline.connectors.base import SupportsOpenList
from syncline.domain.guards import too_many_deletes
from syncline.stages.pull.details import CALLS_AT_ONCE, Details
from syncline.stages.pull.id_hashes import id_hash
from syncline.stages.pull.reader import Reader
from syncline.stages.pull.row_parser import Batch
from syncline.stages.pull.writer import BATCH_SIZE
from syncline.store.shards import cursor_after


def refresh(reader: Reader) -> None:
    if not (details := reader.details):
        return
    state, rereads = reader.state, details.rereads
    _search_mirror(reader, details)
    left = (name for name in rereads.entries if name > state.refreshed_to)
    unasked = {name for name in left if id_hash(name) not in details.asked}
    due = iter(sorted(unasked - _still_open(reader, details, unasked)))
    gone: list[str] = []
    while ids := list(islice(due, 4 * CALLS_AT_ONCE)):
        reader.context.deadline.check()
        gone += _read_again(reader, details, ids)
        state.refreshed_to = ids[-1]
    state.refreshed_to = ""
    _delete(reader, details, gone)


def _still_open(reader: Reader, details: Details, ids: set[str]) -> set[str]:
    """The records that the source lists as open, where that takes fewer calls than reading them."""
    entries, source = details.rereads.entries, details.source
    known = {name for name in ids if "tries" not in entries[name]}
    if len(known) < 2 or not isinstance(source, SupportsOpenList):
        return set()
    pages = source.list_open([entries[name]["row"] for name in known], reader.now())
    with suppress(RejectedError):
        return known.intersection(chain.from_iterable(islice(pages, len(known) - 1)))
    return set()


def _search_mirror(reader: Reader, details: Details) -> None:
    """Walk the mirror once when `refresh_while` is new or changed."""
    state, condition = reader.state, details.rereads.condition
    if condition and condition != state.refresh_condition:
        searched, cursor = state.refresh_search or (None, None)
        walk = reader.mirror.walk(cursor if searched == condition else None)
        while records := list(islice(walk, BATCH_SIZE)):
            details.rereads.see(record for record in records if not record.head.deleted)
            details.rereads.drop_closed()
            state.refresh_search = [condition, cursor_after(records[-1].head.id)]
            reader.checkpoints.keep()
            reader.context.deadline.check()
    state.refresh_condition, state.refresh_search = condition, None


def _read_again(reader: Reader, details: Details, ids: list[str]) -> list[str]:
    """Store these records as they are now. Return the ids that the source no longer has."""
    rereads, report, batch, gone = details.rereads, reader.context.report, Batch(), []
    entries = [rereads.entries[name] for name in ids]
    results = details.fetch([entry["row"] for entry in entries])
    for name, entry, (_, record) in zip(ids, entries, results, strict=True):
        if isinstance(record, SynclineError):
            report.faults.append(f"Record {name} could not be read again: {record}")
        elif record is None:
            gone.append(name)
        else:
            rows = reader.pages.finish_alone([record], reader.now())
            parsed = reader.parser.parse(rows, entry["since"])
            batch.records |= parsed.records
            batch.aside |= parsed.aside
            if not rows:  # A hook has dropped it.
                rereads.close(name)
    rereads.see(batch.records.values())
    reader.writer.store(list(batch.records.values()))
    reader.after_storing(batch, 0)
    report.counts["refreshed"] += len(ids)
    return gone


def _delete(reader: Reader, details: Details, gone: list[str]) -> None:
    """Delete what the source no longer has. In doubt, that is left to the reconcile."""
    # A row that was listed a moment ago may only be slow to appear.
    was_open = [name for name in gone if "tries" not in details.rereads.entries[name]]
    heads = reader.mirror.heads(was_open).values()
    live = {head.id: head.revision for head in heads if not head.deleted}
    if live and reader.context.strategy.reconcile.deletes:
        if not details.has_worked or too_many_deletes(len(live), reader.state.records):
            name = reader.context.strategy.name
            reader.context.report.faults.append(
                f"{len(live)} open record(s) of {name} were not found by id, and are kept. Check "
                f"`source.detail`. If they were deleted, run `syncline reconcile {name} --force`."
            )
            return
        reader.writer.delete(live)
    for name in gone:  # It is asked for a few more times, in case it comes back.
        details.rereads.count_try(name)
    details.rereads.drop_closed()

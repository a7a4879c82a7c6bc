"""Backfill: a full load of a range, with a count check. It deletes nothing."""

from functools import partial

from syncline.base.errors import SynclineError, UsageError
from syncline.stages.pull.checkpoint import Checkpoint
from syncline.stages.pull.id_hashes import mark
from syncline.stages.pull.pages import Page
from syncline.stages.pull.reader import Reader
from syncline.stages.pull.row_parser import Batch
from syncline.stages.pull.session import reading
from syncline.stages.run import Run


def backfill(run: Run) -> str:
    floor = run.strategy.start_at or 0
    start = floor if run.options.start is None else run.options.start
    _check_range(run, start)
    with reading(run) as reader:
        state = reader.state
        if start < floor:
            state.earliest = min(start, floor if state.earliest is None else state.earliest)
        place = reader.resume() or _begin(reader, start)

        def remember(page: Page, batch: Batch) -> None:
            place.seen.update(page.sighting.marks)
            place.kept.update(mark(key) for key, r in batch.records.items() if not r.head.deleted)

        store = partial(reader.writer.store, withhold=lambda new, stored: None)
        reader.cover(place.coverage, remember, store)
        for head in reader.walk_mirror(place):
            place.found += mark(head.id) in place.kept
        # Rows that the hooks or `where` leave out are in the source's count alone.
        run.report.details |= {"in_source": len(place.seen), "in_mirror": place.found}
        if place.found < len(place.kept):
            reader.drop_place()
            raise SynclineError(
                f"{run.name}: the count check failed. {len(place.kept)} records were read, and the "
                f"mirror holds {place.found} of them. Run the backfill again."
            )
        whole = start <= floor and run.options.end is None
        if whole:
            state.loaded_at = state.loaded_at or int(run.clock.now())
    return (
        f"The count check passed: {len(place.seen)} rows in the source, {place.found} records in "
        "the mirror. The watermark was left alone. To pull from the end of this load: "
        f"syncline watermark {run.name} --set {place.coverage.end}"
    )


def _begin(reader: Reader, start: int) -> Checkpoint:
    now, end = reader.now(), reader.run.options.end
    reader.place = Checkpoint(reader.plan(start, now if end is None else min(end, now)))
    return reader.place


def _check_range(run: Run, start: int) -> None:
    options, spec = run.options, run.strategy.source
    if options.start is not None and not spec.has_window:
        raise UsageError(f"{run.name} has no LAST_SYNC_TIME in its request. Leave out --from.")
    if options.end is not None and not spec.has_window_end:
        raise UsageError(f"{run.name} has no CURRENT_TIME in its request. Leave out --to.")
    if start >= min(run.clock.now(), run.clock.now() if options.end is None else options.end):
        raise UsageError(
            f"{run.name}: the range is empty. Give a --from (or `start`) that is in the past, "
            "and earlier than --to."
        )

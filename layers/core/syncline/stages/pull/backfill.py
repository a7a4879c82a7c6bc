"""Backfill: a full load of a range, with a count check. It deletes nothing."""

import math
from functools import partial

from syncline.base.errors import SynclineError, UsageError
from syncline.stages.pull.checkpoint import Checkpoint
from syncline.stages.pull.id_hashes import id_hash
from syncline.stages.pull.pages import Page
from syncline.stages.pull.row_parser import Batch
from syncline.stages.pull.session import reading
from syncline.stages.run import Run, RunContext


def backfill(run: Run) -> str:
    floor = run.strategy.start_at or 0
    start = floor if run.options.start is None else run.options.start
    _check_range(run.context, start)
    with reading(run) as reader:
        state = reader.state
        if start < floor:
            state.earliest = min(start, floor if state.earliest is None else state.earliest)
        checkpoint = reader.checkpoints.resume()
        if checkpoint is None:
            reader.report_unreachable(start)
            end = min(reader.now(), math.inf if run.options.end is None else run.options.end)
            checkpoint = reader.checkpoints.begin(Checkpoint(reader.plan(start, int(end))))

        def remember(page: Page, batch: Batch) -> None:
            checkpoint.seen.update(page.summary.ids)
            live = (name for name, record in batch.records.items() if not record.head.deleted)
            checkpoint.kept.update(map(id_hash, live))

        store = partial(reader.writer.store, withhold=lambda new, stored: None)
        reader.read(checkpoint.planner, remember, store)
        for head in reader.walk_mirror(checkpoint):
            checkpoint.found += id_hash(head.id) in checkpoint.kept
        # Rows that the hooks or `where` leave out are in the source's count alone.
        run.report.details |= {"in_source": len(checkpoint.seen), "in_mirror": checkpoint.found}
        if checkpoint.found < len(checkpoint.kept):
            reader.checkpoints.drop()
            raise SynclineError(
                f"{run.name}: the count check failed. {len(checkpoint.kept)} records were read, "
                f"and the mirror holds {checkpoint.found} of them. Run the backfill again."
            )
        whole = start <= floor and run.options.end is None
        if whole:
            reader.read_rows_at_start()
            state.loaded_at = state.loaded_at or int(run.clock.now())
    return (
        f"{_count_check(checkpoint)} The watermark was left alone. "
        "To pull from the end of this load: "
        f"syncline watermark {run.name} --set {checkpoint.planner.end}"
    )


def _count_check(checkpoint: Checkpoint) -> str:
    """Says what was compared. Hooks and `where` can make more or fewer records than rows."""
    rows, records, total = len(checkpoint.seen), len(checkpoint.kept), checkpoint.planner.total
    counted = "" if total is None else f" (its own total was {total})"
    made = "" if rows == records else f", which hooks and filters made into {records} records"
    return (
        f"The count check passed: {rows} rows were read from the source{counted}{made}, and the "
        f"mirror holds {checkpoint.found} of these {records} records."
    )


def _check_range(context: RunContext, start: int) -> None:
    options, spec, name = context.options, context.strategy.source, context.strategy.name
    now = context.clock.now()
    if options.start is not None and not spec.has_window:
        raise UsageError(f"{name} has no LAST_SYNC_TIME in its request. Leave out --from.")
    if options.end is not None and not spec.has_window_end:
        raise UsageError(f"{name} has no CURRENT_TIME in its request. Leave out --to.")
    if start >= min(now, now if options.end is None else options.end):
        raise UsageError(
            f"{name}: the range is empty. Give a --from (or `start`) that is in the past, "
            "and earlier than --to."
        )

"""Pull: read from the watermark, less the lookback, up to now."""

from contextlib import suppress

from syncline.base.errors import DeadlineExceededError, RejectedError
from syncline.stages.pull.checkpoint import Checkpoint
from syncline.stages.pull.pages import Page
from syncline.stages.pull.reader import Reader, UnprovedWindowError
from syncline.stages.pull.refresh import refresh
from syncline.stages.pull.route_change import follow_route
from syncline.stages.pull.row_parser import Batch
from syncline.stages.pull.session import reading
from syncline.stages.pull.window_planner import WindowPlanner
from syncline.stages.pull.writer import writing
from syncline.stages.run import Run


def pull(run: Run) -> None:
    with reading(run) as reader:
        try:
            _catch_up(run, reader)
        except UnprovedWindowError:  # One bad window must not hold up the open records.
            with suppress(DeadlineExceededError):
                refresh(reader)
            raise
        refresh(reader)


def _catch_up(run: Run, reader: Reader) -> None:
    state, source_clock = reader.state, reader.source_clock
    began = state.pulled_at = int(run.clock.now())
    if checkpoint := reader.checkpoints.resume():
        _read(reader, checkpoint.planner)
    watermark, overlap, ahead = state.watermark, source_clock.overlap, source_clock.ahead
    try:
        _read(reader, _plan(reader))
    except RejectedError:
        state.early_by = 0  # The source may refuse a window that ends in its future.
        raise
    finally:
        source_clock.follow_date_header(run.source_connector.clock_offset)
    if source_clock.has_moved(overlap, ahead) and run.strategy.source.has_window:
        # The source took the window for another time, so read it again.
        state.watermark = watermark or state.watermark
        _read(reader, _plan(reader))
    if state.loaded_at is None:
        reader.read_rows_at_start()
        reader.context.report.faults += reader.pages.source.first_load_gaps()
    state.caught_up_at = began
    state.loaded_at = state.loaded_at or began


def set_watermark(run: Run, watermark: int) -> None:
    with writing(run) as writer:
        run.store.states.drop_checkpoints(run.name, "pull")
        writer.bind()
        state = writer.lease.state
        # Otherwise the next pull would move this watermark back.
        follow_route(run.context, run.source.wider_route, state)
        state.watermark, state.pulled_from, state.never_listed = watermark, watermark, False
        state.row_version = None  # A time says nothing about versions, so all is read again.


def _plan(reader: Reader) -> WindowPlanner:
    source_clock = reader.source_clock
    reader.report_unreachable(source_clock.window_start())
    ahead = source_clock.ahead + reader.context.options.ahead
    planner = reader.plan(source_clock.window_start(), reader.now() + ahead)
    if reader.pages.source.by_version:
        for scan in planner.left:
            scan.cursor = reader.state.row_version
    planner.ahead = ahead
    return reader.checkpoints.begin(Checkpoint(planner)).planner


def _read(reader: Reader, planner: WindowPlanner) -> None:
    """Reads, and moves the watermark as far as the read was proved, also after an error."""
    state = reader.state
    is_first_load = state.watermark is None or state.never_listed
    source = reader.pages.source

    def save_version(page: Page, batch: Batch) -> None:
        """Recent rows are read once more, since a lower version may still be committed."""
        for position, stamps in zip(page.summary.positions, page.summary.stamps, strict=False):
            is_settled = max(stamps.values(), default=0) < planner.settled
            if position is not None and is_settled and not planner.gaps:
                state.row_version = max(position, state.row_version or 0)

    try:
        reader.read(planner, save_version if source.by_version else None)
    finally:
        proved_to = min(planner.frontier, planner.end - planner.ahead)
        if source.empty_when_denied:  # Only a later row shows that an empty window was real.
            latest = max((start for start, rows in planner.proved if rows), default=-1)
            proved_to = min([proved_to, *(start for start, _ in planner.proved if start > latest)])
        if proved_to > max(planner.start, state.watermark or 0):
            reader.writer.bind()
            state.watermark = proved_to
    # An empty source may lack a permission. Asking from `start` again is still one call.
    is_empty = not any(rows for _, rows in planner.proved)
    state.never_listed = is_first_load and is_empty and not source.longest_window

"""Pull: read from the watermark, less the lookback, up to now."""

from syncline.base.errors import RejectedError
from syncline.stages.pull.checkpoint import Checkpoint
from syncline.stages.pull.reader import Reader
from syncline.stages.pull.session import reading
from syncline.stages.pull.window_planner import WindowPlanner
from syncline.stages.pull.writer import writing
from syncline.stages.run import Run


def pull(run: Run) -> None:
    with reading(run) as reader:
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
        state.caught_up_at = began
        state.loaded_at = state.loaded_at or began


def set_watermark(run: Run, watermark: int) -> None:
    with writing(run) as writer:
        run.store.states.drop_checkpoints(run.name, "pull")
        writer.bind()
        state = writer.lease.state
        state.watermark, state.pulled_from, state.never_listed = watermark, watermark, False


def _plan(reader: Reader) -> WindowPlanner:
    source_clock = reader.source_clock
    planner = reader.plan(source_clock.window_start(), reader.now() + source_clock.ahead)
    planner.ahead = source_clock.ahead
    return reader.checkpoints.begin(Checkpoint(planner)).planner


def _read(reader: Reader, planner: WindowPlanner) -> None:
    """Reads, and moves the watermark as far as the read was proved, also after an error."""
    state = reader.state
    is_first_load = state.watermark is None or state.never_listed
    try:
        reader.read(planner)
    finally:
        proved_to = min(planner.frontier, planner.end - planner.ahead)
        if proved_to > max(planner.start, state.watermark or 0):
            reader.writer.bind()
            state.watermark = proved_to
    # An empty source may lack a permission. Asking from `start` again is still one call.
    is_empty = not any(rows for _, rows in planner.proved)
    state.never_listed = is_first_load and is_empty and not reader.pages.source.longest_window

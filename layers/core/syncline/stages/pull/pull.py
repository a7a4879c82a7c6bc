"""Pull: from the watermark, less the lookback, up to now."""

from syncline.stages.pull.checkpoint import Checkpoint
from syncline.stages.pull.reader import Reader
from syncline.stages.pull.session import reading
from syncline.stages.pull.window_planner import WindowPlanner
from syncline.stages.pull.writer import writing
from syncline.stages.run import Run


def pull(run: Run) -> None:
    with reading(run) as reader:
        state = reader.state
        began = state.pulled_at = int(run.clock.now())
        if place := reader.resume():
            _read(reader, place.coverage)
        reader.place = Checkpoint(reader.plan(window_start(run, state.watermark), reader.now()))
        _read(reader, reader.place.coverage)
        state.caught_up_at = began
        state.loaded_at = state.loaded_at or began


def window_start(run: Run, watermark: int | None) -> int:
    floor = run.strategy.start_at or 0
    if watermark is None:
        return floor
    # At least a second, or a source that excludes both bounds would never show the second between.
    return max(floor, watermark - max(run.strategy.source.lookback, 1))


def set_watermark(run: Run, watermark: int) -> None:
    with writing(run) as writer:
        run.store.states.drop_places(run.name, "pull")
        writer.bind()
        writer.lease.state.watermark = watermark


def _read(reader: Reader, coverage: WindowPlanner) -> None:
    try:
        reader.cover(coverage)
    finally:
        if coverage.frontier > max(coverage.start, reader.state.watermark or 0):
            reader.writer.bind()
            reader.state.watermark = coverage.frontier

"""Runs a read under the read lease, and keeps its checkpoint and outcome however it ends."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from syncline.base.errors import DeadlineExceededError, RejectedError, SynclineError
from syncline.base.excerpts import shorten
from syncline.base.redaction import redact
from syncline.domain.completeness import tracking_read
from syncline.domain.progress import ReadState
from syncline.stages.pull.checkpoint import Checkpoint
from syncline.stages.pull.indexing import build_indexes, choose_indexes
from syncline.stages.pull.reader import Reader, UnprovedWindowError
from syncline.stages.pull.writer import writing
from syncline.stages.run import HeldError, Run, RunReport

_MOST_SLOWDOWN = 8
_COUNTS = ("read", "created", "updated", "unchanged", "deleted", "set_aside")


@contextmanager
def reading(run: Run) -> Iterator[Reader]:
    with writing(run) as writer:
        run.report.counts.update(dict.fromkeys(_COUNTS, 0))
        choose_indexes(run.runtime.project.indexes_of(run.name), writer.lease, run.mirror)
        reader = Reader.of(run, writer)
        state, checkpoints = reader.state, reader.checkpoints
        if run.stage == "reconcile" and run.stage not in state.unfinished:
            state.late = None  # Each reconcile looks for late rows again.
        try:
            with tracking_read(state, run.stage, run.clock.now(), run.options.end, HeldError):
                yield reader
        except Exception as error:
            _note_outcome(state, run.stage, run.report, error, run.source_connector.throttled)
            is_final = isinstance(error, UnprovedWindowError | HeldError)
            with suppress(SynclineError):  # The first error is the one to report.
                if is_final or _cursor_may_have_expired(checkpoints.current, run.report, error):
                    checkpoints.drop()
                # After an error, a short read is better begun again, so that it is up to date.
                elif isinstance(error, DeadlineExceededError) or checkpoints.is_saved:
                    checkpoints.save()
            raise
        finally:
            run.report.details |= {"records": state.records, "watermark": state.watermark}
        _note_outcome(state, run.stage, run.report, None, run.source_connector.throttled)
        checkpoints.drop()
        with suppress(DeadlineExceededError):  # The next read continues the build.
            build_indexes(writer.lease, run.mirror, run.deadline)


def _cursor_may_have_expired(saved: Checkpoint | None, report: RunReport, error: Exception) -> bool:
    """A saved cursor that the source no longer knows would be refused in every later run too."""
    has_cursor = saved is not None and any(scan.cursor is not None for scan in saved.planner.left)
    return has_cursor and isinstance(error, RejectedError) and not report.counts["read"]


def _note_outcome(
    state: ReadState, stage: str, report: RunReport, error: Exception | None, throttled: bool
) -> None:
    state.unfinished = [name for name in state.unfinished if name != stage]
    state.errors.pop(stage, None)
    if error is None:
        state.unproved.pop(stage, None)
        if report.faults:
            state.errors[stage] = shorten(redact(report.faults[0]), 500)
    elif isinstance(error, DeadlineExceededError):
        state.unfinished.append(stage)
    elif not isinstance(error, HeldError):
        notes = state.unproved if isinstance(error, UnprovedWindowError) else state.errors
        notes[stage] = shorten(redact(str(error)), 500)
    if throttled:
        state.slowdown = min(state.slowdown + 1, _MOST_SLOWDOWN)
        report.details["throttled"] = True
    elif error is None or isinstance(error, DeadlineExceededError):
        state.slowdown = 0

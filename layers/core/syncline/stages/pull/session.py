"""A read under the read lease. However it ends, its place and its outcome are kept."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from syncline.base.errors import DeadlineExceededError, RejectedError, SynclineError
from syncline.base.redaction import redact
from syncline.domain.completeness import tracking_read
from syncline.stages.pull.reader import Reader, UnprovedWindowError
from syncline.stages.pull.writer import writing
from syncline.stages.run import HeldError, Run

_MOST_SLOWDOWN = 8
_COUNTS = ("read", "created", "updated", "unchanged", "deleted", "set_aside")


@contextmanager
def reading(run: Run) -> Iterator[Reader]:
    with writing(run) as writer:
        run.report.counts.update(dict.fromkeys(_COUNTS, 0))
        reader = Reader(run, writer)
        try:
            with tracking_read(
                reader.state, run.stage, run.clock.now(), run.options.end, HeldError
            ):
                yield reader
        except Exception as error:
            _note_ending(reader, error)
            with suppress(SynclineError):  # The first error is the one to tell.
                if isinstance(error, UnprovedWindowError | HeldError) or _may_have_expired(
                    reader, error
                ):
                    reader.drop_place()
                # After a fault, a short read is better begun again: then it is of the present.
                elif isinstance(error, DeadlineExceededError) or reader.has_saved_place:
                    reader.save_place()
            raise
        finally:
            run.report.details |= {
                "records": reader.state.records,
                "watermark": reader.state.watermark,
            }
        _note_ending(reader, None)
        reader.drop_place()


def _may_have_expired(reader: Reader, error: Exception) -> bool:
    """A saved cursor that the source no longer knows would be refused in every later run too."""
    place = reader.place
    has_cursor = place is not None and any(scan.cursor is not None for scan in place.coverage.left)
    return has_cursor and isinstance(error, RejectedError) and not reader.run.report.counts["read"]


def _note_ending(reader: Reader, error: Exception | None) -> None:
    state, stage = reader.state, reader.run.stage
    state.unfinished = [name for name in state.unfinished if name != stage]
    state.errors.pop(stage, None)
    if error is None:
        state.unproved.pop(stage, None)
        if reader.run.report.faults:
            state.errors[stage] = redact(reader.run.report.faults[0])[:500]
    elif isinstance(error, DeadlineExceededError):
        state.unfinished.append(stage)
    elif not isinstance(error, HeldError):
        notes = state.unproved if isinstance(error, UnprovedWindowError) else state.errors
        notes[stage] = redact(str(error))[:500]
    if reader.run.source_connector.throttled:
        state.slowdown = min(state.slowdown + 1, _MOST_SLOWDOWN)
        reader.run.report.details["throttled"] = True
    elif error is None or isinstance(error, DeadlineExceededError):
        state.slowdown = 0

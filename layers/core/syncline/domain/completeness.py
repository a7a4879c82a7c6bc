"""Tracks how complete a mirror is, so that no document is built from half of a read."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager

from syncline.domain.progress import ReadState

_READS_REMEMBERED = 20
_LISTING_STAGES = ("pull", "backfill", "reconcile")


@contextmanager
def tracking_read(
    state: ReadState, stage: str, now: float, end: int | None, harmless: type[Exception]
) -> Iterator[None]:
    """Note which journal entries a read writes, and whether the read is complete.

    `end` is where a backfill stops. A `harmless` error comes after a complete read.
    """
    if stage not in _LISTING_STAGES:
        yield
        return
    for entries in state.partial.values():  # A killed read could not note its last entry.
        entries[1:] = entries[1:] or [state.journal]
    before, earlier = state.journal, state.partial.get(stage)
    is_whole = end is None and earlier is None and stage not in state.unfinished
    # Both are saved with the read's first write, so they also hold after a kill.
    state.partial[stage] = [earlier[0] if earlier else before]
    state.read_at, starts, times = int(now), state.read_starts, state.read_times
    state.read_starts = [*starts[-_READS_REMEMBERED:], before]
    state.read_times = [*times[-_READS_REMEMBERED:], int(now)]
    is_complete = False
    try:
        yield
        is_complete = True
    except harmless:
        is_complete = True
        raise
    finally:
        if state.journal == before and not state.pending:
            state.read_starts, state.read_times = starts, times
            del state.partial[stage]
            state.partial |= {stage: earlier} if earlier else {}
        elif not state.pending:
            state.partial[stage].append(state.journal)
        if is_complete:
            state.complete_at = int(now) if is_whole else state.complete_at
            # No schedule repeats a backfill, so a reconcile stands in for it.
            for covered in (stage, "backfill") if stage == "reconcile" else (stage,):
                state.partial.pop(covered, None)


def complete_at(state: ReadState) -> int:
    """The time up to which the mirror has every change. It is 0 before the first load."""
    if state.loaded_at is None:
        return 0
    return max(state.loaded_at, state.caught_up_at or 0, state.complete_at or 0)


def reconciled_at(state: ReadState) -> int:
    """When the last reconcile began, if it ran to its end without a fault. Otherwise 0."""
    is_cut = state.open or "reconcile" in (*state.unfinished, *state.errors, *state.unproved)
    return 0 if is_cut or state.held else state.reconcile_began_at or state.reconciled_at or 0


def is_partial(state: ReadState, entry: int) -> bool:
    """Whether this journal entry may come from a read that is not complete."""
    return any(
        after < entry <= (last[0] if last else entry) for after, *last in state.partial.values()
    )


def lacks_records(state: ReadState) -> bool:
    """Whether a record that the mirror does not have may be on a page that was not read yet."""
    cut_pull = "pull" in state.partial and (state.complete_at or 0) <= (state.pulled_at or 0)
    return state.loaded_at is None or cut_pull or "backfill" in state.partial


def read_number(state: ReadState, entry: int) -> int:
    """A number that is equal for the entries of one read. Old reads all count as one."""
    return bisect_left(state.read_starts, entry)


def read_time(state: ReadState, entry: int) -> int | None:
    """When the read began that wrote this journal entry. None if that was too long ago."""
    reads = zip(reversed(state.read_starts), reversed(state.read_times), strict=False)
    return next((time for start, time in reads if start < entry), None)

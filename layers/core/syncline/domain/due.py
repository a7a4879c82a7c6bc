"""Whether a stage is due. A missed or doubled tick changes none of these answers."""

from collections.abc import Mapping
from typing import Protocol
from zoneinfo import ZoneInfo

from syncline.domain.progress import Progress
from syncline.domain.schedule import first_due

RECONCILE_INTERVAL = 3600
SHORTEST_RECONCILE_TURN = 45
LONGEST_PULL_REST = 3600
LONGEST_DELIVER_REST = 900
# Stands for the project's files among the strategies that blocked jobs wait on.
CONFIG = "#config"


class Timed(Protocol):
    @property
    def schedule(self) -> str | None: ...
    @property
    def zone(self) -> ZoneInfo: ...


def next_pull(timed: Timed, progress: Progress, now: float) -> float | None:
    """When the next pull is due, which may be in the past."""
    read = progress.read
    if timed.schedule is None:
        return None
    if read.pulled_at is None:
        return first_due(timed.schedule, timed.zone, progress.control.scheduled_since or now - 60)
    scheduled = first_due(timed.schedule, timed.zone, read.pulled_at)
    if read.slowdown:
        rest = min((scheduled - read.pulled_at) * 2**read.slowdown, LONGEST_PULL_REST)
        return first_due(timed.schedule, timed.zone, read.pulled_at + rest - 1)
    return read.pulled_at if "pull" in read.unfinished else scheduled


def pull_is_due(timed: Timed, progress: Progress, now: float) -> bool:
    read = progress.read
    if read.is_held(now):
        return False
    due = next_pull(timed, progress, now)
    # What a dead reader left pending must reach the journal, whatever the schedule says.
    return read.open or bool(read.pending) or (due is not None and due <= now)


def next_reconcile(schedule: str | None, zone: ZoneInfo, progress: Progress) -> float | None:
    read = progress.read
    last = read.reconciled_at or read.loaded_at
    # One that was throttled rests before it goes on.
    if last is None or ("reconcile" in read.unfinished and not read.slowdown):
        return last
    if (requested := progress.control.reconcile_requested_at) and requested >= last:
        return requested
    # A reconcile may take a quarter of the source's time, and no more.
    earliest = last + 4 * read.reconcile_seconds
    if schedule is None:
        return max(earliest, last + RECONCILE_INTERVAL)
    return first_due(schedule, zone, earliest)


def reconcile_is_due(timed: Timed, schedule: str | None, progress: Progress, now: float) -> bool:
    due = next_reconcile(schedule, timed.zone, progress)
    if due is None or due > now or progress.read.is_held(now):
        return False
    # A due pull goes first, but only once: one that outlasts its interval is always due.
    return (progress.read.pulled_at or 0) > due or not pull_is_due(timed, progress, now)


def marks(everyone: Mapping[str, Progress], config_digest: str) -> dict[str, str]:
    """How far everything that a job can wait on has got."""
    return {name: progress.mark for name, progress in everyone.items()} | {CONFIG: config_digest}


def may_unblock(progress: Progress, current: Mapping[str, str]) -> bool:
    state = progress.generate
    asked = state.watch_requests != progress.control.watch_requests
    return asked or any(current.get(name, "") != mark for name, mark in state.watching.items())


def generate_is_due(
    timed: Timed, progress: Progress, feeder: Progress, current: Mapping[str, str], now: float
) -> bool:
    state = progress.generate
    # Waiting for the reader lets a burst of edits, or a document's rows, be seen together.
    if state.is_held(now) or feeder.read.is_held(now):
        return False
    if state.open or state.unfinished or may_unblock(progress, current):
        return True
    if feeder is not progress and timed.schedule is not None:
        last = state.ran_at or progress.control.scheduled_since or now - 60
        return first_due(timed.schedule, timed.zone, last) <= now
    return feeder.read.journal > state.cursor


def next_deliver(progress: Progress) -> float:
    """The earliest time to try again, after runs that got nothing through."""
    state = progress.deliver
    if not state.slowdown or state.ran_at is None:
        return 0
    return state.ran_at + min(30 << min(state.slowdown - 1, 10), LONGEST_DELIVER_REST)

"""Decides whether a stage is due. A missed or doubled tick changes none of these answers."""

from collections.abc import Mapping
from typing import Protocol
from zoneinfo import ZoneInfo

from syncline.domain.completeness import complete_at
from syncline.domain.progress import GenerateState, Progress, ReadState
from syncline.domain.schedule import first_due
from syncline.domain.waits import Kind, Topic

_RECORDS_RECONCILED_AN_HOUR = 100_000
SHORTEST_RECONCILE_TURN = 45
LONGEST_PULL_REST = 3600
LONGEST_DELIVER_REST = 900
_NEAR_PULL = 300


class Timed(Protocol):
    """A strategy, or its entry in the timetable."""

    @property
    def name(self) -> str: ...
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


def default_reconcile_interval(records: int) -> int:
    """From an hour to a day. It grows with the mirror, so that the bill for reconciles does not."""
    return min(max(3600 * records // _RECORDS_RECONCILED_AN_HOUR, 3600), 86400)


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
        if read.reconcile_interval == 0:
            return None
        interval = read.reconcile_interval or default_reconcile_interval(read.records)
        return max(earliest, last + interval)
    return first_due(schedule, zone, earliest)


def reconcile_is_due(timed: Timed, schedule: str | None, progress: Progress, now: float) -> bool:
    due = next_reconcile(schedule, timed.zone, progress)
    if due is None or due > now or progress.read.is_held(now):
        return False
    # A due pull goes first, but only once: one that outlasts its interval is always due.
    return (progress.read.pulled_at or 0) > due or not pull_is_due(timed, progress, now)


def next_generate(timed: Timed, progress: Progress, now: float) -> float | None:
    """When a mirror-fed strategy with a schedule of its own next builds its changed records."""
    if timed.schedule is None:
        return None
    last = progress.generate.ran_at or progress.control.scheduled_since or now - 60
    return first_due(timed.schedule, timed.zone, last)


def generate_is_due(
    timed: Timed, upstream: Timed, everyone: Mapping[str, Progress], config_digest: str, now: float
) -> bool:
    """`upstream` is the strategy that fills the mirror, which may be `timed` itself."""
    progress, upstream_progress = everyone[timed.name], everyone[upstream.name]
    state = progress.generate
    # Waiting for the reader lets a burst of edits, or a document's rows, be seen together.
    if state.is_held(now) or upstream_progress.read.is_held(now):
        return False
    if state.open or state.unfinished or state.unannounced:
        return True
    if state.gathered and state.aside_changes != upstream_progress.read.aside_changes:
        return True
    if state.recheck_requests != progress.control.recheck_requests:
        return True
    if state.source and not state.settings.startswith(
        settings_version(config_digest, upstream_progress.read)
    ):
        return True
    if any(has_news(Topic.parse(name), at, everyone, now) for name, at in state.positions.items()):
        return True
    if needs_extra_pull(upstream, upstream_progress, state, now, by_hand=False):
        return True
    scheduled = None if upstream_progress is progress else next_generate(timed, progress, now)
    return upstream_progress.read.journal > state.cursor if scheduled is None else scheduled <= now


def settings_version(config_digest: str, read: ReadState) -> str:
    """Changes with the project's files, and when `backfill --from` reaches before `start`."""
    return f"{config_digest} {read.earliest} "


def awaited_strategies(state: GenerateState) -> set[str]:
    return {Topic.parse(name).strategy for name in state.positions} - {""}


def topic_position(topic: Topic, everyone: Mapping[str, Progress], now: float) -> int:
    """How far a topic has got: its feed's last entry, or the time that it has reached."""
    if topic.kind is Kind.TIME:
        return int(now)
    progress = everyone[topic.strategy]
    if topic.kind is Kind.READ:
        return complete_at(progress.read)
    return progress.control.receipts if topic.kind is Kind.RECEIPT else progress.read.journal


def has_news(topic: Topic, position: int, everyone: Mapping[str, Progress], now: float) -> bool:
    """`position` is the last feed entry that was followed, or the earliest time that is awaited."""
    reached = topic_position(topic, everyone, now)
    return reached >= position if topic.kind in (Kind.TIME, Kind.READ) else reached > position


def needs_extra_pull(
    upstream: Timed, upstream_progress: Progress, state: GenerateState, now: float, *, by_hand: bool
) -> bool:
    """Whether gathered documents have waited long enough, and only a pull must confirm that.

    The schedule makes one such pull for each scheduled one, and none if the next is near.
    """
    read, awaited = (
        upstream_progress.read,
        state.positions.get(str(Topic(Kind.READ, upstream.name))),
    )
    # A pull that failed is left to the schedule, which knows when to try again.
    is_healthy = read.pulled_at is not None and read.pulled_at == read.caught_up_at
    if awaited is None or not is_healthy or upstream_progress.control.paused:
        return False
    if not complete_at(read) < awaited <= now:
        return False
    is_near = (next_pull(upstream, upstream_progress, now) or now) <= now + _NEAR_PULL
    return by_hand or not (is_near or read.slowdown or read.pulled_at == state.extra_pull_at)


def next_deliver(progress: Progress) -> float:
    """The earliest time to try again, after runs that got nothing through."""
    state = progress.deliver
    if not state.slowdown or state.ran_at is None:
        return 0
    return state.ran_at + min(30 << min(state.slowdown - 1, 10), LONGEST_DELIVER_REST)

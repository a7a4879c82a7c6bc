"""Jobs by state and due time, read from the index alone.

The first character of a slot sorts jobs into three ranges: `!` needs a person or a missing record,
`@` is due at a time, and `~` is closed. A `!` slot ends with the job's cause, unless an earlier
release wrote it.
"""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from pynamodb.expressions.condition import Condition

from syncline.base.exactjson import Json
from syncline.jobs.causes import cause_of
from syncline.jobs.model import CLOSED, Action, Job, State
from syncline.store.models import JobItem
from syncline.store.shards import Shards, shard_of
from syncline.store.table import Table


@dataclass(frozen=True)
class Slot:
    id: str
    state: State
    since: int
    due_ms: int  # 0 where it is not due at any time
    is_update: bool  # it would change a document that is already delivered
    has_duplicate: bool = False
    cause: str = ""  # the id of why it is stuck
    variant: str = ""
    has_overlap: bool = False  # its document may hold lines of another, and was not corrected


_DUPLICATE, _OVERLAP = "duplicate", "overlap"


def due_slot(due: float) -> str:
    return f"@{int(due * 1000):013d}"


def due_by(now: float) -> Condition:
    return JobItem.slot.between("@", due_slot(now) + "~")


def slot_of(job: Job) -> str:
    is_on_its_way = job.state in (State.QUEUED, State.SENDING)
    overlap = f"#{_OVERLAP}" if job.open_overlap and not is_on_its_way else ""
    if job.due is None:
        slot = f"{'~' if job.state in CLOSED else '!'}{job.state}#{job.since}"
        slot += f"#{_DUPLICATE}" if job.duplicate else ""
        return slot if job.state in CLOSED else slot + overlap + _cause_part(job)
    is_update = job.state is State.QUEUED and job.action in (Action.UPDATE, Action.REMOVE)
    return f"{due_slot(job.due)}#{job.state}#{job.since}#{int(is_update)}{overlap}"


def _cause_part(job: Job) -> str:
    cause = cause_of(job)
    return f"#{cause.id}.{cause.variant}"


class Queue:
    def __init__(self, table: Table[JobItem], strategy: str) -> None:
        self._table = table
        self.shards = Shards(table, f"job#{strategy}")

    def has_due(self, now: float) -> bool:
        return any(self._slots(due_by(now), limit=1))

    def due(self, now: float, *, with_later_checks: bool = False) -> list[Slot]:
        """Longest due first. `with_later_checks` adds the done jobs that are due later."""
        slots = self._slots(JobItem.slot.startswith("@") if with_later_checks else due_by(now))
        due = (slot for slot in slots if slot.due_ms <= now * 1000 or slot.state is State.DONE)
        return sorted(due, key=lambda slot: (slot.due_ms, slot.id))

    def done_since(self, since: int) -> list[str]:
        where = JobItem.slot.between(f"~{State.DONE}#{since}", f"~{State.DONE}#~")
        return [slot.id for slot in self._slots(where)]

    def open(self) -> Iterator[Slot]:
        """All jobs but the skipped ones, and the done ones that have no later check."""
        return self._slots(JobItem.slot < "~")

    def scheduled(self) -> Iterator[Slot]:
        """The jobs that are due at some time."""
        return self._slots(JobItem.slot.startswith("@"))

    def stuck(self, state: State, since: int = 0) -> Iterator[Slot]:
        """The jobs that have been blocked, failed, unknown or orphaned from `since` or later."""
        return self._slots(JobItem.slot.between(f"!{state}#{since}", f"!{state}#~"))

    def slots_of(self, ids: Iterable[str]) -> list[Slot]:
        items = self._table.get_many(map(self.shards.key, ids), only=["slot"])
        return [_slot(item) for item in items.values()]

    def count_stuck(self, states: Collection[State]) -> Counter[State]:
        """In one pass, which also counts the states that sort between these."""
        slots = self._slots(JobItem.slot.between(f"!{min(states)}#", f"!{max(states)}#~"))
        return Counter(slot.state for slot in slots)

    def maybe_waiting(self) -> set[str]:
        """The blocked jobs, and those that may prove blocked once a pending write is settled."""
        # In the order in which a job goes through them, so that none slips past meanwhile.
        ids = {slot.id for slot in self.scheduled() if slot.state is not State.QUEUED}
        return ids | {slot.id for s in (State.UNKNOWN, State.BLOCKED) for slot in self.stuck(s)}

    def newest_first(self, state: State | None, position: Json) -> Iterator[tuple[Json, Slot]]:
        """Stuck jobs, then active, then closed. Each comes with the position after it."""
        prefixes = ["!", "@", f"~{State.DONE}#", f"~{State.SKIPPED}#"]
        if state:  # A job in any state may have a due time.
            prefixes = ["@", f"{'~' if state in CLOSED else '!'}{state}#"]
        first: int = position[0] if position else 0
        seen: dict[str, list[str]] = position[1] if position else {}  # by shard
        for at, prefix in enumerate(prefixes[first:], first):
            shards = [
                self._table.slots_backwards(partition, prefix, seen.get(str(shard)))
                for shard, partition in enumerate(self.shards.partitions)
            ]
            for item in heapq.merge(*shards, key=lambda item: item.slot, reverse=True):
                seen = seen | {str(shard_of(item.sk)): [item.slot, item.sk]}
                if state in (None, (slot := _slot(item)).state):
                    yield [at, seen], slot
            seen = {}

    def count_closed(self, state: State) -> int:
        where = JobItem.slot.startswith(f"~{state}#")
        return self._table.count_slots(self.shards.partitions, where)

    def _slots(self, where: Condition, limit: int | None = None) -> Iterator[Slot]:
        for partition in self.shards.partitions:
            yield from map(_slot, self._table.query(partition, where, by_slot=True, limit=limit))


def _slot(item: JobItem) -> Slot:
    parts = item.slot[1:].split("#")
    slot = partial(Slot, item.sk, has_overlap=_OVERLAP in parts)
    if item.slot[0] == "@":
        return slot(State(parts[1]), int(parts[2]), int(parts[0]), parts[3] == "1")
    cause, _, variant = parts[-1].partition(".") if "." in parts[-1] else ("", "", "")
    return slot(State(parts[0]), int(parts[1]), 0, False, _DUPLICATE in parts, cause, variant)

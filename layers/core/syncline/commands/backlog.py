"""Reads a strategy's open jobs for the health check, without reading a large backlog each time.

The backlog is counted once an hour. In between, a few jobs of each cause stand for the rest, and
only the jobs that got stuck since are read. If one of those few changes, it is counted again.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from syncline.base.exactjson import JsonObject
from syncline.jobs.model import STUCK, State
from syncline.store.queue import Slot
from syncline.store.store import Store

LONG_BLOCKED = 3600
EXAMPLES = 6
_CHECKPOINT = "backlog"
_WORTH_SAVING = 1000  # jobs that need not be read again
_RECOUNT_AFTER = 3600
_CLOCK_SLACK = 60  # a job is stored a moment after the time that it carries


@dataclass(frozen=True)
class OpenJobs:
    slots: list[Slot]
    unread: Counter[str] = field(default_factory=Counter)  # more stuck jobs, by their cause's id


def sample_open_jobs(store: Store, strategy: str, now: float) -> OpenJobs:
    saved = store.states.checkpoint(strategy, _CHECKPOINT)
    is_recent = saved and now - saved["at"] < _RECOUNT_AFTER
    if is_recent and (found := _since_last_count(store, strategy, saved)):
        return found
    slots = list(store.queue(strategy).open())
    backlog = _backlog(slots, int(now))
    if sum(backlog["unread"].values()) >= _WORTH_SAVING:
        store.states.save_checkpoint(strategy, _CHECKPOINT, backlog)
    elif saved:
        store.states.drop_checkpoints(strategy, _CHECKPOINT)
    return OpenJobs(slots)


def _backlog(slots: list[Slot], now: int) -> JsonObject:
    examples, unread = defaultdict[str, list[str]](list), Counter[str]()
    for slot in sorted(slots, key=lambda slot: (slot.since, slot.id)):
        if slot.state in STUCK and slot.since < _cutoff(slot.state, now):
            if not slot.cause or slot.has_duplicate or len(examples[slot.cause]) < EXAMPLES:
                examples[slot.cause].append(slot.id)
            else:
                unread[slot.cause] += 1
    return {"at": now, "examples": examples, "unread": unread}


def _since_last_count(store: Store, strategy: str, saved: JsonObject) -> OpenJobs | None:
    queue = store.queue(strategy)
    causes = {job_id: cause for cause, ids in saved["examples"].items() for job_id in ids}
    examples = queue.slots_of(causes)
    still = {one.id: one.cause for one in examples if one.since < _cutoff(one.state, saved["at"])}
    if still != causes or not STUCK.issuperset(one.state for one in examples):
        return None
    newer = [slot for state in STUCK for slot in queue.stuck(state, _cutoff(state, saved["at"]))]
    return OpenJobs([*examples, *newer, *queue.scheduled()], Counter(saved["unread"]))


def _cutoff(state: State, counted_at: int) -> int:
    """Jobs that got stuck from this time on are always read. Those before it are all concerns."""
    return counted_at - (LONG_BLOCKED if state is State.BLOCKED else _CLOCK_SLACK)

"""Groups jobs by cause. Counts come from the index, and only a few jobs of each cause are read."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from syncline.base.errors import UsageError
from syncline.base.excerpts import shorten
from syncline.base.redaction import redact
from syncline.commands.call import Call
from syncline.commands.paging import counted, page
from syncline.commands.result import Result
from syncline.commands.rows import CauseRow, MissingCodeRow
from syncline.jobs.causes import cause_of, missing_code
from syncline.jobs.model import STUCK, State
from syncline.store.jobs import Jobs, Stored
from syncline.store.queue import Slot
from syncline.store.store import Store

_EXAMPLES = 20
_READ_AT_A_TIME = 400
_MOST_RETRYING = 2000  # Their slots hold no cause, so each of them must be read.
_LONGEST_TEXT = 1000
_LONGEST_VALUE = 100


@dataclass(frozen=True)
class CauseGroup:
    """The jobs of one strategy that have one cause, oldest first."""

    strategy: str
    id: str
    slots: list[Slot]
    unread: int = 0  # how many more there are

    @property
    def count(self) -> int:
        return len(self.slots) + self.unread

    @property
    def state(self) -> State:
        return self.slots[0].state

    @property
    def command(self) -> str:
        """What to run once the cause is fixed. Jobs in the other states need a look first."""
        verb = "retry" if self.state in (State.FAILED, State.RETRY) else "jobs"
        return f"syncline {verb} {self.strategy} --cause {self.id}"

    def variants(self) -> list[tuple[str, int]]:
        """One job's id for each set of values, and how many jobs have it. Commonest first."""
        first = {slot.variant: slot.id for slot in reversed(self.slots)}
        counts = Counter(slot.variant for slot in self.slots)
        return [(first[variant], count) for variant, count in counts.most_common()]


def group_by_cause(
    store: Store, strategy: str, slots: Iterable[Slot], unread: Counter[str] | None = None
) -> list[CauseGroup]:
    """The largest group first. A job whose slot has no cause is read to find it."""
    by_id = {slot.id: slot for slot in slots}
    unfiled = [slot.id for slot in by_id.values() if not slot.cause]
    for job in (stored.job for stored in _read(store.jobs(strategy), unfiled)):
        if job.state is by_id[job.id].state:
            cause = cause_of(job)
            by_id[job.id] = replace(by_id[job.id], cause=cause.id, variant=cause.variant)
    grouped = defaultdict(list)
    for slot in sorted(by_id.values(), key=lambda slot: (slot.since, slot.id)):
        grouped[slot.cause].append(slot)
    unread = unread or Counter()
    groups = [
        CauseGroup(strategy, cause, found, unread[cause])
        for cause, found in grouped.items()
        if cause
    ]
    return sorted(groups, key=lambda group: (-group.count, group.id))


def describe(store: Store, group: CauseGroup, examples: int = _EXAMPLES) -> CauseRow | None:
    """Read a few of the group's jobs. Returns None if they have all moved on meanwhile."""
    variants = group.variants()
    ids = [name for name, _ in variants[:examples]] + [slot.id for slot in group.slots[:examples]]
    read = _read(store.jobs(group.strategy), list(dict.fromkeys(ids))[:examples])
    jobs = [stored.job for stored in read if stored.job.state is group.state]
    if not jobs:
        return None
    causes = [cause_of(job) for job in jobs]
    values = list(dict.fromkeys(value for cause in causes for value in cause.values))
    code = missing_code(jobs[0])
    return {
        "id": group.id,
        "state": group.state,
        "cause": shorten(redact(causes[0].text), _LONGEST_TEXT),
        "count": group.count,
        "numbers": sorted((job.number or job.id for job in jobs), key=lambda n: (len(n), n)),
        "values": [shorten(redact(value), _LONGEST_VALUE) for value in values[:examples]],
        "more_values": len(variants) > examples or len(values) > examples,
        "example": shorten(redact(jobs[0].error or ""), _LONGEST_TEXT),
        "since": group.slots[0].since,
        "table": code[0] if code else None,
        "next": group.command,
    }


def summary(row: CauseRow) -> str:
    """Such as `140 job(s): 物料…不存在 (M001, M007)`."""
    values = ", ".join(row["values"] + ["…"] * row["more_values"])
    return f"{row['count']} job(s): {shorten(row['cause'], 200)}" + (values and f" ({values})")


def causes(call: Call, state: State | None, cause: str | None) -> Result[CauseRow]:
    every, left_out = _groups(call, state)
    groups = [group for group in every if cause in (None, group.id)]

    def steps(done: int | None) -> Iterator[tuple[int, CauseRow | None]]:
        for at in range(done or 0, len(groups)):
            yield at + 1, describe(call.run.store, groups[at])

    result = page(call, steps)
    if not left_out or call.position:
        return result
    command = f"syncline jobs {call.run.name} --by-cause --state retry"
    return replace(result, message=f"{left_out} job(s) are being retried. See `{command}`.")


def slots_with_cause(call: Call, cause: str, state: State | None = None) -> list[Slot]:
    """Raises `UsageError` if no job has this cause, unless earlier pages dealt with them all."""
    groups, left_out = _groups(call, state)
    if left_out and not any(group.id == cause for group in groups):
        groups, _ = _groups(call, State.RETRY)
    slots = [slot for group in groups if group.id == cause for slot in group.slots]
    if not slots and not call.position:
        raise UsageError(
            f"No job of {call.run.name} has the cause {cause} now. "
            f"`syncline jobs {call.run.name} --by-cause` lists the ids of the causes."
        )
    return slots


def missing_codes(call: Call, strategy: str | None) -> Result[MissingCodeRow]:
    store, project = call.runtime.store, call.runtime.project
    chosen = [call.strategy] if strategy else project.strategies.values()
    found: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for name in (one.name for one in chosen if one.target):
        for group in group_by_cause(store, name, store.queue(name).stuck(State.BLOCKED)):
            if (row := describe(store, group, 3)) and row["table"]:
                counts = dict(group.variants())
                for stored in _read(store.jobs(name), list(counts)):
                    if code := missing_code(stored.job):
                        found[code][name] += counts[stored.job.id]
    rows = [
        MissingCodeRow(table=table, value=value, jobs=jobs.total(), strategies=sorted(jobs))
        for (table, value), jobs in sorted(found.items())
    ]
    return page(call, counted(lambda: rows))


def file_causes(store: Store, strategy: str, slots: Iterable[Slot], most: int = 2000) -> None:
    """Store again some jobs that an earlier release wrote, so that their slots have a cause."""
    jobs = store.jobs(strategy)
    unfiled = (slot.id for slot in slots if slot.state in STUCK and not slot.cause)
    for stored in _read(jobs, list(islice(unfiled, most))):
        jobs.put_if_unchanged(stored.job, stored)


def _groups(call: Call, state: State | None) -> tuple[list[CauseGroup], int]:
    """The groups, and the number of jobs being retried, if they were too many to include."""
    run = call.run
    run.require_target()
    if state not in (None, State.RETRY, *STUCK):
        raise UsageError(
            f"A job that is {state} has no cause. "
            "Leave out --state, or use failed, blocked, unknown, orphaned or retry."
        )
    slots = list(run.store.queue(run.name).open())
    retrying = sum(slot.state is State.RETRY for slot in slots)
    left_out = retrying if state is None and retrying > _MOST_RETRYING else 0
    states = {state} if state else STUCK if left_out else {*STUCK, State.RETRY}
    return group_by_cause(run.store, run.name, (s for s in slots if s.state in states)), left_out


def _read(jobs: Jobs, ids: Sequence[str]) -> Iterator[Stored]:
    for at in range(0, len(ids), _READ_AT_A_TIME):
        batch = ids[at : at + _READ_AT_A_TIME]
        found = jobs.get_many(batch)
        yield from (found[name] for name in batch if name in found)

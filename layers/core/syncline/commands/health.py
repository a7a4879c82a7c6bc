"""Finds concerns: problems that need a person. `status` shows them, and the alarms count them."""

from collections.abc import Iterator
from dataclasses import dataclass

from syncline.base.redaction import redact
from syncline.commands.backlog import EXAMPLES, LONG_BLOCKED
from syncline.commands.causes import CauseGroup, describe, group_by_cause, summary
from syncline.commands.lag import reasons_behind
from syncline.commands.snapshot import StrategySnapshot
from syncline.jobs.model import State
from syncline.stages.binding import unfinished_command
from syncline.stages.duplicates import duplicate_advice
from syncline.stages.exit_status import overlap_message
from syncline.stages.run import Runtime

# The most urgent first.
KINDS = ("held", "unknown", "failed", "unproved", "behind", "orphaned", "blocked")
_DUPLICATES_NAMED = 10
_CAUSES_NAMED = 3

_STUCK = {
    State.UNKNOWN: "may or may not be in the target. Look there, then `resolve` each.",
    State.FAILED: "have failed. Fix the cause, then `retry` them.",
    State.ORPHANED: "were delivered, and no longer match a record. `skip` or `resend` each.",
    State.BLOCKED: "have been blocked for over an hour. Supply what they are waiting for.",
}


@dataclass(frozen=True)
class Concern:
    strategy: str  # empty for a concern about a robot
    kind: str  # one of KINDS
    message: str  # names the command
    command: str
    causes: tuple[CauseGroup, ...] = ()  # of a concern about stuck jobs


@dataclass(frozen=True)
class Health:
    """The result of one check of all strategies."""

    began_at: float
    concerns: list[Concern]
    snapshots: dict[str, StrategySnapshot]  # of the strategies that could be read


def check_health(runtime: Runtime) -> Health:
    began_at, found, snapshots = runtime.clock.now(), [], {}
    for name, strategy in runtime.project.strategies.items():
        try:
            snapshot = StrategySnapshot(runtime, strategy, may_sample=True)
            found += concerns_of(snapshot)
            snapshots[name] = snapshot
        except Exception as error:  # An error in one strategy must not hide the others.
            found.append(_concern(name, "behind", f"It cannot be read: {error}", f"status {name}"))
    return Health(began_at, found, snapshots)


def failing_robots(runtime: Runtime) -> dict[str, str]:
    """The error of each chat robot that does not take its messages."""
    states, now = runtime.store.robots.get_many(runtime.project.alerts.entries), runtime.clock.now()
    return {name: one.error for name, one in states.items() if one.error and one.report_at <= now}


def robot_concern(robot: str, error: str) -> Concern:
    """It counts as `behind`, since an alarm of its own would cost every stack money."""
    why = f"The chat robot {robot} takes no messages, so its alerts wait: {error.rstrip('.')}."
    return _concern("", "behind", why, "alerts --test")


def concerns_of(snapshot: StrategySnapshot) -> list[Concern]:
    behind = (("behind", why, command) for why, command in reasons_behind(snapshot))
    found = [
        _concern(snapshot.name, *one)
        for one in (*_stops(snapshot), *_duplicates(snapshot), *_tasks(snapshot), *behind)
    ]
    return sorted([*found, *_stuck(snapshot)], key=lambda concern: KINDS.index(concern.kind))


def _stops(snapshot: StrategySnapshot) -> Iterator[tuple[str, str, str]]:
    name, progress = snapshot.name, snapshot.progress
    if progress.control.halted:
        yield "held", f"It has paused itself: {progress.control.paused}", f"resume {name}"
    if command := unfinished_command(name, progress):
        yield (
            "held",
            "A command was interrupted, and it cannot run until that is finished.",
            command,
        )
    elif original := progress.control.duplicate_of:
        advice = duplicate_advice(name, original, snapshot.runtime.project.strategies)
        yield "held", advice, f"rename {original} {name}"
    if progress.read.held:
        yield "held", progress.read.held, f"reconcile {name} --force"
    if progress.deliver.held:
        yield "held", progress.deliver.held, f"deliver {name} --force"
    for why in progress.read.unproved.values():
        yield "unproved", why, f"probe {name}"
    if progress.read.late:
        yield "behind", progress.read.late, f"probe {name}"


def _duplicates(snapshot: StrategySnapshot) -> Iterator[tuple[str, str, str]]:
    if message := overlap_message(snapshot.name, snapshot.open_jobs):
        yield "failed", message, f"trace {min(s.id for s in snapshot.open_jobs if s.has_overlap)}"
    ids = sorted(slot.id for slot in snapshot.open_jobs if slot.has_duplicate)[:_DUPLICATES_NAMED]
    for stored in snapshot.runtime.store.jobs(snapshot.name).get_many(ids).values():
        yield "failed", str(stored.job.duplicate), f"retry {snapshot.name} {stored.job.id}"


def _stuck(snapshot: StrategySnapshot) -> Iterator[Concern]:
    name, store = snapshot.name, snapshot.runtime.store
    for state, what in _STUCK.items():
        by = snapshot.now - LONG_BLOCKED if state is State.BLOCKED else float("inf")
        slots = [slot for slot in snapshot.open_jobs if slot.state is state and slot.since < by]
        if not slots:
            continue
        groups = group_by_cause(store, name, slots, snapshot.unread_jobs)
        count = sum(group.count for group in groups)
        rows = (describe(store, group, EXAMPLES) for group in groups[:_CAUSES_NAMED])
        lines = [summary(row) for row in rows if row]
        if others := len(groups[_CAUSES_NAMED:]):
            lines.append(f"{others} more cause(s): `syncline jobs {name} --by-cause`")
        command = f"syncline jobs {name} --state {state}"
        message = "\n  ".join([f"{count} job(s) {what} Run `{command}`.", *lines])
        yield Concern(name, state.value, message, command, tuple(groups))


def _tasks(snapshot: StrategySnapshot) -> Iterator[tuple[str, str, str]]:
    if count := snapshot.tasks["failed"]:
        why = f"{count} hook task(s) have failed; `runs` has the error. Fix the hook."
        yield "failed", why, f"retry {snapshot.name}"


def _concern(strategy: str, kind: str, why: str, command: str) -> Concern:
    command = f"syncline {command}"
    return Concern(
        strategy, kind, redact(why if command in why else f"{why} Run `{command}`."), command
    )

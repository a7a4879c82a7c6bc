"""What needs a person. `status` shows it, and the alarms count it."""

from collections.abc import Iterator
from dataclasses import dataclass

from syncline.base.redaction import redact
from syncline.commands.lag import reasons_behind
from syncline.commands.snapshot import StrategySnapshot
from syncline.jobs.model import State
from syncline.stages.run import Runtime

# The most pressing first.
KINDS = ("held", "unknown", "failed", "unproved", "behind", "orphaned", "blocked")
LONG_BLOCKED = 3600
_DUPLICATES_NAMED = 10

_STUCK = {
    State.UNKNOWN: "may or may not be in the target. Look there, then `resolve` each.",
    State.FAILED: "have failed. Mend the cause, then `retry` them.",
    State.ORPHANED: "were delivered, and no longer match a record. `skip` or `resend` each.",
    State.BLOCKED: "have been blocked for over an hour. Supply what they wait on.",
}


@dataclass(frozen=True)
class Concern:
    strategy: str
    kind: str  # one of KINDS
    message: str  # ends with the command
    command: str


def concerns(runtime: Runtime) -> list[Concern]:
    found = []
    for name, strategy in runtime.project.strategies.items():
        try:
            found += concerns_of(StrategySnapshot(runtime, strategy))
        except Exception as error:  # One strategy's fault must not hide the others'.
            found.append(_concern(name, "behind", f"It cannot be read: {error}", f"status {name}"))
    return found


def concerns_of(survey: StrategySnapshot) -> list[Concern]:
    behind = (("behind", why, command) for why, command in reasons_behind(survey))
    found = [
        _concern(survey.name, *one)
        for one in (*_stops(survey), *_duplicates(survey), *_stuck(survey), *behind)
    ]
    return sorted(found, key=lambda concern: KINDS.index(concern.kind))


def _stops(survey: StrategySnapshot) -> Iterator[tuple[str, str, str]]:
    name, progress = survey.name, survey.progress
    if progress.control.halted:
        yield "held", f"It has paused itself: {progress.control.paused}", f"resume {name}"
    if progress.read.dropping or progress.generate.dropping:
        yield "held", "It is half way through a fresh start.", f"rebind {name} --fresh"
    if progress.read.held:
        yield "held", progress.read.held, f"reconcile {name} --force"
    if progress.deliver.held:
        yield "held", progress.deliver.held, f"deliver {name} --force"
    for why in progress.read.unproved.values():
        yield "unproved", why, f"probe {name}"
    if progress.read.late:
        yield "behind", progress.read.late, f"probe {name}"


def _duplicates(survey: StrategySnapshot) -> Iterator[tuple[str, str, str]]:
    ids = sorted(slot.id for slot in survey.open_jobs if slot.has_duplicate)[:_DUPLICATES_NAMED]
    for stored in survey.runtime.store.jobs(survey.name).get_many(ids).values():
        yield "failed", str(stored.job.duplicate), f"retry {survey.name} {stored.job.id}"


def _stuck(survey: StrategySnapshot) -> Iterator[tuple[str, str, str]]:
    for state, what in _STUCK.items():
        by = survey.now - LONG_BLOCKED if state is State.BLOCKED else float("inf")
        if count := sum(slot.state is state and slot.since < by for slot in survey.open_jobs):
            yield state.value, f"{count} job(s) {what}", f"jobs {survey.name} --state {state}"
    if count := survey.tasks["failed"]:
        why = f"{count} hook task(s) have failed; `runs` has the error. Mend the hook."
        yield "failed", why, f"retry {survey.name}"


def _concern(strategy: str, kind: str, why: str, command: str) -> Concern:
    command = f"syncline {command}"
    return Concern(
        strategy, kind, redact(why if command in why else f"{why} Run `{command}`."), command
    )

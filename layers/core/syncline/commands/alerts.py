"""`alerts`: turns the health check's concerns into problems, and tells the robots of them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from syncline.alerts.notifier import Delivery, Notifier
from syncline.base.errors import UsageError
from syncline.base.redaction import redact
from syncline.commands.backlog import EXAMPLES
from syncline.commands.call import Call
from syncline.commands.causes import CauseGroup, describe, group_by_cause
from syncline.commands.health import KINDS, Concern, Health, check_health, failing_robots
from syncline.commands.result import Result
from syncline.commands.rows import AlertRow
from syncline.domain.alerts import ALARM, ROBOT, Problem, RobotState
from syncline.jobs.model import ACTIVE, State
from syncline.stages.run import Runtime

_JOBS = "jobs"
_NO_ROBOTS = "There is no robot. Add one to layers/config/alerts.yaml."


def alerts(call: Call, *, test: bool) -> Result[AlertRow]:
    runtime = call.runtime
    if not (names := runtime.project.alerts.entries):
        if test:
            raise UsageError(_NO_ROBOTS)
        return Result(message=_NO_ROBOTS)
    if test:
        deliveries = [_notifier(runtime).test(name) for name in names]
    else:
        deliveries = send_alerts(runtime, check_health(runtime))
    rows = [
        AlertRow(robot=one.robot, sent=one.sent, waiting=one.waiting, error=redact(one.error))
        for one in deliveries
    ]
    notes = [f"Another check is sending to {one.robot}." for one in deliveries if one.is_busy]
    if any(one.waiting for one in deliveries):
        notes.append("What is waiting is kept, and goes with the next check.")
    failed = any(one.error for one in deliveries)
    if failed:
        notes.append("Check the failing robot's `url` and `secret`, and its security settings.")
    return Result(rows, "\n".join(notes) or None, int(failed))


def send_alerts(runtime: Runtime, health: Health) -> list[Delivery]:
    """Send what is due. If a robot starts or stops failing meanwhile, the others are told."""
    if not (names := runtime.project.alerts.entries):
        return []
    notifier, observer = _notifier(runtime), _Observer(runtime, health)
    failing = failing_robots(runtime)
    first = [notifier.notify(name, partial(observer.update, name, failing)) for name in names]
    if (now_failing := failing_robots(runtime)).keys() == failing.keys():
        return first
    deliveries = []
    for one in first:
        observe = partial(observer.update, one.robot, now_failing)
        again = notifier.notify(one.robot, observe, may_send=not one.error)
        deliveries.append(replace(again, sent=one.sent + again.sent))
    return deliveries


def _notifier(runtime: Runtime) -> Notifier:
    project = runtime.project
    return Notifier(
        project.alerts, runtime.secrets, runtime.store.robots, runtime.clock, project.environment
    )


class _Observer:
    """Applies one health check to the robots' states."""

    def __init__(self, runtime: Runtime, health: Health) -> None:
        self._runtime, self._health = runtime, health
        self._groups: dict[str, CauseGroup] = {}
        self._described: dict[str, Problem] = {}
        self._unsettled: dict[str, set[str]] = {}
        urgent_first = sorted(health.concerns, key=lambda concern: KINDS.index(concern.kind))
        self._problems = [one for concern in urgent_first for one in self._problems_of(concern)]
        self._problems += self._missing_codes()

    def update(self, robot: str, failing: dict[str, str], state: RobotState) -> None:
        began_at_ms, now = int(self._health.began_at * 1000), int(self._runtime.clock.now())
        if began_at_ms < state.observed_at_ms:  # A later check has overtaken this one.
            return
        state.observed_at_ms = began_at_ms
        state.forget(
            key
            for key, incident in state.incidents.items()
            if incident.told_at and not self._is_for(robot, incident.problem)
        )
        others = [
            Problem(f"{ROBOT} {name}", ROBOT, ROBOT, name, "syncline alerts --test", error=error)
            for name, error in failing.items()
        ]
        seen = {one.key: one for one in (*others, *self._problems) if self._is_for(robot, one)}
        for problem in seen.values():
            state.see(problem, now, self._describe)
        state.end_others(seen, now, self._may_persist)

    def _is_for(self, robot: str, problem: Problem) -> bool:
        project, subject = self._runtime.project, problem.subject
        if problem.kind == ROBOT:
            return subject != robot and subject in project.alerts.entries
        is_chosen = subject in project.strategies and project.alerts.covers(robot, subject)
        return is_chosen or problem.kind == ALARM

    def _problems_of(self, concern: Concern) -> Iterator[Problem]:
        name, kind = concern.strategy, concern.kind
        yield from map(self._problem_of_jobs, concern.causes)
        _, verb, *arguments = concern.command.split()
        # A concern about one job is covered by that job's cause.
        if verb != _JOBS and not (verb == "retry" and len(arguments) > 1):
            text = concern.message.removesuffix(f" Run `{concern.command}`.")
            error = redact(self._last_error(name, verb) or "") if kind == "behind" else ""
            yield Problem(f"{name} {kind} {verb}", kind, verb, name, concern.command, text, error)

    def _missing_codes(self) -> Iterator[Problem]:
        """Only a person can add a code, so it is told before its jobs become a concern."""
        store = self._runtime.store
        for name, snapshot in self._health.snapshots.items():
            blocked = (slot for slot in snapshot.open_jobs if slot.state is State.BLOCKED)
            for group in group_by_cause(store, name, blocked):
                if _key(name, group.id) not in self._groups:
                    row = describe(store, group, 1)
                    if row and row["table"]:
                        yield self._problem_of_jobs(group)

    def _problem_of_jobs(self, group: CauseGroup) -> Problem:
        name, kind = group.strategy, group.state.value
        key, ids = _key(name, group.id), [slot.id for slot in group.slots[:EXAMPLES]]
        self._groups[key] = group
        return Problem(key, kind, _JOBS, name, group.command, count=group.count, job_ids=ids)

    def _last_error(self, strategy: str, stage: str) -> str | None:
        if (snapshot := self._health.snapshots.get(strategy)) is None:
            return None
        return snapshot.errors.get(stage)

    def _describe(self, problem: Problem) -> Problem:
        """Add the cause and the examples, for which a few jobs are read."""
        key = problem.key
        if key in self._groups and key not in self._described:
            row = describe(self._runtime.store, self._groups[key], EXAMPLES)
            self._described[key] = problem
            if row:
                self._described[key] = replace(
                    problem, text=row["cause"], numbers=row["numbers"], values=row["values"]
                )
        return self._described.get(key, problem)

    def _may_persist(self, problem: Problem) -> bool:
        """Whether a problem that is not seen now may still be there, so that it has not ended."""
        name = problem.subject
        if problem.kind == ROBOT or name not in self._runtime.project.strategies:
            return False
        if (snapshot := self._health.snapshots.get(name)) is None:
            return True
        if problem.topic != _JOBS:
            is_unwatched = not snapshot.is_scheduled or bool(snapshot.changed_binding)
            return problem.kind == "behind" and problem.topic != "status" and is_unwatched
        # Its jobs are being tried again, or others have been blocked by it for less than an hour.
        if name not in self._unsettled:
            self._unsettled[name] = {
                slot.id if slot.state in ACTIVE else _key(name, slot.cause)
                for slot in snapshot.open_jobs
            }
        return not self._unsettled[name].isdisjoint([problem.key, *problem.job_ids])


def _key(strategy: str, cause: str) -> str:
    return f"{strategy} {cause}"

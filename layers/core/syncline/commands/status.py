"""`status`: how each strategy is doing, and the command that comes next."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from syncline.commands.call import Call
from syncline.commands.health import concerns_of
from syncline.commands.paging import Step, page
from syncline.commands.result import Result
from syncline.commands.rows import StatusRow
from syncline.commands.snapshot import StrategySnapshot
from syncline.domain import due
from syncline.domain.schedule import first_due
from syncline.jobs.model import ACTIVE, CLOSED, State


def status(call: Call, name: str | None) -> Result[StatusRow]:
    everyone = list(call.runtime.project.strategies.values())
    chosen = [call.strategy] if name else everyone

    def steps(done: int | None) -> Iterator[Step[StatusRow]]:
        for at in range(done or 0, len(chosen)):
            yield at + 1, _row(StrategySnapshot(call.runtime, chosen[at]))

    result = page(call, steps)
    if call.runtime.is_scheduled or result.continuation:
        return result
    return replace(result, message="The stack's Schedule is DISABLED, so nothing runs by itself.")


def _row(survey: StrategySnapshot) -> StatusRow:
    strategy, own, read = survey.strategy, survey.progress, survey.feeder.read
    states, concerns = survey.runtime.store.states, concerns_of(survey)
    last = next(iter(states.runs(survey.name, 1)), {})
    held = [concern.message for concern in concerns if concern.kind == "held"]
    errors = own.read.errors | {"generate": own.generate.error, "deliver": own.deliver.error}
    return {
        "strategy": survey.name,
        "type": strategy.type,
        "enabled": strategy.enabled,
        "timezone": strategy.timezone,
        "watermark": read.watermark,
        "records": read.records,
        "set_aside": states.count_aside(strategy.mirror),
        "lag": None if read.watermark is None else max(int(survey.now) - read.watermark, 0),
        "last_run": last.get("started"),
        "last_outcome": last.get("outcome"),
        "next_run": _next_run(survey),
        "jobs": _jobs(survey),
        "tasks": survey.tasks,
        "running": any(
            stage.is_held(survey.now) for stage in (own.read, own.generate, own.deliver)
        ),
        "throttled": bool(own.read.slowdown or own.deliver.slowdown),
        "paused": bool(own.control.paused),
        "held": bool(held or survey.changed_binding),
        "binding": survey.changed_binding,
        "errors": {stage: error for stage, error in errors.items() if error},
        "concerns": [{"kind": concern.kind, "message": concern.message} for concern in concerns],
        "next": concerns[0].command if concerns else _routine_step(survey),
    }


def _jobs(survey: StrategySnapshot) -> dict[str, int]:
    counts = Counter(slot.state for slot in survey.open_jobs)
    if survey.strategy.target:
        queue = survey.runtime.store.queue(survey.name)
        counts.update({state: queue.count_closed(state) for state in CLOSED})
    return {state.value: counts[state] for state in State if counts[state]}


def _next_run(survey: StrategySnapshot) -> int | None:
    """A run that is overdue comes with the next tick."""
    strategy, progress = survey.strategy, survey.progress
    if not survey.is_scheduled or strategy.schedule is None:
        return None
    if strategy.source.mirror or not (progress.read.pulled_at or progress.control.scheduled_since):
        return first_due(strategy.schedule, strategy.zone, survey.now)
    return int(max(due.next_pull(strategy, progress, survey.now) or 0, survey.now))


def _routine_step(survey: StrategySnapshot) -> str | None:
    """What comes next where nothing is a concern yet."""
    name, feeder, read = survey.name, survey.strategy.mirror, survey.feeder.read
    states = {slot.state for slot in survey.open_jobs}
    unbuilt = survey.strategy.target and read.journal > survey.progress.generate.cursor
    steps = [
        (survey.changed_binding, f"rebind {name}"),
        (read.loaded_at is None and read.watermark is None, f"backfill {feeder}"),
        (survey.progress.control.paused, f"resume {name}"),
        (read.watermark is None or "pull" in read.errors, f"pull {feeder}"),
        (unbuilt, f"generate {name}"),
        (states & ACTIVE or survey.tasks["waiting"], f"deliver {name}"),
        (State.BLOCKED in states, f"jobs {name} --state blocked"),
    ]
    return next((f"syncline {command}" for applies, command in steps if applies), None)

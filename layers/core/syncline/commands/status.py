"""`strategies` lists the strategies. `status` shows how each is doing, and what to do next."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from syncline.commands.call import Call
from syncline.commands.control import latest_runs
from syncline.commands.health import concerns_of, failing_robots, robot_concern
from syncline.commands.paging import Step, page
from syncline.commands.result import Result
from syncline.commands.rows import OutlineRow, StatusRow
from syncline.commands.snapshot import StrategySnapshot
from syncline.domain import due
from syncline.domain.schedule import first_due
from syncline.jobs.model import ACTIVE, CLOSED, State


def strategies(call: Call) -> Result[OutlineRow]:
    known = call.runtime.project.strategies
    progress = call.runtime.store.states.progress_of(set(known))
    rows = [
        OutlineRow(
            strategy=name,
            source=one.source.connection or one.mirror,
            target=one.target.connection if one.target else None,
            schedule=one.schedule,
            timezone=one.timezone,
            enabled=one.enabled,
            paused=bool(progress[name].control.paused),
        )
        for name, one in known.items()
    ]
    return Result(rows)


def status(call: Call, name: str | None, runs: int | None) -> Result[StatusRow]:
    chosen = [call.strategy] if name else list(call.runtime.project.strategies.values())
    robots = failing_robots(call.runtime)

    def steps(done: int | None) -> Iterator[Step[StatusRow]]:
        for at in range(done or 0, len(chosen)):
            row = _row(StrategySnapshot(call.runtime, chosen[at]), robots)
            if runs is not None:
                row["runs"] = latest_runs(call, chosen[at], runs)
            yield at + 1, row

    result = page(call, steps)
    if call.runtime.is_scheduled or result.continuation:
        return result
    return replace(result, message="The stack's Schedule is DISABLED, so nothing runs by itself.")


def _row(snapshot: StrategySnapshot, robots: dict[str, str]) -> StatusRow:
    strategy, own, read = snapshot.strategy, snapshot.progress, snapshot.upstream.read
    states, concerns = snapshot.runtime.store.states, concerns_of(snapshot)
    last = next(iter(states.runs(snapshot.name, 1)), {})
    held = [concern.message for concern in concerns if concern.kind == "held"]
    covers = snapshot.runtime.project.alerts.covers
    concerns += [robot_concern(*one) for one in robots.items() if covers(one[0], snapshot.name)]
    return {
        "strategy": snapshot.name,
        "type": strategy.type,
        "enabled": strategy.enabled,
        "timezone": strategy.timezone,
        "watermark": read.watermark,
        "records": read.records,
        "set_aside": states.count_aside(strategy.mirror),
        "lag": None if read.watermark is None else max(int(snapshot.now) - read.watermark, 0),
        "last_run": last.get("started"),
        "last_outcome": last.get("outcome"),
        "next_run": _next_run(snapshot),
        "jobs": _jobs(snapshot),
        "tasks": snapshot.tasks,
        "running": any(
            stage.is_held(snapshot.now) for stage in (own.read, own.generate, own.deliver)
        ),
        "throttled": bool(own.read.slowdown or own.deliver.slowdown),
        "paused": bool(own.control.paused),
        "held": bool(held or snapshot.changed_binding),
        "binding": snapshot.changed_binding,
        "errors": snapshot.errors,
        "concerns": [
            {"kind": c.kind, "message": c.message, "command": c.command} for c in concerns
        ],
        "next": concerns[0].command if concerns else _routine_step(snapshot),
    }


def _jobs(snapshot: StrategySnapshot) -> dict[str, int]:
    counts = Counter(slot.state for slot in snapshot.open_jobs)
    if snapshot.strategy.target:
        queue = snapshot.runtime.store.queue(snapshot.name)
        counts.update({state: queue.count_closed(state) for state in CLOSED})
    return {state.value: counts[state] for state in State if counts[state]}


def _next_run(snapshot: StrategySnapshot) -> int | None:
    """The time of the next scheduled run. An overdue run starts with the next tick."""
    strategy, progress = snapshot.strategy, snapshot.progress
    if not snapshot.is_scheduled or strategy.schedule is None:
        return None
    if strategy.source.mirror or not (progress.read.pulled_at or progress.control.scheduled_since):
        return first_due(strategy.schedule, strategy.zone, snapshot.now)
    return int(max(due.next_pull(strategy, progress, snapshot.now) or 0, snapshot.now))


def _routine_step(snapshot: StrategySnapshot) -> str | None:
    """The next command for a strategy that has no concern."""
    name, upstream, read = snapshot.name, snapshot.strategy.mirror, snapshot.upstream.read
    states = {slot.state for slot in snapshot.open_jobs}
    unbuilt = snapshot.strategy.target and read.journal > snapshot.progress.generate.cursor
    steps = [
        (snapshot.changed_binding, f"rebind {name}"),
        (read.loaded_at is None and read.watermark is None, f"backfill {upstream}"),
        (snapshot.progress.control.paused, f"resume {name}"),
        (read.watermark is None or "pull" in read.errors, f"pull {upstream}"),
        (unbuilt, f"generate {name}"),
        (states & ACTIVE or snapshot.tasks["waiting"], f"deliver {name}"),
        (State.BLOCKED in states, f"jobs {name} --state blocked"),
    ]
    return next((f"syncline {command}" for applies, command in steps if applies), None)

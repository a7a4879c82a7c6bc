"""Finds the reasons why a strategy is behind its schedule, each with the command to run."""

from collections.abc import Iterator
from typing import TypeAlias

from syncline.base.times import format_time
from syncline.commands.snapshot import StrategySnapshot
from syncline.domain.due import next_reconcile
from syncline.domain.schedule import first_due
from syncline.jobs.model import ACTIVE
from syncline.stages.scheduler import SCHEDULED

Reason: TypeAlias = tuple[str, str]

GRACE = 15 * 60
RECONCILE_GRACE = 2 * 3600
STALLED_RUNS = 3
JOBS_GRACE = 30 * 60  # the default retries are over in half of this


def reasons_behind(snapshot: StrategySnapshot) -> Iterator[Reason]:
    if not snapshot.is_scheduled:
        return
    if snapshot.changed_binding:
        advice = "If it is another system, add --fresh."
        yield f"{snapshot.changed_binding} {advice}", f"rebind {snapshot.name}"
        return
    yield from _stalled(snapshot)
    if not snapshot.strategy.source.mirror:
        yield from _pull(snapshot)
        yield from _reconcile(snapshot)
    if snapshot.strategy.target:
        yield from _generate(snapshot)
    yield from _deliver(snapshot)


def _stalled(snapshot: StrategySnapshot) -> Iterator[Reason]:
    for stage in SCHEDULED:
        runs = [run for run in snapshot.runs(snapshot.name) if run["stage"] == stage][:STALLED_RUNS]
        if len(runs) == STALLED_RUNS and all(run.get("stalled") for run in runs):
            why = (
                f"Its last {STALLED_RUNS} {stage} runs each ran out of time before they made any "
                "progress. One step takes too long: check `page_size`, `rate` and any hooks."
            )
            yield why, f"{stage} {snapshot.name}"


def _pull(snapshot: StrategySnapshot) -> Iterator[Reason]:
    read, strategy = snapshot.progress.read, snapshot.strategy
    since = _latest(snapshot, read.caught_up_at)
    if strategy.schedule is None or not since:
        return
    due = first_due(strategy.schedule, strategy.zone, since)
    if snapshot.now - due > GRACE:
        cause = read.errors.get("pull") or ("The source throttles it." if read.slowdown else "")
        why = f"No pull has finished since one was due at {format_time(due, strategy.zone)}."
        yield f"{why} {cause}".strip(), f"pull {snapshot.name}"


def _reconcile(snapshot: StrategySnapshot) -> Iterator[Reason]:
    read, strategy, command = (
        snapshot.progress.read,
        snapshot.strategy,
        f"reconcile {snapshot.name}",
    )
    if error := read.errors.get("reconcile"):
        waited = snapshot.now - _latest(snapshot, read.reconciled_at)
        if waited > RECONCILE_GRACE or _keeps_failing(snapshot, "reconcile"):
            yield f"Its reconcile keeps failing, so deletes do not arrive. {error}", command
        return
    due = next_reconcile(strategy.reconcile.schedule, strategy.zone, snapshot.progress)
    if due is not None and snapshot.now - _latest(snapshot, due) > RECONCILE_GRACE:
        yield f"A reconcile has been due since {format_time(due, strategy.zone)}.", command


def _generate(snapshot: StrategySnapshot) -> Iterator[Reason]:
    state, strategy, command = (
        snapshot.progress.generate,
        snapshot.strategy,
        f"generate {snapshot.name}",
    )
    if state.error and _keeps_failing(snapshot, "generate"):
        yield f"Its jobs cannot be built. {state.error}", command
        return
    since = _latest(snapshot, state.ran_at)
    if snapshot.upstream.read.journal <= state.cursor or snapshot.now - since <= GRACE:
        return
    due = _changed_after(snapshot, since)
    if strategy.source.mirror and strategy.schedule:
        due = first_due(strategy.schedule, strategy.zone, due)
    if snapshot.now - due > GRACE:
        yield "Records have changed in the mirror, and no job has been built for them.", command


def _deliver(snapshot: StrategySnapshot) -> Iterator[Reason]:
    state, command = snapshot.progress.deliver, f"deliver {snapshot.name}"
    long_ago = snapshot.now - JOBS_GRACE
    if _latest(snapshot, 0) > long_ago:
        return
    # Updates that the guard holds are reported as `held`.
    waiting = [slot for slot in snapshot.open_jobs if not (state.held and slot.is_update)]
    if late := [slot.since for slot in waiting if slot.state in ACTIVE and slot.since < long_ago]:
        oldest = format_time(min(late), snapshot.strategy.zone)
        why = f"{len(late)} job(s) are still to be sent, the oldest since {oldest}."
        yield f"{why} {state.error or ''}".strip(), command
    elif snapshot.tasks["waiting"] and snapshot.runtime.store.tasks(snapshot.name).has_due(
        long_ago
    ):
        yield "Deferred hook work has been due for over 30 minutes.", command


def _latest(snapshot: StrategySnapshot, moment: float | None) -> float:
    """`moment`, or the time when the strategy was first scheduled or resumed, if that is later."""
    return max(moment or 0, snapshot.progress.control.scheduled_since or 0)


def _keeps_failing(snapshot: StrategySnapshot, stage: str) -> bool:
    outcomes = [run["outcome"] for run in snapshot.runs(snapshot.name) if run["stage"] == stage]
    return [one for one in outcomes if one != "unfinished"][:2] == ["failed", "failed"]


def _changed_after(snapshot: StrategySnapshot, since: float) -> float:
    """When the mirror first changed after `since`. The journal has no times, but runs do."""
    ends = [
        run["started"] + float(run["seconds"])
        for run in snapshot.runs(snapshot.strategy.mirror)
        if any(run.get(figure) for figure in ("created", "updated", "deleted"))
    ]
    unrecorded = snapshot.now if snapshot.upstream.read.is_held(snapshot.now) else since
    return min((end for end in ends if end > since), default=unrecorded)

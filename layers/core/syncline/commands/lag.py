"""Whether a strategy is behind its own schedule. Each test gives why, and what to run."""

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


def reasons_behind(survey: StrategySnapshot) -> Iterator[Reason]:
    if not survey.is_scheduled:
        return
    if survey.changed_binding:
        advice = "If it is another system, add --fresh."
        yield f"{survey.changed_binding} {advice}", f"rebind {survey.name}"
        return
    yield from _stalled(survey)
    if not survey.strategy.source.mirror:
        yield from _pull(survey)
        yield from _reconcile(survey)
    if survey.strategy.target:
        yield from _generate(survey)
    yield from _deliver(survey)


def _stalled(survey: StrategySnapshot) -> Iterator[Reason]:
    for stage in SCHEDULED:
        runs = [run for run in survey.runs(survey.name) if run["stage"] == stage][:STALLED_RUNS]
        if len(runs) == STALLED_RUNS and all(run.get("stalled") for run in runs):
            why = (
                f"Its last {STALLED_RUNS} {stage} runs each ran out of time before they made any "
                "progress. One step takes too long: check `page_size`, `rate` and any hooks."
            )
            yield why, f"{stage} {survey.name}"


def _pull(survey: StrategySnapshot) -> Iterator[Reason]:
    read, strategy = survey.progress.read, survey.strategy
    since = _latest(survey, read.caught_up_at)
    if strategy.schedule is None or not since:
        return
    due = first_due(strategy.schedule, strategy.zone, since)
    if survey.now - due > GRACE:
        cause = read.errors.get("pull") or ("The source throttles it." if read.slowdown else "")
        why = f"No pull has finished since one was due at {format_time(due, strategy.zone)}."
        yield f"{why} {cause}".strip(), f"pull {survey.name}"


def _reconcile(survey: StrategySnapshot) -> Iterator[Reason]:
    read, strategy, command = survey.progress.read, survey.strategy, f"reconcile {survey.name}"
    if error := read.errors.get("reconcile"):
        waited = survey.now - _latest(survey, read.reconciled_at)
        if waited > RECONCILE_GRACE or _keeps_failing(survey, "reconcile"):
            yield f"Its reconcile keeps failing, so deletes do not arrive. {error}", command
        return
    due = next_reconcile(strategy.reconcile.schedule, strategy.zone, survey.progress)
    if due is not None and survey.now - _latest(survey, due) > RECONCILE_GRACE:
        yield f"A reconcile has been due since {format_time(due, strategy.zone)}.", command


def _generate(survey: StrategySnapshot) -> Iterator[Reason]:
    state, strategy, command = survey.progress.generate, survey.strategy, f"generate {survey.name}"
    if state.error and _keeps_failing(survey, "generate"):
        yield f"Its jobs cannot be built. {state.error}", command
        return
    since = _latest(survey, state.ran_at)
    if survey.feeder.read.journal <= state.cursor or survey.now - since <= GRACE:
        return
    due = _changed_after(survey, since)
    if strategy.source.mirror and strategy.schedule:
        due = first_due(strategy.schedule, strategy.zone, due)
    if survey.now - due > GRACE:
        yield "Records have changed in the mirror, and no job has been built for them.", command


def _deliver(survey: StrategySnapshot) -> Iterator[Reason]:
    state, command = survey.progress.deliver, f"deliver {survey.name}"
    long_ago = survey.now - JOBS_GRACE
    if _latest(survey, 0) > long_ago:
        return
    # Updates that the guard holds are told of as that.
    waiting = [slot for slot in survey.open_jobs if not (state.held and slot.is_update)]
    if late := [slot.since for slot in waiting if slot.state in ACTIVE and slot.since < long_ago]:
        oldest = format_time(min(late), survey.strategy.zone)
        why = f"{len(late)} job(s) are still to be sent, the oldest since {oldest}."
        yield f"{why} {state.error or ''}".strip(), command
    elif survey.tasks["waiting"] and survey.runtime.store.tasks(survey.name).has_due(long_ago):
        yield "Deferred hook work has long been due.", command


def _latest(survey: StrategySnapshot, moment: float | None) -> float:
    """Time before the schedule took the strategy up, or before `resume`, does not count."""
    return max(moment or 0, survey.progress.control.scheduled_since or 0)


def _keeps_failing(survey: StrategySnapshot, stage: str) -> bool:
    outcomes = [run["outcome"] for run in survey.runs(survey.name) if run["stage"] == stage]
    return [one for one in outcomes if one != "unfinished"][:2] == ["failed", "failed"]


def _changed_after(survey: StrategySnapshot, since: float) -> float:
    """When the mirror first changed after `since`. The journal has no times, but runs do."""
    ends = [
        run["started"] + float(run["seconds"])
        for run in survey.runs(survey.strategy.mirror)
        if any(run.get(figure) for figure in ("created", "updated", "deleted"))
    ]
    unrecorded = survey.now if survey.feeder.read.is_held(survey.now) else since
    return min((end for end in ends if end > since), default=unrecorded)

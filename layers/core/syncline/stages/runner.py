"""Runs a stage, and turns however it ended into a summary."""

import importlib
import traceback
from contextlib import closing, suppress
from dataclasses import dataclass
from enum import StrEnum

from syncline.base.errors import DeadlineExceededError, SynclineError, UsageError
from syncline.base.exactjson import JsonObject
from syncline.base.redaction import redact
from syncline.stages.binding import check_bindings
from syncline.stages.run import HeldError, Options, Run, Runtime
from syncline.store.leases import LeaseBusyError

# By name, so that a pull does not pay for importing what delivers.
STAGES = {
    "pull": "syncline.stages.pull.pull",
    "backfill": "syncline.stages.pull.backfill",
    "reconcile": "syncline.stages.pull.reconcile",
    "generate": "syncline.stages.generate.generate",
    "deliver": "syncline.stages.deliver.deliver",
}
_READING = ("pull", "backfill", "reconcile")
_FAULTS_TOLD = 3
OWN_FAULT = "A fault in syncline itself"


class RunOutcome(StrEnum):
    DONE = "done"
    UNFINISHED = "unfinished"  # it met its deadline; the same call goes on from there
    BUSY = "busy"
    PAUSED = "paused"
    HELD = "held"
    FAILED = "failed"


@dataclass(frozen=True)
class Summary:
    strategy: str
    stage: str
    run: str
    started: int
    seconds: float
    outcome: RunOutcome
    message: str | None
    figures: JsonObject

    @property
    def exit_status(self) -> int:
        return int(self.outcome in (RunOutcome.HELD, RunOutcome.FAILED))

    def as_json(self) -> JsonObject:
        return {key: value for key, value in vars(self).items() if key != "figures"} | self.figures


def run_stage(runtime: Runtime, stage: str, strategy: str, options: Options) -> Summary:
    """Raises only `UsageError`. Every other fault is in the summary, and in the stored runs."""
    with closing(Run(runtime, runtime.project.strategy(strategy), stage, options)) as run:
        _check_usage(run)
        started = run.clock.now()
        outcome, message = _ending(run)
    seconds = round(run.clock.now() - started, 2)
    figures = dict(run.report.counts) | run.report.details
    summary = Summary(
        run.name, stage, run.id, int(started), seconds, outcome, redact(message), redact(figures)
    )
    write = run.log.error if summary.exit_status else run.log.info
    write(f"{stage} {outcome}", summary=summary.as_json())
    if outcome not in (RunOutcome.BUSY, RunOutcome.PAUSED):
        with suppress(SynclineError):  # The log has it, and the work itself is safe.
            run.store.states.add_run(run.name, summary.as_json())
    return summary


def _check_usage(run: Run) -> None:
    if run.stage in _READING and run.strategy.source.mirror:
        feeder = run.strategy.mirror
        raise UsageError(
            f"{run.name} is fed by the mirror of {feeder}. Run `syncline {run.stage} {feeder}`."
        )
    if run.stage == "generate":
        run.target_spec  # noqa: B018 (raises for QUERY_ONLY)
    for point in run.strategy.hooks:
        run.hooks(point)


def _ending(run: Run) -> tuple[RunOutcome, str | None]:
    try:
        progress = run.store.states.progress(run.name)
        # A full load is what people pause the schedule for.
        if (why := progress.control.paused) and run.stage != "backfill":
            ending = RunOutcome.HELD if progress.control.halted else RunOutcome.PAUSED
            return ending, f"{run.name} is paused: {why} Run `syncline resume {run.name}`."
        check_bindings(run, progress)
        message = getattr(importlib.import_module(STAGES[run.stage]), run.stage)(run)
    except UsageError:
        raise
    except DeadlineExceededError as error:
        return RunOutcome.UNFINISHED, _trouble(run) or str(error)
    except LeaseBusyError as error:
        return RunOutcome.BUSY, str(error)
    except HeldError as error:
        return RunOutcome.HELD, str(error)
    except SynclineError as error:
        return RunOutcome.FAILED, str(error)
    except Exception as error:
        run.log.error(OWN_FAULT, traceback=traceback.format_exc())
        return RunOutcome.FAILED, f"{OWN_FAULT}: {error!r}. The log has the traceback."
    return (
        (RunOutcome.FAILED, trouble) if (trouble := _trouble(run)) else (RunOutcome.DONE, message)
    )


def _trouble(run: Run) -> str:
    untold = len(run.report.faults) - _FAULTS_TOLD
    rest = [f"…and {untold} more."] if untold > 0 else []
    return "\n".join([*run.report.faults[:_FAULTS_TOLD], *rest, *run.report.stuck])

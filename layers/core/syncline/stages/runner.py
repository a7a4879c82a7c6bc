"""Runs one stage, and turns its result or its error into a summary."""

import traceback
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from enum import StrEnum

from syncline.base.errors import DeadlineExceededError, SynclineError, UsageError
from syncline.base.exactjson import JsonObject
from syncline.base.redaction import redact
from syncline.hooks.importing import project_line
from syncline.stages.run import HeldError, Options, Run, RunReport, Runtime
from syncline.store.leases import LeaseBusyError

_READING = ("pull", "backfill", "reconcile")
_ERRORS_SHOWN = 3


class RunOutcome(StrEnum):
    DONE = "done"
    UNFINISHED = "unfinished"  # it reached its deadline, and the same call continues it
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
    metrics: JsonObject
    crashed: bool = False  # it failed because of a bug in syncline

    @property
    def exit_status(self) -> int:
        return int(self.outcome in (RunOutcome.HELD, RunOutcome.FAILED))

    def as_json(self) -> JsonObject:
        keys = ("strategy", "stage", "run", "started", "seconds", "outcome", "message")
        return {key: getattr(self, key) for key in keys} | self.metrics


def run_stage(runtime: Runtime, stage: str, strategy: str, options: Options) -> Summary:
    """Run a stage and store its summary. Raises only `UsageError`."""
    with closing(Run(runtime, runtime.project.strategy(strategy), stage, options)) as run:
        _check_usage(run)
        started, crashed = run.clock.now(), False
        try:
            outcome, message = _execute(run)
        except UsageError:
            raise
        except Exception as error:
            where = project_line(error) or "syncline itself"
            run.log.error(f"A fault in {where}", traceback=traceback.format_exc())
            outcome, crashed = RunOutcome.FAILED, True
            message = f"A fault in {where}: {error!r}. The log has the traceback."
    seconds = round(run.clock.now() - started, 2)
    metrics = redact(dict(run.report.counts) | run.report.details)
    summary = Summary(
        run.name, stage, run.id, int(started), seconds, outcome, redact(message), metrics, crashed
    )
    write = run.log.error if summary.exit_status else run.log.info
    write(f"{stage} {outcome}", summary=summary.as_json())
    if outcome not in (RunOutcome.BUSY, RunOutcome.PAUSED):
        with suppress(SynclineError):  # The log has the summary, and the work itself is stored.
            run.store.states.add_run(run.name, summary.as_json())
    return summary


def _entry_function(stage: str) -> Callable[[Run], str | None]:
    """Import one stage only, so that a pull does not load the code that delivers."""
    match stage:
        case "pull":
            from syncline.stages.pull.pull import pull

            return pull
        case "backfill":
            from syncline.stages.pull.backfill import backfill

            return backfill
        case "reconcile":
            from syncline.stages.pull.reconcile import reconcile

            return reconcile
        case "generate":
            from syncline.stages.generate.generate import generate

            return generate
        case "deliver":
            from syncline.stages.deliver.deliver import deliver

            return deliver
    raise ValueError(f"There is no stage {stage}.")


def _check_usage(run: Run) -> None:
    if run.stage in _READING and run.strategy.source.mirror:
        upstream = run.strategy.mirror
        raise UsageError(
            f"{run.name} is fed by the mirror of {upstream}. Run `syncline {run.stage} {upstream}`."
        )
    if run.stage == "generate":
        run.require_target()
    run.hook_factory.load_all()


def _execute(run: Run) -> tuple[RunOutcome, str | None]:
    try:
        progress = run.store.states.progress(run.name)
        # People pause the schedule in order to run a full load.
        if (why := progress.control.paused) and run.stage != "backfill":
            outcome = RunOutcome.HELD if progress.control.halted else RunOutcome.PAUSED
            return outcome, f"{run.name} is paused: {why} Run `syncline resume {run.name}`."
        run.check_bindings(progress)
        message = _entry_function(run.stage)(run)
    except UsageError:
        raise
    except DeadlineExceededError as error:
        if not run.report.made_progress:
            run.report.details["stalled"] = True
        return RunOutcome.UNFINISHED, _problems(run.report) or str(error)
    except LeaseBusyError as error:
        return RunOutcome.BUSY, str(error)
    except HeldError as error:
        return RunOutcome.HELD, str(error)
    except SynclineError as error:
        return RunOutcome.FAILED, str(error)
    problems = _problems(run.report)
    return (RunOutcome.FAILED, problems) if problems else (RunOutcome.DONE, message)


def _problems(report: RunReport) -> str:
    hidden = len(report.faults) - _ERRORS_SHOWN
    rest = [f"…and {hidden} more."] if hidden > 0 else []
    return "\n".join([*report.faults[:_ERRORS_SHOWN], *rest, *report.stuck])

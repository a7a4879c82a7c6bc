"""Jobs that want a person fail a run by hand, whichever run left them so."""

from syncline.jobs.model import State
from syncline.stages.run import Run

_NEXT_STEP = {State.FAILED: "retry", State.UNKNOWN: "resolve"}


def report_stuck_jobs(run: Run) -> None:
    if not run.options.by_hand:
        return
    stuck = run.store.queue(run.name).count_stuck(_NEXT_STEP)
    for state, command in _NEXT_STEP.items():
        if count := stuck[state]:
            run.report.stuck.append(
                f"{run.name} has {count} {state} job(s). See `syncline jobs {run.name} --state "
                f"{state}`, then `{command}`."
            )

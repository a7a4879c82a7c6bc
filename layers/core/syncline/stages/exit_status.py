"""Makes a manual run exit 1 while any job is `failed` or `unknown`."""

from syncline.jobs.model import State
from syncline.stages.run import RunContext
from syncline.store.queue import Queue

_NEXT_STEP = {State.FAILED: "retry", State.UNKNOWN: "resolve"}


def report_stuck_jobs(run: RunContext, queue: Queue) -> None:
    if not run.options.by_hand:
        return
    name, stuck = run.strategy.name, queue.count_stuck(_NEXT_STEP)
    for state, command in _NEXT_STEP.items():
        if count := stuck[state]:
            run.report.stuck.append(
                f"{name} has {count} {state} job(s). See `syncline jobs {name} --state "
                f"{state}`, then `{command}`."
            )

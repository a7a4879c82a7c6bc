"""Deliver: the due jobs, and then the due hook work."""

from syncline.base.errors import DeadlineExceededError
from syncline.base.exactjson import JsonObject
from syncline.base.redaction import redact
from syncline.domain.progress import DeliverState
from syncline.stages.deliver.tasks import run_task
from syncline.stages.deliver.worker_pool import WorkerPool
from syncline.stages.exit_status import report_stuck_jobs
from syncline.stages.run import HeldError, Run


def deliver(run: Run) -> str | None:
    if waiting := _unloaded(run):
        return f"{run.name} delivers nothing until {waiting} has been loaded once. Pull that first."
    with run.store.states.lease(run.name, DeliverState) as lease, run.deadline.under(lease):
        state = lease.state
        state.ran_at, state.error = int(run.clock.now()), None
        state.rounds += lease.inherited
        run.report.counts["done"] = 0
        try:
            if run.strategy.target:
                WorkerPool(run, lease).carry_on()
            _run_tasks(run)
        except (DeadlineExceededError, HeldError):
            raise
        except Exception as error:
            state.error = redact(str(error))[:500]
            raise
    if state.held:
        raise HeldError(state.held)
    report_stuck_jobs(run)
    return None


def _unloaded(run: Run) -> str:
    mirrors = [run.runtime.project.strategy(name).mirror for name in run.strategy.depends_on]
    progress = run.store.states.progress_of(mirrors)
    return " and ".join(name for name in progress if progress[name].read.loaded_at is None)


def _run_tasks(run: Run) -> None:
    tasks, tried = run.store.tasks(run.name), set[str]()
    # Again and again, since a task may defer more.
    while due := [name for name in tasks.due(run.clock.now()) if name not in tried]:
        for name in due:
            run.deadline.check()
            tried.add(name)
            story: list[JsonObject] = []
            if queued := tasks.get(name):
                run.report.counts["tasks"] += run_task(run, queued, story)
                if story and queued.task.job_id:
                    run.store.jobs(run.name).add_history(queued.task.job_id, run.clock.now(), story)

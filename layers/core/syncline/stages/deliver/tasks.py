"""Running hook work from its queue: at least once, with backoff, and never in silence."""

from dataclasses import replace

from syncline.base.errors import ConfigError, HookError, TransientError
from syncline.base.exactjson import JsonObject, copy
from syncline.config.strategies import RetrySpec
from syncline.hooks import Job as HookJob
from syncline.hooks.runner import call
from syncline.jobs.state_machine import wait_after
from syncline.stages.deliver.receipts import AFTER_SEND
from syncline.stages.run import Run
from syncline.store.tasks import Queued, Task


def run_task(run: Run, queued: Queued, story: list[JsonObject]) -> bool:
    """Whether it is now complete. What the hooks log and invoke is added to `story`."""
    tasks, task = run.store.tasks(run.name), queued.task
    try:
        while task.hooks:
            task = _run_first_hook(run, task, story)
    except (HookError, ConfigError, TransientError) as error:
        retry = run.strategy.target.retry if run.strategy.target else RetrySpec()
        # An outage uses up no attempts.
        attempts = task.attempts + (not isinstance(error, TransientError))
        due = run.clock.now() + wait_after(attempts, retry.backoff)
        task = replace(task, attempts=attempts, error=str(error))
        tasks.requeue(queued, task, due if attempts < retry.attempts else None)
        story.append({"at": int(run.clock.now()), "step": "hook failed", "error": str(error)})
        run.log.error(str(error), record=task.job_id, hook=task.hooks[0])
        run.report.faults.append(str(error))
        _show_on_job(run, task, str(error))
        return False
    if task.error:
        _show_on_job(run, task, None)
    tasks.complete(queued)
    return True


def _run_first_hook(run: Run, task: Task, story: list[JsonObject]) -> Task:
    seen = copy(task.attributes)
    if "job" in seen:
        seen["job"] = HookJob(**seen["job"])
    kind = run.runtime.hooks.load(task.point, task.hooks[0])
    hook = run.hook_factory.make(kind, job_id=task.job_id, history=story, **seen)
    call(hook, task.method, task.arguments)
    left = {name: vars(hook)[name] for name in ("request", "response") if name in seen}
    return replace(task, hooks=task.hooks[1:], attributes=task.attributes | left)


def _show_on_job(run: Run, task: Task, error: str | None) -> None:
    jobs = run.store.jobs(run.name)
    if (task.point, task.method) == (AFTER_SEND, "run") and (stored := jobs.get(task.job_id or "")):
        jobs.change(stored, lambda job: replace(job, hook_error=error))

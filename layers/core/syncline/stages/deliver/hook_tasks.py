"""Runs queued hook work: the hooks after a send, and deferred methods. Each runs at least once."""

from dataclasses import replace
from functools import cached_property, partial

from syncline.base.errors import ConfigError, HookError, TransientError
from syncline.base.exactjson import copy, digest
from syncline.domain.sending import Outcome
from syncline.hooks import Job as HookJob
from syncline.hooks.runner import call
from syncline.jobs import state_machine
from syncline.jobs.history import DecisionStep, History, HookFailedStep
from syncline.jobs.model import Job, RetryPolicy, Sent
from syncline.stages.hook_adapter import HookFactory, saved_attributes
from syncline.stages.run import RunContext
from syncline.store.jobs import Jobs
from syncline.store.tasks import Queued, Task

AFTER_SEND = "AfterTargetInvoke"


def job_for_hooks(job: Job, *, attempt: int = 0, receipt: str | None = None) -> HookJob:
    """What a hook sees as `self.job`."""
    attempt = attempt or max(job.attempts, 1)
    part = job.part.variable if job.part else None
    return HookJob(list(job.ids), job.number, attempt, receipt or job.receipt, part)


class HookTasks:
    def __init__(
        self, run: RunContext, hooks: HookFactory, jobs: Jobs, policy: RetryPolicy
    ) -> None:
        self._run, self._hooks, self._jobs, self._policy = run, hooks, jobs, policy
        self._tasks = hooks.tasks
        self._sent_before: set[str] = set()  # ids of jobs that may have tasks of an earlier send

    def queue_after_send(
        self, job: Job, sent: Sent, outcome: Outcome, hooks: list[str] | None
    ) -> Queued | None:
        """Queue these hooks, or with None all that follow a send."""
        hooks = self._run.strategy.hooks.get(AFTER_SEND, []) if hooks is None else hooks
        if not hooks:
            return None
        if job.receipt or job.former_receipt or job.released_receipt:
            self._sent_before.add(job.id)
        attributes = {
            "request": sent.request,
            "response": outcome.response,
            "ok": True,
            "job": job_for_hooks(job, receipt=outcome.receipt),
        }
        name = digest([AFTER_SEND, job.id, sent.digest])
        task = Task(name, AFTER_SEND, hooks, "run", {}, saved_attributes(attributes), job.id)
        return self._tasks.add(task, self._run.clock.now())

    def run_after_send(self, queued: Queued, history: History) -> None:
        """Run the hooks of a send. Work that is left from earlier sends of the job goes first."""
        job_id = queued.task.job_id
        earlier = self._unfinished.pop(job_id, set()) if job_id in self._sent_before else set()
        for older in filter(None, map(self._tasks.get, sorted(earlier - {queued.task.id}))):
            if _follows_a_send(older.task):
                self._run_for_the_last_time(older.task, history)
                self._tasks.complete(older)
            else:
                self._try(older, history)
        if not self._try(queued, history):
            self._unfinished.setdefault(job_id, set()).add(queued.task.id)

    def run_due(self) -> None:
        tried = set[str]()
        # Again and again, since a task may defer more.
        while due := [name for name in self._tasks.due(self._run.clock.now()) if name not in tried]:
            for name in due:
                self._run.deadline.check()
                tried.add(name)
                history: History = []
                if queued := self._tasks.get(name):
                    self._run.report.counts["tasks"] += self._try(queued, history)
                    if history and queued.task.job_id:
                        self._jobs.add_history(queued.task.job_id, self._run.clock.now(), history)

    @cached_property
    def _unfinished(self) -> dict[str | None, set[str]]:
        """The ids of the queued tasks, by job. It is read once in a run, and only if needed."""
        by_job: dict[str | None, set[str]] = {}
        for queued in self._tasks.all():
            by_job.setdefault(queued.task.job_id, set()).add(queued.task.id)
        return by_job

    def _try(self, queued: Queued, history: History) -> bool:
        """Run a task, and return whether it is complete. If not, it is retried with backoff."""
        task = queued.task
        try:
            while task.hooks:
                task = self._run_first_hook(task, history)
        except (HookError, ConfigError, TransientError) as error:
            # An outage uses up no attempts.
            attempts = task.attempts + (not isinstance(error, TransientError))
            due = self._run.clock.now() + self._policy.wait_after(attempts)
            task = replace(task, attempts=attempts, error=str(error))
            self._tasks.requeue(queued, task, due if attempts < self._policy.attempts else None)
            self._report(task, error, history)
            self._show_on_job(task, str(error))
            return False
        if task.error:
            self._show_on_job(task, None)
        self._tasks.complete(queued)
        return True

    def _run_for_the_last_time(self, task: Task, history: History) -> None:
        """After the hooks of a newer send, this task would write older data over theirs."""
        try:
            while task.hooks:
                task = self._run_first_hook(task, history)
        except (HookError, ConfigError, TransientError) as error:
            self._report(task, error, history)
            message = f"{task.hooks[0]} is not retried for the earlier send, but runs for this one."
            at = int(self._run.clock.now())
            history.append(DecisionStep(at=at, step="hook replaced", message=message))

    def _run_first_hook(self, task: Task, history: History) -> Task:
        attributes = copy(task.attributes)
        if "job" in attributes:
            attributes["job"] = HookJob(**attributes["job"])
        kind = self._hooks.library.load(task.point, task.hooks[0])
        hook = self._hooks.make(kind, job_id=task.job_id, history=history, **attributes)
        call(hook, task.method, task.arguments)
        left = {name: vars(hook)[name] for name in ("request", "response") if name in attributes}
        return replace(task, hooks=task.hooks[1:], attributes=task.attributes | left)

    def _report(self, task: Task, error: Exception, history: History) -> None:
        at = int(self._run.clock.now())
        history.append(HookFailedStep(at=at, step="hook failed", error=str(error)))
        self._run.log.error(str(error), record=task.job_id, hook=task.hooks[0])
        self._run.report.faults.append(str(error))

    def _show_on_job(self, task: Task, error: str | None) -> None:
        if _follows_a_send(task) and (stored := self._jobs.get(task.job_id or "")):
            self._jobs.change(stored, partial(state_machine.show_hook_error, error=error))


def _follows_a_send(task: Task) -> bool:
    return (task.point, task.method) == (AFTER_SEND, "run")

"""Recording that a document is in the target, so that the hooks after it cannot be lost."""

from dataclasses import replace

from syncline.base.exactjson import digest
from syncline.domain.sending import Outcome
from syncline.hooks import Job as HookJob
from syncline.jobs import state_machine
from syncline.jobs.model import Job, Sent
from syncline.stages.deliver.ownership import Ownership
from syncline.stages.hook_adapter import saved_attributes
from syncline.stages.run import Run
from syncline.store.jobs import Stored
from syncline.store.tasks import Queued, Task

AFTER_SEND = "AfterTargetInvoke"


def hook_job(job: Job) -> HookJob:
    return HookJob(list(job.ids), job.number, max(job.attempts, 1), job.receipt)


def note_receipt(
    run: Run,
    ownership: Ownership,
    stored: Stored,
    sent: Sent,
    receipt: str,
    outcome: Outcome | None,
    *,
    hooks: list[str] | None = None,
    as_it_stands: bool = False,
) -> tuple[Stored, Queued | None]:
    """Gives the job, and the task that runs `hooks` (by default all that follow a send).

    With no `outcome`, a person has given the receipt, and there is no reply for hooks to see.
    """
    hooks = run.strategy.hooks.get(AFTER_SEND, []) if hooks is None else hooks
    task = None
    if hooks:
        seen = {
            "request": sent.request,
            "response": outcome.response if outcome else {},
            "ok": True,
            "job": hook_job(replace(stored.job, receipt=receipt)),
        }
        name = digest([AFTER_SEND, stored.job.id, sent.digest])
        after = Task(name, AFTER_SEND, hooks, "run", {}, saved_attributes(seen), stored.job.id)
        task = run.store.tasks(run.name).add(after, run.clock.now())

    def record(job: Job) -> Job:
        claims = tuple(dict.fromkeys((*job.claims, ownership.of_receipt(receipt))))
        echo = outcome.version if outcome else None
        job = replace(job, claims=claims, own_write_version=echo, hook_error=None)
        steps_left = run.target.has_steps and not as_it_stands
        return state_machine.saved(job, sent, receipt, run.clock.now(), steps_left=steps_left)

    return run.store.jobs(run.name).change(stored, record, run.deadline.confirm), task

"""What `retry`, `resend`, `skip` and `resolve` do to jobs. They only queue, and `deliver` sends."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from syncline.base.errors import UsageError
from syncline.domain.sending import Outcome, Verdict
from syncline.jobs import state_machine
from syncline.jobs.model import Job, PendingWrite, Plan, State
from syncline.jobs.numbers import numbers_in_target
from syncline.stages.deliver.context import DeliveryContext, open_delivery_context
from syncline.stages.deliver.delivery import Delivery
from syncline.stages.deliver.missing_documents import is_missing
from syncline.stages.deliver.outcomes import record_receipt
from syncline.stages.generate.builder import Builder
from syncline.stages.generate.receipt_feed import announce_receipts
from syncline.stages.generate.wiring import builder_for
from syncline.stages.run import Run
from syncline.store.jobs import Stored


def retry(builder: Builder, ids: Sequence[str]) -> Iterator[Job]:
    """Make these jobs due now, built afresh. One that is done or `unknown` stays as it is."""
    idle = (State.DONE, State.UNKNOWN)
    changes = builder.rebuild(ids, state_machine.retry, lambda job, _: job.state not in idle)
    return (job for _, job in changes)


def retry_tasks(run: Run, job_ids: Sequence[str] = ()) -> int:
    """Make the hook work of these jobs, or all of it, due now."""
    tasks = run.store.tasks(run.name)
    chosen = [queued for queued in tasks.all() if not job_ids or queued.task.job_id in job_ids]
    for queued in chosen:
        tasks.requeue(queued, replace(queued.task, attempts=0), run.clock.now())
    return len(chosen)


def check_can_resend(run: Run, named: Sequence[Stored]) -> None:
    """A target that cannot update gets a document again only if it no longer has it."""
    if run.target.updater or run.target_spec.idempotent:
        return
    context, now = open_delivery_context(run), run.clock.now()
    for stored in named:
        as_resent = replace(stored, job=state_machine.resend(stored.job, stored.job.plan, now))
        if stored.job.receipt and not is_missing(Delivery(context, as_resent)):
            raise _cannot_update(run.name, stored.job)


def resend(builder: Builder, ids: Sequence[str], *, named: bool) -> Iterator[Job]:
    """Yield the jobs that this changes.

    A job that is `named` is sent even with the same content, or although it waits for a person.
    Otherwise only done jobs are, and only if today's mapping or send-time hooks differ.
    """

    def by_name(job: Job, plan: Plan, now: float) -> Job:
        if job.state is State.DONE and not builder.can_update:
            # Only `find` says that the document is gone, and it may be slow to list a new one.
            job = state_machine.expect_late_write(job, job.since, None, builder.spec.settle)
        return state_machine.resend(job, plan, now)

    def if_different(job: Job, plan: Plan, now: float) -> Job:
        sent, config_hash = job.sent, builder.keys.send_config_hash
        if sent and sent.send_config_hash != config_hash and sent.key == plan.key:
            return state_machine.refresh(job, plan, now)
        return state_machine.replan(job, plan, now)

    def is_done(job: Job, _: object) -> bool:
        if job.receipt and not builder.can_update:
            raise _cannot_update(builder.context.strategy.name, job)
        return job.state is State.DONE

    if named:
        changes = builder.rebuild(
            ids, by_name, lambda job, _: job.state is not State.UNKNOWN, admit=True
        )
        return (job for _, job in changes)
    changes = builder.rebuild(ids, if_different, is_done)
    return (job for before, job in changes if job.state is not before.state)


def skip(run: Run, stored: Stored) -> Job:
    give_up = partial(state_machine.skip, now=run.clock.now())
    return run.store.jobs(run.name).change(stored, give_up).job


def resolve(run: Run, stored: Stored, receipt: str | None) -> Job:
    """Take a person's word that the document has this receipt, or with None, is not there."""
    job = stored.job
    is_stuck = job.state in (State.FAILED, State.RETRY) and job.receipt and not job.pending_write
    if not (is_stuck or job.state is State.UNKNOWN):
        raise UsageError(
            f"Job {job.id} is {job.state}. Only an `unknown` job can be resolved, or a delivered "
            "one that is now `retry` or `failed`."
        )
    run.check_bindings(run.store.states.progress(run.name))
    context = open_delivery_context(run)
    if receipt and (owner := context.ownership.take(job, context.keys.receipt_claim(receipt))):
        raise UsageError(f"The document {receipt} belongs to {owner}. Check the receipt.")
    # Before and after, so that neither a kill nor a generate in between misses the receipt.
    announce_receipts(run.store, run.name, [job.id])
    if job.pending_write:
        job = _resolve_write(Delivery(context, stored), job.pending_write, receipt)
    else:
        change = partial(_with_document, context, receipt)
        job = next((new for _, new in builder_for(run).rebuild([job.id], change)), job)
    announce_receipts(run.store, run.name, [job.id])
    context.jobs.numbers.add(numbers_in_target(job))
    return job


def _resolve_write(delivery: Delivery, write: PendingWrite, receipt: str | None) -> Job:
    if receipt is None:
        delivery.apply(state_machine.give_up_create, None)
    else:
        record_receipt(delivery, write.sent, write.find_key, Outcome(Verdict.SUCCESS, {}, receipt))
    return delivery.job


def _with_document(
    context: DeliveryContext, receipt: str | None, job: Job, plan: Plan, now: float
) -> Job:
    """Give a delivered job another document, or none, and start it again."""
    if receipt is None:
        return state_machine.retry(state_machine.release_document(job, now, job.receipt), plan, now)
    old = context.keys.receipt_claim(job.receipt or "")
    claims = (*(name for name in job.claims if name != old), context.keys.receipt_claim(receipt))
    restart = state_machine.refresh if context.can_update else state_machine.retry
    return restart(state_machine.switch_document(job, receipt, claims), plan, now)


def _cannot_update(strategy: str, job: Job) -> UsageError:
    return UsageError(
        f"{strategy} has neither `update` nor `idempotent`, so {job.number or job.id} cannot be "
        "sent again without being doubled. Add one of them to its target. If it has `find`, you "
        "can also delete the document in the target, and then `resend` that job."
    )

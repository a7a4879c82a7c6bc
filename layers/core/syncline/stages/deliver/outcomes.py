"""Applies the outcome of one write to its job: a success, a refusal, or no answer."""

from dataclasses import replace

from syncline.base.exactjson import Json
from syncline.domain.sending import Outcome, Verdict
from syncline.jobs import state_machine
from syncline.jobs.model import Action, Sent
from syncline.stages.deliver.delivery import Delivery, PreparedWrite
from syncline.stages.deliver.missing_documents import handle_failed_update, is_missing
from syncline.stages.deliver.send_hooks import run_after_failure

_SERVICE_UNAVAILABLE = 503
_NOT_FOUND = (404, 410)


def apply_outcome(delivery: Delivery, write: PreparedWrite, outcome: Outcome) -> None:
    """After an outcome that is no answer, the job keeps its pending write."""
    if outcome.verdict is Verdict.STALE:
        delivery.apply(state_machine.record_not_sent)
        delivery.wait(outcome.error or "The record in the target is newer than the request.")
        return
    hooks_left = None
    if not outcome.ok and outcome.response is not None and write.action is not Action.REMOVE:
        outcome, hooks_left = run_after_failure(delivery, write.sent.request, outcome)
    if not outcome.ok:
        _apply_failure(delivery, write, outcome)
    elif write.action is Action.REMOVE:
        delivery.apply(state_machine.record_removed)
    else:
        _apply_success(delivery, write, outcome, hooks_left)


def record_receipt(
    delivery: Delivery,
    sent: Sent,
    key: Json,
    outcome: Outcome,
    *,
    hooks: list[str] | None = None,
    take_steps: bool = True,
    is_confirmed: bool = True,
) -> None:
    """Record that the target holds `sent`, as the document with the receipt in `outcome`.

    The `hooks` (by default all that follow a send) are queued first, so that a kill loses none.
    """
    context, job, receipt = delivery.context, delivery.job, outcome.receipt
    assert receipt is not None
    delivery.after_send = context.hook_tasks.queue_after_send(job, sent, outcome, hooks)
    name = context.keys.key_claim(key)
    delivery.apply(
        state_machine.record_saved,
        sent,
        receipt,
        (*([name] if name else []), context.keys.receipt_claim(receipt)),
        steps_left=take_steps and delivery.target.steps is not None,
        settle=delivery.spec.settle,
        version=outcome.version,
        is_confirmed=is_confirmed,
    )


def counts_as_attempt(delivery: Delivery, outcome: Outcome) -> bool:
    """Whether a write without an answer may be the document's fault, and not an outage."""
    # Without `find` to show that the target is up, only the target's own fault counts.
    return outcome.status != _SERVICE_UNAVAILABLE and (
        delivery.target.finder is not None or outcome.verdict is Verdict.FAULT
    )


def _apply_success(
    delivery: Delivery, write: PreparedWrite, outcome: Outcome, hooks: list[str] | None
) -> None:
    job, ownership = delivery.job, delivery.context.ownership
    receipt = outcome.receipt or job.receipt
    assert receipt is not None
    # Some APIs accept an update of a document that they no longer have.
    is_doubted = job.resend_requested and receipt == job.receipt and is_missing(delivery, write.key)
    outcome = replace(outcome, receipt=receipt)
    record_receipt(
        delivery, write.sent, write.key, outcome, hooks=hooks, is_confirmed=not is_doubted
    )
    if receipt == job.receipt:
        return
    claim = delivery.context.keys.receipt_claim(receipt)
    if write.key is not None:  # `find` showed that the document is new, so nobody else owns it.
        ownership.take_new(job, claim)
    elif (owner := ownership.take(job, claim)) and owner.job.number == job.number:
        ownership.add_waiter(job, claim)  # The two records now share one document.
        if delivery.spec.idempotent and job.part and owner.job.whole_id == job.whole_id:
            delivery.fail(
                f"The target took this part and {owner.job.id} as one document, {receipt}, so one "
                "has overwritten the other. Put `part.key` and `part.index` in the number, and "
                f"run `syncline resend {owner.strategy} {job.whole_id}`."
            )


def _apply_failure(delivery: Delivery, write: PreparedWrite, outcome: Outcome) -> None:
    error: str | None = outcome.error or "no answer"
    if write.action is Action.UPDATE and outcome.verdict is not Verdict.LOST:
        if delivery.job.maybe_removed and outcome.status in _NOT_FOUND:
            delivery.apply(state_machine.record_removed)
            return
        if outcome.verdict is Verdict.REFUSED or delivery.job.resend_requested:
            error = handle_failed_update(delivery, str(error), write.key)
    if error is None:
        return
    if outcome.verdict is Verdict.REFUSED:
        policy = delivery.context.retry_policy
        delivery.apply(state_machine.record_refused, write.sent.digest, error, policy)
        return
    counts = counts_as_attempt(delivery, outcome)
    delivery.apply(state_machine.record_no_answer, error, counts_as_attempt=counts)

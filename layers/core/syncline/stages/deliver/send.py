"""Marks a prepared write and makes the call. Also takes the steps that follow a save."""

from dataclasses import dataclass, replace
from functools import partial

from syncline.base.errors import DeadlineExceededError, TemplateError, TransientError
from syncline.base.exactjson import Json
from syncline.domain.sending import Document, Outcome, Verdict
from syncline.jobs import state_machine
from syncline.jobs.model import Action, PendingWrite, Sent
from syncline.stages.deliver.delivery import Delivery
from syncline.stages.deliver.gate import SendGate

# A call that leaves more than this after its mark is marked again, with time to spare.
_MARK_SLACK, _MARK_SPARE = 2, 15


@dataclass(frozen=True)
class PreparedWrite:
    action: Action
    sent: Sent  # what the target will hold if the write succeeds
    key: Json  # what `find` asks for; None without `find`
    # The job's `verify_at` from before its hooks ran. They all got their answers, so it is enough.
    verify_at: float | None


def mark_write(delivery: Delivery, gate: SendGate, write: PreparedWrite) -> bool:
    """Store the write as pending, before the call. Returns False if the job changed meanwhile."""
    gate.check_may_write()
    leaves_at = delivery.now() + delivery.context.pacing_delay
    pending = PendingWrite(write.action, write.sent, write.key, leaves_at)
    claim = None if write.action is Action.REMOVE else delivery.context.keys.key_claim(write.key)
    delivery.decide(state_machine.begin_write, pending, claim, write.verify_at)
    return delivery.job.pending_write == pending


def call_target(delivery: Delivery, gate: SendGate, write: PreparedWrite) -> Outcome:
    """Make the marked write. If it certainly did not leave, take back the mark and raise."""
    try:
        document = delivery.document(write.sent.request)
        document = replace(document, before_send=partial(renew_mark, delivery))
        outcome = _write(delivery, write.action, document)
    except (TransientError, DeadlineExceededError, TemplateError):
        delivery.apply(state_machine.record_not_sent)
        raise
    delivery.record_call(write.action, write.sent.request, outcome)
    if outcome.halt:
        gate.pause_strategy(outcome.halt)
    return outcome


def renew_mark(delivery: Delivery) -> None:
    """`settle` counts from the mark, so the mark must not be older than the call."""
    while (write := delivery.job.pending_write) and delivery.now() > write.at + _MARK_SLACK:
        delivery.apply(state_machine.delay_write, _MARK_SPARE)


def take_steps(delivery: Delivery, gate: SendGate, *, is_counted: bool) -> None:
    """Take the steps that are left, such as Submit and Audit.

    `is_counted` says that a write has already counted this attempt.
    """
    job, steps = delivery.job, delivery.target.steps
    if job.action and job.sent and steps:
        with gate.enter():
            gate.check_may_write()
            for step, outcome in steps.finish(delivery.document(job.sent.request)):
                delivery.record_call(step, None, outcome)
                if not outcome.ok:
                    _handle_failed_step(
                        delivery, f"{outcome.error} (at {step})", outcome, is_counted
                    )
                    return
    delivery.apply(state_machine.record_finished)


def _write(delivery: Delivery, action: Action, document: Document) -> Outcome:
    target = delivery.target
    if action is Action.REMOVE:
        assert target.deleter, "a removal is prepared only for a target that can delete"
        return target.deleter.delete(document)
    if action is Action.UPDATE and target.updater:
        return target.updater.update(document)
    return target.create(document)


def _handle_failed_step(delivery: Delivery, error: str, outcome: Outcome, is_counted: bool) -> None:
    tried = delivery.job.plan.digest
    if outcome.verdict in (Verdict.LOST, Verdict.FAULT) and delivery.target.steps_write:
        delivery.apply(state_machine.expect_late_write, tried, delivery.spec.settle)
    if outcome.verdict is Verdict.LOST:
        raise TransientError(error)
    if outcome.verdict is Verdict.STALE:
        delivery.wait(error)
        return
    refused = state_machine.record_refused if is_counted else state_machine.record_step_refused
    delivery.apply(refused, tried, error, delivery.context.retry_policy)

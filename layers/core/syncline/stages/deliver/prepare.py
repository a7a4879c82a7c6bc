"""Prepares one job's write: the checks before it, the `BeforeTargetInvoke` hooks, and `find`."""

from syncline.base.errors import UnansweredHookWriteError
from syncline.base.exactjson import JsonObject
from syncline.jobs import state_machine
from syncline.jobs.model import Action, Sent
from syncline.stages.deliver.delivery import Delivery
from syncline.stages.deliver.existing_documents import claim_name, leave_shared_document
from syncline.stages.deliver.gate import SendGate
from syncline.stages.deliver.missing_documents import handle_failed_update, was_removed
from syncline.stages.deliver.send import PreparedWrite
from syncline.stages.deliver.send_hooks import BEFORE_SEND, run_before_send

_NO_UPDATE = (
    "The record changed after its document was delivered, and the target has neither `update` nor "
    "`idempotent`. Add one and `retry`, or change the document by hand and `skip`."
)
_NO_DELETE = "Its record is deleted, and the strategy no longer has `on_delete`. `retry` the job."
_OUTDATED = "Its record has changed since the request was built, so it waits for `generate`."
_ROW_CANCELLED = "The source has cancelled one of its rows, so it waits for the next reconcile."


def prepare_write(delivery: Delivery, gate: SendGate) -> PreparedWrite | None:
    """Returns None if there is nothing to write now. The job then says why."""
    job = delivery.job
    if job.maybe_removed and was_removed(delivery):
        delivery.apply(state_machine.record_removed)
        return None
    if job.action is Action.REMOVE:
        return _prepare_removal(delivery)
    assert job.action in (Action.CREATE, Action.UPDATE)
    if not _may_send(delivery) or (request := _run_hooks(delivery)) is None:
        return None
    write = _prepared(delivery, job.action, request, job.verify_at)
    return write if write.key is None or claim_name(delivery, gate, write) else None


def _prepare_removal(delivery: Delivery) -> PreparedWrite | None:
    job = delivery.job
    assert job.sent is not None
    if not (delivery.spec.on_delete and delivery.target.deleter):
        delivery.fail(_NO_DELETE)
        return None
    if leave_shared_document(delivery):
        return None
    delivery.context.ownership.wake_waiters(job)
    return _prepared(delivery, Action.REMOVE, job.sent.request, None)


def _prepared(
    delivery: Delivery, action: Action, request: JsonObject, verify_at: float | None
) -> PreparedWrite:
    plan, keys = delivery.job.plan, delivery.context.keys
    sent = Sent(request, plan.digest, plan.key, plan.find_config_hash, keys.send_config_hash)
    return PreparedWrite(action, sent, delivery.key(request), verify_at)


def _may_send(delivery: Delivery) -> bool:
    if _is_outdated(delivery):
        delivery.wait(_OUTDATED)
    elif _is_cancelled(delivery):
        if delivery.context.run.strategy.source.gather:
            delivery.wait(_ROW_CANCELLED)
        else:
            delivery.decide(state_machine.cancel)
    elif delivery.job.action is Action.UPDATE and not delivery.context.can_update:
        if (error := handle_failed_update(delivery, _NO_UPDATE)) is not None:
            delivery.fail(error)
    else:
        return True
    return False


def _is_outdated(delivery: Delivery) -> bool:
    """Whether a newer record would make the send go to the wrong document, or undo an edit."""
    job, record, keys = delivery.job, delivery.input, delivery.context.keys
    if record is None or record.fingerprint == job.input_digest:
        return False
    if delivery.target.writes_back:
        return True
    if job.plan.find_config_hash != keys.find_config_hash or job.plan.request is None:
        return False
    return keys.key_digest(record.document(job.plan.request)) != job.plan.key


def _is_cancelled(delivery: Delivery) -> bool:
    if (source := delivery.context.cancel_check) is None:
        return False
    records = delivery.context.mirror.get_many(delivery.job.ids)
    return any(source.is_cancelled(record.head.id, record.data) for record in records)


def _run_hooks(delivery: Delivery) -> JsonObject | None:
    """Returns the request to send, or None if the job was changed meanwhile."""
    job, settle = delivery.job, delivery.spec.settle
    if job.plan.request is None and job.sent:  # The last request is sent again as it was.
        return dict(job.sent.request)
    may_change_document = job.action is Action.UPDATE and delivery.context.hooks.at(BEFORE_SEND)
    # A hook may undo the steps, as UnAuditFirst does, so they are noted as left before it runs.
    guards_steps = may_change_document and delivery.target.steps
    if guards_steps and not delivery.decide(state_machine.expect_hook_writes, settle):
        return None
    try:
        return run_before_send(delivery)
    except UnansweredHookWriteError:
        if guards_steps:
            delivery.apply(state_machine.expect_hook_writes, settle)
        elif may_change_document:
            delivery.apply(state_machine.expect_late_write, None, settle)
        raise

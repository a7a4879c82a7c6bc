"""Prepares the writes of a batch: the checks, the `BeforeTargetInvoke` hooks, and `find`."""

from syncline.base.errors import RejectedError, TransientError, UnansweredHookWriteError
from syncline.base.exactjson import JsonObject, as_key
from syncline.jobs import state_machine
from syncline.jobs.model import Action, Sent
from syncline.stages.deliver.batch import Batch
from syncline.stages.deliver.delivery import Delivery, PreparedWrite
from syncline.stages.deliver.existing_documents import (
    check_name,
    claim_name,
    leave_shared_document,
    name_of,
    needs_name,
)
from syncline.stages.deliver.missing_documents import handle_failed_update, was_removed
from syncline.stages.deliver.ownership import Owner
from syncline.stages.deliver.send_hooks import BEFORE_SEND, run_before_send

_NO_UPDATE = (
    "The record changed after its document was delivered, and the target has neither `update` nor "
    "`idempotent`. Add one and `retry`, or change the document by hand and `skip`."
)
_NO_DELETE = "Its record is deleted, and the strategy no longer has `on_delete`. `retry` the job."
_OUTDATED = "Its record has changed since the request was built, so it waits for `generate`."
_ROW_CANCELLED = "The source has cancelled one of its rows, so it waits for the next reconcile."


def prepare_writes(
    batch: Batch, deliveries: list[Delivery]
) -> list[tuple[Delivery, PreparedWrite]]:
    """Leaves out each job that has nothing to write now. That job then says why."""
    if not deliveries:
        return []
    writes: dict[Delivery, PreparedWrite] = {}
    with batch.gate.enter():
        if batch.context.cancel_check:
            _load_rows(batch, deliveries)
        for delivery in batch.each(deliveries):
            batch.context.run.deadline.check()
            with batch.isolate([delivery]):
                if write := _prepare(delivery):
                    writes[delivery] = write
        unnamed = {one: write for one, write in writes.items() if needs_name(one, write)}
        named = _get_names(batch, unnamed)
    return [(one, write) for one, write in writes.items() if one in named or one not in unnamed]


def _load_rows(batch: Batch, deliveries: list[Delivery]) -> None:
    """Read the mirrored rows about which the source is asked, for all jobs in one call."""
    sending = [one for one in deliveries if one.job.action is not Action.REMOVE]
    found = batch.context.mirror.get_many(row for one in sending for row in one.job.ids)
    rows = {row.head.id: row for row in found}
    for delivery in sending:
        delivery.rows = [rows[row] for row in delivery.job.ids if row in rows]


def _get_names(batch: Batch, writes: dict[Delivery, PreparedWrite]) -> set[Delivery]:
    """Claim the numbers and ask `find`. Returns the jobs that may write under their number."""
    batch.context.ownership.take_free((d.job, name_of(d, write)) for d, write in writes.items())
    owners: dict[Delivery, Owner | None] = {}
    for delivery, write in writes.items():
        may_go_on, owner = claim_name(delivery, write)
        if may_go_on:
            owners[delivery] = owner
    named = set[Delivery]()
    with batch.asking([(one, writes[one].key, writes[one].sent.request) for one in owners]):
        for delivery in batch.each(list(owners)):
            with batch.isolate([delivery]):
                if check_name(delivery, batch.gate, writes[delivery], owners[delivery]):
                    named.add(delivery)
    return named


def _prepare(delivery: Delivery) -> PreparedWrite | None:
    job = delivery.job
    if job.maybe_removed and was_removed(delivery):
        delivery.apply(state_machine.record_removed)
        return None
    if job.action is Action.REMOVE:
        return _prepare_removal(delivery)
    assert job.action in (Action.CREATE, Action.UPDATE)
    if not _may_send(delivery) or (request := _run_hooks(delivery)) is None:
        return None
    if name := _edited_naming_field(delivery, request):
        delivery.fail(
            f"{name} has changed, so the target would make a second document beside {job.receipt}. "
            f"Change it back, or cancel that document and run `{delivery.command('resend')}`."
        )
        return None
    return _prepared(delivery, job.action, request, job.verify_at)


def _edited_naming_field(delivery: Delivery, request: JsonObject) -> str | None:
    job = delivery.job
    if job.action is not Action.UPDATE or job.sent is None or job.resend_requested:
        return None
    sent, names = job.sent.request, delivery.target.naming_fields
    return next((one for one in names if as_key(sent.get(one)) != as_key(request.get(one))), None)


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
    try:
        return any(source.is_cancelled(row.head.id, row.data) for row in delivery.rows)
    except RejectedError as error:  # The job is not at fault, so it waits and uses no attempt.
        raise TransientError(str(error)) from error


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

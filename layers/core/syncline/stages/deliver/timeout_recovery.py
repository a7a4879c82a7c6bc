"""What happens after a timeout, a dropped line, a server fault or a kill during a write.

The write may or may not have landed. That is settled before anything is sent again.
"""

from dataclasses import replace

from syncline.base.errors import RejectedError, TemplateError, TransientError
from syncline.base.exactjson import Json
from syncline.jobs import state_machine
from syncline.jobs.model import Action, PendingWrite
from syncline.stages.deliver.batch import JOB_ERRORS, Batch
from syncline.stages.deliver.delivery import Delivery
from syncline.stages.deliver.missing_documents import shows_removed
from syncline.stages.deliver.outcomes import record_receipt

_NO_FIND = "the strategy has no `find` to ask with"
_OTHER_FIND = "`find` has changed since, so it may miss the document"
_NOT_YET = "The run died during the send. It is not in the target yet, and may still land."


def settle_pending_writes(batch: Batch, deliveries: list[Delivery]) -> None:
    """A job stays in doubt if the target must be asked, and gives no answer."""
    writes = {one: one.job.pending_write for one in deliveries if one.job.pending_write}
    if not writes:
        return
    keys = {delivery: _key(delivery, write) for delivery, write in writes.items()}
    questions = [
        (delivery, keys[delivery], write.sent.request)
        for delivery, write in writes.items()
        if keys[delivery] is not None and write.action is not Action.UPDATE
    ]
    with batch.gate.enter(), batch.asking(questions):
        for delivery in batch.each(list(writes)):
            with batch.isolate([delivery]):
                _settle(delivery, writes[delivery], keys[delivery])


def find_saved(delivery: Delivery, key: Json) -> bool:
    """Ask whether the pending create has made a document. If so, the job is no longer in doubt."""
    context, job, write = delivery.context, delivery.job, delivery.job.pending_write
    if write is None:  # A person has resolved it meanwhile.
        return True
    try:
        found = delivery.find(key, write.sent.request)
    except JOB_ERRORS as error:
        raise TransientError(f"The send is in doubt, and `find` cannot be read: {error}") from None
    if not found.ok:
        raise TransientError(f"The send is in doubt, and `find` gave no answer: {found.error}")
    if not found.receipt:
        return False
    if owner := context.ownership.take(job, context.keys.receipt_claim(found.receipt)):
        conflict = f"`find` gave the document {found.receipt}, which belongs to {owner}."
        delivery.apply(state_machine.fail, job.plan.digest, conflict)
    elif delivery.target.adopts_own:
        # Being there does not show that our write landed, and an update is safe.
        record_receipt(delivery, replace(write.sent, digest=""), write.find_key, found, hooks=[])
    else:
        record_receipt(delivery, write.sent, write.find_key, found)
    return True


def _settle(delivery: Delivery, write: PendingWrite, key: Json) -> None:
    if write.action is Action.CREATE and key is not None:
        _look_for_document(delivery, write, key)
    elif write.action is not Action.CREATE or delivery.spec.idempotent:
        _repeat(delivery, write, key)
    else:
        _mark_unknown(delivery)


def _key(delivery: Delivery, write: PendingWrite) -> Json:
    """What today's `find` asks for about that write. None if it cannot ask."""
    is_same_find = write.sent.find_config_hash == delivery.context.keys.find_config_hash
    if delivery.target.finder and write.find_key is not None and is_same_find:
        return write.find_key
    try:
        return delivery.key(write.sent.request)
    except TemplateError:
        return None


def _look_for_document(delivery: Delivery, write: PendingWrite, key: Json) -> None:
    # Taken before the question: only an answer that is given after `settle` can be believed.
    asked_at = delivery.early_answer.asked_at if delivery.early_answer else delivery.now()
    if find_saved(delivery, key):
        return
    if asked_at < write.at + delivery.spec.settle:
        delivery.apply(state_machine.postpone, delivery.job.error or _NOT_YET)
    elif not _is_same_name(key, write.find_key):
        _mark_unknown(delivery)
    else:
        policy = delivery.context.retry_policy if write.counts_as_attempt else None
        delivery.apply(state_machine.give_up_create, policy)


def _is_same_name(key: Json, stored: Json) -> bool:
    """Stored format 1 kept only the number, where a key may now have other parts beside it."""
    return bool(key == stored or (isinstance(key, dict) and key.get("number") == stored))


def _repeat(delivery: Delivery, write: PendingWrite, key: Json) -> None:
    counts = write.counts_as_attempt
    if key is not None and (counts or write.action is Action.REMOVE):
        # A target that cannot answer this is down, and then the record is not to blame.
        try:
            found = delivery.find(key, write.sent.request)
        except (TransientError, RejectedError):
            found = None
        counts = counts and found is not None and found.ok
        if write.action is Action.REMOVE and found and shows_removed(delivery, key, found):
            delivery.apply(state_machine.record_removed)
            return
    policy = delivery.context.retry_policy if counts else None
    has_steps = delivery.target.steps is not None
    delivery.apply(state_machine.repeat_write, delivery.spec.settle, policy, has_steps=has_steps)


def _mark_unknown(delivery: Delivery) -> None:
    cause = delivery.job.error or "the run died during the send"
    why = _OTHER_FIND if delivery.target.finder else _NO_FIND
    delivery.apply(
        state_machine.record_unknown,
        f"It is not known whether the target saved this document ({cause}), and {why}. Look in "
        f"the target, then run `{delivery.command('resolve')}` with --receipt or --not-sent.",
    )

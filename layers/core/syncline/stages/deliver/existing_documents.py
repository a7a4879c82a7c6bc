"""What happens when the target already has a document with the job's number, as for `if_exists`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from syncline.base.errors import TransientError
from syncline.base.exactjson import Json
from syncline.connectors.base import SupportsRestore
from syncline.domain.sending import Outcome, Verdict
from syncline.jobs import state_machine
from syncline.jobs.model import Action, Intent, Job, State
from syncline.stages.deliver.delivery import Delivery, PreparedWrite
from syncline.stages.deliver.gate import SendGate
from syncline.stages.deliver.missing_documents import is_delivered_name, really_deletes
from syncline.stages.deliver.number_conflicts import (
    handle_conflict,
    is_half_exchanged,
    may_take_over,
    release,
)
from syncline.stages.deliver.outcomes import record_receipt
from syncline.stages.deliver.ownership import Owner
from syncline.templating.compiler import is_template


def needs_name(delivery: Delivery, write: PreparedWrite) -> bool:
    """Whether the write is under a number that the job's document does not have yet."""
    if write.key is None or write.action is Action.REMOVE:
        return False
    return not (delivery.job.receipt and is_delivered_name(delivery, write.key))


def claim_name(delivery: Delivery, write: PreparedWrite) -> tuple[bool, Owner | None]:
    """Return whether `check_name` may follow, and the job that the number must be taken from.

    If it may not, the job now says why.
    """
    job, claim = delivery.job, name_of(delivery, write)
    owner = delivery.context.ownership.take(job, claim)
    # A miss in `find` frees another job's number only after a person has looked.
    was_seen = job.wanted_claim == claim or job.resend_requested
    if owner and not (
        owner.job.has_left_its_document and (was_seen or owner.job.state is State.SKIPPED)
    ):
        handle_conflict(delivery, owner, claim)
        return False, owner
    return True, owner


def name_of(delivery: Delivery, write: PreparedWrite) -> str:
    claim = delivery.context.keys.key_claim(write.key)
    assert claim is not None
    return claim


def check_name(
    delivery: Delivery, gate: SendGate, write: PreparedWrite, owner: Owner | None
) -> bool:
    """Ask `find`, and return whether the job may write under its number. If not, it says why."""
    job, ownership, claim = delivery.job, delivery.context.ownership, name_of(delivery, write)
    found = delivery.find_before_write(write.key, write.sent.request)
    if owner and not _take_from(delivery, owner, claim, found):
        return False
    if found.receipt in (None, job.receipt) or (job.receipt and delivery.target.adopts_own):
        ownership.wake_waiters(job)  # A document that is renumbered gives up its old number.
        return True
    _handle_existing(delivery, gate, write, found)
    return False


def leave_shared_document(delivery: Delivery) -> bool:
    """Skip `on_delete` if a live record has the same document, as a target without `find` allows.

    Returns whether it was skipped.
    """
    job, context = delivery.job, delivery.context
    assert job.receipt is not None
    if not (job.number or delivery.spec.idempotent):  # Equal receipts alone may mean nothing.
        return False
    claim, ownership = context.keys.receipt_claim(job.receipt), context.ownership
    for other in filter(None, (ownership.last_owner(claim), *ownership.waiters(claim))):
        is_shared = (other.job.receipt, other.job.number) == (job.receipt, job.number)
        if job.part and other.job.whole_id == job.whole_id and not delivery.spec.idempotent:
            continue  # Parts have their record's number, so only the receipts are equal.
        if is_shared and other.job.plan.intent is Intent.SEND and not ownership.is_own(other, job):
            if context.can_update:
                ownership.change(
                    other, partial(state_machine.record_overwritten, now=delivery.now())
                )
            delivery.record_decision("kept", f"The document {job.receipt} also belongs to {other}.")
            delivery.decide(state_machine.record_removed)
            return True
    return False


def _take_from(delivery: Delivery, owner: Owner, claim: str, found: Outcome) -> bool:
    """Get a name from a job that has left its document. Returns False after a conflict."""
    is_there = found.receipt is not None and found.receipt == owner.job.receipt
    if not is_there or may_take_over(delivery, owner.job):
        release(delivery, owner, claim, found.receipt)
        if (rival := delivery.context.ownership.take(delivery.job, claim)) is None:
            return True
        owner = rival
    handle_conflict(delivery, owner, claim)
    return False


def _handle_existing(
    delivery: Delivery, gate: SendGate, write: PreparedWrite, found: Outcome
) -> None:
    job, context, receipt = delivery.job, delivery.context, found.receipt
    assert receipt is not None
    claim = context.keys.receipt_claim(receipt)
    owner = context.ownership.last_owner(claim)
    if owner and context.ownership.is_own(owner, job):
        owner = None
    if owner and claim in owner.job.claims:
        if not (owner.job.has_left_its_document and may_take_over(delivery, owner.job)):
            handle_conflict(delivery, owner, claim)
        elif _take_from(delivery, owner, claim, found):
            _take_over(delivery, gate, write, found)
        return
    earlier = [job, *([owner.job] if owner else [])]
    remover = next((one for one in earlier if one.former_receipt == receipt), None)
    is_offered = (
        owner and owner.job.released_receipt == receipt and may_take_over(delivery, owner.job)
    )
    lost = job.lost_create
    if job.receipt and owner and is_half_exchanged(job, owner.job, receipt):
        delivery.decide(state_machine.release_document, job.receipt)
    elif job.receipt:
        delivery.fail(
            f"The target already has another document numbered {delivery.name}, {receipt}. Delete "
            "or renumber it there and `retry` this job, or correct the number in the source."
        )
    elif receipt == job.released_receipt or is_offered:
        _take_over(delivery, gate, write, found)
    elif remover:
        _handle_removed(delivery, gate, write, found, remover)
    elif delivery.target.adopts_own or found.own:
        _take_over(delivery, gate, write, found)
    elif lost and lost.claim == context.keys.key_claim(write.key):
        _accept(delivery, gate, write, found, lost.digest)  # Our own send has appeared after all.
    else:
        _handle_foreign(delivery, gate, write, found)


def _handle_foreign(
    delivery: Delivery, gate: SendGate, write: PreparedWrite, found: Outcome
) -> None:
    """The document was not made by syncline, so `if_exists` decides."""
    exists = f"{delivery.name} already exists in the target, as {found.receipt}"
    claim = delivery.context.keys.receipt_claim(str(found.receipt))
    if found.inactive:
        delivery.fail(
            f"{exists}, and is {found.inactive} there. Restore or delete it in the target and "
            "`retry` this job, or correct the number."
        )
    elif delivery.spec.if_exists == "fail":
        delivery.fail(
            f"{exists}, and was left untouched. If it is this document, set `if_exists` to adopt "
            "or update, and `retry`; otherwise correct the number."
        )
    elif owner := delivery.context.ownership.take(delivery.job, claim):
        handle_conflict(delivery, owner, claim)
    elif delivery.spec.if_exists == "update":
        _take_over(delivery, gate, write, found)
    else:
        delivery.record_decision("adopted", f"{exists}. Its content is left as it is.")
        # Steps such as Audit are taken. Steps that write content would not leave it as it is.
        take_steps = not delivery.target.steps_write
        _accept(delivery, gate, write, found, write.sent.digest, take_steps=take_steps)


def _handle_removed(
    delivery: Delivery, gate: SendGate, write: PreparedWrite, found: Outcome, remover: Job
) -> None:
    """`on_delete` was called for this document, and `find` still shows it."""
    target, call = delivery.target, delivery.spec.on_delete
    if (
        isinstance(target, SupportsRestore)
        or target.writes_back
        or delivery.job.resend_requested
        or (call and _undoes(write.sent.request, call.request))
    ):
        _take_over(delivery, gate, write, found)
    elif really_deletes(delivery) and delivery.now() < remover.removed_at + delivery.spec.settle:
        delivery.wait(
            f"`find` still shows the deleted document {found.receipt}, so this job waits."
        )
    else:
        delivery.fail(
            f"`on_delete` was called for the document {found.receipt}, and it is still in the "
            "target, perhaps cancelled. Make it live again there and run "
            f"`{delivery.command('resend')}`, or delete it there and `retry` this job."
        )


def _take_over(delivery: Delivery, gate: SendGate, write: PreparedWrite, found: Outcome) -> None:
    """Make the document this job's, so that an update follows."""
    if found.inactive and not _restore(delivery, gate, write, found):
        return
    if not delivery.target.adopts_own:
        delivery.record_decision("taken over", f"The document {found.receipt} is updated.")
    _accept(delivery, gate, write, found, digest="")


def _restore(delivery: Delivery, gate: SendGate, write: PreparedWrite, found: Outcome) -> bool:
    error = "The target has no call for that."
    if isinstance(delivery.target, SupportsRestore):
        gate.check_may_write()
        document = replace(delivery.document(write.sent.request), receipt=found.receipt)
        assert found.receipt
        # Saved first, so that `on_delete` still finds the document if the reply is lost.
        delivery.apply(state_machine.begin_restore, write.sent, found.receipt, delivery.spec.settle)
        outcome = delivery.target.restore(document)
        delivery.record_call("restore", None, outcome)
        if outcome.verdict is Verdict.LOST:
            raise TransientError(f"restore: {outcome.error}")
        if outcome.ok:
            return True
        error = str(outcome.error)
    delivery.fail(
        f"The document {found.receipt} is {found.inactive}, and could not be restored: {error} "
        "Restore or delete it in the target, then `retry` this job."
    )
    return False


def _accept(
    delivery: Delivery,
    gate: SendGate,
    write: PreparedWrite,
    found: Outcome,
    digest: str,
    *,
    take_steps: bool = True,
) -> None:
    """Record the document as the job's. `digest` is the plan that it is known to hold."""
    gate.check_may_write()
    # If an update is to follow, the hooks run after that.
    hooks: list[str] | None = None if digest == write.sent.digest else []
    sent = replace(write.sent, digest=digest)
    record_receipt(delivery, sent, write.key, found, hooks=hooks, take_steps=take_steps)
    delivery.context.ownership.take(delivery.job, delivery.job.claims[-1])


def _undoes(request: Json, on_delete_request: Json) -> bool:
    """Whether the request sets every field to which `on_delete` gives a fixed value."""
    fields = dict(_leaves(request))
    fixed = {name: value for name, value in _leaves(on_delete_request) if not _is_template(value)}
    return fixed.keys() <= fields.keys() and any(fields[name] != fixed[name] for name in fixed)


def _leaves(tree: Json) -> Iterator[tuple[str, Json]]:
    for name, value in (tree or {}).items():
        yield from _leaves(value) if isinstance(value, dict) else [(name, value)]


def _is_template(value: Json) -> bool:
    return isinstance(value, str) and is_template(value)

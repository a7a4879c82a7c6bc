"""What happens when a job needs a number or a document that another job owns."""

from functools import partial

from syncline.jobs import state_machine
from syncline.jobs.model import ACTIVE, Intent, Job, State
from syncline.stages.deliver.delivery import Delivery
from syncline.stages.deliver.ownership import Owner


def handle_conflict(delivery: Delivery, owner: Owner, claim: str) -> None:
    """Wait if the owner may be about to give the name up, and otherwise fail."""
    ownership = delivery.context.ownership
    conflict = f"The document numbered {delivery.name} belongs to {owner}"
    if cycle := _find_cycle(delivery, owner):
        _exchange_documents(delivery, cycle)
    elif _has_moved_on(owner.job, claim):
        delivery.is_waiting = True
        reason = f"{conflict}, so this job waits until that one is finished."
        delivery.decide(state_machine.wait_for_claim, claim, reason)
    else:
        ownership.add_waiter(delivery.job, claim)
        delivery.decide(state_machine.fail_on_claim, claim, conflict + _advice(delivery, owner))
        # The owner may have woken its waiters just before this job became one.
        current = ownership.last_owner(claim)
        if current and _has_moved_on(current.job, claim):
            delivery.apply(state_machine.wake_for_claim, claim)


def may_take_over(delivery: Delivery, previous: Job) -> bool:
    """Whether a person has allowed this job to overwrite the document that `previous` left."""
    is_unowned = previous.state is State.SKIPPED and delivery.spec.if_exists != "fail"
    return delivery.job.receipt is None and (delivery.job.resend_requested or is_unowned)


def is_half_exchanged(job: Job, previous: Job, receipt: str) -> bool:
    """Whether a run died after `previous` had left this document to the job, in a swap."""
    is_left = previous.released_receipt == receipt and previous.wanted_claim is not None
    return is_left and previous.resend_requested and _is_renumbering(job)


def release(delivery: Delivery, owner: Owner, claim: str, found_receipt: str | None) -> None:
    """Take a name away from a job that has left its document."""

    def transition(job: Job) -> Job:
        if not job.has_left_its_document:
            return job
        if job.claims[:1] == (claim,) or job.receipt == found_receipt:
            return state_machine.release_document(job, delivery.now(), owner.job.receipt)
        return state_machine.release_claim(job, claim)

    delivery.context.ownership.change(owner, transition)


def _has_moved_on(job: Job, claim: str) -> bool:
    """Whether the job has no document of that name, or is about to delete or renumber it."""
    is_open = job.receipt is None or job.plan.intent is Intent.REMOVE or job.resend_requested
    return claim not in job.claims or (job.state in ACTIVE and is_open)


def _advice(delivery: Delivery, owner: Owner) -> str:
    if owner.job.has_left_its_document and delivery.job.receipt is None:
        return (
            f", which is no longer delivered. `{delivery.command('resend')}` overwrites that "
            "document with this record. Or delete it in the target, and `retry` this job."
        )
    if owner.job.has_left_its_document:
        return ", which is no longer delivered. Delete it in the target, and `retry` this job."
    if owner.job.state is State.ORPHANED:
        return (
            f", whose number has changed. `{owner.command('resend')}` renumbers that document, "
            "and this job then goes by itself."
        )
    if owner.job.state is not State.DONE:
        return f", whose job is {owner.job.state}. Deal with that job, then `retry` this one."
    return ". Correct the number in the source."


def _find_cycle(delivery: Delivery, owner: Owner | None) -> list[Owner]:
    """The other jobs, if they and this one are each being renumbered to the next one's number."""
    job, cycle = delivery.job, list[Owner]()
    while owner and owner not in cycle and _is_renumbering(job) and _is_renumbering(owner.job):
        cycle.append(owner)
        wanted = owner.job.wanted_claim
        if wanted in job.claims:
            return cycle
        owner = delivery.context.ownership.last_owner(wanted) if wanted else None
    return []


def _is_renumbering(job: Job) -> bool:
    return job.resend_requested and job.receipt is not None and job.pending_write is None


def _exchange_documents(delivery: Delivery, others: list[Owner]) -> None:
    """Let each job take the document that has its new number.

    Renumbering would give two documents one number for a moment, which many targets refuse.
    """
    names = " and ".join(map(str, others))
    delivery.record_decision("exchanged", f"It swaps numbers, and so documents, with {names}.")
    for other in others:
        transition = partial(state_machine.release_document, now=delivery.now())
        delivery.context.ownership.change(other, partial(transition, receipt=other.job.receipt))
    delivery.apply(state_machine.release_document, delivery.job.receipt)

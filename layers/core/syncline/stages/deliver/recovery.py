"""Settling a write whose outcome is not known, before anything is sent again."""

from dataclasses import replace

from syncline.base.errors import RejectedError, TemplateError, TransientError
from syncline.base.exactjson import Json
from syncline.jobs import state_machine
from syncline.jobs.model import Action, Job, PendingWrite, State
from syncline.stages.deliver.delivery import Delivery

_UNKNOWN = (
    "It is not known whether the target saved this document ({cause}), and {why}. Look in the "
    "target, then run `syncline resolve {strategy} {id}` with --receipt or --not-sent."
)
_NO_FIND = "the strategy has no `find` to ask with"
_OTHER_FIND = "`find` has changed since, so it may miss the document"


def settle(delivery: Delivery) -> None:
    """Raises `TransientError` where the target must be asked, and gives no answer."""
    doubt = delivery.job.pending_write
    assert doubt is not None
    key = _key(delivery, doubt)
    if doubt.action is not Action.CREATE:
        _repeatable(delivery, doubt, key)
    elif key is not None:
        _ask(delivery, doubt, key)
    elif delivery.spec.idempotent:
        _repeatable(delivery, doubt, key)
    else:
        _leave_to_a_person(delivery)


def _key(delivery: Delivery, doubt: PendingWrite) -> Json:
    """What today's `find` asks for about that write. None where it cannot ask."""
    if not delivery.target.can_find:
        return None
    if (
        doubt.find_key is not None
        and doubt.sent.find_config_hash == delivery.desk.naming.find_config_hash
    ):
        return doubt.find_key
    try:
        return delivery.key(doubt.sent.request)
    except TemplateError:
        return None


def _leave_to_a_person(delivery: Delivery) -> None:
    error = _UNKNOWN.format(
        cause=delivery.job.error or "the run died during the send",
        why=_OTHER_FIND if delivery.target.can_find else _NO_FIND,
        strategy=delivery.run.name,
        id=delivery.job.id,
    )
    delivery.change(lambda job: state_machine.set_state(job, State.UNKNOWN, delivery.now(), error))


def _ask(delivery: Delivery, doubt: PendingWrite, key: Json) -> None:
    # Taken before the question: only an answer given after `settle` can be believed.
    asked_at = delivery.now()
    found = delivery.find(key, doubt.sent.request)
    if not found.ok:
        raise TransientError(f"The send is in doubt, and `find` gave no answer: {found.error}")
    if found.receipt:
        ownership = delivery.desk.ownership
        if owner := ownership.take(delivery.job, ownership.of_receipt(found.receipt)):
            error = f"`find` gave the document {found.receipt}, which belongs to {owner}."
            delivery.failed(delivery.job.plan.digest, error)
        elif delivery.target.adopts_own:
            # Being there does not show that our write landed, and an update is safe.
            delivery.saved(replace(doubt.sent, digest=""), found, hooks=[])
        else:
            delivery.saved(doubt.sent, found)
    elif asked_at < doubt.at + delivery.spec.settle:
        wait = "The run died during the send. It is not in the target yet, and may still land."
        delivery.change(lambda job: state_machine.postponed(job, job.error or wait, delivery.now()))
    elif key != doubt.find_key:
        _leave_to_a_person(delivery)
    elif doubt.counts_as_attempt:
        delivery.refused(doubt.sent.digest, delivery.job.error, doubt.at)
    else:
        delivery.change(lambda job: state_machine.not_sent(job, delivery.now()))


def _repeatable(delivery: Delivery, doubt: PendingWrite, key: Json) -> None:
    counts_as_attempt, error, spec = doubt.counts_as_attempt, delivery.job.error, delivery.spec
    if key is not None and (counts_as_attempt or doubt.action is Action.REMOVE):
        # A target that cannot answer this is down, and then the record is not to blame.
        try:
            found = delivery.find(key, doubt.sent.request)
        except (TransientError, RejectedError):
            found = None
        counts_as_attempt = counts_as_attempt and found is not None and found.ok
        if doubt.action is Action.REMOVE and found and delivery.shows_gone(key, found):
            delivery.change(lambda job: state_machine.removed(job, delivery.now()))
            return

    def again(job: Job) -> Job:
        job, now = state_machine.maybe_sent(job, spec.settle), delivery.now()
        job = replace(job, steps_left=delivery.target.has_steps)
        if counts_as_attempt and job.plan.digest == doubt.sent.digest:
            retry = spec.retry
            return state_machine.refused(
                job, job.plan.digest, error or "", now, retry.attempts, retry.backoff
            )
        return state_machine.postponed(state_machine.uncounted(job), error, now)

    delivery.change(again)

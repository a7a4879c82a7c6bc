"""What happens when a delivered document is no longer in the target."""

from collections.abc import Iterator
from contextlib import suppress

from syncline.base.errors import (
    DeadlineExceededError,
    RejectedError,
    TemplateError,
    TransientError,
)
from syncline.base.exactjson import Json
from syncline.connectors.base import SupportsRestore
from syncline.domain.sending import Outcome
from syncline.jobs import state_machine
from syncline.jobs.model import Action
from syncline.stages.deliver.delivery import Delivery


def handle_failed_update(delivery: Delivery, error: str, new_key: Json = None) -> str | None:
    """Check whether an update failed because its document is missing.

    Returns the error for the job. Returns None if a person asked for the document with `resend`,
    and the job is now set to make it again.
    """
    job = delivery.job
    if job.action is not Action.UPDATE or not is_missing(delivery, new_key):
        return error
    if job.resend_requested:
        replace_document(delivery)
        return None
    return (
        f"{error}\nThe target has no live document {job.receipt} any more. "
        f"`{delivery.command('resend')}` makes it again, and `skip` gives the job up."
    )


def replace_document(delivery: Delivery) -> None:
    message = f"`find` shows no live document {delivery.job.receipt}, so it is made again."
    delivery.record_decision("missing", message)
    delivery.apply(state_machine.replace_missing_document)


def is_missing(delivery: Delivery, new_key: Json = None) -> bool:
    """Whether `find` clearly shows that the job's document is gone, or is not live.

    `new_key` is a number that an update may have given it. Never raises for the target's sake.
    """
    job = delivery.job
    if not (job.sent and delivery.target.finder) or delivery.target.writes_back:
        return False
    with suppress(TransientError, DeadlineExceededError, RejectedError, TemplateError):
        key = delivery.key(job.sent.request)
        # A person may also ask for a document that was delivered before `find` was set.
        is_certain = job.resend_requested and delivery.input is None
        if is_certain or is_delivered_name(delivery, key):
            return all(map(_shows_nothing_live, _ask(delivery, key, new_key)))
    return False


def is_delivered_name(delivery: Delivery, key: Json) -> bool:
    """Whether the document was delivered under this key. Under another, a miss proves nothing."""
    return delivery.job.claims[:1] == (delivery.context.keys.key_claim(key),)


def shows_removed(delivery: Delivery, key: Json, found: Outcome) -> bool:
    """Whether this answer of `find` shows that an `on_delete` call took effect."""
    return _shows_nothing_live(found) and is_delivered_name(delivery, key)


def was_removed(delivery: Delivery) -> bool:
    """Whether an `on_delete` call that got no answer is to be taken as done."""
    job = delivery.job
    if not (job.sent and delivery.target.finder):
        return False
    key = delivery.key(job.sent.request)
    if job.action is Action.REMOVE:
        return shows_removed(delivery, key, delivery.find(key, job.sent.request))
    found = delivery.find_before_write(key, job.sent.request)
    # A cancellation does not show in most targets, so the document may not be live.
    is_visible = isinstance(delivery.target, SupportsRestore) or really_deletes(delivery)
    return shows_removed(delivery, key, found) or (found.receipt is not None and not is_visible)


def really_deletes(delivery: Delivery) -> bool:
    """Whether `on_delete` is a delete, and not a call such as a cancellation."""
    call = delivery.spec.on_delete
    return call is not None and call.api.upper().split()[:1] == ["DELETE"]


def _ask(delivery: Delivery, key: Json, new_key: Json) -> Iterator[Outcome]:
    assert delivery.job.sent is not None
    write = delivery.job.pending_write
    yield delivery.find(key, delivery.job.sent.request)
    if write and new_key not in (None, key):
        yield delivery.find(new_key, write.sent.request)


def _shows_nothing_live(found: Outcome) -> bool:
    return found.ok and (found.receipt is None or found.inactive is not None)

"""Checks of a done job, after a write that may have landed late: for a duplicate, or undone steps.

Only a job that had such a write is checked, so other deliveries cost nothing here.
"""

from contextlib import suppress

from syncline.base.errors import RejectedError, TemplateError, TransientError
from syncline.jobs import state_machine
from syncline.jobs.model import State
from syncline.stages.deliver.batch import Batch, Question
from syncline.stages.deliver.delivery import Delivery
from syncline.stages.deliver.missing_documents import is_missing, replace_document

# The checks for a duplicate last this long, and longer while `find` does not show the document.
_SHORTEST_WATCH, _LONGEST_WATCH = 3600, 24 * 3600


def run_later_checks(batch: Batch, deliveries: list[Delivery]) -> None:
    if not deliveries:
        return
    questions: list[Question] = []
    for one in deliveries:
        if one.job.sent and one.target.finder and _repeated_at(one):
            with suppress(TemplateError):
                questions.append((one, one.key(one.job.sent.request), one.job.sent.request))
    with batch.gate.enter(), batch.asking(questions):
        for delivery in batch.each(deliveries):
            with batch.isolate([delivery]):
                _check(delivery)


def _repeated_at(delivery: Delivery) -> float | None:
    """When the create was repeated, if it is time to look for a duplicate.

    A run by hand looks at once. The schedule waits longer each time.
    """
    lost, by_hand = delivery.job.lost_create, delivery.context.run.options.by_hand
    is_due = lost and lost.check_at and (by_hand or lost.check_at <= delivery.now())
    return lost.repeated_at if lost and is_due else None


def _check(delivery: Delivery) -> None:
    job, now = delivery.job, delivery.now()
    if repeated_at := _repeated_at(delivery):
        _check_for_duplicate(delivery, age=now - repeated_at)
    if delivery.job.state is State.DONE and job.verify_at is not None and job.verify_at <= now:
        if job.resend_requested and is_missing(delivery):
            replace_document(delivery)
        else:
            delivery.apply(state_machine.verify, has_steps=delivery.target.steps is not None)


def _check_for_duplicate(delivery: Delivery, age: float) -> None:
    receipt = delivery.job.receipt
    try:
        receipts = _find_all(delivery)
    except RejectedError as error:  # The target's own words name the documents.
        _report_duplicate(delivery, str(error))
        return
    if others := [other for other in receipts if other != receipt]:
        _report_duplicate(delivery, f"The target has {', '.join(others)} as well as {receipt}.")
        return
    is_over = age >= (_SHORTEST_WATCH if receipts else _LONGEST_WATCH)
    wait = min(max(age, delivery.spec.settle, 1), _SHORTEST_WATCH)
    delivery.apply(
        state_machine.schedule_duplicate_check, None if is_over else delivery.now() + wait
    )


def _find_all(delivery: Delivery) -> list[str]:
    """The receipts of the documents with the job's number. Empty if `find` gives no answer."""
    sent = delivery.job.sent
    if sent is None or delivery.target.finder is None:
        return []
    try:
        found = delivery.find(delivery.key(sent.request), sent.request)
    except (TransientError, TemplateError):
        return []
    return [found.receipt, *found.other_receipts] if found.ok and found.receipt else []


def _report_duplicate(delivery: Delivery, documents: str) -> None:
    error = (
        f"{delivery.name} is in the target twice, because a send that seemed lost arrived after "
        f"all. {documents} Keep {delivery.job.receipt}, delete the other, and run "
        f"`{delivery.command('retry')}`. To keep the other instead, run "
        f"`{delivery.command('resolve')} --receipt R`. If `find` is slow, raise `settle`."
    )
    delivery.record_decision("duplicate", documents)
    delivery.apply(state_machine.record_duplicate, error)

"""Marks the writes of one call, and makes it. A batch that is refused as a whole is halved."""

from collections import deque
from dataclasses import replace
from functools import partial
from math import isqrt

from syncline.base.errors import DeadlineExceededError, SynclineError, TemplateError, TransientError
from syncline.domain.sending import Outcome, Verdict
from syncline.jobs import state_machine
from syncline.jobs.model import Action, PendingWrite
from syncline.stages.deliver.batch import Batch
from syncline.stages.deliver.calls import Item, TargetCall
from syncline.stages.deliver.gate import GateClosedError
from syncline.stages.deliver.outcomes import apply_outcome, counts_as_attempt
from syncline.stages.deliver.timeout_recovery import find_saved

# A call that leaves more than this after its mark is marked again, with time to spare.
_MARK_SLACK, _MARK_SPARE = 2, 15
_SLOWEST_MARK = 0.5
_WAIT_FOR_FIND = 5
_NOTHING_SENT = (TransientError, DeadlineExceededError, TemplateError, GateClosedError)


def send(batch: Batch, call: TargetCall) -> None:
    """Send the call's documents, and apply each one's outcome to its job."""
    parts = deque([call.items])
    refusal: Outcome | None = None
    saves_in_part = False
    while parts:
        try:
            with batch.gate.enter():
                if refusal is None:
                    parts[0] = _mark(batch, parts[0])
                result = _call_target(batch, call, parts[0]) if parts[0] else []
        except (SynclineError, GateClosedError) as error:
            unsent = [item for part in parts for item in part]
            for item in unsent if isinstance(error, _NOTHING_SENT) else ():
                _take_back_mark(item, refusal)
            with batch.isolate([item.delivery for item in unsent]):
                raise
            return
        items = parts.popleft()
        if isinstance(result, list):
            _apply(batch, items, result)
        elif len(items) == 1:  # It would spoil its next batch too.
            _apply(batch, items, [result])
            _limit_batches(items, result)
        elif result.verdict is Verdict.REFUSED and _is_atomic(items[0]) is not False:
            left = _not_saved(batch, items, wait=refusal is None or saves_in_part)
            refusal, saves_in_part = result, saves_in_part or len(left) < len(items)
            middle = len(left) // 2
            parts.extendleft(half for half in (left[middle:], left[:middle]) if half)
        else:
            _leave_in_doubt(items, result)


def _mark(batch: Batch, items: list[Item]) -> list[Item]:
    """Store each write as pending, before the call. Leaves out the jobs that changed meanwhile."""
    context, gate, marked = batch.context, batch.gate, []
    started = context.run.clock.now()
    for at, item in enumerate(items, 1):
        delivery, write = item.delivery, item.write
        gate.check_may_write()
        other_marks = gate.seconds_for_a_mark * (len(items) - at)
        leaves_at = delivery.now() + context.pacing_delay + other_marks
        pending = PendingWrite(write.action, write.sent, write.key, leaves_at)
        claim = None if write.action is Action.REMOVE else context.keys.key_claim(write.key)
        delivery.decide(state_machine.begin_write, pending, claim, write.verify_at)
        if delivery.job.pending_write == pending:
            marked.append(item)
    seconds = (context.run.clock.now() - started) / len(items)
    gate.seconds_for_a_mark = min(max(gate.seconds_for_a_mark, 1.5 * seconds), _SLOWEST_MARK)
    return marked


def _renew_marks(items: list[Item]) -> None:
    """`settle` counts from a mark, so no mark may be older than the call."""

    def is_old(item: Item) -> bool:
        write = item.delivery.job.pending_write
        return write is not None and item.delivery.now() > write.at + _MARK_SLACK

    spare = _MARK_SPARE + _SLOWEST_MARK * (len(items) - 1)
    while old := list(filter(is_old, items)):
        for item in old:
            item.delivery.apply(state_machine.delay_write, spare)


def _take_back_mark(item: Item, refusal: Outcome | None) -> None:
    """The call did not leave. But a batch that was refused before it may have made the write."""
    delivery = item.delivery
    is_repeatable = item.write.action is not Action.CREATE or delivery.spec.idempotent
    if refusal and is_repeatable and not _is_atomic(item):
        delivery.apply(state_machine.record_no_answer, str(refusal.error), counts_as_attempt=False)
    elif delivery.job.pending_write:
        delivery.apply(state_machine.record_not_sent)


def _call_target(batch: Batch, call: TargetCall, items: list[Item]) -> list[Outcome] | Outcome:
    """Returns an outcome for each document, or one for the call as a whole."""
    target, before_send = batch.context.target, partial(_renew_marks, items)
    documents = [replace(item.document, before_send=before_send) for item in items]
    result: list[Outcome] | Outcome
    if call.group and target.batcher:
        result = target.batcher.write_batch(call.operation, documents, before_send)
    elif call.operation == "delete":
        assert target.deleter, "a removal is prepared only for a target that can delete"
        result = [target.deleter.delete(documents[0])]
    elif call.operation == "update" and target.updater:
        result = [target.updater.update(documents[0])]
    else:
        result = [target.create(documents[0])]
    if (len(result) != len(items)) if isinstance(result, list) else result.ok:
        result = Outcome(Verdict.FAULT, error="The connector gave no outcome for each document.")
    if not isinstance(result, list) and len(items) > 1:
        # The reply holds other jobs' data, and would be stored once for each job.
        result = replace(result, response=None)
    outcomes = result if isinstance(result, list) else [result] * len(items)
    for item, outcome in zip(items, outcomes, strict=True):
        item.delivery.record_call(item.write.action, item.write.sent.request, outcome)
    if halt := next((outcome.halt for outcome in outcomes if outcome.halt), None):
        batch.gate.pause_strategy(halt)
    return result


def _apply(batch: Batch, items: list[Item], outcomes: list[Outcome]) -> None:
    context, pairs = batch.context, list(zip(items, outcomes, strict=True))
    context.ownership.take_free(
        (item.delivery.job, context.keys.receipt_claim(outcome.receipt))
        for item, outcome in pairs
        if outcome.receipt and item.write.key is None and not item.delivery.job.receipt
    )
    for item, outcome in pairs:
        with batch.isolate([item.delivery]):
            apply_outcome(item.delivery, item.write, outcome)


def _is_atomic(item: Item) -> bool | None:
    settings = item.delivery.target.batch
    return settings.atomic if settings else None


def _not_saved(batch: Batch, items: list[Item], *, wait: bool) -> list[Item]:
    """The items of a refused batch that may be sent again.

    Some targets save a batch up to its first bad document, so `find` is asked about new ones.
    With `wait`, its search index gets a few seconds to show them.
    """
    if _is_atomic(items[0]) or batch.context.spec.idempotent:
        return items
    asked = [i for i in items if i.write.action is Action.CREATE and i.write.key is not None]
    if not asked:
        return items
    left = [item for item in items if item not in asked]
    questions = [(item.delivery, item.write.key, item.write.sent.request) for item in asked]
    # If the run must end here, these writes stay pending, and the next run settles them.
    if wait:
        batch.context.run.deadline.sleep(min(batch.context.spec.settle, _WAIT_FOR_FIND))
    with batch.gate.enter(), batch.asking(questions):
        for item in batch.in_turn(asked, lambda item: [item.delivery]):
            with batch.isolate([item.delivery]):
                if not find_saved(item.delivery, item.write.key):
                    item.delivery.apply(state_machine.repeat_refused_create)
                    left.append(item)
    return left


def _leave_in_doubt(items: list[Item], outcome: Outcome) -> None:
    """Nobody knows which job is to blame, so none uses up an attempt."""
    _limit_batches(items, outcome)
    for item in items:
        error = str(outcome.error)
        item.delivery.apply(state_machine.record_no_answer, error, counts_as_attempt=False)


def _limit_batches(items: list[Item], outcome: Outcome) -> None:
    """Send these jobs in smaller batches from now on, so that a bad one ends up alone."""
    for delivery in (item.delivery for item in items):
        is_refused = outcome.verdict is Verdict.REFUSED
        if is_refused or counts_as_attempt(delivery, outcome):
            delivery.apply(state_machine.limit_batch, isqrt(len(items)))

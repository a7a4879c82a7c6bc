"""Takes a batch of jobs as far as it can go now. Writes are prepared, marked, sent and applied."""

from syncline.jobs.model import ACTIVE, Action, State
from syncline.jobs.numbers import numbers_in_target
from syncline.stages.deliver.batch import Batch
from syncline.stages.deliver.calls import group_into_calls
from syncline.stages.deliver.delivery import Delivery
from syncline.stages.deliver.later_checks import run_later_checks
from syncline.stages.deliver.prepare import prepare_writes
from syncline.stages.deliver.send import send
from syncline.stages.deliver.steps import take_steps
from syncline.stages.deliver.timeout_recovery import settle_pending_writes

# A job whose record is edited during every send must still let the run end.
_MOST_ROUNDS = 6


def attempt(batch: Batch) -> None:
    """A job that meets an outage or the deadline stays in the queue, and uses up no attempt."""
    try:
        _advance(batch)
    finally:
        _save_history(batch)


def _advance(batch: Batch) -> None:
    batch.load_records()
    done = [one for one in batch.active if one.job.state is State.DONE]
    settle_pending_writes(batch, batch.active)
    run_later_checks(batch, done)
    ready = batch.active
    for rounds in range(_MOST_ROUNDS):
        active = batch.active
        ready = [one for one in ready if one in active and _is_ready(one, is_first=not rounds)]
        for delivery in ready:
            delivery.tried = delivery.job.plan.digest
        finishing = [one for one in ready if one.job.action in (None, Action.FINISH)]
        take_steps(batch, finishing)
        _write(batch, [one for one in ready if one not in finishing])
        for delivery in ready:
            delivery.is_counted = delivery.job.attempts > 0
    _run_hooks_after_send(batch, batch.deliveries)


def _is_ready(delivery: Delivery, *, is_first: bool) -> bool:
    job = delivery.job
    # After the first round, only new work goes on at once. A retry waits for the next run.
    if job.pending_write or job.state not in (ACTIVE if is_first else {State.QUEUED}):
        return False
    return job.due is not None and job.due <= delivery.now()


def _write(batch: Batch, deliveries: list[Delivery]) -> None:
    _run_hooks_after_send(batch, deliveries)
    active = batch.active
    deliveries = [one for one in deliveries if one in active]
    calls = group_into_calls(batch, prepare_writes(batch, deliveries))
    for call in batch.in_turn(calls, lambda call: call.deliveries):
        send(batch, call)
    settle_pending_writes(batch, [one for one in batch.active if one in deliveries])


def _run_hooks_after_send(batch: Batch, deliveries: list[Delivery]) -> None:
    for delivery in deliveries:
        task, delivery.after_send = delivery.after_send, None
        if task and not delivery.outage:
            with batch.isolate([delivery]):
                batch.context.hook_tasks.run_after_send(task, delivery.history)


def _save_history(batch: Batch) -> None:
    """The history and the numbers of done jobs may wait a few seconds for others."""
    context = batch.context
    for one in batch.deliveries:
        if one.history:
            context.buffer.add(*context.jobs.history_item(one.job.id, one.now(), one.history))
            numbers = numbers_in_target(one.job, *one.last_named)
            for item in context.jobs.numbers.items(numbers).items():
                context.buffer.add(*item)
    if all(one.job.state is State.DONE for one in batch.deliveries):
        context.buffer.flush_if_due()
    else:
        context.buffer.flush()

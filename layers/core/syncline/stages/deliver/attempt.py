"""Takes one job as far as it can go now. A write is prepared, marked, called and applied."""

from syncline.base.errors import (
    HookError,
    LimitExceededError,
    RejectedError,
    TemplateError,
    TransientError,
)
from syncline.jobs import state_machine
from syncline.jobs.model import ACTIVE, Action, State
from syncline.stages.deliver.delivery import Delivery
from syncline.stages.deliver.gate import SendGate
from syncline.stages.deliver.later_checks import run_later_checks
from syncline.stages.deliver.missing_documents import handle_failed_update
from syncline.stages.deliver.outcomes import apply_outcome
from syncline.stages.deliver.prepare import prepare_write
from syncline.stages.deliver.send import call_target, mark_write, take_steps
from syncline.stages.deliver.timeout_recovery import settle_pending_write

# A job whose record is edited during every send must still let the run end.
_MOST_ROUNDS = 6
_JOB_ERRORS = (HookError, TemplateError, LimitExceededError, RejectedError)


def attempt(delivery: Delivery, gate: SendGate) -> None:
    """Raises `TransientError` or `DeadlineExceededError` after putting the job back in the queue.

    Neither uses up an attempt.
    """
    try:
        _advance(delivery, gate)
    except TransientError as error:
        if str(error) == delivery.job.error:
            # A long outage would fill the history with the same failed question.
            delivery.history[:] = [step for step in delivery.history if step["step"] != "find"]
        if delivery.job.state in ACTIVE:
            delivery.apply(state_machine.postpone, str(error))
        raise
    finally:
        delivery.save_history()


def _advance(delivery: Delivery, gate: SendGate) -> None:
    is_counted = delivery.job.pending_write is not None
    if delivery.job.pending_write:
        _settle(delivery, gate)
    elif delivery.job.state is State.DONE:
        with gate.enter():
            run_later_checks(delivery)
    for rounds in range(_MOST_ROUNDS):
        job = delivery.job
        # After the first round, only new work goes on at once. A retry waits for the next run.
        if job.pending_write or job.state not in ({State.QUEUED} if rounds else ACTIVE):
            break
        if job.due is None or job.due > delivery.now():
            break
        if job.action in (None, Action.FINISH):
            _finish(delivery, gate, is_counted=is_counted)
        else:
            _run_hooks_after_send(delivery)
            _write(delivery, gate)
        is_counted = delivery.job.attempts > 0
    _run_hooks_after_send(delivery)


def _write(delivery: Delivery, gate: SendGate) -> None:
    tried = delivery.job.plan.digest
    try:
        with gate.enter():
            write = prepare_write(delivery, gate)
            if write is None or not mark_write(delivery, gate, write):
                return
            outcome = call_target(delivery, gate, write)
    except _JOB_ERRORS as error:
        if delivery.job.pending_write:
            raise TransientError(f"The send is in doubt: {error}") from None
        if (message := handle_failed_update(delivery, str(error))) is not None:
            delivery.apply(state_machine.fail, tried, message)
        return
    apply_outcome(delivery, write, outcome)
    if delivery.job.pending_write:
        _settle(delivery, gate)


def _finish(delivery: Delivery, gate: SendGate, *, is_counted: bool) -> None:
    try:
        take_steps(delivery, gate, is_counted=is_counted)
    except _JOB_ERRORS as error:
        delivery.fail(str(error))


def _settle(delivery: Delivery, gate: SendGate) -> None:
    try:
        with gate.enter():
            settle_pending_write(delivery)
    except _JOB_ERRORS as error:
        raise TransientError(f"The send is in doubt, and `find` cannot be read: {error}") from None


def _run_hooks_after_send(delivery: Delivery) -> None:
    task, delivery.after_send = delivery.after_send, None
    if task:
        delivery.context.hook_tasks.run_after_send(task, delivery.history)

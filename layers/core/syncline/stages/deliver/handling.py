"""Taking one job as far as it can go now."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TypeAlias

from syncline.base.errors import (
    DeadlineExceededError,
    HookError,
    LimitExceededError,
    RejectedError,
    TemplateError,
    TransientError,
)
from syncline.domain.sending import Verdict
from syncline.jobs import state_machine
from syncline.jobs.model import ACTIVE, Action, Sent, State
from syncline.stages.deliver.delivery import Delivery
from syncline.stages.deliver.recovery import settle
from syncline.stages.deliver.tasks import run_task
from syncline.stages.deliver.writing import Write

# Held while the target is being called. The bookkeeping around a call is done outside it.
Turn: TypeAlias = Callable[[], AbstractContextManager[None]]

# A job whose record is edited during every send must still let the run end.
_MOST_WRITES = 4


def handle(delivery: Delivery, turn: Turn) -> None:
    """Raises `TransientError` or `DeadlineExceededError` after putting the job back, with no
    attempt used.
    """
    try:
        _advance(delivery, turn)
    except (TransientError, DeadlineExceededError) as error:
        why = str(error) if isinstance(error, TransientError) else None
        if why and why == delivery.job.error:
            # A long outage would fill the history with the same failed question.
            delivery.story[:] = [step for step in delivery.story if step["step"] != "find"]
        if why:
            delivery.change(lambda job: state_machine.postponed(job, why, delivery.now()))
        raise
    finally:
        if delivery.story:
            delivery.desk.jobs.add_history(delivery.job.id, delivery.now(), delivery.story)


def _advance(delivery: Delivery, turn: Turn) -> None:
    if delivery.job.pending_write:
        _settle(delivery, turn)
    fresh_attempt = delivery.task is None
    for writes in range(_MOST_WRITES):
        job = delivery.job
        # After its first write, only new work goes on at once: a retry waits for the next run.
        if job.pending_write or job.state not in ({State.QUEUED} if writes else ACTIVE):
            break
        if job.due is None or job.due > delivery.now():
            break
        if job.action is None or job.action is Action.FINISH:
            try:
                _finish(delivery, turn, counts=fresh_attempt)
            except (TemplateError, LimitExceededError, RejectedError) as error:
                delivery.failed(job.plan.digest, str(error))
        else:
            _after_send(delivery)
            _write(delivery, turn, job.action)
        fresh_attempt = False
    _after_send(delivery)


def _write(delivery: Delivery, turn: Turn, action: Action) -> None:
    write, tried = Write(delivery, action), delivery.job.plan.digest
    delivery.subject  # noqa: B018 (read before the turn, to keep it short)
    try:
        with turn():
            outcome = write.make()
    except (HookError, TemplateError, LimitExceededError, RejectedError) as error:
        if delivery.job.pending_write:
            raise TransientError(f"The send is in doubt: {error}") from None
        delivery.failed(tried, str(error))
        return
    if outcome:
        write.conclude(outcome)
        if delivery.job.pending_write:
            _settle(delivery, turn)


def _settle(delivery: Delivery, turn: Turn) -> None:
    try:
        with turn():
            settle(delivery)
    except (TemplateError, LimitExceededError, RejectedError) as error:
        raise TransientError(f"The send is in doubt, and `find` cannot be read: {error}") from None


def _finish(delivery: Delivery, turn: Turn, *, counts: bool) -> None:
    job = delivery.job
    if job.action and job.sent:
        with turn():
            delivery.desk.before_write()
            for step, outcome in delivery.target.finish(delivery.document(job.sent.request)):
                delivery.tell(step, None, outcome)
                if outcome.verdict in (Verdict.LOST, Verdict.FAULT) and delivery.target.steps_write:
                    _await_straggler(delivery, job.sent)
                if outcome.verdict is Verdict.LOST:
                    raise TransientError(f"{step}: {outcome.error}")
                if not outcome.ok:
                    delivery.change(lambda job: replace(job, attempts=job.attempts + counts))
                    delivery.refused(job.plan.digest, f"{step}: {outcome.error}")
                    return
    delivery.change(lambda job: state_machine.finished(job, delivery.now()))


def _await_straggler(delivery: Delivery, sent: Sent) -> None:
    until = delivery.now() + delivery.spec.settle
    delivery.change(lambda job: state_machine.expect_late_write(job, sent, until))


def _after_send(delivery: Delivery) -> None:
    task, delivery.task = delivery.task, None
    if task:
        run_task(delivery.run, task, delivery.story)

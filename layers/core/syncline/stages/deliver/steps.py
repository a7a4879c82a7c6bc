"""Takes the steps that follow a save, such as Submit and Audit."""

from collections.abc import Iterator

from syncline.base.errors import TransientError
from syncline.connectors.base import SupportsBatchSteps, SupportsSteps
from syncline.domain.sending import Document, Outcome, Verdict
from syncline.jobs import state_machine
from syncline.stages.deliver.batch import Batch
from syncline.stages.deliver.delivery import Delivery


def take_steps(batch: Batch, deliveries: list[Delivery]) -> None:
    """Take the steps that are left, for all jobs together where the target allows that."""
    steps, documents = batch.context.target.steps, dict[Delivery, Document]()
    for delivery in deliveries:
        with batch.isolate([delivery]):
            if steps and delivery.job.action and delivery.job.sent:
                documents[delivery] = delivery.document(delivery.job.sent.request)
            else:
                delivery.apply(state_machine.record_finished)
    if not (steps and documents):
        return
    is_together = isinstance(steps, SupportsBatchSteps)
    groups = [list(documents)] if is_together else [[delivery] for delivery in documents]
    for group in batch.in_turn(groups, lambda group: group):
        left = list(group)
        with batch.isolate(left):
            with batch.gate.enter():
                batch.gate.check_may_write()
                for at, step, outcome in _finish(steps, [documents[one] for one in group]):
                    group[at].record_call(step, None, outcome)
                    if not outcome.ok:
                        left.remove(group[at])
                        with batch.isolate([group[at]]):
                            _handle_failed_step(group[at], f"{outcome.error} (at {step})", outcome)
                    if not left:
                        break
            for delivery in left:
                delivery.apply(state_machine.record_finished)


def _finish(steps: SupportsSteps, documents: list[Document]) -> Iterator[tuple[int, str, Outcome]]:
    if isinstance(steps, SupportsBatchSteps):
        return steps.finish_batch(documents)
    return ((0, step, outcome) for step, outcome in steps.finish(documents[0]))


def _handle_failed_step(delivery: Delivery, error: str, outcome: Outcome) -> None:
    tried, policy = delivery.job.plan.digest, delivery.context.retry_policy
    if outcome.verdict in (Verdict.LOST, Verdict.FAULT) and delivery.target.steps_write:
        delivery.apply(state_machine.expect_late_write, tried, delivery.spec.settle)
    if outcome.verdict is Verdict.LOST:
        raise TransientError(error)
    if outcome.verdict is Verdict.STALE:
        delivery.wait(error)
    elif delivery.is_counted:
        delivery.apply(state_machine.record_refused, tried, error, policy)
    else:
        delivery.apply(state_machine.record_step_refused, tried, error, policy)

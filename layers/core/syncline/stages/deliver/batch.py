"""The jobs that one worker takes to the target together. An error of one job stops only that job.

A target without `batch` gets batches of one job.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeAlias, TypeVar

from syncline.base.errors import (
    HookError,
    LimitExceededError,
    RejectedError,
    TemplateError,
    ThrottledError,
    TransientError,
)
from syncline.base.exactjson import Json, JsonObject
from syncline.connectors.base import SupportsBatchFind
from syncline.jobs import state_machine
from syncline.stages.deliver.context import DeliveryContext
from syncline.stages.deliver.delivery import Delivery, EarlyAnswer
from syncline.stages.deliver.gate import SendGate
from syncline.stages.deliver.missing_documents import handle_failed_update

JOB_ERRORS = (HookError, TemplateError, LimitExceededError, RejectedError)
_MOST_OUTAGES = 3
_TIME_FOR_A_PHASE = 1 / 3  # of the time that the run has left, so that the call can still be made

T = TypeVar("T")
Question: TypeAlias = tuple[Delivery, Json, JsonObject]  # the key for `find`, and the request


class Batch:
    def __init__(
        self, context: DeliveryContext, gate: SendGate, deliveries: list[Delivery]
    ) -> None:
        self.context, self.gate, self.deliveries = context, gate, deliveries
        self.outages: list[TransientError] = []  # one for each call that met one

    @property
    def active(self) -> list[Delivery]:
        """The jobs that this attempt can still take further."""
        return [one for one in self.deliveries if not (one.outage or one.is_deferred)]

    def in_turn(self, work: Sequence[T], jobs_of: Callable[[T], Sequence[Delivery]]) -> Iterator[T]:
        """Yield the work of one phase. If the target or the time gives out, defer the rest."""
        deadline, before = self.context.run.deadline, len(self.outages)
        reserve = deadline.left() * (1 - _TIME_FOR_A_PHASE)
        for at, piece in enumerate(work):
            outages = self.outages[before:]
            is_throttled = any(isinstance(error, ThrottledError) for error in outages)
            if at and (is_throttled or len(outages) >= _MOST_OUTAGES or deadline.left() < reserve):
                for delivery in jobs_of(piece):
                    delivery.is_deferred = True
            elif not any(delivery.outage for delivery in jobs_of(piece)):
                yield piece

    def each(self, deliveries: Sequence[Delivery]) -> Iterator[Delivery]:
        return self.in_turn(deliveries, lambda delivery: [delivery])

    @contextmanager
    def isolate(self, deliveries: Sequence[Delivery]) -> Iterator[None]:
        """Give an error to the jobs that are in `deliveries` when it is raised, and go on."""
        try:
            yield
        except TransientError as error:
            self._postpone(deliveries, error)
        except JOB_ERRORS as error:
            in_doubt = [one for one in deliveries if one.job.pending_write]
            for delivery in (one for one in deliveries if one not in in_doubt):
                if (message := handle_failed_update(delivery, str(error))) is not None:
                    delivery.apply(state_machine.fail, delivery.tried, message)
            if in_doubt:
                self._postpone(in_doubt, TransientError(f"The send is in doubt: {error}"))

    @contextmanager
    def asking(self, questions: Sequence[Question]) -> Iterator[None]:
        """Ask `find` about all these in one call, where the target allows that.

        Within the block, `Delivery.find` gives the answer without a call.
        """
        target, deliveries = self.context.target, [delivery for delivery, _, _ in questions]
        if len(questions) > 1 and isinstance(target, SupportsBatchFind):
            resolve, asked_at = self.context.keys.placeholders.resolve, deliveries[0].now()
            # After an error that one job may have caused, each job asks for itself.
            with self.isolate(deliveries), suppress(*JOB_ERRORS):
                answers = target.find_batch(
                    [resolve(key) for _, key, _ in questions],
                    [delivery.document(request) for delivery, _, request in questions],
                )
                for (delivery, key, _), found in zip(questions, answers, strict=True):
                    delivery.early_answer = EarlyAnswer(key, found, asked_at) if found else None
        try:
            yield
        finally:
            for delivery in deliveries:
                delivery.early_answer = None

    def load_records(self) -> None:
        """Read the records of all jobs in one call, which each would otherwise read itself."""
        whole = {one.job.id: one for one in self.deliveries if not one.job.part}
        if self.context.inputs and len(whole) > 1:
            for found in self.context.inputs.load(whole):
                whole[found.id].input = found

    def _postpone(self, deliveries: Sequence[Delivery], error: TransientError) -> None:
        self.outages.append(error)
        for delivery in deliveries:
            delivery.postpone(error)

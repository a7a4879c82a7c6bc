"""One job in the hands of one worker: its stored state, its calls to the target, and its story."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from syncline.base.exactjson import Json, JsonObject
from syncline.domain.sending import Document, Outcome
from syncline.jobs import state_machine
from syncline.jobs.model import Job, Sent
from syncline.stages.deliver.ownership import Ownership
from syncline.stages.deliver.receipts import note_receipt
from syncline.stages.document_keys import DocumentKeys
from syncline.stages.generate.inputs import JobInput, JobInputs
from syncline.stages.run import Run
from syncline.store.jobs import Jobs, Stored
from syncline.store.tasks import Queued


@dataclass(frozen=True)
class DeliveryContext:
    """What the deliveries of one run share."""

    run: Run
    jobs: Jobs
    naming: DocumentKeys
    ownership: Ownership
    before_write: Callable[[], None]  # raises where the run may no longer write
    halt: Callable[[str], None]
    pacing_delay: float  # how long a call may wait for its turn at the connection's rate

    @cached_property
    def needs_record(self) -> bool:
        """Whether a template that is filled in at the send may name the record."""
        built = ("request", "when", "requires")
        return "record" in repr([value for key, value in self.run.target_spec if key not in built])


class Delivery:
    def __init__(self, desk: DeliveryContext, stored: Stored) -> None:
        self.desk, self.run, self._stored = desk, desk.run, stored
        self.spec, self.target = desk.run.target_spec, desk.run.target
        self.story: list[JsonObject] = []
        self.task: Queued | None = None  # the hooks that are to run after a success

    @property
    def job(self) -> Job:
        return self._stored.job

    @cached_property
    def subject(self) -> JobInput | None:
        """As it is now, which may be newer than the plan. None where the send has no use for it."""
        if not self.desk.needs_record:
            return None
        return next(JobInputs(self.run).load([self.job.id]), None)

    def now(self) -> float:
        return self.run.clock.now()

    def change(self, transition: Callable[[Job], Job]) -> None:
        self._stored = self.desk.jobs.change(
            self._stored,
            lambda job: state_machine.still_skipped(job, transition(job)),
            self.run.deadline.confirm,
        )

    def document(self, request: JsonObject, *, sealed: bool = False) -> Document:
        request = request if sealed else self.desk.naming.seals.resolve(request)
        record = self.subject.data if self.subject else {}
        return Document(self.job.id, request, record, self.job.receipt)

    def key(self, request: JsonObject) -> Json:
        return self.desk.naming.key(self.document(request, sealed=True))

    def find(self, key: Json, request: JsonObject) -> Outcome:
        outcome = self.target.find(self.desk.naming.seals.resolve(key), self.document(request))
        self.tell("find", key, outcome)
        return outcome

    def shows_gone(self, key: Json, found: Outcome) -> bool:
        """Only under the name that it was delivered with can a document be missed."""
        return found.ok and not found.receipt and self.desk.ownership.of_key(key) in self.job.claims

    def tell(self, step: str, request: Json, outcome: Outcome) -> None:
        self.story.append(
            {
                "at": int(self.now()),
                "step": step,
                "run": self.run.id,
                "request": request,
                "status": outcome.status,
                "response": outcome.response,
                "outcome": outcome.verdict,
                "error": outcome.error,
            }
        )

    def saved(
        self,
        sent: Sent,
        outcome: Outcome,
        *,
        hooks: list[str] | None = None,
        as_it_stands: bool = False,
    ) -> None:
        assert outcome.receipt is not None
        self._stored, self.task = note_receipt(
            self.run,
            self.desk.ownership,
            self._stored,
            sent,
            outcome.receipt,
            outcome,
            hooks=hooks,
            as_it_stands=as_it_stands,
        )

    def refused(self, tried: str, error: str | None, at: float | None = None) -> None:
        """The target changed nothing, and the attempt counts."""
        retry, when = self.spec.retry, self.now() if at is None else at
        self.change(
            lambda job: state_machine.refused(
                state_machine.unsent(job), tried, error or "", when, retry.attempts, retry.backoff
            )
        )

    def failed(self, tried: str, error: str) -> None:
        def fail(job: Job) -> Job:
            job = replace(state_machine.unsent(job), attempts=max(job.attempts, 1))
            return state_machine.failed(job, tried, error, self.now())

        self.change(fail)

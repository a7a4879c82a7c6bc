"""One job while a worker has it: its stored state, its history, and its questions to `find`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Concatenate, ParamSpec, TypeAlias

from syncline.base.errors import TransientError
from syncline.base.exactjson import Json, JsonObject
from syncline.domain.records import Record
from syncline.domain.sending import Document, Outcome
from syncline.jobs import state_machine
from syncline.jobs.history import CallStep, DecisionName, DecisionStep, History
from syncline.jobs.model import ACTIVE, Action, Job, Sent
from syncline.stages.deliver.context import DeliveryContext
from syncline.stages.generate.inputs import JobInput
from syncline.store.jobs import Stored
from syncline.store.tasks import Queued

P = ParamSpec("P")
Transition: TypeAlias = Callable[Concatenate[Job, float, P], Job]


@dataclass(frozen=True)
class PreparedWrite:
    action: Action
    sent: Sent  # what the target will hold if the write succeeds
    key: Json  # what `find` asks for; None without `find`
    # The job's `verify_at` from before its hooks ran. They all got their answers, so it is enough.
    verify_at: float | None


@dataclass(frozen=True)
class EarlyAnswer:
    """What `find` said about this job when it was asked about a whole batch."""

    key: Json
    found: Outcome
    asked_at: float


class Delivery:
    def __init__(self, context: DeliveryContext, stored: Stored) -> None:
        self.context, self._stored = context, stored
        self.spec, self.target = context.spec, context.target
        self.history: History = []
        self.after_send: Queued | None = None  # the hooks that are to run after a success
        self.is_waiting = False  # for another job or for generate, which is no fault
        self.is_deferred = False  # its batch went on without it, and it joins another
        self.outage: TransientError | None = None  # what put the job back in the queue
        self.early_answer: EarlyAnswer | None = None
        self.last_named: tuple[Json, Json] = (None, None)  # a request, and its key for `find`
        self.rows: list[Record] = []  # read only for a source that can cancel them
        self.tried = stored.job.plan.digest  # the plan that is being sent
        self.is_counted = stored.job.pending_write is not None  # a write has counted this attempt

    @property
    def job(self) -> Job:
        return self._stored.job

    @property
    def name(self) -> str:
        return self.job.number or self.job.id

    @cached_property
    def input(self) -> JobInput | None:
        """The record as it is now, which may be newer than the plan. None if it is not needed."""
        inputs = self.context.inputs
        return inputs.of_job(self.job) if inputs else None

    def now(self) -> float:
        return self.context.run.clock.now()

    def command(self, verb: str) -> str:
        """The command line that applies `verb` to this job, for a message."""
        return f"syncline {verb} {self.context.run.strategy.name} {self.job.id}"

    def apply(self, transition: Transition[P], *args: P.args, **kwargs: P.kwargs) -> None:
        """Store an event, on top of whatever generate or a person has changed meanwhile."""
        self._change(lambda job: transition(job, self.now(), *args, **kwargs))

    def decide(self, transition: Transition[P], *args: P.args, **kwargs: P.kwargs) -> bool:
        """Store a decision. Returns False, and stores nothing, if the job has become another."""
        basis, applied = (self.job.plan, self.job.receipt), False

        def change(job: Job) -> Job:
            nonlocal applied
            applied = (job.plan, job.receipt) == basis
            return transition(job, self.now(), *args, **kwargs) if applied else job

        self._change(change)
        return applied

    def fail(self, error: str) -> None:
        self.decide(state_machine.fail, self.job.plan.digest, error)

    def wait(self, reason: str) -> None:
        self.is_waiting = True
        self.decide(state_machine.postpone, reason)

    def postpone(self, outage: TransientError) -> None:
        """Put the job back in the queue. That uses up no attempt."""
        self.outage = outage
        if str(outage) == self.job.error:
            # A long outage would fill the history with the same failed question.
            self.history[:] = [step for step in self.history if step["step"] != "find"]
        if self.job.state in ACTIVE:
            self.apply(state_machine.postpone, str(outage))

    def document(self, request: JsonObject) -> Document:
        """The document for a call, with its secrets filled in."""
        return self._document(self.context.keys.placeholders.resolve(request))

    def key(self, request: JsonObject) -> Json:
        """What `find` asks for, or None without `find`. It holds no secret."""
        key = self.context.keys.key(self._document(request))
        self.last_named = request, key
        return key

    def find(self, key: Json, request: JsonObject) -> Outcome:
        assert self.target.finder, "only a target with `find` gives a key"
        early, self.early_answer = self.early_answer, None
        if early and early.key == key:
            found = early.found
        else:
            resolved = self.context.keys.placeholders.resolve(key)
            found = self.target.finder.find(resolved, self.document(request))
        self.record_call("find", key, found)
        return found

    def find_before_write(self, key: Json, request: JsonObject) -> Outcome:
        """Like `find`, but raises `TransientError` if the target gives no answer."""
        found = self.find(key, request)
        if not found.ok:
            raise TransientError(f"`find` gave no answer, so nothing was sent: {found.error}")
        return found

    def record_call(self, step: str, request: Json, outcome: Outcome) -> None:
        self.history.append(
            CallStep(
                at=int(self.now()),
                step=step,
                run=self.context.run_id,
                request=request,
                status=outcome.status,
                response=outcome.response,
                outcome=outcome.verdict,
                error=outcome.error,
            )
        )

    def record_decision(self, step: DecisionName, message: str) -> None:
        self.history.append(DecisionStep(at=int(self.now()), step=step, message=message))

    def _document(self, request: JsonObject) -> Document:
        record = self.input.data if self.input else {}
        part = self.job.part.variable if self.job.part else None
        return Document(self.job.id, request, record, self.job.receipt, part=part)

    def _change(self, change: Callable[[Job], Job]) -> None:
        self._stored = self.context.jobs.change(
            self._stored,
            lambda job: state_machine.keep_skipped(job, change(job)),
            self.context.run.deadline.confirm,
        )

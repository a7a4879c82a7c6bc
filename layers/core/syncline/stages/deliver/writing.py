"""Making the one write that a job asks for: hooks, a look, the mark, the call, the outcome."""

from dataclasses import replace

from syncline.base.errors import DeadlineExceededError, TemplateError, TransientError
from syncline.base.exactjson import Json
from syncline.domain.sending import Outcome, Verdict
from syncline.jobs import state_machine
from syncline.jobs.model import ACTIVE, Action, Job, PendingWrite, Sent
from syncline.stages.deliver.delivery import Delivery
from syncline.stages.deliver.hooks import after_a_failure, before_send

_NO_UPDATE = (
    "The record changed after its document was delivered, and the target has neither `update` nor "
    "`idempotent`. Add one and `retry`, or change the document by hand and `skip`."
)
_OUTDATED = "Its record has changed the number that `find` asks for, so it waits for `generate`."
_SERVICE_UNAVAILABLE = 503
# A call that leaves more than this after its mark is marked again, with time to spare.
_MARK_SLACK, _MARK_SPARE = 2, 15


class Write:
    def __init__(self, delivery: Delivery, action: Action) -> None:
        self._delivery, self._action, self._plan = delivery, action, delivery.job.plan
        self._target, self._spec, self._run = delivery.target, delivery.spec, delivery.run
        self._claims = delivery.job.claims

    def make(self) -> Outcome | None:
        """Gives the outcome, for `conclude`, if it came to a call."""
        delivery, plan, naming = self._delivery, self._plan, self._delivery.desk.naming
        if self._is_outdated():
            delivery.change(lambda job: state_machine.postponed(job, _OUTDATED, delivery.now()))
            return None
        if self._is_removed():
            delivery.change(lambda job: state_machine.removed(job, delivery.now()))
            return None
        if self._action is Action.UPDATE and not (self._target.can_update or self._spec.idempotent):
            delivery.failed(plan.digest, _NO_UPDATE)
            return None
        if self._action is Action.REMOVE:
            assert delivery.job.sent is not None
            request = delivery.job.sent.request
        elif self._expects_steps():
            request = before_send(delivery)
        else:
            return None
        self._sent = Sent(
            request, plan.digest, plan.key, plan.find_config_hash, naming.send_config_hash
        )
        key = delivery.key(request)
        if key is not None and self._action is not Action.REMOVE and not self._is_free(key):
            return None
        return self._call() if self._mark(key) else None

    def conclude(self, outcome: Outcome) -> None:
        delivery = self._delivery
        if outcome.ok and self._action is Action.REMOVE:
            delivery.change(lambda job: state_machine.removed(job, delivery.now()))
        elif outcome.ok:
            self._succeeded(outcome)
        else:
            self._did_not_succeed(outcome)

    def _is_outdated(self) -> bool:
        """Whether `find`, filled in from a newer record, would look for another document."""
        delivery, plan, naming = self._delivery, self._plan, self._delivery.desk.naming
        subject = delivery.subject
        if (
            self._action is Action.REMOVE
            or not subject
            or plan.find_config_hash != naming.find_config_hash
        ):
            return False
        if subject.fingerprint == delivery.job.input_digest:
            return False
        return naming.key_digest(delivery.document(plan.request, sealed=True)) != plan.key

    def _is_removed(self) -> bool:
        """Whether an `on_delete` call that got no answer has taken the document after all."""
        delivery, job = self._delivery, self._delivery.job
        if not (job.maybe_removed and job.sent and self._target.can_find):
            return False
        key = delivery.key(job.sent.request)
        found = delivery.find(key, job.sent.request)
        if not found.ok and self._action is not Action.REMOVE:
            raise TransientError(f"`find` gave no answer, so nothing was sent: {found.error}")
        return delivery.shows_gone(key, found)

    def _expects_steps(self) -> bool:
        """A hook may undo a document's later steps, as UnAuditFirst does, and then no update may
        follow. So they are noted as left first. False where the job was changed meanwhile.
        """

        def expect(job: Job) -> Job:
            return replace(job, steps_left=True) if job.plan == self._plan else job

        hooked = self._run.hooks("BeforeTargetInvoke")
        if self._action is Action.UPDATE and self._target.has_steps and hooked:
            self._delivery.change(expect)
        return self._delivery.job.plan == self._plan

    def _is_free(self, key: Json) -> bool:
        """Whether this job may write under that name. If not, it is settled here."""
        delivery, ownership = self._delivery, self._delivery.desk.ownership
        claim, job = ownership.of_key(key), delivery.job
        if self._action is Action.UPDATE and claim in job.claims:
            return True
        self._claims = (claim, ownership.of_receipt(job.receipt)) if job.receipt else (claim,)
        owner, found = ownership.take(job, claim), None
        if owner is None:
            found = delivery.find(key, self._sent.request)
            if not found.ok:
                raise TransientError(f"`find` gave no answer, so nothing was sent: {found.error}")
            if found.receipt in (None, job.receipt) or (job.receipt and self._target.adopts_own):
                return True
            owner = ownership.take(job, ownership.of_receipt(found.receipt or ""))
        if found is None or owner:
            error = f"The document numbered {job.number or job.id} belongs to {owner}."
            delivery.failed(self._plan.digest, f"{error} Correct the number in the source.")
        else:
            self._already_there(found)
        return False

    def _already_there(self, found: Outcome) -> None:
        delivery, job = self._delivery, self._delivery.job
        ours = self._target.adopts_own or found.receipt == job.former_receipt
        choice = "update" if ours else self._spec.if_exists
        if choice == "fail" or self._action is Action.UPDATE:
            delivery.failed(
                self._plan.digest,
                f"{job.number or job.id} already exists in the target, as {found.receipt}, and was "
                "left untouched. If it is this document, set `if_exists` to adopt or update, and "
                "`retry`; otherwise correct the number.",
            )
            return
        delivery.desk.before_write()  # A receipt binds the strategy to its target, as a send does.
        delivery.change(lambda job: replace(job, claims=self._claims))
        if choice == "adopt":
            delivery.saved(self._sent, found, as_it_stands=True)
        else:
            delivery.saved(replace(self._sent, digest=""), found, hooks=[])

    def _mark(self, key: Json) -> bool:
        """Record the doubt before the call. False where the job was changed meanwhile."""
        delivery = self._delivery
        delivery.desk.before_write()
        doubt = PendingWrite(
            self._action, self._sent, key, delivery.now() + delivery.desk.pacing_delay
        )

        def begin(job: Job) -> Job:
            if job.plan != self._plan or job.state not in ACTIVE or job.pending_write:
                return job
            return state_machine.begin_write(job, doubt, self._claims, delivery.now())

        delivery.change(begin)
        return delivery.job.pending_write == doubt

    def _keep_mark(self) -> None:
        """`settle` counts from the mark, so the mark must not be older than the call."""
        delivery = self._delivery
        while (doubt := delivery.job.pending_write) and delivery.now() > doubt.at + _MARK_SLACK:
            delivery.change(lambda job: state_machine.delayed(job, delivery.now() + _MARK_SPARE))

    def _call(self) -> Outcome:
        delivery, target = self._delivery, self._target
        write = target.update if target.can_update else target.create
        write = {Action.CREATE: target.create, Action.REMOVE: target.delete}.get(
            self._action, write
        )
        try:
            document = delivery.document(self._sent.request)
            outcome = write(replace(document, before_send=self._keep_mark))
        except (TransientError, DeadlineExceededError, TemplateError):
            delivery.change(lambda job: state_machine.not_sent(job, delivery.now()))
            raise
        delivery.tell(self._action, self._sent.request, outcome)
        if outcome.halt:
            delivery.desk.halt(outcome.halt)
        return outcome

    def _succeeded(self, outcome: Outcome, hooks: list[str] | None = None) -> None:
        delivery, ownership = self._delivery, self._delivery.desk.ownership
        is_new = outcome.receipt not in (None, delivery.job.receipt)
        outcome = replace(outcome, receipt=outcome.receipt or delivery.job.receipt)
        delivery.saved(self._sent, outcome, hooks=hooks)
        if is_new and outcome.receipt:
            ownership.take(delivery.job, ownership.of_receipt(outcome.receipt))

    def _did_not_succeed(self, outcome: Outcome) -> None:
        delivery = self._delivery
        if outcome.response is not None and self._action is not Action.REMOVE:
            outcome, hooks_left = after_a_failure(delivery, self._sent.request, outcome)
            if outcome.ok:
                self._succeeded(outcome, hooks_left)
                return
        if outcome.verdict is Verdict.REFUSED:
            delivery.refused(self._plan.digest, outcome.error)
            return
        # With no way to see whether the target is up, only its own fault counts.
        counts_as_attempt = outcome.status != _SERVICE_UNAVAILABLE and (
            self._target.can_find or outcome.verdict is Verdict.FAULT
        )
        error = outcome.error or "no answer"
        delivery.change(
            lambda job: state_machine.in_doubt(
                job, error, delivery.now(), counts_as_attempt=counts_as_attempt
            )
        )

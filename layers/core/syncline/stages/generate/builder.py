"""From a record, as it is now, to the plan for its job."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from syncline.base import exactjson, limits
from syncline.base.errors import (
    ConfigError,
    DependencyMissingError,
    HookError,
    LimitExceededError,
    TemplateError,
    UsageError,
)
from syncline.base.exactjson import JsonObject
from syncline.base.redaction import redact
from syncline.domain.progress import ReadState
from syncline.domain.sending import Document
from syncline.hooks.runner import call
from syncline.jobs import state_machine
from syncline.jobs.model import Intent, Job, Plan
from syncline.stages.document_keys import DocumentKeys
from syncline.stages.generate.first_send import FirstSendPolicy
from syncline.stages.generate.inputs import JobInput, JobInputs
from syncline.stages.generate.lookups import Lookups
from syncline.stages.run import Run
from syncline.store.jobs import Stored

Transition: TypeAlias = Callable[[Job, Plan, float], Job]


class Builder:
    """With `dry`, nothing is written or sent, by hooks either."""

    def __init__(
        self,
        run: Run,
        feeder: ReadState,
        *,
        dry: bool = False,
        on_wait: Callable[[str | None], None] | None = None,
    ) -> None:
        self._run, self._spec, self._dry, self._on_wait = run, run.target_spec, dry, on_wait
        self.jobs = run.store.jobs(run.name)
        self.subjects = JobInputs(run)
        self.naming = DocumentKeys(run, dry=dry)
        self._admission = FirstSendPolicy(run, feeder, dry=dry)
        self._renderer = self.naming.renderer.bind(**Lookups(run).functions)
        self._hooks = run.hooks("AfterTargetGenerate")

    def rebuild(
        self,
        job_ids: Sequence[str],
        transition: Transition,
        wanted: Callable[[Job, JobInput], bool] = lambda job, subject: True,
        *,
        admit: bool = False,
    ) -> Iterator[tuple[Job, Job]]:
        """Plan these jobs afresh. Gives each as it was and as it now is."""
        # Jobs are read before their records, so a rival's newer plan always makes our swap fail.
        stored = self.jobs.get_many(job_ids)
        for subject in self.subjects.load(job_ids):
            self._run.deadline.check()
            old = stored.get(subject.id)
            before = old.job if old else Job(subject.id, Plan(Intent.NOTHING))
            if not wanted(before, subject):
                continue
            story: list[JsonObject] = []
            job, plan = self.plan(state_machine.admit(before) if admit else before, subject, story)
            job = transition(job, plan, self._run.clock.now())
            if self._dry or self._saved(job, old, story):
                yield before, job
            else:
                yield from self.rebuild([subject.id], transition, wanted, admit=admit)

    def plan(self, job: Job, subject: JobInput, story: list[JsonObject]) -> tuple[Job, Plan]:
        """The job, brought up to date with its record, and the plan that it should take."""
        try:
            plan = self._plan(job, self._without_own_rows(subject), story)
            job = self._rekeyed(job, subject)
        except DependencyMissingError as wait:
            if self._on_wait:
                self._on_wait(wait.on)
            plan = Plan(Intent.WAIT, redact(str(wait)))
        except ConfigError:
            raise
        except (TemplateError, HookError, LimitExceededError, UsageError) as error:
            plan = Plan(Intent.BUILD_FAILED, redact(str(error)))
        version = (subject.versions.get(job.receipt or "") or "").rpartition("/")[2]
        job, plan = state_machine.track_own_writes(job, plan, version)
        return state_machine.link_input(job, subject.number, subject.ids, subject.fingerprint), plan

    def _without_own_rows(self, subject: JobInput) -> JobInput:
        """Leave out the child rows that this strategy wrote back, so they are not copied again."""
        return replace(subject, data=self._run.target.without_own_rows(subject.data))

    def _plan(self, job: Job, subject: JobInput, story: list[JsonObject]) -> Plan:
        spec, now = self._spec, int(self._run.clock.now())
        renderer = self._renderer.bind(record=subject.data, CURRENT_TIME=now)
        if subject.deleted:
            want = Intent.REMOVE if spec.on_delete else Intent.NOTHING
            return Plan(want, "Its record is deleted, cancelled or no longer passes `where`.")
        if subject.fault:
            return Plan(Intent.BUILD_FAILED, subject.fault)
        if self._run.target.made(subject.id):
            return Plan(Intent.NOTHING, "This strategy itself created the record.")
        if spec.when and not renderer.holds(spec.when):
            return Plan(Intent.NOTHING, "Its record does not pass `when`.")
        if why_not := self._admission.check(job, subject):
            return Plan(Intent.NOTHING, why_not)
        for template in spec.requires:
            value = renderer.render(template)
            if value is None or value is False or value in ("", [], {}):
                raise DependencyMissingError(f"Waiting for `requires` to give a value: {template}")
        request = self._request(subject, renderer.render(spec.request), story)
        key = self.naming.key_digest(Document(job.id, request, subject.data))
        return Plan(
            Intent.SEND, None, request, exactjson.digest(request), key, self.naming.find_config_hash
        )

    def _request(
        self, subject: JobInput, request: JsonObject, story: list[JsonObject]
    ) -> JsonObject:
        for kind in self._hooks:
            seen = {"record": exactjson.copy(subject.data), "ids": list(subject.ids)}
            hook = self._run.hook_factory.make(
                kind, job_id=subject.id, history=story, dry=self._dry, request=request
            )
            vars(hook).update(seen)
            call(hook)
            request = hook.request
        if len(exactjson.dumps(request)) > limits.RECORD_BYTES:
            raise LimitExceededError(
                f"The request is over {limits.RECORD_BYTES:,} bytes. Map less."
            )
        if exactjson.nested_deeper(request, limits.NESTING):
            raise LimitExceededError(f"The request is nested over {limits.NESTING} deep. Map less.")
        return request

    def _rekeyed(self, job: Job, subject: JobInput) -> Job:
        """A change to `find` itself is no change of the document's number."""
        sent, form = job.sent, self.naming.find_config_hash
        if sent is None or sent.find_config_hash == form:
            return job
        try:
            key = self.naming.key_digest(Document(job.id, sent.request, subject.data))
        except TemplateError:  # It now asks for a field that was not sent then.
            return job
        return state_machine.rekey(job, key, form)

    def _saved(self, job: Job, old: Stored | None, story: list[JsonObject]) -> bool:
        if old and job == old.job:
            return True
        if story:
            self.jobs.add_history(job.id, self._run.clock.now(), story)
        return self.jobs.put_if_unchanged(job, old) is not None

"""Rules for a job that writes into the record that it is built from."""

from syncline.base.exactjson import Json
from syncline.connectors.base import Target
from syncline.jobs import state_machine
from syncline.jobs.model import Intent, Job, Plan
from syncline.stages.generate.inputs import JobInput
from syncline.templating.inspection import field_names


class WriteBacks:
    def __init__(self, target: Target, when: str | bool | None, *, same_system: bool) -> None:
        self._target, self._same_system = target, same_system
        self._tested = field_names(when) if isinstance(when, str) else set()

    def ended_when(self, job: Job, source: JobInput) -> bool:
        """Whether the record stopped passing `when` because of what this job wrote into it."""
        if not (job.sent and self._is_write_back(job, source)):
            return False
        return (
            job.plan.intent is Intent.FULFILLED
            or job.own_write_version == _version(job, source)
            or not self._tested.isdisjoint(_keys(job.sent.request))
        )

    def adjust(self, job: Job, plan: Plan, source: JobInput) -> tuple[Job, Plan]:
        """Write again what the record has lost, and stop writes that only cause more writes."""
        version, own_version = _version(job, source), job.own_write_version
        # Up to our own write, the mirror shows nothing that somebody did after it.
        is_later = not (version and own_version) or version > own_version
        job, plan = state_machine.track_own_writes(job, plan, version)
        if not (job.sent and self._is_write_back(job, source)):
            return job, plan
        if plan.intent is Intent.FULFILLED:
            return state_machine.confirm_write(job), plan
        if plan.intent is not Intent.SEND or plan.digest != job.sent.digest:
            return job, plan
        if job.plan.intent is Intent.FULFILLED:
            return state_machine.write_again(job, plan, may_be_loop=False)
        if source.fingerprint == job.input_digest or not is_later:
            return job, plan
        record = next(record for record in source.records if record.head.id == job.receipt)
        differing = self._target.differing_fields(record.data, job.sent.request)
        # Another value that a person typed stays, unless `when` asks for it to be replaced.
        if any(held in (None, "", []) or name in self._tested for name, held in differing.items()):
            return state_machine.write_again(job, plan, may_be_loop=own_version is None)
        return state_machine.confirm_write(job), plan

    def _is_write_back(self, job: Job, source: JobInput) -> bool:
        return self._same_system and job.receipt in source.ids


def _version(job: Job, source: JobInput) -> str:
    """The last part of the written record's version, which is what a write reports."""
    return (source.versions.get(job.receipt or "") or "").rpartition("/")[2]


def _keys(request: Json) -> set[str]:
    if not isinstance(request, dict):
        return set()
    return set(request).union(*map(_keys, request.values()))

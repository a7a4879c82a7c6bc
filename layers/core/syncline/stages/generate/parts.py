"""Keeps the jobs of one split record together, so that no line is in two documents unnoticed.

A job's id is listed under its record before the job is saved, so every part can be found again.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from syncline.base.exactjson import Json, dumps
from syncline.domain.progress import Control
from syncline.jobs import state_machine
from syncline.jobs.model import ACTIVE, CLOSED, Intent, Job, Overlap, Plan, State
from syncline.stages.generate.inputs import JobInput, JobInputs, Obstacle
from syncline.store.jobs import Stored
from syncline.store.store import Store

_PARTS = "parts of"


class PartIndex:
    """Finds the jobs of a record or gathered group. Without `has_parts`, there is at most one."""

    def __init__(self, store: Store, strategy: str, *, splits: bool, is_marked: bool) -> None:
        self._states, self._strategy, self._is_marked = store.states, strategy, is_marked
        self.has_parts = splits or is_marked
        self._jobs, self._groups = store.jobs(strategy), store.groups(strategy)

    def jobs_of(self, whole_ids: Iterable[str]) -> dict[str, dict[str, Stored]]:
        """For each of these ids, its jobs by their ids."""
        families: dict[str, dict[str, Stored]] = {name: {} for name in whole_ids}
        listed = (self._groups.members(_PARTS, name) for name in families if self.has_parts)
        found = self._jobs.get_many([*families, *(job_id for ids in listed for job_id in ids)])
        for job_id in sorted(found):
            families.get(found[job_id].job.whole_id, {})[job_id] = found[job_id]
        return families

    def add(self, jobs: Iterable[Job]) -> None:
        def mark(control: Control) -> None:
            control.has_parts = True

        entries = [(job.part.of, job.id) for job in jobs if job.part]
        if entries and not self._is_marked:
            self._states.control(self._strategy, mark)
            self._is_marked = True
        self._groups.add(_PARTS, entries)


@dataclass(frozen=True)
class Family:
    """One record or gathered group, with the jobs that it has and those that it should have."""

    whole: JobInput
    stored: Mapping[str, Stored]
    loader: JobInputs

    @cached_property
    def inputs(self) -> dict[str, JobInput]:
        return self.loader.parts(self.whole, [stored.job for stored in self.stored.values()])

    def job(self, job_id: str) -> Job:
        stored = self.stored.get(job_id)
        return stored.job if stored else Job(job_id, Plan(Intent.NOTHING))

    def chosen(self, wanted: Callable[[Job, JobInput], bool]) -> set[str]:
        """The ids of the jobs that are wanted. A change of `split` alone changes no record."""
        jobs = [stored.job for stored in self.stored.values()]
        if jobs and all(self._has_only_other_settings(job) for job in jobs):
            as_built = ((j, replace(self.inputs[j.id], fingerprint=j.input_digest)) for j in jobs)
            return {job.id for job, source in as_built if wanted(job, source)}
        return {name for name, source in self.inputs.items() if wanted(self.job(name), source)}

    def outdated(self) -> set[str]:
        inputs = self.inputs.values()
        return {one.id for one in inputs if one.fingerprint != self.job(one.id).input_digest}

    def admitted(self, job: Job) -> Job:
        """Whether a record may be sent at all is decided once, and not for each new part."""
        return state_machine.admit(job) if self._is_admitted and not job.since else job

    def linked(self, job: Job, *, is_held: bool) -> Job:
        """A job that was just built, with its part and its overlap."""
        before, source = self.job(job.id), self.inputs[job.id]
        if is_held:
            return state_machine.link_part(job, before.part or source.part, before.open_overlap)
        part = before.part if source.obstacle and before.part else source.part
        return state_machine.link_part(job, part, self._overlap(before, source))

    def obstacles(self, built: Mapping[str, Job]) -> dict[str, Obstacle]:
        """Why some of the jobs that were just built must not be sent."""
        jobs = [stored.job for name, stored in self.stored.items() if name not in built]
        jobs += built.values()
        found = _collisions(jobs)
        earlier = [job for job in jobs if job.open_overlap is Overlap.SPLIT_CHANGED]
        for job in built.values():
            # Documents that only get other lines do not wait for each other.
            first = (j for j in earlier if not job.may_be_in_target or self.inputs[j.id].deleted)
            if job.plan.intent is Intent.SEND and job.action and (old := next(first, None)):
                found.setdefault(job.id, _behind(old))
        return {name: obstacle for name, obstacle in found.items() if name in built}

    @cached_property
    def _is_admitted(self) -> bool:
        return any(s.job.admitted or s.job.may_be_in_target for s in self.stored.values())

    def _has_only_other_settings(self, job: Job) -> bool:
        now = self.inputs[job.id].fingerprint
        return (
            job.input_digest != now and job.input_digest.partition("#")[0] == self.whole.fingerprint
        )

    def _overlap(self, before: Job, source: JobInput) -> Overlap | None:
        if not before.may_be_in_target:
            return None
        settings = {text.partition("#")[2] for text in (before.input_digest, source.fingerprint)}
        if len(settings) > 1 or before.open_overlap is Overlap.SPLIT_CHANGED:
            return Overlap.SPLIT_CHANGED
        old, new = before.part, source.part
        if self.whole.deleted or not (old and new):
            return None
        # Lines have no ids. So any change of a part, beside a change of another, may be a move.
        differs = old.lines != new.lines or before.state not in CLOSED
        is_move = differs and old.other_lines != new.other_lines
        return Overlap.LINES_MOVED if is_move else before.open_overlap


def receipts(jobs: Iterable[Job], key: str | None) -> list[str]:
    """The receipts of a record's documents, or of those with this key, once all are delivered."""
    jobs = list(jobs)
    parts = [(job.part, job) for job in jobs if job.part and job.part.count]
    if any(part.count != len(parts) for part, _ in parts):  # Generate has not saved them all.
        return []
    parts.sort(key=lambda pair: (pair[0].key, pair[0].index))
    chosen = [job for part, job in parts if key in (None, part.key)]
    if not parts:
        chosen = [job for job in jobs if job.part is None]
    needed = [job for job in chosen if job.is_delivered or job.plan.intent is not Intent.NOTHING]
    return [str(job.receipt) for job in needed] if all(j.is_delivered for j in needed) else []


def _collisions(jobs: Iterable[Job]) -> dict[str, Obstacle]:
    by_name = defaultdict(list)
    for job in jobs:
        if job.part and job.plan.intent is Intent.SEND and (name := _name_in_target(job)):
            by_name[name].append(job)
    return {
        job.id: Obstacle(
            f"The parts {same[0].id} and {same[1].id} would have the same number in the target. "
            "Put `part.key` and `part.index` in the number, then `retry`."
        )
        for same in by_name.values()
        for job in same
        if len(same) > 1 and job.action
    }


def _name_in_target(job: Job) -> str | None:
    """What `find` asks for. Without it, all but the lists of a request that has the number."""
    if job.plan.key:
        return job.plan.key
    header = dumps(_without_lists(job.plan.request or (job.sent and job.sent.request))).decode()
    return header if job.number and job.number in header else None


def _without_lists(node: Json) -> Json:
    if isinstance(node, dict):
        return {key: _without_lists(inner) for key, inner in node.items()}
    return None if isinstance(node, list) else node


def _behind(old: Job) -> Obstacle:
    why = f"Its lines may be in the document {old.receipt}, which was sent before `split` changed."
    if old.state in ACTIVE or old.state is State.BLOCKED:
        return Obstacle(f"{why} It waits until job {old.id} is done.", is_temporary=True)
    return Obstacle(
        f"{why} Delete or correct that document in the target, `skip` job {old.id}, and `retry` "
        "this one. To keep that document instead, `skip` this job too."
    )

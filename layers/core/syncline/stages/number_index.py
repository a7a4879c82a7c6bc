"""Adds stored jobs to the index of numbers. Deliver and generate add new ones as they work."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from syncline.base.errors import ConfigError, LimitExceededError, TemplateError
from syncline.domain.sending import Document
from syncline.jobs.model import Job
from syncline.jobs.numbers import JobNumber, NumberKind, numbers_in_target
from syncline.stages.document_keys import open_document_keys
from syncline.stages.generate.inputs import job_inputs
from syncline.stages.run import Run
from syncline.store.job_numbers import COMPLETE
from syncline.store.shards import cursor_after

_JOBS_AT_A_TIME = 500


def own_number_path(run: Run) -> str | None:
    """The `source.number` of a mirror-fed strategy, if the mirror lists records by another."""
    spec = run.strategy.source
    is_own = spec.mirror and not spec.gather and spec.number != run.upstream.source.number
    return spec.number if is_own else None


def index_earlier_jobs(run: Run) -> Iterator[None]:
    """Index the jobs of an earlier release or `source.number`, once. Yields after each batch."""
    jobs, path, done = run.store.jobs(run.name), own_number_path(run), 0
    cursor = jobs.numbers.indexed_until(path)
    while cursor != COMPLETE:
        batch = list(jobs.walk(cursor, _JOBS_AT_A_TIME))
        if not (batch or cursor):
            return
        index_jobs(run, batch)
        cursor = cursor_after(batch[-1].id) if len(batch) == _JOBS_AT_A_TIME else COMPLETE
        jobs.numbers.mark_indexed(path, cursor)
        run.advance(done := done + len(batch), None)
        yield


def index_jobs(run: Run, jobs: Sequence[Job]) -> None:
    keys, numbers = None, []
    with suppress(ConfigError):  # A search must work without the target's secrets.
        keys = open_document_keys(run, dry=True)
    needed = {job.whole_id for job in jobs} if own_number_path(run) else ()
    for source in job_inputs(run).load(needed):
        numbers += [JobNumber(source.number, source.id, NumberKind.NUMBER)] if source.number else []
    for job in jobs:
        request, key = job.sent.request if job.sent else job.plan.request, None
        with suppress(TemplateError, LimitExceededError):  # Its `find` needs the record.
            document = Document(job.id, request, {}, part=job.part.variable if job.part else None)
            key = keys.key(document) if keys and request else None
        numbers += numbers_in_target(job, request, key)
    run.store.jobs(run.name).numbers.add(numbers)

"""The commands `jobs`, `resolve` and `skip`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from syncline.base.errors import UsageError
from syncline.base.exactjson import Json
from syncline.base.excerpts import shorten
from syncline.base.redaction import redact
from syncline.commands import search
from syncline.commands.call import Call
from syncline.commands.causes import slots_with_cause
from syncline.commands.paging import Step, counted, page
from syncline.commands.result import Result
from syncline.commands.rows import JobRow
from syncline.jobs.causes import cause_of
from syncline.jobs.model import CLOSED, Job, State
from syncline.stages import job_actions
from syncline.store.shards import cursor_after

JOBS_AT_A_TIME = 100
_LONGEST_ERROR = 20_000


def job_row(job: Job) -> JobRow:
    error = job.error or job.hook_error
    return {
        "id": job.id,
        "number": job.number,
        "state": job.state,
        "attempts": job.attempts,
        "error": error and shorten(redact(error), _LONGEST_ERROR),
        "receipt": job.receipt,
        "due": None if job.due is None else int(job.due),
    }


def jobs(call: Call, state: State | None, cause: str | None) -> Result[JobRow]:
    run = call.run
    run.require_target()
    stored = run.store.jobs(run.name)

    def from_all(cursor: str | None) -> Iterator[Step[JobRow]]:
        for job in stored.walk(cursor):
            yield cursor_after(job.id), job_row(job) if state in (None, job.state) else None

    def from_the_index(after: str | None) -> Iterator[Step[JobRow]]:
        if cause:
            slots = slots_with_cause(call, cause, state)
        else:
            slots = [slot for slot in run.store.queue(run.name).open() if slot.state is state]
        ids = sorted(slot.id for slot in slots if slot.id > (after or ""))
        for at in range(0, len(ids), JOBS_AT_A_TIME):
            found = stored.get_many(ids[at : at + JOBS_AT_A_TIME])
            listed = [found[name].job for name in sorted(found)]
            yield from ((job.id, job_row(job)) for job in listed if job.state is slots[0].state)

    is_indexed = cause or not (state is None or state in CLOSED)
    return page(call, from_the_index if is_indexed else from_all)


def named_jobs(call: Call, ids: Sequence[str]) -> Result[JobRow]:
    known = search.named_jobs(call.run, ids)
    return page(call, counted(lambda: (job_row(stored.job) for stored in known)))


def newest_jobs(call: Call, state: State | None, cause: str | None) -> Result[JobRow]:
    """In the order of the index, so that a page costs the same however many jobs there are."""
    run = call.run
    run.require_target()

    def is_wanted(job: Job) -> bool:
        return state in (None, job.state) and (cause is None or cause_of(job).id == cause)

    def steps(position: Json) -> Iterator[Step[JobRow]]:
        slots = run.store.queue(run.name).newest_first(state, position)
        # A slot that an earlier release wrote has no cause, so its job must be read.
        likely = (pair for pair in slots if cause is None or pair[1].cause in (cause, ""))
        while batch := list(islice(likely, min(call.page_size or JOBS_AT_A_TIME, 400) + 1)):
            found = run.store.jobs(run.name).get_many(slot.id for _, slot in batch)
            for after, slot in batch:
                stored = found.get(slot.id)
                yield after, job_row(stored.job) if stored and is_wanted(stored.job) else None

    return page(call, steps)


def resolve(call: Call, job_id: str, receipt: str | None, *, not_sent: bool) -> Result[JobRow]:
    run = call.run
    if (receipt is not None) == not_sent:
        raise UsageError(
            "Look in the target, then give one of the two: --receipt with the document's id "
            "there, or --not-sent if it is not there."
        )
    stored, *others = search.named_jobs(run, [job_id])
    if others:
        parts = ", ".join(one.job.id for one in (stored, *others[:9]))
        raise UsageError(f"{job_id} has several parts, such as {parts}. Name one of them.")
    return Result([job_row(job_actions.resolve(run, stored, receipt and receipt.strip()))])


def skip(call: Call, ids: Sequence[str]) -> Result[JobRow]:
    known = search.named_jobs(call.run, ids)
    known.sort(key=lambda stored: stored.job.id)

    def steps(after: str | None) -> Iterator[Step[JobRow]]:
        for stored in known:
            if stored.job.id > (after or ""):
                yield stored.job.id, job_row(job_actions.skip(call.run, stored))

    result = page(call, steps)
    done = [row["id"] for row in result.rows if row["state"] is State.DONE]
    message = f"Done already, and left so: {', '.join(done)}." if done else None
    return replace(result, message=message)

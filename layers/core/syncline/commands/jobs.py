"""Listing jobs, and a person's verdict on one: `resolve` and `skip`."""

from collections.abc import Iterator
from dataclasses import replace

from syncline.base.errors import UsageError
from syncline.base.exactjson import JsonObject
from syncline.base.redaction import redact
from syncline.commands.call import Call
from syncline.commands.paging import Step, page
from syncline.commands.result import Result
from syncline.config.problems import suggest
from syncline.jobs.model import CLOSED, Job, State
from syncline.stages.generate import requeue
from syncline.store.shards import cursor_after

JOBS_AT_A_TIME = 100
_LONGEST_ERROR = 20_000


def job_row(job: Job) -> JsonObject:
    error = job.error or job.hook_error
    return {
        "id": job.id,
        "number": job.number,
        "state": job.state,
        "attempts": job.attempts,
        "error": error and redact(error)[:_LONGEST_ERROR],
        "receipt": job.receipt,
        "due": job.due and int(job.due),
    }


def jobs(call: Call) -> Result:
    run, state = call.run, _state(call.arguments["state"])
    run.target_spec  # noqa: B018 (raises for QUERY_ONLY)
    stored = run.store.jobs(run.name)

    def from_all(cursor: str | None) -> Iterator[Step]:
        for job in stored.walk(cursor):
            yield cursor_after(job.id), job_row(job) if state in (None, job.state) else None

    def from_the_index(after: str | None) -> Iterator[Step]:
        slots = run.store.queue(run.name).open()
        ids = sorted(slot.id for slot in slots if slot.state is state and slot.id > (after or ""))
        for at in range(0, len(ids), JOBS_AT_A_TIME):
            found = stored.get_many(ids[at : at + JOBS_AT_A_TIME])
            listed = [found[name].job for name in sorted(found)]
            yield from ((job.id, job_row(job)) for job in listed if job.state is state)

    return page(call, from_all if state is None or state in CLOSED else from_the_index)


def resolve(call: Call) -> Result:
    run, receipt = call.run, call.arguments["receipt"]
    if (receipt is not None) == call.arguments["not_sent"]:
        raise UsageError(
            "Look in the target, then give one of the two: --receipt with the document's id "
            "there, or --not-sent if it is not there."
        )
    (stored,) = requeue.known_jobs(run, [call.arguments["id"]])
    return Result([job_row(requeue.resolve(run, stored, receipt and receipt.strip()))])


def skip(call: Call) -> Result:
    known = requeue.known_jobs(call.run, call.arguments["ids"])
    known.sort(key=lambda stored: stored.job.id)

    def steps(after: str | None) -> Iterator[Step]:
        for stored in known:
            if stored.job.id > (after or ""):
                yield stored.job.id, job_row(requeue.skip(call.run, stored))

    result = page(call, steps)
    done = [row["id"] for row in result.rows if row["state"] is State.DONE]
    message = f"Done already, and left so: {', '.join(done)}." if done else None
    return replace(result, message=message)


def _state(typed: str | None) -> State | None:
    try:
        return None if typed is None else State(typed.strip().lower())
    except ValueError:
        raise UsageError(
            f"There is no state {typed}. {suggest(typed or '', list(State))}"
        ) from None

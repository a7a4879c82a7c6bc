"""`retry` and `resend`: building many jobs afresh, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from syncline.base.errors import UsageError
from syncline.base.exactjson import Json
from syncline.commands.call import Call
from syncline.commands.causes import slots_with_cause
from syncline.commands.jobs import JOBS_AT_A_TIME, job_row
from syncline.commands.paging import Step, page
from syncline.commands.result import Result
from syncline.commands.rows import JobRow
from syncline.commands.search import named_jobs
from syncline.jobs.model import ACTIVE, Job, State
from syncline.stages import job_actions
from syncline.stages.generate.wiring import builder_for
from syncline.store.shards import cursor_after


def retry(call: Call, named: Sequence[str], cause: str | None) -> Result[JobRow]:
    run = call.run
    if named and cause:
        raise UsageError("Give the ids of jobs or --cause, not both.")
    result, notes = Result[JobRow](), []
    named = _job_ids(call, named)
    if run.strategy.target or named or cause:
        notes = _notes_on_unchanged(call, named, State.DONE, State.UNKNOWN)

        def ids_after(last: str | None) -> list[str]:
            slots = slots_with_cause(call, cause) if cause else run.store.queue(run.name).open()
            ids = named or [slot.id for slot in slots if slot.state is not State.UNKNOWN]
            return sorted(name for name in ids if name > (last or ""))

        result = _rebuild_in_pages(call, ids_after, partial(job_actions.retry, builder_for(run)))
    tasks = 0 if result.continuation or cause else job_actions.retry_tasks(run, named)
    notes += [f"{tasks} hook task(s) are due now."] if tasks else []
    nothing = "Nothing needed a retry."
    if cause:
        nothing = f"These jobs are unknown, and stay so. See `syncline resolve {run.name}`."
    return _with_notes(call, result, notes, nothing, queued=tasks > 0)


def resend(call: Call, named: Sequence[str], *, dry: bool) -> Result[JobRow]:
    run, named = call.run, _job_ids(call, named)
    notes = _notes_on_unchanged(call, named, State.UNKNOWN)
    if not call.position:
        job_actions.check_can_resend(run, named_jobs(run, named))

    def ids_after(last: str | None) -> Iterable[str]:
        if named:
            return sorted(name for name in named if name > (last or ""))
        everything = run.store.jobs(run.name).walk(last and cursor_after(last))
        return (job.id for job in everything if job.state is State.DONE)

    builder = builder_for(run, dry=dry)
    result = _rebuild_in_pages(
        call, ids_after, partial(job_actions.resend, builder, named=bool(named))
    )
    nothing = "No done document differs from today's mapping."
    undelivered = [] if named or result.continuation else _note_on_undelivered(call)
    if not dry:
        result = _with_notes(call, result, notes, nothing)
        # If this command made jobs fail, its message has named them already.
        lines = filter(None, (result.message, *([] if result.exit_status else undelivered)))
        return replace(result, message="\n".join(lines) or None)
    if _changed_nothing(call, result, notes):
        notes.append(nothing)
    if not result.continuation:
        notes += [*undelivered, "This was a dry run, and changed nothing."]
    return replace(result, message="\n".join(notes) or None)


def _note_on_undelivered(call: Call) -> list[str]:
    """People who have fixed a mapping often run `resend` for the jobs that it made fail."""
    name, slots = call.run.name, call.run.store.queue(call.run.name).open()
    count = sum(slot.state in (State.FAILED, State.RETRY) for slot in slots)
    note = (
        f"{count} job(s) have failed or wait for another attempt, and `resend` only updates "
        f"delivered documents. To build and send those again, run `syncline retry {name}`."
    )
    return [note] if count else []


def _job_ids(call: Call, named: Sequence[str]) -> list[str]:
    return [stored.job.id for stored in named_jobs(call.run, named)] if named else []


def _rebuild_in_pages(
    call: Call,
    ids_after: Callable[[str | None], Iterable[str]],
    rebuild: Callable[[Sequence[str]], Iterable[Job]],
) -> Result[JobRow]:
    """A position is the last id of the last whole batch, and the finished ids of the next."""

    def steps(position: Json) -> Iterator[Step[JobRow]]:
        last, done = position or (None, [])
        before = set(done)
        ids = (name for name in ids_after(last) if name not in before)
        while batch := list(islice(ids, JOBS_AT_A_TIME)):
            for job in rebuild(batch):
                done = [*done, job.id]
                yield [last, done], job_row(job)
            last, done = batch[-1], list(before)
            yield [last, done], None

    return page(call, steps)


def _notes_on_unchanged(call: Call, ids: Sequence[str], *states: State) -> list[str]:
    """Say which jobs stay as they are. Raises `UsageError` if an id is not known."""
    name, notes = call.run.name, []
    for job in (stored.job for stored in named_jobs(call.run, ids)):
        if job.state in states and not job.hook_error and not call.position:
            command = "resolve" if job.state is State.UNKNOWN else "resend"
            notes.append(f"{job.id} is {job.state}, and stays so. See `syncline {command} {name}`.")
    return notes


def _changed_nothing(call: Call, result: Result[JobRow], notes: list[str]) -> bool:
    return not (notes or result.rows or call.position or result.continuation)


def _with_notes(
    call: Call, result: Result[JobRow], notes: list[str], nothing: str, *, queued: bool = False
) -> Result[JobRow]:
    name, states = call.run.name, [row["state"] for row in result.rows]
    if failed := states.count(State.FAILED):
        notes.append(f"{failed} job(s) cannot be built. See `syncline jobs {name} --state failed`.")
    if not result.continuation and (queued or ACTIVE.intersection(states)):
        notes.append(f"They are due; `syncline deliver {name}` sends them now.")
    if _changed_nothing(call, result, notes):
        notes.append(nothing)
    return replace(result, message="\n".join(notes) or None, exit_status=int(failed > 0))

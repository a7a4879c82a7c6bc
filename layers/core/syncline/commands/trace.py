"""`trace`: where a document is, and its history, in every strategy that knows it."""

import shlex
from collections.abc import Iterator
from itertools import chain, islice

from syncline.base.errors import SynclineError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.excerpts import shorten
from syncline.base.redaction import redact
from syncline.base.times import format_time
from syncline.commands.call import Call
from syncline.commands.jobs import job_row
from syncline.commands.paging import Step, page
from syncline.commands.result import Result
from syncline.commands.rows import TraceRow
from syncline.commands.search import Matches, search, search_unbuilt
from syncline.domain.progress import Progress
from syncline.domain.records import RecordMeta
from syncline.jobs.model import Job, State
from syncline.stages.generate.inputs import job_inputs
from syncline.stages.number_index import index_earlier_jobs
from syncline.stages.run import Run

_LONGEST_REASON = 500


def trace(call: Call, number: str) -> Result[TraceRow]:
    """The answers of all strategies come first, and then each one's history."""
    strategies = sorted(call.runtime.project.strategies.values(), key=lambda one: not one.target)
    runs = [call.run_of(strategy) for strategy in strategies]

    def steps(position: Json) -> Iterator[Step[TraceRow]]:
        position = position or {"ready": 0, "entry": None, "unbuilt": {}, "shown": 0}
        for run in (run for run in runs[position["ready"] :] if run.strategy.target):
            yield from ((position, None) for _ in index_earlier_jobs(run))
            for entry, ids in search_unbuilt(run, number, position["entry"]):
                unbuilt = {run.name: position["unbuilt"].get(run.name, []) + ids}
                position = position | {"entry": entry, "unbuilt": position["unbuilt"] | unbuilt}
                yield position, None
            position = position | {"ready": position["ready"] + 1, "entry": None}
        found = [(run, search(run, number, position["unbuilt"].get(run.name, ()))) for run in runs]
        if not any(matches.records or matches.jobs for _, matches in found):
            raise SynclineError(
                f"No strategy has a record or a document with the number {number}. Check the "
                "spelling; `syncline status` shows whether a pull is behind or rows are set aside."
            )
        rows = chain.from_iterable(
            _headed(run, part(run, matches))
            for part in (_answers, _history)
            for run, matches in found
            if matches.records or matches.jobs
        )
        for shown, row in islice(enumerate(rows, 1), position["shown"], None):
            yield position | {"shown": shown}, row

    return page(call, steps)


def _headed(run: Run, rows: Iterator[JsonObject]) -> Iterator[TraceRow]:
    heading = {"strategy": run.name, "timezone": run.strategy.timezone}
    return (redact(heading | row) for row in rows)


def _answers(run: Run, matches: Matches) -> Iterator[JsonObject]:
    progress = run.store.states.progress(run.name)
    target = run.strategy.target.connection if run.strategy.target else None
    answer = {"step": "answer", "target": target}
    for stored, kind in matches.jobs.values():
        message, command = _job_answer(run, stored.job, progress)
        about = {"found_by": kind, "at": stored.job.since, "message": message, "next": command}
        yield answer | job_row(stored.job) | about
    for name, head in sorted(run.mirror.heads(_without_job(matches)).items()):
        state, message, command = _record_answer(run, head)
        about = {"found_by": matches.records[name], "message": message, "next": command}
        yield answer | {"id": name, "number": head.number, "state": state} | about


def _without_job(matches: Matches) -> list[str]:
    jobs = [stored.job for stored, _ in matches.jobs.values()]
    built = {name for job in jobs for name in (job.whole_id, *job.ids)}
    return [name for name in matches.records if name not in built]


def _record_answer(run: Run, head: RecordMeta) -> tuple[str, str, str | None]:
    """Its state, the sentence, and the command to run."""
    name, target = head.number or head.id, run.strategy.target
    if head.deleted:
        return "deleted", f"{name} is deleted in the source, or no longer passes `where`.", None
    if not target:
        return "mirrored", f"{name} is in the mirror of {run.name}, which delivers nothing.", None
    message = f"{name} was read from the source, and has no job for {target.connection} yet."
    return "no job", message, f"syncline generate {run.name}"


def _job_answer(run: Run, job: Job, progress: Progress) -> tuple[str, str | None]:
    """A sentence that says where the document is, and the command to run next, if any."""
    target, zone = run.target_spec.connection, run.strategy.zone
    name = job.number or job.whole_id
    name += f" (part {f'{job.part.key} {job.part.index}'.strip()})" if job.part else ""
    since, there = format_time(job.since, zone), f"{name} is in {target} as {job.receipt}"
    # With a receipt, the job's state is about the latest change, and the document is there.
    it, to = (f"{there}, but its latest change", "") if job.receipt else (name, f" to {target}")
    why = f": {shorten(job.error, _LONGEST_REASON)}" if job.error else "."

    def command(verb: str, more: str = "") -> str:
        words = ["syncline", verb, run.name, *["--"] * job.id.startswith("-"), job.id]
        return shlex.join(words) + more

    match job.state:
        case State.DONE if not job.receipt:
            return f"{name} was removed from {target} at {since}, as its record is deleted.", None
        case State.DONE if _has_newer_record(run, job):
            message = f"{there}, delivered at {since}. Its record has changed since then."
            return message, f"syncline run {run.name}"
        case State.DONE if job.hook_error:
            error = shorten(job.hook_error, _LONGEST_REASON)
            return f"{there}, delivered at {since}, but a hook failed: {error}", command("retry")
        case State.DONE:
            return f"{there}, delivered at {since}.", None
        case State.FAILED:
            return f"{it} could not be delivered{to}{why}", command("retry")
        case State.BLOCKED:
            return f"{it} has been waiting since {since}{why}", None
        case State.UNKNOWN:
            message = f"{it} may or may not be in {target}. Look there. The send ended with{why}"
            return message, command("resolve", " --receipt R (or --not-sent)")
        case State.ORPHANED:
            return f"{there}, but no longer matches its record{why}", command("skip")
        case State.SKIPPED:
            return f"{it} is not being sent{to}{why}", None
    return _active_answer(run, job, progress, it, to, why)


def _active_answer(
    run: Run, job: Job, progress: Progress, it: str, to: str, why: str
) -> tuple[str, str | None]:
    paused = progress.control.paused
    if stopped := paused or progress.deliver.held:
        message = f"{it} is waiting to be sent{to}, and {run.name} has stopped: {stopped}"
        return message, f"syncline {'resume' if paused else 'status'} {run.name}"
    if job.state is State.RETRY:
        again = format_time(job.due or job.since, run.strategy.zone)
        return f"{it} is not delivered{to} yet, and is tried again at {again}{why}", None
    if job.state is State.SENDING:
        return f"{it} is being sent{to}{why}", None
    return f"{it} is waiting to be sent{to}{why}", f"syncline deliver {run.name}"


def _has_newer_record(run: Run, job: Job) -> bool:
    source = next(job_inputs(run).load([job.whole_id]), None)
    return source is not None and not job.input_digest.startswith(source.fingerprint)


def _history(run: Run, matches: Matches) -> Iterator[JsonObject]:
    jobs = [stored.job for stored, _ in matches.jobs.values()]
    behind = dict.fromkeys([*matches.records, *(row for job in jobs for row in job.ids)])
    yield from _records(run, list(behind))
    for job in jobs:
        yield from ({"id": job.id} | step for step in run.store.jobs(run.name).history(job.id))
        yield from _current_state(run, job)
    if run.strategy.target and not jobs:
        why = f"It has no job yet. The schedule builds it, or `syncline generate {run.name}`."
        yield {"step": "no job", "message": why}


def _records(run: Run, ids: list[str]) -> Iterator[JsonObject]:
    notes = run.mirror.notes(ids)
    for record in filter(None, map(run.mirror.get, ids)):
        head = record.head
        yield {
            "step": "record",
            "id": head.id,
            "number": head.number,
            "deleted": head.deleted,
            "data": record.data,
            "notes": notes.get(head.id, {}),
        }


def _current_state(run: Run, job: Job) -> Iterator[JsonObject]:
    for queued in run.store.tasks(run.name).all():
        if (task := queued.task).job_id == job.id:
            state = "failed" if queued.failed else "waiting"
            about = {"hook": ", ".join(task.hooks), "method": task.method, "error": task.error}
            yield {"step": "hook task", "id": job.id, "state": state} | about
    yield {"step": "job", "at": job.since, **job_row(job), "request": job.plan.request}

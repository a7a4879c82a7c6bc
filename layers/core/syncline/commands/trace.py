"""`trace`: the history of one document, in every strategy that knows it."""

from collections.abc import Iterator
from itertools import islice

from syncline.base.errors import SynclineError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.redaction import redact
from syncline.commands.call import Call
from syncline.commands.finding import carries, indexed_records, unindexed_path
from syncline.commands.jobs import job_row
from syncline.commands.paging import Step, page
from syncline.commands.result import Result
from syncline.commands.rows import TraceRow
from syncline.jobs.model import Job
from syncline.stages.generate.inputs import job_inputs
from syncline.stages.generate.wiring import part_index
from syncline.stages.run import Run
from syncline.store.shards import can_be_id, cursor_after

_START: JsonObject = {"cursor": None, "walked": [], "shown": 0}


def trace(call: Call, number: str) -> Result[TraceRow]:
    strategies = list(call.runtime.project.strategies.values())

    def steps(position: Json) -> Iterator[Step[TraceRow]]:
        position = position or {"strategy": 0, "found": False} | _START
        for at in range(position["strategy"], len(strategies)):
            run = call.run_of(strategies[at])
            if not position["shown"] and (path := unindexed_path(run)):
                for record in run.mirror.walk(position["cursor"]):
                    hit = [record.head.id] if carries(record, path, number) else []
                    cursor = cursor_after(record.head.id)
                    position = position | {"cursor": cursor, "walked": position["walked"] + hit}
                    yield position, None
            heading = {"strategy": run.name, "timezone": run.strategy.timezone}
            for row in islice(_rows(run, number, position["walked"]), position["shown"], None):
                position = position | {"shown": position["shown"] + 1, "found": True}
                yield position, redact(heading | row)
            position = position | {"strategy": at + 1} | _START
        if not position["found"]:
            raise SynclineError(
                f"No strategy has a record or a job with the number or id {number}. Check the "
                "spelling; `syncline status` shows whether a pull is behind or rows are set aside."
            )

    return page(call, steps)


def _rows(run: Run, number: str, walked: list[str]) -> Iterator[JsonObject]:
    indexed, jobs = indexed_records(run, number), []
    ids = list(dict.fromkeys([*indexed, *walked]))
    if run.strategy.target:
        wanted = job_inputs(run).touched_by(ids) + [number] * can_be_id(number)
        found = run.store.jobs(run.name).get_many(wanted[-1:])  # It may be the id of one part.
        for family in part_index(run).jobs_of(wanted).values():
            found |= family
        jobs = [found[name].job for name in sorted(found)]
    # Records that the upstream strategy finds are shown under that strategy.
    elsewhere = indexed if run.strategy.source.mirror else []
    behind = dict.fromkeys([*ids, *(row for job in jobs for row in job.ids)])
    yield from _records(run, [name for name in behind if name not in elsewhere])
    for job in jobs:
        yield from ({"id": job.id} | step for step in run.store.jobs(run.name).history(job.id))
        yield from _current_state(run, job)
    if run.strategy.target and ids and not jobs:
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

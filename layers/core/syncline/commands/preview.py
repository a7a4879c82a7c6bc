"""`preview`: shows the request that would be made. Nothing is written or sent, by hooks either."""

from dataclasses import replace

from syncline.base.errors import UsageError
from syncline.base.redaction import redact
from syncline.commands.call import Call
from syncline.commands.paging import counted, page
from syncline.commands.result import Result
from syncline.commands.rows import SourcePreviewRow, TargetPreviewRow
from syncline.commands.search import best_jobs, best_records, refuse_several, search_to_the_end
from syncline.domain.reading import PageRef
from syncline.jobs import state_machine
from syncline.jobs.model import Job, State
from syncline.stages.generate.builder import Build, Builder
from syncline.stages.generate.inputs import JobInput, JobInputs
from syncline.stages.generate.parts import Family
from syncline.stages.generate.wiring import builder_for, group_namer
from syncline.stages.pull.pages import PageFetcher
from syncline.stages.pull.source_clock import SourceClock
from syncline.stages.run import Run
from syncline.store.shards import can_be_id


def preview(call: Call, typed: str | None) -> Result[SourcePreviewRow | TargetPreviewRow]:
    if typed is None:
        return Result([redact(_source_row(call.run_of(call.run.upstream)))])
    run, builder = call.run, builder_for(call.run, dry=True)
    matches = search_to_the_end(run, typed)
    jobs = [stored.job for stored in best_jobs(run, typed, matches)]
    source = _input(run, builder.inputs, typed, best_records(matches), jobs)
    rows = [redact(_target_row(run, build)) for build in _builds(builder, source)]
    # The id, target number or receipt of one part names only that part.
    if len(jobs) == 1 and jobs[0].part and (jobs[0].part.count > 1 or jobs[0].id == typed):
        rows = [row for row in rows if row["id"] == jobs[0].id] or rows
    result = page(call, counted(lambda: iter(rows)))
    later = ", ".join(run.strategy.hooks.get("BeforeTargetInvoke", []))
    return replace(
        result,
        message=f"Not shown: what {later} does at send time." if later else None,
        exit_status=int(any(row.get("state") == State.FAILED for row in result.rows)),
    )


def _source_row(run: Run) -> SourcePreviewRow:
    spec, source = run.strategy.source, run.source
    pages, state = PageFetcher.of(run, dry=True), run.store.states.progress(run.name).read
    start = SourceClock(state, run.strategy, source.longest_window).window_start()
    now = int(run.clock.now())
    start = max(start, source.earliest_start(now))
    first = PageRef(source.page_size, cursor=state.row_version if source.by_version else None)
    end = min(now, start + (pages.window.longest or now))
    return {
        "strategy": run.name,
        "timezone": run.strategy.timezone,
        "connection": spec.connection,
        "api": spec.api,
        "start": start if spec.has_window else None,
        "end": end if spec.has_window_end else None,
        "request": pages.prepare(pages.window.params(start, end), first)[0],
    }


def _input(run: Run, inputs: JobInputs, typed: str, ids: list[str], jobs: list[Job]) -> JobInput:
    """The one record or gathered document that these records and jobs belong to."""
    if run.strategy.source.gather:
        ids = [*_groups_of(run, inputs, ids), *[typed] * can_be_id(typed)]
    wanted = dict.fromkeys([*ids, *(job.whole_id for job in jobs)])
    if found := [source for source in inputs.load(wanted) if source.data]:
        refuse_several(run, typed, {one.id: "deleted" if one.deleted else "live" for one in found})
        return found[0]
    upstream = run.strategy.mirror
    raise UsageError(
        f"The mirror of {upstream} has no record with the id or number {typed}. "
        f"`syncline pull {upstream}` brings new ones, and `syncline export {upstream}` lists them."
    )


def _groups_of(run: Run, inputs: JobInputs, row_ids: list[str]) -> list[str]:
    """The groups of these rows. Rows that generate has not gathered yet are counted in too."""
    state = run.store.states.progress(run.name).generate
    namer = group_namer(run, state)
    for entry in run.mirror.journal.after(state.gathered):
        run.deadline.check()
        for row in run.mirror.get_many(entry.ids):
            inputs.preview_row(namer.name(row.head.id, row.data), row)
    return [namer.name(row.head.id, row.data) for row in run.mirror.get_many(row_ids)]


def _builds(builder: Builder, whole: JobInput) -> list[Build]:
    """One for each part, leaving out those that have vanished and need nothing more."""
    # A gathered document that has to wait is still shown, with the rows that it has so far.
    unguarded = replace(builder, group_guard=None)

    def previewed(before: Job, source: JobInput) -> Build:
        build = unguarded.build(before, source)
        plan = builder.reason_to_hold(before, source) or build.plan
        return replace(build, job=state_machine.retry(build.job, plan, builder.context.clock.now()))

    family = Family(whole, builder.parts.jobs_of([whole.id])[whole.id], builder.inputs)
    if not builder.parts.has_parts:
        return [previewed(family.job(whole.id), whole)]
    _, builds = unguarded.build_family(family, lambda job, source: True, previewed)
    inputs = family.inputs
    shown = [builds[n] for n in inputs if not inputs[n].deleted or builds[n].job.may_be_in_target]
    return shown or list(builds.values())


def _target_row(run: Run, build: Build) -> TargetPreviewRow:
    job = build.job
    return {
        "strategy": run.name,
        "id": job.id,
        "number": job.number,
        "connection": run.target_spec.connection,
        "api": run.target_spec.api,
        "state": job.state,  # that the job would take if it were built now
        "action": job.action,
        "reason": job.error,
        "request": build.plan.request,
        "hooks": build.history,
    }

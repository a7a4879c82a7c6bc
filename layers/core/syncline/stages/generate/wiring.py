"""Assembles the parts of the generate stage from a run."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from syncline.domain.progress import GenerateState, Progress, ReadState
from syncline.stages.document_keys import open_document_keys
from syncline.stages.generate.builder import Builder, SaveListener
from syncline.stages.generate.first_send import FirstSendPolicy
from syncline.stages.generate.gather import GroupNamer
from syncline.stages.generate.group_guard import GroupGuard, SourceAccess
from syncline.stages.generate.inputs import job_inputs
from syncline.stages.generate.lookups import Lookups
from syncline.stages.generate.parts import PartIndex
from syncline.stages.generate.stored_lookups import StoredLookups
from syncline.stages.generate.waking import CommandListener
from syncline.stages.generate.write_backs import WriteBacks
from syncline.stages.progress_cache import ProgressCache
from syncline.stages.pull.confirm import confirm_records
from syncline.stages.pull.indexing import build_indexes, choose_indexes
from syncline.stages.run import Run
from syncline.stages.runner import RunOutcome, Summary, run_stage
from syncline.store.leases import LeaseBusyError

_PULL_AHEAD = 900  # as long as a run can last


def group_namer(run: Run, state: GenerateState) -> GroupNamer:
    groups = run.store.groups(run.name)
    return GroupNamer(job_inputs(run), groups, format_1=not state.native_groups)


def pull_upstream(run: Run, **changes: Any) -> Summary:
    """Pull the mirror that feeds this run. `changes` are made to the options of the run."""
    options = replace(run.options, force=False, on_progress=None, **changes)
    return run_stage(run.runtime, "pull", run.upstream.name, options)


def _pull_again(run: Run, entry: int) -> set[str] | None:
    """Pull up to now. Returns the rows changed after this journal entry, or None if it failed."""
    # A later end also keeps the rows that are edited during this pull. Other sources may refuse it.
    ahead = _PULL_AHEAD if run.source.checker and not run.source.longest_window else 0
    if pull_upstream(run, ahead=ahead, asked_at=run.clock.now()).outcome is not RunOutcome.DONE:
        return None
    return {row for later in run.mirror.journal.after(entry) for row in later.ids}


def _build_indexes(run: Run, mirror: str) -> bool:
    """Build the indexes that the mirror's own reads have not built yet. Says if that worked."""
    project, states = run.runtime.project, run.store.states
    # What a dead reader has left is for the next reader to find.
    if states.progress(mirror).read.open:
        return False
    with suppress(LeaseBusyError), states.lease(mirror, ReadState) as lease:
        choose_indexes(project.indexes_of(mirror), lease, run.store.mirror(mirror))
        build_indexes(lease, run.store.mirror(mirror), run.deadline)
        return True
    return False


def part_index(run: Run, progress: Progress | None = None) -> PartIndex:
    control = (progress or run.store.states.progress(run.name)).control
    return PartIndex(
        run.store, run.name, splits=bool(run.target_spec.split), is_marked=control.has_parts
    )


def builder_for(run: Run, *, dry: bool = False) -> Builder:
    """The builder for a command. With `dry`, it writes and sends nothing."""
    progress = ProgressCache(run.store.states)
    if not dry:
        run.check_bindings(progress[run.name])
    listener = None if dry else CommandListener(run.store, run.name)
    # A command gathers no rows, so it leaves a changed document to generate.
    is_current = progress[run.strategy.mirror].read.journal <= progress[run.name].generate.gathered
    return open_builder(run, progress, listener, is_current=is_current)


def open_builder(
    run: Run, progress: Mapping[str, Progress], listener: SaveListener | None, *, is_current: bool
) -> Builder:
    spec, upstream, dry = run.target_spec, run.upstream, listener is None
    read, inputs, guard = progress[upstream.name].read, job_inputs(run), None
    if run.strategy.source.gather:
        pull = partial(_pull_again, run, read.journal)
        access = None if dry else SourceAccess(partial(confirm_records, run), pull)
        guard = GroupGuard(run.context, upstream, read, inputs, access, is_current=is_current)
    parts = part_index(run, progress[run.name])
    project, build = run.runtime.project, (lambda _: False) if dry else partial(_build_indexes, run)
    return Builder(
        run.context,
        spec,
        run.target,
        run.store.jobs(run.name),
        inputs,
        parts,
        open_document_keys(run, dry=dry),
        Lookups(project, StoredLookups(project, run.store, progress, run.deadline, build)),
        run.hook_factory,
        FirstSendPolicy(
            run.context,
            upstream,
            read,
            run.store,
            parts,
            lambda: run.source,
            run.source_params,
            dry=dry,
        ),
        WriteBacks(
            run.target, spec.when, same_system=spec.connection == upstream.source.connection
        ),
        guard,
        listener,
    )

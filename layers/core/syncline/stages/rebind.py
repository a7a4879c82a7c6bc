"""`rebind`: accepts a changed source or target, and keeps or drops what was stored for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from syncline.base.exactjson import JsonObject
from syncline.domain.progress import DeliverState, GenerateState, Progress, ReadState
from syncline.stages.binding import feed_identity
from syncline.stages.duplicates import check_duplicate
from syncline.stages.pull.checkpoint import CHECKPOINTS
from syncline.stages.pull.writer import Writer
from syncline.stages.run import Run
from syncline.store.leases import Lease
from syncline.store.state import States


@contextmanager
def all_leases(
    states: States, name: str
) -> Iterator[tuple[Lease[ReadState], Lease[GenerateState], Lease[DeliverState]]]:
    with (
        states.lease(name, ReadState) as read,
        states.lease(name, GenerateState) as generate,
        states.lease(name, DeliverState) as deliver,
    ):
        yield read, generate, deliver


def rebind(run: Run, *, fresh: bool) -> str:
    """Returns a message. After `DeadlineExceededError`, the same call continues the dropping."""
    states = run.store.states
    with all_leases(states, run.name) as (read, generate, deliver):
        control = states.progress(run.name).control
        progress = Progress(read.state, generate.state, deliver.state, control)
        if control.renaming:
            run.check_bindings(progress)
        changes, strategies = run.bindings.changes(progress), run.runtime.project.strategies
        if not changes and check_duplicate(
            strategies, run.bindings, progress, run.store, delivers=True
        ):
            if run.strategy.target:
                deliver.state.target = run.bindings.target()
            else:
                read.state.source = run.bindings.source()
            states.control(run.name, lambda control: setattr(control, "duplicate_of", None))
            return (
                f"{run.name} now runs as a separate strategy, with no records or jobs taken over."
            )
        if fresh and changes:
            generate.state.dropping = True
            generate.save()
            read.state.dropping |= "source" in changes
            read.save()
        if read.state.dropping or generate.state.dropping:
            dropped = "its records and jobs" if read.state.dropping else "its jobs"
            if read.state.dropping:
                _drop_records(run, read)
            _drop_jobs(run, generate, deliver)
            return f"{run.name} starts again from nothing: {dropped} were dropped."
        if "source" in changes:
            read.state.source = run.bindings.source()
        if "feed" in changes:
            _follow_feed(generate.state, run.bindings.feed())
        if "target" in changes:
            deliver.state.target = run.bindings.target()
    if not changes:
        return f"Neither the source nor the target of {run.name} has changed. Nothing was done."
    return f"{run.name} keeps what it stored: {'; '.join(changes.values())}."


def _follow_feed(state: GenerateState, new: JsonObject) -> None:
    """Regroup the rows, and read another mirror's journal from its start."""
    assert state.source is not None
    if feed_identity(state.source)["mirror"] != feed_identity(new)["mirror"]:
        state.cursor = 0
    state.source, state.gathered = new, 0


def _drop_records(run: Run, read: Lease[ReadState]) -> None:
    writer = Writer(run.context, read, run.mirror, run.id_path, run.bindings.source)
    writer.recover()
    _drain(run, lambda: writer.erase(list(run.mirror.walk_heads(limit=100))))
    _drain(run, run.mirror.drop_some_numbers)
    run.store.states.drop_checkpoints(run.name, *CHECKPOINTS)
    run.store.states.drop_aside(run.name, [name for name, _ in run.store.states.aside(run.name)])
    old = read.state
    # The journal stays, so that readers of the change feed learn that the records are gone.
    read.state = ReadState(open=True, generation=old.generation + 1, journal=old.journal)
    read.save()


def _drop_jobs(run: Run, generate: Lease[GenerateState], deliver: Lease[DeliverState]) -> None:
    for store in (run.store.tasks, run.store.jobs, run.store.groups, run.store.waits):
        _drain(run, store(run.name).drop_some)
    if not run.strategy.source.mirror:
        _drain(run, run.mirror.drop_some_notes)  # They hold the old target's receipts.
    deliver.state = DeliverState(open=True)
    deliver.save()
    generate.state = GenerateState(open=True)


def _drain(run: Run, drop_some: Callable[[], int]) -> None:
    while drop_some():
        run.deadline.check()

"""`rebind`: accepts a changed source or target, and keeps or drops what was stored for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from syncline.base.clock import Deadline
from syncline.base.exactjson import JsonObject
from syncline.config.strategies import Strategy
from syncline.domain.progress import DeliverState, GenerateState, Progress, ReadState
from syncline.stages.binding import feed_identity
from syncline.stages.duplicates import check_duplicate
from syncline.stages.pull.checkpoint import CHECKPOINTS
from syncline.stages.pull.writer import Writer
from syncline.stages.run import Run
from syncline.store.leases import Lease
from syncline.store.state import States
from syncline.store.store import Store


@contextmanager
def all_leases(
    states: States, name: str
) -> Iterator[tuple[Lease[ReadState], Lease[GenerateState], Lease[DeliverState]]]:
    with (
        states.lease(name, ReadState, recovers=False) as read,
        states.lease(name, GenerateState, recovers=False) as generate,
        states.lease(name, DeliverState, recovers=False) as deliver,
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
                writer = Writer(run.context, read, run.mirror, run.id_path, run.bindings.source)
                _drop_records(writer, run.store, run.name, run.deadline)
                # The journal stays, so that readers of the change feed see the deletes.
                generation, journal = read.state.generation + 1, read.state.journal
                read.state = ReadState(open=True, generation=generation, journal=journal)
                read.save()
            _drop_jobs(run.store, run.strategy, run.deadline)
            deliver.state = DeliverState(open=True)
            deliver.save()
            generate.state = GenerateState(open=True)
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


def _drop_records(writer: Writer, store: Store, name: str, deadline: Deadline) -> None:
    mirror = store.mirror(name)
    writer.recover()
    _drain(deadline, lambda: writer.erase(list(mirror.walk_heads(limit=100))))
    _drain(deadline, mirror.drop_some_numbers)
    store.states.drop_checkpoints(name, *CHECKPOINTS)
    store.states.drop_aside(name, [row for row, _ in store.states.aside(name)])
    store.states.drop_rereads(name, store.states.rereads(name))


def _drop_jobs(store: Store, strategy: Strategy, deadline: Deadline) -> None:
    for part in (store.tasks, store.jobs, store.groups, store.waits):
        _drain(deadline, part(strategy.name).drop_some)
    if not strategy.source.mirror:  # The notes hold receipts of the old target.
        _drain(deadline, store.mirror(strategy.name).drop_some_notes)


def _drain(deadline: Deadline, drop_some: Callable[[], int]) -> None:
    while drop_some():
        deadline.check()

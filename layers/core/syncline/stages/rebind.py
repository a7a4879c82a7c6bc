"""Accepting a changed source or target, keeping or dropping what was stored for the old one."""

from collections.abc import Callable

from syncline.base.exactjson import loads
from syncline.domain.progress import DeliverState, GenerateState, Progress, ReadState
from syncline.stages.pull.checkpoint import CHECKPOINTS
from syncline.stages.pull.writer import Writer
from syncline.stages.run import Run
from syncline.store.leases import Lease


def rebind(run: Run, *, fresh: bool) -> str:
    """Gives what was done.

    After `DeadlineExceededError`, the same call goes on with the dropping.
    """
    states = run.store.states
    with (
        states.lease(run.name, ReadState) as read,
        states.lease(run.name, GenerateState) as generate,
        states.lease(run.name, DeliverState) as deliver,
    ):
        control = states.progress(run.name).control
        changes = run.bindings.changes(Progress(read.state, generate.state, deliver.state, control))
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
            return f"{run.name} starts afresh: {dropped} were dropped."
        if "source" in changes:
            read.state.source = run.bindings.source()
        if "feed" in changes:
            _follow_new_feed(run, generate.state)
        if "target" in changes:
            deliver.state.target = run.bindings.target()
    if not changes:
        return f"Neither the source nor the target of {run.name} has changed. Nothing was done."
    return f"{run.name} keeps what it stored: {'; '.join(changes.values())}."


def _follow_new_feed(run: Run, state: GenerateState) -> None:
    """A place in one mirror's journal means nothing in another's, nor a group under another key."""
    assert state.source is not None
    new = run.bindings.feed()
    if loads(state.source["shown"])["mirror"] != loads(new["shown"])["mirror"]:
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
    # The journal stays, so that whoever follows the feed learns that the records are gone.
    read.state = ReadState(open=True, generation=old.generation + 1, journal=old.journal)
    read.save()


def _drop_jobs(run: Run, generate: Lease[GenerateState], deliver: Lease[DeliverState]) -> None:
    for store in (run.store.tasks, run.store.jobs, run.store.groups):
        _drain(run, store(run.name).drop_some)
    if not run.strategy.source.mirror:
        _drain(run, run.mirror.drop_some_notes)  # They hold the old target's receipts.
    deliver.state = DeliverState(open=True, rounds=deliver.state.rounds + 1)
    deliver.save()
    generate.state = GenerateState(open=True)


def _drain(run: Run, drop_some: Callable[[], int]) -> None:
    while drop_some():
        run.deadline.check()

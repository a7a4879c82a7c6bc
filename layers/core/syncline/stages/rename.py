"""`rename`: moves everything that a strategy has stored to its new name.

Both names are marked first, so neither runs until the move is complete. Every step can be repeated.
"""

import uuid
from collections.abc import Callable, Iterable
from dataclasses import replace

from syncline.base.clock import Deadline
from syncline.base.errors import UsageError
from syncline.config.problems import suggest
from syncline.config.strategies import Strategy
from syncline.domain.progress import Control, DeliverState, GenerateState, Progress, ReadState
from syncline.stages.binding import feed_identity, renamed_feed, unfinished_command
from syncline.stages.duplicates import is_established
from syncline.stages.rebind import all_leases
from syncline.store.state import States
from syncline.store.store import Store


def rename(store: Store, old: str, new: Strategy, deadline: Deadline) -> None:
    """After `DeadlineExceededError` or a crash, the same call continues."""
    states, names = store.states, [old, new.name]
    if old == new.name:
        raise UsageError("Give the old name first, and then the new one.")
    if states.progress(old).control.renaming != names:
        _check(states, old, new)
        with all_leases(states, old), all_leases(states, new.name):
            _finish(store.items.delete(new.name), deadline)
            # Their cursors point into the journal that was just deleted.
            _change_followers(states, new.name, names, lambda s: replace(s, cursor=0, gathered=0))
            for name in (new.name, old):
                states.control(name, lambda control: setattr(control, "renaming", names))
    with all_leases(states, old):
        if states.progress(new.name).control.renaming:
            _finish(store.items.move(old, new.name), deadline)
            _change_followers(states, old, names, lambda state: _following(state, old, new.name))
            states.overwrite(new.name, _moved_progress(states, old, new.name))
    # A later strategy may take the old name, and must not choose the same ids in a target.
    unused = Control(id_seed=f"{old}/{uuid.uuid4().hex}")
    states.overwrite(old, Progress(ReadState(), GenerateState(), DeliverState(), unused))


def _check(states: States, old: str, new: Strategy) -> None:
    stored = states.progress_of({*states.strategy_names(), old, new.name})
    for name in (old, new.name):
        if stored[name].control.renaming not in (None, [old, new.name]):
            command = f"syncline {unfinished_command(name, stored[name])}"
            raise UsageError(f"An earlier rename of {name} is not finished. Run `{command}`.")
    if not _has_state(stored[old]):
        known = [name for name in stored if _has_state(stored[name]) and name != new.name]
        fix = suggest(old, known, "If it has been renamed already, there is nothing to do.")
        raise UsageError(f"Nothing is stored under the name {old}. {fix}")
    if is_established(new, stored[new.name]):
        raise UsageError(
            f"{new.name} has already run with state of its own, which a rename would overwrite. "
            f"Nothing was changed. Give its file a name that is new, and rename {old} to that."
        )


def _has_state(progress: Progress) -> bool:
    return bool(progress.read.source or progress.generate.source or progress.deliver.target)


def _change_followers(
    states: States, mirror: str, names: list[str], change: Callable[[GenerateState], GenerateState]
) -> None:
    """Change the state of each other strategy that is fed by this mirror."""
    for name, progress in states.progress_of({*states.strategy_names()} - {*names}).items():
        if progress.generate.source and feed_identity(progress.generate.source)["mirror"] == mirror:
            with states.lease(name, GenerateState, recovers=False) as lease:
                lease.state = change(lease.state)


def _following(state: GenerateState, old: str, new: str) -> GenerateState:
    if state.source and feed_identity(state.source)["mirror"] == old:
        return replace(state, source=renamed_feed(state.source, new))
    return state


def _moved_progress(states: States, old: str, new: str) -> Progress:
    """Each lease is left open and expired, so the next run recovers from a crash of the last."""
    moved, paused = states.progress(old), states.progress(new).control.paused
    return Progress(
        replace(moved.read, held_until=0),
        replace(_following(moved.generate, old, new), held_until=0),
        replace(moved.deliver, held_until=0),
        replace(
            moved.control,
            paused=moved.control.paused or paused,
            id_seed=moved.control.id_seed or old,
            renaming=None,
        ),
    )


def _finish(batches: Iterable[None], deadline: Deadline) -> None:
    for _ in batches:
        deadline.check()

"""Which due jobs may go now. A flood of updates is held for a person."""

from collections.abc import Container

from syncline.domain.guards import MASS_UPDATE_FLOOR, too_many_updates
from syncline.domain.progress import DeliverState
from syncline.jobs.model import State
from syncline.stages.run import Run
from syncline.store.leases import Lease


def releasable_jobs(run: Run, lease: Lease[DeliverState], tried: Container[str]) -> list[str]:
    state = lease.state
    due = [slot for slot in run.store.queue(run.name).due(run.clock.now()) if slot.id not in tried]
    # Updates that passed once stay passed, so an outage cannot pile them up into a flood.
    updates = {s.id: s.due_ms for s in due if s.is_update and s.due_ms > state.approved_until}
    state.held = None
    if updates and not run.options.force:
        state.held = _flood(run, len(updates))
        if state.held or _more_may_follow(run):
            return [slot.id for slot in due if slot.id not in updates]
    if updates:
        state.approved_until = max(updates.values())
        lease.save()
    return [slot.id for slot in due]


def _flood(run: Run, updates: int) -> str | None:
    if updates <= MASS_UPDATE_FLOOR:
        return None
    delivered = updates + run.store.queue(run.name).count_closed(State.DONE)
    if not too_many_updates(updates, delivered):
        return None
    return (
        f"{updates} of the {delivered} documents of {run.name} would be updated at once, so they "
        f"are held. Look at one with `syncline preview {run.name} ID`; if it is right, run "
        f"`syncline deliver {run.name} --force`."
    )


def _more_may_follow(run: Run) -> bool:
    generate = run.store.states.progress(run.name).generate
    return generate.is_held(run.clock.now()) or (generate.unfinished and not generate.error)

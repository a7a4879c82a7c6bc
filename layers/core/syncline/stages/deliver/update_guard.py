"""Chooses the due jobs that may go now. A mass update is held for `deliver --force`."""

from collections.abc import Container
from dataclasses import dataclass

from syncline.domain.guards import MASS_UPDATE_FLOOR, too_many_updates
from syncline.domain.progress import DeliverState
from syncline.jobs.model import State
from syncline.stages.run import RunContext
from syncline.store.leases import Lease
from syncline.store.queue import Queue, Slot
from syncline.store.state import States


@dataclass(frozen=True)
class UpdateGuard:
    run: RunContext
    lease: Lease[DeliverState]
    states: States
    queue: Queue

    def releasable_jobs(self, tried: Container[str]) -> list[Slot]:
        state, options = self.lease.state, self.run.options
        slots = self.queue.due(self.run.clock.now(), with_later_checks=options.by_hand)
        due = [slot for slot in slots if slot.id not in tried]
        # Updates that passed once stay passed, so an outage cannot pile them up into a mass update.
        updates = {s.id: s.due_ms for s in due if s.is_update and s.due_ms > state.approved_until}
        state.held = None
        target = self.run.strategy.target
        if updates and not (options.force or (target and target.is_copy)):
            state.held = self._reason_to_hold(len(updates))
            if state.held or self._more_may_follow():
                return [slot for slot in due if slot.id not in updates]
        if updates:
            state.approved_until = max(updates.values())
            self.lease.save()
        return due

    def _reason_to_hold(self, updates: int) -> str | None:
        if updates <= MASS_UPDATE_FLOOR:
            return None
        name, delivered = self.run.strategy.name, updates + self.queue.count_closed(State.DONE)
        if not too_many_updates(updates, delivered):
            return None
        return (
            f"{updates} of the {delivered} documents of {name} would be updated at once, so they "
            f"are held. Look at one with `syncline preview {name} ID`; if it is right, run "
            f"`syncline deliver {name} --force`."
        )

    def _more_may_follow(self) -> bool:
        generate = self.states.progress(self.run.strategy.name).generate
        is_running = generate.is_held(self.run.clock.now())
        return is_running or (generate.unfinished and not generate.error)

"""Decides which strategies a stage runs now. A tick imports no pydantic, Jinja or requests."""

from collections.abc import Sequence

from syncline.config.timetable import Entry
from syncline.domain import due
from syncline.domain.progress import Control, Progress
from syncline.stages.progress_cache import ProgressCache
from syncline.store.store import Store

SCHEDULED = ("pull", "reconcile", "generate", "deliver")
# After a run, the stages that it may have made due. No chain leads back to where it began.
WAKES = {
    "pull": ("generate", "reconcile"),
    "backfill": ("generate",),
    "reconcile": ("generate",),
    "generate": ("deliver",),
    "deliver": (),
}


class Scheduler:
    """Reads a strategy's state when a question first needs it, and only once."""

    def __init__(self, entries: Sequence[Entry], store: Store, config_digest: str, now: float):
        self._entries = {entry.name: entry for entry in entries}
        self._store, self._now = store, now
        self._everyone, self._config_digest = ProgressCache(store.states), config_digest

    def due(self, stage: str) -> list[str]:
        return self._due_among(stage, list(self._entries))

    def due_after(self, stage: str, name: str, *, changed: bool) -> list[tuple[str, list[str]]]:
        """The stages and strategies that this run made due, or kept from their tick by its lease.

        `changed` says that it changed records, which may wake the jobs of any strategy.
        """
        fed = [e.name for e in self._entries.values() if e.sync and (changed or e.mirror == name)]
        return [
            (following, self._due_among(following, fed if following == "generate" else [name]))
            for following in WAKES[stage]
        ]

    def is_due(self, stage: str, name: str) -> bool:
        entry = self._entries.get(name)
        if entry is None or not entry.enabled or self._everyone[name].control.paused:
            return False
        progress, now = self._everyone[name], self._now
        if progress.control.scheduled_since is None:
            self._store.states.control(name, self._begin_schedule)
        if stage == "pull":
            return entry.mirror == name and due.pull_is_due(entry, progress, now)
        if stage == "reconcile":
            schedule = entry.reconcile_schedule
            return entry.mirror == name and due.reconcile_is_due(entry, schedule, progress, now)
        if stage == "generate":
            feeding = self._entries.get(entry.mirror)
            if feeding is None or not entry.sync:
                return False
            self._everyone.load([entry.mirror, *due.awaited_strategies(progress.generate)])
            return due.generate_is_due(entry, feeding, self._everyone, self._config_digest, now)
        return self._can_deliver(entry, progress) and self._has_deliveries(entry, progress)

    def deadline(self, stage: str, name: str, latest: float) -> float:
        """When a scheduled run must stop: a long reconcile gives way to a due pull."""
        if stage != "reconcile":
            return latest
        pull = due.next_pull(self._entries[name], self._everyone[name], self._now) or latest
        turn = max(self._everyone[name].read.reconcile_turn, due.SHORTEST_RECONCILE_TURN)
        return min(latest, max(pull, self._now + turn))

    def _due_among(self, stage: str, names: Sequence[str]) -> list[str]:
        self._everyone.load(names)
        return [name for name in names if self.is_due(stage, name)]

    def _can_deliver(self, entry: Entry, progress: Progress) -> bool:
        if progress.deliver.is_held(self._now) or due.next_deliver(progress) > self._now:
            return False
        others = [self._entries[name] for name in entry.depends_on if name in self._entries]
        return all(self._everyone[other.mirror].read.loaded_at for other in others)

    def _has_deliveries(self, entry: Entry, progress: Progress) -> bool:
        store, now = self._store, self._now
        return (
            progress.deliver.open
            or progress.deliver.unannounced
            or (entry.sync and store.queue(entry.name).has_due(now))
            or (entry.has_hooks and store.tasks(entry.name).has_due(now))
        )

    def _begin_schedule(self, control: Control) -> None:
        # A minute back, since a tick comes some seconds after the minute that it stands for.
        control.scheduled_since = control.scheduled_since or int(self._now) - 60

"""Which strategies a stage should run now. A tick imports no pydantic, Jinja or requests."""

from collections.abc import Mapping, Sequence

from syncline.config.timetable import Entry
from syncline.domain import due
from syncline.domain.progress import Control, Progress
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
# A reconcile works at least this long before it gives way to a due pull.


class Scheduler:
    """Every strategy's state, read once."""

    def __init__(self, entries: Sequence[Entry], store: Store, config_digest: str, now: float):
        self._entries = {entry.name: entry for entry in entries}
        self._store, self._now = store, now
        self._everyone: Mapping[str, Progress] = store.states.progress_of(self._entries)
        self._marks = due.marks(self._everyone, config_digest)

    def due(self, stage: str) -> list[str]:
        return [name for name in self._entries if self.is_due(stage, name)]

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
            feeder = self._everyone.get(entry.mirror)
            if feeder is None or not entry.sync:
                return False
            return due.generate_is_due(entry, progress, feeder, self._marks, now)
        return self._can_deliver(entry, progress) and self._has_deliveries(entry, progress)

    def deadline(self, stage: str, name: str, latest: float) -> float:
        """When a scheduled run must stop: a long reconcile gives way to a due pull."""
        if stage != "reconcile":
            return latest
        pull = due.next_pull(self._entries[name], self._everyone[name], self._now) or latest
        turn = max(self._everyone[name].read.reconcile_turn, due.SHORTEST_RECONCILE_TURN)
        return min(latest, max(pull, self._now + turn))

    def _can_deliver(self, entry: Entry, progress: Progress) -> bool:
        if progress.deliver.is_held(self._now) or due.next_deliver(progress) > self._now:
            return False
        others = [self._entries[name] for name in entry.depends_on if name in self._entries]
        mirrors = [self._everyone.get(other.mirror) for other in others]
        return all(mirror and mirror.read.loaded_at for mirror in mirrors)

    def _has_deliveries(self, entry: Entry, progress: Progress) -> bool:
        store, now = self._store, self._now
        return (
            progress.deliver.open
            or (entry.sync and store.queue(entry.name).has_due(now))
            or (entry.has_hooks and store.tasks(entry.name).has_due(now))
        )

    def _begin_schedule(self, control: Control) -> None:
        # A minute back, since a tick comes some seconds after the minute that it stands for.
        control.scheduled_since = control.scheduled_since or int(self._now) - 60

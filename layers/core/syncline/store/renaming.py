"""Moves or deletes all items of one strategy except its progress, a batch at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from syncline.store.claims import Claims
from syncline.store.jobs import Jobs
from syncline.store.models import JobItem, RecordItem, StateItem
from syncline.store.shards import Shards
from syncline.store.table import Table

_BATCH = 100


@dataclass(frozen=True)
class StrategyItems:
    """Each method yields after every batch. If it is stopped, calling it again continues."""

    mirror: Table[RecordItem]
    state: Table[StateItem]
    jobs: Table[JobItem]
    claims: Claims
    jobs_of: Callable[[str], Jobs]

    def move(self, old: str, new: str) -> Iterator[None]:
        job_shards = Shards(self.jobs, f"job#{new}").partitions
        pairs = zip(self._partitions(old), self._partitions(new), strict=True)
        for (table, source), (_, target) in pairs:
            while items := list(table.query(source, limit=_BATCH)):
                table.copy_many(items, target)
                if target in job_shards:  # Both copies exist now, so no claim looks abandoned.
                    self._move_claims([item.sk for item in items], old, new)
                table.delete_many((source, item.sk) for item in items)
                yield

    def delete(self, strategy: str) -> Iterator[None]:
        for table, partition in self._partitions(strategy):
            while items := list(table.query(partition, limit=_BATCH, only=[])):
                table.delete_many((partition, item.sk) for item in items)
                yield

    def _move_claims(self, job_ids: list[str], old: str, new: str) -> None:
        jobs = [stored.job for stored in self.jobs_of(new).get_many(job_ids).values()]
        self.claims.transfer((name for job in jobs for name in job.claims), old, new)
        # A job waits for a name that it failed on, or for a document that it shares.
        waits = ((name, job.id) for job in jobs for name in (job.wanted_claim, *job.claims) if name)
        self.claims.transfer_waiters(waits, old, new)

    def _partitions(self, strategy: str) -> Iterator[tuple[Table[Any], str]]:
        layout: list[tuple[Table[Any], tuple[str, ...], tuple[str, ...]]] = [
            # Each table, with its sharded and its plain partitions. See docs/storage.md.
            (self.mirror, ("record", "number", "notes"), ("journal",)),
            (self.jobs, ("job", "history", "group"), ("task", "wait", "journal")),
            (self.state, (), ("place", "runs", "aside", "reread")),
        ]
        for table, sharded, plain in layout:
            for kind in sharded:
                yield from ((table, pk) for pk in Shards(table, f"{kind}#{strategy}").partitions)
            yield from ((table, f"{kind}#{strategy}") for kind in plain)

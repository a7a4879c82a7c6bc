"""One strategy's jobs, each changed only if it is still as it was read, and their history."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from syncline.base.exactjson import JsonObject, digest
from syncline.base.redaction import redact
from syncline.jobs.history import History
from syncline.jobs.model import Job
from syncline.store.codec import Codec
from syncline.store.job_format import dump_job, load_job
from syncline.store.job_numbers import JobNumbers
from syncline.store.models import JobItem
from syncline.store.queue import Queue, slot_of
from syncline.store.shards import Shards, can_be_id, shard_of
from syncline.store.table import Attributes, Key, Table

_ERROR_KEYS = {"error", "hook_error", "duplicate"}


@dataclass(frozen=True)
class Stored:
    job: Job
    etag: str


class Jobs:
    def __init__(self, table: Table[JobItem], codec: Codec, strategy: str) -> None:
        self._table, self._codec = table, codec
        self._shards = Queue(table, strategy).shards
        self._history = Shards(table, f"history#{strategy}")
        self.numbers = JobNumbers(table, strategy)

    def get(self, job_id: str) -> Stored | None:
        item = self._table.get(*self._shards.key(job_id)) if can_be_id(job_id) else None
        return self._stored(item) if item else None

    def get_many(self, ids: Iterable[str]) -> dict[str, Stored]:
        items = self._table.get_many(map(self._shards.key, ids))
        return {item.sk: self._stored(item) for item in items.values()}

    def starting_with(self, prefix: str, limit: int) -> list[Stored]:
        return list(map(self._stored, self._shards.starting_with(prefix, limit)))

    def walk(self, cursor: str | None = None, limit: int | None = None) -> Iterator[Job]:
        """All jobs. `shards.cursor_after(id)` gives the cursor that continues after one."""
        return (self._stored(item).job for item in self._shards.walk(cursor, limit=limit))

    def put_if_unchanged(self, job: Job, old: Stored | None) -> Stored | None:
        """Store the job. Returns None if it has changed since `old` was read."""
        fields = dump_job(job)
        fields |= redact({key: fields[key] for key in fields.keys() & _ERROR_KEYS})
        body = self._codec.body(fields)
        item = self._table.item(*self._shards.key(job.id), slot=slot_of(job), **body)
        swapped = self._table.put_if_unchanged(item, old.etag if old else None)
        return Stored(job, item.etag) if swapped else None

    def change(
        self, old: Stored, change: Callable[[Job], Job], confirm: Callable[[], None] = lambda: None
    ) -> Stored:
        """Apply `change` to the job as it is now; `old` saves a read if it is still current.

        If it is not, `confirm` is called first, and can raise to stop the change.
        """
        while (job := change(old.job)) != old.job:
            if new := self.put_if_unchanged(job, old):
                return new
            current = self.get(job.id)
            if current is None:
                return old
            confirm()
            old = current
        return old

    def add_history(self, job_id: str, at: float, steps: History) -> None:
        (partition, name), body = self.history_item(job_id, at, steps)
        self._table.put(self._table.item(partition, name, **body))

    def history_item(self, job_id: str, at: float, steps: History) -> tuple[Key, Attributes]:
        """These steps as an item for a batch write."""
        partition, prefix = self._history_key(job_id)
        name = f"{prefix}{at:017.6f}#{uuid.uuid4().hex[:6]}"
        return (partition, name), self._codec.body(redact(steps))

    def history(self, job_id: str) -> Iterator[JsonObject]:
        """Every call and hook log line, oldest first."""
        partition, prefix = self._history_key(job_id)
        for item in self._table.query(partition, JobItem.sk.startswith(prefix)):
            yield from self._codec.value(item)

    def drop_some(self) -> int:
        return self._shards.drop_some() or self._history.drop_some()

    def _history_key(self, job_id: str) -> tuple[str, str]:
        return self._history.partitions[shard_of(job_id)], f"{digest(job_id)}#"

    def _stored(self, item: JobItem) -> Stored:
        return Stored(load_job(self._codec.value(item)), item.etag)

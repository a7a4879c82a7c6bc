"""The queue of hook work: deferred methods, and hooks to run after a send."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field

from syncline.base.exactjson import JsonObject
from syncline.base.redaction import redact
from syncline.store.codec import Codec
from syncline.store.models import JobItem
from syncline.store.queue import due_by, due_slot
from syncline.store.serialization import Serializer
from syncline.store.table import Table

_FAILED = "!failed"


@dataclass(frozen=True)
class Task:
    id: str
    point: str
    hooks: list[str]  # those that have not run yet
    method: str = "run"
    arguments: JsonObject = field(default_factory=dict)
    attributes: JsonObject = field(default_factory=dict)  # what the hooks see
    job_id: str | None = None
    attempts: int = 0
    error: str | None = None


_TASK = Serializer(
    Task,
    id="id",
    point="point",
    hooks="hooks",
    method="method",
    arguments="arguments",
    attributes="attributes",
    job_id="job_id",
    attempts="attempts",
    error="error",
)


@dataclass(frozen=True)
class Queued:
    task: Task
    item: JobItem

    @property
    def failed(self) -> bool:
        return self.item.slot == _FAILED


class Tasks:
    def __init__(self, table: Table[JobItem], codec: Codec, strategy: str) -> None:
        self._table, self._codec, self._partition = table, codec, f"task#{strategy}"

    def add(self, task: Task, due: float) -> Queued:
        """Queue a task. It replaces a waiting task with the same id."""
        item = self._item(task, due)
        item.etag = uuid.uuid4().hex
        self._table.put(item)
        return Queued(task, item)

    def requeue(self, old: Queued, task: Task, due: float | None) -> None:
        """Queue a task again, or mark it failed if `due` is None. A newer version is kept."""
        self._table.put_if_unchanged(self._item(task, due), old.item.etag)

    def complete(self, queued: Queued) -> None:
        self._table.delete_unchanged(queued.item)

    def has_due(self, now: float) -> bool:
        return any(self._table.query(self._partition, due_by(now), by_slot=True, limit=1))

    def due(self, now: float) -> list[str]:
        return [item.sk for item in self._table.query(self._partition, due_by(now), by_slot=True)]

    def get(self, task_id: str) -> Queued | None:
        item = self._table.get(self._partition, task_id)
        return self._queued(item) if item else None

    def all(self) -> Iterator[Queued]:
        return map(self._queued, self._table.query(self._partition))

    def counts(self) -> dict[str, int]:
        slots = [item.slot for item in self._table.query(self._partition, by_slot=True)]
        return {"waiting": len(slots) - slots.count(_FAILED), "failed": slots.count(_FAILED)}

    def drop_some(self) -> int:
        keys = [(i.pk, i.sk) for i in self._table.query(self._partition, only=[], limit=1000)]
        self._table.delete_many(keys)
        return len(keys)

    def _item(self, task: Task, due: float | None) -> JobItem:
        slot = _FAILED if due is None else due_slot(due)
        body = self._codec.body(redact(_TASK.dump(task)))
        return self._table.item(self._partition, task.id, slot=slot, **body)

    def _queued(self, item: JobItem) -> Queued:
        return Queued(_TASK.load(self._codec.value(item)), item)

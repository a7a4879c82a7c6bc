"""An index from what jobs wait for to those jobs.

An entry is written before its job and removed after it, so a reader checks it against the job.
"""

from collections.abc import Collection, Iterable

from pynamodb.expressions.condition import Condition

from syncline.base.exactjson import digest
from syncline.domain.waits import Wait
from syncline.store.models import Item, JobItem
from syncline.store.table import Key, Table

# For more names than this, one query over the whole topic is cheaper than one for each name.
_SINGLE_QUERIES = 8
_DROPPED_AT_A_TIME = 1000


class WaitIndex:
    def __init__(self, table: Table[JobItem], strategy: str) -> None:
        self._table, self._partition = table, f"wait#{strategy}"

    def add(self, entries: Iterable[tuple[Wait, str]]) -> None:
        """Each entry is a wait and a job's id."""
        self._table.put_many({self._key(*entry): {} for entry in entries})

    def remove(self, entries: Iterable[tuple[Wait, str]]) -> None:
        self._table.delete_many(self._key(*entry) for entry in entries)

    def all(self, topic: str, limit: int | None = None) -> list[tuple[Wait, str]]:
        """The entries of a topic, sorted by name."""
        return self._entries(topic, Item.sk.startswith(_prefix(topic)), limit)

    def named(self, topic: str, names: Collection[str]) -> list[tuple[Wait, str]]:
        if len(names) > _SINGLE_QUERIES:
            return [entry for entry in self.all(topic) if entry[0].name in names]
        conditions = (Item.sk.startswith(f"{_prefix(topic)}{name}#") for name in sorted(names))
        return [entry for where in conditions for entry in self._entries(topic, where)]

    def up_to(self, last: Wait) -> list[tuple[Wait, str]]:
        """The entries of a topic whose names sort no later than that of `last`."""
        prefix = _prefix(last.topic)
        return self._entries(last.topic, Item.sk.between(prefix, f"{prefix}{last.name}$"))

    def drop_some(self) -> int:
        items = self._table.query(self._partition, limit=_DROPPED_AT_A_TIME)
        keys = [(item.pk, item.sk) for item in items]
        self._table.delete_many(keys)
        return len(keys)

    def _entries(
        self, topic: str, where: Condition, limit: int | None = None
    ) -> list[tuple[Wait, str]]:
        items = self._table.query(self._partition, where, limit=limit)
        keys = (item.sk.split("#", 2) for item in items)
        return [(Wait(topic, name), job_id) for _, name, job_id in keys]

    def _key(self, wait: Wait, job_id: str) -> Key:
        return self._partition, f"{_prefix(wait.topic)}{wait.name}#{job_id}"


def _prefix(topic: str) -> str:
    return f"{digest(topic)[:12]}#"

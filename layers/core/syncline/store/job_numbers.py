"""Finds a strategy's jobs by the numbers that the mirror does not list, such as receipts."""

from collections.abc import Iterable

from syncline.base.exactjson import digest
from syncline.jobs.numbers import JobNumber, NumberKind, search_key
from syncline.store.models import JobItem
from syncline.store.shards import Shards
from syncline.store.table import Attributes, Key, Table

COMPLETE = "."  # no cursor of a walk looks like this


class JobNumbers:
    """Pointers are never removed, so a job is also found by the numbers that it had before."""

    def __init__(self, table: Table[JobItem], strategy: str) -> None:
        self._table, self._shards = table, Shards(table, f"group#{strategy}")

    def items(self, numbers: Iterable[JobNumber]) -> dict[Key, Attributes]:
        """The pointers, as items for a batch write."""
        return {self._key(one.text, one.job_id): {"text": one.kind.value} for one in numbers}

    def add(self, numbers: Iterable[JobNumber]) -> None:
        self._table.put_many(self.items(numbers))

    def find(self, number: str, limit: int) -> dict[str, NumberKind]:
        """The ids of the jobs that have or had this number."""
        partition, prefix = self._key(number, "")
        items = self._table.query(partition, JobItem.sk.startswith(prefix), limit=limit)
        return {item.sk.removeprefix(prefix): NumberKind(item.text) for item in items}

    def indexed_until(self, number_path: str | None) -> str | None:
        """How far the jobs from before this index are in it: a cursor, `COMPLETE` or None."""
        item = self._table.get(*self._marker(number_path))
        return item.text if item else None

    def mark_indexed(self, number_path: str | None, cursor: str = COMPLETE) -> None:
        self._table.put_many({self._marker(number_path): {"text": cursor}})

    def _marker(self, number_path: str | None) -> Key:
        return self._shards.key(digest(["numbers indexed", number_path]))

    def _key(self, number: str, job_id: str) -> Key:
        return self._shards.member_key(digest(["jobs numbered", search_key(number)]), job_id)

"""Sets of ids under a name. They only grow, so a reader checks each member against the mirror."""

from collections.abc import Iterable

from syncline.base.exactjson import digest
from syncline.store.models import JobItem
from syncline.store.shards import Shards, shard_of
from syncline.store.table import Key, Table


class Groups:
    def __init__(self, table: Table[JobItem], strategy: str) -> None:
        self._table = table
        self._shards = Shards(table, f"group#{strategy}")

    def add(self, kind: str, memberships: Iterable[tuple[str, str]]) -> None:
        """Each membership is a group's name and a member."""
        keys = [self._key(kind, group, member) for group, member in memberships]
        known = self._table.get_many(keys)
        self._table.put_many({key: {} for key in keys if key not in known})

    def members(self, kind: str, group: str) -> list[str]:
        partition, prefix = self._key(kind, group, "")
        items = self._table.query(partition, JobItem.sk.startswith(prefix))
        return [item.sk.removeprefix(prefix) for item in items]

    def drop_some(self) -> int:
        return self._shards.drop_some()

    def _key(self, kind: str, group: str, member: str) -> Key:
        name = digest([kind, group])
        return self._shards.partitions[shard_of(name)], f"{name}#{member}"

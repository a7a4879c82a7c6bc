"""Stores named sets of ids, and which gathered document each row belongs to."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from syncline.base.exactjson import Json, digest, loads, serialize
from syncline.store.models import JobItem
from syncline.store.shards import Shards
from syncline.store.table import Attributes, Key, Table

_ROWS, _GROUP = "rows of", "group of"
# Stored format 1 kept a set of groups for each row, which cannot be read in batches.
_FORMAT_1_GROUPS = "groups of"


class Member(NamedTuple):
    """A row of a gathered document. Stored format 1 left all of these at their defaults."""

    fingerprint: str = ""  # of the record when it was noted
    entry: int = 0  # the journal entry of its last change
    changed_at: int = 0
    left: bool = False  # it has moved to another group


class Groups:
    """Sets only grow, so a reader checks each member against the mirror."""

    def __init__(self, table: Table[JobItem], strategy: str) -> None:
        self._table = table
        self._shards = Shards(table, f"group#{strategy}")

    def add(self, kind: str, memberships: Iterable[tuple[str, str]]) -> None:
        """Each membership is a set's name and a member."""
        self._table.put_many({self._key(kind, name, member): {} for name, member in memberships})

    def members(self, kind: str, name: str) -> list[str]:
        return list(self._items(kind, name))

    def rows(self, group: str) -> dict[str, Member]:
        """Every row that is in this group, or once was."""
        items = self._items(_ROWS, group)
        return {row: Member(*loads(item.text or "[]")) for row, item in items.items()}

    def row(self, group: str, row: str) -> Member | None:
        item = self._table.get(*self._key(_ROWS, group, row))
        return Member(*loads(item.text or "[]")) if item else None

    def has_rows(self, group: str) -> bool:
        return bool(self._items(_ROWS, group, limit=1))

    def put_rows(self, rows: Mapping[tuple[str, str], Member]) -> None:
        """Each key is a group and a row."""
        self._table.put_many({self._key(_ROWS, *key): _body(row) for key, row in rows.items()})

    def groups_of(self, rows: Iterable[str]) -> dict[str, tuple[str, str]]:
        """For each row that was noted, its group and its fingerprint at that time."""
        keys = {self._key(_GROUP, row, ""): row for row in rows}
        items = self._table.get_many(keys)
        return {keys[key]: tuple(loads(item.text)) for key, item in items.items()}

    def put_groups_of(self, rows: Mapping[str, tuple[str, str]]) -> None:
        self._table.put_many({self._key(_GROUP, row, ""): _body(of) for row, of in rows.items()})

    def format_1_groups_of(self, row: str) -> list[str]:
        return self.members(_FORMAT_1_GROUPS, row)

    def drop_some(self) -> int:
        return self._shards.drop_some()

    def _items(self, kind: str, name: str, limit: int | None = None) -> dict[str, JobItem]:
        partition, prefix = self._key(kind, name, "")
        items = self._table.query(partition, JobItem.sk.startswith(prefix), limit=limit)
        return {item.sk.removeprefix(prefix): item for item in items}

    def _key(self, kind: str, name: str, member: str) -> Key:
        return self._shards.member_key(digest([kind, name]), member)


def _body(value: Json) -> Attributes:
    return {"text": serialize(list(value)).decode()}

"""A collection spread over a fixed number of partitions, and paging through all of them."""

import base64
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Generic

from syncline.base.errors import UsageError
from syncline.base.limits import ID_BYTES
from syncline.store.models import Item
from syncline.store.table import Key, M, Table

# Part of the stored format. One partition takes at most 1,000 write units a second.
SHARDS = 8


class InvalidCursorError(UsageError):
    """A cursor that this list or feed did not return."""


def shard_of(name: str) -> int:
    return zlib.crc32(name.encode()) % SHARDS


def can_be_id(text: str) -> bool:
    return 0 < len(text.encode()) <= ID_BYTES


def cursor_after(name: str) -> str:
    """The cursor that continues after the item with this sort key."""
    return base64.urlsafe_b64encode(f"{shard_of(name)}{name}".encode()).decode().rstrip("=")


def name_at(cursor: str) -> str:
    """The sort key after which this cursor continues."""
    try:
        name = base64.urlsafe_b64decode(cursor + "==").decode()[1:]
    except ValueError:
        name = ""
    if not can_be_id(name) or cursor_after(name) != cursor:
        raise InvalidCursorError(
            "This list did not return that cursor. Start again without a cursor."
        )
    return name


@dataclass(frozen=True)
class Shards(Generic[M]):
    table: Table[M]
    prefix: str

    @property
    def partitions(self) -> list[str]:
        return [f"{self.prefix}#{shard}" for shard in range(SHARDS)]

    def key(self, name: str) -> Key:
        return f"{self.prefix}#{shard_of(name)}", name

    def member_key(self, name: str, member: str) -> Key:
        """The key of a member of a named set. An empty `member` gives the prefix of them all."""
        return f"{self.prefix}#{shard_of(name)}", f"{name}#{member}"

    def walk(
        self, cursor: str | None = None, only: Sequence[str] | None = None, limit: int | None = None
    ) -> Iterator[M]:
        after = name_at(cursor) if cursor else None
        first = shard_of(after) if after else 0
        for partition in self.partitions[first:]:
            where = Item.sk > after if after else None
            for item in self.table.query(partition, where, only=only, limit=limit):
                yield item
                limit = limit and limit - 1
            if limit == 0:
                return
            after = None

    def starting_with(self, prefix: str, limit: int, only: Sequence[str] | None = None) -> list[M]:
        """Up to `limit` items whose names have this prefix, with one query for each shard."""
        where = Item.sk.startswith(prefix)
        found = (self.table.query(pk, where, only=only, limit=limit) for pk in self.partitions)
        return list(islice(chain.from_iterable(found), limit)) if can_be_id(prefix) else []

    def drop_some(self, most: int = 1000) -> int:
        """Delete up to `most` items. Returns how many were deleted."""
        keys = [(item.pk, item.sk) for item in self.walk(only=[], limit=most)]
        self.table.delete_many(keys)
        return len(keys)

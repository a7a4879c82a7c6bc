"""A mirror's journal: lists of changed record ids, in entries numbered without gaps."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from syncline.store.codec import Codec
from syncline.store.models import Item
from syncline.store.shards import InvalidCursorError
from syncline.store.table import Table

START = "0-0"


@dataclass(frozen=True)
class Entry:
    number: int
    ids: list[str]


class Journal:
    def __init__(self, table: Table[Any], codec: Codec, strategy: str) -> None:
        self._table, self._codec, self._partition = table, codec, f"journal#{strategy}"
        self._last: int | None = None

    def append(self, ids: Sequence[str]) -> int:
        body = self._codec.body(list(ids))
        number = (self._newest() if self._last is None else self._last) + 1
        while not self._table.put_if_unchanged(
            self._table.item(self._partition, _sk(number), **body), None
        ):
            number = self._newest() + 1
        self._last = number
        return number

    def is_empty(self) -> bool:
        return self._newest() == 0

    def after(self, number: int, limit: int | None = None) -> Iterator[Entry]:
        for item in self._table.query(self._partition, Item.sk > _sk(number), limit=limit):
            yield Entry(int(item.sk), self._codec.value(item))

    def ids_after(self, cursor: str, limit: int) -> list[tuple[str, str]]:
        """Up to `limit` ids, each with the cursor that continues after it."""
        match = re.fullmatch(r"([0-9]{1,12})-([0-9]{1,6})", cursor)
        number, taken = map(int, match.groups()) if match else (-1, 0)
        found: list[tuple[str, str]] = []
        known = cursor == START
        # Read few entries at a time, since one may hold all the ids that are needed.
        last = max(number - 1, 0)
        while match and len(found) < limit and (entries := list(self.after(last, 20))):
            for entry in entries:
                skip = taken if entry.number == number else 0
                known = known or 0 < skip <= len(entry.ids)
                positions = enumerate(entry.ids[skip:], skip + 1)
                found += [(name, f"{entry.number}-{at}") for at, name in positions]
            last = entries[-1].number
        if not known:
            raise InvalidCursorError(
                "This feed did not return that cursor. Start again without a cursor."
            )
        return found[:limit]

    def _newest(self) -> int:
        items = self._table.query(self._partition, backwards=True, limit=1, only=[])
        return next((int(item.sk) for item in items), 0)


def _sk(number: int) -> str:
    return f"{number:012d}"

"""The stored list of records that each pull reads again by id.

It holds the records for which `refresh_while` is true, also those that `where` keeps out of the
mirror, and listed rows whose record was not found. An entry is added before its record is stored,
and removed after it, so a kill can only leave an entry too many.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from syncline.base.errors import TemplateError
from syncline.base.exactjson import Json, JsonObject
from syncline.connectors.base import SupportsDetail
from syncline.domain.records import Record
from syncline.store.state import States
from syncline.templating import Renderer

_TRIES = 3  # A list may show a new row a little before its record can be read.


@dataclass
class Rereads:
    states: States
    strategy: str
    condition: str | None
    renderer: Renderer
    completer: SupportsDetail
    _closed: set[str] = field(default_factory=set)

    @cached_property
    def entries(self) -> dict[str, JsonObject]:
        """By id: the `row` to ask with, the record's `since`, and the `tries` left if not found."""
        return self.states.rereads(self.strategy)

    def see(self, records: Iterable[Record]) -> None:
        """Call this before the records are stored, and `drop_closed` after it."""
        added = {}
        for record in records:
            name = record.head.id
            if not self._is_open(record.data):
                self.close(name)
            elif name not in self.entries or "tries" in self.entries[name]:
                row = self.completer.reference(record.data)
                added[name] = {"row": row, "since": record.head.since}
        self._add(added)

    def add_not_found(self, rows: Mapping[str, Json], since: int) -> None:
        new = {name: row for name, row in rows.items() if name not in self.entries}
        refer = self.completer.reference
        self._add({n: {"row": refer(r), "since": since, "tries": _TRIES} for n, r in new.items()})

    def count_try(self, name: str) -> None:
        entry = self.entries[name]
        if (tries := entry.get("tries", _TRIES) - 1) > 0:
            self._add({name: entry | {"tries": tries}})
        else:
            self.close(name)

    def close(self, name: str) -> None:
        if name in self.entries:
            self._closed.add(name)

    def drop_closed(self) -> None:
        self.states.drop_rereads(self.strategy, self._closed)
        while self._closed:
            del self.entries[self._closed.pop()]

    def _add(self, entries: dict[str, JsonObject]) -> None:
        self.states.add_rereads(self.strategy, entries)
        self.entries.update(entries)

    def _is_open(self, record: Json) -> bool:
        try:
            return self.renderer.holds(self.condition or False, record=record)
        except TemplateError:  # It lacks the field so far. Reading it again loses nothing.
            return True

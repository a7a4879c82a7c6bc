"""What a connection shares between invocations: its encrypted tokens, and its time for calls."""

from syncline.base.clock import Clock
from syncline.store.models import StateItem
from syncline.store.table import Table

_PACE_KEPT = 86400


class Connections:
    def __init__(self, table: Table[StateItem], clock: Clock) -> None:
        self._table, self._clock = table, clock
        # The last reservation made here, which is usually still the last one of all.
        self._reserved: dict[str, tuple[float, str | None]] = {}

    def load_login(self, key: str) -> tuple[str | None, str | None]:
        item = self._table.get(f"connection#{key}", "login")
        return (item.text, item.etag) if item else (None, None)

    def save_login(
        self, key: str, text: str, expires: float | None, etag: str | None
    ) -> str | None:
        until = None if expires is None else int(expires)
        item = self._table.item(f"connection#{key}", "login", text=text, expires=until)
        return item.etag if self._table.put_if_unchanged(item, etag) else None

    def delete_plain_tokens(self, keys: list[str]) -> None:
        """Replace them with empty, expired items. Not every function's role may delete here."""
        stored = self._table.get_many([(f"connection#{key}", "token") for key in keys], only=[])
        for key in stored:
            self._table.put(self._table.item(*key, expires=int(self._clock.now())))

    def reserve(self, key: str, seconds: float) -> float:
        free, etag = self._reserved.get(key) or self._next_free(key)
        while True:
            start = max(free, self._clock.now())
            end = start + seconds
            expires = int(end) + _PACE_KEPT
            item = self._table.item(f"connection#{key}", "pace", text=repr(end), expires=expires)
            if self._table.put_if_unchanged(item, etag):
                self._reserved[key] = end, item.etag
                return start
            free, etag = self._next_free(key)

    def _next_free(self, key: str) -> tuple[float, str | None]:
        item = self._table.get(f"connection#{key}", "pace")
        return (float(item.text), item.etag) if item else (0, None)

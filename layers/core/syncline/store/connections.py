"""What a connection shares between invocations: its tokens, and its time for calls."""

from syncline.base.clock import Clock
from syncline.store.table import Table

_PACE_KEPT = 86400


class Connections:
    def __init__(self, table: Table, clock: Clock) -> None:
        self._table, self._clock = table, clock
        # The last reservation made here, which is usually still the last one of all.
        self._reserved: dict[str, tuple[float, str | None]] = {}

    def token(self, key: str) -> str | None:
        item = self._table.get(f"connection#{key}", "token")
        return item.text if item and item.expires > self._clock.now() else None

    def save_token(self, key: str, token: str, expires: float) -> None:
        item = self._table.item(f"connection#{key}", "token", text=token, expires=int(expires))
        self._table.put(item)

    def reserve(self, key: str, seconds: float) -> float:
        free, stamp = self._reserved.get(key) or self._next_free(key)
        while True:
            start = max(free, self._clock.now())
            end = start + seconds
            expires = int(end) + _PACE_KEPT
            item = self._table.item(f"connection#{key}", "pace", text=repr(end), expires=expires)
            if self._table.put_if_unchanged(item, stamp):
                self._reserved[key] = end, item.stamp
                return start
            free, stamp = self._next_free(key)

    def _next_free(self, key: str) -> tuple[float, str | None]:
        item = self._table.get(f"connection#{key}", "pace")
        return (float(item.text), item.stamp) if item else (0, None)

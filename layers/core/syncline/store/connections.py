"""What a connection shares between invocations: its encrypted tokens, and its time for calls."""

from pynamodb.expressions.condition import Condition
from pynamodb.expressions.update import Action

from syncline.base.clock import Clock
from syncline.store.models import StateItem
from syncline.store.table import Table

_PACE_KEPT = 86400
_MICROSECONDS = 1_000_000


class Connections:
    def __init__(self, table: Table[StateItem], clock: Clock) -> None:
        self._table, self._clock = table, clock
        self._reserved_until: dict[str, float] = {}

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
        """Reserve the next free `seconds` for calls, and return when they begin.

        DynamoDB adds them to the end itself, so runs that start together need not compete.
        """
        item_key, free_at = (f"connection#{key}", "pace"), StateItem.free_at
        length = round(seconds * _MICROSECONDS)
        is_busy = self._reserved_until.get(key, 0) > self._clock.now()  # a guess, to save a write
        while True:
            now = round(self._clock.now() * _MICROSECONDS)
            change: Action
            condition: Condition
            if is_busy:
                change, condition = free_at.add(length), free_at >= now
            else:
                change = free_at.set(now + length)
                condition = free_at.does_not_exist() | (free_at < now)
            keep = StateItem.expires.set(now // _MICROSECONDS + _PACE_KEPT)
            if item := self._table.update_if(item_key, [change, keep], condition):
                self._reserved_until[key] = item.free_at / _MICROSECONDS
                return (item.free_at - length) / _MICROSECONDS
            is_busy = not is_busy

"""Opens a connector outside a run, with no AWS."""

import math
import threading

from syncline.base.clock import Clock, Deadline
from syncline.base.logs import Log
from syncline.connectors.base import ConnectorContext, SharedState


class MemoryState:
    """Keeps in memory what a connection shares between invocations."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._logins: dict[str, str] = {}
        self._free: dict[str, float] = {}
        self._lock = threading.Lock()

    def load_login(self, key: str) -> tuple[str | None, str | None]:
        text = self._logins.get(key)
        return text, text  # Each encrypted text is different, so it can be its own etag.

    def save_login(
        self, key: str, text: str, expires: float | None, etag: str | None
    ) -> str | None:
        with self._lock:
            if self._logins.get(key) != etag:
                return None
            self._logins[key] = text
            return text

    def delete_plain_tokens(self, keys: list[str]) -> None:
        pass

    def reserve(self, key: str, seconds: float) -> float:
        with self._lock:
            start = max(self._free.get(key, 0), self._clock.now())
            self._free[key] = start + seconds
            return start


def memory_context(
    clock: Clock, shared: SharedState | None = None, seconds: float = math.inf
) -> ConnectorContext:
    """Return the context of a run that has `seconds` left."""
    deadline = Deadline(clock, clock.now() + seconds)
    return ConnectorContext(deadline, shared or MemoryState(clock), Log())

"""Collects items that need no condition, and writes them in batches."""

import threading
from contextlib import suppress

from syncline.base.clock import Clock
from syncline.base.errors import SynclineError
from syncline.store.models import JobItem
from syncline.store.table import Attributes, Key, Table

_FULL = 22  # just under one BatchWriteItem, since a delivery adds up to four items
_LONGEST_WAIT = 5


class WriteBuffer:
    """Safe across threads. Use it in a `with` block, whose end writes what is left."""

    def __init__(self, table: Table[JobItem], clock: Clock) -> None:
        self._table, self._clock = table, clock
        self._items: dict[Key, Attributes] = {}
        self._oldest = 0.0
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        # If the block failed, its error is the one to report.
        with suppress(*([SynclineError] if error_type else [])):
            self.flush()

    def add(self, key: Key, attributes: Attributes) -> None:
        with self._lock:
            if not self._items:
                self._oldest = self._clock.now()
            self._items[key] = attributes

    def flush_if_due(self) -> None:
        if len(self._items) >= _FULL or self._clock.now() - self._oldest >= _LONGEST_WAIT:
            self.flush()

    def flush(self) -> None:
        with self._lock:
            self._table.put_many(self._items)
            self._items = {}

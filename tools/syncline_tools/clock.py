"""A clock for tests and the demo, in which waiting takes no time."""

import threading

from syncline.base.clock import Clock


class ManualClock(Clock):
    """Stands still until somebody sleeps or advances it. Starts at 2026-03-02 10:00 in Shanghai."""

    def __init__(self, start: float = 1_772_416_800) -> None:
        self._now = float(start)
        self._lock = threading.Lock()

    def now(self) -> float:
        return self._now

    def sleep(self, seconds: float) -> None:
        self.advance(max(seconds, 0))

    def advance(self, seconds: float) -> None:
        with self._lock:
            self._now += seconds

"""Limits the rate of one connection's calls, across threads and invocations."""

import math
import threading

from syncline.base.errors import ThrottledError
from syncline.connectors.base import ConnectorContext

LONGEST_HOLD = 65.0
# Calls are planned a little over 1/rate apart, since the network may bring two closer together.
_PLANNED = 1.05
# A call that starts late may use only part of that margin.
_CLOSEST = 1.02
_LONGEST_BLOCK = 1.0
_ROUNDING = 0.002


class RateLimiter:
    """Lets threads through one at a time, inside blocks of time reserved for this invocation."""

    def __init__(self, name: str, key: str, rate: float | None, context: ConnectorContext) -> None:
        self._name = name
        self._key = key
        self._gap = 1 / rate if rate else 0
        self._context = context
        self._queue = threading.Lock()
        self._holding = threading.Lock()
        self._held_until = -math.inf
        self._next_call = -math.inf
        self._block_end = -math.inf
        self._block_calls = 1
        self._round_trip = 0.05

    def hold(self, seconds: float) -> None:
        """Make every thread wait this long."""
        with self._holding:
            self._held_until = max(self._held_until, self._now() + seconds)

    def wait(self) -> None:
        """Return when a call may start.

        Raises `ThrottledError` or `DeadlineExceededError` if that is too late.
        """
        with self._queue:
            while True:
                self._wait_for_hold()
                if not self._gap:
                    return
                planned = self._sleep_until_slot()
                now = self._now()
                if now >= self._held_until and now + self._gap <= self._block_end:
                    self._next_call = max(
                        planned + self._gap * _PLANNED, now + self._gap * _CLOSEST
                    )
                    return

    def _now(self) -> float:
        return self._context.deadline.clock.now()

    def _wait_for_hold(self) -> None:
        while (wait := self._held_until - self._now()) > 0:
            if wait >= min(LONGEST_HOLD, self._context.deadline.left()):
                raise ThrottledError(
                    f"{self._name} asked for no more calls for {wait:.0f} s. A later run "
                    "continues; if this is frequent, lower the connection's `rate`.",
                    wait,
                )
            self._context.deadline.sleep(wait)

    def _sleep_until_slot(self) -> float:
        while (slot := max(self._next_call, self._now())) + self._gap * _CLOSEST > self._block_end:
            self._context.deadline.check()
            self._reserve()
        self._context.deadline.sleep(slot - self._now())
        return slot

    def _reserve(self) -> None:
        """Reserve the next block. Blocks start small and double while they are in use."""
        step = self._gap * _PLANNED
        asked = self._now()
        in_use = asked <= self._block_end + _LONGEST_BLOCK
        most = math.ceil(_LONGEST_BLOCK / step)
        self._block_calls = min(self._block_calls * 2, most) if in_use else 1
        # A block that starts at once has partly passed by the time its reservation is answered.
        seconds = step * self._block_calls + (self._round_trip if asked > self._block_end else 0)
        start = self._context.shared.reserve(self._key, seconds)
        self._round_trip = self._now() - asked
        if start > self._block_end + _ROUNDING:
            self._next_call = max(self._next_call, start)
        self._block_end = start + seconds

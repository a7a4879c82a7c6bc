"""The clock, which is always passed in, and the deadline of a run."""

import math
import time
from dataclasses import dataclass

from syncline.base.errors import DeadlineExceededError


class Clock:
    """Real time, in epoch seconds. Tests and the demo pass a subclass."""

    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(max(seconds, 0))


@dataclass(frozen=True)
class Deadline:
    """The time at which a run must stop working, so that it can still save its checkpoint."""

    clock: Clock
    at: float = math.inf

    def left(self) -> float:
        return self.at - self.clock.now()

    def check(self, needed: float = 0) -> None:
        if self.left() <= needed:
            raise DeadlineExceededError("The run is out of time; the next one goes on from here.")

    def sleep(self, seconds: float) -> None:
        self.check(seconds)
        if seconds > 0:
            self.clock.sleep(seconds)

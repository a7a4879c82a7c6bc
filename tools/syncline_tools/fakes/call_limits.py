"""Counts a fake's calls against a vendor's limit."""

from collections import deque
from dataclasses import dataclass, field


@dataclass
class CallLimit:
    """At most `calls` in any `seconds`. None is no limit."""

    calls: int | None
    seconds: float
    _times: deque[float] = field(default_factory=deque)

    def refuses(self, at: float) -> bool:
        """Count a call, unless it is over the limit."""
        while self._times and self._times[0] <= at - self.seconds:
            self._times.popleft()
        if self.calls is not None and len(self._times) >= self.calls:
            return True
        self._times.append(at)
        return False

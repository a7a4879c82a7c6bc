"""Reads a strategy's progress when it is first needed, and keeps that view."""

from collections.abc import Iterable

from syncline.domain.progress import Progress
from syncline.store.state import States


class ProgressCache(dict[str, Progress]):
    def __init__(self, states: States) -> None:
        super().__init__()
        self._states = states

    def __missing__(self, strategy: str) -> Progress:
        self.load([strategy])
        return self[strategy]

    def load(self, strategies: Iterable[str]) -> None:
        """Read all of these that are not here yet, in one call."""
        self.update(self._states.progress_of(sorted(set(strategies) - self.keys())))

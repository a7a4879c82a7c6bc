"""A stage's state, and the lease that lets one run at a time change it."""

import copy
import dataclasses
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Generic, TypeVar

from syncline.base.clock import Clock
from syncline.base.errors import SynclineError
from syncline.domain.progress import Leased

S = TypeVar("S", bound=Leased)

TERM = 60
RENEW_AFTER = 15
POLL_SECONDS = 5  # how often the heartbeat checks whether a renewal is due


class LeaseBusyError(SynclineError):
    """Another run holds the lease."""

    exit_status = 0


class LeaseLostError(SynclineError):
    """The lease expired or was unlocked, and this run must stop."""


class Lease(Generic[S]):
    """A stage's state, held by one run and renewed in the background.

    `write` stores the state and returns its new etag, or None if another run changed it.
    """

    def __init__(
        self,
        state: S,
        etag: str | None,
        write: Callable[[S, str | None], str | None],
        clock: Clock,
    ) -> None:
        self.state = state
        self.inherited = state.open  # the last holder died
        self._etag, self._write, self._clock = etag, write, clock
        self._saved = copy.deepcopy(state)
        self._lock = threading.RLock()

    def save(self) -> None:
        """Store the state as it is now, and renew the lease."""
        with self._lock:
            self._store(copy.deepcopy(self.state))

    def keep(self) -> None:
        """Renew the lease if that is due, without storing unsaved changes."""
        with self._lock:
            # Repeat if the renewal itself was slow.
            while self._saved.held_until - self._clock.now() < TERM - RENEW_AFTER:
                self.renew()

    def renew(self) -> None:
        with self._lock:
            self._store(self._saved)

    @contextmanager
    def held(self, *, recovers: bool = True) -> Iterator["Lease[S]"]:
        """Unless it `recovers` from a holder that died, the next holder inherits the lease too."""
        stays_open = self.inherited and not recovers
        self.state.open = True
        try:
            self.save()
        except LeaseLostError:
            raise LeaseBusyError("Another run took the lease first.") from None
        ended = threading.Event()
        heartbeat = threading.Thread(target=self._beat, args=(ended,), daemon=True)
        heartbeat.start()
        try:
            yield self
        except BaseException:
            ended.set()
            with suppress(SynclineError):  # Report the first error, not this one.
                self._release(heartbeat, stays_open)
            raise
        ended.set()
        self._release(heartbeat, stays_open)

    def _release(self, heartbeat: threading.Thread, stays_open: bool) -> None:
        heartbeat.join()
        self.state.open = stays_open
        with self._lock:
            self._store(copy.deepcopy(self.state), is_last=True)

    def _beat(self, ended: threading.Event) -> None:
        while not ended.wait(POLL_SECONDS):
            with suppress(SynclineError):  # The run meets the same error at its next step.
                self.keep()

    def _store(self, state: S, *, is_last: bool = False) -> None:
        until = int(self._clock.now()) + TERM if state.open and not is_last else 0
        etag = self._write(dataclasses.replace(state, held_until=until), self._etag)
        if etag is None:
            self._saved.held_until = 0
            raise LeaseLostError(
                "This run lost its lease, to `unlock` or to another run, and has stopped. "
                "Nothing is lost."
            )
        state.held_until = until
        self._etag, self._saved = etag, state

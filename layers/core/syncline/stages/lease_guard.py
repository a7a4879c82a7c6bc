"""A run may wait long, or freeze, between deciding on a call and making it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from syncline.base.clock import Deadline
from syncline.store.leases import Lease


@dataclass(frozen=True)
class LeaseGuard(Deadline):
    """A deadline that also asks whether the run may still act.

    `check` is the last step before every call to a system, after the pacing and the login.
    """

    _leases: list[Lease[Any]] = field(default_factory=list)
    _thread: threading.local = field(default_factory=threading.local)

    def check(self, needed: float = 0) -> None:
        for lease in self._leases:
            lease.keep()
        if last_look := getattr(self._thread, "last_look", None):
            last_look()
        super().check(needed)

    def confirm(self) -> None:
        """Raises `LeaseLostError` unless the store itself shows that no other run has taken
        over.
        """
        for lease in self._leases:
            lease.renew()

    @contextmanager
    def under(self, lease: Lease[Any]) -> Iterator[None]:
        self._leases.append(lease)
        try:
            yield
        finally:
            self._leases.remove(lease)

    @contextmanager
    def before_each_call(self, last_look: Callable[[], None]) -> Iterator[None]:
        """For the calls of this thread alone."""
        self._thread.last_look = last_look
        try:
            yield
        finally:
            self._thread.last_look = None

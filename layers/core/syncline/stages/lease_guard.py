"""Renews a run's leases before each call to a system, and stops a run that has lost one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from syncline.base.clock import Deadline
from syncline.store.leases import Lease


@dataclass(frozen=True)
class LeaseGuard(Deadline):
    """A deadline whose `check` also keeps the run's leases.

    A run may wait or freeze between deciding on a call and making it. So `check` is the last step
    before every call, after the rate limit and the login.
    """

    _leases: list[Lease[Any]] = field(default_factory=list)

    def check(self, needed: float = 0) -> None:
        for lease in self._leases:
            lease.keep()
        super().check(needed)

    def confirm(self) -> None:
        """Ask the store whether the leases are still ours. Raises `LeaseLostError` if not."""
        for lease in self._leases:
            lease.renew()

    @contextmanager
    def under(self, lease: Lease[Any]) -> Iterator[None]:
        """Guard this lease until the block ends."""
        self._leases.append(lease)
        try:
            yield
        finally:
            self._leases.remove(lease)

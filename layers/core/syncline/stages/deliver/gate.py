"""Decides whether a run may call its target now, and limits the calls to `concurrency`."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from syncline.base.exactjson import JsonObject
from syncline.base.redaction import redact
from syncline.domain.progress import Control, DeliverState
from syncline.stages.run import HeldError, RunContext
from syncline.store.leases import Lease
from syncline.store.state import States


class GateClosedError(Exception):
    """The run is ending, so this job stays as it is."""


class SendGate:
    """Shared by the workers of one run."""

    def __init__(
        self,
        run: RunContext,
        lease: Lease[DeliverState],
        states: States,
        binding: JsonObject,
        concurrency: int,
    ) -> None:
        self._run, self._lease, self._states, self._binding = run, lease, states, binding
        self._calls = threading.Semaphore(concurrency)
        self._lock = threading.Lock()
        self.seconds_for_a_mark = 0.05  # raised for a slow store, so that few marks need renewing
        self.closed_by: BaseException | None = None

    @contextmanager
    def enter(self) -> Iterator[None]:
        """Held while the target is called. The bookkeeping after a call is done outside it."""
        with self._calls:
            if self.closed_by:
                raise GateClosedError
            self._run.deadline.check()
            yield

    def check_may_write(self) -> None:
        """Raises if the lease is lost. The first write also binds the strategy to its target."""
        self._lease.keep()
        with self._lock:
            if self._lease.state.target is None:
                self._lease.state.target = self._binding
                self._lease.save()

    def close(self, error: BaseException) -> None:
        """Let no more calls through. The run ends with the first such error."""
        self.closed_by = self.closed_by or error

    def pause_strategy(self, reason: str) -> None:
        def pause(control: Control) -> None:
            control.paused, control.halted = redact(reason), True

        name = self._run.strategy.name
        self.closed_by = HeldError(f"{name} is paused: {reason}")
        self._states.control(name, pause)

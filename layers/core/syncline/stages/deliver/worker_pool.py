"""The workers that take due jobs to the target, up to `concurrency` at once."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from syncline.base.errors import ThrottledError, TransientError
from syncline.base.redaction import redact
from syncline.domain.progress import Control, DeliverState
from syncline.jobs.model import ACTIVE, Job, State
from syncline.stages.binding import target_binding
from syncline.stages.deliver.delivery import Delivery, DeliveryContext
from syncline.stages.deliver.handling import handle
from syncline.stages.deliver.ownership import Ownership
from syncline.stages.deliver.update_guard import releasable_jobs
from syncline.stages.document_keys import DocumentKeys
from syncline.stages.run import HeldError, Run
from syncline.store.jobs import Stored
from syncline.store.leases import Lease

# So many jobs in a row that cannot get through mean that the target is down.
_OUTAGES_IN_A_ROW = 8
_LONGEST_THROTTLE_WAIT = 30


class _Stop(Exception):
    """The run is ending, so this job stays as it is."""


class WorkerPool:
    def __init__(self, run: Run, lease: Lease[DeliverState]) -> None:
        self._run, self._lease, self._state, self._spec = run, lease, lease.state, run.target_spec
        rate = run.runtime.project.connection(self._spec.connection, run.runtime.secrets).rate
        naming = DocumentKeys(run)
        self._desk = DeliveryContext(
            run,
            run.store.jobs(run.name),
            naming,
            Ownership(run, naming),
            self._before_write,
            self._halt,
            self._spec.concurrency / rate if rate else 0,
        )
        run.target  # noqa: B018 (made before the workers share it)
        self._turns = threading.Semaphore(self._spec.concurrency)
        self._lock = threading.Lock()
        self._waiting: deque[str] = deque()
        self._in_hand: deque[Stored] = deque()
        self._fetching = threading.Lock()
        self._tried: set[str] = set()
        self._stop: BaseException | None = None
        self._outages = self._through = 0

    def carry_on(self) -> None:
        # Twice as many workers as turns, so that one job's bookkeeping overlaps another's call.
        workers = 2 * self._spec.concurrency if self._run.runtime.parallel else 1
        while self._stop is None and (due := releasable_jobs(self._run, self._lease, self._tried)):
            if not self._tried and self._state.target is None and self._run.target.may_halt:
                del due[1:]  # The first document of all shows whether any more may follow.
            self._tried.update(due)
            self._waiting.extend(due)
            with self._run.executor(workers) as pool:
                try:
                    for worker in [pool.submit(self._work) for _ in range(min(workers, len(due)))]:
                        worker.result()
                except BaseException as error:
                    self._stop = error
                    raise
        if self._outages or self._through:
            self._state.slowdown = 0 if self._through else self._state.slowdown + 1
        if self._stop:
            raise self._stop

    def _work(self) -> None:
        try:
            while stored := self._next():
                self._deliver(stored)
        except _Stop:
            pass
        except BaseException as error:
            self._stop = self._stop or error
            if not isinstance(error, Exception):
                raise

    def _next(self) -> Stored | None:
        """Jobs are read together, but only one for each turn, so that none grows stale."""
        with self._fetching:
            while self._waiting and not self._in_hand and self._stop is None:
                count = min(self._spec.concurrency, len(self._waiting))
                ids = [self._waiting.popleft() for _ in range(count)]
                found = self._desk.jobs.get_many(ids)
                stored = (found[job_id] for job_id in ids if job_id in found)
                self._in_hand.extend(one for one in stored if one.job.state in ACTIVE)
            return self._in_hand.popleft() if self._in_hand and self._stop is None else None

    def _deliver(self, stored: Stored) -> None:
        delivery = Delivery(self._desk, stored)
        try:
            handle(delivery, self._turn)
        except TransientError as error:
            self._met_outage(delivery.job, error)
        except Exception:
            self._state.rounds += 1  # A change that seemed to fail may have been stored.
            raise
        else:
            self._count(delivery.job)
        finally:
            self._state.rounds += delivery.job.is_delivered and delivery.job != stored.job

    def _met_outage(self, job: Job, error: TransientError) -> None:
        with self._lock:
            self._outages += 1
            outages = self._outages
        # Calls that were in flight together all meet the same outage.
        if outages >= _OUTAGES_IN_A_ROW + self._spec.concurrency:
            raise TransientError(f"{error} The jobs wait, and use up no attempts.")
        if isinstance(error, ThrottledError):
            wait = error.retry_after or min(0.25 * 2**outages, 4)
            if wait > _LONGEST_THROTTLE_WAIT:
                raise error
            self._run.deadline.sleep(wait)
            self._waiting.append(job.id)
        else:
            self._run.log.warning(str(error), record=job.id, number=job.number)
            self._run.report.faults.append(f"Job {job.number or job.id} waits: {error}")

    def _count(self, job: Job) -> None:
        run = self._run
        with self._lock:
            self._outages = 0
            self._through += 1
            run.report.counts[job.state] += 1
            run.advance(self._through, len(self._tried))
        if job.state in (State.RETRY, State.FAILED, State.UNKNOWN):
            run.log.warning(f"{job.state}: {job.error}", record=job.id, number=job.number)
            run.report.faults.append(f"Job {job.number or job.id} ({job.state}): {job.error}")
        else:
            run.log.info(job.state, record=job.id, number=job.number, receipt=job.receipt)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._turns:
            if self._stop:
                raise _Stop
            self._run.deadline.check()
            yield

    def _before_write(self) -> None:
        self._lease.keep()
        with self._lock:
            if self._state.target is None:
                self._state.target = target_binding(self._run.target)
                self._lease.save()

    def _halt(self, why: str) -> None:
        def pause(control: Control) -> None:
            control.paused, control.halted = redact(why), True

        self._stop = HeldError(f"{self._run.name} is paused: {why}")
        self._run.store.states.control(self._run.name, pause)

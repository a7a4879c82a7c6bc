"""The workers that take due jobs to the target, and how they react to an outage or throttling."""

import threading
from collections import deque
from concurrent.futures import Executor, wait

from syncline.base.errors import ThrottledError, TransientError
from syncline.domain.progress import DeliverState
from syncline.jobs.model import Job, State
from syncline.stages.deliver.attempt import attempt
from syncline.stages.deliver.batch import Batch
from syncline.stages.deliver.context import DeliveryContext
from syncline.stages.deliver.delivery import Delivery
from syncline.stages.deliver.gate import GateClosedError, SendGate
from syncline.stages.deliver.update_guard import UpdateGuard
from syncline.store.jobs import Stored
from syncline.store.queue import Slot

# So many calls in a row that cannot get through mean that the target is down.
_OUTAGES_IN_A_ROW = 8
_LONGEST_THROTTLE_WAIT = 30
_FEWEST_JOBS_IN_A_READ = 4


class WorkerPool:
    """It adds the id of each job that becomes delivered to `delivered`."""

    def __init__(
        self, context: DeliveryContext, gate: SendGate, state: DeliverState, delivered: set[str]
    ) -> None:
        self._context, self._run, self._gate = context, context.run, gate
        self._state, self._delivered = state, delivered
        self._lock, self._reading = threading.Lock(), threading.Lock()
        self._unread: deque[str] = deque()
        self._ready: deque[Stored] = deque()
        self._tried: set[str] = set()
        self._waiting: dict[str, Job] = {}  # for another job, or for generate
        self._outages = self._finished = self._changes = 0

    def run(self, guard: UpdateGuard, executor: Executor, workers: int) -> None:
        """Deliver until no job is due that this run can take further."""
        while self._gate.closed_by is None and (due := guard.releasable_jobs(self._tried)):
            changes = self._changes
            for ids in self._waves(due):
                self._run_wave(ids, executor, workers)
            if self._changes > changes:  # What they wait for may have happened.
                self._tried -= self._waiting.keys()
        for job in self._waiting.values():
            self._run.report.counts[job.state] += 1
            self._run.log.info(f"{job.state}: {job.error}", record=job.id, number=job.number)
        if self._outages or self._finished:
            self._state.slowdown = 0 if self._finished else self._state.slowdown + 1
        if self._gate.closed_by:
            raise self._gate.closed_by

    def _waves(self, due: list[Slot]) -> list[list[str]]:
        """Split the due jobs into groups, of which each ends before the next begins."""
        if not self._tried and self._state.target is None and self._context.target.may_halt:
            return [[due[0].id]]  # The first document of all shows whether any more may follow.
        if not self._context.spec.on_delete:
            return [[slot.id for slot in due]]
        # A delete goes before the new document that may take over its number.
        return [[slot.id for slot in due if slot.is_update is first] for first in (True, False)]

    def _run_wave(self, ids: list[str], executor: Executor, workers: int) -> None:
        self._tried.update(ids)
        self._unread.extend(ids)
        try:
            futures = [executor.submit(self._work) for _ in range(min(workers, len(ids)))]
            for future in wait(futures).done:
                future.result()
        except BaseException as error:
            self._gate.close(error)
            raise

    def _work(self) -> None:
        try:
            while stored := self._next_batch():
                self._deliver(stored)
        except GateClosedError:
            pass
        except BaseException as error:
            self._gate.close(error)
            if not isinstance(error, Exception):
                raise

    def _next_batch(self) -> list[Stored]:
        """Jobs are read together, but only a few at a time, so that none grows stale."""
        size = self._context.batch_size
        together = size if size > 1 else max(self._context.spec.concurrency, _FEWEST_JOBS_IN_A_READ)
        with self._reading:
            while self._unread and not self._ready and self._gate.closed_by is None:
                ids = [self._unread.popleft() for _ in range(min(together, len(self._unread)))]
                found = self._context.jobs.get_many(ids)
                stored = (found[job_id] for job_id in ids if job_id in found)
                self._ready.extend(one for one in stored if one.job.due is not None)
            count = 0 if self._gate.closed_by else min(size, len(self._ready))
            return [self._ready.popleft() for _ in range(count)]

    def _deliver(self, stored: list[Stored]) -> None:
        before = {Delivery(self._context, one): one.job for one in stored}
        batch, is_complete = Batch(self._context, self._gate, list(before)), False
        for job in before.values():
            self._waiting.pop(job.id, None)
        try:
            attempt(batch)
            is_complete = True
        finally:
            for delivery in batch.active:
                if is_complete or delivery.job.state is State.DONE:
                    self._report(before[delivery], delivery)
            self._delivered.update(
                job.id for one, job in before.items() if one.job.is_delivered and one.job != job
            )
        for error in batch.outages:
            self._handle_outage([one.job for one in before if one.outage is error], error)
        self._unread.extend(one.job.id for one in before if one.is_deferred and not one.outage)

    def _handle_outage(self, jobs: list[Job], error: TransientError) -> None:
        with self._lock:
            self._outages += 1
            outages = self._outages
        # Calls that were in flight together all meet the same outage.
        if outages >= _OUTAGES_IN_A_ROW + self._context.spec.concurrency:
            raise TransientError(f"{error} The jobs wait, and use up no attempts.")
        if isinstance(error, ThrottledError):
            seconds = error.retry_after or min(0.25 * 2**outages, 4)
            if seconds > _LONGEST_THROTTLE_WAIT:
                raise error
            self._run.deadline.sleep(seconds)
            self._unread.extend(job.id for job in jobs)
        elif jobs:
            job = jobs[0]
            who = f"and {len(jobs) - 1} more wait" if len(jobs) > 1 else "waits"
            self._run.log.warning(str(error), record=job.id, number=job.number)
            self._run.report.faults.append(f"Job {job.number or job.id} {who}: {error}")

    def _report(self, before: Job, delivery: Delivery) -> None:
        run, job = self._run, delivery.job
        with self._lock:
            if delivery.is_waiting and job.state is State.RETRY:
                self._waiting[job.id] = job
                self._changes += job.wanted_claim != before.wanted_claim
                return
            if before.state is job.state is State.DONE:  # It was only checked.
                return
            self._outages = 0
            self._finished += 1
            self._changes += 1
            run.report.counts[job.state] += 1
            if run.options.on_progress:
                run.options.on_progress(self._finished, len(self._tried))
        if job.state in (State.RETRY, State.FAILED, State.UNKNOWN):
            run.log.warning(f"{job.state}: {job.error}", record=job.id, number=job.number)
            run.report.faults.append(f"Job {job.number or job.id} ({job.state}): {job.error}")
        else:
            run.log.info(job.state, record=job.id, number=job.number, receipt=job.receipt)

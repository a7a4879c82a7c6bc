"""Generate: follow the journal, and keep one job for each record in line with it."""

from collections.abc import Iterable

from syncline.base.errors import DeadlineExceededError
from syncline.base.redaction import redact
from syncline.domain.due import CONFIG, marks, may_unblock
from syncline.domain.progress import GenerateState, Progress
from syncline.jobs.model import Intent, Job, State
from syncline.jobs.state_machine import replan
from syncline.stages.binding import feed_binding
from syncline.stages.exit_status import report_stuck_jobs
from syncline.stages.generate.builder import Builder
from syncline.stages.generate.inputs import JobInput
from syncline.stages.run import Run
from syncline.store.leases import Lease

_JOBS_AT_A_TIME = 100


def generate(run: Run) -> None:
    with run.store.states.lease(run.name, GenerateState) as lease:
        state = lease.state
        state.ran_at, state.unfinished, state.error = int(run.clock.now()), False, None
        run.report.counts["queued"] = 0
        state.rounds += lease.inherited
        try:
            _Generate(run, lease).carry_on()
        except DeadlineExceededError:
            state.unfinished = True
            raise
        except Exception as error:
            state.unfinished, state.error = True, redact(str(error))[:500]
            state.rounds += 1  # A change that seemed to fail may have been stored.
            raise
    report_stuck_jobs(run.context, run.store.queue(run.name))


class _Generate:
    def __init__(self, run: Run, lease: Lease[GenerateState]) -> None:
        self._run, self._lease, self._state = run, lease, lease.state
        # Taken before any lookup, so that whatever arrives during this run wakes another.
        everyone = run.store.states.progress_of(run.runtime.project.strategies)
        self._marks = marks(everyone, run.runtime.config_digest)
        self._own: Progress = everyone[run.name]
        self._feeder = everyone[run.strategy.mirror].read
        self._builder = Builder(run, self._feeder, on_wait=self._watch)

    def carry_on(self) -> None:
        state = self._state
        # First, so that no job is built without a row that the mirror already has.
        if self._run.strategy.source.gather:
            for entry in self._run.mirror.journal.after(state.gathered):
                self._run.deadline.check()
                self._builder.subjects.gather(entry.ids)
                state.gathered = entry.number
                self._lease.save()
        begun = state.unblocking_after is not None
        if begun or self._run.options.by_hand or may_unblock(self._own, self._marks):
            self._unblock()
        self._follow_journal()

    def _follow_journal(self) -> None:
        run, state, builder = self._run, self._state, self._builder
        for entry in run.mirror.journal.after(state.cursor):
            if run.strategy.source.gather and entry.number > state.gathered:
                return
            if state.source is None:
                state.source = feed_binding(run.strategy, self._feeder)
                self._lease.save()
            job_ids = builder.subjects.touched_by(entry.ids)
            self._count(builder.rebuild(job_ids, replan, _has_changed))
            state.cursor = entry.number
            self._lease.save()
            run.advance(entry.number, max(self._feeder.journal, entry.number))

    def _unblock(self) -> None:
        state, queue = self._state, self._run.store.queue(self._run.name)
        blocked = sorted(queue.maybe_waiting())
        if state.unblocking_after is None:
            # What is watched stays watched: a job in doubt may turn out blocked only later.
            state.watching = {name: self._marks.get(name, "") for name in state.watching}
            state.watch_requests = self._own.control.watch_requests
            state.unblocking_after = ""
        blocked = [name for name in blocked if name > state.unblocking_after]
        for at in range(0, len(blocked), _JOBS_AT_A_TIME):
            some = blocked[at : at + _JOBS_AT_A_TIME]
            self._count(self._builder.rebuild(some, replan, _is_blocked))
            state.unblocking_after = some[-1]
        state.unblocking_after = None

    def _watch(self, strategy: str | None) -> None:
        """Saved before the job is, so that no blocked job is ever left unwatched."""
        new = {CONFIG, strategy or self._run.strategy.mirror} - self._state.watching.keys()
        if new:
            self._state.watching |= {name: self._marks.get(name, "") for name in new}
            self._lease.save()

    def _count(self, changes: Iterable[tuple[Job, Job]]) -> None:
        for before, job in changes:
            self._state.rounds += job.is_delivered and not before.is_delivered
            self._lease.keep()
            if before.since and (job.state, job.plan) == (before.state, before.plan):
                continue
            self._run.report.counts[job.state] += 1
            if job.state is State.FAILED:
                self._run.report.faults.append(f"Job {job.number or job.id} failed: {job.error}")
            if job.state in (State.FAILED, State.BLOCKED, State.ORPHANED):
                self._run.log.warning(f"{job.state}: {job.error}", record=job.id, number=job.number)


def _has_changed(job: Job, subject: JobInput) -> bool:
    return job.input_digest != subject.fingerprint


def _is_blocked(job: Job, _: JobInput) -> bool:
    return job.plan.intent is Intent.WAIT and job.state is not State.SKIPPED

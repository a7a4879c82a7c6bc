"""The generate stage: keeps the job of each record or gathered document up to date."""

from collections.abc import Sequence

from syncline.base.errors import DeadlineExceededError
from syncline.base.exactjson import digest
from syncline.base.excerpts import shorten
from syncline.base.redaction import redact
from syncline.config.templates import names_used, variables_in
from syncline.domain import due
from syncline.domain.progress import GenerateState
from syncline.jobs.model import Job, State
from syncline.jobs.numbers import JobNumber, NumberKind
from syncline.stages.binding import feed_binding
from syncline.stages.exit_status import report_stuck_jobs
from syncline.stages.generate.before_start import rows_before_start
from syncline.stages.generate.builder import Selector
from syncline.stages.generate.first_send import BEFORE_START
from syncline.stages.generate.gather import Gatherer
from syncline.stages.generate.inputs import JobInput
from syncline.stages.generate.receipt_feed import announcing_receipts
from syncline.stages.generate.waking import Waker
from syncline.stages.generate.wiring import group_namer, open_builder, pull_upstream
from syncline.stages.number_index import own_number_path
from syncline.stages.progress_cache import ProgressCache
from syncline.stages.run import Run
from syncline.store.leases import Lease, LeaseBusyError

_ENTRIES_GATHERED_AT_A_TIME = 10


def generate(run: Run) -> None:
    with (
        run.store.states.lease(run.name, GenerateState) as lease,
        announcing_receipts(run.store, run.name, lease) as new_receipts,
    ):
        state = lease.state
        run.report.counts["queued"] = 0
        try:
            first = _Pass(run, lease, new_receipts)
            # A mirror-fed strategy with its own schedule is also run between times, to wake jobs.
            builds_changes = lease.inherited or first.is_on_schedule()
            state.unfinished, state.error = False, None
            if builds_changes:
                state.ran_at = int(run.clock.now())
            first.run(builds_changes=builds_changes)
            if first.has_ungathered_rows() or first.pull_for_held_groups():
                _Pass(run, lease, new_receipts).run(builds_changes=builds_changes)
        except (DeadlineExceededError, LeaseBusyError):
            state.unfinished = True
            raise
        except Exception as error:
            state.unfinished, state.error = True, shorten(redact(str(error)), 500)
            raise
    report_stuck_jobs(run.context, run.store)


class _Pass:
    """Builds all that is due, from one view of each strategy's progress."""

    def __init__(self, run: Run, lease: Lease[GenerateState], new_receipts: set[str]) -> None:
        self._run, self._lease, self._state = run, lease, lease.state
        self._progress = ProgressCache(run.store.states)
        self._progress.load([run.name, run.strategy.mirror, *due.awaited_strategies(lease.state)])
        self._read = self._progress[run.strategy.mirror].read
        self._waker = Waker(run.context, run.store, lease, self._progress, new_receipts)
        self._builder = open_builder(run, self._progress, self._waker, is_current=True)
        self._built = 0

    def is_on_schedule(self) -> bool:
        run, own = self._run, self._progress[self._run.name]
        if run.options.by_hand or self._state.unfinished or not run.strategy.source.mirror:
            return True
        next_run = due.next_generate(run.strategy, own, run.clock.now())
        return next_run is None or next_run <= run.clock.now()

    def run(self, *, builds_changes: bool) -> None:
        gathers = self._run.strategy.source.gather is not None
        self._follow_settings()
        if gathers:
            self._follow_set_aside()
            # First, so that no job is built without a row that the mirror already has.
            self._gather()
            if builds_changes:
                self._waker.wake_changed_groups(self._update)
        self._state.aside_changes = self._read.aside_changes
        self._waker.wake(self._update)
        if builds_changes and not gathers:
            self._follow_journal()

    def has_ungathered_rows(self) -> bool:
        """Whether this pass has pulled rows that it has not gathered."""
        guard = self._builder.group_guard
        return guard is not None and guard.has_ungathered_rows

    def pull_for_held_groups(self) -> bool:
        """Pull now if gathered documents wait only for that. Says whether a pull was made."""
        run, upstream = self._run, self._progress[self._run.strategy.mirror]
        now, by_hand = run.clock.now(), run.options.by_hand
        if not due.needs_extra_pull(run.upstream, upstream, self._state, now, by_hand=by_hand):
            return False
        if by_hand or run.upstream.enabled:
            pull_upstream(run)
        self._state.extra_pull_at = run.store.states.progress(run.upstream.name).read.pulled_at
        return True

    def _follow_settings(self) -> None:
        run, env = self._run, self._run.runtime.project.env
        conditions = [
            run.target_spec.when,
            run.strategy.source.mirror and run.strategy.source.where,
        ]
        values = {name: env.get(name) for name in names_used(conditions, "env")}
        # A process variable can change `env` while the files stay the same.
        env_digest = digest(dict(env))
        self._waker.follow_settings(
            f"{due.settings_version(run.runtime.config_digest, self._read)}{env_digest}",
            digest([conditions, values]),
            run.runtime.project.strategies,
            is_dynamic=bool(variables_in(conditions) - {"record", "env"}),
        )

    def _follow_journal(self) -> None:
        run, state = self._run, self._state
        for entry in run.mirror.journal.after(state.cursor):
            self._bind()
            self._build_changed(entry.ids)
            self._waker.remove_outdated()
            state.cursor = entry.number
            self._lease.save()
            run.report.steps_done = entry.number

    def _build_changed(self, ids: Sequence[str]) -> None:
        """Also indexes the strategy's own numbers, before the cursor passes their records."""
        numbers = []

        def has_changed(job: Job, source: JobInput) -> bool:
            if source.number:
                whole_id = (source.whole or source).id
                numbers.append(JobNumber(source.number, whole_id, NumberKind.NUMBER))
            return job.input_digest != source.fingerprint

        self._update(ids, has_changed)
        if own_number_path(self._run):
            self._builder.jobs.numbers.add(numbers)

    def _follow_set_aside(self) -> None:
        if self._state.aside_changes != self._read.aside_changes:
            groups = self._builder.inputs.set_aside.keys()
            self._waker.mark_rows_changed(groups | set(self._state.incomplete))
            self._state.incomplete = sorted(groups)

    def _gather(self) -> None:
        run, state, groups = self._run, self._state, self._run.store.groups(self._run.name)
        is_new = state.source is None and not state.gathered
        state.native_groups |= is_new
        namer, start = group_namer(run, state), run.upstream.start_at
        is_loaded = self._read.loaded_at is not None  # Until then, every document is held.
        if start and is_loaded and run.upstream.source.has_window and state.checked_start != start:
            rows = rows_before_start(run, start)
            groups.add(BEFORE_START, [(namer.name(r.head.id, r.data), r.head.id) for r in rows])
            state.checked_start = start
        gatherer = Gatherer(
            namer, self._builder.inputs, run.mirror, groups, run.source, is_new=is_new
        )
        state.gathered = min(state.gathered, state.cursor)
        while entries := list(
            run.mirror.journal.after(state.gathered, _ENTRIES_GATHERED_AT_A_TIME)
        ):
            run.deadline.check()
            self._bind()
            gatherer.note(
                {row: entry.number for entry in entries for row in entry.ids},
                state.cursor,
                lambda: run.store.states.progress(run.strategy.mirror).read,
                self._waker.mark_rows_changed,
            )
            state.gathered = entries[-1].number
            state.cursor = max(state.cursor, state.gathered)
            self._lease.save()
            run.report.steps_done = state.gathered

    def _bind(self) -> None:
        if self._state.source is None:  # So it has no jobs yet.
            self._builder.jobs.numbers.mark_indexed(own_number_path(self._run))
            self._state.source = feed_binding(self._run.strategy, self._read)
            self._lease.save()

    def _update(self, job_ids: Sequence[str], wanted: Selector) -> dict[str, tuple[str, ...]]:
        """Build these jobs. Gives what each one that was built now waits for."""
        waits = {}
        for before, job in self._builder.update(job_ids, wanted):
            self._lease.keep()
            waits[job.id] = job.waits_for
            if not before.since or (job.state, job.plan) != (before.state, before.plan):
                self._report(job)
            self._built += 1
            if on_progress := self._run.options.on_progress:
                on_progress(self._built, None)
        return waits

    def _report(self, job: Job) -> None:
        report = self._run.report
        report.counts[job.state] += 1
        if job.state is State.FAILED:
            report.faults.append(f"Job {job.number or job.id} failed: {job.error}")
        if job.state in (State.FAILED, State.BLOCKED, State.ORPHANED):
            self._run.log.warning(f"{job.state}: {job.error}", record=job.id, number=job.number)

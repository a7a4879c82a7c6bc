"""Reconcile: read everything again, to find deletes and the edits that no pull has shown."""

from collections.abc import Sequence

from syncline.base.errors import DeadlineExceededError
from syncline.base.exactjson import digest
from syncline.config.strategies import Strategy
from syncline.connectors.base import Source
from syncline.domain.due import SHORTEST_RECONCILE_TURN
from syncline.domain.guards import too_many_deletes
from syncline.domain.progress import Control, ReadState
from syncline.domain.records import Record, RecordMeta
from syncline.stages.pull.checkpoint import CUTS, Checkpoint
from syncline.stages.pull.confirm import Confirmer
from syncline.stages.pull.findings import Findings, Phase
from syncline.stages.pull.id_hashes import id_hash
from syncline.stages.pull.pages import Page
from syncline.stages.pull.row_parser import Batch
from syncline.stages.pull.session import reading
from syncline.stages.pull.stored_ids import id_in_source
from syncline.stages.pull.writer import Written
from syncline.stages.run import HeldError, Run
from syncline.store.mirror import Mirror
from syncline.store.state import States

_IDS_NAMED = 5
# A larger mirror takes several runs to reconcile, and a run would use few of the heads it loaded.
MOST_HEADS_LOADED = 100_000


def reconcile(run: Run) -> None:
    with reading(run) as reader:
        state, states, began = reader.state, run.store.states, int(run.clock.now())
        state.reconciled_at = began
        state.unfinished.append("reconcile")  # Stays only if the run is killed.
        now = reader.now()
        start = _range_start(run.strategy, run.source, now)
        is_whole = start <= (run.strategy.start_at or 0)
        cuts = states.checkpoint(run.name, CUTS) or []
        if (checkpoint := reader.checkpoints.resume()) is None:
            state.reconcile_began_at = began
        meets_all = checkpoint is None and (is_whole or run.strategy.reconcile.deletes)
        checkpoint = checkpoint or reader.checkpoints.begin(
            Checkpoint(reader.plan(start, now, cuts), Findings(restore_from=start))
        )
        work = _Reconcile(Confirmer.of(run, reader, checkpoint), states, is_whole, bool(cuts))
        before = digest(checkpoint.saved())
        try:
            if meets_all and state.records <= MOST_HEADS_LOADED:
                reader.writer.load_heads()
            work.run()
        except DeadlineExceededError:
            if digest(checkpoint.saved()) == before:  # One step outlasts the whole turn.
                run.report.details["stalled"] = True
                turn = max(state.reconcile_turn, SHORTEST_RECONCILE_TURN)
                state.reconcile_turn = min(2 * turn, 3600)
            raise
        finally:
            checkpoint.findings.seconds += int(run.clock.now()) - began
            state.reconcile_seconds = checkpoint.findings.seconds
        state.held, state.reconcile_turn = None, 0
        _announce_late_writes(states, run.name, state, run.mirror)
        if is_whole:
            state.loaded_at = state.loaded_at or began
            # No schedule repeats a backfill, and this has read all that a backfill would.
            if state.earliest is None:
                state.unproved.pop("backfill", None)
                state.errors.pop("backfill", None)
        work.report_unconfirmed()


def _announce_late_writes(states: States, name: str, state: ReadState, mirror: Mirror) -> None:
    """Name what a frozen reader wrote. If that was right, no repair has announced it."""
    control = states.progress(name).control
    ids, requested_at = control.late_ids, control.reconcile_requested_at or 0

    def forget(current: Control) -> None:
        if (current.late_ids, current.reconcile_requested_at) == (ids, requested_at):
            current.late_ids = None

    if ids and requested_at <= (state.reconcile_began_at or 0):
        state.journal = mirror.journal.append(ids)
        states.control(name, forget)


def _range_start(strategy: Strategy, source: Source, now: int) -> int:
    if not strategy.source.has_window:
        return 0
    since = strategy.reconcile_from(now)
    if since is None:
        since = now - source.reconcile_span if source.reconcile_span else 0
    return max(strategy.start_at or 0, since)


class _Reconcile:
    """The phases of a reconcile. Each can resume from the checkpoint."""

    def __init__(self, confirmer: Confirmer, states: States, is_whole: bool, has_cuts: bool):
        self._confirmer, self._states = confirmer, states
        self._is_whole, self._has_cuts = is_whole, has_cuts
        self._context, self._source = confirmer.context, confirmer.source
        self._reader, self._checkpoint = confirmer.reader, confirmer.checkpoint
        self._findings, self._state = self._checkpoint.findings, self._reader.state
        self._name = self._context.strategy.name

    def run(self) -> None:
        findings = self._findings
        if findings.phase is Phase.READ:
            self._read()
            findings.phase = Phase.COMPARE
        if findings.phase is Phase.COMPARE:
            if self._context.strategy.reconcile.deletes:
                self._compare()
            findings.phase = Phase.CONFIRM
        if findings.phase is Phase.CONFIRM:
            self._confirm()
            if findings.to_restore:
                end = self._reader.now()
                self._checkpoint.planner = self._reader.plan(findings.restore_from, end)
            findings.phase = Phase.RESTORE
        if findings.phase is Phase.RESTORE:
            self._restore()
            findings.phase = Phase.DELETE
        self._confirmer.delete()

    def report_unconfirmed(self) -> None:
        """Raise `HeldError` if records are missing that the source could not be asked for."""
        findings = self._findings
        ids = sorted(findings.unconfirmed)
        self._state.unconfirmed = len(ids)
        if ids:
            named = ", ".join(ids[:_IDS_NAMED]) + (", …" if len(ids) > _IDS_NAMED else "")
            self._state.held = (
                f"The reconcile of {self._name} kept {len(ids)} record(s) that the source no "
                f"longer lists ({named}), because {findings.doubts[ids[0]]}. If they really were "
                f"deleted, run `syncline reconcile {self._name} --force`."
            )
            raise HeldError(self._state.held)

    def _read(self) -> None:
        checkpoint, findings, planner = self._checkpoint, self._findings, self._checkpoint.planner

        def store(records: Sequence[Record]) -> Written:
            written = self._reader.writer.store(records, withhold)
            # A source that shows both versions of a row has not gone back to the older one.
            for head in (record.head for record in records):
                if findings.to_restore.get(head.id) == head.revision:
                    del findings.to_restore[head.id]
            return written

        def withhold(new: RecordMeta, stored: RecordMeta) -> None:
            if not (new.is_older_than(stored) and id_hash(new.id) in checkpoint.seen):
                findings.withhold(new, stored)

        def note(page: Page, batch: Batch) -> None:
            checkpoint.seen.update(page.summary.ids, map(id_hash, [*batch.records, *batch.aside]))
            for stamps in page.summary.stamps:
                if stamps:
                    findings.note_listed(next(iter(stamps.values())))

        self._reader.read(planner, note, store)
        # The settled part is always cut off once; more cuts than that mean a busy source.
        if planner.times_cut > 1 or self._has_cuts:
            cuts = planner.cuts_to_keep(self._source.page_size)
            self._states.save_checkpoint(self._name, CUTS, cuts)
        corrected = [
            name
            for name, row in self._states.aside(self._name)
            if id_hash(name) not in checkpoint.seen
            and (self._is_whole or row["since"] >= planner.start)
        ]
        self._reader.drop_aside(corrected)

    def _compare(self) -> None:
        checkpoint, missing = self._checkpoint, self._findings.missing
        mirror, id_path = self._confirmer.mirror, self._confirmer.id_path
        in_one_walk, live = checkpoint.cursor is None, 0
        for head in self._reader.walk_mirror(checkpoint):
            live += 1
            self._context.report.counts["compared"] += 1
            was_shown = id_hash(id_in_source(head.id, mirror, id_path)) in checkpoint.seen
            if head.since >= checkpoint.planner.start and not was_shown:
                missing[head.id] = head.revision
        if in_one_walk:  # A write that landed after its lease had ended was never counted.
            self._state.records = live
        can_check = self._source.checker and not self._source.empty_when_denied
        is_unchecked = len(missing) >= self._state.records or not can_check
        if missing and is_unchecked and not (checkpoint.seen or self._source.archives):
            self._hold(f"the source listed no rows, so {len(missing)} records look deleted")

    def _confirm(self) -> None:
        findings = self._findings
        try:
            self._confirmer.confirm()
        finally:
            self._context.report.faults += self._confirmer.failures.values()
        # `--force` covers only what the last reconcile has told a person about.
        if self._context.options.force and len(findings.unconfirmed) <= self._state.unconfirmed:
            findings.to_delete |= findings.unconfirmed
            findings.unconfirmed = {}
        deletes, restores = len(findings.to_delete), len(findings.to_restore)
        if too_many_deletes(deletes + restores, self._state.records):
            changes = [f"delete at least {deletes}"] if deletes else []
            changes += [f"put back an older version of {restores}"] if restores else []
            self._hold(f"it would {' and '.join(changes)} of {self._state.records} records")

    def _restore(self) -> None:
        """Take the older versions that a second read still shows, as after a restored backup."""
        to_restore = self._findings.to_restore
        mirror, id_path = self._confirmer.mirror, self._confirmer.id_path
        wanted = {id_in_source(name, mirror, id_path) for name in to_restore}

        def store(records: Sequence[Record]) -> Written:
            older = [record for record in records if record.head.id in wanted]
            return self._reader.writer.store(older, lambda new, stored: None, to_restore)

        if to_restore:
            self._reader.read(self._checkpoint.planner, store=store)

    def _hold(self, why: str) -> None:
        if not self._context.options.force:
            self._state.held = (
                f"The reconcile of {self._name} stopped and deleted nothing, because {why}. Check "
                "the source and the account's permissions. If the source is right, run "
                f"`syncline reconcile {self._name} --force`."
            )
            raise HeldError(self._state.held)

"""Reconcile: read everything again, and find what was deleted or edited unseen."""

from itertools import islice

from syncline.base.errors import RejectedError
from syncline.domain.guards import too_many_deletes
from syncline.domain.records import Record, RecordMeta
from syncline.stages.pull.checkpoint import CUTS, Checkpoint
from syncline.stages.pull.id_hashes import mark
from syncline.stages.pull.pages import Page
from syncline.stages.pull.reader import Reader
from syncline.stages.pull.row_parser import Batch
from syncline.stages.pull.session import reading
from syncline.stages.pull.stored_ids import id_in_source
from syncline.stages.pull.window_cuts import cuts_to_keep
from syncline.stages.pull.writer import IDS_IN_AN_ENTRY
from syncline.stages.run import HeldError, Run

_CHECKS_AT_ONCE = 8


def reconcile(run: Run) -> None:
    with reading(run) as reader:
        began = int(run.clock.now())
        reader.state.reconciled_at = began
        reader.state.unfinished.append("reconcile")  # Stays only if the run is killed.
        work = _Reconcile(reader)
        try:
            work.carry_on()
        finally:
            work.place.seconds += int(run.clock.now()) - began
            reader.state.reconcile_seconds = work.place.seconds
        reader.state.held = None
        if work.whole:
            reader.state.loaded_at = reader.state.loaded_at or began
            # No schedule repeats a backfill, and this has read all that it was after.
            if reader.state.earliest is None:
                reader.state.unproved.pop("backfill", None)
                reader.state.errors.pop("backfill", None)


class _Reconcile:
    """Each step names the next, and can be taken up again from the saved place."""

    def __init__(self, reader: Reader) -> None:
        self._reader, self._run = reader, reader.run
        run, now = reader.run, reader.now()
        floor, span = run.strategy.start_at or 0, run.source.reconcile_span
        since = run.strategy.reconcile_from(now)
        if since is None:
            since = now - span if span else floor
        self._start = max(floor, since) if run.strategy.source.has_window else 0
        self.whole = self._start <= floor
        self._cuts = run.store.states.place(run.name, CUTS) or []
        self.place = reader.resume() or Checkpoint(reader.plan(self._start, now, self._cuts))
        reader.place = self.place

    def carry_on(self) -> None:
        while self.place.step != "end":
            self.place.step = getattr(self, f"_{self.place.step}")()

    def _read(self) -> str:
        run, coverage = self._run, self.place.coverage
        self._cover()
        # The settled part is always cut off once; more cuts than that mean a busy form.
        if coverage.times_cut > 1 or self._cuts:
            cuts = cuts_to_keep(coverage.proved, run.source.page_size)
            run.store.states.save_place(run.name, CUTS, cuts)
        mended = [
            name
            for name, row in run.store.states.aside(run.name)
            if mark(name) not in self.place.seen and (self.whole or row["since"] >= coverage.start)
        ]
        run.store.states.drop_aside(run.name, mended)
        return "suspect" if run.strategy.reconcile.deletes else "guard"

    def _suspect(self) -> str:
        place, source = self.place, self._run.source
        in_one_walk, live = place.cursor is None, 0
        for head in self._reader.walk_mirror(place):
            live += 1
            if head.since >= place.coverage.start and not self._was_seen(head.id):
                place.suspects[head.id] = _content(head)
        if in_one_walk:  # A write that landed after its lease had ended was never counted.
            self._reader.state.records = live
        if not place.suspects:
            return "guard"
        everything = len(place.suspects) >= self._reader.state.records
        if not (place.seen or source.archives) and (everything or not source.checks_by_id):
            self._hold(f"the source listed no rows, so {len(place.suspects)} records look deleted")
        if source.checks_by_id:
            return "check"
        place.coverage = self._reader.plan(place.coverage.start, self._reader.now(), self._cuts)
        return "reread"

    def _check(self) -> str:
        run, place = self._run, self.place
        with run.executor(_CHECKS_AT_ONCE) as pool:
            while some := list(islice(place.suspects, _CHECKS_AT_ONCE)):
                run.deadline.check()
                records = list(run.mirror.get_many(some))
                for record, gone in zip(records, pool.map(self._is_gone, records), strict=True):
                    if gone:
                        place.doomed[record.head.id] = place.suspects[record.head.id]
                for name in some:
                    del place.suspects[name]
                self._guard()
                self._reader.checkpoint()
        return "guard"

    def _reread(self) -> str:
        self._cover()
        if self._run.strategy.source.has_window_end:
            # A row that was edited during the read has moved past its end.
            margin = max(self._run.strategy.source.lookback, 2)
            end = int(self._run.clock.now()) + margin
            self.place.coverage = self._reader.plan(self.place.coverage.end - margin, end)
        return "catch_up"

    def _catch_up(self) -> str:
        place = self.place
        self._cover()
        place.doomed |= {k: v for k, v in place.suspects.items() if not self._was_seen(k)}
        return "guard"

    def _guard(self) -> str:
        deletes, records = len(self.place.doomed), self._reader.state.records
        if too_many_deletes(deletes, records):
            self._hold(f"it would delete at least {deletes} of {records} records")
        return "delete"

    def _delete(self) -> str:
        doomed = self.place.doomed
        while some := list(islice(doomed, IDS_IN_AN_ENTRY)):
            self._run.deadline.check()
            records = self._run.mirror.get_many(some)
            # A pull may have run in between, and a record that it touched is alive.
            self._reader.writer.delete(r for r in records if _content(r.head) == doomed[r.head.id])
            for name in some:
                del doomed[name]
            self._reader.checkpoint()
        return "end"

    def _cover(self) -> None:
        place = self.place

        def remember(page: Page, batch: Batch) -> None:
            place.seen.update(page.sighting.marks, map(mark, [*batch.records, *batch.aside]))

        def doom(head: RecordMeta) -> None:
            place.doomed[head.id] = _content(head)

        self._reader.cover(place.coverage, remember, spare=doom)

    def _was_seen(self, stored_id: str) -> bool:
        run = self._run
        return mark(id_in_source(stored_id, run.mirror, run.id_path)) in self.place.seen

    def _is_gone(self, record: Record) -> bool:
        run, coverage = self._run, self.place.coverage
        params = run.source_params(coverage.start, coverage.end)
        try:
            return not run.source.exists(record.head.id, record.data, params)
        except RejectedError as error:
            run.report.faults.append(
                f"Record {record.head.id} is kept, as its check failed: {error}"
            )
            return False

    def _hold(self, why: str) -> None:
        if not self._run.options.force:
            name = self._run.name
            self._reader.state.held = (
                f"The reconcile of {name} deleted nothing, because {why}. Check the source and "
                f"its permissions; if that is right, run `syncline reconcile {name} --force`."
            )
            raise HeldError(self._reader.state.held)


def _content(head: RecordMeta) -> str:
    return f"{head.digest}.{head.version}.{head.deleted}"

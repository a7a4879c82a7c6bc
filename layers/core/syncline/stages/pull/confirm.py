"""Confirms that mirrored records still exist in their source, and stores what it finds.

A record counts as gone only after a read that could have shown it. That is a check by id where the
source has one. Otherwise it is a narrow window around the record's own time, followed by a search
of all later time, in case an edit has moved the row.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

from syncline.base.errors import RejectedError, TemplateError
from syncline.base.exactjson import JsonObject, digest
from syncline.base.keys import IdPath, row_id
from syncline.connectors.base import (
    Source,
    SupportsBatchExists,
    SupportsCancelCheck,
    SupportsExists,
)
from syncline.domain.evidence import (
    DAY,
    ListedRow,
    may_be_archived,
    may_be_cut_off,
    puts_edits_last,
    sorts_inside,
)
from syncline.domain.guards import too_many_deletes
from syncline.domain.records import Record
from syncline.stages.pull.checkpoint import Checkpoint
from syncline.stages.pull.findings import Findings, Search
from syncline.stages.pull.id_hashes import id_hash
from syncline.stages.pull.pages import Page
from syncline.stages.pull.reader import Reader, UnprovedWindowError
from syncline.stages.pull.row_parser import Batch
from syncline.stages.pull.window_planner import WindowPlanner
from syncline.stages.pull.writer import BATCH_SIZE, Written, writing
from syncline.stages.run import Run, RunContext
from syncline.store.mirror import Mirror

_CHECKS_AT_ONCE = 8
_FEW = 2
_CHECKS_IN_A_CALL = 500
_ZONE_MARGIN = 2 * DAY  # covers a window that the source reads in another time zone
_FUTURE = 366 * DAY
_SHORT_LIST = 2000  # rows; a list up to this length is cheap enough to read once more


@dataclass(frozen=True)
class Confirmation:
    gone: set[str]  # these are tombstones now
    unconfirmed: dict[str, str]  # these stay in the mirror, and may be gone; why, by id


def confirm_records(run: Run, ids: Iterable[str]) -> Confirmation:
    """Ask the source for these records of the run's mirror, and store edits and deletes.

    Raises `LeaseBusyError` while another run reads that source.
    """
    if not run.upstream.reconcile.deletes:
        return Confirmation(set(), {})
    heads = run.mirror.heads(ids).values()
    findings = Findings(missing={head.id: head.revision for head in heads if not head.deleted})
    if not findings.missing:
        return Confirmation(set(), {})
    options = replace(run.options, force=False, asked_at=None, on_progress=None)
    upstream = Run(run.runtime, run.upstream, "confirm", options)
    with closing(upstream), writing(upstream) as writer:
        reader = Reader.of(upstream, writer)
        confirmer = Confirmer.of(upstream, reader, Checkpoint(reader.plan(0, 0), findings))
        confirmer.confirm()
        unconfirmed = confirmer.failures | {n: findings.doubts[n] for n in findings.unconfirmed}
        if too_many_deletes(len(findings.to_delete), reader.state.records):
            why = f"So many records are gone that `syncline reconcile {upstream.name}` must check."
            waiting = dict.fromkeys([*findings.to_delete, *findings.missing], why)
            return Confirmation(set(), unconfirmed | waiting)
        return Confirmation(confirmer.delete(), unconfirmed)


@dataclass
class _Listing:
    """What one read showed."""

    rows: dict[str, ListedRow] = field(default_factory=dict)  # the first ones, in their order
    newest: int = 0  # the latest time among them
    possible_cap: int | None = None
    past_end: int | None = None  # the wanted records that would come after its last row


class _LongListError(Exception):
    """Ends a read that is only worth its cost if it is short."""


@dataclass
class Confirmer:
    """Works through the `missing` records of a checkpoint. It can stop and resume at any point."""

    context: RunContext
    reader: Reader
    checkpoint: Checkpoint
    source: Source
    mirror: Mirror
    id_path: IdPath
    params: Callable[[int, int], JsonObject]  # the source's request for a window
    executor: Callable[[int], Executor]

    def __post_init__(self) -> None:
        self.failures: dict[str, str] = {}  # why a check by id was refused, by id
        self._findings, self._spec = self.checkpoint.findings, self.context.strategy.source
        self._wanted: dict[int, Record] = {}  # not shown yet, by the hash of the id in the source
        self._listings: dict[str, _Listing] = {}  # of narrow windows, by their request
        self._saw_rows = bool(self.checkpoint.seen)
        self._complete_from: float = float("inf")  # no row from this time on can have been missed

    @classmethod
    def of(cls, run: Run, reader: Reader, checkpoint: Checkpoint) -> "Confirmer":
        access = (run.source, run.mirror, run.id_path, run.source_params, run.executor)
        return cls(run.context, reader, checkpoint, *access)

    def confirm(self) -> None:
        """Move each record that is not found to `to_delete` or to `unconfirmed`.

        Stops early, leaving some `missing`, once the guard for mass changes is sure to hold.
        """
        findings = self._findings
        if checker := self.source.checker:
            self._check_by_id(checker)
        elif self.source.archives:  # An archived row and a deleted row look the same.
            findings.missing.clear()
        else:
            while findings.moved_or_gone or (findings.missing and not self._is_held()):
                if not findings.searches:
                    self._look_at_own_times()
                    self._plan_search()
                self._search()

    def delete(self) -> set[str]:
        """Turn the records in `to_delete` into tombstones. Gives their ids."""
        to_delete, deleted = self._findings.to_delete, set()
        while batch := dict(islice(to_delete.items(), BATCH_SIZE)):
            self.context.deadline.check()
            deleted.update(self.reader.writer.delete(batch))
            for name in batch:
                del to_delete[name]
            self.reader.checkpoints.keep()
        return deleted

    def _is_held(self, more: int = 0) -> bool:
        deletes, records = len(self._findings.to_delete) + more, self.reader.state.records
        return too_many_deletes(deletes, records) and not self.context.options.force

    def _check_by_id(self, checker: SupportsExists) -> None:
        findings, now = self._findings, self.reader.now()
        params, narrowed_at = self.params(now - 1, now), self.reader.state.narrowed_at

        def is_gone(record: Record) -> bool:
            try:
                if narrowed_at and record.head.since <= narrowed_at:
                    return self._is_cancelled(record)  # It may be there, and hidden by the route.
                return not checker.exists(self._source_id(record), record.data, params)
            except (RejectedError, TemplateError) as error:
                name = record.head.id
                self.failures[name] = f"Record {name} is kept, because its check failed: {error}"
                return False

        def are_gone(records: list[Record]) -> Iterable[bool]:
            if isinstance(checker, SupportsBatchExists):
                with suppress(RejectedError):
                    return [not there for there in checker.existing([r.data for r in records])]
            return pool.map(is_gone, records)

        size = _CHECKS_IN_A_CALL if isinstance(checker, SupportsBatchExists) else _CHECKS_AT_ONCE
        with self.executor(_CHECKS_AT_ONCE) as pool:
            while findings.missing and not self._is_held():
                self.context.deadline.check()
                ids = list(islice(findings.missing, size))
                records = list(self.mirror.get_many(ids))
                for record, gone in zip(records, are_gone(records), strict=True):
                    if gone:
                        findings.to_delete[record.head.id] = findings.missing[record.head.id]
                for name in ids:
                    del findings.missing[name]
                self.context.report.counts["checked"] += len(ids)
                self.reader.checkpoints.keep()

    def _is_cancelled(self, record: Record) -> bool:
        source, own_id = self.source, self._source_id(record)
        return isinstance(source, SupportsCancelCheck) and source.is_cancelled(own_id, record.data)

    def _look_at_own_times(self) -> None:
        findings = self._findings
        while findings.missing and not self._is_held(len(findings.moved_or_gone)):
            ids = list(islice(findings.missing, BATCH_SIZE))
            records = self._want(ids)
            for name in set(ids) - {record.head.id for record in records}:
                del findings.missing[name]
            for record in sorted(records, key=lambda record: record.head.since):
                self.context.deadline.check()
                is_shown = any(self._shows(record, time) for time in self._own_times(record))
                revision = findings.missing.pop(record.head.id)
                if not is_shown:
                    findings.moved_or_gone[record.head.id] = revision
                self.context.report.counts["checked"] += 1
                self.reader.checkpoints.keep()

    def _shows(self, record: Record, time: int) -> bool:
        """Whether the narrow window around `time` shows the record."""
        if self._hash(record) not in self._wanted:
            return True
        if time >= self._complete_from:
            return False
        start, end = time - 1, time + 2 if self._spec.has_window_end else self.reader.now()
        # Nearby times give the same request where the window is written in days or hours.
        request = digest(self.params(start, end))
        if request not in self._listings:
            self._listings[request] = self._read(self.reader.plan(start, max(end, time + 2)))
        listing = self._listings[request]
        if self._hash(record) not in self._wanted:
            return True
        if listing.possible_cap:
            self._doubt([record], listing, holds_edits=False)
        elif not self._spec.has_window_end:
            self._complete_from = time
        return False

    def _plan_search(self) -> None:
        """List the reads that cover every time to which the rows may have moved."""
        findings, spec, now = self._findings, self._spec, self.reader.now()
        records = self._want(findings.moved_or_gone)
        earliest = min((record.head.since for record in records), default=now)
        start = max(min(earliest, now) - _ZONE_MARGIN, 0) if spec.has_window else 0
        findings.searches = [Search(start, now)]
        if spec.has_window_end:  # A fast clock stamps an edit with a time that has not come yet.
            ahead = DAY if self.source.longest_window else _FUTURE
            findings.searches.append(Search(now - 3600, now + ahead, allowed_end=now))
        if start > 0 and not self.source.longest_window:
            findings.searches.append(Search(0, start + 1, is_optional=True))

    def _search(self) -> None:
        findings = self._findings
        self._want(findings.moved_or_gone)
        while findings.searches and self._wanted:
            findings.searches[:1] = self._run_search(findings.searches[0])
            findings.searching = False
        now, listed = self.reader.now(), findings.listed_times
        # Archiving that has just begun, or that runs in batches, takes many overdue rows at once.
        shown_at = (self.reader.state.loaded_at or 0) if len(self._wanted) <= _FEW else 0
        for record in self._wanted.values():
            name, times = record.head.id, self._own_times(record)
            if times and may_be_archived(min(times), listed, now, shown_at):
                findings.doubts[name] = (
                    "the source lists no row that is as old, so it may have archived them. If it "
                    "does archive, set `reconcile.since` to less than the age at which it does"
                )
            if self.source.empty_when_denied and not self._saw_rows:
                findings.doubts[name] = "the source lists no rows, as it does without permission"
            if min(times, default=0) < self.source.earliest_start(now):
                findings.doubts[name] = "they are older than `source.max_age`"
            verdict = findings.unconfirmed if name in findings.doubts else findings.to_delete
            verdict[name] = findings.moved_or_gone[name]
        findings.moved_or_gone, findings.searches = {}, []

    def _run_search(self, search: Search) -> list[Search]:
        """Make one read. Gives the read that must follow it, if there is one."""
        if search.is_optional:  # A time seldom moves back, so this is done only where it is cheap.
            with suppress(_LongListError, RejectedError, UnprovedWindowError):
                self._read(self.reader.plan(search.start, search.end), most_rows=_SHORT_LIST)
            return []
        if not self._findings.searching:
            self.checkpoint.planner = self.reader.plan(search.start, search.end)
            self._findings.searching = True
        try:
            listing = self._read(self.checkpoint.planner)
        except RejectedError:
            if search.allowed_end is None:
                raise
            return [_halfway(search, search.allowed_end, search.end)]
        if search.refused_end is not None:
            return [_halfway(search, search.end, search.refused_end)]
        # A window with no end showed all later time when it was read at a record's own time.
        spec, wanted = self._spec, self._wanted.values()
        unsettled = [r for r in wanted if spec.has_window_end or not self._own_times(r)]
        is_past = spec.has_window and 0 < listing.newest < self.reader.now() - DAY
        self._doubt(unsettled, listing, holds_edits=not is_past)
        return []

    def _doubt(self, records: Iterable[Record], listing: _Listing, holds_edits: bool) -> None:
        """Note the records that a limit on the length of this list may have hidden.

        `holds_edits` says that a row which was edited lately would have moved into this list.
        """
        count, state = listing.possible_cap, self.reader.state
        if not count:
            return
        listed = list(listing.rows.values()) if len(listing.rows) == count else []
        inside = {r.head.id: sorts_inside(_listed_row(r), listed) for r in records}
        if listing.past_end is None:
            places = (sorts_inside(_listed_row(r), listed) for r in self._wanted.values())
            listing.past_end = list(places).count(False)
        past_end = listing.past_end
        if not (count == state.result_cap or may_be_cut_off(count, state.longest_list, past_end)):
            return
        # A new limit would also hide the rows that were last before it came.
        is_excluded = count < state.longest_list and all(inside.values())
        is_any_hidden = holds_edits and puts_edits_last(listed) and not is_excluded
        for name, is_inside in inside.items():
            if is_any_hidden or not is_inside:
                self._findings.doubts[name] = (
                    f"the source lists exactly {count} rows where they would be, "
                    "which may be the most that it gives for one query"
                )

    def _read(self, planner: WindowPlanner, most_rows: float = float("inf")) -> _Listing:
        """Read a range. Only the wanted rows are stored, since it may begin before `start`."""
        findings, listing = self._findings, _Listing()
        store = partial(self.reader.writer.store, withhold=findings.withhold)

        def store_wanted(records: Sequence[Record]) -> Written:
            return store([record for record in records if id_hash(record.head.id) in self._wanted])

        def note(page: Page, batch: Batch) -> None:
            shown = {*page.summary.ids, *map(id_hash, batch.records)}
            self._saw_rows |= bool(shown)
            for hashed in shown & self._wanted.keys():
                findings.moved_or_gone.pop(self._wanted.pop(hashed).head.id, None)
            times = [next(iter(stamps.values())) for stamps in page.summary.stamps if stamps]
            for time in times:
                findings.note_listed(time)
            listing.newest = max([listing.newest, *times])
            if len(listing.rows) <= _SHORT_LIST:
                listing.rows |= {name: _listed_row(r) for name, r in batch.records.items()}
            if max(len(listing.rows), planner.total or 0) > most_rows:
                raise _LongListError

        self.reader.read(planner, note, store_wanted)
        # By version, each page is a query of its own, so no cap can end the list.
        listing.possible_cap = None if self.source.by_version else planner.possible_cap
        return listing

    def _want(self, ids: Iterable[str]) -> list[Record]:
        """Make these the records that the next reads look for."""
        self._wanted = {self._hash(record): record for record in self.mirror.get_many(ids)}
        self._listings, self._complete_from = {}, float("inf")
        return list(self._wanted.values())

    def _own_times(self, record: Record) -> list[int]:
        """The times at which a window may show the record, the likeliest first."""
        stamps = self.source.metadata(record.data).stamps if self._spec.has_window else {}
        return list(dict.fromkeys(stamps.values()))

    def _source_id(self, record: Record) -> str:
        """The id as the source gives it, which may be spelt differently from the stored one."""
        return row_id(record.data, self.id_path) or record.head.id

    def _hash(self, record: Record) -> int:
        return id_hash(self._source_id(record))


def _halfway(search: Search, allowed: int, refused: int) -> Search:
    """Some sources refuse an end that is in their own future. Find the latest that they allow."""
    if refused - allowed <= 1:
        return Search(search.start, allowed)
    middle = (allowed + refused) // 2
    return Search(search.start, middle, allowed_end=allowed, refused_end=refused)


def _listed_row(record: Record) -> ListedRow:
    return ListedRow(record.head.id, record.head.created, record.head.version)

"""The reader behind pull, backfill and reconcile. It fetches pages while it stores earlier ones."""

import math
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

from syncline.base.errors import DeadlineExceededError, SynclineError
from syncline.base.exactjson import digest
from syncline.base.redaction import redact
from syncline.base.times import format_time
from syncline.domain.evidence import is_usual_limit
from syncline.domain.records import Record, RecordMeta
from syncline.stages.pull.checkpoint import Checkpoint, Checkpoints
from syncline.stages.pull.details import Details
from syncline.stages.pull.pages import Page, PageFetcher
from syncline.stages.pull.result_cap import RowCounts
from syncline.stages.pull.route_change import follow_route
from syncline.stages.pull.row_parser import Batch, RowParser, aside_name
from syncline.stages.pull.source_checks import (
    RepeatedIds,
    first_page_problem,
    has_future_rows,
    last_page_problem,
    lists_no_more,
    window_problem,
)
from syncline.stages.pull.source_clock import MOST_SKEW, SourceClock
from syncline.stages.pull.window_planner import PageRequest, WindowPlanner
from syncline.stages.pull.writer import Writer, Written
from syncline.stages.run import Run, RunContext
from syncline.store.mirror import Mirror
from syncline.store.shards import cursor_after
from syncline.store.state import States

_PAGES_STORED_TOGETHER = 4  # half of those in flight, so that the source is kept busy meanwhile


class UnprovedWindowError(SynclineError):
    """A window could not be shown to be complete."""


@dataclass
class Reader:
    context: RunContext
    stage: str
    writer: Writer
    pages: PageFetcher
    parser: RowParser
    checkpoints: Checkpoints
    mirror: Mirror
    states: States
    executor: Callable[[int], Executor]
    pages_at_once: int
    details: Details | None = None  # for a source whose rows need more calls

    @classmethod
    def of(cls, run: Run, writer: Writer) -> "Reader":
        source, spec, states = run.source, run.strategy.source, run.store.states
        reads = [spec.fingerprint(), run.source_params(0, 0), source.identity]
        reads += filter(None, [source.wider_route])
        follow_route(run.context, run.source.wider_route, writer.lease.state)
        # A checkpoint holds only for the settings and the range that it was made with.
        settings = digest([*reads, run.options.start, run.options.end])
        reader = cls(
            run.context,
            run.stage,
            writer,
            PageFetcher.of(run),
            RowParser(run.strategy, source, run.id_path, run.renderer),
            Checkpoints(states, run.name, run.stage, settings, writer.lease, run.clock),
            run.mirror,
            states,
            run.executor,
            source.pages_at_once if run.runtime.parallel else 1,
        )
        all_settings = digest([*reads, run.strategy.timezone, run.strategy.hooks])
        reader.source_clock.forget_stale(all_settings, run.clock.now())
        reader.state.reconcile_interval = source.reconcile_interval
        if source.completer:
            reader.details = Details.of(run, source.completer, reader.state, reader.checkpoints)
        return reader

    def __post_init__(self) -> None:
        self.state = state = self.writer.lease.state
        self._strategy, self._spec = self.context.strategy, self.context.strategy.source
        self.source_clock = SourceClock(state, self._strategy, self.pages.source.longest_window)
        # A full read tests the source's claims afresh. A pull relies on what those have shown.
        is_first_pull = self.stage == "pull" and state.watermark is None
        is_full = is_first_pull or self.stage in ("backfill", "reconcile")
        self._counts = RowCounts(0 if is_full else state.most_rows, cap=state.result_cap)
        self._is_full = self._tests_settings = is_full

    def now(self) -> int:
        """Returns the end of a window that reaches up to now."""
        clock, asked = self.context.clock, self.context.options.asked_at
        if asked is None or not self._spec.has_window_end:
            return int(clock.now())
        end = max(math.floor(asked) + 1, int(clock.now()))
        clock.sleep(end - clock.now())
        return end

    def plan(self, start: int, end: int, cuts: Iterable[int] = ()) -> WindowPlanner:
        """Plans a read of any range. Each request is rounded outwards."""
        source, window = self.pages.source, self.pages.window
        start = max(start, source.earliest_start(self.context.clock.now()))
        planner = WindowPlanner(
            start,
            end,
            settled=int(self.context.clock.now()) - self.source_clock.overlap,
            by_cursor=source.by_cursor,
            divisible=self._spec.has_window_end,
            has_start=self._spec.has_window,
            step=window.step,
            counts=self._counts,
            max_rows=source.max_rows,
        )
        if start < end:
            planner.plan(source.page_size, window.longest, cuts)
        return planner

    def read(
        self,
        planner: WindowPlanner,
        on_page: Callable[[Page, Batch], None] | None = None,
        store: Callable[[Sequence[Record]], Written] | None = None,
    ) -> None:
        """Reads and stores until every window is proved, or raises `UnprovedWindowError`."""
        context, repeated = self.context, RepeatedIds()
        began = int(context.clock.now()) + self.state.clock_offset
        if self.details:
            self.details.begin_read()
        try:
            with closing(self._fetch(planner)) as groups:
                for pages in groups:
                    batches = [self._parse(planner, *fetched) for fetched in pages]
                    records = [record for batch in batches for record in batch.records.values()]
                    self._note_times(records, (store or self.writer.store)(records))
                    for (request, page), batch in zip(pages, batches, strict=True):
                        self.after_storing(batch, len(page.summary.ids))
                        if self.pages.source.system_id is None and not repeated.found:
                            self._check_ids(planner, request, batch, repeated, began)
                        if on_page:
                            on_page(page, batch)
                        # Only now, so that a checkpoint never counts a row that is not stored.
                        planner.take(request, page.summary)
        finally:
            if self.stage == "reconcile":
                self.source_clock.report_late_rows(int(context.clock.now()), planner.step)
        if planner.left:
            raise DeadlineExceededError("The run met its deadline; the next one goes on from here.")
        if self.details and (failure := self.details.wrong_address()):
            planner.add_gap(planner.start, planner.end, failure)
        if self.stage == "pull" and not planner.gaps:
            self._test_cap_without_end(planner)
        self.state.result_cap = planner.counts.cap
        if planner.gaps:
            raise self._unproved(**planner.gaps[0])
        self.state.most_rows = max(planner.counts.earlier_most, planner.counts.most)
        self.state.longest_list = max(self.state.longest_list, self.state.most_rows)
        self._name_possible_cap(planner)

    def _fetch(
        self, planner: WindowPlanner
    ) -> Generator[list[tuple[PageRequest, Page]], None, None]:
        """Yields the pages that the planner asks for, in order, while later ones are fetched."""
        context, pool = self.context, self.executor(self.pages_at_once)
        in_flight: deque[tuple[PageRequest, Future[Page]]] = deque()
        # Details take long, so each page is stored as soon as it has them.
        together = 1 if self.details else _PAGES_STORED_TOGETHER

        def launch() -> None:
            while len(in_flight) < self.pages_at_once and context.deadline.left() > 0:
                if not (request := planner.next_request()):
                    break
                in_flight.append((request, pool.submit(self.pages.fetch, request)))

        try:
            launch()
            while in_flight:
                pages = list(_arrived(in_flight, together))
                for request, page in pages:
                    # With a limit on windows, the first ones are often empty for a good reason.
                    is_telling = page.summary.ids or request.scan.end == planner.end
                    if is_telling or not self.pages.source.longest_window:
                        self._test_settings(planner, request, page)
                yield pages
                launch()
                if context.options.on_progress:
                    context.options.on_progress(context.report.counts["read"], planner.total)
                self.checkpoints.keep()
        finally:
            pool.shutdown(cancel_futures=True)

    def read_rows_at_start(self) -> None:
        """Reads the rows stamped exactly at `start`, which an exclusive bound does not show."""
        start = self._strategy.start_at
        if not (start and self._spec.has_window_end and start < self.context.clock.now()):
            return

        def is_in_range(record: Record) -> bool:
            stamps = self.pages.source.metadata(record.data).stamps
            return next(iter(stamps.values()), 0) >= start

        self.read(
            self.plan(start - 1, start + 1),
            store=lambda records: self.writer.store(list(filter(is_in_range, records))),
        )

    def drop_aside(self, names: Collection[str]) -> None:
        """Forget the rows that were set aside, and have since been corrected or deleted."""
        self.states.drop_aside(self._strategy.name, names)
        self.state.aside_changes += bool(names)

    @cached_property
    def _aside(self) -> set[str]:
        return {name for name, _ in self.states.aside(self._strategy.name)}

    def walk_mirror(self, checkpoint: Checkpoint) -> Iterator[RecordMeta]:
        """Yields every live record, from the checkpoint's cursor on."""
        if self.writer.loaded_heads is not None and checkpoint.cursor is None:
            yield from [head for head in self.writer.loaded_heads.values() if not head.deleted]
            return
        for head in self.mirror.walk_heads(checkpoint.cursor):
            if not head.deleted:
                yield head
            checkpoint.cursor = cursor_after(head.id)
            self.checkpoints.keep()
            self.context.deadline.check()

    def report_unreachable(self, start: int) -> None:
        """Says so if a read should begin before the oldest time that the source answers for."""
        earliest = self.pages.source.earliest_start(self.context.clock.now())
        if 0 < start < earliest:
            zone = self._strategy.zone
            self.context.report.faults.append(
                f"{self._strategy.name}: the rows from {format_time(start, zone)} to "
                f"{format_time(earliest, zone)} were not read, because the source lists nothing "
                "that old (`source.max_age`). Later rows are read as usual."
            )

    def _parse(self, planner: WindowPlanner, request: PageRequest, page: Page) -> Batch:
        if not self.details:
            return self.parser.parse(page.rows, page.window_start)
        batch, failure = self.details.complete(page)
        if failure:
            planner.add_gap(request.scan.start, request.scan.end, failure)
        return batch

    def _test_settings(self, planner: WindowPlanner, request: PageRequest, page: Page) -> None:
        """Tests the paging, the window's unit and the clock, at the first page of a full read."""
        is_due, self._tests_settings = self._tests_settings, False
        if not is_due or request.page.index or not page.summary.info.unknown_api:
            return
        first = (self.pages, request.scan.start, request.scan.end, page.summary)
        problem = first_page_problem(*first) or last_page_problem(*first)
        # An empty window is no surprise from a source that has listed rows before.
        if not problem and self._spec.has_window and (page.summary.ids or not self.state.records):
            has_end, is_cut = self._spec.has_window_end, self.pages.source.longest_window
            start = planner.start if is_cut and not page.summary.ids else request.scan.start
            problem = window_problem(self.pages, start, *first[2:], has_end=has_end)
        if problem:
            planner.add_gap(planner.start, planner.end, problem)  # Earlier windows only look empty.
            raise self._unproved(request.scan.start, request.scan.end, problem)
        can_look_ahead = self._spec.has_window_end and not self.pages.source.longest_window
        if can_look_ahead and has_future_rows(self.pages, int(self.context.clock.now())):
            self.state.early_by = MOST_SKEW

    def _test_cap_without_end(self, planner: WindowPlanner) -> None:
        """Finds a cap on a window that has no end, and so cannot be asked for in parts.

        If the mirror has more records than the window showed, an earlier start must show more.
        """
        count, floor = planner.possible_cap or 0, self._strategy.start_at or 0
        is_open_ended = planner.unknown_api and planner.has_start and not self._spec.has_window_end
        if not (is_open_ended and is_usual_limit(count) and count < self.state.records):
            return
        if floor < planner.start and lists_no_more(self.pages, floor, planner.end, count):
            reason = (
                f"the source lists no more than {count} rows for a query, so it may have left "
                "some out. Add CURRENT_TIME to the request, or ask for the oldest rows first"
            )
            planner.add_gap(planner.start, planner.end, reason)

    def _name_possible_cap(self, planner: WindowPlanner) -> None:
        """Says that a list may have been cut off, where no request can tell. Most were not."""
        count, details = planner.possible_cap or 0, self.context.report.details
        is_longest = count >= self.state.longest_list and not self.pages.source.by_version
        is_suspect = planner.unknown_api and is_longest and is_usual_limit(count)
        if is_suspect and self._is_full and "possible_cap" not in details:
            details["possible_cap"] = count
            self.context.log.warning(
                f"The source lists a total of exactly {count} rows, and no narrower window can "
                "be asked for. Check that this is not the most that it gives for one query."
            )

    def _check_ids(
        self,
        planner: WindowPlanner,
        request: PageRequest,
        batch: Batch,
        repeated: RepeatedIds,
        began: int,
    ) -> None:
        for record in batch.records.values():
            if repeated.has_changed(record.head):
                stamps = self.pages.source.metadata(record.data).stamps.values()
                was_edited = request.scan.total is None and max(stamps, default=0) >= began
                request.scan.has_changed_rows |= not was_edited
        repeated.found = repeated.found or next(iter(batch.repeated_ids), None)
        if repeated.found:
            reason = (
                f"two different rows have the {self.pages.id_path} {repeated.found!r}, so one "
                "replaces the other. Set `source.id` to something unique"
            )
            planner.gaps.insert(0, {"start": planner.start, "end": planner.end, "reason": reason})

    def _note_times(self, records: Sequence[Record], written: Written) -> None:
        if not (written and self._spec.has_window and self.state.watermark):
            return
        rows = {record.head.id: record.data for record in records}
        changes = (
            (self.pages.source.metadata(rows[new.id]), old is None)
            for new, old in written
            if new.id in rows and (old is None or new.version != old.version)
            if not (old and new.is_older_than(old))  # No pull could have brought a restored row.
        )
        self.source_clock.see_changes(changes, int(self.context.clock.now()))

    def after_storing(self, batch: Batch, rows_read: int) -> None:
        """Keeps the batch's invalid rows, counts it, and stops rereading its closed records."""
        if self.details:
            self.details.rereads.drop_closed()
        log, counts = self.context.log, self.context.report.counts
        if self.state.aside_changes:
            self.drop_aside(self._aside & set(map(aside_name, batch.records)))
        self.states.set_aside(self._strategy.name, redact(batch.aside))
        self.state.aside_changes += bool(batch.aside)
        for row in batch.aside.values():
            log.warning(f"A row was set aside. {row['reason']}", record=row["id"])
        for record_id in batch.repeated_ids:
            counts["repeated_ids"] += 1
            log.warning("One page holds two different rows with this id.", record=record_id)
        counts.update(read=rows_read, set_aside=len(batch.aside))

    def _unproved(self, start: int, end: int, reason: str) -> UnprovedWindowError:
        name, zone = self._strategy.name, self._strategy.zone
        window = f" from {format_time(start, zone)} to {format_time(end, zone)}"
        return UnprovedWindowError(
            f"{name}: the read{window if self._spec.has_window else ''} could not be proved "
            f"complete: {reason}. The next {self.stage} tries again. To check the paging, the "
            f"total and the ids, run `syncline probe {name}`."
        )


def _arrived(
    in_flight: deque[tuple[PageRequest, Future[Page]]], most: int
) -> Iterator[tuple[PageRequest, Page]]:
    """Yields the next page, and those after it that are here too. One write costs less."""
    for _ in range(most):
        request, future = in_flight.popleft()
        yield request, future.result()
        if not (in_flight and in_flight[0][1].done()) or in_flight[0][1].exception():
            return

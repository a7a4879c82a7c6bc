"""The one reader behind pull, backfill and reconcile. Pages are fetched while others are stored."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future

from syncline.base.errors import DeadlineExceededError, SynclineError
from syncline.base.exactjson import Json, digest
from syncline.base.redaction import redact
from syncline.base.times import format_time
from syncline.domain.records import Record, RecordMeta
from syncline.stages.pull.checkpoint import Checkpoint
from syncline.stages.pull.pages import Page, Pages
from syncline.stages.pull.row_parser import Batch, RowParser
from syncline.stages.pull.window_planner import PageRequest, WindowPlanner
from syncline.stages.pull.writer import Writer, Written
from syncline.stages.run import Run
from syncline.store.shards import cursor_after

_CHECKPOINT_SECONDS = 30
_PAGES_STORED_TOGETHER = 4  # half of those in flight, so that the source is kept busy meanwhile


class UnprovedWindowError(SynclineError):
    """A window could not be shown to be complete."""


class Reader:
    def __init__(self, run: Run, writer: Writer) -> None:
        self.run, self.lease, self.state = run, writer.lease, writer.lease.state
        self.writer = writer
        self.place: Checkpoint | None = None
        self.has_saved_place = False
        self._saved_at = run.clock.now()
        # A place holds only for the settings and the range that it was made with.
        source, options = run.strategy.source, run.options
        reads = (source.fingerprint(), run.source_params(0, 0), run.source.identity)
        self._settings = digest([*reads, options.start, options.end])

    def now(self) -> int:
        """The end of a window that reaches up to now."""
        clock, asked = self.run.clock, self.run.options.asked_at
        if asked is None or not self.run.strategy.source.has_window_end:
            return int(clock.now())
        end = max(math.floor(asked) + 1, int(clock.now()))
        clock.sleep(end - clock.now())
        return end

    def plan(self, start: int, end: int, cuts: Iterable[int] = ()) -> WindowPlanner:
        source, spec = self.run.source, self.run.strategy.source
        settled = int(self.run.clock.now()) - spec.lookback
        coverage = WindowPlanner(start, end, settled, source.by_cursor, spec.has_window_end)
        if start < end:
            coverage.plan(source.page_size, source.longest_window, cuts)
        return coverage

    def resume(self) -> Checkpoint | None:
        saved: Json = self.run.store.states.place(self.run.name, self.run.stage)
        self.has_saved_place = saved is not None
        if saved and saved["settings"] == self._settings:
            self.place = Checkpoint.restored(saved["place"])
        return self.place

    def checkpoint(self) -> None:
        """Call between steps of work: it keeps the lease, and now and then saves the place."""
        self.lease.keep()
        if self.run.clock.now() - self._saved_at > _CHECKPOINT_SECONDS:
            self.save_place()

    def save_place(self) -> None:
        run = self.run
        self.lease.save()
        if self.place:
            saved = {"settings": self._settings, "place": self.place.saved()}
            run.store.states.save_place(run.name, run.stage, saved)
            self.has_saved_place, self._saved_at = True, run.clock.now()

    def drop_place(self) -> None:
        if self.has_saved_place:
            self.run.store.states.drop_places(self.run.name, self.run.stage)
        self.place, self.has_saved_place = None, False

    def cover(
        self,
        coverage: WindowPlanner,
        on_page: Callable[[Page, Batch], None] | None = None,
        store: Callable[[Sequence[Record]], Written] | None = None,
    ) -> None:
        """Read and store until every window is proved.

        Raises `UnprovedWindowError` where one cannot be.
        """
        run, pages, intake = self.run, Pages(self.run), RowParser(self.run)
        at_once = run.source.pages_at_once if run.runtime.parallel else 1
        flying: deque[tuple[PageRequest, Future[Page]]] = deque()
        pool, store = run.executor(at_once), store or self.writer.store

        def launch() -> None:
            while len(flying) < at_once and run.deadline.left() > 0 and (ask := coverage.ask()):
                flying.append((ask, pool.submit(pages.fetch, ask)))

        try:
            launch()
            while flying:
                arrived = [(ask, page, intake.sort(page)) for ask, page in _arrived(flying)]
                store([r for *_, b in arrived for r in b.records.values()])
                for ask, page, batch in arrived:
                    self._account_for(page, batch)
                    if on_page:
                        on_page(page, batch)
                    # Only now, so that a saved place never counts a row that is not stored.
                    coverage.take(ask, page.sighting)
                launch()
                run.advance(run.report.counts["read"], coverage.total)
                self.checkpoint()
        finally:
            pool.shutdown(cancel_futures=True)
        if coverage.left:
            raise DeadlineExceededError("The run met its deadline; the next one goes on from here.")
        if coverage.gaps:
            raise UnprovedWindowError(self._describe(coverage))

    def walk_mirror(self, place: Checkpoint) -> Iterator[RecordMeta]:
        """Every live record, going on from where the place stands."""
        for head in self.run.mirror.walk_heads(place.cursor):
            if not head.deleted:
                yield head
            place.cursor = cursor_after(head.id)
            self.checkpoint()
            self.run.deadline.check()

    def _account_for(self, page: Page, batch: Batch) -> None:
        run = self.run
        run.store.states.set_aside(run.name, redact(batch.aside))
        for row in batch.aside.values():
            run.log.warning(f"A row was set aside. {row['reason']}", record=row["id"])
        run.report.counts.update(read=len(page.sighting.marks), set_aside=len(batch.aside))

    def _describe(self, coverage: WindowPlanner) -> str:
        gap, zone, name = coverage.gaps[0], self.run.strategy.zone, self.run.name
        window = f" from {format_time(gap['start'], zone)} to {format_time(gap['end'], zone)}"
        return (
            f"{name}: the read{window if self.run.strategy.source.has_window else ''} could not "
            f"be proved complete: {gap['reason']}. What was seen is stored, and the next "
            f"{self.run.stage} tries again. If it stays so, run `syncline probe {name}`, and "
            "check the paging and that `source.id` is unique."
        )


def _arrived(flying: deque[tuple[PageRequest, Future[Page]]]) -> Iterator[tuple[PageRequest, Page]]:
    """The next page, and those behind it that are here too: stored together, they cost less."""
    for _ in range(_PAGES_STORED_TOGETHER):
        ask, future = flying.popleft()
        yield ask, future.result()
        if not (flying and flying[0][1].done()) or flying[0][1].exception():
            return

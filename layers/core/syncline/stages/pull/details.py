"""Turns listed rows into whole records, for a source that needs more calls for each row."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from datetime import datetime

from syncline.base import limits
from syncline.base.errors import (
    LimitExceededError,
    RejectedError,
    SynclineError,
    TemplateError,
    ThrottledError,
    TransientError,
)
from syncline.base.exactjson import Json, digest
from syncline.base.keys import IdPath, row_id
from syncline.connectors.base import Source, SupportsDetail
from syncline.domain.progress import ReadState
from syncline.stages.pull.checkpoint import Checkpoints
from syncline.stages.pull.id_hashes import id_hash
from syncline.stages.pull.pages import Page
from syncline.stages.pull.rereads import Rereads
from syncline.stages.pull.row_parser import Batch, RowParser
from syncline.stages.run import Run, RunContext
from syncline.store.mirror import Mirror

CALLS_AT_ONCE = 8
_MOST_OUTAGES = 8  # calls in a row without an answer, after which the source counts as down


@dataclass
class Details:
    context: RunContext
    source: Source
    completer: SupportsDetail
    parser: RowParser
    id_path: IdPath
    mirror: Mirror
    state: ReadState
    checkpoints: Checkpoints
    rereads: Rereads
    executor: Callable[[int], Executor]
    skips_unchanged: bool  # A full read also looks for edits that have moved no time.

    @classmethod
    def of(
        cls, run: Run, completer: SupportsDetail, state: ReadState, checkpoints: Checkpoints
    ) -> "Details":
        source = run.source
        return cls(
            run.context,
            source,
            completer,
            RowParser(run.strategy, source, run.id_path, run.renderer),
            run.id_path,
            run.mirror,
            state,
            checkpoints,
            Rereads(run.store.states, run.name, source.refresh_while, run.renderer, completer),
            run.executor,
            run.stage == "pull" and not source.has_children,
        )

    def __post_init__(self) -> None:
        self.asked: set[int] = set()  # the ids that this run has asked for
        self._done: set[int] = set()  # the listed rows that this read has dealt with
        self._not_found = self._outages = 0

    @property
    def has_worked(self) -> bool:
        """Until a call has given a record, "not found" may only mean that its address is wrong."""
        return self.state.detail_settings == self.state.read_settings

    def begin_read(self) -> None:
        self._done, self._not_found = set(), 0

    def complete(self, page: Page) -> tuple[Batch, str | None]:
        """Return the page's whole records, and why some are lacking, if any are."""
        # A read may list a row several times, to prove its window.
        new = {id_hash(digest(row)): row for row in page.rows}
        rows = [row for key, row in new.items() if key not in self._done]
        self._done.update(new)
        invalid = [row for row in rows if not self._has_id(row)]
        rows = self._without_unchanged(list(filter(self._has_id, rows)))
        batch, records, failures, lacking = Batch(), [], [], {}
        for row, record in self.fetch(rows):
            name = row_id(row, self.id_path) or ""
            if isinstance(record, TemplateError | LimitExceededError):
                batch.set_aside(name, row, str(record), page.window_start)
            elif isinstance(record, SynclineError):
                failures.append(f"the record {name} could not be read: {str(record).rstrip('.')}")
            elif record is None:
                lacking[name] = row
                self.context.log.warning("The source has no record for a listed row.", record=name)
            else:
                records.append(record)
        self._not_found += len(lacking)
        self.rereads.add_not_found(lacking, page.window_start)
        whole = self.parser.parse(page.finish(records) + invalid, page.window_start)
        whole.aside |= batch.aside
        self.rereads.see(whole.records.values())
        return whole, next(iter(failures), None)

    def fetch(self, rows: Sequence[Json]) -> Iterator[tuple[Json, Json]]:
        """Yield each row with its record, with None if it is gone, or with the error."""

        def complete(row: Json) -> Json:
            try:
                return self.completer.complete(row)
            except ThrottledError:
                raise
            except (RejectedError, TransientError, TemplateError, LimitExceededError) as error:
                return error

        pool = self.executor(CALLS_AT_ONCE)
        try:
            for row, record in zip(rows, pool.map(complete, rows), strict=True):
                self._outages = self._outages + 1 if isinstance(record, TransientError) else 0
                if self._outages >= _MOST_OUTAGES:
                    raise record
                if not (record is None or isinstance(record, SynclineError)):
                    self.state.detail_settings = self.state.read_settings
                self.asked.add(id_hash(row_id(row, self.id_path) or ""))
                self.checkpoints.lease.keep()
                yield row, record
        finally:
            pool.shutdown(cancel_futures=True)

    def wrong_address(self) -> str | None:
        if self.has_worked or not self._not_found:
            return None
        return "the source has no record for any listed row. Check `source.detail`"

    def _has_id(self, row: Json) -> bool:
        return 0 < len((row_id(row, self.id_path) or "").encode()) <= limits.ID_BYTES

    def _without_unchanged(self, rows: list[Json]) -> list[Json]:
        versioned = list(filter(self._has_final_version, rows)) if self.skips_unchanged else []
        heads = self.mirror.heads(row_id(row, self.id_path) or "" for row in versioned)
        same = {
            id(row)
            for row in versioned
            if (head := heads.get(row_id(row, self.id_path) or ""))
            and not head.deleted
            and head.version == self.source.metadata(row).version
        }
        self.context.report.counts["unchanged"] += len(same)
        return [row for row in rows if id(row) not in same]

    def _has_final_version(self, row: Json) -> bool:
        """Whether no edit since the last pull can have left the row's version as it is."""
        known, state = self.source.metadata(row), self.state
        if not (known.version and state.caught_up_at and self.has_worked):
            return False
        if known.position is not None:
            return True
        # The time may be cut to a second, a minute or a day.
        stamp = max(known.stamps.values(), default=0)
        moment = datetime.fromtimestamp(stamp, self.context.strategy.zone)
        step = 2 if moment.second else 60 if moment.minute or moment.hour else 86400
        return stamp + step <= state.caught_up_at + min(state.clock_offset, -state.late_by)

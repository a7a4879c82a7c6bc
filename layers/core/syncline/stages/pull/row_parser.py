"""From a page's rows to records: which can be stored, which are left out, which are set aside."""

from dataclasses import dataclass, field

from syncline.base import exactjson, limits
from syncline.base.errors import LimitExceededError, TemplateError
from syncline.base.exactjson import Json, JsonObject, as_key, get_path
from syncline.domain.records import Record, RecordMeta
from syncline.stages.pull.pages import Page
from syncline.stages.run import Run

_LONGEST_NUMBER = 500
_SAMPLE_BYTES = 2000


class _InvalidRowError(Exception):
    pass


@dataclass
class Batch:
    """A record that `where` leaves out, or that is cancelled, comes as a tombstone."""

    records: dict[str, Record] = field(default_factory=dict)
    aside: dict[str, JsonObject] = field(default_factory=dict)


class RowParser:
    def __init__(self, run: Run) -> None:
        self._run, self._spec, self._id_path = run, run.strategy.source, run.id_path
        named = self._spec.id if self._spec.id != self._id_path else None
        self._number_path = self._spec.number or named

    def sort(self, page: Page) -> Batch:
        batch = Batch()
        for row in page.rows:
            record_id = as_key(get_path(row, self._id_path))
            try:
                record = self._record(record_id, row, page.window_start)
            except (_InvalidRowError, TemplateError, LimitExceededError) as error:
                name = exactjson.digest([record_id, None if record_id else row])
                batch.aside[name] = _aside(record_id, row, str(error), page.window_start)
                continue
            twin = batch.records.get(record.head.id)
            if twin and twin.head.digest != record.head.digest:
                self._run.report.counts["repeated_ids"] += 1
                self._run.log.warning(
                    f"One page holds two rows with this {self._id_path}, and only the newer is "
                    "kept. If they are two records, set `source.id` to a field that is unique.",
                    record=record_id,
                )
            if not (twin and record.head.is_older_than(twin.head)):
                batch.records[record.head.id] = record
        return batch

    def _record(self, record_id: str | None, row: Json, window_start: int) -> Record:
        if record_id is None:
            raise _InvalidRowError(
                f"It has no `{self._id_path}`. Give it one, or correct `source.id`."
            )
        if len(record_id.encode()) > limits.ID_BYTES:
            raise _InvalidRowError(
                f"Its id is longer than {limits.ID_BYTES} bytes. Correct `source.id`."
            )
        data = exactjson.serialize(row, sort_keys=True)
        if len(data) > limits.RECORD_BYTES:
            raise _InvalidRowError(
                f"It has {len(data):,} bytes, and the limit is {limits.RECORD_BYTES:,}. "
                "Take its largest field out in a source hook."
            )
        brackets = data.count(b"{") + data.count(b"[")
        if brackets > limits.NESTING and exactjson.nested_deeper(row, limits.NESTING):
            raise _InvalidRowError(
                f"It is nested over {limits.NESTING} deep. Flatten it in a source hook."
            )
        source, where = self._run.source, self._spec.where
        facts = source.facts(row)
        wanted = not facts.cancelled and (not where or self._run.renderer.holds(where, record=row))
        number = as_key(get_path(row, self._number_path)) if self._number_path else None
        # With no check by id to correct it, only the earliest stamp is safe to rely on.
        stamp = (max if source.checks_by_id else min)(facts.stamps.values(), default=0)
        head = RecordMeta(
            record_id,
            number and number[:_LONGEST_NUMBER],
            exactjson.fingerprint(data),
            facts.version,
            max(stamp, window_start),
            facts.created,
            deleted=not wanted,
        )
        return Record(head, row)


def _aside(record_id: str | None, row: Json, reason: str, window_start: int) -> JsonObject:
    return {
        "id": record_id and record_id[:_LONGEST_NUMBER],
        "reason": reason,
        "sample": exactjson.dumps(row)[:_SAMPLE_BYTES].decode(errors="ignore"),
        "since": window_start,
    }

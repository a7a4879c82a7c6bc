"""Turns a page's rows into records, and sets aside the rows that cannot be stored."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone

from syncline.base import exactjson, limits
from syncline.base.errors import LimitExceededError, TemplateError
from syncline.base.exactjson import Json, JsonObject, as_key, get_path
from syncline.base.keys import IdPath, row_id
from syncline.base.times import read_time
from syncline.config.strategies import Strategy
from syncline.connectors.base import Source
from syncline.domain.reading import RowMetadata
from syncline.domain.records import Record, RecordMeta
from syncline.templating import Renderer

_LONGEST_NUMBER = 500
_SAMPLE_BYTES = 2000
_FIELD_LEVELS = 5
_ANOTHER_ZONE = timezone(timedelta(hours=1))


class _InvalidRowError(Exception):
    pass


@dataclass
class Batch:
    """The records of one page. One that is cancelled or fails `where` is a tombstone."""

    records: dict[str, Record] = field(default_factory=dict)
    aside: dict[str, JsonObject] = field(default_factory=dict)
    repeated_ids: list[str] = field(default_factory=list)  # each on two rows that differ

    def set_aside(self, record_id: str | None, row: Json, reason: str, window_start: int) -> None:
        self.aside[aside_name(record_id, row)] = {
            "id": record_id and record_id[:_LONGEST_NUMBER],
            "reason": reason,
            "fields": _short_fields(row),  # for `gather.by`, to find the row's document
            "sample": exactjson.dumps(row)[:_SAMPLE_BYTES].decode(errors="ignore"),
            "since": window_start,
        }


class RowParser:
    def __init__(
        self, strategy: Strategy, source: Source, id_path: IdPath, renderer: Renderer
    ) -> None:
        self._spec, self._zone = strategy.source, strategy.zone
        self._start, self._has_window = strategy.start_at or 0, strategy.source.has_window
        self._source, self._id_path, self._renderer = source, id_path, renderer
        named = self._spec.id if self._spec.id != self._id_path else None
        self._number_path = self._spec.number or (named if isinstance(named, str) else None)

    def parse(self, rows: list[Json], window_start: int) -> Batch:
        batch = Batch()
        for row in rows:
            if self._source.lists_before_start and self._is_before_start(row, window_start):
                continue
            record_id = row_id(row, self._id_path)
            try:
                record = self._record(record_id, row, window_start)
            except (_InvalidRowError, TemplateError, LimitExceededError) as error:
                batch.set_aside(record_id, row, str(error), window_start)
                continue
            twin = batch.records.get(record.head.id)
            if twin and twin.head.digest != record.head.digest:
                batch.repeated_ids.append(record.head.id)
            if not (twin and record.head.is_older_than(twin.head)):
                batch.records[record.head.id] = record
        return batch

    def _is_before_start(self, row: Json, window_start: int) -> bool:
        """A backfill's window may begin before `start`."""
        start = min(self._start, window_start) if self._has_window else self._start
        return max(self._source.metadata(row).stamps.values(), default=start) < start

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
        source, where = self._source, self._spec.where
        facts = source.metadata(row)
        wanted = not facts.cancelled and (not where or self._renderer.holds(where, record=row))
        number = as_key(get_path(row, self._number_path)) if self._number_path else None
        # With no check by id to correct it, only the earliest stamp is safe to rely on.
        stamp = (max if source.checker else min)(facts.stamps.values(), default=0)
        head = RecordMeta(
            record_id,
            number and number[:_LONGEST_NUMBER],
            exactjson.fingerprint(data),
            None if self._has_ambiguous_time(row, facts) else facts.version,
            max(stamp, window_start),
            facts.created,
            deleted=not wanted,
        )
        return Record(head, row)

    def _has_ambiguous_time(self, row: Json, facts: RowMetadata) -> bool:
        """In the hour that repeats when clocks go back, a later edit can have an earlier time."""
        if not (facts.version and facts.stamps):
            return False
        path, stamp = max(facts.stamps.items(), key=lambda item: item[1])
        moment = datetime.fromtimestamp(stamp, self._zone)
        if moment.utcoffset() == moment.replace(fold=1 - moment.fold).utcoffset():
            return False
        value = get_path(row, path)
        return read_time(value, UTC) != read_time(value, _ANOTHER_ZONE)


def aside_name(record_id: str | None, row: Json = None) -> str:
    return exactjson.digest([record_id, None if record_id else row])


def _short_fields(value: Json, levels: int = _FIELD_LEVELS) -> Json:
    """A copy in which lists, long texts and deep objects are null."""
    if isinstance(value, dict):
        return (
            {k: _short_fields(inner, levels - 1) for k, inner in value.items()} if levels else None
        )
    is_long = isinstance(value, str) and len(value) > limits.ID_BYTES
    return None if is_long or isinstance(value, list) else value

"""Jushuitan's lists as sources. Orders and shipments can be cancelled, and move to an archive."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from syncline.base.clock import Clock
from syncline.base.errors import RejectedError
from syncline.base.exactjson import Json, JsonObject, get_path
from syncline.base.keys import row_id
from syncline.base.times import parse_time
from syncline.connectors.http.client import Client
from syncline.connectors.http.source import HttpSource
from syncline.connectors.http.source_config import HttpSourceSpec
from syncline.connectors.jushuitan.config import DocumentList
from syncline.domain.reading import PageRef, RowMetadata
from syncline.templating import Renderer

_BEIJING = ZoneInfo("Asia/Shanghai")
_WEEK = 7 * 86400
_MOST_WEEKS_CHECKED = 53  # A longer time is sampled, so that the check ends within one run.


class JushuitanSource(HttpSource):
    is_known_api = True
    row_zone = _BEIJING


class DocumentSource(JushuitanSource):
    archives = True

    def __init__(
        self,
        client: Client,
        spec: HttpSourceSpec,
        renderer: Renderer,
        kind: DocumentList,
        clock: Clock,
    ) -> None:
        super().__init__(client, spec, renderer)
        self._kind, self.system_id, self.checker = kind, kind.id, self
        self._clock = clock
        self._cancelled = [one for one in kind.cancelled if one != spec.request.get("status")]

    def metadata(self, row: Json) -> RowMetadata:
        lineage = row_id(row, list(self._kind.lineage))
        cancelled = get_path(row, "status") in self._cancelled
        return replace(super().metadata(row), cancelled=cancelled, lineage=lineage)

    def exists(self, record_id: str, data: Json, params: JsonObject) -> bool:
        return self.existing([data])[0]

    def existing(self, records: list[Json]) -> list[bool]:
        ids = [row_id(record, self._kind.id) or "" for record in records]
        found: JsonObject = {}
        for archive in (False, True):  # In this order, a row that moves meanwhile is still seen.
            left, size = [one for one in ids if one not in found], self._kind.most_ids
            for at in range(0, len(left), size):
                found |= self._by_id(left[at : at + size], archive)
        return [one in found and not self.metadata(found[one]).cancelled for one in ids]

    def diagnose(self) -> Iterator[str]:
        return self.first_load_gaps()

    def first_load_gaps(self) -> Iterator[str]:
        if self.spec.start is None or self.spec.request.get("archive"):
            return
        try:
            if self._has_archived_since(parse_time(self.spec.start, self.renderer.zone)):
                yield (
                    "Jushuitan has archived rows from after `start`, and a first load does not "
                    "read them. If you need them, add a strategy with `request: {archive: true}`."
                )
        except RejectedError as error:
            yield f"Could not check for archived rows, which a first load does not read: {error}"

    def _has_archived_since(self, start: int) -> bool:
        request = self.renderer.render(self.spec.request) | {"archive": True}
        weeks = range(start, int(self._clock.now()), _WEEK)
        for week in weeks[:: len(weeks) // _MOST_WEEKS_CHECKED + 1]:
            begin, end = (datetime.fromtimestamp(t, _BEIJING) for t in (week, week + _WEEK - 1))
            window = {"modified_begin": f"{begin:%F %T}", "modified_end": f"{end:%F %T}"}
            if self._query(request | window):
                return True
        return False

    def _by_id(self, ids: list[str], archive: bool) -> JsonObject:
        name = self._kind.id
        values = [int(one) if name == "o_id" and one.isdecimal() else one for one in ids]
        rows = self._query({f"{name}s": values, "archive": archive})
        found = {row_id(row, name) or "": row for row in rows}
        if not found.keys() <= set(ids):
            raise RejectedError(f"{self.client.name} answered with other rows than were asked for.")
        return found

    def _query(self, request: JsonObject) -> list[Json]:
        size = self._kind.largest_page
        return self.read_page(request | {"page_index": 1, "page_size": size}, PageRef(size))[0]

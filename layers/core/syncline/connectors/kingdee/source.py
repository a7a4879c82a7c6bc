"""A Kingdee form as a source: one record for each document, paged by its internal id."""

import re
from datetime import datetime

from syncline.base.errors import ConfigError, RejectedError
from syncline.base.exactjson import Json, JsonObject, get_path
from syncline.base.times import parse_time, read_time
from syncline.connectors.base import Reply, Source
from syncline.connectors.kingdee.client import Client
from syncline.connectors.kingdee.config import KingdeeSourceSpec
from syncline.connectors.kingdee.documents import DocumentQuery
from syncline.connectors.kingdee.filters import fixed_part
from syncline.connectors.kingdee.form import MOST_ROWS, Form, value_of, without
from syncline.connectors.kingdee.replies import ReadFailed
from syncline.connectors.kingdee.window import Window
from syncline.domain.reading import PageInfo, PageRef, RowMetadata
from syncline.templating import Renderer

_INTERNAL_ID = re.compile(r"F[A-Z]*ID|\w+_F(Entry|Detail)ID", re.IGNORECASE)
_FIELD = re.compile(r"F[\w.]+", re.IGNORECASE)
_OURS = ("FormId", "FieldKeys", "FilterString", "OrderString", "TopRowCount", "StartRow", "Limit")
_SAMPLE_TIMES = (1_700_000_000, 1_740_000_101)  # which differ in every part of a date and time
_EARLIEST = 86400  # the start of a strategy that has none; a day after 1970 in any zone


class KingdeeSource(Source):
    by_cursor = True

    def __init__(self, client: Client, spec: KingdeeSourceSpec, renderer: Renderer) -> None:
        internal = spec.id if _INTERNAL_ID.fullmatch(spec.id or "") else None
        self._form = Form(client, renderer.render(spec.api), internal)
        self._lines = spec.lines
        self._zone = renderer.zone
        self.identity = self._form.identity
        self.system_id = self._form.id_field
        self.page_size = min(spec.page_size or 500, MOST_ROWS)
        keys = [
            key
            for key in (spec.id, spec.number)
            if key and _FIELD.fullmatch(key) and key.partition(".")[0] not in spec.lines
        ]
        self._fields = [*spec.fields, *keys]
        samples = (
            _condition(renderer.render(spec.request, LAST_SYNC_TIME=time, CURRENT_TIME=time))
            for time in _SAMPLE_TIMES
        )
        self._fixed_filter = fixed_part(*samples)
        self._window = None
        if spec.has_window:
            sample = renderer.render(spec.request, LAST_SYNC_TIME=0, CURRENT_TIME=0)
            start = parse_time(spec.start, self._zone) if spec.start else _EARLIEST
            start_time = datetime.fromtimestamp(start, self._zone)
            self._window = Window(self._form, _condition(sample), start_time, self._zone)

    def request(self, params: JsonObject, page: PageRef) -> JsonObject:
        # The id to go on from is added by `call`, where no hook can lose it.
        return {
            "FormId": self._form.name,
            "FieldKeys": ",".join(self._header_fields(params)),
            "FilterString": _condition(params),
            "Limit": page.size,
        } | without(params, *_OURS)

    def call(self, request: JsonObject, page: PageRef) -> Reply:
        try:
            documents, last = self._page(request, page)
        except ReadFailed as error:
            return Reply(error.body or {}, error)
        return Reply({"rows": documents}, info=PageInfo(next_cursor=last))

    def rows(self, body: Json) -> list[Json]:
        rows = get_path(body, "rows")
        if not isinstance(rows, list):
            raise RejectedError(
                'The reply has no list under "rows". A source hook must leave one there.'
            )
        return rows

    def metadata(self, row: Json) -> RowMetadata:
        times = {field: self._time(row, field) for field in ("FModifyDate", "FCreateDate")}
        stamps = {field: int(time.timestamp()) for field, time in times.items() if time}
        modified = times["FModifyDate"]
        version = f"{modified:%Y-%m-%dT%H:%M:%S.%f}" if modified else None
        return RowMetadata(version, stamps, stamps.get("FCreateDate"))

    def exists(self, record_id: str, data: Json, params: JsonObject) -> bool:
        """A document that has left the filter counts as gone, since no pull shows it again."""
        return self._form.by_id(record_id, where=self._fixed_filter) is not None

    def is_cancelled(self, record_id: str, data: Json) -> bool:
        return not self.exists(record_id, data, {})

    def invoke(self, api: str, params: Json) -> Json:
        return self._form.invoke(api, params)

    def _page(self, request: JsonObject, page: PageRef) -> tuple[list[JsonObject], Json]:
        fields, condition = self._header_fields(request), _condition(request)
        guesses: list[str] = []
        if self._window:
            condition, guesses = self._window.widen(condition, fields)
        query = DocumentQuery(self._form, fields, self._lines, condition, without(request, *_OURS))
        try:
            return query.page(page.cursor, min(page.size, MOST_ROWS))
        except ReadFailed as error:
            if not self._form.learn_missing(error, guesses):
                raise
        return self._page(request, page)

    def _header_fields(self, request: JsonObject) -> list[str]:
        asked = str(value_of(request, "FieldKeys") or "").split(",")
        names = (name.strip() for name in (*self._fields, *asked, self._form.id_field))
        return list(dict.fromkeys(filter(None, names)))

    def _time(self, row: Json, field: str) -> datetime | None:
        time = read_time(value_of(row, field), self._zone) if isinstance(row, dict) else None
        # An empty date comes as the year 1, 1753 or 1900.
        return time if time and time.year >= 1970 else None


def _condition(request: JsonObject) -> str:
    condition = value_of(request, "FilterString") or ""
    if not isinstance(condition, str):
        raise ConfigError(
            "source.request.FilterString must be text, such as FDocumentStatus = 'C'."
        )
    return condition.strip()

"""A Kingdee form as a source: one record for each document, paged by its internal id."""

import re
from datetime import datetime

from syncline.base.errors import ConfigError, RejectedError
from syncline.base.exactjson import Json, JsonObject, get_path
from syncline.config.strategies import SourceSpec
from syncline.connectors.base import Reply, Source
from syncline.connectors.kingdee.client import Client
from syncline.connectors.kingdee.documents import DocumentQuery
from syncline.connectors.kingdee.form import MOST_ROWS, Form, value_of, without
from syncline.connectors.kingdee.replies import ReadFailed
from syncline.domain.reading import PageInfo, PageRef, RowMetadata
from syncline.templating import Renderer

_INTERNAL_ID = re.compile(r"F[A-Z]*ID|\w+_FEntryID", re.IGNORECASE)
_FIELD = re.compile(r"F[\w.]+", re.IGNORECASE)
_OURS = ("FormId", "FieldKeys", "FilterString", "OrderString", "TopRowCount", "StartRow", "Limit")


class KingdeeSource(Source):
    by_cursor = True
    checks_by_id = True

    def __init__(self, client: Client, spec: SourceSpec, renderer: Renderer) -> None:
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

    def request(self, params: JsonObject, page: PageRef) -> JsonObject:
        # The id to go on from is added by `call`, where no hook can lose it.
        return {
            "FormId": self._form.name,
            "FieldKeys": ",".join(self._header_fields(params)),
            "FilterString": _condition(params),
            "Limit": page.size,
        } | without(params, *_OURS)

    def call(self, request: JsonObject, page: PageRef) -> Reply:
        query = DocumentQuery(
            self._form,
            self._header_fields(request),
            self._lines,
            _condition(request),
            without(request, *_OURS),
        )
        try:
            documents, last = query.page(page.cursor, min(page.size, MOST_ROWS))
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

    def facts(self, row: Json) -> RowMetadata:
        times = {field: self._time(row, field) for field in ("FModifyDate", "FCreateDate")}
        stamps = {field: int(time.timestamp()) for field, time in times.items() if time}
        modified = times["FModifyDate"]
        version = f"{modified:%Y-%m-%dT%H:%M:%S.%f}" if modified else None
        return RowMetadata(version, stamps, stamps.get("FCreateDate"))

    def exists(self, record_id: str, data: Json, params: JsonObject) -> bool:
        return self._form.by_id(record_id) is not None

    def invoke(self, api: str, params: Json) -> Json:
        return self._form.invoke(api, params)

    def _header_fields(self, request: JsonObject) -> list[str]:
        asked = str(value_of(request, "FieldKeys") or "").split(",")
        names = (name.strip() for name in (*self._fields, *asked, self._form.id_field))
        return list(dict.fromkeys(filter(None, names)))

    def _time(self, row: Json, field: str) -> datetime | None:
        try:
            time = datetime.fromisoformat(value_of(row, field) if isinstance(row, dict) else "")
        except (TypeError, ValueError):
            return None
        # An empty date comes as the year 1, 1753 or 1900.
        return time.replace(tzinfo=time.tzinfo or self._zone) if time.year >= 1970 else None


def _condition(request: JsonObject) -> str:
    condition = value_of(request, "FilterString") or ""
    if not isinstance(condition, str):
        raise ConfigError(
            "source.request.FilterString must be text, such as FDocumentStatus = 'C'."
        )
    return condition.strip()

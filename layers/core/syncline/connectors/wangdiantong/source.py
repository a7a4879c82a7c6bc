"""A Wangdiantong query endpoint as a source."""

from collections.abc import Iterator
from dataclasses import replace

from syncline.base.errors import ConfigError, RejectedError
from syncline.base.exactjson import Json, JsonObject, as_key, get_path
from syncline.config.strategies import SourceSpec
from syncline.connectors.base import Reply, Source
from syncline.connectors.values import whole_number
from syncline.connectors.wangdiantong.client import Client
from syncline.connectors.wangdiantong.endpoints import CANCELLED, endpoint, name_of
from syncline.connectors.wangdiantong.times import beijing_window, moment
from syncline.domain.reading import PageInfo, PageRef, RowMetadata
from syncline.templating import Renderer

_MOST_ROWS = 100
_SHIPPED = 95


class WangdiantongSource(Source):
    def __init__(self, client: Client, spec: SourceSpec, renderer: Renderer) -> None:
        self._client = client
        self._name = name_of(renderer.render(spec.api))
        self._endpoint = known = endpoint(self._name)
        self._records = spec.records or known.records
        self._zone = renderer.zone
        # Any other `id`, such as order_no, can change: the record stays under the system's own.
        own = spec.id if spec.id and spec.id.endswith("_id") else known.id or spec.id
        if not own:
            raise ConfigError(f"Set source.id to the field that identifies a row of {self._name}.")
        self.system_id = self._id = own
        self.identity = {"host": client.transport.host, "account": client.account}
        self.identity["form"] = self._name
        self.page_size = min(spec.page_size or _MOST_ROWS, _MOST_ROWS)
        self.checks_by_id = self.archives = known.lookup is not None
        if spec.has_window:
            self.longest_window = known.longest_window
            self.reconcile_span = 30 * 86400
        self._status = as_key(renderer.render(spec.request.get("status")))
        by_modified = str(renderer.render(spec.request.get("is_by_modified"))) in ("1", "True")
        unshipped = bool(self._status and self._status.isdecimal() and int(self._status) < _SHIPPED)
        self._modified, self._created = spec.modified or "modified", spec.created or "created"
        self._stamps = [self._modified, "consign_time"]
        if known.by_shipping_time and not (self._status and (by_modified or unshipped)):
            self._stamps.reverse()

    def request(self, params: JsonObject, page: PageRef) -> JsonObject:
        window = beijing_window(params, self._zone, self.longest_window)
        return params | window | {"page_no": page.index, "page_size": page.size}

    def call(self, request: JsonObject, page: PageRef) -> Reply:
        reply = self._client.read(self._name, request)
        if reply.error:
            return reply
        total = _total(reply.body) if page.index == 0 else None
        if total == 0 and self.rows(reply.body):
            total = None
        return replace(reply, info=PageInfo(total))

    def rows(self, body: Json) -> list[Json]:
        fields = body if isinstance(body, dict) else {}
        lists = [key for key, value in fields.items() if isinstance(value, list)]
        key = self._records or (lists[0] if len(lists) == 1 else None)
        if key and isinstance(rows := get_path(body, key), list):
            return rows
        if str(fields.get("code")) == "0" and not lists and not _total(body):
            return []
        raise RejectedError(
            f"The reply of {self._name} has no list under {key or 'one clear key'}; its keys are "
            f"{', '.join(fields) or 'none'}. Set source.records to the key that holds the rows."
        )

    def facts(self, row: Json) -> RowMetadata:
        known = self._endpoint
        times = {field: moment(get_path(row, field)) for field in self._stamps}
        if not known.time_is_known and isinstance(row, dict):
            # A row that has aged out of the window, by whichever time, must not pass for deleted.
            times |= {name: moment(value) for name, value in row.items() if ":" in str(value)}
        stamps = {field: int(time.timestamp()) for field, time in times.items() if time}
        modified, created = times[self._modified], moment(get_path(row, self._created))
        return RowMetadata(
            version=f"{modified:%Y-%m-%d %H:%M:%S}" if modified else None,
            stamps=stamps,
            created=int(created.timestamp()) if created else None,
            cancelled=self._is_cancelled(row),
            lineage=as_key(get_path(row, known.lineage)) if known.lineage else None,
        )

    def exists(self, record_id: str, data: Json, params: JsonObject) -> bool:
        for name, question in self._questions(record_id, data):
            reply = self._client.read(name, question | {"page_no": 0, "page_size": _MOST_ROWS})
            if reply.error:
                raise reply.error
            rows = self.rows(reply.body)
            for row in rows:
                if as_key(get_path(row, self._id)) == record_id:
                    return not self._is_cancelled(row)
            if (_total(reply.body) or 0) > len(rows):
                raise RejectedError(
                    f"{name} answered {question} with more rows than fit a page, so record "
                    f"{record_id} cannot be checked. It stays in the mirror."
                )
        return False

    def invoke(self, api: str, params: Json) -> Json:
        return self._client.invoke(api, params)

    def _questions(self, record_id: str, data: Json) -> Iterator[tuple[str, JsonObject]]:
        """Every query that could show this document, the likeliest first."""
        lookup, lineage = self._endpoint.lookup, self._endpoint.lineage
        assert lookup
        parameter, field = lookup.number
        if not (number := as_key(get_path(data, field))):
            raise RejectedError(
                f"Record {record_id} has no {field}, so it cannot be looked up. "
                "A source hook must leave that field in place."
            )
        live, archive = lookup.endpoint, f"his_{lookup.endpoint}"
        by_number = {parameter: number}
        yield live, by_number
        if lookup.hidden:
            yield live, by_number | {"status": CANCELLED}
        yield archive, by_number
        # A bill that is rejected and approved again has a new number, but the same order.
        order = as_key(get_path(data, lineage)) if lineage else None
        widest = {lineage: order} if lineage and order else by_number
        if order:
            yield live, widest
            yield archive, widest
        for status in dict.fromkeys(filter(None, (self._status, *lookup.hidden))):
            yield live, widest | {"status": status}

    def _is_cancelled(self, row: Json) -> bool:
        field = self._endpoint.status
        if not field or self._status == CANCELLED:
            return False
        return as_key(get_path(row, field)) == CANCELLED


def _total(body: Json) -> int | None:
    return whole_number(get_path(body, "total_count"))

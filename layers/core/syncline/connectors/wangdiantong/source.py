"""A Wangdiantong query endpoint as a source."""

from dataclasses import replace

from syncline.base.errors import ConfigError, RejectedError
from syncline.base.exactjson import Json, JsonObject, as_key, get_path
from syncline.connectors.base import Reply, Source
from syncline.connectors.wangdiantong.client import Client
from syncline.connectors.wangdiantong.config import WangdiantongSourceSpec
from syncline.connectors.wangdiantong.endpoints import endpoint, name_of, total_in
from syncline.connectors.wangdiantong.lookups import Lookups
from syncline.connectors.wangdiantong.times import beijing_window, time_of
from syncline.domain.reading import PageInfo, PageRef, RowMetadata
from syncline.templating import Renderer

_SHIPPED = 95
_TAOBAO = "1"  # the `platform_id` of Taobao and Tmall


class WangdiantongSource(Source):
    def __init__(self, client: Client, spec: WangdiantongSourceSpec, renderer: Renderer) -> None:
        self._client = client
        self._name = name_of(api := renderer.render(spec.api))
        known = endpoint(self._name)
        self._endpoint = known = replace(known, records=spec.records or known.records)
        self._zone = renderer.zone
        # An `id` such as order_no can change, so the record stays under the system's own.
        is_chosen = spec.id and (spec.id.endswith("_id") or not known.keeps_id)
        if not (id_field := spec.id if is_chosen else known.id or spec.id):
            raise ConfigError(f"Set source.id to the field that identifies a row of {self._name}.")
        self.system_id = id_field
        self.identity = {"host": client.transport.host, "account": client.account}
        self.identity["form"] = self._name
        if (client.gateway or "").rstrip("/").endswith("/qmtest"):  # It has other data.
            self.identity["gateway"] = "test"
        self._misses_taobao = known.hides_taobao and not client.gateway
        self.wider_route = "Qimen" if known.hides_taobao and client.gateway else None
        if self._misses_taobao and api.strip().startswith("wdt."):
            raise ConfigError(
                f"{api} is a name in Qimen, but {client.name} has no `qimen`. The direct route "
                f"leaves out Taobao and Tmall orders. Add `qimen`, or write `api: {self._name}`."
            )
        self.page_size = min(spec.page_size or known.largest_page, known.largest_page)
        self.checker = self if known.number is not None else None
        self.archives = known.longest_window is not None
        if spec.has_window:
            self.longest_window = known.longest_window
            self.reconcile_span = 30 * 86400
        status = as_key(renderer.render(spec.request.get(known.status_parameter)))
        self._lookups = Lookups(client, known, id_field, status)
        self._modified = [spec.modified] if spec.modified else ["modified", "goods_modified"]
        created = ["created", "created_time", "goods_created"]
        self._created = [spec.created] if spec.created else created
        self._stamps = [*self._modified, "consign_time"]
        by_modified = str(renderer.render(spec.request.get("is_by_modified"))) in ("1", "True")
        unshipped = bool(status and status.isdecimal() and int(status) < _SHIPPED)
        if known.by_shipping_time and not (status and (by_modified or unshipped)):
            self._stamps.reverse()

    def request(self, params: JsonObject, page: PageRef) -> JsonObject:
        window = beijing_window(params, self._zone, self.longest_window)
        return params | window | {"page_no": page.index, "page_size": page.size}

    def call(self, request: JsonObject, page: PageRef) -> Reply:
        reply = self._client.read(self._name, request)
        if reply.error:
            return reply
        self._add_keys(reply.body)
        total = total_in(reply.body) if page.index == 0 else None
        if total == 0 and self.rows(reply.body):
            total = None
        return replace(reply, info=PageInfo(total))

    def rows(self, body: Json) -> list[Json]:
        return self._endpoint.rows_in(body)

    def metadata(self, row: Json) -> RowMetadata:
        known, fields = self._endpoint, self._stamps
        if not known.time_is_known and isinstance(row, dict):
            # A row that has aged out of the window, by whichever time, must not pass for deleted.
            fields = [*fields, *(name for name, value in row.items() if ":" in str(value))]
        times = {field: time_of(row, field) for field in fields}
        modified, created = time_of(row, *self._modified), time_of(row, *self._created)
        return RowMetadata(
            version=f"{modified:%Y-%m-%d %H:%M:%S}" if modified else None,
            stamps={field: int(time.timestamp()) for field, time in times.items() if time},
            created=int(created.timestamp()) if created else None,
            cancelled=self._lookups.shows_cancelled(row),
            lineage=as_key(get_path(row, known.lineage)) if known.lineage else None,
        )

    def exists(self, record_id: str, data: Json, params: JsonObject) -> bool:
        is_hidden = self._misses_taobao and as_key(get_path(data, "platform_id")) == _TAOBAO
        return self._lookups.exists(record_id, data, if_nowhere=is_hidden)

    def is_cancelled(self, record_id: str, data: Json) -> bool:
        if self._name != self._endpoint.name:  # An archived document no longer changes.
            return False
        modified = time_of(data, *self._modified)
        since = int(modified.timestamp()) if modified else None
        try:
            return self._lookups.is_cancelled(record_id, data, since)
        except RejectedError as error:
            what = "Could not check whether the document was cancelled"
            raise RejectedError(f"{what}: {error}") from error

    def invoke(self, api: str, params: Json) -> Json:
        return self._client.invoke(api, params)

    def _add_keys(self, body: Json) -> None:
        """Give rows that have no id one that is made of their key fields."""
        known = self._endpoint
        if known.key_fields and self.system_id == known.id:
            for row in self.rows(body):
                parts = [as_key(get_path(row, field)) or "" for field in known.key_fields]
                if all(parts):
                    row[known.id] = "|".join(parts)

"""A REST list as a source. A connector for a named system presets it and overrides `reshape`."""

from dataclasses import replace
from datetime import tzinfo

from syncline.base.exactjson import Json, JsonObject, as_key, get_path
from syncline.base.keys import row_id
from syncline.connectors.base import Reply, Source
from syncline.connectors.http import replies
from syncline.connectors.http.client import Client
from syncline.connectors.http.endpoints import Endpoint, PagedList
from syncline.connectors.http.row_calls import ChildList, Detail
from syncline.connectors.http.source_config import URL_QUERY, HttpSourceSpec
from syncline.connectors.routes import Route
from syncline.connectors.values import epoch_milliseconds, whole_number
from syncline.domain.reading import PageInfo, PageRef, RowMetadata
from syncline.templating import Renderer


class HttpSource(Source):
    # The reader spends a few calls to test an unknown API's caps, paging and unit of time.
    is_known_api = False
    row_zone: tzinfo | None = None  # of times that name no zone; by default the strategy's

    def __init__(self, client: Client, spec: HttpSourceSpec, renderer: Renderer) -> None:
        self.client, self.spec, self.renderer = client, spec, renderer
        route = Route.parse(spec.api).rendered(renderer.render)
        endpoint = Endpoint(client, renderer, route, "source", spec.success)
        self._id_path = id_path = spec.id or "id"
        self._id_fields = [id_path] if isinstance(id_path, str) else id_path
        self._list = PagedList(
            endpoint, spec.records, spec.paging, lambda row: bool(row_id(row, id_path))
        )
        self._detail = Detail(client, renderer, spec.detail, spec.success) if spec.detail else None
        self._children = {
            name: ChildList(client, renderer, name, child, spec.success)
            for name, child in spec.children.items()
        }
        params = renderer.render(spec.request_template, LAST_SYNC_TIME=0, CURRENT_TIME=0)
        with_query = params | params.get(URL_QUERY, {})
        self.identity = client.identity(route.fill(params), with_query)
        own_size = get_path(with_query, spec.paging.size or "")
        self.page_size = spec.page_size or whole_number(own_size) or self.page_size
        self.by_cursor = not spec.paging.is_numbered
        self.by_version = bool(spec.paging.version)
        self.lists_before_start |= self.by_version
        self.longest_window = spec.max_window if spec.has_window_end else None
        self.max_age = spec.max_age if spec.has_window else None
        self.max_rows = spec.max_rows
        self.reconcile_interval = 0 if spec.reconcile_every == "never" else spec.reconcile_every
        self.empty_when_denied = spec.empty_when_denied
        self.refresh_while = spec.refresh_while
        self.has_children = bool(spec.children)
        self.checker = self if spec.detail else None
        self.completer = self if spec.detail or spec.children else None

    def reshape(self, row: Json) -> Json:
        """Return a whole row as it is to be stored. Keep its id and times where they are."""
        return row

    def request(self, params: JsonObject, page: PageRef) -> JsonObject:
        return self._list.request(params, page)

    def call(self, request: JsonObject, page: PageRef) -> Reply:
        return self._marked(self._list.call(request, page))

    def rows(self, body: Json) -> list[Json]:
        rows = self._list.rows(body)
        if not self.completer:
            return list(map(self.reshape, rows))
        name = self._id_fields[0]
        return [row if isinstance(row, dict | list) else {"id": row, name: row} for row in rows]

    def read_page(self, request: JsonObject, page: PageRef) -> tuple[list[Json], PageInfo]:
        """Read one page for a connector's own question, or raise the reply's error."""
        reply = self.call(request, page)
        if reply.error:
            raise reply.error
        return self.rows(reply.body), reply.info

    def metadata(self, row: Json) -> RowMetadata:
        spec, zone = self.spec, self.row_zone or self.renderer.zone
        times = {
            path: time
            for path in (spec.modified, spec.created)
            if path and (time := epoch_milliseconds(get_path(row, path), zone))
        }
        stamps = {path: time // 1000 for path, time in times.items()}
        position = whole_number(get_path(row, spec.paging.key or "")) if self.by_version else None
        modified = times.get(spec.modified or "")
        version = f"{modified:015d}" if modified else None
        return RowMetadata(
            version=version if position is None else f"{version or ''}/{position:020d}",
            stamps=stamps,
            created=stamps.get(spec.created or ""),
            position=position,
        )

    def complete(self, row: Json) -> Json:
        record = row
        if self._detail:
            if (found := self._detail.read(row)) is None:
                return None
            record = self._with_listed_fields(found, row)
        for name, child in self._children.items():
            record = record | {name: child.read(row | record)}
        return self.reshape(record)

    def reference(self, row: Json) -> JsonObject:
        reference: JsonObject = {}
        for path in self._listed_fields():
            if (value := get_path(row, path)) is not None:
                reference = _with_field(reference, path, value, row)
        return reference

    def with_rows(self, body: Json, rows: list[Json]) -> Json:
        return replies.with_rows(body, self.spec.records, rows)

    def exists(self, record_id: str, data: Json, params: JsonObject) -> bool:
        return not self._detail or self._detail.read(data) is not None

    def invoke(self, api: str, params: Json) -> Json:
        return self.client.invoke(api, params)

    def _marked(self, reply: Reply) -> Reply:
        info, reparse = replace(reply.info, unknown_api=not self.is_known_api), reply.reparse
        if reparse is None:
            return replace(reply, info=info)
        return replace(reply, info=info, reparse=lambda body: self._marked(reparse(body)))

    def _listed_fields(self) -> list[str]:
        """The fields that a record keeps from its listed row, where the detail lacks them."""
        spec = self.spec
        paths = [*self._id_fields, spec.number, spec.modified, spec.created]
        paths += [spec.paging.key] if self.by_version else []
        for call in filter(None, [self._detail, *self._children.values()]):
            paths += sorted(call.fields)
        return list(dict.fromkeys(filter(None, paths)))

    def _with_listed_fields(self, record: JsonObject, row: Json) -> JsonObject:
        for path in self._listed_fields():
            listed, own = get_path(row, path), get_path(record, path)
            is_other_id = path in self._id_fields and as_key(own) != as_key(listed)
            if listed is not None and (own is None or is_other_id):
                record = _with_field(record, path, listed, row)
        return record


def _with_field(record: Json, path: str, value: Json, like: Json) -> JsonObject:
    """Set a field, nested as it is in `like`."""
    outer, (head, _, rest) = record if isinstance(record, dict) else {}, path.partition(".")
    if path in like or not isinstance(like.get(head), dict):
        return outer | {path: value}
    return outer | {head: _with_field(outer.get(head), rest, value, like[head])}

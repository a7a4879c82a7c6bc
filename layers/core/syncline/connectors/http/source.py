"""A REST list as a source."""

from dataclasses import replace

from syncline.base import exactjson
from syncline.base.errors import ConfigError, RejectedError, TemplateError
from syncline.base.exactjson import Json, JsonObject
from syncline.connectors.base import Reply, Source
from syncline.connectors.http.client import Client
from syncline.connectors.http.config import HttpSourceSpec
from syncline.connectors.http.paging import mask_link, page_info, unmask_link, with_paging
from syncline.connectors.routes import Route
from syncline.connectors.transport import Call, Response
from syncline.connectors.values import epoch_milliseconds, whole_number
from syncline.domain.reading import PageRef, RowMetadata
from syncline.templating import Renderer


class HttpSource(Source):
    def __init__(self, client: Client, spec: HttpSourceSpec, renderer: Renderer) -> None:
        if spec.paging is None:
            raise ConfigError(
                f"{spec.api} needs `source.paging`: page, offset, cursor, link or none."
            )
        self._client = client
        self._spec = spec
        self._paging = paging = spec.paging
        self._renderer = renderer
        self._route = Route.parse(spec.api).rendered(renderer.render)
        params = renderer.render(spec.request, LAST_SYNC_TIME=0, CURRENT_TIME=0)
        self.identity = client.identity(self._route.fill(params))
        own_size = whole_number(exactjson.get_path(params, paging.size or ""))
        self.page_size = spec.page_size or own_size or self.page_size
        self.by_cursor = not (paging.page or paging.offset)

    def request(self, params: JsonObject, page: PageRef) -> JsonObject:
        return with_paging(params, self._paging, page)

    def call(self, request: JsonObject, page: PageRef) -> Reply:
        call = self._route.call(self._route.fill(request), self._route.rest(request))
        first_url = self._client.url(call)
        if self._paging.link and page.cursor is not None:
            link = unmask_link(self._client.own_url(page.cursor, call), first_url)
            call = replace(call, path=link, query={})
        response = self._client.read(call)
        self._client.check_access(response)
        try:
            self._check(call, response)
            info = page_info(response, self._paging)
            if self._paging.link and info.next_cursor is not None:
                link = self._client.own_url(str(info.next_cursor), call)
                info = replace(info, next_cursor=mask_link(link, first_url))
            return Reply(response.body, info=info)
        except RejectedError as error:
            return Reply(response.body, error)

    def rows(self, body: Json) -> list[Json]:
        path = self._spec.records
        rows = exactjson.get_path(body, path) if path else body
        if not isinstance(rows, list):
            raise RejectedError(
                f"The reply from {self._client.name} has no list at {path or 'its top'}. Set "
                "`source.records` to the list's path, and `source.success` to tell errors apart."
            )
        return rows

    def metadata(self, row: Json) -> RowMetadata:
        times = {
            path: time
            for path in (self._spec.modified, self._spec.created)
            if path
            and (time := epoch_milliseconds(exactjson.get_path(row, path), self._renderer.zone))
        }
        stamps = {path: time // 1000 for path, time in times.items()}
        modified = times.get(self._spec.modified or "")
        return RowMetadata(
            version=f"{modified:015d}" if modified else None,
            stamps=stamps,
            created=stamps.get(self._spec.created or ""),
        )

    def invoke(self, api: str, params: Json) -> Json:
        return self._client.invoke(api, params)

    def _check(self, call: Call, response: Response) -> None:
        said = f"{self._client.name} answered {call} with"
        if not (response.ok and response.is_json):
            raise RejectedError(f"{said} {self._client.failure(response).error}")
        try:
            succeeded = self._renderer.holds(self._spec.success, response=response.body)
        except TemplateError as error:
            raise RejectedError(f"{said} {response.excerpt}. `source.success`: {error}") from None
        if not succeeded:
            raise RejectedError(f"{said} an error: {response.excerpt}")

"""The calls that complete a listed row: its detail, and its child lists."""

from dataclasses import replace

from syncline.base.errors import RejectedError, TemplateError
from syncline.base.exactjson import Json, JsonObject, as_key, digest, get_path
from syncline.config.templates import names_used
from syncline.connectors.http import replies
from syncline.connectors.http.client import Client
from syncline.connectors.http.endpoints import Endpoint, PagedList
from syncline.connectors.http.source_config import (
    ROW_FIELD,
    ChildListSpec,
    DetailSpec,
    RowCallSpec,
    with_query,
)
from syncline.connectors.routes import Route
from syncline.domain.reading import PageRef
from syncline.templating import Renderer
from syncline.templating.compiler import is_template

_MOST_PASSES = 4
_MOST_PAGES = 10_000


class RowCall:
    def __init__(
        self, client: Client, renderer: Renderer, key: str, spec: RowCallSpec, success: str | bool
    ) -> None:
        """`success` is the source's condition."""
        own = success if spec.success is None else spec.success
        route = Route.parse(spec.api)
        self._endpoint = Endpoint(client, renderer, route, key, own, spec.success is None)
        self._params = with_query(spec.api, spec.request, spec.query)
        parts = [spec.api, self._params]
        # The paths of the row's fields that the call needs.
        self.fields = {*route.names, *ROW_FIELD.findall(str(parts)), *names_used(parts, "record")}

    def _for_row(self, row: Json) -> tuple[Endpoint, JsonObject]:
        endpoint = self._endpoint
        renderer = endpoint.renderer.bind(record=row)
        for name in endpoint.route.names:
            self._field(row, name)
        path = endpoint.route.rendered(renderer.render).fill(row)
        route = Route(endpoint.route.method, path)
        return replace(endpoint, route=route), self._filled(self._params, row, renderer)

    def _filled(self, node: Json, row: Json, renderer: Renderer) -> Json:
        """Fill each value once, so that a row's text is never read as a template."""
        if isinstance(node, dict):
            return {name: self._filled(inner, row, renderer) for name, inner in node.items()}
        if isinstance(node, list):
            return [self._filled(inner, row, renderer) for inner in node]
        if not isinstance(node, str) or is_template(node):
            return renderer.render(node)
        if whole := ROW_FIELD.fullmatch(node):
            return self._field(row, whole[1])
        return ROW_FIELD.sub(lambda gap: as_key(self._field(row, gap[1])) or "", node)

    def _field(self, row: Json, path: str) -> Json:
        if as_key(value := get_path(row, path)) is None:
            raise TemplateError(f"It has no `{path}`, which `{self._endpoint.key}` needs.")
        return value


class Detail(RowCall):
    def __init__(
        self, client: Client, renderer: Renderer, spec: DetailSpec, success: str | bool
    ) -> None:
        super().__init__(client, renderer, "source.detail", spec, success)
        self._spec = spec

    def read(self, row: Json) -> JsonObject | None:
        """Return the row's record, or None if the API says that it has none."""
        endpoint, params = self._for_row(row)
        call = endpoint.build(params)
        response = endpoint.client.read(call)
        if endpoint.client.is_missing(response):
            return None
        endpoint.check_status(call, response)
        body, path = response.body, self._spec.record
        record = replies.at_path(body, path)
        # A reply that is the record itself may have a `code` or `status` of its own.
        is_bare = not path and any(as_key(get_path(body, name)) for name in self.fields)
        is_trusted = self._spec.success is not None
        if is_trusted or not is_bare:
            is_trusted |= endpoint.check_success(call, response, body)
            if not is_trusted and replies.reports_error(body):
                what = f"an error: {response.excerpt}. If it is none, set `source.detail.success`."
                raise endpoint.error(call, what)
        if not (isinstance(record, dict) and record):
            raise endpoint.error(
                call,
                f"no record at {path or 'its top'}: {response.excerpt}. Correct "
                "`source.detail.record`, or name this reply in the connection's `errors.missing`.",
            )
        return record


class ChildList(RowCall):
    def __init__(
        self,
        client: Client,
        renderer: Renderer,
        name: str,
        spec: ChildListSpec,
        success: str | bool,
    ) -> None:
        super().__init__(client, renderer, f"source.children.{name}", spec, success)
        self._spec = spec
        self._is_first_page_known = False

    def read(self, row: Json) -> list[Json]:
        """Return the row's whole child list, or raise."""
        endpoint, params = self._for_row(row)
        spec = self._spec

        def is_row(value: Json) -> bool:
            return isinstance(value, dict) and "id" in value

        pages, earlier = PagedList(endpoint, spec.records, spec.paging, is_row), None
        # A change between two numbered pages can hide a row, so such a list is read until two
        # passes agree.
        for _ in range(_MOST_PASSES):
            rows, is_proved = self._read_once(pages, params)
            if is_proved or (rows is not None and rows == earlier):
                return rows or []
            earlier = rows
        raise self._incomplete("it keeps changing, or has not as many rows as its total")

    def _read_once(self, pages: PagedList, params: JsonObject) -> tuple[list[Json] | None, bool]:
        """Return the rows, or None if they miss the total, and whether one pass is enough."""
        is_numbered = self._spec.paging.is_numbered
        page = PageRef(self._spec.page_size)
        rows: list[Json] = []
        seen, totals = set[str](), list[int]()
        while page.index < _MOST_PAGES:
            reply = pages.call(pages.request(params, page), page)
            info, is_counted = reply.info, bool(totals) and len(rows) >= totals[0]
            if reply.error:
                is_short = len(rows) % page.size > 0
                if is_counted or info.is_past_end or (info.refusal and is_short):
                    break
                raise reply.error
            found = pages.rows(reply.body)
            totals += [] if info.total is None else [info.total]
            if info.assumes_first_page and not page.index and not totals:
                self._check_first_page(pages, params, found)
            if info.assumes_last_page and not page.index and len(found) >= page.size:
                self._check_last_page(pages, params, len(found))
            if (content := digest(found or info.next_cursor)) in seen:
                if is_counted or (len(found) < self._spec.page_size and not info.has_more):
                    break
                raise self._incomplete("the source sends the same page again and again")
            seen.add(content)
            # Some APIs begin a page with the row that it was to follow.
            rows += found[1:] if self._spec.paging.after and found[:1] == rows[-1:] else found
            is_counted = bool(totals) and len(rows) == totals[0] and len(found) < page.size
            has_next = info.has_more is not False and bool(found or info.has_more)
            if is_counted or not (has_next if is_numbered else info.next_cursor is not None):
                break
            size = len(found) if is_numbered and found and not page.index else page.size
            page = PageRef(size, page.index + 1, info.next_cursor)
        else:
            raise self._incomplete(f"it has over {_MOST_PAGES:,} pages")
        if totals and len(rows) < min(totals):
            return None, False
        is_one_page = len(rows) <= page.size
        is_steady = set(totals) == {len(set(map(digest, rows)))}
        return rows, not is_numbered or is_one_page or is_steady

    def _check_first_page(self, pages: PagedList, params: JsonObject, first: list[Json]) -> None:
        """Ask for page 0, until one list has shown that pages count from 1."""
        if self._is_first_page_known:
            return
        page = PageRef(self._spec.page_size, -1)
        reply = pages.call(pages.request(params, page), page)
        before = [] if reply.error else pages.rows(reply.body)
        if before and not any(row in first for row in before):
            raise self._incomplete("its pages start at 0, so it needs `first: 0`")
        self._is_first_page_known = bool(first)

    def _check_last_page(self, pages: PagedList, params: JsonObject, count: int) -> None:
        """A mistyped `next` looks like the last page. Half a page must name a next one."""
        page = PageRef(max(count // 2, 1))
        reply = pages.call(pages.request(params, page), page)
        if reply.error:
            raise reply.error
        if reply.info.next_cursor is None and len(pages.rows(reply.body)) < count:
            raise self._incomplete("no reply names the next page")

    def _incomplete(self, why: str) -> RejectedError:
        key = self._endpoint.key
        return RejectedError(f"`{key}` could not be read whole: {why}. Check its `paging`.")

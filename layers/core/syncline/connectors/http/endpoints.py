"""Calls one list or detail endpoint, and checks its replies."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from syncline.base.errors import RejectedError, TemplateError
from syncline.base.exactjson import Json, JsonObject
from syncline.connectors.base import Reply
from syncline.connectors.connection_pool import quoted
from syncline.connectors.http import replies
from syncline.connectors.http.client import Client
from syncline.connectors.http.paging import (
    mask_link,
    page_info,
    read_has_more,
    read_total,
    unmask_link,
    with_paging,
)
from syncline.connectors.http.source_config import URL_QUERY, PagingSpec
from syncline.connectors.routes import Route
from syncline.connectors.transport import Call, Response
from syncline.domain.reading import PageInfo, PageRef
from syncline.templating import Renderer

_ABOUT_PAGING = re.compile(
    r"page|offset|window|too (deep|far|many results)|out of range|results? limit|first \d+"
    r"|页|偏移|\d\s*万?条",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Endpoint:
    client: Client
    renderer: Renderer
    route: Route
    key: str  # where its settings are, such as `source.detail`
    success: str | bool
    inherits_success: bool = False  # the condition was written for the replies of another call

    def build(self, request: JsonObject) -> Call:
        params = {name: value for name, value in request.items() if name != URL_QUERY}
        call = self.route.call(self.route.fill(params), self.route.rest(params))
        return replace(call, query={**call.query, **request.get(URL_QUERY, {})})

    def check_status(self, call: Call, response: Response) -> None:
        self.client.check_access(response)
        if not (response.ok and (response.is_json or response.status == 204)):
            raise self.error(call, str(self.client.failure(response).error))

    def check_success(self, call: Call, response: Response, body: Json) -> bool:
        """Raise if `success` is false. Return whether it is a condition that could be tested."""
        try:
            succeeded = self.renderer.holds(self.success, response=body)
        except TemplateError as error:
            if self.inherits_success:
                return False
            raise self.error(call, f"{response.excerpt}. `{self.key}.success`: {error}") from None
        if not succeeded:
            raise self.error(call, f"an error: {response.excerpt}")
        return isinstance(self.success, str)

    def error(self, call: Call, what: str) -> RejectedError:
        return RejectedError(f"{self.client.name} answered {call} with {what}")


@dataclass(frozen=True)
class PagedList:
    endpoint: Endpoint
    records: str | None
    paging: PagingSpec
    is_row: Callable[[Json], bool]  # whether an object in place of the list is its only row

    def request(self, params: JsonObject, page: PageRef) -> JsonObject:
        if self.paging.place == "body" or self.endpoint.route.method == "GET":
            return with_paging(params, self.paging, page)
        return params | {URL_QUERY: with_paging(params.get(URL_QUERY, {}), self.paging, page)}

    def call(self, request: JsonObject, page: PageRef) -> Reply:
        client, call = self.endpoint.client, self.endpoint.build(request)
        first_url = client.url(call)
        if self.paging.link and page.cursor is not None:
            link = unmask_link(client.own_url(page.cursor, call), first_url)
            call = replace(call, path=link, query={})
        response = client.read(call)
        parse = partial(self._parse, call, first_url, page, response)
        try:
            self.endpoint.check_status(call, response)
        except RejectedError as error:
            if response.ok:  # A hook may know how to read text that is not JSON.
                return Reply(response.text, error, reparse=parse)
            return Reply(response.body, error, self._refusal(response, page))
        return parse(response.body)

    def rows(self, body: Json) -> list[Json]:
        rows = replies.find_rows(body, self.records)
        if rows is not None:
            return rows
        if self.is_row(single := replies.at_path(body, self.records)):
            return [single]
        key = self.endpoint.key
        raise RejectedError(
            f"The reply from {self.endpoint.client.name} has no list at "
            f"{self.records or 'its top'}: {quoted(body)}. Set `{key}.records` to the list's "
            f"path, and `{key}.success` to tell errors apart."
        )

    def _parse(
        self, call: Call, first_url: str, page: PageRef, response: Response, body: Json
    ) -> Reply:
        reparse = partial(self._parse, call, first_url, page, response)
        try:
            is_judged = body is None or self.endpoint.check_success(call, response, body)
        except RejectedError as error:
            return Reply(body, error, self._refusal(response, page))
        has_list = replies.find_rows(body, self.records) is not None
        total = read_total(body, response.headers, self.paging)
        says_nothing = not has_list and self._says_nothing(body, total)
        if is_empty := says_nothing and (is_judged or not replies.reports_error(body)):
            body = replies.with_rows(body, self.records, [])
        try:
            info = page_info(body, response.headers, self.rows(body), self.paging, page)
            if self.paging.total and total is None and not is_empty:
                raise RejectedError(
                    f"The reply has no count at {self.paging.total}: {response.excerpt}. Correct "
                    f"`{self.endpoint.key}.paging.total`, or leave it out if the API gives none."
                )
            if self.paging.link and info.next_cursor is not None:
                link = self.endpoint.client.own_url(str(info.next_cursor), call)
                info = replace(info, next_cursor=mask_link(link, first_url))
        except RejectedError as error:
            if not is_judged and replies.reports_error(body):
                return Reply(body, error, self._refusal(response, page))
            return Reply(body, error, reparse=reparse)
        return Reply(body, info=info, reparse=None if has_list else reparse)

    def _says_nothing(self, body: Json, total: int | None) -> bool:
        """Whether a reply without a list says that there are no rows."""
        if replies.is_null(body, self.records):
            return True
        if replies.at_path(body, self.records) not in (None, "", {}):
            return False
        if self.paging.total:
            return total == 0
        # Without a total, a mistyped `records` looks the same, unless the reply has no list at all.
        is_last = replies.counts_no_rows(body) or read_has_more(body, self.paging) is False
        return is_last and not replies.holds_a_list(body)

    def _refusal(self, response: Response, page: PageRef) -> PageInfo:
        """Tell whether an error may only mean that a later page is out of the API's range."""
        if not (self.paging.is_numbered and page.index > 0):
            return PageInfo()
        is_past_end = response.status in (404, 416)
        if is_past_end or response.status in (400, 422) or _ABOUT_PAGING.search(response.excerpt):
            refusal = f"HTTP {response.status}: {response.excerpt}"
            return PageInfo(refusal=refusal, is_past_end=is_past_end)
        return PageInfo()

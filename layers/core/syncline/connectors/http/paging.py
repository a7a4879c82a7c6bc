"""The ways in which a REST API cuts its list into pages."""

from requests.utils import parse_header_links

from syncline.base import exactjson
from syncline.base.errors import RejectedError
from syncline.base.exactjson import Json, JsonObject
from syncline.config.strategies import PagingSpec
from syncline.connectors.transport import Response
from syncline.connectors.values import whole_number
from syncline.domain.reading import PageRef


def with_paging(params: JsonObject, paging: PagingSpec, page: PageRef) -> JsonObject:
    added: JsonObject = {paging.size: page.size} if paging.size else {}
    if paging.page:
        added[paging.page] = page.index + (1 if paging.first is None else paging.first)
    elif paging.offset:
        added[paging.offset] = page.index * page.size + (paging.first or 0)
    elif paging.cursor and page.cursor is not None:
        added[paging.cursor] = page.cursor
    for name, value in added.items():
        params = _with(params, name, value)
    return params


def total_in(response: Response, paging: PagingSpec) -> int | None:
    if not paging.total:
        return None
    total = whole_number(exactjson.get_path(response.body, paging.total))
    if total is None:
        raise RejectedError(
            f"The reply has no count at {paging.total}: {response.words}. "
            "Correct `source.paging.total`, or leave it out if the API gives none."
        )
    return total


def next_in(response: Response, paging: PagingSpec) -> Json:
    """The next page's cursor or link. None on the last page."""
    if paging.link == "header":
        links = parse_header_links(response.headers.get("Link", ""))
        return next((link["url"] for link in links if "next" in link.get("rel", "").split()), None)
    path = paging.link or paging.next
    found = exactjson.get_path(response.body, path) if path else None
    return found or None  # APIs end a list with null, "", 0 or false


def _with(params: JsonObject, path: str, value: Json) -> JsonObject:
    """`pager.no` goes inside `pager` where the request has such an object."""
    head, _, rest = path.partition(".")
    if rest and isinstance(params.get(head), dict):
        return params | {head: _with(params[head], rest, value)}
    return params | {path: value}

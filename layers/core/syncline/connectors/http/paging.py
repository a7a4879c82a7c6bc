"""The ways in which a REST API cuts its list into pages."""

import re

from requests.utils import parse_header_links

from syncline.base import exactjson
from syncline.base.errors import RejectedError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.redaction import MASK, redact
from syncline.connectors.http.config import PagingSpec
from syncline.connectors.transport import Response
from syncline.connectors.values import whole_number
from syncline.domain.reading import PageInfo, PageRef

_PARAMETER = re.compile(r"(?<=[?&])([^=&#]+)=([^&#]*)")
_LAST_ROW = re.compile(r"(?:(.+)\.)?-1\.(.+)")  # data.-1.id
_HAS_MORE = re.compile(
    r"has_?(more|next(_?page)?)|next(_?(cursor|url|link|page_?token))?", re.IGNORECASE
)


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


def page_info(response: Response, paging: PagingSpec) -> PageInfo:
    """Reads what a reply says about the rest of its list, and marks what is only assumed."""
    following = _next(response, paging)
    # Null at the path shows that the path is right. No field at all may be a typing mistake.
    is_unnamed = bool(paging.next or paging.link) and following is None and not paging.total
    path = (paging.link or paging.next or "").rpartition(".")
    holder = exactjson.get_path(response.body, path[0]) if path[0] else response.body
    is_unnamed &= not (isinstance(holder, dict) and path[2] in holder)
    if is_unnamed and (flag := _more_pages_flag(response.body)):
        raise RejectedError(
            f"The reply sets `{flag}`, so the list goes on, but it has nothing at"
            f" {''.join(path)}. "
            "Correct `source.paging.next` or `link`."
        )
    return PageInfo(
        _total(response, paging),
        following,
        unknown_api=True,
        assumes_first_page=bool(paging.page) and paging.first is None,
        assumes_last_page=is_unnamed,
    )


def _total(response: Response, paging: PagingSpec) -> int | None:
    if not paging.total:
        return None
    total = whole_number(exactjson.get_path(response.body, paging.total))
    if total is None:
        raise RejectedError(
            f"The reply has no count at {paging.total}: {response.excerpt}. "
            "Correct `source.paging.total`, or leave it out if the API gives none."
        )
    return total


def _next(response: Response, paging: PagingSpec) -> Json:
    """Returns the next page's cursor or link, or None on the last page."""
    if paging.link == "header":
        links = parse_header_links(response.headers.get("Link", ""))
        return next((link["url"] for link in links if "next" in link.get("rel", "").split()), None)
    path = paging.link or paging.next
    found = exactjson.get_path(response.body, path) if path else None
    if path and (last_row := _LAST_ROW.fullmatch(path)):
        rows = exactjson.get_path(response.body, last_row[1]) if last_row[1] else response.body
        found = (
            exactjson.get_path(rows[-1], last_row[2]) if isinstance(rows, list) and rows else None
        )
    return found or None  # APIs end a list with null, "", 0 or false


def _more_pages_flag(body: Json) -> str | None:
    """Returns the name of a field such as `has_more` that is set, outside the rows."""
    for name, value in body.items() if isinstance(body, dict) else ():
        is_set = isinstance(value, str | int) and value not in ("", 0, "0", "false")
        if flag := name if is_set and _HAS_MORE.fullmatch(name) else _more_pages_flag(value):
            return str(flag)
    return None


def _with(params: JsonObject, path: str, value: Json) -> JsonObject:
    """`pager.no` goes inside `pager` where the request has such an object."""
    head, _, rest = path.partition(".")
    if rest and isinstance(params.get(head), dict):
        return params | {head: _with(params[head], rest, value)}
    return params | {path: value}


def mask_link(link: str, first_url: str) -> str:
    """Mask the secrets that a link repeats from the first page's URL, since checkpoints keep it."""
    secret = {name for name, value in _PARAMETER.findall(first_url) if redact(value) != value}
    return _PARAMETER.sub(lambda pair: f"{pair[1]}={MASK}" if pair[1] in secret else pair[0], link)


def unmask_link(link: str, first_url: str) -> str:
    own = dict(_PARAMETER.findall(first_url))
    return _PARAMETER.sub(
        lambda pair: f"{pair[1]}={own.get(pair[1], MASK)}" if pair[2] == MASK else pair[0], link
    )

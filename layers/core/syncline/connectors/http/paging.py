"""The ways in which a REST API cuts its list into pages."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from itertools import pairwise

from requests.utils import parse_header_links

from syncline.base.errors import RejectedError
from syncline.base.exactjson import Json, JsonObject, as_key, get_path
from syncline.base.redaction import MASK, redact
from syncline.connectors.http.replies import at_path
from syncline.connectors.http.source_config import PagingSpec
from syncline.connectors.values import whole_number
from syncline.domain.reading import PageInfo, PageRef

_PARAMETER = re.compile(r"(?<=[?&])([^=&#]+)=([^&#]*)")
_LAST_ROW = re.compile(r"(?:(.+)\.)?-1\.(.+)")  # data.-1.id
_HAS_MORE = re.compile(
    r"has_?(more|next(_?page)?)|next(_?(cursor|url|link|(page_?)?token))?", re.IGNORECASE
)
_NO_CURSOR = re.compile(r"code|msg|message|status|request|trace|total|size|limit", re.IGNORECASE)
_FLAGS = dict.fromkeys(("true", "1", "y", "yes"), True)
_FLAGS |= dict.fromkeys(("false", "0", "n", "no"), False)


def with_paging(params: JsonObject, paging: PagingSpec, page: PageRef) -> JsonObject:
    added: JsonObject = {paging.size: page.size} if paging.size else {}
    if paging.page:
        added[paging.page] = page.index + (1 if paging.first is None else paging.first)
    elif paging.offset:
        added[paging.offset] = page.index * page.size + (paging.first or 0)
    elif paging.version:
        # One lower also shows the rest of the rows that share the version.
        version = 0 if page.cursor is None else page.cursor - (not paging.inclusive)
        added[paging.version] = max(version, paging.first or 0)
    elif name := paging.cursor or paging.after:
        value = paging.first if page.cursor is None else page.cursor
        added |= {} if value is None else {name: value}
    for name, value in added.items():
        params = _with(params, name, value)
    return params


def read_total(body: Json, headers: Mapping[str, str], paging: PagingSpec) -> int | None:
    kind, _, header = (paging.total or "").partition(":")
    if kind.lower() == "header" and header:
        # Content-Range ends with the total: items 0-24/319.
        return whole_number(headers.get(header.strip(), "").rpartition("/")[2].strip())
    total = get_path(body, paging.total) if paging.total else None
    # Some APIs send -1 for "not counted". The reader goes on past any total that is too small.
    return whole_number(max(total, 0) if type(total) is int else total)


def read_has_more(body: Json, paging: PagingSpec) -> bool | None:
    """None where the reply has no such flag. Many APIs leave out a false one."""
    return _FLAGS.get(str(get_path(body, paging.has_more)).lower()) if paging.has_more else None


def page_info(
    body: Json, headers: Mapping[str, str], rows: list[Json], paging: PagingSpec, page: PageRef
) -> PageInfo:
    """Reads what a reply says about the rest of its list, and marks what is only assumed."""
    has_more = read_has_more(body, paging)
    if paging.version:
        following = _next_version(rows, paging, page, has_more)
    elif paging.after:
        following = _last_key(rows, paging, page)
    else:
        following = _next(body, headers, paging)
    if has_more and following is None and not paging.is_numbered:
        raise RejectedError(
            f"The reply sets `{paging.has_more}`, so the list goes on, but it does not say where. "
            "Correct `paging`."
        )
    path = paging.link or paging.next
    is_unnamed = following is None and has_more is None and not paging.total
    lacks_next = bool(path and is_unnamed and _lacks_next(body, path, paging, page))
    return PageInfo(
        read_total(body, headers, paging),
        None if has_more is False else following,
        has_more,
        assumes_first_page=bool(paging.page) and paging.first is None,
        assumes_last_page=lacks_next,
        other_fields=tuple(_possible_cursors(body, paging)) if lacks_next else (),
    )


def _possible_cursors(body: Json, paging: PagingSpec) -> Iterator[tuple[str, Json]]:
    for name, value in _set_fields(body):
        fits = "?" in str(value) if paging.link else value is not True
        if fits and not _NO_CURSOR.search(name):
            yield name, value


def _lacks_next(body: Json, path: str, paging: PagingSpec, page: PageRef) -> bool:
    """Null at the path shows that the path is right. No field at all may be a typing mistake."""
    parent, _, name = path.rpartition(".")
    holder = at_path(body, parent)
    if isinstance(holder, dict) and name in holder:
        return False
    fields = [field for field, _ in _set_fields(body)]
    signs = list(filter(_HAS_MORE.fullmatch, fields))
    if paging.cursor and page.cursor is None:  # A later reply may just repeat its own cursor.
        signs += [field for field in fields if field == paging.cursor]
        signs += get_close_matches(name, fields, cutoff=0.8)
    if signs:
        raise RejectedError(
            f"The reply sets `{signs[0]}`, so the list goes on, but it has nothing at {path}. "
            "Correct `source.paging.next` or `link`."
        )
    return True


def _next(body: Json, headers: Mapping[str, str], paging: PagingSpec) -> Json:
    """Returns the next page's cursor or link, or None on the last page."""
    if paging.link == "header":
        links = parse_header_links(headers.get("Link", ""))
        return next((link["url"] for link in links if "next" in link.get("rel", "").split()), None)
    path = paging.link or paging.next or ""
    found = get_path(body, path) if path else None
    if path.startswith("header:"):
        found = headers.get(path.removeprefix("header:").strip())
    elif last_row := _LAST_ROW.fullmatch(path):
        rows = at_path(body, last_row[1])
        found = get_path(rows[-1], last_row[2]) if isinstance(rows, list) and rows else None
    return found or None  # APIs end a list with null, "", 0 or false


def _last_key(rows: list[Json], paging: PagingSpec, page: PageRef) -> Json:
    if not rows:
        return None
    key = get_path(rows[-1], paging.key or "")
    if as_key(key) is None:
        raise RejectedError(f"The page's last row has no `{paging.key}`. Correct `paging.from`.")
    # Some APIs begin a page with the row that it was to follow.
    return None if key == page.cursor and len(rows) == 1 < page.size else key


def _next_version(
    rows: list[Json], paging: PagingSpec, page: PageRef, has_more: bool | None
) -> int | None:
    """Returns the highest version on the page, unless it has not risen."""
    found = [whole_number(get_path(row, paging.key or "")) for row in rows]
    versions = [version for version in found if version is not None]
    if len(versions) < len(rows):
        raise RejectedError(f"A row has no whole number at `{paging.key}`. Correct `paging.from`.")
    is_full = len(rows) >= page.size if has_more is None else has_more
    if is_full and len(rows) > 2 and all(a > b for a, b in pairwise(versions)):
        raise RejectedError(
            f"The list begins with the highest `{paging.key}`, so older rows would be passed over. "
            "Ask for rising order in `request`, or use a time window."
        )
    if versions and (page.cursor is None or max(versions) > page.cursor):
        return max(versions)
    if is_full:
        raise RejectedError(
            f"A whole page has no `{paging.key}` above {page.cursor}, so the read cannot go on. "
            "Raise `source.page_size`, or correct `paging.version`."
        )
    return None


def _set_fields(body: Json) -> Iterator[tuple[str, Json]]:
    """Yields the fields outside the rows that hold a value."""
    for name, value in body.items() if isinstance(body, dict) else ():
        if isinstance(value, str | int) and value not in ("", 0, "0", "false"):
            yield name, value
        yield from _set_fields(value)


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

"""The largest page that a source serves."""

from syncline.base.errors import RejectedError
from syncline.base.exactjson import JsonObject
from syncline.commands.probing.asking import ProbeClient
from syncline.domain.reading import PageRef

_LARGEST_ASKED = 2000


def largest_page(asker: ProbeClient, params: JsonObject) -> int | None:
    """The strategy's own page size is known to be accepted."""
    spec = asker.run.strategy.source
    # Where a page counts lines, or its size cannot be asked for, its documents show no limit.
    if spec.lines or (spec.paging and not spec.paging.size):
        return None
    accepted = asker.run.source.page_size
    size, refused = max(_LARGEST_ASKED, accepted), None
    while True:
        try:
            if cap := _quiet_cap(asker, params, size):
                return cap
            accepted = size
        except RejectedError:
            refused = size
        if refused is None or refused - accepted <= 1:
            return refused and accepted
        size = (accepted + refused) // 2


def _quiet_cap(asker: ProbeClient, params: JsonObject, size: int) -> int | None:
    rows, info = asker.page(params, PageRef(size))
    if not 0 < len(rows) < size:
        return None
    if info.total is not None:
        return len(rows) if info.total > len(rows) else None
    if asker.run.source.by_cursor and info.next_cursor is None:
        return None
    more, _ = asker.page(params, PageRef(len(rows), 1, info.next_cursor))
    return len(rows) if set(map(asker.name, more)) - set(map(asker.name, rows)) else None

"""The probe's calls, and what they show about a source's pages and total. Nothing is stored."""

from dataclasses import dataclass

from syncline.base.errors import RejectedError
from syncline.base.exactjson import Json, JsonObject, digest
from syncline.base.keys import row_id
from syncline.config.strategies import Strategy
from syncline.domain.reading import PageInfo, PageRef
from syncline.stages.pull.pages import PageFetcher

_MOST_PAGES = 5
_LARGEST_ASKED = 2000


@dataclass(frozen=True)
class Listing:
    rows: list[Json]
    is_whole: bool


class ProbeClient:
    def __init__(self, strategy: Strategy, pages: PageFetcher) -> None:
        self.strategy, self.pages, self.source = strategy, pages, pages.source
        self.calls = 0
        self.repeated_id: str | None = None  # of two different rows on one page

    def name(self, row: Json) -> str:
        return row_id(row, self.pages.id_path) or digest(row)

    def page(self, params: JsonObject, at: PageRef) -> tuple[list[Json], PageInfo]:
        self.calls += 1
        rows, info = self.pages.raw(params, at)
        by_name: JsonObject = {}
        for row in rows:
            if by_name.setdefault(self.name(row), row) != row:
                self.repeated_id = self.name(row)
        return rows, info

    def listing(self, params: JsonObject, *, reverse: bool = False) -> Listing:
        """Reads the first few pages."""
        seen: dict[str, Json] = {}
        cursor = total = None
        size = self.source.page_size
        for index in range(_MOST_PAGES):
            try:
                rows, info = self.page(params, PageRef(size, index, cursor, reverse))
            except RejectedError:
                if not index or self.source.by_cursor:
                    raise
                is_whole = total is None  # Some APIs refuse a page past the end.
                break
            before, cursor = len(seen), info.next_cursor
            seen |= {self.name(row): row for row in rows}
            if index == 0:
                total, size = info.total, size if self.source.by_cursor else len(rows)
            has_ended = len(seen) in (before, total) or info.has_more is False
            if is_whole := has_ended or (self.source.by_cursor and cursor is None):
                break
        return Listing(list(seen.values()), is_whole)

    def total_and_rows(self, params: JsonObject) -> tuple[int, int] | None:
        """Returns the source's total and the rows that it really lists, if both can be told."""
        rows, info = self.page(params, PageRef(self.source.page_size))
        total, size = info.total, len(rows)
        if total is None:
            return None
        # Numbered pages need to be read only near the end that the total promises.
        index = 0 if self.source.by_cursor or not size else max(total // size - 2, 0)
        if index:
            try:
                rows, info = self.page(params, PageRef(size, index))
            except RejectedError:  # Some APIs refuse deep pages.
                return None
            if not rows:
                return None
        listed = index * size + len(rows)
        for _ in range(_MOST_PAGES):
            earlier, index = rows, index + 1
            if not rows or (self.source.by_cursor and info.next_cursor is None):
                break
            try:
                rows, info = self.page(params, PageRef(size, index, info.next_cursor))
            except RejectedError:  # Some APIs refuse a page past the end.
                break
            if rows == earlier:
                break
            listed += len(rows)
        else:
            return (total, listed) if listed > total else None
        is_steady = listed == total or self.page(params, PageRef(size or 1))[1].total == total
        return (total, listed) if is_steady else None

    def largest_page(self, params: JsonObject) -> int | None:
        """Finds the most rows that one call gives. The strategy's own size is known to pass."""
        spec = self.strategy.source
        # Where a page counts lines, or its size cannot be asked for, its rows show no limit.
        if not spec.sends_page_size:
            return None
        accepted = self.source.page_size
        size, refused = max(_LARGEST_ASKED, accepted), None
        while True:
            try:
                rows, info = self.page(params, PageRef(size))
            except RejectedError:
                refused = size
            else:
                if 0 < len(rows) < size and self._has_more(params, rows, info):
                    return len(rows)
                accepted = size
            if refused is None or refused - accepted <= 1:
                return refused and accepted
            size = (accepted + refused) // 2

    def _has_more(self, params: JsonObject, rows: list[Json], info: PageInfo) -> bool:
        """Asks for the second page, since the total may be wrong."""
        if self.source.by_cursor and info.next_cursor is None:
            return False
        try:
            more, _ = self.page(params, PageRef(len(rows), 1, info.next_cursor))
        except RejectedError:
            return False
        return bool(set(map(self.name, more)) - set(map(self.name, rows)))

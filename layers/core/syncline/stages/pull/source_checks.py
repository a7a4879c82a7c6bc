"""Tests for mistakes in a source's settings that would otherwise pass for a complete read."""

from datetime import UTC

from syncline.base.errors import SynclineError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.times import read_time
from syncline.domain.reading import PageRef
from syncline.domain.records import RecordMeta
from syncline.stages.pull.pages import PageFetcher, is_refusal
from syncline.stages.pull.result_cap import is_round
from syncline.stages.pull.source_clock import MOST_SKEW
from syncline.stages.pull.window_scan import PageSummary

_DAY = 86400
_FIELDS_TRIED = 3
_WINDOWS_TRIED = 60
_BUSY_SECONDS = 60  # Rows are written while the call waits for its turn.
_EARLIEST = 10**9  # 2001. A time near 0 is the same in any unit.


def first_page_problem(pages: PageFetcher, start: int, end: int, first: PageSummary) -> str | None:
    """Asks for the page before the first, where the API may count its pages from 0."""
    if not first.info.assumes_first_page or (first.ids and first.info.total is not None):
        return None
    before = _peek(pages, pages.window.params(start, end), index=-1)
    if before and before.ids and set(before.ids).isdisjoint(first.ids):
        return "the source's pages start at 0. Set `first: 0` in `source.paging`"
    return None


def last_page_problem(pages: PageFetcher, start: int, end: int, first: PageSummary) -> str | None:
    """Tries the reply's other fields as the cursor, where a round first page names no next one."""
    if not is_round(len(first.ids)):
        return None
    for name, value in first.info.other_fields[:_FIELDS_TRIED]:
        following = _peek(pages, pages.window.params(start, end), index=1, cursor=value)
        if following and following.ids and set(following.ids).isdisjoint(first.ids):
            return f"the field `{name}` leads to more rows. Correct `source.paging.next` or `link`"
    return None


def window_problem(
    pages: PageFetcher, start: int, end: int, first: PageSummary, *, has_end: bool
) -> str | None:
    """Finds out whether the source lists nothing only because it misreads the window's times."""
    window, is_from_zero, start = pages.window, start < _EARLIEST, max(start, _EARLIEST)
    if first.ids:
        # A start of 0 shows every row, also where any later start would show none.
        later = is_from_zero and _peek(pages, window.params(start, end))
        if not later or later.ids:
            return None
    if window.unit != "text":
        is_seconds = window.unit == "seconds"

        def in_other_unit(low: int, high: int) -> PageSummary | None:
            scaled = (low * 1000, high * 1000) if is_seconds else (low // 1000, high // 1000 + 1)
            return _peek(pages, window.render(*scaled))

        # Scaling to seconds adds one to a window's length.
        length = max(min(end - start, (window.longest or end) - 1), 1)
        windows = [
            (max(at - length, start), at) for at in range(end, start, -length)[:_WINDOWS_TRIED]
        ]
        if any(_has_row_within(in_other_unit(*one), *one, untimed=True) for one in windows):
            # A source that misreads the other unit as 1970 lists its rows for any window.
            future = in_other_unit(end + 2 * _DAY, end + 2 * _DAY + min(length, _DAY))
            if not (future and future.ids):
                unit, zeros = ("milliseconds", "000") if is_seconds else ("seconds", "")
                return (
                    f"the request writes its times in {window.unit}, but the source takes epoch "
                    f'{unit}. Write "{{{{LAST_SYNC_TIME}}}}{zeros}"'
                    + f' and "{{{{CURRENT_TIME}}}}{zeros}"'
                    * has_end
                )
    params = window.render(start, end)
    unbounded = _without_times(params, window.render(start + 40 * _DAY, end + 40 * _DAY))
    if unbounded != params and _has_row_within(_peek(pages, unbounded), start + _DAY, end - _DAY):
        return (
            "the source lists no rows for this window, but lists rows of that time when it is "
            f"asked with no window. Check the unit and format of the times, now {window.unit}"
        )
    return None


def lists_no_more(pages: PageFetcher, start: int, end: int, count: int) -> bool:
    """Whether this window clearly has just `count` rows too. A few calls must show that."""
    params = pages.window.params(start, end)
    if not ((first := _peek(pages, params)) and first.ids):
        return False
    if first.info.total is not None:
        return first.info.total == count
    if pages.source.by_cursor:
        return first.info.next_cursor is None and len(first.ids) == count
    size = len(first.ids)
    last = _peek(pages, params, count // size, size)
    return last is not None and len(last.ids) == count % size


def has_future_rows(pages: PageFetcher, now: int) -> bool:
    """Whether the source stamps rows with a time that has not come, which no pull would ask for."""
    future = _peek(pages, pages.window.params(now, now + MOST_SKEW))
    stamps = [max(row.values(), default=0) for row in (future.stamps if future else ())]
    return any(now + _BUSY_SECONDS < at < now + MOST_SKEW for at in stamps)


class RepeatedIds:
    """Tells two rows that share an id from one row that was edited during the read.

    An edited row does not change back, so the proof is one content, another, and the first again.
    """

    def __init__(self) -> None:
        self._latest: dict[int, int] = {}  # the hash of the content, by the hash of the id
        self._earlier: set[tuple[int, int]] = set()
        self.found: str | None = None

    def has_changed(self, record: RecordMeta) -> bool:
        """Notes a record, and returns whether this read has seen other content under its id."""
        key, content = hash(record.id), hash(record.digest)
        latest = self._latest.setdefault(key, content)
        if latest == content:
            return False
        if (key, content) in self._earlier:
            self.found = self.found or record.id
        self._earlier.add((key, latest))
        self._latest[key] = content
        return True


def _peek(
    pages: PageFetcher, params: JsonObject, index: int = 0, size: int = 0, cursor: Json = None
) -> PageSummary | None:
    """Returns None if the source refuses the request, as it may any unusual one."""
    try:
        page = PageRef(size or pages.source.page_size, index, cursor)
        return pages.summarize(*pages.raw(params, page))
    except SynclineError as error:
        if is_refusal(error):
            return None
        raise


def _has_row_within(page: PageSummary | None, low: int, high: int, untimed: bool = False) -> bool:
    return any(
        all(low <= at <= high for at in stamps.values()) if stamps else untimed
        for stamps in (page.stamps if page else ())
    )


def _without_times(params: JsonObject, at_other_times: Json) -> JsonObject:
    """Leaves out each parameter that is nothing but an end of the window."""
    return {
        name: _without_times(value, at_other_times.get(name, {}))
        if isinstance(value, dict)
        else value
        for name, value in params.items()
        if value == at_other_times.get(name) or read_time(value, UTC) is None
    }

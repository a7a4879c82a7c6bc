"""Pages through one time window until it is proved that every row in it was seen.

Paging by number skips a row whenever an earlier one leaves the window. Rows can only leave a window
that lies in the past. So as many distinct ids as its total, counted beforehand, prove that none was
skipped, in whatever order the pages came. The total is only a claim: if the last page is full, one
more page is asked for.
"""

import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from syncline.base.exactjson import Json, digest
from syncline.domain.reading import PageInfo, PageRef

# A pass in random order shows a given row 63 times in 100. After 12 passes with no new row, the
# chance that one is still unseen is very small.
FRUITLESS_PASSES = 12
RECOUNTS = 8
_SMALLEST_PAGE_LIMIT = 3


@dataclass(frozen=True)
class PageSummary:
    """The id hashes and times of one page as the source sent it, before any hook."""

    ids: list[int]
    stamps: list[dict[str, int]]
    info: PageInfo
    positions: Sequence[int | None] = ()


class ScanResult(Enum):
    READING = auto()
    PROVED = auto()
    SHORT = auto()  # a pass ended with rows missing
    LOOPING = auto()  # the source repeats itself, and gives no total to check against
    NO_NEXT_PAGE = auto()  # the list goes on, but the reply does not say where
    TOO_DEEP = auto()  # the source refuses a page, and the list may go on there


@dataclass(eq=False)
class WindowScan:
    start: int
    end: int
    size: int
    # The total of the window that this one was cut from, and the end of the part not yet planned.
    parent_total: int | None = None
    rest_end: int | None = None
    halving: bool = False  # cut without knowing the rows' times; cut again unless it fits one page
    expected: int | None = None  # rows already seen in it: a total of that many needs no reading
    total: int | None = None
    counted: bool = False  # the source gives the total; otherwise a whole pass measures it
    total_is_low: bool = False  # the source served more rows than it counted
    steady: bool = True  # every page of this pass gave the same total
    testing_end: bool = False  # the next page is asked for only to test that the list has ended
    end_tested: bool = False
    has_changed_rows: bool = False  # an id came again with other content, and not from an edit
    passes: int = 0
    fruitless: int = 0
    recounts: int = 0
    received: int = 0  # pages, in this pass
    served: int = 0  # rows, in this pass
    known_before: int = 0  # distinct rows when this pass began
    cursor: Json = None
    trail: list[str] = field(default_factory=list)  # a fingerprint of each page of this pass
    earlier_trails: list[str] = field(default_factory=list)
    seen: set[int] = field(default_factory=set)
    stamps: dict[str, "array[int]"] = field(default_factory=dict)  # by field, in the order seen
    last_was_full: bool = True  # the latest page had no room to spare
    resized: bool = False  # it is read again in smaller pages, to tell the end from a limit
    asked: int = 0  # pages, in this pass; runs ahead of `received`

    def next_page(self) -> PageRef | None:
        """Returns the next page that can be asked for now, if there is one."""
        together = self.counted and self.received > 0 and not self.testing_end
        if self.asked >= (self._pages if together else self.received + 1):
            return None
        self.asked += 1
        return PageRef(self.size, self.asked - 1, self.cursor, reverse=self.passes % 2 == 1)

    def take_cursor_page(self, page: PageSummary, *, looks_full: bool) -> ScanResult:
        """Takes a page of a list that is paged by cursor, where change shifts no row."""
        was_counted, asked_with = self.has_reached_total, self.cursor
        if was_counted and self.seen.issuperset(page.ids) and not page.info.has_more:
            return ScanResult.PROVED
        is_smaller = not self.received or len(page.ids) * self.received < self.served
        has_room = is_smaller and not looks_full
        self._remember(page)
        self.cursor = page.info.next_cursor
        if self.testing_end:
            is_cut_off = self.cursor is None and len(page.ids) == self.size
            return ScanResult.NO_NEXT_PAGE if is_cut_off else ScanResult.PROVED
        if page.info.total is not None:
            self.steady &= self.received == 1 or page.info.total == self.total
            self.total = min(page.info.total, self.total or page.info.total)
        # Many APIs leave the cursor set on the last page.
        is_at_rest = not page.ids and self.cursor == asked_with
        if not page.info.has_more and (is_at_rest or (self.has_reached_total and has_room)):
            self.cursor = None
        if self.cursor is not None:
            step = digest(self.cursor)
            rows = digest(page.ids) if page.ids else step
            if step in self.trail or rows in self.trail[-2:]:
                return ScanResult.LOOPING
            self.trail += [step, rows]
            return ScanResult.READING
        if self.served < (self.total or 0):
            self.known_before = len(self.seen)  # By cursor, more passes seldom show more rows.
            return ScanResult.SHORT
        if self.has_changed_rows and not self.passes and len(self.seen) < (self.total or math.inf):
            self._rewind()  # A second pass shows whether two rows share that id.
            return ScanResult.READING
        if page.info.assumes_last_page and looks_full and self.received == 1 and self.served > 1:
            # A mistyped `next` looks like the last page. Half a page must name a next one.
            self.size, self.testing_end = self.served // 2, True
            self._rewind()
            return ScanResult.READING
        return ScanResult.PROVED

    def take_numbered_page(self, page: PageSummary, *, looks_full: bool) -> ScanResult:
        """Takes the next page of a list that is paged by number or by offset."""
        if page.info.refusal and (result := self._take_refusal(page.info)):
            return result
        # A first page of round length may be the server's own page size.
        self.last_was_full = looks_full or (not self.received and len(page.ids) % 10 == 0)
        if self.received == 0:
            self._begin_pass(page)
        elif self.counted and self.total is not None and page.info.total not in (None, self.total):
            self.steady = False
            self.total = max(self.total, page.info.total or 0)
        was_test, self.testing_end = self.testing_end, False
        has_new_rows = not self.seen.issuperset(page.ids)
        if was_test and not has_new_rows:
            return ScanResult.PROVED if self._is_complete else ScanResult.SHORT
        fingerprint = digest(sorted(page.ids))
        repeated = self.trail[-1:] == [fingerprint]
        self.trail.append(fingerprint)
        self._remember(page)
        if self.counted and has_new_rows and self.served > (self.total or 0):
            self.counted, self.total_is_low, self.total = False, True, None
        if not self.counted:
            return self._measure(page, repeated)
        is_last = self.received >= self._pages
        may_go_on = looks_full if page.info.has_more is None else page.info.has_more
        if is_last and may_go_on and not repeated and not self.end_tested:
            self.testing_end = self.end_tested = True
            return ScanResult.READING
        if self._is_complete:
            return ScanResult.PROVED
        return ScanResult.SHORT if repeated or not page.ids or is_last else ScanResult.READING

    def repeat(self) -> bool:
        """Begins another pass, in the other direction. Returns False if passes no longer help."""
        trail = digest(self.trail)
        if len(self.seen) > self.known_before:
            self.fruitless = 0
        else:
            # A source that answers exactly as it did before will not show more next time.
            self.fruitless += FRUITLESS_PASSES // 2 if trail in self.earlier_trails else 1
        self.earlier_trails.append(trail)
        self._rewind()
        return self.fruitless < FRUITLESS_PASSES and self.recounts <= RECOUNTS

    def window_stamps(self, slack: int) -> Sequence[int] | None:
        """Returns the times of the first field that keeps to the window, within `slack` seconds."""
        for stamps in self.stamps.values():
            if min(stamps) >= self.start - slack and max(stamps) <= self.end + slack:
                return stamps
        return None

    @property
    def has_reached_total(self) -> bool:
        """Whether a list that is paged by cursor has shown just as many rows as it counts."""
        return self.steady and self.received > 0 and self.served == len(self.seen) == self.total

    @property
    def is_stuck(self) -> bool:
        """Whether the latest page repeated the one before it, though the total never changed."""
        return self.counted and self.steady and self.trail[-2:-1] == self.trail[-1:]

    @property
    def _pages(self) -> int:
        return math.ceil((self.total or 0) / self.size)

    @property
    def _is_complete(self) -> bool:
        is_one_page = self.received == 1 and self.served == self.total
        return is_one_page or len(self.seen) >= (self.total or 0)

    def _take_refusal(self, info: PageInfo) -> ScanResult | None:
        """Tells a page past the end, which counts as an empty one, from a limit on paging."""
        if self.counted:
            return ScanResult.TOO_DEEP if self.steady else ScanResult.SHORT
        # Nobody limits a page to a few rows.
        is_tiny = self.received == 1 and self.served < _SMALLEST_PAGE_LIMIT
        if info.is_past_end or is_tiny or not self.last_was_full:
            return None
        if self.resized or self.size == 1:
            return ScanResult.TOO_DEEP
        # A list that ends here will end with a short page when the pages have another size.
        self.size, self.resized = self.size - 1, True
        self._rewind()
        return ScanResult.READING

    def _begin_pass(self, page: PageSummary) -> None:
        total = page.info.total
        self.counted = total is not None and total >= len(page.ids) and not self.total_is_low
        if self.counted and total != self.total:
            self._recount(total)
        # The server may serve smaller pages than asked for, and offsets must agree with it.
        self.size = len(page.ids) or self.size

    def _measure(self, page: PageSummary, repeated: bool) -> ScanResult:
        """With no total, one pass to the end counts the rows, and the next pass must match."""
        has_more = page.info.has_more
        if repeated:
            if has_more or len(page.ids) >= self.size:
                return ScanResult.LOOPING
            self.served -= len(page.ids)  # A short page is the last, and some APIs repeat it.
        elif has_more:
            return ScanResult.READING
        elif self.received == 1 and (has_more is False or self.served in (0, self.total)):
            return ScanResult.PROVED
        elif page.ids and has_more is None:
            return ScanResult.READING
        if self.served == self.total:
            return ScanResult.PROVED if len(self.seen) >= self.served else ScanResult.SHORT
        if self.recounts >= RECOUNTS:
            self.recounts += 1
            return ScanResult.SHORT
        self._recount(self.served)
        self._rewind()
        return ScanResult.READING

    def _recount(self, total: int | None) -> None:
        """Rows seen before a count may since have left, so they prove nothing about it."""
        self.recounts += 1
        self.total, self.seen, self.stamps, self.known_before = total, set(), {}, 0

    def _rewind(self) -> None:
        self.passes += 1
        self.known_before = len(self.seen)
        self.asked = self.received = self.served = 0
        self.trail, self.steady = [], True

    def _remember(self, page: PageSummary) -> None:
        self.received += 1
        self.served += len(page.ids)
        for row, stamps in zip(page.ids, page.stamps, strict=True):
            if row not in self.seen:
                self.seen.add(row)
                for name, stamp in stamps.items():
                    self.stamps.setdefault(name, array("q")).append(stamp)

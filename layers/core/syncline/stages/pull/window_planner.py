"""Covers a range of time with proved windows: which page to ask for next, and what is left.

Neighbouring windows overlap by a second, so the source's bounds may be inclusive or exclusive.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from syncline.base.exactjson import JsonObject
from syncline.domain.reading import PageRef
from syncline.stages.pull.result_cap import CapCheck, RowCounts, is_round
from syncline.stages.pull.window_scan import PageSummary, ScanResult, WindowScan

# A source that fails this often will fail everywhere, and each proof of that costs calls.
MOST_GAPS = 3
SPARE_CUTS = 200
# Windows of this many pages are seldom disturbed, and waste little on their last page.
PAGES_IN_A_KEPT_WINDOW = 20


@dataclass(frozen=True)
class PageRequest:
    scan: WindowScan
    page: PageRef
    in_pass: int
    tests_end: bool = False  # the list should have ended, so a refusal only confirms that


@dataclass
class WindowPlanner:
    start: int
    end: int
    settled: int  # rows may still enter a window that ends later than this
    by_cursor: bool
    divisible: bool  # the request names both ends of its window
    has_start: bool = True
    step: int = 1  # the request rounds its times to this many seconds
    ahead: int = 0  # how far `end` is after the time of planning, for a source with a fast clock
    unknown_api: bool = False  # it may cap the rows of a query
    counts: RowCounts = field(default_factory=RowCounts)
    left: list[WindowScan] = field(default_factory=list)
    proved: list[list[int]] = field(default_factory=list)  # the start and rows of each window
    gaps: list[JsonObject] = field(default_factory=list)  # windows that could not be proved
    assumed_empty: list[list[int]] = field(default_factory=list)  # windows, going by totals alone
    cap_checks: list[CapCheck] = field(default_factory=list)
    total: int | None = None  # the source's own count of the whole range, if it gave one
    most_pages: int = 0
    times_cut: int = 0
    fullest_page: int = 0
    untested_count: int = 0  # the rows of a window that could not be tested for a cap
    max_rows: int | None = None  # the source lists no more rows than this for one window

    def plan(self, page_size: int, longest: int | None, cuts: Iterable[int] = ()) -> None:
        windows = _pieces(self.start, self.end, cuts if self.divisible else ())
        if longest and self.divisible:
            windows = [
                (start, min(start + longest, high))
                for low, high in windows
                for start in range(low, max(high - 1, low + 1), longest - 1)
            ]
        self.left = [WindowScan(start, end, page_size) for start, end in windows]

    @property
    def frontier(self) -> int:
        """The time before which every row has been seen."""
        starts = [scan.start for scan in self.left] + [gap["start"] for gap in self.gaps]
        return min(starts + [check.start for check in self.cap_checks], default=self.end)

    @property
    def possible_cap(self) -> int | None:
        """A number of rows at which this read may have been cut off without any sign of it."""
        return self.untested_count if self.counts.could_be_cap(self.untested_count) else None

    def next_request(self) -> PageRequest | None:
        for scan in self.left:
            if page := scan.next_page():
                tests_end = scan.has_reached_total if self.by_cursor else scan.testing_end
                return PageRequest(scan, page, scan.passes, tests_end)
        return None

    def take(self, request: PageRequest, page: PageSummary) -> None:
        """Takes the reply to a request. Replies must be taken in the order of their requests."""
        if request.scan in self.left and request.in_pass == request.scan.passes:
            self._take(request, page)
            self._finish_cap_checks()

    def cuts_to_keep(self, page_size: int) -> list[int]:
        """Returns the cuts that the next full read should begin with."""
        cuts, rows_so_far = [], 0
        for start, rows in sorted(self.proved):
            if rows_so_far and rows_so_far + rows > PAGES_IN_A_KEPT_WINDOW * page_size:
                cuts.append(start)
                rows_so_far = 0
            rows_so_far += rows
        return cuts

    def add_gap(self, start: int, end: int, reason: str) -> None:
        self.gaps.append({"start": start, "end": end, "reason": reason})

    def _take(self, request: PageRequest, page: PageSummary) -> None:
        scan, size = request.scan, request.page.size
        opening = scan.received == scan.passes == 0
        check = next((check for check in self.cap_checks if check.covers(scan)), None)
        if check:
            check.see(page)
        if opening and scan.expected is not None and scan.expected == page.info.total:
            self._replace(scan, [])
            return
        if not self._plan_rest(scan, page.info.total, size, opening=opening):
            return
        self.unknown_api |= page.info.unknown_api
        looks_full = len(page.ids) >= size or (
            opening and self.unknown_api and self.counts.could_be_cap(len(page.ids))
        )
        take = scan.take_cursor_page if self.by_cursor else scan.take_numbered_page
        result = take(page, looks_full=looks_full)
        self.fullest_page = max(self.fullest_page, len(page.ids))
        if opening:
            if (scan.start, scan.end) == (self.start, self.end):
                self.total = page.info.total
            self.most_pages = max(self.most_pages, (page.info.total or 0) // size)
            self.counts.add(page.info.total or 0)
        if scan.total_is_low:
            self._read_assumed_empty(size)
        if result is ScanResult.TOO_DEEP:
            self.max_rows = scan.served + 1 if scan.counted else self.max_rows
            self._cut_to_fit(scan, f"refuses page {request.page.index + 1} ({page.info.refusal})")
        elif self.max_rows and max(len(scan.seen), scan.total or 0) >= self.max_rows:
            self._cut_to_fit(scan, f"may list no more than about {self.max_rows} rows")
        elif result is ScanResult.PROVED:
            self._proved(scan, check)
        elif result is not ScanResult.READING:
            self._not_proved(scan, result, len(page.ids))
        elif opening and self.divisible and scan.counted and not scan.testing_end:
            self._cut_early(scan, check)

    def _not_proved(self, scan: WindowScan, result: ScanResult, last_page: int) -> None:
        if result is ScanResult.LOOPING:
            self._give_up(scan, "the source sent the same page again and again")
        elif result is ScanResult.NO_NEXT_PAGE:
            self._give_up(
                scan, "the list has more pages, but no reply has `source.paging.next` or `link`"
            )
        elif scan.is_stuck and 0 < last_page < self.fullest_page:
            # A page with room to spare was the last, so the total is wrong and no cut will help.
            self._give_up(scan, f"the source's total is {scan.total}, but it repeats its last page")
        else:
            self._cut_or_repeat(scan)

    def _cut_to_fit(self, scan: WindowScan, limit: str) -> None:
        """Cuts a window that has more rows than the source lets one query page through."""
        if not (self.divisible and scan.end - scan.start > 2 * self.step):
            fix = "" if self.divisible else ". Give the request a window with both ends"
            self._give_up(scan, f"the source {limit}, and no narrower window can be asked for{fix}")
            return
        # A first page alone says little about where the other rows are.
        stamps = sorted(scan.window_stamps(self.step) or ()) if scan.received > 1 else []
        cuts = [stamps[len(stamps) * n // 10] for n in (1, 9)] if stamps else []
        parts = _pieces(scan.start, scan.end, cuts)
        if len(parts) == 1:
            parts = _pieces(scan.start, scan.end, [(scan.start + scan.end - 1) // 2])
        self.times_cut += 1
        self._replace(scan, [WindowScan(*part, scan.size) for part in parts])

    def _plan_rest(self, scan: WindowScan, total: int | None, size: int, *, opening: bool) -> bool:
        """Plans the rest of the window that `scan` was cut from. False if `scan` starts again."""
        if scan.rest_end is None:
            return True
        if total == scan.parent_total:
            self.assumed_empty.append([scan.end - 1, scan.rest_end])
        elif opening:
            rest = WindowScan(scan.end - 1, scan.rest_end, size, halving=scan.halving)
            self.left.insert(self.left.index(scan) + 1, rest)
        else:  # Its first page was one of the parent, which has other rows too.
            again = WindowScan(scan.start, scan.end, size, scan.parent_total, scan.rest_end)
            self._replace(scan, [again])
            return False
        scan.rest_end = None
        return True

    def _read_assumed_empty(self, size: int) -> None:
        self.left += [WindowScan(start, end, size) for start, end in self.assumed_empty]
        self.assumed_empty = []

    def _cut_early(self, scan: WindowScan, check: CapCheck | None) -> None:
        """Cuts a window of several pages, where that helps, before its other pages are read."""
        total = scan.total or 0
        holds_everything = total >= 0.9 * (scan.parent_total or float("inf"))
        strays = scan.stamps and scan.window_stamps(self.step) is None
        if holds_everything and strays and not scan.halving:
            # The source ignores the window, so cutting would only multiply the calls.
            self.divisible = False
            self.left = [WindowScan(self.frontier, self.end, scan.size)]
        elif check and not scan.stamps and total >= check.count and not check.undivided:
            if halves := check.halves(scan, self.step):
                self._replace(scan, [WindowScan(*half, scan.size) for half in halves])
        elif scan.start < self.settled < scan.end - 1:
            if total % scan.size:
                self._cut_in_two(scan, self.settled, halving=scan.halving)
            else:  # Keeping this page saves the call that a full last page will cost.
                scan.parent_total, scan.rest_end, scan.end = total, scan.end, self.settled + 1
        elif scan.halving and self._may_cut(scan):
            self._cut_in_two(scan, (scan.start + scan.end - 1) // 2, halving=True)

    def _cut_or_repeat(self, scan: WindowScan) -> None:
        if self._may_cut(scan) and scan.seen:
            stamps = scan.window_stamps(self.step)
            if stamps is None and scan.counted:
                self._cut_in_two(scan, (scan.start + scan.end - 1) // 2, halving=True)
                return
            parts = _pieces(scan.start, scan.end, _page_sized_cuts(scan, stamps) if stamps else ())
            if len(parts) > 1:
                self.times_cut += 1
                self._replace(scan, [WindowScan(*part, scan.size, scan.total) for part in parts])
                return
        if not scan.repeat():
            counts = f"the source counts {scan.total} rows but showed {len(scan.seen)}"
            self._give_up(scan, f"{counts}, so its total or `source.paging` is wrong")

    def _proved(self, scan: WindowScan, check: CapCheck | None) -> None:
        count = len(scan.seen)
        could_be_cap = self.counts.could_be_cap(count)
        if check is None:
            self.proved.append([scan.start, max(scan.total or 0, count)])
            if self.unknown_api and self.has_start and could_be_cap:
                end = scan.end
                for low, high in sorted(self.assumed_empty):  # The cap may have made them look so.
                    end = high if low == end - 1 else end
                self.cap_checks.append(check := CapCheck(scan.start, end, count, scan.seen))
                self._read_assumed_empty(scan.size)
        self.counts.add(count)
        is_full = check is not None and count >= check.count
        parts = self._parts_to_compare(scan, check) if check and is_full else []
        if could_be_cap and (not parts or (check and check.undivided)):
            self.untested_count = count
        self._replace(scan, parts)

    def _parts_to_compare(self, scan: WindowScan, check: CapCheck) -> list[WindowScan]:
        check.count = len(scan.seen)
        size = max(scan.size, self.fullest_page)
        if stamps := scan.window_stamps(self.step):
            has_total = scan.counted or (self.by_cursor and scan.total is not None)
            parts = check.parts_by_time(
                scan, stamps, self.step, has_end=self.divisible, has_total=has_total
            )
            inside = [sum(start <= at <= end for at in stamps) for start, end in parts]
            return [
                WindowScan(*part, size, expected=rows if rows < check.count else None)
                for part, rows in zip(parts, inside, strict=True)
            ]
        # Without times it takes many cuts, so they must be cheap and the count a likely cap.
        is_likely = is_round(check.count) or check.count == self.counts.cap
        is_cheap = scan.counted or check.count <= self.fullest_page
        if scan.stamps or not (self.divisible and is_likely and is_cheap):
            return []
        if check.undivided:  # Two windows are full: there is a cap, or the window is ignored.
            self.left = [other for other in self.left if other is scan or not check.covers(other)]
            return []
        return [WindowScan(*half, size) for half in check.halves(scan, self.step)]

    def _finish_cap_checks(self) -> None:
        for check in [one for one in self.cap_checks if not any(map(one.covers, self.left))]:
            self.cap_checks.remove(check)
            if check.is_capped and check.count >= self.counts.most:
                self.counts.cap = check.count
            if check.undivided and check.count == self.counts.cap:
                reason = (
                    f"the source caps the rows and the total of a query at {check.count}, "
                    "and no narrower window can be asked for"
                )
                self.add_gap(check.undivided[0], check.end, reason)

    def _may_cut(self, scan: WindowScan) -> bool:
        affordable = self.times_cut < SPARE_CUTS + 4 * self.most_pages
        return self.divisible and scan.end - scan.start > 2 * self.step and affordable

    def _cut_in_two(self, scan: WindowScan, cut: int, *, halving: bool) -> None:
        self.times_cut += 1
        first = WindowScan(scan.start, cut + 1, scan.size, scan.total, scan.end, halving)
        self._replace(scan, [first])

    def _give_up(self, scan: WindowScan, reason: str) -> None:
        self.add_gap(scan.start, scan.end, reason)
        self._replace(scan, [])
        if len(self.gaps) >= MOST_GAPS and self.left:
            self.add_gap(min(rest.start for rest in self.left), self.end, "not tried")
            self.left = []

    def _replace(self, scan: WindowScan, parts: list[WindowScan]) -> None:
        at = self.left.index(scan)
        self.left[at : at + 1] = parts


def _pieces(start: int, end: int, cuts: Iterable[int]) -> list[tuple[int, int]]:
    """Cuts a window. Each piece is shorter than the whole: cuts too near the ends are left out."""
    edges = [start, *sorted({cut for cut in cuts if start < cut < end - 1}), end - 1]
    return [(low, high + 1) for low, high in pairwise(edges)]


def _page_sized_cuts(scan: WindowScan, stamps: Sequence[int]) -> list[int]:
    """Returns cuts that leave about a page between them, since one page proves itself."""
    if scan.steady and Counter(stamps).most_common(1)[0][1] * 2 > len(stamps):
        return []  # Most rows share one second, which no cut divides.
    share_seen = len(stamps) / max(scan.total or 0, len(stamps))
    step = max(int(scan.size * 0.9 * share_seen), scan.size // 2, 1)
    # Two seconds early, so that the overlap does not put a large tie into both pieces.
    return [stamp - 2 for stamp in sorted(stamps)[step::step]]

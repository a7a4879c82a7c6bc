"""Covering a range of time with proved windows: what to ask for next, and what is left."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from syncline.base.exactjson import JsonObject
from syncline.domain.reading import PageRef
from syncline.stages.pull.window_cuts import page_sized_cuts, pieces, window_stamps
from syncline.stages.pull.window_scan import PageSummary, ScanResult, WindowScan

# A source that fails this often will fail everywhere, and each proof of that costs calls.
MOST_GAPS = 3
SPARE_CUTS = 200


@dataclass(frozen=True)
class PageRequest:
    scan: WindowScan
    page: PageRef
    in_pass: int


@dataclass
class WindowPlanner:
    start: int
    end: int
    settled: int  # rows may still enter a window that ends later than this
    by_cursor: bool
    divisible: bool  # the request names both ends of its window
    left: list[WindowScan] = field(default_factory=list)
    proved: list[list[int]] = field(default_factory=list)  # the start and rows of each window
    gaps: list[JsonObject] = field(default_factory=list)  # windows that could not be proved
    total: int | None = None  # the source's own count of the whole range, if it gave one
    most_pages: int = 0
    times_cut: int = 0
    fullest_page: int = 0

    def plan(self, page_size: int, longest: int | None, cuts: Iterable[int] = ()) -> None:
        windows = pieces(self.start, self.end, cuts if self.divisible else ())
        if longest and self.divisible:
            windows = [
                (start, min(start + longest, high))
                for low, high in windows
                for start in range(low, max(high - 1, low + 1), longest - 1)
            ]
        self.left = [WindowScan(start, end, page_size) for start, end in windows]

    @property
    def frontier(self) -> int:
        """Every row before this time has been seen."""
        starts = [scan.start for scan in self.left] + [gap["start"] for gap in self.gaps]
        return min(starts, default=self.end)

    def ask(self) -> PageRequest | None:
        for scan in self.left:
            if page := scan.ask():
                return PageRequest(scan, page, scan.passes)
        return None

    def take(self, ask: PageRequest, page: PageSummary) -> None:
        """Pages must be taken in the order in which they were asked for."""
        scan = ask.scan
        if scan not in self.left or ask.in_pass != scan.passes:
            return
        opening = scan.received == scan.passes == 0
        finding = scan.follow(page) if self.by_cursor else scan.count(page)
        self.fullest_page = max(self.fullest_page, len(page.marks))
        if opening:
            self._opened(ask, page)
        if finding is ScanResult.PROVED:
            self.proved.append([scan.start, scan.total or scan.served])
            self._replace(scan, [])
        elif finding is ScanResult.LOOPING:
            self._give_up(scan, "the source sent the same page again and again")
        elif (
            finding is ScanResult.SHORT
            and scan.is_stuck
            and 0 < len(page.marks) < self.fullest_page
        ):
            # A page with room to spare was the last, so the count is wrong, and no cut mends that.
            self._give_up(scan, f"the source counts {scan.total} rows but repeats its last page")
        elif finding is ScanResult.SHORT:
            self._cut_or_repeat(scan)
        elif opening and self.divisible and scan.counted:
            self._cut_early(scan)

    def _opened(self, ask: PageRequest, page: PageSummary) -> None:
        scan, total = ask.scan, page.info.total
        if (scan.start, scan.end) == (self.start, self.end):
            self.total = total
        self.most_pages = max(self.most_pages, (total or 0) // ask.page.size)
        # Where the first part holds all of its parent's rows, the rest is known to be empty.
        if scan.rest_end is not None and total != scan.parent_total:
            rest = WindowScan(scan.end - 1, scan.rest_end, ask.page.size, halving=scan.halving)
            self.left.insert(self.left.index(scan) + 1, rest)

    def _cut_early(self, scan: WindowScan) -> None:
        """Look at a window of several pages before its other pages are read."""
        holds_everything = (scan.total or 0) >= 0.9 * (scan.parent_total or float("inf"))
        if holds_everything and scan.stamps and window_stamps(scan) is None and not scan.halving:
            # The source ignores the window, so cutting would only multiply the calls.
            self.divisible = False
            self.left = [WindowScan(self.frontier, self.end, scan.size)]
        elif scan.start < self.settled < scan.end - 1:
            self._cut_in_two(scan, self.settled, halving=scan.halving)
        elif scan.halving and self._may_cut(scan):
            self._cut_in_two(scan, (scan.start + scan.end - 1) // 2, halving=True)

    def _cut_or_repeat(self, scan: WindowScan) -> None:
        if self._may_cut(scan) and scan.seen:
            stamps = window_stamps(scan)
            if stamps is None and scan.counted:
                self._cut_in_two(scan, (scan.start + scan.end - 1) // 2, halving=True)
                return
            parts = pieces(scan.start, scan.end, page_sized_cuts(scan, stamps) if stamps else ())
            if len(parts) > 1:
                self.times_cut += 1
                self._replace(scan, [WindowScan(*part, scan.size, scan.total) for part in parts])
                return
        shown = len(scan.seen) or scan.served
        if not scan.repeat():
            self._give_up(scan, f"the source counts {scan.total} rows but showed {shown}")

    def _may_cut(self, scan: WindowScan) -> bool:
        affordable = self.times_cut < SPARE_CUTS + 4 * self.most_pages
        return self.divisible and scan.end - scan.start > 2 and affordable

    def _cut_in_two(self, scan: WindowScan, cut: int, *, halving: bool) -> None:
        self.times_cut += 1
        first = WindowScan(scan.start, cut + 1, scan.size, scan.total, scan.end, halving)
        self._replace(scan, [first])

    def _give_up(self, scan: WindowScan, reason: str) -> None:
        self.gaps.append({"start": scan.start, "end": scan.end, "reason": reason})
        self._replace(scan, [])
        if len(self.gaps) >= MOST_GAPS and self.left:
            start = min(rest.start for rest in self.left)
            self.gaps.append({"start": start, "end": self.end, "reason": "not tried"})
            self.left = []

    def _replace(self, scan: WindowScan, parts: list[WindowScan]) -> None:
        at = self.left.index(scan)
        self.left[at : at + 1] = parts

    def saved(self) -> JsonObject:
        return vars(self) | {"left": [scan.saved() for scan in self.left]}

    @classmethod
    def restored(cls, saved: JsonObject) -> "WindowPlanner":
        fields: JsonObject = saved | {"left": [WindowScan.restored(scan) for scan in saved["left"]]}
        return cls(**fields)

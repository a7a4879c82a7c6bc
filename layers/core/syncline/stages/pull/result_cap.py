"""Tests whether an API caps the rows of a query, and its total with them.

A capped reply looks complete. But a window with fewer rows than another is under any cap, so the
window with the most rows is asked for again in parts, until each part has fewer.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from syncline.stages.pull.window_scan import PageSummary, WindowScan

_ANY_NUMBER_UP_TO = 200  # A larger cap is a round number.


def is_round(count: int) -> bool:
    """Whether this is a number that people choose as a limit, such as 50, 256 or 9999."""
    if count > _ANY_NUMBER_UP_TO:
        return count % 50 == 0 or count % 1000 == 999 or count.bit_count() == 1
    return count >= 10 and (count % 5 == 0 or count.bit_count() == 1)


@dataclass
class RowCounts:
    """What the sizes of a source's windows have shown so far."""

    earlier_most: int = 0  # the most rows in one window, in earlier runs
    most: int = 0  # the same, in this read
    cap: int | None = None

    def could_be_cap(self, count: int) -> bool:
        if count < max(self.earlier_most, self.most, 2):
            return False
        is_new = self.earlier_most < count <= _ANY_NUMBER_UP_TO
        return is_new or is_round(count) or count == self.cap

    def add(self, count: int) -> None:
        self.most = max(self.most, count)
        if self.cap and count > self.cap:
            self.cap = None


@dataclass
class CapCheck:
    """The test of one window, which showed `count` rows."""

    start: int
    end: int
    count: int
    ids: set[int]  # the rows seen in it and in its parts, up to one more than `count`
    spans: list[list[int]] = field(default_factory=list)  # first and last time of each full part
    undivided: list[int] | None = None  # a full part that no smaller window can check

    @property
    def is_capped(self) -> bool:
        return len(self.ids) > self.count

    def covers(self, scan: WindowScan) -> bool:
        return self.start <= scan.start and scan.end <= self.end

    def see(self, page: PageSummary) -> None:
        if not self.is_capped:
            # A row that was written after the window's end is new, not hidden by a cap.
            rows = zip(page.ids, page.stamps, strict=True)
            self.ids.update(row for row, at in rows if max(at.values(), default=0) < self.end)

    def parts_by_time(
        self, scan: WindowScan, stamps: Sequence[int], step: int, *, has_end: bool, has_total: bool
    ) -> list[tuple[int, int]]:
        """Returns the windows that would show the rows that a cap has cut from `scan`."""
        first, last = span = [min(stamps), max(stamps)]
        is_tied = last - first < max(step, 3) or span in self.spans
        self.spans.append(span)
        rises = all(a <= b for a, b in pairwise(stamps))
        falls = all(a >= b for a, b in pairwise(stamps))
        if not is_tied and (has_end or rises):
            # In a sorted list the missing rows come last, so one small part is likely to show them.
            cut = last if rises else first if falls else sorted(stamps)[len(stamps) // 2]
            # Each part must leave out a row, also with inclusive bounds and after rounding.
            room = 2 if step == 1 else step * (last - first >= 3 * step)
            cut = min(max(cut, first + step), last - room)
            before, after = (scan.start, cut + 1 if step == 1 else cut - step), (cut, scan.end)
            # With no total to compare, the large part of a long list would have to be read again.
            is_costly = not has_total and len(stamps) > scan.size
            if not has_end or (is_costly and (rises or falls)):
                return [after if rises else before]
            return [before, after]
        # Other rows cannot complete this part, but they can show that there is a cap.
        self.undivided = self.undivided or [scan.start, scan.end]
        later = last + step if is_tied else sorted(stamps)[-min(scan.size, len(stamps)) // 2]
        sides = [(scan.start, first - step)] * has_end + [(later, scan.end)]
        return [(start, end) for start, end in sides if 0 < end - start < scan.end - scan.start]

    def halves(self, scan: WindowScan, step: int) -> list[tuple[int, int]]:
        """Cuts a window whose rows have no times. Most rows are recent, so cuts lean that way."""
        if scan.end - scan.start <= 2 * step:
            self.undivided = self.undivided or [scan.start, scan.end]
            return []
        age = math.isqrt((self.end - scan.start) * max(self.end - scan.end, step))
        cut = min(max(self.end - age, scan.start + 1), scan.end - 2)
        return [(scan.start, cut + 1), (cut, scan.end)]

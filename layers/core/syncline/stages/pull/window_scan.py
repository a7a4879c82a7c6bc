"""Paging through one time window until it is proved that every row in it was seen.

Paging by number skips a row whenever an earlier one leaves the window. Rows can only leave a window
that lies in the past, so as many distinct ids as its total, counted beforehand, proves that none
was skipped, in whatever order the pages came.
"""

import math
from array import array
from dataclasses import dataclass, field
from enum import Enum, auto

from syncline.base.exactjson import Json, JsonObject, digest
from syncline.domain.reading import PageInfo, PageRef
from syncline.stages.pull.id_hashes import pack, unpack

# A shuffled pass shows a given row 63 times in 100, so 12 fruitless ones leave little to chance.
FRUITLESS_PASSES = 12
RECOUNTS = 8


@dataclass(frozen=True)
class PageSummary:
    """One page as the source sent it, before any hook."""

    marks: list[int]
    stamps: list[dict[str, int]]
    info: PageInfo


class ScanResult(Enum):
    READING = auto()
    PROVED = auto()
    SHORT = auto()  # a pass ended with rows missing
    LOOPING = auto()  # the source repeats itself, and gives no total to check against


@dataclass(eq=False)
class WindowScan:
    start: int
    end: int
    size: int
    # The rows in the window that this one was cut from, and where the rest of that ends.
    parent_total: int | None = None
    rest_end: int | None = None
    halving: bool = False  # cut blindly, and to be cut again unless it fits one page
    total: int | None = None
    counted: bool = False  # the source gives the total; otherwise a whole pass measures it
    steady: bool = True  # every page of this pass gave the same total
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
    stamps: dict[str, "array[int]"] = field(default_factory=dict)
    asked: int = 0  # pages, in this pass; runs ahead of `received`

    def ask(self) -> PageRef | None:
        """The next page that can be asked for now."""
        together = self.counted and self.received > 0
        if self.asked >= (self._pages if together else self.received + 1):
            return None
        self.asked += 1
        return PageRef(self.size, self.asked - 1, self.cursor, reverse=self.passes % 2 == 1)

    def follow(self, page: PageSummary) -> ScanResult:
        """Take a page of a list that is paged by cursor, where change shifts no row."""
        self.received += 1
        self.served += len(page.marks)
        self.cursor = page.info.next_cursor
        if page.info.total is not None:
            self.total = min(page.info.total, self.total or page.info.total)
        if self.cursor is None:
            # A mistyped `next` looks like the last page, and only a total can tell.
            return ScanResult.PROVED if self.served >= (self.total or 0) else ScanResult.SHORT
        step = digest(self.cursor)
        rows = digest(page.marks) if page.marks else step
        if step in self.trail or rows in self.trail[-2:]:
            return ScanResult.LOOPING
        self.trail += [step, rows]
        return ScanResult.READING

    def count(self, page: PageSummary) -> ScanResult:
        """Take the next page of a list that is paged by number."""
        if self.received == 0:
            self._begin_pass(page)
        elif self.counted and self.total is not None and page.info.total not in (None, self.total):
            self.steady = False
            self.total = max(self.total, page.info.total or 0)
        fingerprint = digest(sorted(page.marks))
        repeated = self.trail[-1:] == [fingerprint]
        self.trail.append(fingerprint)
        self._remember(page)
        if not self.counted:
            return ScanResult.LOOPING if repeated else self._measure(page)
        assert self.total is not None
        if len(self.seen) >= self.total or (self.received == 1 and self.served == self.total):
            return ScanResult.PROVED
        ended = repeated or not page.marks or self.received >= self._pages
        return ScanResult.SHORT if ended else ScanResult.READING

    def repeat(self) -> bool:
        """Begin another pass, in the other direction, unless passes have stopped helping."""
        trail = digest(self.trail)
        if len(self.seen) > self.known_before:
            self.fruitless = 0
        else:
            # A source that answers exactly as it did before will not show more next time.
            self.fruitless += FRUITLESS_PASSES // 2 if trail in self.earlier_trails else 1
        self.earlier_trails.append(trail)
        self._rewind()
        return self.fruitless < FRUITLESS_PASSES and self.recounts <= RECOUNTS

    @property
    def is_stuck(self) -> bool:
        """The latest page repeated the one before it, though the total never moved."""
        return self.counted and self.steady and self.trail[-2:-1] == self.trail[-1:]

    @property
    def _pages(self) -> int:
        return math.ceil((self.total or 0) / self.size)

    def _begin_pass(self, page: PageSummary) -> None:
        total = page.info.total
        self.counted = total is not None and total >= len(page.marks)
        if self.counted and total != self.total:
            self._recount(total)
        # The server may have its own idea of a page, and offsets must agree with it.
        self.size = len(page.marks) or self.size

    def _measure(self, page: PageSummary) -> ScanResult:
        """With no total, one pass to the empty page counts the rows, and the next must match."""
        if self.received == 1 and self.served in (0, self.total):
            return ScanResult.PROVED
        if page.marks:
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
        self.served += len(page.marks)
        for row, stamps in zip(page.marks, page.stamps, strict=True):
            if row not in self.seen:
                self.seen.add(row)
                for name, stamp in stamps.items():
                    self.stamps.setdefault(name, array("q")).append(stamp)

    def saved(self) -> JsonObject:
        stamps = {name: pack(times) for name, times in self.stamps.items()}
        return vars(self) | {"seen": pack(self.seen), "stamps": stamps, "asked": self.received}

    @classmethod
    def restored(cls, saved: JsonObject) -> "WindowScan":
        stamps = {name: unpack(times) for name, times in saved["stamps"].items()}
        fields: JsonObject = saved | {"seen": set(unpack(saved["seen"])), "stamps": stamps}
        return cls(**fields)

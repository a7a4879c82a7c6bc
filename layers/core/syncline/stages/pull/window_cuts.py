"""Where to cut a time window. Pieces overlap by a second, so bounds may be inclusive or not."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from syncline.stages.pull.window_scan import WindowScan

# Windows of this many pages are seldom disturbed, and waste little on their last page.
PAGES_IN_A_KEPT_WINDOW = 20


def pieces(start: int, end: int, cuts: Iterable[int]) -> list[tuple[int, int]]:
    """Each piece is shorter than the whole; cuts too near the ends are left out."""
    edges = [start, *sorted({cut for cut in cuts if start < cut < end - 1}), end - 1]
    return [(low, high + 1) for low, high in pairwise(edges)]


def window_stamps(scan: WindowScan) -> Sequence[int] | None:
    """The times seen in the field that the window filters on, as far as the rows can tell."""
    for stamps in scan.stamps.values():
        if min(stamps) >= scan.start - 1 and max(stamps) <= scan.end + 1:
            return stamps
    return None


def page_sized_cuts(scan: WindowScan, stamps: Sequence[int]) -> list[int]:
    """Cuts that leave about a page between them, since one page proves itself."""
    if scan.steady and Counter(stamps).most_common(1)[0][1] * 2 > len(stamps):
        return []  # Mostly one tied second, which no cut divides.
    share_seen = len(stamps) / max(scan.total or 0, len(stamps))
    step = max(int(scan.size * 0.9 * share_seen), scan.size // 2, 1)
    # Two seconds early, so that the overlap does not put a large tie into both pieces.
    return [stamp - 2 for stamp in sorted(stamps)[step::step]]


def cuts_to_keep(proved: Iterable[list[int]], page_size: int) -> list[int]:
    """From the (start, rows) of proved windows, the cuts that the next full read begins with."""
    cuts, rows_so_far = [], 0
    for start, rows in sorted(proved):
        if rows_so_far and rows_so_far + rows > PAGES_IN_A_KEPT_WINDOW * page_size:
            cuts.append(start)
            rows_so_far = 0
        rows_so_far += rows
    return cuts

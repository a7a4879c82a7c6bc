"""Makes pulls follow a source whose clock or time zone differs from ours.

The `Date` header of a reply shows a wrong clock at once. Without it, a slow clock shows when a
reconcile finds rows that the pulls had already passed, and a fast one in rows from the future.
"""

from collections.abc import Iterable
from datetime import datetime, time

from syncline.base.times import format_time
from syncline.config.strategies import Strategy
from syncline.domain.progress import ReadState
from syncline.domain.reading import RowMetadata

_DAY = 86400
MOST_SKEW = 26 * 3600  # between any two time zones
_NOISE = 5
_REMEMBERED = 3 * _DAY  # after the last late row; longer than a weekend


class SourceClock:
    def __init__(self, state: ReadState, strategy: Strategy, longest_window: int | None) -> None:
        self._state, self._strategy = state, strategy
        self._most = min(
            MOST_SKEW, (longest_window or 2 * MOST_SKEW) // 2
        )  # An idle pull is one call.
        # At least a second, or a source that excludes both bounds would never show that second.
        self._lookback = max(strategy.source.lookback, 1)
        self._late_before, self._passed = state.late_by, self.window_start()
        self._late_rows: list[int] = []

    @property
    def overlap(self) -> int:
        """How far before the watermark a pull begins."""
        behind = max(-self._state.clock_offset, self._state.late_by, 0)
        return self._lookback + min(behind, self._most)

    @property
    def ahead(self) -> int:
        """How far after now a pull ends."""
        return min(max(self._state.clock_offset, self._state.early_by, 0), self._most)

    def window_start(self) -> int:
        """Returns where the next pull begins."""
        state, floor = self._state, self._strategy.start_at or 0
        if state.watermark is None or state.never_listed:
            return floor
        return max(floor, state.watermark - self.overlap)

    def forget_stale(self, settings: str, now: float) -> None:
        """Forgets late rows that were seen long ago, or under other settings."""
        state = self._state
        is_new = state.read_settings != settings
        if is_new:
            state.read_settings, state.pulled_from = settings, state.watermark or 0
            state.late, state.early_by = None, 0
        if is_new or now - state.late_at > _REMEMBERED:
            state.late_by = self._late_before = 0
            self._passed = self.window_start()

    def follow_date_header(self, offset: float | None) -> None:
        if offset is not None:
            self._state.clock_offset = int(offset) if _NOISE < abs(offset) <= MOST_SKEW else 0

    def has_moved(self, overlap: int, ahead: int) -> bool:
        """Whether a pull that was planned with these values may have missed rows."""
        return max(self.overlap - overlap, self.ahead - ahead) > max(self._lookback // 2, _NOISE)

    def see_changes(self, changes: Iterable[tuple[RowMetadata, bool]], now: int) -> None:
        """Looks at the times of rows that changed the mirror, and at whether each is new."""
        state = self._state
        floor = max(state.pulled_from, self._strategy.start_at or 0)
        for row, is_new in changes:
            stamp = next(iter(row.stamps.values()), None)
            # An edit counts only if it moved the time that the window filters on.
            if stamp is None or not (is_new or stamp == max(row.stamps.values())):
                continue
            if now + self.ahead + _NOISE < stamp < now + MOST_SKEW:
                state.early_by = stamp - now
            elif floor <= stamp < (state.watermark or 0) - self._lookback:
                state.late_at = now
                is_date = datetime.fromtimestamp(stamp, self._strategy.zone).time() == time()
                if stamp + _DAY * is_date < self._passed:
                    self._late_rows.append(stamp)

    def report_late_rows(self, now: int, step: int) -> None:
        """Raises a concern for the rows that the pulls had passed, and widens the next pulls."""
        if not self._late_rows:
            return
        newest, strategy = max(self._late_rows), self._strategy
        # The source's clock is at most as slow as the newest of these rows is old. A window that is
        # written in dates or hours must begin a whole step earlier.
        adapts = now - newest <= self._most
        self._state.late_by = max(self._late_before, max(now - newest, step) if adapts else 0)
        self._state.late = (
            f"The reconcile found {len(self._late_rows)} row(s) that the pulls missed. The newest "
            f"has the time {format_time(newest, strategy.zone)}, and appeared more than `lookback` "
            f"later. The source's clock may be slow, its time zone may not be {strategy.timezone}, "
            "or its window may filter on another time. Correct the clock or `timezone`, or raise "
            "`source.lookback`." + f" For now, pulls look back {self.overlap} s." * adapts
        )

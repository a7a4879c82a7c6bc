"""Renders a source's request for a window, widened so that the source cannot read it as smaller."""

from collections.abc import Callable
from datetime import datetime, timedelta, tzinfo
from functools import cached_property

from syncline.base.exactjson import Json, JsonObject
from syncline.base.times import read_date

_HOUR, _DAY = 3600, 86400
_STEPS = (1, 60, _HOUR, _DAY, 31 * _DAY)


class RequestWindow:
    """`render` gives the request for a start and an end, exactly as the strategy writes them."""

    def __init__(
        self, render: Callable[[int, int], JsonObject], zone: tzinfo, longest: int | None
    ) -> None:
        self.render, self._zone, self._longest = render, zone, longest
        self._new_year = int(datetime(2026, 1, 1, tzinfo=zone).timestamp())

    def params(self, start: int, end: int) -> JsonObject:
        """Returns a request whose window holds all of the time from `start` to `end`."""
        low, high = start - self._repeated(start), end + self._repeated(end)
        if self._longest and high - low > self._longest:
            low, high = start, end
        return self.render(low, self._round_up(high))  # Writing a start already rounds it down.

    @cached_property
    def step(self) -> int:
        """The seconds that the request rounds its times to: 86,400 if it writes dates."""
        return max(self._step(lambda at: self.render(at, self._new_year)), self._end_step)

    @property
    def longest(self) -> int | None:
        """The longest window that is within the source's limit after rounding."""
        if self._longest is None or self.step == 1:
            return self._longest
        return max(self._longest - 2 * self.step, self.step)

    @cached_property
    def unit(self) -> str:
        """How the request writes its times: `seconds`, `milliseconds` or `text`."""
        at = self._new_year
        text = str(self.render(at, at))
        return "milliseconds" if f"{at}000" in text else "seconds" if str(at) in text else "text"

    @cached_property
    def _end_step(self) -> int:
        return self._step(lambda at: self.render(self._new_year, at))

    def _step(self, render: Callable[[int], JsonObject]) -> int:
        first = render(self._new_year)
        return next((step for step in _STEPS if render(self._new_year + step) != first), 1)

    def _round_up(self, end: int) -> int:
        step = self._end_step
        if step == 1 or self._is_written_as_at_least(end):
            return end
        moment = datetime.fromtimestamp(end, self._zone)
        if step <= _HOUR:
            return end + -(moment.minute * 60 + moment.second) % step
        midnight = moment.replace(hour=0, minute=0, second=0, day=moment.day if step == _DAY else 1)
        return int((midnight + timedelta(seconds=step)).timestamp())

    def _is_written_as_at_least(self, end: int) -> bool:
        """True of `{{ CURRENT_TIME|date }} 23:59:59`, which needs no rounding."""
        texts = _texts(self.render(self._new_year, end)) - _texts(self.render(self._new_year, 0))
        times = [read_date(text, self._zone) for text in texts]
        return bool(times) and all(time and time.timestamp() >= end for time in times)

    def _repeated(self, at: int) -> int:
        """Returns how far to move a bound that the request writes as an ambiguous local time.

        Where clocks go back, the source may read it as either time, or compare it as text.
        """
        moment = datetime.fromtimestamp(at, self._zone)
        twin = int(moment.replace(fold=1 - moment.fold).timestamp())
        if twin == at or self.render(twin, twin) != self.render(at, at):
            return 0
        return 2 * abs(twin - at)


def _texts(value: Json) -> set[str]:
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return {text for item in inner for text in _texts(item)}
    return {str(value)}

"""Finds when a condition on `CURRENT_TIME` will come true, by trying it at later times."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache

from syncline.base.errors import DependencyMissingError, LimitExceededError, TemplateError
from syncline.templating.inspection import inspect, is_transformed
from syncline.templating.values import Missing

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
# Each is a fifth later than the last, up to ten years. That finds any condition that stays true.
_GROWING = {int(1.2**step) for step in range(109)}
# These also find one that is true only for a while, such as in office hours or on Mondays.
_CALENDAR = {
    *range(5 * _MINUTE, _DAY, 5 * _MINUTE),
    *range(_DAY, 8 * _DAY, _HOUR),
    *range(8 * _DAY, 63 * _DAY, _DAY),
}
_BUILD_ERRORS = (DependencyMissingError, LimitExceededError, TemplateError)


def next_true(template: str | bool, holds_at: Callable[[object], bool], now: int) -> int | None:
    """The first second after `now` at which a condition that is false now gives another result."""
    delays = _delays(template)
    if not delays or not _differs(holds_at, Missing()):  # The second: it never got to the time.
        return None
    before = now
    for delay in delays:
        if _differs(holds_at, now + delay):
            seconds = range(before + 1, now + delay + 1)
            return seconds[bisect_left(seconds, True, key=lambda at: _differs(holds_at, at))]
        before = now + delay
    return None


@cache
def _delays(template: str | bool) -> list[int]:
    if isinstance(template, bool) or "CURRENT_TIME" not in inspect(template).variables:
        return []
    return sorted(_GROWING | _CALENDAR if is_transformed(template, "CURRENT_TIME") else _GROWING)


def _differs(holds_at: Callable[[object], bool], at: object) -> bool:
    try:
        return holds_at(at)
    except _BUILD_ERRORS:
        return True

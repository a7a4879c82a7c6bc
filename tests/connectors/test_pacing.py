from itertools import pairwise

import pytest

from syncline.base.errors import DeadlineExceededError, ThrottledError
from syncline.connectors.rate_limit import RateLimiter
from syncline.testing.context import memory_context
from syncline_tools.clock import ManualClock
from tests.support.links import MemoryShared


class Oversleeping(ManualClock):
    def sleep(self, seconds):
        super().sleep(seconds + 0.001)


def starts(clock, pacers, calls):
    times = []
    for turn in range(calls):
        pacers[turn % len(pacers)].wait()
        times.append(clock.now())
    return times


def closest(times):
    return min(later - earlier for earlier, later in pairwise(times))


@pytest.mark.parametrize("rate", [0.2, 1, 5, 20])
@pytest.mark.parametrize("latency", [0, 0.02])
def test_uses_nine_tenths_of_the_rate_for_about_one_reservation_a_second(rate, latency):
    clock = Oversleeping()
    shared = MemoryShared(clock, latency)
    times = starts(clock, [RateLimiter("erp", "erp", rate, memory_context(clock, shared))], 400)
    seconds = times[-1] - times[0]
    assert closest(times) > 1 / rate
    assert 399 / seconds > 0.9 * rate
    assert len(shared.reserved) < seconds + 6


def test_two_invocations_keep_to_one_rate():
    clock = ManualClock()
    shared = MemoryShared(clock, latency=0.01)
    pacers = [RateLimiter("erp", "erp", 5, memory_context(clock, shared)) for _ in range(2)]
    assert closest(starts(clock, pacers, 60)) > 0.2


def test_calls_do_not_bunch_after_a_pause():
    clock = ManualClock()
    pacer = RateLimiter("erp", "erp", 5, memory_context(clock))
    starts(clock, [pacer], 9)
    clock.advance(0.7)
    assert closest(starts(clock, [pacer], 9)) > 0.2


def test_one_call_reserves_little_and_no_rate_reserves_nothing():
    clock = ManualClock()
    shared = MemoryShared(clock, latency=0.02)
    starts(clock, [RateLimiter("erp", "erp", None, memory_context(clock, shared))], 5)
    assert shared.reserved == []
    RateLimiter("erp", "erp", 5, memory_context(clock, shared)).wait()
    assert shared.reserved == [pytest.approx(0.26)]


def test_slow_reservations_still_let_calls_through():
    clock = ManualClock()
    link = memory_context(clock, MemoryShared(clock, latency=3), seconds=120)
    assert closest(starts(clock, [RateLimiter("erp", "erp", 5, link)], 5)) > 0.2


def test_a_wait_past_the_deadline_is_not_begun():
    clock = ManualClock()
    pacer = RateLimiter("erp", "erp", 0.01, memory_context(clock, seconds=10))
    pacer.wait()
    with pytest.raises(DeadlineExceededError):
        pacer.wait()
    pacer.hold(20)
    with pytest.raises(ThrottledError):
        pacer.wait()

import pytest

from syncline.handlers.invocation import MARGIN_SECONDS
from syncline.store import aws, leases
from syncline.store.store import Store


def test_a_stalled_call_ends_within_the_margin_and_within_a_lease(world, monkeypatch):
    seconds_an_attempt = aws.CONNECT_SECONDS + aws.READ_SECONDS
    monkeypatch.setattr(aws, "READ_SECONDS", 0.05)
    store = Store(world.store.names, world.clock, world.aws.url)
    world.aws.calls.clear()
    world.aws.fail(hold=True, times=None)
    with pytest.raises(aws.StoreError, match="Read timeout"):
        store.states.progress("customers")

    attempts = len(world.aws.calls)
    longest_backoff = 2 ** (attempts - 1) - 1  # 1 s after the first attempt, and then doubling
    worst = attempts * seconds_an_attempt + longest_backoff
    assert attempts > 1
    assert worst < MARGIN_SECONDS
    assert worst < leases.TERM - leases.RENEW_AFTER - leases.POLL_SECONDS

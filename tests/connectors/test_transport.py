import gzip
import logging
import math
import traceback
from decimal import Decimal
from email.utils import formatdate

import pytest

from syncline.base import limits
from syncline.base.errors import (
    DeadlineExceededError,
    LimitExceededError,
    RejectedError,
    ThrottledError,
    TransientError,
)
from syncline.connectors.http.connection import HttpConnection
from syncline.connectors.transport import Call, Transport
from syncline.domain.sending import Verdict
from syncline.testing.context import memory_context
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.shop import FakeShop

READ = Call("GET", "/orders", {"key": "in-the-query"})
WRITE = Call("POST", "/orders", json={"no": "SO-1"})


@pytest.fixture
def shop():
    with FakeShop(ManualClock()) as fake:
        yield fake


def transport(shop, seconds=math.inf, **settings):
    spec = HttpConnection(**shop.connection | settings)
    return Transport(
        "shop", spec, memory_context(shop.clock, seconds=seconds), headers=spec.headers
    )


def waited(shop):
    return shop.clock.now() - shop.calls[0].at


def test_a_reply_is_exact_whatever_its_content_type(shop):
    body = '\ufeff{"名":"茶","id":9007199254740993,"sum":12345678901234567.89}'.encode()
    shop.fail(body=gzip.compress(body), headers={"Content-Encoding": "gzip"})
    shop.fail(body=body, headers={"Content-Type": "text/plain"})
    expected = {"名": "茶", "id": 9007199254740993, "sum": Decimal("12345678901234567.89")}
    assert [transport(shop).read(READ).body for _ in range(2)] == [expected] * 2


def test_an_early_end_is_usable_only_after_whole_json(shop):
    shop.fail(body=b'{"data":[1', cut_short=True)
    shop.fail(body=b'{"data":[1,2]}', cut_short=True)
    assert transport(shop).read(READ).body == {"data": [1, 2]}
    assert len(shop.calls) == 2


@pytest.mark.parametrize("fault", [{"status": 500}, {"status": 408}, {"drop": True}])
def test_a_read_is_tried_four_times_within_four_seconds(shop, fault):
    shop.fail(times=7, **fault)
    with pytest.raises(TransientError, match="GET /orders"):
        transport(shop).read(READ)
    assert (len(shop.calls), waited(shop)) == (4, 3.5)
    assert transport(shop).read(READ).ok


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed(shop, as_date):
    after = formatdate(shop.clock.now() + 17, usegmt=True) if as_date else "17"
    shop.fail(status=429, headers={"Retry-After": after})
    client = transport(shop)
    assert client.read(READ).ok
    assert (waited(shop), client.throttled) == (17, True)


def test_throttling_is_outwaited_for_about_a_minute(shop):
    shop.fail(status=429, times=None)
    with pytest.raises(ThrottledError):
        transport(shop).read(READ)
    assert waited(shop) == 61


def test_a_wait_that_does_not_fit_holds_back_other_calls_too(shop):
    shop.fail(status=429, headers={"Retry-After": "40"})
    client = transport(shop, seconds=30)
    for attempt in (lambda: client.read(READ), lambda: client.write(WRITE)):
        with pytest.raises(ThrottledError) as raised:
            attempt()
        assert raised.value.retry_after == 40
    assert (len(shop.calls), waited(shop)) == (1, 0)


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_a_reply_past_the_limit_is_refused(shop, monkeypatch, encoding):
    monkeypatch.setattr(limits, "REPLY_BYTES", limits.MB)
    body = b" " * 2 * limits.MB
    body = gzip.compress(body) if encoding == "gzip" else body
    shop.fail(body=body, headers={"Content-Encoding": encoding}, times=2)
    with pytest.raises(LimitExceededError, match="page_size"):
        transport(shop).read(READ)
    assert transport(shop).write(WRITE).verdict is Verdict.FAULT


def test_the_deadline_cuts_a_read_and_keeps_a_write_from_starting(shop):
    shop.fail(hold=True)
    with pytest.raises(DeadlineExceededError):
        transport(shop, seconds=0.05).read(READ)
    with pytest.raises(DeadlineExceededError):
        transport(shop, seconds=5).write(WRITE)
    assert shop.calls_to("POST") == []


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        *[({"status": status}, Verdict.LOST) for status in (408, 502, 503, 504)],
        ({"drop": True}, Verdict.LOST),
        ({"hold": True}, Verdict.LOST),
        ({"status": 500}, Verdict.FAULT),
        ({"status": 307, "headers": {"Location": "/orders"}}, Verdict.FAULT),
        ({"body": b"<html>"}, Verdict.FAULT),
        ({"status": 422, "body": {"msg": "库存不足"}}, Verdict.REFUSED),
    ],
)
def test_a_write_is_made_once_and_says_what_may_have_happened(shop, fault, verdict):
    script = shop.fail(**fault)
    outcome = transport(shop, timeout=0.1 if script.hold else 30).write(WRITE)
    assert script.arrived.wait(5)
    assert (outcome.verdict, len(shop.calls)) == (verdict, 1)
    assert verdict is not Verdict.REFUSED or "库存不足" in outcome.error


@pytest.mark.parametrize(("status", "error"), [(429, ThrottledError), (401, TransientError)])
def test_a_write_that_was_not_let_in_raises(shop, status, error):
    shop.fail(status=status)
    with pytest.raises(error):
        transport(shop).write(WRITE)


def test_a_write_that_never_left_is_no_doubt(shop):
    client = transport(shop)
    client.read(READ)
    with shop.unreachable(), pytest.raises(TransientError, match="refused"):
        client.write(Call("DELETE", "/orders/1"))
    with pytest.raises(TransientError):  # the TLS handshake fails
        transport(shop, base_url=shop.url.replace("http", "https"), timeout=0.2).write(WRITE)
    assert client.write(WRITE).ok


def test_a_read_follows_redirects_only_on_its_own_host(shop):
    shop.fail(status=302, headers={"Location": "/invoices"})
    assert transport(shop).read(READ).ok
    assert shop.calls[-1].path == "/invoices"
    with FakeShop() as other:
        shop.fail(status=302, headers={"Location": f"{other.url}/orders"})
        with pytest.raises(RejectedError, match="another host"):
            transport(shop).read(READ)
        assert other.calls == []


def test_no_error_or_log_shows_the_query(shop, caplog):
    caplog.set_level(logging.DEBUG)
    shop.fail(status=502, body=b"Cannot serve /orders?key=in-the-query", times=4)
    with pytest.raises(TransientError) as gateway:
        transport(shop).read(READ)
    with shop.unreachable(), pytest.raises(TransientError) as unreachable:
        transport(shop).read(READ)
    shown = [traceback.format_exception(raised.value) for raised in (gateway, unreachable)]
    assert "GET /orders" in caplog.text
    assert "in-the-query" not in str([shown, [vars(record) for record in caplog.records]])

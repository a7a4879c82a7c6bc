"""Logins: shared between invocations, renewed, and stored encrypted."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from syncline.base import exactjson
from syncline.base.clock import Clock
from syncline.base.errors import TransientError
from syncline.base.redaction import redact
from syncline.connectors.auth import Token, TokenAuth
from syncline.connectors.http.connection import HttpConnection
from syncline.connectors.transport import Call, Transport
from syncline.domain.sending import Verdict
from syncline.testing.context import memory_context
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.qiqiao import FakeQiqiao
from syncline_tools.fakes.shop import FakeShop
from tests.support.links import MemoryShared, connector_for

READ, WRITE = Call("GET", "/orders"), Call("POST", "/orders", json={"no": "SO-1"})
LIST = "GET /open/applications/crm/forms/orders"


class ShopLogin(TokenAuth):
    """Gives the shop's token, with a new refresh token each time."""

    credentials = "shop-password"

    def __init__(self, shop):
        self.shop, self.refreshes = shop, []

    def log_in(self, send, refresh):
        self.refreshes.append(refresh)
        return Token(self.shop.token, 60, f"refresh-{len(self.refreshes)}")

    def apply(self, call, token):
        return call.with_headers({"Authorization": f"Bearer {token}"})


@pytest.fixture
def shop():
    with FakeShop(ManualClock()) as fake:
        yield fake


def transport(shop, auth, shared=None):
    spec = HttpConnection(**shop.connection)
    return Transport("shop", spec, memory_context(shop.clock, shared), auth=auth)


def start_together(qiqiao, count, **settings):
    """Each thread stands for an invocation: they share only the store."""
    shared, together = MemoryShared(qiqiao.clock), threading.Barrier(count)
    qiqiao.form("orders")

    def invocation():
        connector = connector_for(qiqiao, shared, rate=None, **settings)
        together.wait()
        return connector.transport.read(Call("GET", LIST.removeprefix("GET "))).body["code"]

    held = qiqiao.fail(path="access_key", hold=True)
    with ThreadPoolExecutor(count) as pool:
        futures = [pool.submit(invocation) for _ in range(count)]
        assert held.arrived.wait(10)
        qiqiao.clock.sleep(0.2)
        held.release()
    return futures


def test_invocations_that_start_together_make_one_login():
    with FakeQiqiao(Clock()) as qiqiao:
        assert [future.result() for future in start_together(qiqiao, 20)] == [0] * 20
        assert qiqiao.logins == 1


def test_invocations_that_wait_for_a_refused_login_do_not_repeat_it():
    with FakeQiqiao(Clock()) as qiqiao:
        for future in start_together(qiqiao, 8, secret="not-the-secret"):
            with pytest.raises(TransientError, match="refused the login"):
                future.result()
        assert len(qiqiao.calls) == 1


def test_the_lock_of_an_invocation_that_died_ends(shop):
    class Dies(ShopLogin):
        def log_in(self, send, refresh):
            raise SystemExit

    shared, started = MemoryShared(shop.clock), shop.clock.now()
    with suppress(SystemExit):
        transport(shop, Dies(shop), shared).read(READ)
    assert transport(shop, ShopLogin(shop), shared).read(READ).ok
    assert 20 <= shop.clock.now() - started < 23


def test_a_damaged_entry_is_replaced(shop):
    auth, shared = ShopLogin(shop), MemoryShared(shop.clock)
    transport(shop, auth, shared).read(READ)
    shared._logins = dict.fromkeys(shared._logins, "damaged")
    assert transport(shop, auth, shared).read(READ).ok
    assert len(auth.refreshes) == 2


def test_an_expired_token_is_renewed_with_the_last_refresh_token(shop):
    auth, shared = ShopLogin(shop), MemoryShared(shop.clock)
    for _ in range(3):
        client = transport(shop, auth, shared)
        client.read(READ), client.read(READ)
        shop.clock.advance(61)
    assert auth.refreshes == [None, "refresh-1", "refresh-2"]
    assert redact("refresh-3") == "***"


def test_a_write_is_repeated_only_if_its_token_was_rejected(shop):
    class Suspicious(ShopLogin):
        def is_rejected(self, response):
            return not response.ok

    shop.fail(status=401)
    assert transport(shop, Suspicious(shop)).write(WRITE).ok
    shop.fail(status=502, after=True)
    assert transport(shop, Suspicious(shop)).write(WRITE).verdict is Verdict.LOST
    assert len(shop.documents()) == 2


def test_the_store_holds_no_readable_token_not_even_one_of_format_1(world):
    qiqiao, erp = world.qiqiao, world.erp
    table, shared = world.store.connections._table, world.store.connections
    login = {"corpId": qiqiao.corp_id, "secret": qiqiao.secret, "account": qiqiao.account}
    user = [erp.account_id, erp.user, erp.app_id, erp.app_secret, 2052]
    keys = [f"qiqiao:{exactjson.digest([qiqiao.connection['base_url'], login])}"]
    keys += [f"kingdee:{exactjson.digest([erp.connection['base_url'], user])}:{n}" for n in (0, 4)]
    for key in keys:
        table.put(table.item(f"connection#{key}", "token", text="old-token", expires=2**31))
    for _ in range(2):
        for fake in qiqiao, erp:
            connector_for(fake, shared).transport.read(Call("POST", "/open/x", json={}))
    stored = str(world.store.aws.dynamodb.client.scan(TableName=world.store.names.state))
    issued = [*qiqiao.issued, *erp.issued]
    assert qiqiao.logins == len(erp.issued) == 1
    assert [token for token in ("old-token", *issued) if token in stored] == []

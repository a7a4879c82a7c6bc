"""Wangdiantong through Qimen, and a strategy that changes its route."""

import pytest

from syncline.base.errors import (
    AccessError,
    ConfigError,
    RejectedError,
    ThrottledError,
    TransientError,
    UnknownOutcomeError,
)
from syncline.base.redaction import redact
from syncline.config.yamlfile import read_yaml
from syncline.connectors.wangdiantong.endpoints import method_of, name_of
from syncline.connectors.wangdiantong.qimen import signature
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.wangdiantong import THROTTLED, FakeWangdiantong, gateway_failure
from syncline_tools.isolation import write_stand_in
from syncline_tools.systems import Systems
from tests.connectors.test_wangdiantong import DOCUMENTS, NOW, WINDOW, ask, source_of
from tests.support.forms import DAY
from tests.support.links import connector_for
from tests.support.operating import ask as command

TAOBAO = {"platform_id": "1"}


@pytest.fixture
def wms():
    with FakeWangdiantong(ManualClock(NOW)) as fake:
        yield fake


def through_qimen(wms, qimen=None, **spec):
    return source_of(wms, connector_for(wms, qimen=wms.qimen | (qimen or {})), **spec)


def rows_of(source, **params):
    reply = ask(source, **params)
    if reply.error:
        raise reply.error
    return source.rows(reply.body)


def test_the_signature_matches_the_known_vector():
    fields = {"v": "2.0", "app_key": "10000001", "format": "json", "method": "wdt.trade.query"}
    fields |= {"sid": "demo", "sign_method": "md5", "target_app_key": "20000002"}
    fields |= {"timestamp": "2026-01-02 10:00:00"}
    assert signature(fields, "demo-secret") == "E84301CC57B818CF890E53376EF45FB7"


@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("stockout_order_query_trade", "wdt.stockout.order.query.trade"),
        ("shop", "wdt.shop.query"),
        ("logistics", "wdt.logistics.query"),
        ("vip_api_refund_query", "wdt.api.refund.query"),
    ],
)
def test_an_endpoint_and_its_method_name_each_other(name, method):
    assert method_of(name) == method
    assert name_of(method) == name


@pytest.mark.parametrize("api", ["wdt.sales.tradequery.querywithdetail", "wdt.wms.stock.search"])
def test_a_method_of_the_flagship_edition_is_refused(api):
    with pytest.raises(ConfigError, match="Flagship"):
        name_of(api)


def test_every_endpoint_is_the_same_source_through_qimen_under_both_names(wms):
    direct, qimen = connector_for(wms), connector_for(wms, qimen=wms.qimen)
    for name in [name for name in wms.rows if not name.startswith("his_")]:
        row = wms.add(name, DOCUMENTS.get(name, {}) | {"consign_time": wms.time()})
        sources = [source_of(wms, qimen, api=api) for api in (name, method_of(name))]
        for source in sources:
            assert rows_of(source, span=600, end=NOW + 300) == [row]
            assert source.identity == source_of(wms, direct, api=name).identity


def test_the_test_gateway_is_another_system(wms):
    tests = through_qimen(wms, {"url": wms.qimen["url"] + "test"})
    assert tests.identity != through_qimen(wms).identity


@pytest.mark.parametrize("code", ["errorcode", "code", "unheard_of"])
def test_rows_and_refusals_are_told_apart_whatever_the_code_is_called(wms, code):
    wms.switches.qimen_code = code
    source = through_qimen(wms)
    assert rows_of(source) == []
    bill = wms.ship(shop_no="一号店 &+=", **TAOBAO)
    assert rows_of(source, shop_no="一号店 &+=", remark="", method="x", sign="y") == [bill]
    with pytest.raises(RejectedError, match="时间跨度"):
        rows_of(source, span=31 * DAY)


@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        (gateway_failure(22, "Invalid method"), RejectedError, "right to this endpoint"),
        (gateway_failure(15, "Remote", sub_message="超时"), TransientError, "超时"),
        (gateway_failure(15, "Remote", sub_code="1012"), ThrottledError, "throttling"),
        (gateway_failure(7, "App Call Limited"), ThrottledError, "throttling"),
        (
            gateway_failure(7, "Limited", sub_code="accesscontrol.limited-by-app-access-count"),
            AccessError,
            "quota",
        ),
        ({"response": THROTTLED}, ThrottledError, "throttling"),
        ({"error_response": {"code": 25, "msg": "Invalid"}}, AccessError, "signature"),
        ({"response": {"flag": "failure", "code": 0, "stockout_list": []}}, RejectedError, "-1"),
        ({"response": {"code": 0, "errorcode": 9, "stockout_list": []}}, RejectedError, "code 9"),
        ({"response": {"message": "出错", "stockout_list": []}}, RejectedError, "出错"),
        ({"response": {"errorcode": 0, "stockout_list": {"a": [1]}}}, RejectedError, "no list"),
        ({"response": {"flag": "success"}}, RejectedError, "qimen.url"),
        ({"response": {}}, RejectedError, "qimen.url"),
        ({"response": "busy"}, RejectedError, "qimen.url"),
    ],
)
def test_a_failure_is_never_an_empty_list(wms, body, error, words):
    wms.fail(body=body, times=None)
    with pytest.raises(error, match=words):
        rows_of(through_qimen(wms))


@pytest.mark.parametrize("key", ["app_key", "app_secret", "target_app_key"])
def test_a_wrong_setting_is_named(wms, key):
    with pytest.raises((AccessError, RejectedError), match=f"`qimen.{key}`"):
        rows_of(through_qimen(wms, {key: "a-wrong-value"}))


def test_each_retry_is_signed_afresh_and_nothing_secret_is_shown(wms):
    wms.fail(body=gateway_failure(15, "Remote service error"))
    wms.before_request = lambda _: len(wms.calls) == 1 and wms.clock.advance(700)
    assert rows_of(through_qimen(wms)) == []
    assert redact([wms.qimen_secret, wms.calls[1].form["sign"]]) == ["***", "***"]


def test_a_hook_gets_replies_as_on_the_direct_route_and_its_write_is_made_once(wms):
    source = through_qimen(wms)
    assert source.invoke("wdt.shop.query", {}) == source_of(wms).invoke("shop", {})
    wms.fail(body=gateway_failure(15, "Remote service error"), times=None)
    with pytest.raises(UnknownOutcomeError):
        source.invoke("wdt.trade.push", {"trade_list": []})
    assert len(wms.calls) == 3


def test_the_direct_route_cannot_say_that_a_taobao_bill_is_gone(wms):
    bill = wms.ship(**TAOBAO)
    assert source_of(wms).exists(bill["stockout_id"], bill, {})


def outbound(world):
    source = {"connection": "wms", "api": "stockout_order_query_trade", "request": WINDOW}
    source |= {"number": "order_no", "start": world.wms.time()[:10]}
    target = {"connection": "erp", "api": "SAL_OUTSTOCK", "number": "FBillNo"}
    target |= {"request": {"FBillNo": "{{ record.order_no }}"}}
    settings = {"type": "SYNC", "schedule": "* * * * *", "source": source, "target": target}
    world.strategy("outbound", settings)


def delivered(world):
    assert world.run("outbound").exit_status == 0
    return sorted(bill["FBillNo"] for bill in world.erp.form("SAL_OUTSTOCK").documents)


def test_only_the_direct_route_needs_its_own_keys(world):
    outbound(world)
    world.connect("wms", app_key=None, app_secret=None)
    with pytest.raises(ConfigError, match="unless the connection has `qimen`"):
        world.runtime()
    world.secrets["QIMEN"] = world.wms.qimen_secret
    world.connect("wms", qimen=world.wms.qimen | {"app_secret": "{{ secret.QIMEN }}"})
    world.wms.ship(order_no="T", **TAOBAO)
    assert delivered(world) == ["T"]


@pytest.mark.parametrize("has_qimen", [True, False])
def test_the_sandbox_takes_the_projects_route_to_its_own_fake(world, tmp_path, has_qimen):
    outbound(world)
    world.connect("wms", qimen=world.wms.qimen if has_qimen else None)
    with Systems(world.clock) as systems:
        write_stand_in(world.root, tmp_path / "copy", None, systems.connections, systems.robots)
    entries = read_yaml(tmp_path / "copy/layers/config/connections.yaml").data
    assert entries["wms"].get("qimen") == (systems.wms.qimen if has_qimen else None)


def test_a_method_name_on_the_direct_route_is_refused(wms):
    with pytest.raises(ConfigError, match="leaves out Taobao and Tmall orders"):
        source_of(wms, api="wdt.trade.query")


def test_a_change_to_qimen_brings_every_taobao_bill_since_start(world):
    outbound(world)
    world.wms.ship(order_no="A")
    world.wms.ship(order_no="T-old", **TAOBAO)
    world.clock.advance(40 * DAY)  # No reconcile reaches that far back.
    world.wms.ship(order_no="T-recent", **TAOBAO)
    world.clock.advance(DAY)
    assert delivered(world) == ["A"]
    world.connect("wms", qimen=world.wms.qimen)
    assert world.stage("reconcile", "outbound").exit_status == 0
    assert world.progress("outbound").read.late is None
    assert delivered(world) == ["A", "T-old", "T-recent"]
    assert world.erp.operations.count("Save") == 3
    world.wms.calls.clear()
    world.stage("pull", "outbound")
    assert len(world.wms.calls) == 1


def test_a_watermark_that_is_set_after_the_change_holds(world):
    outbound(world)
    world.wms.ship(**TAOBAO)
    world.clock.advance(DAY)
    assert delivered(world) == []
    world.connect("wms", qimen=world.wms.qimen)
    assert command(world, "watermark", "outbound", set=int(world.clock.now())).exit_status == 0
    assert delivered(world) == []


def test_a_change_back_deletes_only_cancelled_bills_and_a_return_fills_the_gap(world):
    outbound(world)
    world.hook(
        "NoPlatform",
        "AfterSourceInvoke",
        """
        def run(self):
            for row in self.response["stockout_list"]:
                row.pop("platform_id", None)
        """,
    )
    file = world.config / "strategies/outbound.yaml"
    file.write_text(file.read_text() + "hooks: {AfterSourceInvoke: [NoPlatform]}\n")
    world.connect("wms", qimen=world.wms.qimen)
    taobao, other = world.wms.ship(order_no="T1", **TAOBAO), world.wms.ship(order_no="A")
    world.clock.advance(DAY)
    assert delivered(world) == ["A", "T1"]
    left_at = world.clock.now()

    world.connect("wms", qimen=None)
    world.wms.ship(order_no="T2", **TAOBAO)
    world.wms.cancel(other)
    world.clock.advance(DAY)
    world.stage("pull", "outbound")
    assert world.stage("reconcile", "outbound").exit_status == 0
    assert list(world.mirror("outbound")) == [taobao["stockout_id"]]
    assert "platform_id" not in world.mirror("outbound")[taobao["stockout_id"]]

    world.connect("wms", qimen=world.wms.qimen)
    world.wms.calls.clear()
    world.stage("pull", "outbound")
    assert sorted(row["order_no"] for row in world.mirror("outbound").values()) == ["T1", "T2"]
    assert world.wms.calls[0].form["start_time"] >= world.wms.time(left_at - 600)

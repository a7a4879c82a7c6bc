from zoneinfo import ZoneInfo

import pytest

from syncline.base.errors import (
    AccessError,
    ConfigError,
    RejectedError,
    SynclineError,
    ThrottledError,
)
from syncline.connectors import Call
from syncline.connectors.wangdiantong.client import signature
from syncline.connectors.wangdiantong.config import WangdiantongSourceSpec
from syncline.domain.reading import PageRef, RowMetadata
from syncline.templating import Renderer
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.wangdiantong import THROTTLED, FakeWangdiantong
from tests.support.links import RENDERER, connector_for

WINDOW = {"start_time": "{{ LAST_SYNC_TIME|datetime }}", "end_time": "{{ CURRENT_TIME|datetime }}"}
NOW = 1_772_416_800


@pytest.fixture
def wms():
    with FakeWangdiantong(ManualClock(NOW)) as fake:
        yield fake


def source_of(wms, connector=None, renderer=RENDERER, request=None, **spec):
    spec = WangdiantongSourceSpec(
        request=WINDOW | (request or {}), **{"api": "stockout_order_query_trade"} | spec
    )
    return (connector or connector_for(wms)).source(spec, renderer)


def ask(source, index=0, span=60, end=NOW, renderer=RENDERER, **params):
    params |= renderer.render(WINDOW, LAST_SYNC_TIME=end - span, CURRENT_TIME=end)
    page = PageRef(source.page_size, index)
    return source.call(source.request(params, page), page)


def test_the_signature_matches_the_published_vectors():
    fields = {"appkey": "test2-xx", "sid": "test2", "timestamp": "1470042310"}
    fields |= {"start_time": "2016-08-01 12:00:00", "end_time": "2016-08-01 13:00:00"}
    fields |= {"page_no": "0", "page_size": "40"}
    assert signature(fields, "12345") == "ad4e6fe037ea6e3ba4768317be9d1309"
    chinese = {"appkey": "demo-key", "shop_no": "一号店", "sid": "demo", "timestamp": "1700000000"}
    assert signature(chinese, "demo-secret") == "6553789671213457d7e5e61ce4d3cc7a"
    assert signature(chinese, "demo-secret", "bytes") == "49699a4c03cc62e34d3f3b89fadf3fde"


@pytest.mark.parametrize("lengths", ["characters", "bytes"])
def test_chinese_passes_under_either_signing_rule(wms, lengths):
    wms.switches.sign_lengths = lengths
    bill = wms.ship(shop_no="一号店 &+")
    source = source_of(wms, connector_for(wms, sign_lengths=lengths))
    assert source.rows(ask(source, shop_no="一号店 &+").body) == [bill]
    assert ask(source_of(wms), tags=["一号店"]).error is None


@pytest.mark.parametrize("fault", [{"body": THROTTLED}, {"drop": True}, {"status": 502}])
def test_each_retry_is_signed_afresh(wms, fault):
    wms.fail(**fault)
    wms.before_request = lambda _: len(wms.calls) == 1 and wms.clock.advance(400)
    assert ask(source_of(wms)).error is None
    assert len(wms.calls) == 2


def test_throttle_codes_are_the_connections(wms):
    connector = connector_for(wms, throttle_codes=[77])
    wms.fail(body={"code": "77", "message": "慢"}, times=None)
    with pytest.raises(ThrottledError):
        ask(source_of(wms, connector))
    assert connector.throttled


@pytest.mark.parametrize("api", ["trade_query", "trade_query.php", "/openapi2/trade_query.php"])
@pytest.mark.parametrize("suffix", ["", "/", "/openapi2", "/openapi2/"])
def test_the_endpoint_and_base_url_may_be_spelt_either_way(wms, api, suffix):
    order = wms.order()
    connector = connector_for(wms, base_url=wms.url.removesuffix("/openapi2") + suffix)
    source = source_of(wms, connector, api=api)
    assert source.rows(ask(source).body) == [order]
    assert source.identity == source_of(wms, api="trade_query").identity


@pytest.mark.parametrize(
    ("api", "system_id"),
    [
        ("stockout_order_query_trade", "stockout_id"),
        ("his_stockout_order_query_trade", "stockout_id"),
        ("trade_query", "trade_id"),
        ("refund_query", "refund_id"),
        ("stockin_order_query_refund", "stockin_id"),
        ("stockin_order_query_purchase", "stockin_id"),
        ("stockin_order_query", "stockin_id"),
        ("stockout_order_query", "stockout_id"),
        # These were once read only with an `id`, so the records stay under it.
        ("goods_query", "order_no"),
        ("stock_query", "order_no"),
        ("purchase_order_query", "order_no"),
        ("stock_transfer_query", "order_no"),
    ],
)
def test_the_longest_window_is_the_longest_that_passes(wms, api, system_id):
    source = source_of(wms, api=api, id="order_no")
    assert source.system_id == system_id
    assert source.rows(ask(source, span=source.longest_window).body) == []
    refused = ask(source, span=source.longest_window + 1)
    assert (refused.body["code"], refused.info.total) == (2180, None)
    assert "时间跨度" in str(refused.error)


def test_another_endpoint_needs_an_id_and_one_clear_list(wms):
    with pytest.raises(ConfigError, match=r"source\.id"):
        source_of(wms, api="suites_query")
    source = source_of(wms, api="suites_query", id="goods_no")
    assert (source.system_id, source.longest_window) == ("goods_no", 3599)
    assert source.rows({"code": 0, "goods_list": [1]}) == [1]
    assert source.rows({"code": 0, "total_count": 0}) == []
    for body in {"code": 0, "a": [], "b": [1]}, {"code": 0, "total_count": 3}, {"code": 5}:
        with pytest.raises(RejectedError, match=r"source\.records"):
            source.rows(body)
    assert source_of(wms, api="suites_query", id="x", records="b").rows({"a": [], "b": [1]}) == [1]


@pytest.mark.parametrize(
    ("api", "row", "record_id"),
    [
        ("goods_query", {"goods_id": "1"}, "1"),
        ("stock_query", {"warehouse_no": "WH1", "spec_no": "SKU1"}, "WH1|SKU1"),
        ("purchase_order_query", {"purchase_id": "2"}, "2"),
        ("stock_transfer_query", {"transfer_id": "3"}, "3"),
        ("warehouse_query", {"warehouse_id": "4"}, "4"),
        ("logistics", {"logistics_id": "5"}, "5"),
        ("purchase_provider_query", {"provider_id": "6"}, "6"),
    ],
)
def test_goods_stock_and_purchases_need_no_id_or_list_key(wms, api, row, record_id):
    wms.add(api, row)
    source = source_of(wms, api=api)
    assert [found[source.system_id] for found in source.rows(ask(source).body)] == [record_id]


def test_only_page_zero_has_a_total_and_a_page_is_at_most_100(wms):
    for _ in range(130):
        wms.ship()
    source = source_of(wms, page_size=500)
    replies = [ask(source, index) for index in range(2)]
    assert [(r.info.total, len(source.rows(r.body))) for r in replies] == [(130, 100), (None, 30)]


@pytest.mark.parametrize(
    ("zone", "end", "span"),
    [
        ("UTC", NOW, 60),
        ("America/New_York", NOW, 60),
        # Clocks go back at 1793512800, so one end of each of these windows has two readings.
        ("America/New_York", 1_793_512_800 + 599, 3599),
        ("America/New_York", 1_793_512_800 + 5399, 3599),
        ("America/New_York", 1_793_512_800 - 1801, 3599),
    ],
)
def test_times_on_the_wire_are_beijing_time(wms, zone, end, span):
    renderer = Renderer(ZoneInfo(zone))
    ask(source_of(wms, renderer=renderer, api="trade_query"), 0, span, end, renderer)
    sent = wms.calls[-1].form
    assert (sent["start_time"], sent["end_time"]) == (wms.time(end - span), wms.time(end))


@pytest.mark.parametrize("value", [NOW, "2026-03-02"])
def test_a_window_end_that_is_no_time_is_refused(wms, value):
    with pytest.raises(ConfigError, match=r"CURRENT_TIME\|datetime"):
        source_of(wms).request({"end_time": value}, PageRef(100))


@pytest.mark.parametrize(
    ("params", "first"),
    [
        ({}, "consign_time"),
        ({"is_by_modified": 1}, "consign_time"),
        ({"status": 95}, "consign_time"),
        ({"status": "95", "is_by_modified": 1}, "modified"),
        ({"status": 55}, "modified"),
    ],
)
def test_the_stamp_that_the_request_selects_comes_first(wms, params, first):
    facts = source_of(wms, request=params).metadata(wms.ship(consign_time=wms.time(NOW - 5)))
    assert facts.stamps == {"consign_time": NOW - 5, "modified": NOW}
    assert next(iter(facts.stamps)) == first


def test_facts_leave_out_what_the_row_does_not_say(wms):
    bill = wms.ship(consign_time="0000-00-00 00:00:00", status=5)
    assert source_of(wms).metadata(bill) == RowMetadata(
        "2026-03-02 10:00:00", {"modified": NOW}, None, True, bill["src_order_no"]
    )
    assert not source_of(wms, request={"status": 5}).metadata(bill).cancelled
    assert source_of(wms, api="trade_query").metadata(wms.order()).created == NOW
    for field in "created_time", "goods_created":
        assert source_of(wms, api="goods_query").metadata({field: wms.time()}).created == NOW
    assert source_of(wms, created="added").metadata({"added": wms.time()}).created == NOW


@pytest.mark.parametrize(
    ("change", "exists"),
    [
        (lambda wms, bill: None, True),
        (lambda wms, bill: wms.archive(bill), True),
        (lambda wms, bill: wms.renumber(bill, same_id=True), True),
        (lambda wms, bill: wms.archive(wms.renumber(bill, same_id=True)), True),
        (lambda wms, bill: wms.edit(bill, status="113"), True),
        (lambda wms, bill: wms.edit(bill, status="55", order_no="CK-new"), True),
        (lambda wms, bill: wms.cancel(bill), False),
        (lambda wms, bill: wms.renumber(bill), False),
        (lambda wms, bill: wms.delete(bill), False),
    ],
)
def test_a_bill_is_gone_only_if_cancelled_or_nowhere(wms, change, exists):
    bill = wms.ship()
    mirrored = dict(bill)
    change(wms, bill)
    assert source_of(wms).exists(mirrored["stockout_id"], mirrored, {}) is exists


def test_a_cancelled_bill_exists_for_a_strategy_that_asks_for_those(wms):
    bill = wms.ship(status="5")
    assert source_of(wms, request={"status": 5}).exists(bill["stockout_id"], bill, {})


def test_an_archived_order_exists_and_a_cancelled_one_does_not(wms):
    source, orders = source_of(wms, api="trade_query"), [wms.order(), wms.order()]
    wms.archive(orders[0])
    wms.cancel(orders[1])
    assert [source.exists(order["trade_id"], order, {}) for order in orders] == [True, False]


DOCUMENTS = {
    "stockout_order_query_trade": {"stockout_id": "1", "order_no": "N", "status": "95"},
    "stockout_order_query": {"stockout_id": "1", "order_no": "N", "status": "95"},
    "trade_query": {"trade_id": "1", "trade_no": "N", "trade_status": "95"},
    "refund_query": {"refund_id": "1", "refund_no": "N", "process_status": "90", "status": "10"},
    "stockin_order_query_refund": {"stockin_id": "1", "order_no": "N", "status": "80"},
    "stockin_order_query_purchase": {"stockin_id": "1", "order_no": "N", "status": "80"},
    "purchase_order_query": {"purchase_id": "1", "purchase_no": "N", "status": "40"},
    "stock_transfer_query": {"transfer_id": "1", "transfer_no": "N", "status": "90"},
}


@pytest.mark.parametrize("age", [60, 90 * 86400])
@pytest.mark.parametrize("api", DOCUMENTS)
def test_every_kind_of_document_is_seen_to_be_cancelled(wms, api, age):
    row = wms.add(api, DOCUMENTS[api] | {"modified": wms.time(NOW - age)})
    mirrored = dict(row)
    assert not source_of(wms, api=api).metadata(row).cancelled
    assert not source_of(wms, api=api).is_cancelled("1", mirrored)
    wms.cancel(row)
    source = source_of(wms, api=api)
    assert source.metadata(row).cancelled
    assert source.is_cancelled("1", mirrored)
    assert not source.exists("1", mirrored, {})
    assert len(wms.calls) <= 6


@pytest.mark.parametrize("api", DOCUMENTS)
def test_every_kind_of_document_exists_after_it_is_archived(wms, api):
    row = wms.add(api, DOCUMENTS[api])
    wms.archive(row)
    assert source_of(wms, api=api).exists("1", row, {})


def test_a_refund_that_no_query_shows_may_be_archived(wms):
    assert source_of(wms, api="refund_query").exists("1", DOCUMENTS["refund_query"], {})


def test_a_rejected_refund_counts_as_cancelled_unless_the_strategy_asks_for_those(wms):
    refund = {"process_status": 40}
    assert source_of(wms, api="refund_query").metadata(refund).cancelled
    assert not source_of(wms, api="refund_query", request=refund).metadata(refund).cancelled


def test_one_list_of_cancellations_serves_many_bills_until_it_is_old(wms):
    bills = [wms.ship() for _ in range(120)]
    for bill in bills[:110]:
        wms.cancel(bill)
    source = source_of(wms)
    assert sum(source.is_cancelled(bill["stockout_id"], bill) for bill in bills) == 110
    assert len(wms.calls) == 2
    wms.cancel(bills[-1])
    wms.clock.advance(31)
    assert source.is_cancelled(bills[-1]["stockout_id"], bills[-1])


def test_an_archive_that_cannot_be_asked_proves_nothing(wms):
    wms.fail(path="his_", body={"code": 1050, "message": "无权限"})
    with pytest.raises(RejectedError, match="无权限"):
        source_of(wms).exists("1", {"order_no": "CK1"}, {})


def test_a_hooks_write_is_made_once_and_its_refusal_comes_back_whole(wms):
    connector = connector_for(wms)
    source = source_of(wms, connector)
    assert source.invoke("trade_query", {"page_size": 101})["code"] != 0
    wms.fail(path="trade_push", status=500, times=None)
    with pytest.raises(SynclineError, match="may have taken effect"):
        source.invoke("trade_push", {"trade_list": []})
    assert len(wms.calls_to(path="trade_push")) == 1
    assert [connector.only_reads(api) for api in ("shop.php", "trade_push")] == [True, False]


def test_a_wrong_signature_is_named_and_is_no_refusal_of_the_request(wms):
    connector = connector_for(wms, app_secret="a-wrong-secret")
    with pytest.raises(AccessError, match=r"refused the signature.*签名错误.*`app_secret`"):
        connector.transport.read(
            Call("POST", f"http://127.0.0.1:{wms.port}/openapi2/trade_query.php", form={})
        )

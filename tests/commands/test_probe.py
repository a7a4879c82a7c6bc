import pytest

from tests.support.operating import ask
from tests.support.strategies import customers

USUAL = {
    "window_honoured": True,
    "window_field": "lastModifyDate",
    "unit": "milliseconds",
    "start_inclusive": True,
    "end_inclusive": True,
    "largest_page": None,
}
UNTOLD = dict.fromkeys(USUAL)
START, END = "{{ LAST_SYNC_TIME|datetime }}", "{{ CURRENT_TIME|datetime }}"


def probe(world, rows=30, edited=True, milliseconds=0, **switches):
    world.strategy("customers", customers())
    for name, value in switches.items():
        setattr(world.qiqiao.switches, name, value)
    form, now = world.qiqiao.form("customers"), world.clock.now()
    ids = [form.add({"name": f"店{n}"}, at=now - 90_000 + 10 * n) for n in range(rows)]
    if edited and ids:
        form.edit(ids[-1], {"name": "改"}, at=now - 500)
        form.records[ids[-1]].modified += milliseconds
    return ask(world, "probe", "customers")


@pytest.mark.parametrize(
    ("source", "differences"),
    [
        ({}, {}),
        ({"window_field": "createDate"}, {"window_field": "createDate"}),
        ({"include_start": False}, {"start_inclusive": False}),
        ({"include_end": False}, {"end_inclusive": False}),
        ({"include_start": False, "milliseconds": 437}, {"start_inclusive": False}),
        ({"page_cap": 20}, {"largest_page": 20}),
        ({"page_cap": 200, "refuse_large_pages": True}, {"largest_page": 200}),
        ({"rows": 700}, {}),
        ({"edited": False}, {"window_field": None}),
        ({"window_field": None}, UNTOLD | {"window_honoured": False}),
        ({"window_field": None, "rows": 700}, UNTOLD | {"window_honoured": False}),
        ({"rows": 0}, UNTOLD),
    ],
)
def test_the_probe_tells_what_the_data_shows_and_no_more(world, source, differences):
    result = probe(world, **source)
    assert {key: result.rows[0][key] for key in USUAL} == USUAL | differences
    assert result.exit_status == 0
    assert {call.method for call in world.qiqiao.data_calls} == {"GET"}
    assert (world.mirror("customers"), world.progress("customers").read.watermark) == ({}, None)


def test_a_wrong_id_or_login_is_named(world):
    world.strategy("customers", customers())
    result = ask(world, "probe", "customers")
    assert (result.exit_status, "formModelId" in result.message) == (1, True)
    world.connect("qiqiao", secret="a-wrong-secret")
    world.qiqiao.end_tokens()
    result = ask(world, "probe", "customers")
    assert (result.exit_status, "a-wrong-secret" in result.message) == (1, False)


def probe_source(world, **source):
    world.strategy("other", customers() | {"source": source})
    result = ask(world, "probe", "other")
    assert result.exit_status == 0, result.message
    return {key: result.rows[0][key] for key in USUAL}


def test_wangdiantong_is_probed_within_its_longest_window(world):
    bill = world.wms.ship()
    world.clock.advance(600)
    world.wms.edit(bill, remark="改")
    world.clock.advance(40 * 86400)
    request = {"start_time": START, "end_time": END}
    facts = probe_source(
        world,
        connection="wms",
        api="stockout_order_query_trade",
        start="2026-01-01",
        request=request,
    )
    assert (facts["window_honoured"], facts["unit"]) == (True, "text")


def test_kingdee_is_probed_through_its_filter(world):
    form = world.erp.form("SAL_SaleOrder")
    order = form.add({"FBillNo": "SO-1"})
    world.clock.advance(600)
    form.edit(order, {"FNote": "改"})
    facts = probe_source(
        world,
        connection="erp",
        api="SAL_SaleOrder",
        fields=["FID", "FBillNo", "FModifyDate", "FCreateDate"],
        request={"FilterString": f"FModifyDate > '{START}' and FModifyDate <= '{END}'"},
    )
    assert facts == USUAL | {
        "window_field": "FModifyDate",
        "unit": "text",
        "start_inclusive": False,
    }


def test_a_rest_list_without_a_total_or_a_window_shows_its_largest_page(world):
    world.shop.page_cap = 7
    for n in range(10):
        world.shop.add("orders", {"no": n})
    paging = {"page": "pageNo", "size": "pageSize"}
    source = {"connection": "shop", "api": "GET /orders", "id": "id", "records": "data"}
    assert probe_source(world, **source, paging=paging) == UNTOLD | {"largest_page": 7}

"""The manual's recipe for a daily voucher, as it is written there."""

import re
from datetime import datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from syncline.testing import build_requests
from tests.support.world import CHECKOUT

RECIPES = (CHECKOUT / "docs/recipes.md").read_text("utf-8")
RECIPE = re.search(r"(?s)# strategies/vouchers.yaml\n(.*?)```", RECIPES)[1]
SALES = """
type: QUERY_ONLY
schedule: "*/5 * * * *"
source: {connection: shop, api: GET /sales, records: data, paging: none}
"""


@pytest.fixture(autouse=True)
def project(world):
    world.strategy("sales", SALES)
    world.strategy("vouchers", RECIPE)


def vouchers(world):
    return {
        bill["FBillNo"]: [
            (line["FMaterialID"]["FNumber"], line["FRealQty"], line["FAllAmount"])
            for line in bill["FEntity"]
        ]
        for bill in world.erp.form("SAL_OUTSTOCK").documents
    }


def test_each_shops_day_is_summed_and_sent_after_it_has_closed(world):
    now = datetime.fromtimestamp(world.clock.now(), ZoneInfo("Asia/Shanghai"))

    def sell(shop, sku, amount, at=now):
        sale = {"shop": shop, "sku": sku, "qty": 1, "amount": amount, "paid_at": f"{at:%F %T}"}
        world.shop.add("sales", sale)

    for sale in (("S1", "A", "0.1"), ("S1", "B", "5"), ("S1", "A", "0.2"), ("S2", "A", "7")):
        sell(*sale)
    sell("S1", "A", "100", now + timedelta(days=1))
    world.run("vouchers")
    world.clock.advance(300)
    assert world.run("vouchers").exit_status == 0
    assert vouchers(world) == {}

    world.tick(86400)
    first, second = (f"{shop}-{now:%Y%m%d}-1" for shop in ("S1", "S2"))
    expected = {first: [("A", 2, Decimal("0.3")), ("B", 1, 5)], second: [("A", 1, 7)]}
    assert vouchers(world) == expected

    sell("S2", "A", "1")
    world.tick(300)
    world.tick(300)
    assert vouchers(world) == expected | {second: [("A", 2, 8)]}


def test_the_summed_lines_are_split_at_500(world):
    sale = {"shop": "S1", "qty": 1, "amount": 0.1, "paid_at": "2026-03-01 23:59:59"}
    rows = [sale | {"sku": f"K{at % 501}"} for at in range(1002)]
    assert build_requests("vouchers", rows, now="2026-03-01 23:59:59", project=world.root) == []
    requests = build_requests("vouchers", rows, now="2026-03-02", project=world.root)
    sizes = {request["FBillNo"]: len(request["FEntity"]) for request in requests}
    assert sizes == {"S1-20260301-1": 500, "S1-20260301-2": 1}
    assert requests[1]["FEntity"][0]["FAllAmount"] == Decimal("0.2")

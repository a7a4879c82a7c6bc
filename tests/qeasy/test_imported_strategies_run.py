"""Imported strategies against the fakes. Expected values are worked out from Qeasy's rules."""

from decimal import Decimal

import pytest

from tests.qeasy.samples import (
    CUSTOMERS_ID,
    NO_OP,
    WAREHOUSES_ID,
    Importer,
    field,
    kingdee_query,
    kingdee_save,
    outbound_query,
    qiqiao_query,
    reference,
)
from tests.support.world import World

CUSTOMER = f"_findCollection find 客户编码 from {CUSTOMERS_ID} where 店铺={{{{shop_no}}}}"
UNIT_PRICE = "_function ({{details_list.share_amount}}+{{details_list.share_post}})/{{details_list.goods_count}}"  # noqa: E501
IS_FREE = "_function case when '{{details_list.share_amount}}'=0 then 'true' else 'false' end"
OUTBOUND = outbound_query(
    start="_function FROM_UNIXTIME({{LAST_SYNC_TIME}}-900,'%Y-%m-%d %H:%i:%s')",
    condition=[
        [
            {"field": "shop_no", "logic": "neq", "value": "TEST"},
            {"field": "details_list.spec_no", "logic": "notlike", "value": "TMP"},
        ]
    ],
)
OUTSTOCK = kingdee_save(
    reference("FBillTypeID", "XSCKD01_SYS", "FNUMBER", label="单据类型"),
    field("FDate", "{{consign_time|date}}", label="日期"),
    reference("FCustomerID", CUSTOMER, label="客户"),
    field("FNote", "{{remark}}"),
    field("FLinkMan", "{{receiver_name}}", default="散客"),
    field(
        "FEntity",
        "details_list",
        "array",
        label="明细信息",
        children=[
            reference("FMaterialID", "{{details_list.spec_no}}"),
            field("FRealQty", "{{details_list.goods_count}}", "int"),
            field("FTaxPrice", UNIT_PRICE, "float"),
            field("FIsFree", IS_FREE, "bool"),
            reference("FStockID", "{{warehouse_no}}", mapping={"target": WAREHOUSES_ID}),
        ],
    ),
    number="WEB-{{order_no}}",
)


@pytest.fixture
def world(tmp_path):
    with World(tmp_path) as world:
        yield world


@pytest.fixture
def importer(world):
    return Importer(world.config, world.root)


def line(sku, count, amount, post):
    return {"spec_no": sku, "goods_count": count, "share_amount": amount, "share_post": post}


def saved(form):
    """The documents by number, without what Kingdee adds."""
    documents = {}
    for document in form.documents:
        for key in ("FID", "FCreateDate", "FModifyDate"):
            del document[key]
        document.pop("FApproveDate", None)
        for entry in document["FEntity"]:
            del entry["FEntryID"]
        documents[document.pop("FBillNo")] = document
    return documents


def test_a_qiqiao_query_mirrors_its_form(world, importer):
    form = world.qiqiao.form("customers")
    first, second = form.add({"客户名称": "晨光便利店"}), form.add({"客户名称": "海风超市"})
    importer(qiqiao_query("crm", "customers"), NO_OP, name="customers")
    assert (importer.report.untranslated, importer.report.to_supply) == ([], [])

    world.stage("pull", "customers")
    world.clock.advance(600)
    form.edit(first, {"客户名称": "晨光生活馆"})
    world.stage("pull", "customers")

    records = world.store.mirror("customers").walk()
    assert {r.head.id: (r.head.number, r.data["variables"]) for r in records} == {
        first: ("晨光生活馆", {"客户名称": "晨光生活馆"}),
        second: ("海风超市", {"客户名称": "海风超市"}),
    }


def test_wangdiantong_bills_become_the_kingdee_documents_that_qeasy_made(world, importer):
    customers = world.qiqiao.form("customers")
    customers.add({"客户名称": "晨光便利店", "店铺": "SHOP1", "客户编码": "C001"})
    importer(qiqiao_query("crm", "customers"), NO_OP, name=CUSTOMERS_ID)
    importer(OUTBOUND, OUTSTOCK, name="outbound")
    assert importer.untranslated == []
    importer.set_start(world.wms.time(world.clock.now() - 3600))
    world.write(f"layers/config/codes/{WAREHOUSES_ID}.csv", "from,to\nWH1,CK001\n")
    lines = [
        line("00123", "3.0000", "19.0000", "1.0000"),
        line("TMP-BOX", "1.0000", "0.5000", "0.0000"),
        line("GIFT", "1.0000", "0.0000", "0.0000"),
    ]
    world.wms.ship(order_no="CK1", details_list=lines, remark="")
    world.wms.ship(order_no="CK2", shop_no="SHOP2", receiver_name="海风超市", remark="加急")
    world.wms.ship(order_no="CK3", shop_no="TEST")
    header = {"FDocumentStatus": "C", "FBillTypeID": {"FNUMBER": "XSCKD01_SYS"}}
    header["FDate"] = world.wms.time()[:10]

    def entry(sku, count, price, free=False):
        amounts = {"FRealQty": count, "FTaxPrice": Decimal(price), "FIsFree": free}
        return {"FMaterialID": {"FNumber": sku}, "FStockID": {"FNumber": "CK001"}} | amounts

    first = header | {
        "FCustomerID": {"FNumber": "C001"},
        "FLinkMan": "散客",
        # 20.0000 / 3.0000 has four more places than its dividend.
        "FEntity": [entry("00123", 3, "6.66666667"), entry("GIFT", 1, "0", free=True)],
    }
    second = header | {
        "FCustomerID": {"FNumber": "C002"},
        "FNote": "加急",
        "FLinkMan": "海风超市",
        "FEntity": [entry("SKU1", 2, "13")],
    }

    world.stage("pull", CUSTOMERS_ID)
    world.run("outbound")
    assert saved(world.erp.form("SAL_OUTSTOCK")) == {"WEB-CK1": first}
    assert world.jobs("outbound")["CK2"].state == "blocked"

    customers.add({"客户名称": "海风超市", "店铺": "SHOP2", "客户编码": "C002"})
    world.stage("pull", CUSTOMERS_ID)
    world.run("outbound")
    assert saved(world.erp.form("SAL_OUTSTOCK")) == {"WEB-CK1": first, "WEB-CK2": second}


def test_kingdees_flat_rows_are_merged_into_one_document(world, importer):
    bill = {"FBillNo": "B1", "FCustomerID": {"FNumber": "C001"}}
    world.erp.form("SAL_OUTSTOCK").add(bill | {"FEntity": [{"FRealQty": 2}, {"FRealQty": 5}]})
    target = kingdee_save(
        reference("FCustId", "{{FCustomerID_FNumber}}"),
        field("FEntity", "rows", "array", children=[field("FQty", "{{rows.FRealQty}}", "int")]),
        number="SO-{{FBillNo}}",
        operation={"method": "merge", "field": "FBillNo", "bodyName": "rows"},
        otherRequest=[field("FormId", "SAL_SaleOrder")],
    )
    importer(kingdee_query(), target)
    importer.set_start(world.wms.time(world.clock.now() - 3600))

    world.run("imported")
    world.clock.advance(180)  # past `gather.wait`
    world.run("imported")

    assert saved(world.erp.form("SAL_SaleOrder")) == {
        "SO-B1": {
            "FDocumentStatus": "A",
            "FCustId": {"FNumber": "C001"},
            "FEntity": [{"FQty": 2}, {"FQty": 5}],
        }
    }

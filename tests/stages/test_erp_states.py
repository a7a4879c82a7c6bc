"""Documents that Kingdee or Wangdiantong audits, cancels or keeps in several organisations."""

import pytest

from syncline.connectors.kingdee.config import KingdeeTargetSpec
from syncline_tools.fakes.kingdee import refusal
from tests.support import strategies
from tests.support.forms import DAY
from tests.support.operating import ask
from tests.support.world import CHECKOUT

WINDOW = {"start_time": "{{ LAST_SYNC_TIME|datetime }}", "end_time": "{{ CURRENT_TIME|datetime }}"}
NUMBER = "{{ record.variables.no }}"


def mirror(source):
    return {"type": "QUERY_ONLY", "schedule": "* * * * *", "source": source}


def to_kingdee(api="SAL_OUTSTOCK", number="FBillNo", model=None, **target):
    """From the Qiqiao form `orders`."""
    request = (model or {}) | {number: NUMBER, "FNote": "{{ record.variables.note }}"}
    own = {"connection": "erp", "api": api, "number": number, "request": request}
    return strategies.orders() | {"target": own | target}


def test_the_next_pull_has_a_bill_that_is_audited_days_after_its_last_edit(world):
    condition = (
        "FModifyDate >= '{{ LAST_SYNC_TIME|datetime }}' "
        "and FModifyDate <= '{{ CURRENT_TIME|datetime }}' and FDocumentStatus = 'C'"
    )
    source = {"connection": "erp", "api": "SAL_SaleOrder", "fields": ["FBillNo", "FModifyDate"]}
    world.strategy("sales", mirror(source | {"request": {"FilterString": condition}}))
    sales = world.erp.form("SAL_SaleOrder")
    own_id = sales.add({"FBillNo": "SO-1"}, "B")
    world.clock.advance(10 * DAY)
    world.stage("pull", "sales")
    assert world.mirror("sales") == {}
    sales.operate(own_id, "audit")
    assert world.stage("pull", "sales").exit_status == 0
    assert list(world.mirror("sales")) == [str(own_id)]


def test_a_form_may_lack_the_audit_date_and_say_so_only_in_words(world):
    condition = "FModifyDate >= '{{ LAST_SYNC_TIME|datetime }}' and FDocumentStatus = 'C'"
    source = {"connection": "erp", "api": "SAL_SaleOrder", "fields": ["FBillNo"]}
    world.strategy("sales", mirror(source | {"request": {"FilterString": condition}}))
    own_id = world.erp.form("SAL_SaleOrder").add({"FBillNo": "SO-1"}, "C")
    reply = refusal(0, "元数据中标识为FApproveDate的字段不存在", of_query=True)
    world.erp.fail(path=".ExecuteBillQuery.", body=reply, times=2)
    assert world.stage("pull", "sales").exit_status == 0
    assert list(world.mirror("sales")) == [str(own_id)]


def test_an_un_audit_arrives_with_the_next_pull_and_raises_no_concern(world):
    condition = (
        "FModifyDate >= '{{ LAST_SYNC_TIME|datetime }}' "
        "and FModifyDate <= '{{ CURRENT_TIME|datetime }}'"
    )
    fields = ["FDocumentStatus", "FModifyDate", "FCreateDate"]
    source = {"connection": "erp", "api": "SAL_SaleOrder", "fields": fields, "start": "2026-03-01"}
    world.strategy("sales", mirror(source | {"request": {"FilterString": condition}}))
    sales = world.erp.form("SAL_SaleOrder")
    own_id = sales.add({"FBillNo": "SO-1"}, "C")
    for _ in range(3):
        world.clock.advance(DAY)
        sales.add({}, "C")
        world.stage("pull", "sales")
    sales.operate(own_id, "unaudit")
    world.stage("pull", "sales")
    assert world.mirror("sales")[str(own_id)]["FDocumentStatus"] == "D"
    for command in "reconcile", "backfill", "pull", "probe", "status":
        result = ask(world, command, "sales")
        assert result.exit_status == 0, result
    assert len(world.mirror("sales")) == 4


def test_a_reconcile_of_goods_reads_a_month_in_a_few_calls(world):
    source = {"connection": "wms", "api": "goods_query", "start": "2026-01-01", "request": WINDOW}
    world.strategy("goods", mirror(source))
    world.wms.add("goods_query", {"goods_id": "1"})
    assert world.stage("reconcile", "goods").exit_status == 0
    assert list(world.mirror("goods")) == ["1"]
    assert len(world.wms.calls) <= 4


@pytest.fixture
def bills(world):
    """Kingdee's outbound bills, fed by the shipped strategy."""
    for path in ("strategies/outbound.yaml", "codes/warehouses.csv"):
        text = (CHECKOUT / "layers/config" / path).read_text("utf-8")
        world.write(f"layers/config/{path}", text)
    return world.erp.form("SAL_OUTSTOCK")


def test_the_shipped_outbound_strategy_sends_what_a_site_requires(world, bills):
    bills.required, bills.needs_prices = {"FBillTypeID", "FSaleOrgId", "FStockOrgId"}, True
    gift = {"spec_no": "SKU1", "goods_count": "1.0000", "sell_price": "0.0000"}
    world.wms.ship(details_list=[gift])
    assert world.run("outbound").exit_status == 0
    [bill] = bills.documents
    assert bill["FStockOrgId"] == {"FNumber": "100"}
    assert [line["FIsFree"] for line in bill["FEntity"]] == [True, False]


def test_a_bill_that_is_cancelled_while_its_job_waits_is_not_delivered(world, bills):
    cancelled, _ = world.wms.ship(order_no="CK1"), world.wms.ship(order_no="CK2")
    world.stage("pull", "outbound")
    world.stage("generate", "outbound")
    world.wms.cancel(cancelled)
    assert world.stage("deliver", "outbound").exit_status == 0
    assert [bill["FBillNo"] for bill in bills.documents] == ["CK2"]
    assert world.jobs("outbound")["CK1"].state == "skipped"


def test_a_cancelled_refund_is_not_delivered(world):
    source = {"connection": "wms", "api": "refund_query", "start": "2026-03-01", "request": WINDOW}
    settings = strategies.orders(request={"no": "{{ record.refund_no }}"})
    world.strategy("refunds", settings | {"source": source})
    for status in "10", "40", "90":
        refund = {"refund_id": status, "refund_no": f"TK{status}", "process_status": status}
        world.wms.add("refund_query", refund)
    world.run("refunds")
    assert [document["no"] for document in world.shop.documents()] == ["TK90"]


@pytest.mark.parametrize("can_undo", [True, False])
def test_a_record_that_returns_gets_its_cancelled_bill_back_or_asks_for_a_person(world, can_undo):
    settings = to_kingdee(on_delete={"api": "Cancel"}, retry={"attempts": 1})
    settings["source"]["where"] = "{{ record.variables.note != 'void' }}"
    world.strategy("orders", settings)
    orders, bills = world.qiqiao.form("orders"), world.erp.form("SAL_OUTSTOCK")
    order = orders.add({"no": "SO-1", "note": "first"})
    world.run("orders")
    orders.edit(order, {"note": "void"})
    world.run("orders")
    assert bills.documents[0]["FCancelStatus"] == "B"
    if not can_undo:
        world.erp.fail(path=".ExcuteOperation.", body=refusal(3, "操作不存在"), times=None)
    orders.edit(order, {"note": "again"})
    world.run("orders")
    [bill], job = bills.documents, world.jobs("orders")["SO-1"]
    if can_undo:
        assert (job.state, bill["FCancelStatus"], bill["FNote"]) == ("done", "A", "again")
    else:
        assert job.state == "failed"
        assert "Restore it in Kingdee" in job.error


def test_a_bill_whose_restore_got_no_reply_is_cancelled_with_its_record_again(world):
    settings = to_kingdee(on_delete={"api": "Cancel"})
    settings["source"]["where"] = "{{ record.variables.note != 'void' }}"
    world.strategy("orders", settings)
    orders, bills = world.qiqiao.form("orders"), world.erp.form("SAL_OUTSTOCK")
    order = orders.add({"no": "SO-1", "note": "first"})
    world.run("orders")
    orders.edit(order, {"note": "void"})
    world.run("orders")
    world.erp.fail(path=".ExcuteOperation.", drop=True)
    orders.edit(order, {"note": "again"})
    world.run("orders")
    orders.edit(order, {"note": "void"})
    world.run("orders")
    world.erp.handle([c for c in world.erp.calls if ".ExcuteOperation." in c.path][-1])
    assert bills.documents[0]["FCancelStatus"] == "A"  # The restore has landed late.
    world.tick(300)
    assert [bill["FCancelStatus"] for bill in bills.documents] == ["B"]


@pytest.mark.parametrize("if_exists", ["adopt", "update"])
def test_a_bill_that_a_person_cancelled_is_not_taken_for_a_delivery(world, if_exists):
    world.strategy("orders", to_kingdee(if_exists=if_exists, retry={"attempts": 1}))
    bills = world.erp.form("SAL_OUTSTOCK")
    bills.operate(bills.add({"FBillNo": "SO-1"}), "cancel")
    world.qiqiao.form("orders").add({"no": "SO-1", "note": ""})
    world.run("orders")
    job = world.jobs("orders")["SO-1"]
    assert job.state == "failed"
    assert "cancelled" in job.error


def test_one_customer_number_is_delivered_to_each_organisation_separately(world):
    model = {"FCreateOrgId": {"FNumber": "{{ record.variables.org }}"}}
    world.strategy("orders", to_kingdee("BD_Customer", "FNumber", model, if_exists="update"))
    customers, orders = world.erp.form("BD_Customer"), world.qiqiao.form("orders")
    for org in "100", "200":
        customers.add({"FNumber": "C1", "FCreateOrgId": {"FNumber": org}, "FNote": "theirs"})
    for org in "200", "300":
        orders.add({"no": "C1", "org": org, "note": f"for {org}"})
    assert world.run("orders").exit_status == 0
    notes = {row["FUseOrgId"]["FNumber"]: row["FNote"] for row in customers.documents}
    assert notes == {"100": "theirs", "200": "for 200", "300": "for 300"}


@pytest.mark.parametrize("fault", [None, {"after": True}, {}], ids=["done", "landed", "lost"])
def test_a_job_whose_stored_key_has_no_organisation_keeps_its_customer(world, monkeypatch, fault):
    model = {"FCreateOrgId": {"FNumber": "100"}}
    world.strategy("orders", to_kingdee("BD_Customer", "FNumber", model))
    customers, orders = world.erp.form("BD_Customer"), world.qiqiao.form("orders")
    order = orders.add({"no": "C1", "note": "first"})
    with monkeypatch.context() as format_1:
        format_1.setattr(KingdeeTargetSpec, "names_organisation", False)
        if fault is not None:
            world.erp.fail(path=".Save.", drop=True, **fault)
            world.erp.fail(when=lambda _: "Save" in world.erp.operations, status=503, times=None)
        world.run("orders")
    world.erp.heal()
    world.clock.advance(600)
    world.run("orders")
    ask(world, "resend", "orders")
    world.stage("deliver", "orders")
    assert world.erp.operations.count("Save") == (2 if fault == {} else 1)
    orders.edit(order, {"note": "second"})
    world.run("orders")
    assert world.jobs("orders")["C1"].state == "done"
    assert [row["FNote"] for row in customers.documents] == ["second"]


def test_a_bill_is_not_sent_while_its_cancellation_check_is_refused(world, bills):
    cancelled, _ = world.wms.ship(order_no="CK1"), world.wms.ship(order_no="CK2")
    world.stage("pull", "outbound")
    world.stage("generate", "outbound")
    world.wms.cancel(cancelled)
    world.wms.fail(path="stockout", body={"code": 1050, "message": "无权限"}, times=None)
    assert world.stage("deliver", "outbound").exit_status == 1
    assert not bills.documents
    assert "无权限" in world.jobs("outbound")["CK2"].error
    world.wms.heal()
    world.clock.advance(3600)
    world.stage("deliver", "outbound")
    assert [bill["FBillNo"] for bill in bills.documents] == ["CK2"]

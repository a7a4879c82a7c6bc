import pytest
import yaml

from syncline.stages import job_actions
from syncline.stages.generate.wiring import builder_for
from syncline_tools.fakes.kingdee import refusal
from tests.support import strategies
from tests.support.forms import DAY
from tests.support.operating import ask

OUTBOUND = """
    type: SYNC
    schedule: "* * * * *"
    source:
      connection: wms
      api: stockout_order_query_trade
      number: order_no
      start: 2026-03-01
      request:
        start_time: "{{ LAST_SYNC_TIME|datetime }}"
        end_time: "{{ CURRENT_TIME|datetime }}"
    target:
      connection: erp
      api: SAL_OUTSTOCK
      number: FBillNo
      then: [submit, audit]
      retry: {attempts: 2, backoff: 1}
      request:
        FBillNo: "{{ record.order_no }}"
        FEntity:
          $each: "{{ record.details_list }}"
          $as: line
          $item: {FMaterialID: {FNumber: "{{ line.spec_no }}"}}
"""
ROWS = {"明细": {"form": "rows", "key": "of"}}


@pytest.fixture
def bills(world):
    world.erp.switches.allow_duplicates = True
    world.strategy("outbound", OUTBOUND)
    return world.erp.form("SAL_OUTSTOCK")


def lines(*skus):
    return [{"spec_no": sku} for sku in skus]


def shown(bills):
    return [
        (
            bill["FBillNo"],
            bill["FDocumentStatus"],
            [line["FMaterialID"]["FNumber"] for line in bill["FEntity"]],
        )
        for bill in bills.documents
    ]


def states(world):
    return {number: job.state for number, job in world.jobs("outbound").items()}


def test_an_audited_bill_is_edited_with_un_audit_first(world, bills):
    world.strategy("outbound", OUTBOUND + "    hooks: {BeforeTargetInvoke: [UnAuditFirst]}")
    bill = world.wms.ship(order_no="O'NEIL-1", details_list=lines("A", "B"))
    world.run("outbound")
    world.wms.edit(bill, details_list=lines("C"))
    assert world.run("outbound").exit_status == 0
    assert shown(bills) == [("O'NEIL-1", "C", ["C"])]


@pytest.mark.parametrize("after", [False, True])
def test_a_lost_reply_to_the_un_audit_does_not_fail_the_job(world, bills, after):
    world.strategy("outbound", OUTBOUND + "    hooks: {BeforeTargetInvoke: [UnAuditFirst]}")
    bill = world.wms.ship(order_no="CK1", details_list=lines("A"))
    world.run("outbound")
    world.wms.edit(bill, details_list=lines("C"))
    world.erp.fail(path=".UnAudit.", drop=True, after=after)
    world.run("outbound")
    world.tick()
    assert shown(bills) == [("CK1", "C", ["C"])]


def test_without_un_audit_first_the_edit_fails_in_kingdees_words(world, bills):
    bill = world.wms.ship(order_no="CK1", details_list=lines("A"))
    world.run("outbound")
    world.wms.edit(bill, details_list=lines("C"))
    world.run("outbound")
    world.tick()
    job = world.jobs("outbound")["CK1"]
    assert job.state == "failed"
    assert "审核" in job.error
    assert shown(bills) == [("CK1", "C", ["A"])]


@pytest.mark.parametrize(
    "how", [{"drop": True}, {"drop": True, "after": True}, {"body": refusal(13, "网控冲突")}]
)
def test_a_bill_that_stopped_between_save_and_audit_is_finished(world, bills, how):
    world.wms.ship(order_no="CK1", details_list=lines("A"))
    world.erp.fail(path=".Audit.", **how)
    world.run("outbound")
    world.tick()
    assert shown(bills) == [("CK1", "C", ["A"])]
    assert (states(world), world.erp.operations.count("Save")) == ({"CK1": "done"}, 1)


def test_a_site_that_renumbers_keeps_the_receipt_and_pauses_the_strategy(world, bills):
    world.erp.switches.renumbers = True
    for _ in range(3):
        world.wms.ship()
    assert world.run("outbound").outcome == "held"
    assert world.stage("deliver", "outbound").outcome == "held"
    assert world.tick() == []
    assert len(bills.documents) == 1
    assert sum(job.receipt is not None for job in world.jobs("outbound").values()) == 1


def test_a_cancelled_bill_is_orphaned_and_an_archived_one_is_not(world, bills):
    cancelled, archived = world.wms.ship(order_no="CK1"), world.wms.ship(order_no="CK2")
    world.wms.ship(order_no="CK3")
    world.run("outbound")
    world.wms.cancel(cancelled)
    world.wms.archive(archived)
    world.stage("reconcile", "outbound")
    world.run("outbound")
    assert states(world) == {"CK1": "orphaned", "CK2": "done", "CK3": "done"}


@pytest.mark.parametrize(("fate", "outcome"), [("archive", "done"), ("cancel", "held")])
def test_an_empty_list_is_held_unless_the_bills_are_archived(world, bills, fate, outcome):
    bill = world.wms.ship(order_no="CK1")
    world.run("outbound")
    getattr(world.wms, fate)(bill)
    assert world.stage("reconcile", "outbound").outcome == outcome
    assert len(world.mirror("outbound")) == 1


def test_the_replacement_of_a_bill_waits_for_a_person_even_before_a_reconcile(world, bills):
    old = world.wms.ship(order_no="CK1")
    world.run("outbound")
    new = world.wms.renumber(old)
    world.run("outbound")
    assert "replaces CK1" in world.jobs("outbound")[new["order_no"]].error
    world.stage("reconcile", "outbound")
    world.run("outbound")
    assert states(world) == {"CK1": "orphaned", new["order_no"]: "blocked"}

    run = world.context("outbound")
    list(job_actions.resend(builder_for(run), [new["stockout_id"]], named=True))
    world.stage("deliver", "outbound")
    assert len(bills.documents) == 2


def test_a_bill_renumbered_under_its_own_id_is_orphaned(world, bills):
    bill = world.wms.ship(order_no="CK1")
    world.run("outbound")
    world.wms.renumber(bill, same_id=True)
    world.run("outbound")
    assert (list(states(world).values()), len(bills.documents)) == (["orphaned"], 1)


def test_two_live_bills_of_one_order_both_go(world, bills):
    for number in ("CK1", "CK2"):
        world.wms.ship(order_no=number, src_order_no="JY1")
    world.run("outbound")
    assert states(world) == {"CK1": "done", "CK2": "done"}


def to_qiqiao(form, request, **target):
    target = {
        "connection": "qiqiao",
        "api": "POST /open/applications/{applicationId}/forms/{formModelId}",
        "request": {"applicationId": "crm", "formModelId": form} | request,
    } | target
    return {"type": "SYNC", "source": {"mirror": "orders"}, "target": target}


def run_until_idle(world):
    return [world.tick() for _ in range(6)][-1]


def assert_stopped_as_a_loop(world):
    job = world.jobs("back")["SO-1"]
    assert job.state == "failed"
    assert "the writes would never end" in job.error


def test_an_erp_number_is_written_back_onto_the_order_once(world, orders):
    request = {"erp": "{{ delivered('orders', id=record.id) }}"}
    world.strategy("back", to_qiqiao("orders", request, id="{{ record.id }}"))
    order = orders.add({"no": "SO-1", "total": 1})
    assert [summary.stage for summary in run_until_idle(world)] == ["pull"]
    assert orders.variables()[order] == {"no": "SO-1", "total": 1, "erp": "1001"}
    assert orders.records[order].version == 2


def test_a_write_back_that_feeds_on_itself_fails_instead_of_looping(world, orders):
    request = {"memo": "{{ record.variables.memo }}!"}
    world.strategy("back", to_qiqiao("orders", request, id="{{ record.id }}"))
    order = orders.add({"no": "SO-1", "total": 1, "memo": "急"})
    run_until_idle(world)
    assert orders.variables()[order]["memo"] == "急!!!"
    assert_stopped_as_a_loop(world)


def test_records_created_in_the_mirrored_form_are_not_copied_again(world, orders):
    request = {"no": "copy of {{ record.variables.no }}", "total": 0}
    world.strategy("back", to_qiqiao("orders", request))
    orders.add({"no": "SO-1", "total": 1})
    world.qiqiao.fail("POST", drop=True, after=True)
    run_until_idle(world)
    assert sorted(fields["no"] for fields in orders.variables().values()) == [
        "SO-1",
        "copy of SO-1",
    ]


def test_a_number_that_kingdee_holds_twice_fails_the_job(world, bills):
    ids = [str(bills.add({"FBillNo": "CK1"})) for _ in range(2)]
    world.wms.ship(order_no="CK1")
    world.run("outbound")
    job = world.jobs("outbound")["CK1"]
    assert job.state == "failed"
    assert ", ".join(ids) in job.error


def test_a_write_back_loop_stops_where_the_reply_holds_no_record(world, orders):
    request = {"memo": "{{ record.variables.memo }}!"}
    world.strategy("back", to_qiqiao("orders", request, id="{{ record.id }}"))
    order = orders.add({"no": "SO-1", "total": 1, "memo": "急"})
    world.qiqiao.fail("PUT", times=None, after=True, body={"code": 0, "data": None})
    run_until_idle(world)
    assert orders.variables()[order]["memo"] == "急!!!"
    assert_stopped_as_a_loop(world)


@pytest.mark.parametrize("exists", [True, False])
def test_resend_takes_a_write_back_to_the_record_that_it_now_names(world, orders, exists):
    quotes = world.qiqiao.form("quotes")
    first, second = quotes.add({}), quotes.add({}) if exists else "404"
    request = {"total": "{{ record.variables.total }}"}
    world.strategy("back", to_qiqiao("quotes", request, id="{{ record.variables.quote }}"))
    order = orders.add({"no": "SO-1", "total": 1, "quote": first})
    world.run("back")
    orders.edit(order, {"total": 2, "quote": second})
    world.run("back")
    ask(world, "resend", "back", ids=[order])
    assert world.stage("deliver", "back").exit_status == (not exists)
    assert quotes.variables() == {first: {"total": 1}} | ({second: {"total": 2}} if exists else {})


def test_a_gathered_number_with_a_bar_is_found_by_delivered(world, orders):
    settings = strategies.orders()
    settings["source"]["gather"] = {"by": "variables.no", "wait": 0}
    world.strategy("orders", settings)
    request = {"erp": "{{ delivered('orders', number=record.variables.no) }}"}
    world.strategy("back", to_qiqiao("orders", request, id="{{ record.id }}"))
    row = orders.add({"no": "A|1", "total": 1})
    world.run("orders")
    world.run("back")
    assert orders.variables()[row]["erp"] == "1001"


def test_a_sub_form_row_is_not_lost_to_a_removal_that_lands_late(world, orders):
    rows = {"$each": "{{ record.variables.skus }}", "$as": "sku", "$item": {"sku": "{{ sku }}"}}
    world.strategy("copy", to_qiqiao("copies", {"明细": rows}, children=ROWS))
    _, held = world.qiqiao.form("copies"), world.qiqiao.form("rows")
    order = orders.add({"no": "SO-1", "skus": ["a", "b"]})
    world.run("copy")
    orders.edit(order, {"skus": ["a"]})
    world.qiqiao.fail("DELETE", drop=True)
    world.run("copy")
    (late,) = world.qiqiao.calls_to("DELETE")
    orders.edit(order, {"skus": ["a", "c"]})
    world.run("copy")
    world.qiqiao.handle(late)
    world.clock.advance(120)
    world.stage("deliver", "copy")
    assert [row["sku"] for row in held.variables().values()] == ["a", "c"]


def test_a_refund_that_ages_out_of_a_window_on_another_time_is_no_delete(world):
    world.wms.switches.refund_time = "created"
    settings = yaml.safe_load(OUTBOUND)
    source = settings["source"] | {"api": "refund_query"}
    world.strategy("refunds", {"type": "QUERY_ONLY", "schedule": "* * * * *", "source": source})
    refund = {"refund_id": "1", "refund_no": "TK1", "created": world.wms.time()}
    old = world.wms.add("refund_query", refund)
    world.clock.advance(20 * DAY)
    world.wms.edit(old, status="90")
    world.wms.add("refund_query", {"refund_id": "2", "created": world.wms.time()})
    world.stage("pull", "refunds")
    world.clock.advance(20 * DAY)
    assert world.stage("reconcile", "refunds").exit_status == 0
    assert sorted(world.mirror("refunds")) == ["1", "2"]


@pytest.fixture
def order_rows(world, orders):
    """The sub-form 明细, mirrored with its orders."""
    settings = strategies.orders()
    settings["source"]["children"] = ROWS
    world.strategy("orders", settings)
    return world.qiqiao.form("rows")


def test_edits_to_sub_form_rows_are_not_taken_for_a_write_back_loop(world, orders, order_rows):
    request = {"count": "{{ record.variables.明细|length }}"}
    world.strategy("back", to_qiqiao("orders", request, id="{{ record.id }}"))
    order = orders.add({"no": "SO-1"})
    for _ in range(4):
        order_rows.add({"of": order})
        world.run("back")
        world.run("back")
    assert orders.variables()[order]["count"] == 4


def test_rows_written_back_into_a_mirrored_sub_form_are_not_copied_again(world, orders, order_rows):
    rows = {"$each": "{{ record.variables.明细 }}", "$as": "row", "$item": {"gift": True}}
    world.strategy("back", to_qiqiao("orders", {"明细": rows}, id="{{ record.id }}", children=ROWS))
    order_rows.add({"of": orders.add({"no": "SO-1"})})
    for _ in range(3):
        world.run("back")
    assert len(order_rows.records) == 2


def test_a_gathered_write_back_that_feeds_on_itself_stops_too(world, orders):
    settings = to_qiqiao("orders", {"memo": "{{ record.variables.memo }}!"}, id="{{ record.id }}")
    settings["source"]["gather"] = {"by": "variables.no", "wait": 0}
    world.strategy("back", settings)
    order = orders.add({"no": "SO-1", "memo": "急"})
    for _ in range(5):
        world.run("back")
    assert orders.variables()[order]["memo"] == "急!!!"
    assert_stopped_as_a_loop(world)

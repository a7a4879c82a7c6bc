"""A write lands, or shows in `find`, later than `settle` allows for."""

import pytest

from tests.support import strategies
from tests.support.operating import add_orders, ask
from tests.support.shop_orders import command, held, hide_from_find, job_of

NEWEST = strategies.ORDER_ID.replace("|first", "|list|last")


@pytest.fixture
def order(orders):
    return orders.add({"no": "A", "total": 1})


def send_twice(world):
    hide_from_find(world)
    world.shop.fail("POST", drop=True, after=True)
    world.run("orders")
    world.tick(121)
    assert held(world) == [("A", 1)] * 2


def concerns(world):
    return str(ask(world, "status", "orders").as_json())


@pytest.mark.parametrize("receipt", [strategies.ORDER_ID, NEWEST], ids=["oldest", "newest"])
def test_a_document_that_a_slow_find_doubled_is_named_in_a_concern(world, order, receipt):
    settings = strategies.orders()
    settings["target"]["find"]["receipt"] = receipt
    world.strategy("orders", settings)
    send_twice(world)
    for _ in range(3):
        world.tick(1800)
    assert job_of(world, order).state == "done"
    world.shop.heal()
    world.tick(3600)
    assert job_of(world, order).state == "failed"
    assert "1001 as well as 1002" in concerns(world)


@pytest.mark.parametrize("kept", ["1001", "1002"])
def test_a_duplicate_stays_a_concern_until_a_person_keeps_one(world, orders, order, kept):
    send_twice(world)
    world.shop.heal()
    assert world.stage("deliver", "orders").exit_status == 1
    orders.edit(order, {"total": 2})
    world.run("orders")
    command(world, "retry", order)
    assert "1001 as well as 1002" in concerns(world)

    if kept == "1001":
        world.shop.delete("orders", "1002")
        ask(world, "resolve", "orders", id=order, receipt="1001")
    else:
        world.shop.delete("orders", "1001")
    assert command(world, "retry", order).exit_status == 0
    assert world.shop.documents() == [{"id": kept, "no": "A", "total": 2}]
    assert (job_of(world, order).state, job_of(world, order).receipt) == ("done", kept)


def test_a_request_that_lands_after_it_was_repeated_is_noticed(world, order):
    world.shop.fail("POST", drop=True)
    world.run("orders")
    for _ in range(3):
        world.tick(121)
    world.shop.handle(world.shop.calls_to("POST")[0])
    world.tick(600)
    assert "1002 as well as 1001" in concerns(world)


def test_the_checks_end_and_only_a_repeated_send_has_them(world, orders, order):
    world.shop.fail("POST", drop=True)
    world.run("orders")
    orders.add({"no": "B", "total": 2})
    world.tick(121)
    world.shop.calls.clear()
    for _ in range(5):
        world.tick(1500)
    assert [call.query["no"] for call in world.shop.calls] == ["A"] * 3
    assert (job_of(world, order).state, job_of(world, order).due) == ("done", None)


def test_a_lost_send_that_shows_just_before_it_is_repeated_is_the_jobs_own(world, order):
    world.shop.fail("GET", times=3, body={"code": 0, "data": []})
    world.shop.fail("POST", drop=True, after=True)
    world.run("orders")
    world.tick(121)
    assert held(world) == [("A", 1)]
    assert (job_of(world, order).state, job_of(world, order).due) == ("done", None)


def to_kingdee(world, hooks=None, **target):
    request = {"FBillNo": "{{ record.variables.no }}", "FTotal": "{{ record.variables.total }}"}
    kingdee = {"connection": "erp", "api": "SAL_OUTSTOCK", "number": "FBillNo", "request": request}
    settings = strategies.orders(hooks)
    world.strategy(
        "orders", settings | {"target": kingdee | {"then": ["submit", "audit"]} | target}
    )
    return world.erp.form("SAL_OUTSTOCK")


def bills_in(form):
    return [(bill["FTotal"], bill["FDocumentStatus"]) for bill in form.documents]


def test_a_bill_is_audited_again_after_a_hooks_un_audit_lands_late(world, orders, order):
    bills = to_kingdee(world, {"BeforeTargetInvoke": ["UnAuditFirst"]})
    world.run("orders")
    orders.edit(order, {"total": 2})
    world.erp.fail(path=".UnAudit.", drop=True)
    world.run("orders")
    world.stage("deliver", "orders")
    assert bills_in(bills) == [(2, "C")]
    world.erp.handle(next(call for call in world.erp.calls if ".UnAudit." in call.path))
    assert bills_in(bills) != [(2, "C")]
    world.tick(120)
    assert bills_in(bills) == [(2, "C")]

    orders.edit(order, {"total": 3})
    world.run("orders")
    assert job_of(world, order).due is None


def test_an_update_waits_until_a_hooks_write_can_no_longer_land(world, orders, order):
    body = "def run(self):\n    self.adapter.invoke('PATCH /orders/1001', {'total': 0})"
    world.run("orders")
    world.hook("Clear", "BeforeTargetInvoke", body)
    world.strategy("orders", strategies.orders({"BeforeTargetInvoke": ["Clear"]}))
    orders.edit(order, {"total": 2})
    world.shop.fail("PATCH", drop=True)
    world.run("orders")
    world.stage("deliver", "orders")
    world.shop.handle(world.shop.calls_to("PATCH")[0])
    world.tick(120)
    assert held(world) == [("A", 2)]


@pytest.mark.parametrize("failures", [1, 2])
def test_the_hook_of_an_earlier_send_never_runs_after_that_of_a_newer(
    world, orders, order, failures
):
    body = "def run(self):\n    assert self.adapter.invoke('POST /mail', self.request)['code'] == 0"
    world.hook("Tell", "AfterTargetInvoke", body)
    world.strategy("orders", strategies.orders({"AfterTargetInvoke": ["Tell"]}))
    world.shop.fail("POST", "/mail", body={"code": 1}, times=failures)
    world.run("orders")
    orders.edit(order, {"total": 2})
    world.run("orders")
    world.tick(3600)
    totals = [mail["total"] for mail in world.shop.documents("mail")]
    assert totals == ([1, 2] if failures == 1 else [2])
    assert world.store.tasks("orders").counts() == {"waiting": 0, "failed": 0}


def test_a_delivery_takes_at_most_four_aws_calls(world, orders):
    add_orders(world, 1)
    world.run("orders")
    calls = []
    for first, count in ((1, 2), (3, 14)):
        for n in range(first, first + count):
            orders.add({"no": f"SO-{n}", "total": n})
        world.stage("pull", "orders")
        world.stage("generate", "orders")
        world.aws.calls.clear()
        assert world.stage("deliver", "orders").metrics["done"] == count
        calls.append(len(world.aws.calls))
    assert (calls[1] - calls[0]) / 12 <= 4

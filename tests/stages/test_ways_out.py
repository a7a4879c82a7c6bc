"""From every job state, the commands in docs/job-states.md lead to a correct target."""

import pytest

from syncline.jobs.model import State
from tests.support import strategies
from tests.support.operating import ask
from tests.support.shop_orders import command, held, job_of, steps_of


def build(world):
    world.stage("pull", "orders")
    world.stage("generate", "orders")


def queued(world, orders, order):
    build(world)
    yield
    world.stage("deliver", "orders")


def sending(world, orders, order):
    class Killed(BaseException):
        pass

    def die(*_):
        raise Killed

    build(world)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr("syncline.stages.deliver.send.apply_outcome", die)
        world.stage("deliver", "orders")
    yield
    world.stage("deliver", "orders")


def done(world, orders, order):
    world.run("orders")
    world.shop.edit("orders", "1001", {"total": 9})
    yield
    command(world, "resend", order)


def retry(world, orders, order):
    world.shop.fail("POST", body={"code": 7})
    world.run("orders")
    yield
    command(world, "retry", order)


def blocked(world, orders, order):
    settings = strategies.orders()
    settings["source"]["start"] = int(world.clock.now()) + 5
    world.strategy("orders", settings)
    world.clock.advance(10)
    orders.edit(order, {"memo": "late"})
    world.run("orders")
    yield
    command(world, "resend", order)


def unknown(world, orders, order):
    world.strategy("orders", strategies.orders(find=None))
    world.shop.fail("POST", drop=True)
    world.run("orders")
    yield
    ask(world, "resolve", "orders", id=order, not_sent=True)
    world.stage("deliver", "orders")


def failed(world, orders, order):
    world.shop.add("orders", {"no": "A", "total": 9})
    world.run("orders")
    yield
    world.strategy("orders", strategies.orders(if_exists="update"))
    command(world, "retry", order)


def skipped(world, orders, order):
    build(world)
    command(world, "skip", order)
    yield
    command(world, "retry", order)


def orphaned(world, orders, order):
    orders.edit(order, {"no": "old"})
    world.run("orders")
    orders.edit(order, {"no": "A"})
    world.run("orders")
    yield
    command(world, "resend", order)


@pytest.mark.parametrize("state", State)
def test_every_state_has_a_way_out(world, orders, state):
    """Each function above brings a job into the state of its name, and then takes the way out."""
    order = orders.add({"no": "A", "total": 1})
    scenario = globals()[state](world, orders, order)
    next(scenario)
    assert job_of(world, order).state is state
    next(scenario, None)
    assert held(world) == [("A", 1)]
    (document,) = world.shop.documents()
    assert (job_of(world, order).state, job_of(world, order).receipt) == ("done", document["id"])


@pytest.mark.parametrize(
    ("status", "steps"), [("A", ["submit", "audit"]), ("B", ["audit"]), ("C", [])]
)
def test_an_adopted_bill_gets_the_steps_that_it_lacks(world, orders, status, steps):
    target = {
        "connection": "erp",
        "api": "SAL_OUTSTOCK",
        "number": "FBillNo",
        "then": ["submit", "audit"],
        "if_exists": "adopt",
        "request": {"FBillNo": "{{ record.variables.no }}", "FTotal": 1},
    }
    world.strategy("orders", strategies.orders() | {"target": target})
    bills = world.erp.form("SAL_OUTSTOCK")
    bills.add({"FBillNo": "A", "FTotal": 9, "FDocumentStatus": status})
    order = orders.add({"no": "A"})
    assert world.run("orders").exit_status == 0
    assert [(bill["FTotal"], bill["FDocumentStatus"]) for bill in bills.documents] == [(9, "C")]
    assert steps_of(world, order) == ["find", "adopted", *steps]

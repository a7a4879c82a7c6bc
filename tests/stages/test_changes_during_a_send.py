"""A person, the record or the settings change while a document is on its way."""

import pytest

from syncline.base.errors import UsageError
from syncline.commands.search import named_jobs
from syncline.stages import job_actions
from tests.support import strategies
from tests.support.operating import ask
from tests.support.shop_orders import ON_DELETE, held, with_where


@pytest.fixture
def order(orders):
    return orders.add({"no": "SO-1", "total": 1})


def job(world):
    return next(world.store.jobs("orders").walk())


@pytest.mark.parametrize("how", [{"drop": True}, {"body": {"code": 7}}], ids=["lost", "refused"])
def test_a_job_that_is_skipped_during_its_send_is_not_sent_again(world, order, how):
    run = world.context("orders")

    def skip(request):
        if request.method == "POST":
            job_actions.skip(run, *named_jobs(run, [order]))

    world.shop.before_request = skip
    world.shop.fail("POST", **how)
    world.run("orders")
    world.tick(200)
    assert (job(world).state, held(world)) == ("skipped", [])


def test_an_edit_reaches_the_document_of_a_job_that_was_skipped_in_doubt(world, orders, order):
    world.shop.fail("POST", drop=True, after=True)
    world.shop.fail("GET", nth=2, body={"code": 9})
    world.run("orders")
    ask(world, "skip", "orders", ids=[order])
    orders.edit(order, {"total": 2})
    world.run("orders")
    assert (job(world).state, held(world)) == ("done", [("SO-1", 2)])


@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_find_that_is_corrected_settles_the_send_in_doubt(world, order, rebuilt):
    old = strategies.orders()
    old["target"]["find"] = old["target"]["find"] | {"api": "GET /old"}
    world.strategy("orders", old)
    world.shop.fail("POST", drop=True, after=True)
    world.shop.fail("GET", "/old", nth=2, times=None, status=404)
    world.run("orders")
    world.strategy("orders", strategies.orders())
    if rebuilt:
        ask(world, "retry", "orders")
    world.stage("deliver", "orders")
    assert (job(world).state, held(world)) == ("done", [("SO-1", 1)])


def test_a_find_that_is_added_does_not_orphan_a_resolved_job(world, orders, order):
    world.strategy("orders", strategies.orders(find=None))
    world.shop.fail("POST", drop=True, after=True)
    world.run("orders")
    world.strategy("orders", strategies.orders())
    orders.edit(order, {"total": 2})
    world.run("orders")
    ask(world, "resolve", "orders", id=order, receipt="1001")
    world.stage("deliver", "orders")
    assert (job(world).state, held(world)) == ("done", [("SO-1", 2)])


def test_a_find_that_cannot_name_the_earlier_send_leaves_it_to_a_person(world, order):
    world.shop.fail("POST", drop=True, after=True)
    world.shop.fail("GET", nth=2, body={"code": 9})
    world.run("orders")
    settings = strategies.orders()
    settings["target"]["request"]["ref"] = "{{ record.id }}"
    settings["target"]["find"]["request"] = {"ref": "{{ request.ref }}"}
    world.strategy("orders", settings)
    ask(world, "retry", "orders")
    world.tick(200)
    assert (job(world).state, held(world)) == ("unknown", [("SO-1", 1)])


def test_an_edit_follows_after_find_has_moved_to_a_new_field(world, orders, order):
    world.run("orders")
    settings = strategies.orders()
    settings["target"]["request"]["ref"] = "{{ record.id }}"
    settings["target"]["find"]["request"] = {"ref": "{{ request.ref }}"}
    world.strategy("orders", settings)
    orders.edit(order, {"total": 2})
    world.run("orders")
    assert (job(world).state, held(world)) == ("done", [("SO-1", 2)])


def test_resolve_refuses_the_receipt_of_another_record(world, orders, order):
    world.strategy("orders", strategies.orders(find=None))
    world.run("orders")
    second = orders.add({"no": "SO-2", "total": 2})
    world.shop.fail("POST", drop=True, after=True)
    world.run("orders")
    with pytest.raises(UsageError, match="SO-1"):
        ask(world, "resolve", "orders", id=second, receipt="1001")
    assert world.jobs("orders")["SO-2"].state == "unknown"


def test_find_is_never_asked_for_another_number_than_the_one_sent(world, orders, order):
    settings = strategies.orders()
    settings["target"]["find"]["request"] = {"no": "{{ record.variables.no }}"}
    world.strategy("orders", settings)
    world.stage("pull", "orders")
    world.stage("generate", "orders")
    orders.edit(order, {"no": "SO-9"})
    world.stage("pull", "orders")
    world.shop.fail("POST", drop=True, after=True)
    world.stage("deliver", "orders")
    world.tick(200)
    assert (job(world).state, held(world)) == ("done", [("SO-9", 1)])


def test_a_document_stays_owned_while_its_new_number_is_refused(world, orders, order):
    world.strategy("orders", strategies.orders(if_exists="update", retry={"attempts": 1}))
    world.run("orders")
    orders.edit(order, {"no": "SO-9"})
    world.run("orders")
    ask(world, "resend", "orders", ids=[order])
    world.shop.fail("PUT", body={"code": 7})
    world.stage("deliver", "orders")
    orders.add({"no": "SO-1", "total": 5})
    world.run("orders")
    assert order in world.jobs("orders")["SO-1"].error
    assert held(world) == [("SO-1", 1)]


@pytest.mark.parametrize("landed", [True, False])
def test_a_record_that_returns_while_its_delete_is_in_doubt(world, orders, order, landed):
    with_where(world, on_delete=ON_DELETE)
    world.run("orders")
    orders.edit(order, {"gone": True})
    world.shop.fail("DELETE", drop=True, after=landed)
    world.shop.fail("GET", body={"code": 9})
    world.run("orders")
    orders.edit(order, {"gone": False, "total": 2})
    world.run("orders")
    world.tick(200)
    assert (job(world).state, held(world)) == ("done", [("SO-1", 2)])


def test_a_delete_that_landed_late_is_not_made_again(world, orders, order):
    with_where(world, on_delete=ON_DELETE)
    world.run("orders")
    orders.edit(order, {"gone": True})
    world.shop.fail("DELETE", drop=True)
    world.run("orders")
    world.shop.delete("orders", "1001")
    world.shop.fail("DELETE", times=None, body={"code": 7, "msg": "单据不存在"})
    world.tick(200)
    assert (job(world).state, job(world).receipt) == ("done", None)

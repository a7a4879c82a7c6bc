"""A document is deleted or cancelled in the target, and is then wanted again."""

import pytest

from syncline.base.errors import UsageError
from tests.support.operating import ask
from tests.support.shop_orders import (
    ON_DELETE,
    command,
    held,
    hide_from_find,
    job_of,
    steps_of,
    with_where,
)

REQUEST = {"no": "{{ record.variables.no }}", "total": "{{ record.variables.total }}"}
CANCEL = {"api": "PATCH /orders/{receipt}", "request": {"status": "cancelled"}}


@pytest.fixture
def order(world, orders):
    with_where(world)
    record = orders.add({"no": "A", "total": 1})
    world.run("orders")
    return record


@pytest.mark.parametrize("answer", [None, {"body": {"code": 7}}, {"status": 500}])
def test_resend_makes_a_deleted_document_again(world, order, answer):
    world.shop.delete("orders", "1001")
    if answer:
        world.shop.fail("PUT", **answer)
    assert command(world, "resend", order).exit_status == 0
    assert world.shop.documents() == [{"id": "1002", "no": "A", "total": 1}]
    assert job_of(world, order).receipt == "1002"
    assert "missing" in steps_of(world, order)


def test_an_edit_of_a_deleted_document_names_the_command_that_makes_it_again(world, orders, order):
    world.shop.delete("orders", "1001")
    orders.edit(order, {"total": 2})
    world.run("orders")
    assert f"syncline resend orders {order}" in job_of(world, order).error
    assert held(world) == []
    command(world, "resend", order)
    assert held(world) == [("A", 2)]


def test_resend_notices_an_update_that_was_accepted_for_no_document(world, order):
    world.shop.delete("orders", "1001")
    world.shop.fail("PUT", body={"code": 0})
    command(world, "resend", order)
    world.tick(121)
    assert held(world) == [("A", 1)]


def test_resend_does_not_double_a_document_that_find_is_slow_to_list(world, order):
    hide_from_find(world)
    command(world, "resend", order)
    world.shop.heal()
    world.tick(121)
    assert held(world) == [("A", 1)]
    assert job_of(world, order).due is None


def test_resend_does_not_double_a_document_that_refuses_its_new_number(world, orders, order):
    orders.edit(order, {"no": "B"})
    world.run("orders")
    world.shop.fail("PUT", times=None, body={"code": 7})
    for _ in range(2):
        command(world, "resend", order)
    assert held(world) == [("A", 1)]


def test_a_target_without_update_gets_the_document_again_only_if_it_is_gone(world, order):
    with_where(world, update=None)
    with pytest.raises(UsageError, match="without being doubled"):
        command(world, "resend", order)
    world.shop.delete("orders", "1001")
    command(world, "resend", order)
    assert held(world) == []
    world.tick(120)
    assert held(world) == [("A", 1)]


def test_without_find_a_person_says_that_the_document_is_gone(world, order):
    with_where(world, find=None)
    world.shop.delete("orders", "1001")
    command(world, "resend", order)
    assert held(world) == []
    ask(world, "resolve", "orders", id=order, not_sent=True)
    world.stage("deliver", "orders")
    assert held(world) == [("A", 1)]


def test_a_job_takes_the_document_that_a_person_entered_in_its_place(world, orders, order):
    world.shop.delete("orders", "1001")
    entered = world.shop.add("orders", {"no": "A", "total": 9})
    command(world, "resend", order)
    assert held(world) == [("A", 9)]
    ask(world, "resolve", "orders", id=order, receipt=entered)
    world.stage("deliver", "orders")
    assert held(world) == [("A", 1)]


def test_without_find_a_record_returns_after_a_delete_whose_reply_was_lost(world, orders, order):
    with_where(world, find=None, on_delete=ON_DELETE)
    orders.edit(order, {"gone": True})
    world.shop.fail("DELETE", drop=True, after=True)
    world.run("orders")
    orders.edit(order, {"gone": False, "total": 2})
    world.run("orders")
    world.tick(200)
    assert held(world) == [("A", 2)]


@pytest.mark.parametrize("reply_is_lost", [False, True])
def test_a_record_that_returns_to_a_cancelled_document_asks_for_a_person(
    world, orders, order, reply_is_lost
):
    with_where(world, on_delete=CANCEL, update={"api": "PATCH /orders/{receipt}"})
    orders.edit(order, {"gone": True})
    if reply_is_lost:
        world.shop.fail("PATCH", drop=True, after=True)
    world.run("orders")
    orders.edit(order, {"gone": False, "total": 2})
    world.run("orders")
    world.tick(200)
    assert job_of(world, order).state == "failed"
    assert "perhaps cancelled" in job_of(world, order).error

    world.shop.edit("orders", "1001", {"status": "open"})
    assert command(world, "resend", order).exit_status == 0
    assert world.shop.documents() == [{"id": "1001", "no": "A", "total": 2, "status": "open"}]


@pytest.mark.parametrize("entered_again", [False, True])
def test_a_request_that_sets_the_cancelled_field_revives_the_document(
    world, orders, order, entered_again
):
    with_where(world, on_delete=CANCEL, request=REQUEST | {"status": "open"})
    orders.edit(order, {"gone": True})
    world.run("orders")
    if entered_again:
        orders.add({"no": "A", "total": 2})
    else:
        orders.edit(order, {"gone": False, "total": 2})
    assert world.run("orders").exit_status == 0
    assert world.shop.documents() == [{"id": "1001", "no": "A", "total": 2, "status": "open"}]


def test_a_delete_that_waits_is_not_made_once_on_delete_is_taken_out(world, orders, order):
    with_where(world, on_delete=ON_DELETE)
    orders.edit(order, {"gone": True})
    world.stage("pull", "orders")
    world.stage("generate", "orders")
    with_where(world)
    world.stage("deliver", "orders")
    assert "no longer has `on_delete`" in job_of(world, order).error
    command(world, "retry", order)
    assert (job_of(world, order).state, held(world)) == ("orphaned", [("A", 1)])

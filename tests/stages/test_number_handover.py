"""A document's number passes from one record to another."""

import pytest

from syncline.jobs import state_machine
from tests.support import strategies
from tests.support.operating import ask
from tests.support.shop_orders import (
    ON_DELETE,
    command,
    held,
    hide_from_find,
    job_of,
    with_where,
)


@pytest.fixture
def old(world, orders):
    with_where(world)
    record = orders.add({"no": "A", "total": 1})
    world.run("orders")
    return record


@pytest.mark.parametrize("order", ["together", "delete first", "new record first"])
def test_an_order_that_is_entered_again_ends_as_one_new_document(world, orders, old, order):
    with_where(world, on_delete=ON_DELETE)
    if order == "new record first":
        new = orders.add({"no": "A", "total": 2})
        world.run("orders")
        assert job_of(world, new).state == "failed"
    orders.edit(old, {"gone": True})
    if order == "delete first":
        world.run("orders")
    if order != "new record first":
        new = orders.add({"no": "A", "total": 2})
    assert world.run("orders").exit_status == 0
    assert held(world) == [("A", 2)]
    assert job_of(world, new).state == "done"


def test_a_run_that_frees_a_failed_job_exits_0(world, orders, old):
    with_where(world, on_delete=ON_DELETE)
    orders.add({"no": "A", "total": 2})
    assert ask(world, "run", "orders").exit_status == 1
    orders.edit(old, {"gone": True})
    assert ask(world, "run", "orders").exit_status == 0
    assert held(world) == [("A", 2)]


def test_the_new_record_waits_while_the_delete_is_refused(world, orders, old):
    with_where(world, on_delete=ON_DELETE)
    orders.edit(old, {"gone": True})
    new = orders.add({"no": "A", "total": 2})
    world.shop.fail("DELETE", body={"code": 7})
    world.run("orders")
    assert (job_of(world, new).state, job_of(world, new).attempts) == ("retry", 0)
    world.tick()
    assert held(world) == [("A", 2)]


def test_the_new_record_waits_until_a_lost_delete_can_no_longer_land(world, orders, old):
    with_where(world, on_delete=ON_DELETE)
    orders.edit(old, {"gone": True})
    orders.add({"no": "A", "total": 2})
    world.shop.fail("DELETE", status=503)
    world.run("orders")
    world.stage("deliver", "orders")
    assert held(world) == []
    world.tick(120)
    assert held(world) == [("A", 2)]


def test_the_new_record_waits_while_find_still_lists_the_deleted_document(world, orders, old):
    with_where(world, on_delete=ON_DELETE)
    world.shop.fail("GET", times=None, body={"code": 0, "data": world.shop.documents()})
    orders.edit(old, {"gone": True})
    new = orders.add({"no": "A", "total": 2})
    world.run("orders")
    assert job_of(world, new).state == "retry"
    world.shop.heal()
    world.tick()
    assert held(world) == [("A", 2)]


def test_a_job_of_another_strategy_is_woken_too(world, orders, old):
    with_where(world, on_delete=ON_DELETE)
    world.strategy(
        "web", strategies.orders() | {"source": strategies.form_source("web", start="2026-01-01")}
    )
    world.qiqiao.form("web").add({"no": "A", "total": 2})
    assert world.run("web").exit_status == 1
    orders.edit(old, {"gone": True})
    world.run("orders")
    world.stage("deliver", "web")
    assert held(world) == [("A", 2)]


@pytest.mark.parametrize("way_out", ["resend", "delete in the target", "skip with if_exists"])
def test_without_on_delete_a_person_hands_the_document_on(world, orders, old, way_out):
    with_where(world, if_exists="update")
    orders.edit(old, {"gone": True})
    new = orders.add({"no": "A", "total": 2})
    world.run("orders")
    assert f"syncline resend orders {new}" in job_of(world, new).error
    command(world, "retry", new)
    assert held(world) == [("A", 1)]

    if way_out == "delete in the target":
        world.shop.delete("orders", "1001")
    elif way_out == "skip with if_exists":
        command(world, "skip", old)
    assert command(world, "resend" if way_out == "resend" else "retry", new).exit_status == 0
    assert held(world) == [("A", 2)]
    assert job_of(world, old).state == "skipped"

    orders.edit(old, {"gone": False, "total": 3})
    world.run("orders")
    assert new in job_of(world, old).error
    assert held(world) == [("A", 2)]


def test_a_slow_find_does_not_free_the_number_of_a_deleted_record(world, orders, old):
    hide_from_find(world)
    orders.edit(old, {"gone": True})
    orders.add({"no": "A", "total": 2})
    world.run("orders")
    assert held(world) == [("A", 1)]


def test_resend_never_takes_the_document_of_a_live_record(world, orders, old):
    new = orders.add({"no": "A", "total": 2})
    world.run("orders")
    assert command(world, "resend", new).exit_status == 1
    assert held(world) == [("A", 1)]


@pytest.mark.parametrize("renumbered_first", [True, False])
def test_a_number_that_a_renumbered_record_gives_up(world, orders, old, renumbered_first):
    orders.edit(old, {"no": "B"})
    if renumbered_first:
        world.run("orders")
    new = orders.add({"no": "A", "total": 2})
    world.run("orders")
    assert f"syncline resend orders {old}" in job_of(world, new).error
    assert command(world, "resend", old).exit_status == 0
    assert held(world) == [("A", 2), ("B", 1)]
    assert job_of(world, old).receipt == "1001"


@pytest.mark.parametrize("numbers", ["AB", "ABC"])
@pytest.mark.parametrize("together", [True, False])
def test_records_that_swap_numbers_swap_documents(world, orders, numbers, together):
    def check_unique(_):
        assert len({no for no, _ in held(world)}) == len(numbers)

    ids = [orders.add({"no": no, "total": total}) for total, no in enumerate(numbers)]
    world.run("orders")
    rotated = numbers[1:] + numbers[0]
    for record, no in zip(ids, rotated, strict=True):
        orders.edit(record, {"no": no})
    world.run("orders")
    world.shop.before_request = check_unique
    for some in [ids] if together else [[record] for record in ids]:
        summary = command(world, "resend", *some)
    assert summary.exit_status == 0
    assert held(world) == sorted(zip(rotated, range(len(ids)), strict=True))
    by_id = {document["id"]: document["no"] for document in world.shop.documents()}
    assert [by_id[job_of(world, record).receipt] for record in ids] == list(rotated)


def test_a_swap_goes_on_after_its_run_died_half_way(world, orders):
    def die_at_the_second(job, now, receipt):
        released.append(job.id)
        if len(released) == 2:
            raise KeyboardInterrupt
        return release(job, now, receipt)

    world.parallel, released, release = False, [], state_machine.release_document
    ids = [orders.add({"no": no, "total": total}) for total, no in enumerate("AB")]
    world.run("orders")
    for record, no in zip(ids, "BA", strict=True):
        orders.edit(record, {"no": no})
    world.run("orders")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(state_machine, "release_document", die_at_the_second)
        command(world, "resend", *ids)
    assert world.stage("deliver", "orders").exit_status == 0
    assert held(world) == [("A", 1), ("B", 0)]


def test_a_chain_of_new_numbers_keeps_each_document(world, orders):
    ids = [orders.add({"no": no, "total": total}) for total, no in enumerate("AB")]
    world.run("orders")
    receipts = [job_of(world, record).receipt for record in ids]
    for record, no in zip(ids, "BC", strict=True):
        orders.edit(record, {"no": no})
    world.run("orders")
    assert command(world, "resend", *ids).exit_status == 0
    assert held(world) == [("B", 0), ("C", 1)]
    assert [job_of(world, record).receipt for record in ids] == receipts


def test_the_second_record_gets_the_number_if_the_first_is_never_accepted(world, orders):
    world.parallel = False
    world.strategy("orders", strategies.orders(retry={"attempts": 2}))
    world.shop.required = {"total"}
    orders.add({"no": "A", "total": ""})
    orders.add({"no": "A", "total": 2})
    world.run("orders")
    world.tick()
    assert held(world) == [("A", 2)]


def test_failed_records_that_swap_numbers_do_not_wait_for_each_other(world, orders):
    world.strategy("orders", strategies.orders(retry={"attempts": 1}))
    world.shop.required = {"total"}
    ids = [orders.add({"no": no, "total": ""}) for no in "AB"]
    world.run("orders")
    for record, no in zip(ids, "BA", strict=True):
        orders.edit(record, {"no": no, "total": 1})
    assert world.run("orders").exit_status == 0
    assert held(world) == [("A", 1), ("B", 1)]


@pytest.mark.parametrize(("deleted", "total"), [(0, 2), (1, 1)])
def test_without_find_a_document_that_two_records_share_is_kept(world, orders, deleted, total):
    upsert = {"api": "PUT /orders/{no}", "find": None, "update": None, "idempotent": True}
    with_where(world, on_delete=ON_DELETE, **upsert)
    world.shop.add("orders", {"id": "A"})
    ids = []
    for amount in (1, 2):
        ids.append(orders.add({"no": "A", "total": amount}))
        world.run("orders")
    orders.edit(ids[deleted], {"gone": True})
    world.run("orders")
    world.stage("deliver", "orders")
    assert held(world) == [("A", total)]
    orders.edit(ids[1 - deleted], {"gone": True})
    world.run("orders")
    assert held(world) == []


def test_a_document_stays_owned_though_its_run_died_before_the_batch_write(world, orders):
    record = orders.add({"no": "A", "total": 1})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("syncline.store.write_buffer.WriteBuffer.flush", lambda _: None)
        patch.setattr("syncline.store.leases.Lease._release", lambda *_: None)
        world.run("orders")
    ask(world, "unlock", "orders")
    world.stage("deliver", "orders")
    rival = strategies.orders(if_exists="update") | {"source": {"mirror": "orders"}}
    rival["target"]["find"]["request"]["limit"] = 5
    world.strategy("rival", rival)
    world.run("rival")
    assert record in world.jobs("rival")["A"].error

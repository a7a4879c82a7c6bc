"""A strategy that writes into the records that it reads."""

import pytest

from tests.support import strategies

IS_NEW = "{{ record.variables.status == 'new' }}"


def write_back(world, request, **target):
    target |= {
        "connection": "qiqiao",
        "api": "POST /open/applications/{applicationId}/forms/{formModelId}",
        "request": {"applicationId": "crm", "formModelId": "orders"} | request,
        "id": "{{ record.id }}",
    }
    world.strategy("back", {"type": "SYNC", "source": {"mirror": "orders"}, "target": target})


def runs(world, count=2):
    for _ in range(count):
        world.run("back")
    (job,) = world.jobs("back").values()
    return job


def test_a_write_that_ends_its_own_when_is_done_and_stays_so(world, orders):
    write_back(world, {"status": "synced"}, when=IS_NEW)
    order = orders.add({"no": "SO-1", "status": "new"})
    assert runs(world).state == "done"
    orders.edit(order, {"status": "shipped"})
    assert runs(world).state == "done"
    assert orders.variables()[order]["status"] == "shipped"


@pytest.mark.parametrize("runs_before_reset", [1, 2])
def test_a_record_that_is_reset_is_written_again(world, orders, runs_before_reset):
    write_back(world, {"status": "synced"}, when=IS_NEW)
    order = orders.add({"no": "SO-1", "status": "new"})
    for _ in range(4):
        assert runs(world, runs_before_reset).state == "done"
        assert orders.variables()[order]["status"] == "synced"
        orders.edit(order, {"status": "new"})


@pytest.mark.parametrize(("typed", "kept"), [("", "E-1"), (None, "E-1"), ("mine", "mine")])
def test_a_cleared_field_is_written_again_and_another_value_stays(world, orders, typed, kept):
    write_back(world, {"erp": "E-1"})
    order = orders.add({"no": "SO-1"})
    runs(world)
    orders.edit(order, {"erp": typed})
    assert runs(world).state == "done"
    assert orders.variables()[order]["erp"] == kept


def test_an_edit_of_another_field_sends_nothing(world, orders):
    write_back(world, {"erp": "E-1"})
    order = orders.add({"no": "SO-1"})
    runs(world)
    orders.edit(order, {"memo": "urgent"})
    assert world.run("back").metrics["done"] == 0


def test_a_write_back_of_the_current_time_is_made_once(world, orders):
    write_back(world, {"synced_at": "{{ CURRENT_TIME }}"})
    order = orders.add({"no": "SO-1"})
    assert runs(world, 3).state == "done"
    assert orders.records[order].version == 2


def test_a_when_that_a_person_ends_still_orphans(world, orders):
    write_back(world, {"erp": "E-1"}, when=IS_NEW)
    order = orders.add({"no": "SO-1", "status": "new"})
    runs(world)
    orders.edit(order, {"status": "cancelled"})
    assert runs(world).state == "orphaned"


@pytest.fixture
def rest_write_back(world):
    source = {"connection": "shop", "api": "GET /sales", "records": "data", "paging": "none"}
    settings = strategies.orders(
        api="PUT /sales/{id}",
        request={"id": "{{ record.id }}", "status": "synced"},
        when="{{ record.status == 'new' }}",
        idempotent=True,
        find=None,
        update=None,
    )
    world.strategy("back", settings | {"source": source | {"start": "2026-01-01"}})
    return world.shop.add("sales", {"status": "new"})


def test_a_rest_write_back_is_done_and_is_written_again(world, rest_write_back):
    for _ in range(2):
        assert runs(world).state == "done"
        assert world.shop.documents("sales")[0]["status"] == "synced"
        world.shop.edit("sales", rest_write_back, {"status": "new"})


def test_a_system_that_never_keeps_the_write_ends_in_a_failure(world, rest_write_back):
    for serial in range(5):
        job = runs(world, 1)
        world.shop.edit("sales", rest_write_back, {"status": "new", "modified": serial})
    assert job.state == "failed"
    assert "lost the written values" in job.error

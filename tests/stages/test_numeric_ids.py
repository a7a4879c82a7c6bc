from dataclasses import replace
from decimal import Decimal

import pytest

from syncline.domain.progress import ReadState
from syncline.domain.records import Record


@pytest.fixture
def items(world):
    source = {"connection": "shop", "api": "GET /items", "records": "data", "paging": "none"}
    world.strategy("items", {"type": "QUERY_ONLY", "schedule": "* * * * *", "source": source})
    world.shop.add("items", {"id": "other"})


def test_an_id_with_a_zero_fraction_is_the_same_record(world, items):
    world.shop.add("items", {"id": 1, "v": 1})
    world.stage("pull", "items")
    world.shop.edit("items", "1", {"id": Decimal("1.0"), "v": 2})
    world.stage("pull", "items")
    assert {key: row.get("v") for key, row in world.mirror("items").items()} == {
        "1": 2,
        "other": None,
    }


def test_text_ids_stay_apart(world, items):
    world.shop.add("items", {"id": "1"})
    world.shop.add("items", {"id": "1.0"})
    world.stage("pull", "items")
    assert world.mirror("items").keys() == {"1", "1.0", "other"}


@pytest.mark.parametrize("now", [1, Decimal("1.0")])
def test_a_record_stored_as_a_fraction_keeps_its_id(world, items, now):
    world.shop.add("items", {"id": Decimal("1.0"), "v": 1})
    world.stage("pull", "items")
    mirror = world.store.mirror("items")
    record = mirror.get("1")
    mirror.erase(["1"])
    mirror.write([Record(replace(record.head, id="1.0"), record.data)], {})
    with world.store.states.lease("items", ReadState) as lease:
        lease.state.canonical_ids = False

    world.shop.edit("items", "1.0", {"id": now, "v": 2})
    for stage in ("pull", "reconcile"):
        assert world.stage(stage, "items").outcome == "done"
        assert world.mirror("items").keys() == {"1.0", "other"}
        assert world.mirror("items")["1.0"]["v"] == 2

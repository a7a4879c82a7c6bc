"""Windows that are rounded, clocks that are wrong, and local times that are ambiguous."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from tests.support.operating import ask
from tests.support.shop_source import DAY, add_rows, mirror_shop, window

NEW_YORK = ZoneInfo("America/New_York")


def pull_while_rows_are_added(world, minutes, every=60):
    for _ in range(minutes):
        add_rows(world, 1, ago=0)
        world.clock.advance(every)
        assert world.stage("pull", "goods").outcome == "done"


def missing(world):
    mirror = world.mirror("goods")
    return [row for row in world.shop.documents("goods") if mirror.get(row["id"]) != row]


def concerns(world):
    return [concern["message"] for concern in ask(world, "status", "goods").rows[0]["concerns"]]


@pytest.fixture
def loaded(world):
    """Loads a first row, with the given source settings. Gives the row's id."""

    def load(**settings):
        world.shop.switches.window = "text"
        mirror_shop(world, **settings)
        [row] = add_rows(world, 1, ago=40 * DAY)
        assert world.stage("pull", "goods").outcome == "done"
        return row

    return load


@pytest.mark.parametrize(
    "written",
    ["|date", "|datetime('%Y-%m-%d %H:00')", "|datetime('%Y-%m-%d %H:%M')", "|date('%Y-%m-01')"],
)
def test_an_edit_arrives_through_a_window_that_is_rounded(world, loaded, written):
    row = loaded(request=window(written))
    world.clock.advance(3605)
    world.shop.edit("goods", row, {"modified": world.shop.stamp()})
    world.stage("pull", "goods")
    assert missing(world) == []


def test_an_end_that_is_written_as_the_last_second_of_the_day_is_left_alone(world, loaded):
    loaded(request=window("|date") | {"to": "{{ CURRENT_TIME|date }} 23:59:59"})
    assert world.shop.calls[0].query["to"] == f"{world.shop.stamp()[:10]} 23:59:59"


@pytest.mark.parametrize("offset", [-300, 300, -8 * 3600])
def test_pulls_follow_the_date_header_at_once(world, loaded, offset):
    loaded()
    world.shop.switches.clock_offset, world.shop.switches.date_header = offset, True
    pull_while_rows_are_added(world, 2)
    assert missing(world) == []
    assert concerns(world) == []
    world.shop.calls.clear()
    world.stage("pull", "goods")
    assert len(world.shop.calls) == 1


@pytest.mark.parametrize("switch", [{"clock_offset": -300}, {"zone": UTC}], ids=["clock", "zone"])
def test_rows_that_pulls_missed_raise_a_concern_and_widen_the_pulls(world, loaded, switch):
    vars(world.shop.switches).update(switch)
    loaded()
    world.shop.switches.window = None
    pull_while_rows_are_added(world, 3)
    assert len(missing(world)) == 3

    assert world.stage("reconcile", "goods").outcome == "done"
    [concern] = concerns(world)
    assert "3 row(s) that the pulls missed" in concern
    assert "clock may be slow" in concern

    pull_while_rows_are_added(world, 3)
    assert missing(world) == []
    world.stage("reconcile", "goods")
    assert concerns(world) == []


def test_rows_that_a_wider_filter_lets_in_are_not_late(world, loaded):
    loaded(where="{{ false }}")
    pull_while_rows_are_added(world, 2, every=600)
    mirror_shop(world)
    assert world.stage("reconcile", "goods").metrics["created"] == 3
    assert concerns(world) == []


def test_a_row_from_the_future_shows_that_the_clock_is_fast(world, loaded):
    row = loaded()
    world.shop.switches.clock_offset = 300
    world.shop.edit("goods", row, {"modified": world.shop.stamp()})
    add_rows(world, 1)
    world.stage("reconcile", "goods")
    pull_while_rows_are_added(world, 1)
    assert missing(world) == []


@pytest.mark.parametrize("stage", ["pull", "reconcile"])
def test_rows_of_a_source_in_a_zone_further_east_do_not_wait_for_hours(world, stage):
    world.shop.switches.zone = ZoneInfo("Asia/Shanghai")
    mirror_shop(world, timezone="UTC")
    add_rows(world, 1, ago=5 * 3600)
    world.stage(stage, "goods")
    pull_while_rows_are_added(world, 1)
    assert missing(world) == []


@pytest.mark.parametrize("stage", ["pull", "backfill"])
@pytest.mark.parametrize("exclusive", [True, False])
def test_a_row_stamped_exactly_at_start_arrives_and_no_earlier_one(world, stage, exclusive):
    world.shop.switches.exclusive = exclusive
    mirror_shop(world, start="2026-01-01")
    world.shop.add("goods", {"modified": "2025-12-31 23:59:59"})
    row = world.shop.add("goods", {"modified": "2026-01-01 00:00:00"})
    assert world.stage(stage, "goods").outcome == "done"
    assert list(world.mirror("goods")) == [row]


@pytest.mark.parametrize("day", [(2026, 11, 1), (2027, 3, 14)], ids=["repeated", "skipped"])
def test_nothing_is_missed_when_the_clocks_change(world, loaded, day):
    world.clock.advance(datetime(*day, 0, 30, tzinfo=NEW_YORK).timestamp() - world.clock.now())
    world.shop.switches.zone = NEW_YORK
    row = loaded(timezone="America/New_York")
    world.shop.switches.window = None  # Compared as text, as a database without zones does.
    for _ in range(8):
        world.shop.edit("goods", row, {"modified": world.shop.stamp()})
        pull_while_rows_are_added(world, 1, every=1300)
        assert missing(world) == []

import random
from decimal import Decimal

import pytest

from syncline.base import limits
from syncline.base.errors import UsageError
from syncline.stages.pull.pull import set_watermark
from tests.support import strategies
from tests.support.forms import DAY, fill, list_calls, mirrored


def shop_source(**changes):
    source = {"connection": "shop", "api": "GET /goods", "records": "data", "paging": "none"}
    return {"type": "QUERY_ONLY", "schedule": "* * * * *", "source": source | changes}


def test_data_comes_back_exactly(world, customers):
    world.qiqiao.switches.content_type = "text/plain"
    fields = {
        "name": "晨光便利店",
        "long": 9007199254740993,
        "money": Decimal("12345678901234567.89"),
        "half an emoji": "\ud83d",
        "attachment": random.Random(1).randbytes(512 * 1024).hex(),
    }
    record_id = customers.add(fields)
    world.stage("pull", "customers")
    stored = mirrored(world)[record_id]
    assert list(stored.items()) == list(fields.items())
    assert str(stored["money"]) == "12345678901234567.89"


def test_a_renamed_customer_is_one_record_and_namesakes_are_two(world, customers):
    world.strategy("customers", strategies.customers(id="variables.name", number=None))
    first, second = customers.add({"name": "晨光"}), customers.add({"name": "晨光"})
    world.stage("pull", "customers")
    mirror = world.store.mirror("customers")
    assert [record.head.id for record in mirror.numbered("晨光")] == [first, second]

    customers.edit(first, {"name": "晨曦"})
    world.stage("pull", "customers")
    assert mirrored(world) == customers.variables()
    assert [record.head.id for record in mirror.numbered("晨光")] == [second]
    assert [record.head.id for record in mirror.numbered("晨曦")] == [first]


def test_an_older_version_never_replaces_a_newer_one(world, customers):
    record_id = customers.add({"name": "新"})
    world.stage("pull", "customers")
    customers.edit(record_id, {"name": "旧"}, at=world.clock.now() - 60)
    customers.records[record_id].version = 1
    assert world.stage("pull", "customers").metrics["older"] == 1
    assert mirrored(world)[record_id] == {"name": "新"}


@pytest.mark.parametrize(("seconds", "version"), [(-60, 3), (0, 1)])
def test_an_edit_arrives_if_its_stamp_or_its_counter_has_risen(world, customers, seconds, version):
    record_id = customers.add({"name": "旧"})
    customers.records[record_id].version = 2
    world.stage("pull", "customers")
    customers.edit(record_id, {"name": "新"}, at=world.clock.now() + seconds)
    customers.records[record_id].version = version
    world.stage("pull", "customers")
    assert mirrored(world)[record_id] == {"name": "新"}


def test_rows_that_cannot_be_stored_are_set_aside_and_the_rest_go_on(world):
    world.strategy("goods", shop_source(id="sku"))
    deep = []
    for _ in range(limits.NESTING):
        deep = [deep]
    rows = [{}, {"sku": "A"}, {"sku": "B", "x": "x" * limits.RECORD_BYTES}, {"sku": "C", "x": deep}]
    ids = [world.shop.add("goods", row) for row in rows]
    summary = world.stage("pull", "goods")
    assert (summary.exit_status, summary.metrics["set_aside"]) == (0, 3)
    assert list(world.mirror("goods")) == ["A"]
    world.stage("pull", "goods")
    assert world.store.states.count_aside("goods") == 3

    world.shop.edit("goods", ids[0], {"sku": "D"})
    world.stage("reconcile", "goods")
    assert sorted(row["id"] for _, row in world.store.states.aside("goods")) == ["B", "C"]


def test_a_record_that_stops_passing_where_becomes_a_tombstone_and_may_return(world, customers):
    world.strategy("customers", strategies.customers(where="{{ record.variables.open }}"))
    record_id = customers.add({"name": "甲", "open": True})
    customers.add({"name": "乙", "open": False})
    for is_open in (True, False, True):
        customers.edit(record_id, {"open": is_open})
        world.stage("pull", "customers")
        assert world.feed("customers") == {record_id: not is_open}
        assert world.progress("customers").read.records == is_open


def test_a_pull_reads_from_the_watermark_less_the_lookback(world, customers):
    watermark = int(world.clock.now()) - DAY
    set_watermark(world.context("customers"), watermark)
    world.stage("pull", "customers")
    (call,) = list_calls(world)
    assert call.query["startTime"] == f"{watermark - 120}000"
    assert call.query["endTime"] == f"{world.progress('customers').read.watermark}000"


def test_a_pull_by_hand_sees_what_was_saved_in_the_same_second(world, customers):
    world.qiqiao.switches.include_end = False
    customers.add({"name": "刚刚"}, at=world.clock.now() + 1)
    world.stage("pull", "customers", asked_at=world.clock.now() + 1.2)
    assert mirrored(world) == customers.variables()


def test_a_backfill_counts_and_leaves_the_watermark_alone(world, customers):
    ids = fill(world, customers, 130)
    summary = world.stage("backfill", "customers")
    assert (summary.metrics["in_source"], summary.metrics["in_mirror"]) == (130, 130)
    assert f"syncline watermark customers --set {int(world.clock.now())}" in summary.message
    assert world.progress("customers").read.watermark is None

    customers.delete(ids[0])
    world.stage("backfill", "customers")
    assert len(mirrored(world)) == 130


def test_a_backfill_reads_only_its_range(world, customers):
    now = int(world.clock.now())
    ids = [customers.add({"name": str(days)}, at=now - days * DAY) for days in (9, 5, 1)]
    world.stage("backfill", "customers", start=now - 7 * DAY, end=now - 3 * DAY)
    assert list(mirrored(world)) == [ids[1]]
    with pytest.raises(UsageError, match="range is empty"):
        world.stage("backfill", "customers", start=now, end=now - 1)


@pytest.mark.parametrize(
    "paging",
    [
        {"page": "pageNo", "size": "pageSize", "total": "total"},
        {"page": "pageNo", "size": "pageSize"},
        {"offset": "offset", "size": "limit", "total": "total"},
        {"offset": "offset", "size": "limit"},
        {"cursor": "cursor", "next": "next", "size": "limit"},
        {"link": "header"},
    ],
    ids=lambda paging: "-".join(paging),
)
def test_every_kind_of_paging_survives_a_cap_and_a_delete_between_pages(world, paging):
    world.strategy("goods", shop_source(paging=paging))
    world.parallel, world.shop.page_cap = False, 4
    ids = [world.shop.add("goods", {}) for _ in range(14)]

    def delete_once(request):
        if len(world.shop.calls) == 2:
            world.shop.delete("goods", ids[0])

    world.shop.before_request = delete_once
    assert world.stage("pull", "goods").outcome == "done"
    assert sorted(world.mirror("goods")) == ids


def test_a_cursor_that_ends_before_the_total_is_reported(world):
    paging = {"cursor": "cursor", "next": "mistyped", "size": "limit", "total": "total"}
    world.strategy("goods", shop_source(paging=paging, page_size=2))
    for _ in range(3):
        world.shop.add("goods", {})
    assert "counts 3 rows but showed 2" in world.stage("pull", "goods").message
    assert len(world.shop.calls) <= 3


def test_source_hooks_run_in_order_around_each_call(world, customers):
    world.hook(
        "Second",
        "BeforeSourceJobInsert",
        """
        def prepare(self):
            self.request["tag"] = self.tag = "prepared"
        def run(self):
            for row in self.response["data"]["list"]:
                row["trail"].append(self.tag)
        """,
    )
    world.hook(
        "First",
        "AfterSourceInvoke",
        """
        def run(self):
            rows = self.response["data"]["list"]
            rows[:] = [row | {"trail": ["invoked"]} for row in rows if row["variables"]["name"]]
        """,
    )
    hooks = {"BeforeSourceJobInsert": ["Second"], "AfterSourceInvoke": ["First"]}
    world.strategy("customers", strategies.customers() | {"hooks": hooks})
    kept, dropped = customers.add({"name": "甲"}), customers.add({"name": "乙"})
    world.stage("pull", "customers")
    assert world.mirror("customers")[kept]["trail"] == ["invoked", "prepared"]
    assert list_calls(world)[0].query["tag"] == "prepared"

    customers.edit(dropped, {"name": ""})
    assert world.stage("reconcile", "customers").outcome == "done"
    assert sorted(mirrored(world)) == [kept, dropped]


def test_a_source_hook_that_raises_fails_the_run_and_holds_the_watermark(world, customers):
    world.hook("Broken", "AfterSourceInvoke", "def run(self):\n    1 / 0")
    world.strategy(
        "customers", strategies.customers() | {"hooks": {"AfterSourceInvoke": ["Broken"]}}
    )
    summary = world.stage("pull", "customers")
    assert summary.exit_status == 1
    assert "ZeroDivisionError" in summary.message
    assert world.progress("customers").read.watermark is None

import pytest

from syncline.stages.rebind import rebind
from syncline_tools.fakes.shop import FakeShop
from tests.support import strategies
from tests.support.forms import fill, mirrored


@pytest.fixture
def moved(world, customers):
    """`customers`, loaded from one form and then pointed at another."""
    old = fill(world, customers, 3)
    world.stage("pull", "customers")
    production = world.qiqiao.form("production")
    fill(world, production, 2)
    settings = strategies.customers()
    settings["source"]["request"]["formModelId"] = "production"
    world.strategy("customers", settings)
    return old, production


@pytest.mark.parametrize("stage", ["pull", "backfill", "reconcile"])
def test_a_changed_source_stops_every_read(world, moved, stage):
    world.qiqiao.calls.clear()
    summary = world.stage(stage, "customers")
    assert summary.exit_status == 1
    assert "syncline rebind customers" in summary.message
    assert world.qiqiao.calls == []


def test_rebind_keeps_the_records_and_the_watermark(world, moved):
    old, _ = moved
    rebind(world.context("customers"), fresh=False)
    assert world.stage("pull", "customers").outcome == "done"
    assert sorted(mirrored(world)) == old


def test_a_fresh_start_drops_the_old_records_and_tells_the_feed(world, moved):
    old, production = moved
    rebind(world.context("customers"), fresh=True)
    world.stage("pull", "customers")
    assert mirrored(world) == production.variables()
    assert world.mirror("customers", deleted=True) == {}
    assert [key for key, deleted in world.feed("customers").items() if deleted] == old
    assert world.progress("customers").read.records == 2


def test_an_old_receipt_never_meets_another_target(world, orders):
    order = orders.add({"no": "SO-1", "total": 1})
    world.run("orders")
    with FakeShop(world.clock) as production:
        production.add("orders", {"no": "somebody else's, with the old receipt"})
        world.connect("shop", base_url=production.url)
        orders.edit(order, {"total": 2})
        assert world.stage("deliver", "orders").outcome == "held"
        assert production.calls == []

        rebind(world.context("orders"), fresh=True)
        world.run("orders")
        assert production.documents()[1:] == [{"id": "1002", "no": "SO-1", "total": 2}]
        assert "total" not in production.documents()[0]


def test_a_fresh_start_stops_the_strategies_that_the_mirror_feeds(world, orders):
    world.strategy("copies", strategies.orders() | {"source": {"mirror": "orders"}})
    orders.add({"no": "SO-1", "total": 1})
    world.run("copies")
    settings = strategies.orders()
    settings["source"]["request"]["formModelId"] = "production"
    world.strategy("orders", settings)
    assert world.stage("generate", "copies").outcome == "held"
    rebind(world.context("orders"), fresh=True)
    assert "syncline rebind copies" in world.stage("generate", "copies").message


def test_an_adopted_receipt_binds_the_target_too(world, orders):
    world.strategy("orders", strategies.orders(if_exists="adopt"))
    world.shop.add("orders", {"no": "SO-1", "total": 1})
    orders.add({"no": "SO-1", "total": 1})
    world.run("orders")
    with FakeShop(world.clock) as production:
        world.connect("shop", base_url=production.url)
        assert world.stage("deliver", "orders").outcome == "held"


def test_rebind_to_another_mirror_follows_its_journal_from_the_start(world, orders):
    world.strategy("copies", strategies.orders() | {"source": {"mirror": "orders"}})
    for no in "AB":
        orders.add({"no": no, "total": 1})
        world.run("copies")
    world.strategy("twin", strategies.customers() | {"source": strategies.form_source("orders")})
    world.strategy("copies", strategies.orders() | {"source": {"mirror": "twin"}})
    rebind(world.context("copies"), fresh=False)
    orders.add({"no": "C", "total": 1})
    world.run("copies")
    assert [document["no"] for document in world.shop.documents()] == ["A", "B", "C"]


def test_rebind_to_another_gather_key_regroups_the_rows_already_mirrored(world, orders):
    def gather_by(field):
        request = {"no": "{{ record.variables.FIELD }}".replace("FIELD", field)}
        settings = strategies.orders(request=request | {"rows": "{{ record.lines|length }}"})
        settings["source"]["gather"] = {"by": f"variables.{field}", "wait": 0}
        world.strategy("orders", settings)

    gather_by("no")
    orders.add({"no": "A", "parcel": "P"})
    world.run("orders")
    world.clock.advance(200)
    gather_by("parcel")
    rebind(world.context("orders"), fresh=False)
    orders.add({"no": "B", "parcel": "P"})
    world.run("orders")
    assert world.shop.documents()[-1] == {"id": "1002", "no": "P", "rows": 2}

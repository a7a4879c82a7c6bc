import pytest

from syncline_tools.fakes.qiqiao import BUSY, THROTTLED
from tests.support import strategies
from tests.support.forms import DAY, fill, mirrored, on_page

EMPTY = {"code": 0, "data": {"list": [], "total": 0}}


def is_list(request):
    return "page" in request.query


@pytest.fixture
def ids(world, customers):
    ids = fill(world, customers, 60)
    world.stage("pull", "customers")
    return ids


@pytest.fixture
def goods(world):
    """A source with a window and no check by id."""
    source = {
        "connection": "shop",
        "api": "GET /goods",
        "records": "data",
        "request": {"from": "{{ '%011d' % LAST_SYNC_TIME }}", "to": "{{ '%011d' % CURRENT_TIME }}"},
        "paging": {"page": "pageNo", "size": "pageSize", "total": "total"},
    }
    settings = {"type": "QUERY_ONLY", "schedule": "* * * * *", "source": source}
    world.strategy("goods", settings)
    ids = [world.shop.add("goods", stamped(world, -9 * DAY)) for _ in range(4)]
    world.stage("pull", "goods")
    return settings, ids


def stamped(world, from_now=0):
    return {"modified": f"{int(world.clock.now()) + from_now:011d}"}


def test_a_delete_becomes_a_tombstone_and_the_watermark_stays(world, customers, ids):
    watermark = world.progress("customers").read.watermark
    customers.delete(ids[3])
    world.stage("reconcile", "customers")
    assert list(world.mirror("customers", deleted=True)) == [ids[3]]
    assert world.feed("customers")[ids[3]] is True
    assert world.progress("customers").read.watermark == watermark


@pytest.mark.parametrize(("deletes", "outcome"), [(12, "done"), (13, "held"), (60, "held")])
def test_deleting_more_than_a_fifth_asks_for_force(world, customers, ids, deletes, outcome):
    for record_id in ids[:deletes]:
        customers.delete(record_id)
    summary = world.stage("reconcile", "customers")
    assert summary.outcome == outcome
    if outcome == "held":
        assert "--force" in summary.message
        assert len(mirrored(world)) == 60
        world.stage("reconcile", "customers", force=True)
    assert mirrored(world) == customers.variables()
    assert world.progress("customers").read.held is None


def test_a_source_that_suddenly_lists_nothing_deletes_nothing(world, customers, ids):
    world.qiqiao.fail(when=is_list, body=EMPTY, times=None)
    assert world.stage("reconcile", "customers").outcome == "held"
    world.stage("reconcile", "customers", force=True)
    assert len(mirrored(world)) == 60


def test_a_narrowed_where_is_held_by_the_guard_too(world, customers, ids):
    world.strategy(
        "customers", strategies.customers(where="{{ record.variables.name == '门店1' }}")
    )
    assert world.stage("reconcile", "customers").outcome == "held"
    assert len(mirrored(world)) == 60
    world.stage("reconcile", "customers", force=True)
    assert list(mirrored(world)) == [ids[1]]


def test_a_check_by_id_that_fails_deletes_nothing(world, customers, ids):
    customers.delete(ids[0])
    world.qiqiao.fail(path=ids[0], body=BUSY, times=None)
    assert world.stage("reconcile", "customers").exit_status == 1
    assert len(mirrored(world)) == 60


def test_a_reconcile_after_a_failed_one_sees_what_was_deleted_since(world, customers, ids):
    world.strategy("customers", strategies.customers(page_size=20))
    world.qiqiao.fail(when=on_page(3), status=500, times=None)
    assert world.stage("reconcile", "customers").exit_status == 1
    world.qiqiao.heal()
    customers.delete(ids[0])
    world.stage("reconcile", "customers")
    assert mirrored(world) == customers.variables()


def test_deletes_can_be_switched_off(world, customers, ids):
    world.strategy("customers", strategies.customers() | {"reconcile": {"deletes": False}})
    customers.delete(ids[0])
    assert world.stage("reconcile", "customers").outcome == "done"
    assert len(mirrored(world)) == 60


def test_without_a_check_by_id_a_row_edited_during_both_reads_is_kept(world, goods):
    _, ids = goods
    world.shop.delete("goods", ids[0])
    world.shop.before_request = lambda _: world.shop.edit("goods", ids[1], stamped(world, 5))
    assert world.stage("reconcile", "goods").outcome == "done"
    assert sorted(world.mirror("goods")) == ids[1:]


def test_records_from_before_the_range_read_are_not_taken_for_deleted(world, goods):
    settings, ids = goods
    world.strategy("goods", settings | {"reconcile": {"since": "2d"}})
    recent = [world.shop.add("goods", stamped(world)) for _ in range(2)]
    world.stage("pull", "goods")
    world.shop.delete("goods", recent[0])
    assert world.stage("reconcile", "goods").outcome == "done"
    assert sorted(world.mirror("goods")) == [*ids, recent[1]]


def test_the_schedule_reconciles_hourly(world, customers, ids):
    customers.delete(ids[0])
    assert [summary.stage for summary in world.tick(1800)] == ["pull"]
    assert [summary.stage for summary in world.tick(1800)] == ["pull", "reconcile"]
    assert mirrored(world) == customers.variables()
    assert world.tick(0) == []


def test_pulls_that_outlast_their_interval_do_not_starve_the_reconcile(world, customers, ids):
    customers.delete(ids[0])
    world.qiqiao.before_request = lambda _: world.clock.advance(50)
    world.strategy("customers", strategies.customers() | {"schedule": "* * * * *"})
    world.clock.advance(3600 + 30 - world.clock.now() % 60)
    assert [summary.stage for summary in world.tick()] == ["pull", "reconcile"]
    assert mirrored(world) == customers.variables()


def test_a_throttled_reconcile_rests_and_goes_on_without_a_pull(world, customers, ids):
    nightly = strategies.customers(page_size=20) | {"schedule": "0 3 * * *"}
    world.strategy("customers", nightly)
    world.parallel = False
    customers.delete(ids[0])
    world.qiqiao.fail(when=is_list, body=THROTTLED)
    world.qiqiao.before_request = lambda _: world.clock.advance(5)
    summary = world.stage("reconcile", "customers", deadline=world.clock.now() + 14)
    assert summary.outcome == "unfinished"
    assert world.tick() == []
    assert [summary.stage for summary in world.tick(3600)] == ["reconcile"]
    assert mirrored(world) == customers.variables()

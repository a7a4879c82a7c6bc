import pytest

from syncline.commands.health import check_health
from tests.support.forms import fill, on_page
from tests.support.operating import add_orders, ask
from tests.support.strategies import customers, orders

HOUR = 3600


def found(world):
    return [
        (c.kind, c.command.removeprefix("syncline "))
        for c in check_health(world.runtime()).concerns
    ]


def mirroring(world, **settings):
    world.strategy("customers", customers() | settings)
    record = world.qiqiao.form("customers").add({"name": "甲"})
    world.tick(240)
    world.tick(240)
    return record


def test_failing_pulls_are_behind_after_a_grace_and_until_one_works(world):
    mirroring(world)
    world.qiqiao.down(10**6)
    world.tick(240)
    assert found(world) == []
    world.tick(HOUR / 2)
    assert found(world) == [("behind", "pull customers")]
    world.qiqiao.heal()
    world.tick(HOUR)
    assert found(world) == []


def test_resting_at_night_paused_or_disabled_is_not_behind(world):
    mirroring(world, schedule="*/4 10 * * *")
    world.tick(50 * 60)
    world.clock.advance(HOUR)
    assert found(world) == []
    ask(world, "pause", "customers")
    assert world.tick(24 * HOUR) == []
    assert found(world) == []
    assert ask(world, "status").rows[0]["next"] == "syncline resume customers"
    ask(world, "resume", "customers")
    assert found(world) == []
    world.clock.advance(24 * HOUR)
    assert ("behind", "pull customers") in found(world)
    world.strategy("customers", customers() | {"enabled": False})
    assert found(world) == []


def test_one_failed_reconcile_is_not_behind_but_two_are(world):
    mirroring(world)
    for expected in ([], [("behind", "reconcile customers")]):
        world.qiqiao.down(10**6)
        world.stage("reconcile", "customers")
        world.qiqiao.heal()
        world.stage("pull", "customers")
        assert found(world) == expected


@pytest.mark.parametrize("seconds", [float("inf"), 8])
def test_checks_by_id_that_stay_refused_are_behind(world, seconds):
    form = world.qiqiao.form("customers")
    ids = fill(world, form, 12)
    mirroring(world)
    form.delete(ids[0])
    world.qiqiao.fail(path=ids[0], body={"code": 7, "msg": "无权限"}, times=None)
    world.qiqiao.before_request = lambda _: world.clock.advance(5)
    for expected in ([], [("behind", "reconcile customers")]):
        assert ask(world, "reconcile", "customers", seconds=seconds).exit_status == 1
        assert found(world) == expected
    world.qiqiao.heal()
    ask(world, "reconcile", "customers")
    assert found(world) == []


def test_an_unproved_backfill_is_no_concern_once_a_reconcile_has_read_everything(world):
    mirroring(world)
    short = {"code": 0, "data": {"list": [], "totalCount": 5}}
    world.qiqiao.fail(when=on_page(1), body=short, times=None)
    world.stage("backfill", "customers")
    world.qiqiao.heal()
    assert found(world) == [("unproved", "probe customers")]
    world.stage("reconcile", "customers")
    assert found(world) == []


def test_a_held_delete_guard_names_the_command(world):
    world.qiqiao.form("customers").delete(mirroring(world))
    world.stage("reconcile", "customers")
    assert found(world) == [("held", "reconcile customers --force")]


def test_a_change_counts_as_unbuilt_from_when_it_was_pulled(world):
    world.strategy("orders", orders())
    add_orders(world, 1)
    world.tick()
    world.clock.advance(HOUR / 2)
    world.qiqiao.form("orders").add({"no": "SO-9", "total": 9})
    world.stage("pull", "orders")
    assert found(world) == []
    world.clock.advance(HOUR / 2)
    world.stage("pull", "orders")
    assert found(world) == [("behind", "generate orders")]
    world.stage("generate", "orders")
    assert found(world) == []
    world.clock.advance(HOUR / 2)
    world.stage("pull", "orders")
    assert found(world) == [("behind", "deliver orders")]


def test_stuck_jobs_are_concerns_and_blocked_ones_only_after_long(world):
    world.strategy("orders", orders(requires=["{{ record.variables.total > 0 }}"]))
    _, delivered, _ = add_orders(world, 3)
    world.qiqiao.form("orders").add({"no": "SO-9"})
    world.tick()
    assert found(world) == [("failed", "jobs orders --state failed")]
    world.qiqiao.form("orders").delete(delivered)
    world.tick(HOUR + 60)
    assert [kind for kind, _ in found(world)] == ["failed", "orphaned", "blocked"]
    jobs = ask(world, "status").rows[0]["jobs"]
    assert jobs == {"done": 1, "blocked": 1, "failed": 1, "orphaned": 1}


def test_one_strategys_fault_does_not_hide_anothers(world):
    world.strategy("a", customers())
    world.qiqiao.form("customers").delete(mirroring(world))
    world.stage("reconcile", "customers")
    item = {"pk": {"S": "state#a"}, "sk": {"S": "read"}, "text": {"S": "torn"}}
    world.store.aws.dynamodb.client.put_item(TableName=world.store.names.state, Item=item)
    assert found(world) == [("behind", "status a"), ("held", "reconcile customers --force")]

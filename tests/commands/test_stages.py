import pytest

from syncline.commands import execute
from syncline.domain.progress import ReadState
from syncline.stages.run import Options
from syncline.store.leases import LeaseLostError
from tests.support.operating import add_orders, ask, pages
from tests.support.strategies import customers, orders


def outcomes(result):
    return [(row["stage"], row["outcome"]) for row in result.rows]


def test_a_failed_pull_does_not_stop_the_later_stages(world):
    world.strategy("orders", orders())
    add_orders(world, 2)
    ask(world, "pull", "orders")
    world.qiqiao.down(10**6)
    result = ask(world, "run", "orders")
    assert outcomes(result) == [("pull", "failed"), ("generate", "done"), ("deliver", "done")]
    assert (result.exit_status, len(world.shop.documents())) == (1, 2)


def test_a_mirror_fed_strategy_runs_without_a_pull_and_reads_its_upstream(world):
    world.strategy("raw", customers() | {"source": orders()["source"]})
    world.strategy("orders", orders() | {"source": {"mirror": "raw"}})
    add_orders(world, 2)
    assert outcomes(ask(world, "run", "raw")) == [("pull", "done")]
    assert outcomes(ask(world, "run", "orders")) == [("generate", "done"), ("deliver", "done")]
    assert len(ask(world, "export", "orders").rows) == len(world.shop.documents()) == 2


def test_a_query_only_run_does_what_its_hooks_deferred(world):
    body = """
        def run(self):
            self.adapter.defer("mark", id=self.response["data"]["list"][0]["id"])
        def mark(self, id):
            self.adapter.data.update(id, {"seen": True})
    """
    world.hook("Later", "AfterSourceInvoke", body)
    world.strategy("customers", customers() | {"hooks": {"AfterSourceInvoke": ["Later"]}})
    world.qiqiao.form("customers").add({"name": "甲"})
    assert ask(world, "run", "customers").exit_status == 0
    assert ask(world, "export", "customers").rows[0]["notes"] == {"seen": True}


def test_work_that_meets_its_deadline_is_followed_to_its_end(world):
    world.parallel = False
    world.connect("qiqiao", rate=1, timeout=2)
    world.connect("shop", rate=1, timeout=2)
    world.strategy("orders", orders() | {"source": orders()["source"] | {"page_size": 1}})
    for n in range(12):
        world.qiqiao.form("orders").add({"no": n, "total": n}, at=world.clock.now() - 900 - 9 * n)
    results = pages(world, "run", "orders", seconds=10)
    assert len(results) > 2
    assert [result.exit_status for result in results if result.exit_status] == []
    assert len(world.shop.documents()) == 12


def test_a_backfill_leaves_the_watermark_and_gives_the_line_that_sets_it(world):
    world.strategy("orders", orders())
    add_orders(world, 3)
    (row,) = ask(world, "backfill", "orders").rows
    assert ask(world, "watermark", "orders").rows[0]["watermark"] is None
    moment = row["message"].partition("syncline watermark orders --set ")[2]
    ask(world, "watermark", "orders", set=moment)
    assert ask(world, "status", "orders").rows[0]["watermark"] == int(moment)


def test_a_busy_stage_exits_0_but_a_watermark_that_was_not_set_exits_1(world):
    world.strategy("customers", customers())
    world.qiqiao.form("customers")
    lease = world.store.states.lease("customers", ReadState)
    with pytest.raises(LeaseLostError), lease:
        busy = ask(world, "pull", "customers")
        assert (outcomes(busy), busy.exit_status) == ([("pull", "busy")], 0)
        assert ask(world, "watermark", "customers", set="2026-01-01").exit_status == 1
        assert ask(world, "unlock", "customers").rows[0]["unlocked"] == ["read"]
        assert outcomes(ask(world, "pull", "customers")) == [("pull", "done")]


def test_a_changed_source_shows_in_status_without_secrets_until_it_is_rebound(world):
    world.connect("qiqiao", secret="{{ secret.Q }}")
    world.secrets["Q"] = world.qiqiao.secret
    world.strategy("customers", customers())
    world.qiqiao.form("customers").add({"name": "甲"})
    ask(world, "pull", "customers")
    world.secrets.clear()
    assert not ask(world, "status").rows[0]["held"]
    world.strategy("customers", customers() | {"source": orders()["source"]})
    (row,) = ask(world, "status").rows
    assert (row["held"], row["next"]) == (True, "syncline rebind customers")
    world.secrets["Q"] = world.qiqiao.secret
    ask(world, "rebind", "customers", fresh=True, seconds=0)
    (row,) = ask(world, "status").rows
    assert (row["held"], row["records"], row["watermark"]) == (False, 0, None)


def test_a_long_backfill_waits_for_a_run_that_starts_between_two_invocations(world):
    world.parallel = False
    world.connect("qiqiao", rate=1, timeout=2)
    world.strategy("orders", orders())
    add_orders(world, 450)
    runtime, event = world.runtime(), {"command": "backfill", "strategy": "orders"}
    world.clock.advance(1)
    begun = execute(runtime, event, Options(deadline=world.clock.now() + 5))
    with world.store.states.lease("orders", ReadState):
        waited = execute(runtime, event | {"continue": begun.continuation}, Options())
    assert waited.continuation
    ended = execute(runtime, event | {"continue": waited.continuation}, Options())
    assert "count check passed: 450 rows" in ended.message

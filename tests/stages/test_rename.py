"""Renamed and copied strategy files."""

import pytest

from syncline.base.errors import UsageError
from syncline.store.table import Table
from tests.support import strategies
from tests.support.operating import add_orders, ask, pages

NO = "{{ record.variables.no }}"
DELETE = {"api": "DELETE /orders/{receipt}"}
TO_SHOP = strategies.orders(find=None)
TO_QIQIAO = strategies.orders() | {
    "target": {
        "connection": "qiqiao",
        "api": "POST /open/applications/{applicationId}/forms/{formModelId}",
        "request": {"applicationId": "crm", "formModelId": "copies", "variables": {"no": NO}},
    }
}


def rename_file(world, old, new):
    (world.config / f"strategies/{old}.yaml").rename(world.config / f"strategies/{new}.yaml")


def numbers(world):
    copies = world.qiqiao.form("copies").variables().values()
    return sorted(document["no"] for document in (*world.shop.documents(), *copies))


def delivered(world, settings=TO_SHOP, count=2):
    world.qiqiao.form("copies")
    world.strategy("orders", settings)
    ids = add_orders(world, count)
    assert ask(world, "run", "orders").exit_status == 0
    return ids


def partitions(world):
    names, scan = world.store.names, world.store.aws.dynamodb.client.scan
    tables = (names.mirror, names.state, names.jobs)
    return {item["pk"]["S"] for name in tables for item in scan(TableName=name)["Items"]}


@pytest.mark.parametrize("settings", [TO_SHOP, TO_QIQIAO])
def test_a_renamed_strategy_stops_until_its_state_is_moved(world, settings):
    first, _ = delivered(world, settings)
    jobs, feed = world.jobs("orders"), ask(world, "changes", "orders").rows
    seed = world.context("orders").id_seed
    rename_file(world, "orders", "销售")
    for command in ("run", "backfill", "reconcile"):
        stopped = ask(world, command, "销售")
        assert stopped.exit_status == 1
        assert "`syncline rename orders 销售`" in stopped.message
    (row,) = ask(world, "status").rows
    assert (row["concerns"][0]["kind"], row["next"]) == ("held", "syncline rename orders 销售")

    assert len(pages(world, "rename", "销售", old="orders", seconds=0)) > 5
    assert (world.jobs("销售"), ask(world, "changes", "销售").rows) == (jobs, feed)
    assert {name for name in partitions(world) if "#orders" in name} == {"state#orders"}
    assert world.context("销售").id_seed == seed
    world.qiqiao.form("orders").edit(first, {"no": "SO-0a"})
    world.qiqiao.form("orders").add({"no": "SO-2", "total": 2})
    assert ask(world, "run", "销售").exit_status == 0
    assert numbers(world) == ["SO-0a", "SO-1", "SO-2"]
    assert ask(world, "status").rows[0]["concerns"] == []


@pytest.mark.parametrize("step", [10, 13, 17, 21, 23])
def test_a_rename_that_crashes_is_finished_by_the_next(world, monkeypatch, step):
    delivered(world)
    jobs, writes, put = world.jobs("orders"), iter(range(999)), Table.put_if_unchanged
    rename_file(world, "orders", "sales")

    def crash(*arguments):
        if next(writes) >= step:
            raise KeyboardInterrupt
        return put(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Table, "put_if_unchanged", crash)
        ask(world, "rename", "sales", old="orders")
    ask(world, "run", "sales")
    assert ask(world, "rename", "sales", old="orders").exit_status == 0
    assert ask(world, "run", "sales").exit_status == 0
    assert (world.jobs("sales"), numbers(world)) == (jobs, ["SO-0", "SO-1"])


def test_a_renamed_strategy_still_owns_its_documents(world):
    delivered(world, strategies.orders(), count=1)
    rename_file(world, "orders", "sales")
    ask(world, "rename", "sales", old="orders")
    world.strategy("rival", strategies.orders(if_exists="update"))
    ask(world, "run", "rival")
    assert "of sales" in world.jobs("rival")["SO-0"].error


def test_a_job_that_failed_on_a_number_is_still_sent_when_that_is_free(world):
    (first,) = delivered(world, strategies.orders(on_delete=DELETE), count=1)
    second = world.qiqiao.form("orders").add({"no": "SO-0", "total": 7})
    world.run("orders")
    rename_file(world, "orders", "sales")
    ask(world, "rename", "sales", old="orders")
    world.qiqiao.form("orders").delete(first)
    world.stage("reconcile", "sales", force=True)
    world.run("sales")
    assert world.store.jobs("sales").get(second).job.state == "done"
    assert [document["total"] for document in world.shop.documents()] == [7]


def test_a_default_is_replaced_by_a_record_that_arrives_in_a_renamed_mirror(world):
    def configure(mirror):
        found = f"lookup('{mirror}', number='A', default={{'variables': {{'code': '?'}}}})"
        request = {"no": NO, "total": "{{ " + found + ".variables.code }}"}
        world.strategy("orders", strategies.orders(request=request))

    customers = world.qiqiao.form("customers")
    customers.add({"name": "B", "code": "C0"})
    world.strategy("customers", strategies.customers())
    configure("customers")
    add_orders(world, 1)
    world.stage("pull", "customers")
    world.run("orders")
    assert [document["total"] for document in world.shop.documents()] == ["?"]
    rename_file(world, "customers", "clients")
    configure("clients")
    ask(world, "rename", "clients", old="customers")
    world.run("orders")
    customers.add({"name": "A", "code": "C1"})
    world.stage("pull", "clients")
    world.run("orders")
    assert [document["total"] for document in world.shop.documents()] == ["C1"]


def test_a_renamed_mirror_and_its_renamed_follower_both_keep_their_state(world):
    world.strategy("raw", strategies.customers() | {"source": TO_SHOP["source"]})
    world.strategy("orders", TO_SHOP | {"source": {"mirror": "raw"}})
    add_orders(world, 2)
    world.run("orders")
    rename_file(world, "raw", "rows")
    rename_file(world, "orders", "sales")
    world.strategy("sales", TO_SHOP | {"source": {"mirror": "rows"}})
    for old, new in [("raw", "rows"), ("orders", "sales")]:
        assert f"`syncline rename {old} {new}`" in ask(world, "run", "sales").message
        ask(world, "rename", new, old=old)
    world.qiqiao.form("orders").add({"no": "SO-2", "total": 2})
    assert world.run("sales").outcome == "done"
    assert numbers(world) == ["SO-0", "SO-1", "SO-2"]


@pytest.mark.parametrize(
    "copy", [TO_SHOP, strategies.orders(find=None, when="{{ record.variables.total < 9 }}")]
)
def test_a_copy_stops_until_it_is_accepted(world, copy):
    delivered(world)
    world.strategy("copy", copy)
    stopped = ask(world, "run", "copy")
    assert (stopped.exit_status, numbers(world)) == (1, ["SO-0", "SO-1"])
    assert "copy of orders" in stopped.message
    ask(world, "rebind", "copy")
    assert ask(world, "run", "copy").exit_status == 0
    assert len(numbers(world)) == 4
    assert ask(world, "status", "copy").rows[0]["concerns"] == []


@pytest.mark.parametrize(("enabled", "exit_status"), [(True, 0), (False, 1)])
def test_a_second_strategy_may_make_other_documents_from_the_same_records(
    world, enabled, exit_status
):
    delivered(world, TO_SHOP | {"enabled": enabled})
    request = {"no": "FEE-{{ record.variables.no }}"}
    world.strategy("fees", strategies.orders(find=None, request=request))
    assert ask(world, "run", "fees").exit_status == exit_status


def test_a_copy_that_replaces_its_original_drops_what_it_had_built(world):
    delivered(world, TO_QIQIAO)
    world.strategy("v2", TO_QIQIAO | {"target": TO_QIQIAO["target"] | {"when": "{{ true }}"}})
    assert ask(world, "run", "v2").exit_status == 1
    ask(world, "rename", "v2", old="orders")
    assert ask(world, "run", "v2").exit_status == 0
    assert "copy of v2" in ask(world, "run", "orders").message
    assert numbers(world) == ["SO-0", "SO-1"]


def test_of_two_new_copies_only_one_runs(world):
    world.strategy("a", TO_SHOP)
    world.strategy("b", TO_SHOP)
    add_orders(world, 1)
    assert [ask(world, "run", name).exit_status for name in "ba"] == [1, 0]
    assert numbers(world) == ["SO-0"]


def test_strategies_that_share_only_a_source_or_a_target_run(world):
    delivered(world, strategies.orders(find=None, when="{{ record.variables.total == 0 }}"))
    world.strategy("rest", strategies.orders(find=None, when="{{ record.variables.total > 0 }}"))
    world.strategy("elsewhere", TO_QIQIAO)
    world.strategy("mirror", strategies.customers() | {"source": TO_SHOP["source"]})
    for name in ("rest", "elsewhere", "mirror"):
        assert ask(world, "run", name).exit_status == 0
    assert numbers(world) == ["SO-0", "SO-0", "SO-1", "SO-1"]


def test_a_rename_never_overwrites_a_strategy_that_has_run(world):
    delivered(world)
    world.strategy("other", TO_QIQIAO)
    ask(world, "run", "other")
    world.strategy("new", TO_SHOP)
    for old, new, words in [
        ("orders", "other", "already run"),
        ("order", "new", "Did you mean orders"),
        ("orders", "orders", "old name first"),
    ]:
        with pytest.raises(UsageError, match=words):
            ask(world, "rename", new, old=old)
    assert len(world.jobs("orders")) == len(world.jobs("other")) == 2


def test_a_strategy_is_found_among_many_run_summaries(world, monkeypatch):
    monkeypatch.setattr("syncline.store.table._SCAN_PAGE", 5)
    for name in "abc":
        world.store.states.control(name, lambda control: setattr(control, "paused", "why"))
        for _ in range(30):
            world.store.states.add_run(name, {})
    world.aws.calls.clear()
    assert world.store.states.strategy_names() == {"a", "b", "c"}
    assert len(world.aws.calls) <= 5

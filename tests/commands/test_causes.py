import pytest

from syncline.base.errors import UsageError
from syncline.commands.causes import file_causes
from syncline.commands.health import check_health
from syncline.store.jobs import Jobs
from tests.support.operating import ask
from tests.support.refusals import NO, refused_orders
from tests.support.strategies import orders


def by_cause(world, **arguments):
    return ask(world, "jobs", "orders", by_cause=True, **arguments).rows


@pytest.fixture
def jobs_read(monkeypatch):
    read, honest = [], Jobs.get_many
    monkeypatch.setattr(Jobs, "get_many", lambda self, ids: read.extend(ids) or honest(self, ids))
    return read


def test_jobs_are_grouped_listed_and_retried_by_cause(world, monkeypatch):
    refused_orders(world, ["物料M001不存在", "物料M007不存在", "物料M007不存在", "客户张三已禁用"])
    materials, customers = by_cause(world)
    assert materials["cause"] == "物料…不存在 (code 7)"
    assert (materials["count"], materials["values"]) == (3, ["M007", "M001"])
    assert (materials["numbers"], customers["numbers"]) == (["SO-0", "SO-1", "SO-2"], ["SO-3"])
    (concern,) = ask(world, "status").rows[0]["concerns"]
    assert "3 job(s): 物料…不存在 (code 7) (M007, M001)" in concern["message"]
    assert [row["number"] for row in ask(world, "jobs", "orders", cause=customers["id"]).rows] == [
        "SO-3"
    ]
    monkeypatch.setattr("syncline.commands.paging._PAGE_BYTES", 100)
    assert len(ask(world, "retry", "orders", cause=materials["id"]).rows) == 3
    assert by_cause(world) == [customers]
    with pytest.raises(UsageError, match="No job of orders has the cause"):
        ask(world, "retry", "orders", cause=materials["id"])
    with pytest.raises(UsageError, match="not both"):
        ask(world, "retry", "orders", cause=customers["id"], ids=["1"])


def test_status_reads_only_a_few_jobs_of_a_cause(world, jobs_read):
    refused_orders(world, [f"物料M{n:03}不存在" for n in range(12)])
    jobs_read.clear()
    assert "12 job(s): 物料…不存在" in ask(world, "status").rows[0]["concerns"][0]["message"]
    assert len(jobs_read) == 6


def test_jobs_of_an_earlier_release_are_grouped_and_then_filed(world, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("syncline.store.queue._cause_part", lambda job: "")
        refused_orders(world, ["物料M001不存在", "物料M002不存在"])
    (before,) = by_cause(world)
    queue = world.store.queue("orders")
    file_causes(world.store, "orders", queue.open())
    assert [slot.cause for slot in queue.open()] == [before["id"]] * 2
    assert by_cause(world) == [before]


def test_every_missing_code_is_listed_with_its_table(world):
    world.write("layers/config/codes/depots.csv", "from,to\n总仓,CK1\n")
    depot = "{{ code('depots', record.variables.depot) }}"
    world.strategy("orders", orders(request={"no": NO, "depot": depot}))
    for n, name in enumerate(["总仓", "上海仓", "上海仓", "a`b,c"]):
        world.qiqiao.form("orders").add({"no": f"SO-{n}", "depot": name})
    world.run("orders")
    assert ask(world, "codes").rows == [
        {"table": "depots", "value": "a`b,c", "jobs": 1, "strategies": ["orders"]},
        {"table": "depots", "value": "上海仓", "jobs": 2, "strategies": ["orders"]},
    ]
    (row,) = by_cause(world, state="blocked")
    assert (row["count"], row["table"]) == (3, "depots")


@pytest.mark.parametrize(("status", "note"), [(200, ""), (422, " (HTTP 422)")])
def test_an_error_leads_with_the_targets_message_and_marks_a_cut(world, status, note):
    world.strategy("orders", orders(retry={"attempts": 1}))
    world.qiqiao.form("orders").add({"no": "SO-1", "total": 1})
    world.shop.fail("POST", status=status, body={"echo": "x" * 900, "code": 7, "msg": "库存不足"})
    world.run("orders")
    error = world.jobs("orders")["SO-1"].error
    assert error.startswith(f'库存不足 (code 7){note} Reply: {{"echo":"xxx')
    assert error.endswith("x…[cut]")
    assert by_cause(world)[0]["cause"] == f"库存不足 (code 7){note}"


def test_the_health_check_counts_a_large_backlog_once(world, monkeypatch):
    def check():
        world.clock.advance(300)
        health = check_health(world.runtime())
        counts = [group.count for concern in health.concerns for group in concern.causes]
        return counts, len(health.snapshots["orders"].open_jobs)

    monkeypatch.setattr("syncline.commands.backlog._WORTH_SAVING", 3)
    refused_orders(world, [f"物料M{n:03}不存在" for n in range(12)])
    assert [check(), check()] == [([12], 12), ([12], 6)]
    refused_orders(world, ["物料M100不存在", "库存不足"], first=12)
    assert check() == ([13, 1], 8)
    world.clock.advance(3600)
    assert check() == ([13, 1], 14)
    ask(world, "retry", "orders", cause=by_cause(world)[0]["id"])
    assert check() == ([1], 14)


def test_jobs_that_are_being_retried_are_grouped_unless_they_are_too_many(world, monkeypatch):
    world.strategy("orders", orders())
    for n in range(2):
        world.qiqiao.form("orders").add({"no": f"SO-{n}", "total": n})
    world.shop.fail("POST", body={"code": 7, "msg": "库存不足"}, times=None)
    world.run("orders")
    (row,) = by_cause(world)
    assert (row["state"], row["count"], row["cause"]) == ("retry", 2, "库存不足 (code 7)")
    monkeypatch.setattr("syncline.commands.causes._MOST_RETRYING", 1)
    result = ask(world, "jobs", "orders", by_cause=True)
    assert result.rows == []
    assert "2 job(s) are being retried" in result.message
    assert by_cause(world, state="retry") == [row]
    assert len(ask(world, "retry", "orders", cause=row["id"]).rows) == 2

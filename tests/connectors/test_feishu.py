import pytest

from syncline.connectors.feishu.cells import plain_value
from syncline_tools.fakes.feishu import FakeFeishu
from tests.support.named_systems import add_system, problems_of, states
from tests.support.operating import ask

DAY = 86400
TABLE = {"connection": "lark", "app_token": FakeFeishu.app_token, "table_id": "tblRows"}


@pytest.fixture
def lark(world):
    return add_system(world, "lark", FakeFeishu)


@pytest.fixture
def table(lark):
    return lark.table("tblRows")


def reading(**source):
    source = TABLE | {"modified_column": "更新时间"} | source
    return {"type": "QUERY_ONLY", "schedule": "*/5 * * * *", "source": source}


def writing(**target):
    source = {"connection": "shop", "api": "GET /orders", "records": "data", "paging": "none"}
    request = {"单号": "{{ record.no }}", "数量": "{{ record.count }}"}
    return {
        "type": "SYNC",
        "schedule": "*/5 * * * *",
        "source": source | {"number": "no", "start": "2026-03-01"},
        "target": TABLE | {"request": request} | target,
    }


def add_orders(world, count):
    return [world.shop.add("orders", {"no": f"W{n}", "count": n}) for n in range(count)]


def numbers(table):
    return sorted(row["单号"] for row in table.values())


def test_cells_are_read_as_they_are_written():
    text = [{"type": "text", "text": "见 "}, {"type": "url", "text": "a.example", "link": "x"}]
    assert plain_value(text) == "见 a.example"
    assert plain_value({"type": 1, "value": text}) == "见 a.example"
    assert plain_value({"link_record_ids": ["rec1"]}) == ["rec1"]
    for kept in (["甲", "乙"], [{"id": "ou_1", "name": "林"}], {"text": "t", "link": "l"}, [], 5):
        assert plain_value(kept) == kept


def test_the_day_wide_filter_loses_no_edit_and_adds_nothing_from_before_start(world, lark, table):
    table.add({"名称": "旧"}, at=world.clock.now() - DAY)
    row = table.add({"名称": "甲\n乙"})
    world.strategy("rows", reading(start="2026-03-02"))
    for name in ("甲\n乙", "丙", "丁", "戊"):  # The third pull is just after midnight.
        table.edit(row, {"名称": name})
        lark.calls.clear()
        assert world.stage("pull", "rows").outcome == "done"
        assert [record["fields"]["名称"] for record in world.mirror("rows").values()] == [name]
        assert len(lark.calls_to(path="search")) == 1
        world.clock.advance(7 * 3600)


def test_a_strategys_own_filter_joins_the_window_and_probe_finds_no_fault(world, table):
    wanted = table.add({"状态": "好"}, at=world.clock.now() - 60)
    table.add({"状态": "坏"})
    condition = {"field_name": "状态", "operator": "is", "value": ["好"]}
    own = {"filter": {"conjunction": "and", "conditions": [condition]}}
    world.strategy("rows", reading(start="2026-03-01", request=own))
    result = ask(world, "probe", "rows")
    assert result.exit_status == 0, result.message
    assert result.rows[0]["window_honoured"] is not False
    world.stage("pull", "rows")
    assert list(world.mirror("rows")) == [wanted]


def test_without_permission_nothing_is_lost_or_deleted(world, lark, table):
    kept, removed = table.add({"n": 1}), table.add({"n": 2})
    world.strategy("rows", reading())
    world.stage("pull", "rows")
    lark.has_permission = False
    hidden = table.add({"n": 3})
    for _ in range(2):
        world.clock.advance(3 * DAY)
        world.stage("pull", "rows")
    assert "permission" in world.stage("reconcile", "rows").message
    assert sorted(world.mirror("rows")) == [kept, removed]

    lark.has_permission = True
    world.stage("pull", "rows")
    assert hidden in world.mirror("rows")
    del table.rows[removed]
    assert world.stage("reconcile", "rows").outcome == "done"
    assert sorted(world.mirror("rows")) == [kept, hidden]


def test_permission_that_ends_between_two_pages_deletes_nothing(world, lark, table):
    rows = [table.add({"n": n}) for n in range(3)]
    world.strategy("rows", reading(page_size=2))
    world.stage("pull", "rows")
    lark.before_request = lambda call: (
        "page_token" in call.query and vars(lark).update(has_permission=False)
    )
    assert "permission" in world.stage("reconcile", "rows").message
    assert sorted(world.mirror("rows")) == rows


def test_rows_are_created_updated_and_deleted_one_call_at_a_time(world, lark, table):
    orders = add_orders(world, 7)
    lark.latency = 0.01
    world.strategy("up", writing(number="单号", batch={"size": 3}, on_delete={"api": "delete"}))
    world.run("up")
    assert len(lark.calls_to(path="/records")) == 3 * 2  # a search and a write for each batch

    for order in orders[:2]:
        world.shop.edit("orders", order, {"count": 99})
    world.shop.delete("orders", orders[2])
    world.stage("reconcile", "up")
    world.run("up")
    counts = {row["单号"]: row["数量"] for row in table.values()}
    assert counts == {"W0": 99, "W1": 99, "W3": 3, "W4": 4, "W5": 5, "W6": 6}
    assert len(lark.calls_to(path="batch_update")) == 1


@pytest.mark.parametrize(
    ("number", "replays", "state"),
    [(None, True, "done"), (None, False, "unknown"), ("单号", False, "done")],
)
def test_a_lost_reply_never_adds_a_row_twice(world, lark, table, number, replays, state):
    add_orders(world, 3)
    lark.replays = replays
    lark.fail(path="batch_create", drop=True, after=True)
    world.strategy("up", writing(number=number))
    world.run("up")
    world.clock.advance(300)
    world.stage("deliver", "up")
    assert numbers(table) == ["W0", "W1", "W2"]
    assert set(states(world, "up").values()) == {state}
    assert len({call.query["client_token"] for call in lark.calls_to(path="batch_create")}) == 1


def test_a_row_that_is_there_already_is_updated_only_if_asked(world, table):
    table.add({"单号": "W0", "数量": 50})
    add_orders(world, 2)
    world.strategy("up", writing(number="单号"))
    world.run("up")
    assert states(world, "up") == {"W0": "failed", "W1": "done"}
    world.strategy("up", writing(number="单号", if_exists="update"))
    ask(world, "retry", "up")
    world.run("up")
    assert table.values() == [{"单号": "W0", "数量": 0}, {"单号": "W1", "数量": 1}]


def test_a_missing_column_fails_only_the_row_that_has_it(world, table):
    table.columns = {"单号"}
    add_orders(world, 3)
    request = {"单号": "{{ record.no }}", "无": "{{ 1 if record.count == 1 else omit }}"}
    world.strategy("up", writing(request=request))
    world.run("up")
    assert numbers(table) == ["W0", "W2"]
    assert "FieldNameNotFound" in world.jobs("up")["W1"].error


@pytest.mark.parametrize(
    ("cause", "words"),
    [
        (lambda lark: vars(lark).update(app_secret="another"), "`app_id` and `app_secret`"),
        (lambda lark: vars(lark).update(has_permission=False), "Permission denied"),
        (lambda lark: vars(lark.per_month).update(calls=0), "spent its quota"),
    ],
)
def test_a_refused_caller_is_named_and_uses_no_attempt(world, lark, table, caplog, cause, words):
    add_orders(world, 1)
    cause(lark)
    world.strategy("up", writing(number="单号"))
    summary = world.run("up")
    job = world.jobs("up")["W0"]
    assert words in job.error
    assert job.attempts == 0
    for secret in (FakeFeishu.app_secret, "t-feishu-token-"):
        assert secret not in f"{summary} {job} {caplog.text}"


@pytest.mark.parametrize(
    ("strategy", "words"),
    [
        (reading(table_id="tbl1&view=2"), "not an id"),
        (reading(request={"view_id": "vew1"}), "ignores the view"),
        (writing(number="编号"), "no column 编号"),
        (writing(idempotent=True), "added again"),
        (writing(concurrency=4), "one call at a time"),
    ],
)
def test_check_names_a_setting_that_cannot_work(world, lark, strategy, words):
    assert words in problems_of(world, strategy)

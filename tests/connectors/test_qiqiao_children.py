"""Sub-forms are read in bulk, and no parent is ever stored with an incomplete list of rows."""

import pytest

from syncline.base.exactjson import get_path
from tests.support import strategies
from tests.support.forms import DAY

LINES = {"明细": {"form": "lines", "key": "所属"}}


def add_parents(world, count, age=0):
    parents, lines = world.qiqiao.form("customers"), world.qiqiao.form("lines")
    ids = []
    for n in range(count):
        at = world.clock.now() - age * (1 - n / count)
        ids.append(parents.add({"name": f"门店{n}"}, at=at))
        for quantity in (1, 2):
            lines.add({"所属": ids[-1], "数量": quantity, "标签": ["急"]}, at=at)
    return ids


def assert_mirrored_whole(world, name="customers"):
    expected = {parent: [] for parent in world.qiqiao.form("customers").records}
    for line in world.qiqiao.form("lines").variables().values():
        expected[line["所属"]].append(line)
    lines = {key: get_path(data, "variables.明细") for key, data in world.mirror(name).items()}
    assert {key: [row["variables"] for row in rows] for key, rows in lines.items()} == expected


def on_list(form, page):
    return lambda request: request.segments[-1] == form and request.query.get("page") == str(page)


def once(world, when, action):
    pending = [action]
    world.qiqiao.before_request = lambda request: pending and when(request) and pending.pop()()


@pytest.fixture(autouse=True)
def strategy(world):
    world.strategy("customers", strategies.customers(children=LINES, page_size=20))
    world.qiqiao.switches.page_cap = 20


@pytest.mark.parametrize("age", [0, 9 * DAY])
def test_calls_follow_the_pages_and_not_the_parents(world, age):
    world.strategy("customers", strategies.customers(children=LINES))
    world.qiqiao.switches.page_cap = 100
    add_parents(world, 500, age)
    for stage in ("pull", "reconcile"):
        before = len(world.qiqiao.calls)
        summary = world.stage(stage, "customers")
        assert summary.outcome == "done", summary.message
        assert len(world.qiqiao.calls) - before <= 30
    assert summary.metrics["updated"] == 0
    assert_mirrored_whole(world)


@pytest.mark.parametrize(
    "switches",
    [{"query_style": ("list", "query")}, {"shuffle_ties": True}, {"refuse_large_pages": True}],
)
def test_every_kind_of_install_gives_the_rows_of_the_sub_form_call(world, switches):
    for name, value in switches.items():
        setattr(world.qiqiao.switches, name, value)
    add_parents(world, 21, DAY)
    assert world.stage("pull", "customers").outcome == "done"
    assert_mirrored_whole(world)


@pytest.mark.parametrize(
    "body", [{"code": 7, "msg": "没有权限"}, {"code": 0, "data": {"list": [], "total": 0}}]
)
def test_a_sub_form_that_cannot_be_listed_is_read_for_each_parent(world, body):
    add_parents(world, 21, DAY)
    world.qiqiao.fail(when=on_list("lines", 1), body=body, times=None)
    assert world.stage("pull", "customers").outcome == "done"
    assert_mirrored_whole(world)


def test_a_row_deleted_while_the_sub_form_is_listed_hides_no_other(world):
    ids = add_parents(world, 30, DAY)
    lines = world.qiqiao.form("lines")

    def replace_newest():
        lines.delete(list(lines.records)[-1])
        lines.delete(list(lines.records)[-1])
        lines.add({"所属": ids[-1], "数量": 3})

    once(world, on_list("lines", 2), replace_newest)
    world.stage("pull", "customers")
    assert_mirrored_whole(world)


@pytest.mark.parametrize("change", ["add", "edit", "delete"])
def test_parents_saved_after_the_listing_get_their_new_rows(world, change):
    ids = add_parents(world, 30, DAY)
    source = strategies.customers(children=LINES, page_size=20)
    del source["source"]["request"]["endTime"]
    world.strategy("customers", source)
    lines = world.qiqiao.form("lines")

    def save_three_parents():
        for parent in ids[22:25]:
            line = next(k for k, fields in lines.variables().items() if fields["所属"] == parent)
            world.qiqiao.form("customers").edit(parent, {"saved": True})
            if change == "add":
                lines.add({"所属": parent, "数量": 3})
            elif change == "edit":
                lines.edit(line, {"数量": 9})
            else:
                lines.delete(line)

    once(world, on_list("customers", 2), save_three_parents)
    world.stage("pull", "customers")
    assert_mirrored_whole(world)

"""The Feishu fake and connector against the vendor's Python SDK."""

import pytest

from syncline_tools.fakes.feishu import FakeFeishu
from tests.connectors.test_feishu import add_orders, reading, writing
from tests.support.named_systems import add_system
from tests.support.wire import on_the_wire

TABLE = {"app_token": FakeFeishu.app_token, "table_id": "tblRows"}


@pytest.fixture
def lark(world):
    return add_system(world, "lark", FakeFeishu)


@pytest.fixture
def twin(world):
    """A second base, in which the SDK does what the connector does in the first."""
    with FakeFeishu(world.clock) as fake:
        yield fake


def table_calls(fake):
    return [on_the_wire(call, "authorization") for call in fake.calls_to(path="/bitable/")]


def test_the_login_and_a_paged_search_are_the_sdks(sdk, world, lark):
    names = [lark.table("tblRows").add({"单号": f"W{n}"}) for n in range(3)]
    world.strategy("rows", reading(page_size=2, start="2026-03-01"))
    assert world.stage("pull", "rows").exit_status == 0
    login, ours = lark.calls[0], table_calls(lark)
    lark.calls.clear()

    after = ours[0]["body"]["filter"]["conditions"][0]["value"][1]
    condition = {"field_name": "更新时间", "operator": "isGreater", "value": ["ExactDate", after]}
    body = {"automatic_fields": True, "filter": {"conjunction": "and", "conditions": [condition]}}
    first = sdk(lark, "search", TABLE | {"page_size": 2}, body)["data"]
    following = TABLE | {"page_size": 2, "page_token": first["page_token"]}
    last = sdk(lark, "search", following, body)["data"]
    assert [page["has_more"] for page in (first, last)] == [True, False]
    assert first["total"] == 3
    rows = {row["record_id"]: row for row in first["items"] + last["items"]}
    assert list(rows) == names
    for name, record in world.mirror("rows").items():
        assert record.keys() == rows[name].keys()
        assert record["last_modified_time"] == rows[name]["last_modified_time"]
    # The SDK sends its login without a Content-Type.
    assert on_the_wire(login) == on_the_wire(lark.calls[0]) | {"type": "application/json"}
    assert table_calls(lark) == ours[:2]


def test_each_write_and_the_search_by_number_are_the_sdks(sdk, world, lark, twin):
    table, other = lark.table("tblRows"), twin.table("tblRows")
    world.strategy("rows", writing(number="单号", on_delete={"api": "delete"}))
    orders = add_orders(world, 3)
    world.run("rows")
    for edited, count in (orders[:2], 7), (orders[2:], 8):
        world.clock.advance(60)
        for order in edited:
            world.shop.edit("orders", order, {"count": count})
        world.run("rows")
    world.shop.delete("orders", orders[0])
    world.stage("reconcile", "rows", force=True)
    world.run("rows")
    ours = table_calls(lark)

    methods = set()
    for call in ours:
        verb, last = call["call"].split()[0], call["call"].rpartition("/")[2]
        method = {"PUT": "update", "DELETE": "delete"}.get(verb, last)
        parameters = TABLE | call["query"] | ({} if verb == "POST" else {"record_id": last})
        reply = sdk(twin, method, parameters, call["body"])
        assert reply["code"] == 0
        if method == "batch_create":
            assert [row["record_id"] for row in reply["data"]["records"]] == list(other.rows)
        methods.add(method)
    assert methods == {"search", "batch_create", "batch_update", "update", "delete"}
    assert table_calls(twin) == ours
    assert other.values() == table.values()


def test_the_sdk_reads_the_fakes_errors(sdk, lark):
    assert sdk(lark, "search", TABLE, {})["code"] == 1254041
    lark.table("tblRows")
    assert sdk(lark, "delete", TABLE | {"record_id": "none"})["code"] == 1254043
    lark.has_permission = False
    assert sdk(lark, "delete", TABLE | {"record_id": "none"})["code"] == 1254302

from decimal import Decimal

import pytest

from syncline.base import exactjson
from syncline.base.limits import NOTES_BYTES, RECORD_BYTES
from syncline.handlers import api_pages
from syncline_tools.aws import operation_of
from syncline_tools.stack.template import Template
from syncline_tools.starter import template_path


def ids(pages):
    return sorted(record["id"] for page in pages for record in page)


def test_a_record_comes_back_exactly_with_its_notes(client, world):
    data = {"大": 9007199254740993, "额": Decimal("12345678901234567.89"), "半": "\ud83d"}
    client.store({"1": data}, number="晨星")
    world.store.mirror("customers").add_notes("1", {"resultId": "77"})
    status, body = client.get("records/{id}", record="1")
    assert status == 200
    shown = {"id": "1", "deleted": False, "number": "晨星", "notes": {"resultId": "77"}}
    assert body == shown | {"data": data}
    assert client.pages() == [[body]]


@pytest.mark.parametrize("text", ["单/2026/01", "a%2Fb", "a+b c", "a?b#c", "..", "1,2"])
def test_ids_and_numbers_are_taken_as_the_gateway_gives_them(client, world, text):
    world.strategy("客户", (world.config / "strategies/customers.yaml").read_text("utf-8"))
    client.store({text: {"n": 1}}, number=text, strategy="客户")
    client.store({"a/b": {"n": 2}, "a": {"n": 3}}, number="a/b", strategy="客户")
    assert client.get("records/{id}", "客户", record=text)[1]["data"] == {"n": 1}
    assert ids(client.pages(strategy="客户", id=text)) == [text]
    assert ids(client.pages(strategy="客户", number=text)) == [text]


def test_a_deleted_record_shows_nothing_of_what_it_held(client, world):
    client.store({"1": {"客户名称": "晨星"}}, number="晨星", deleted=True)
    world.store.mirror("customers").add_notes("1", {"resultId": "77"})
    assert client.get("records/{id}", record="1") == (200, {"id": "1", "deleted": True})
    assert client.pages() == client.pages(number="晨星") == client.pages(id="1") == [[]]
    assert set(client.get("changes")[1]["changes"][0]) == {"id", "deleted", "cursor"}


@pytest.mark.parametrize("query", [{}, {"number": "同名"}])
def test_pages_are_full_and_give_each_live_record_once(client, query):
    client.store({f"gone{n}": {} for n in range(40)}, number="同名", deleted=True)
    client.store({f"{n:02}": {} for n in range(21)}, number="同名")
    pages = client.pages(limit=7, **query)
    assert [len(page) for page in pages] == [7, 7, 7]
    assert ids(pages) == [f"{n:02}" for n in range(21)]


def test_a_long_run_of_tombstones_ends_a_page_and_not_the_list(client, monkeypatch):
    monkeypatch.setattr(api_pages, "MAX_EXAMINED", 10)
    client.store({f"gone{n}": {} for n in range(40)}, deleted=True)
    client.store({"a": {}, "b": {}})
    pages = client.pages()
    assert (len(pages), ids(pages)) == (5, ["a", "b"])


def test_pages_end_at_their_size_in_bytes(client, world):
    client.store({f"{n:02}": {"text": "é" * 150_000} for n in range(10)})
    world.store.mirror("customers").add_notes("03", {"text": "n" * 60_000})
    pages, copy = client.pages(), {}
    assert ids(pages) == [f"{n:02}" for n in range(10)]
    assert [len(page) for page in pages] == [3, 3, 3, 1]
    client.follow(copy, most_pages=1)
    assert list(copy) == ["00", "01", "02"]


@pytest.mark.parametrize("letter", ['"', "😀"])
def test_the_largest_record_fits_a_reply_however_it_escapes(client, world, letter):
    width = len(exactjson.dumps(letter)) - 2
    data = {"t": letter * ((RECORD_BYTES - 8) // width)}
    notes = {"t": letter * ((NOTES_BYTES - 8) // width)}
    client.store({"big": data, "small": {}})
    world.store.mirror("customers").add_notes("big", notes)
    assert client.get("records/{id}", record="big")[1]["data"] == data
    assert ids(client.pages()) == ["big", "small"]
    client.follow(copy := {})
    assert copy == {"big": (data, notes), "small": ({}, {})}


@pytest.mark.parametrize(
    ("route", "asked", "status", "error"),
    [
        ("records", {"strategy": "customer"}, 404, "unknown_strategy"),
        ("changes", {"strategy": "../customers"}, 404, "unknown_strategy"),
        ("records/{id}", {"record": "9"}, 404, "unknown_record"),
        ("records/{id}", {"record": "长" * 2000}, 404, "unknown_record"),
        ("records", {"cursor": "页"}, 400, "bad_cursor"),
        ("records", {"cursor": "1-1"}, 400, "bad_cursor"),
        ("records", {"cursor": "zz", "number": "a"}, 400, "bad_cursor"),
        ("changes", {"cursor": "9-1"}, 400, "bad_cursor"),
        ("changes", {"cursor": "abc"}, 400, "bad_cursor"),
        *(("records", {"limit": n}, 400, "bad_limit") for n in (0, -1, 1001, "1.5", "五", "")),
        ("changes", {"limit": "9" * 5000}, 400, "bad_limit"),
        ("records", {"numbr": "a"}, 400, "bad_parameter"),
        ("records", {"number": ""}, 400, "bad_parameter"),
        ("records", {"number": "a", "id": "1"}, 400, "bad_parameter"),
    ],
)
def test_a_wrong_request_gets_a_clear_4xx(client, route, asked, status, error):
    client.store({"1": {}})
    answered, body = client.get(route, **asked)
    assert (answered, body["error"]) == (status, error)


@pytest.mark.parametrize("event", [None, [], {}, {"routeKey": "POST /strategies/{s}/records"}])
def test_a_malformed_event_names_the_routes(client, event):
    status, body = client.send(event)
    assert (status, body["error"]) == (404, "unknown_route")


@pytest.mark.parametrize("route", ["records", "records/{id}", "changes"])
def test_a_strategy_fed_by_a_mirror_is_no_way_into_that_mirror(client, world, route):
    world.strategy("members", "type: SYNC\nsource: {mirror: customers}")
    client.store({"1": {"phone": "1"}})
    status, body = client.get(route, "members", record="1")
    assert (status, body["error"]) == (404, "no_own_mirror")


def test_a_missing_table_is_not_the_callers_fault(client, world):
    world.store.aws.dynamodb.client.delete_table(TableName=world.store.names.mirror)
    status, body = client.get("records")
    assert (status, body["error"]) == (503, "unavailable")


def test_it_only_reads_and_only_the_mirror_table(client, world):
    client.store({"1": {}}, number="a")
    world.aws.calls.clear()
    client.pages(), client.pages(number="a"), client.follow({})
    client.get("records/{id}", record="1")
    assert {operation_of(call) for call in world.aws.calls} == {"GetItem", "BatchGetItem", "Query"}
    assert all(b"syncline-mirror" in call.content for call in world.aws.calls)


def test_the_description_has_the_routes_of_the_template(openapi):
    events = Template(template_path(), "s", {}).resources["ApiFunction"]["Properties"]["Events"]
    paths = {event["Properties"]["Path"].replace("+}", "}") for event in events.values()}
    assert paths == set(openapi["paths"])


def test_the_strategy_is_the_one_that_the_gateway_authorised(client):
    client.store({"1": {}})
    event = {
        "routeKey": "GET /strategies/{strategy}/records",
        "rawPath": "/strategies/customers/records",
        "pathParameters": {"strategy": "public"},
    }
    status, body = client.send(event)
    assert (status, body["error"]) == (404, "unknown_strategy")

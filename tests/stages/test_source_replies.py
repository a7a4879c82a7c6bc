"""The replies and kinds of paging that REST APIs really have."""

import pytest

from syncline.base import exactjson
from syncline.base.errors import ConfigError
from syncline_tools.fakes.server import Response
from tests.support.operating import ask
from tests.support.scripted_api import WINDOW, ScriptedApi, in_window, page_of

DAY = 86400
PAGES = {"page": "page", "size": "size", "first": 1}


@pytest.fixture
def api(world):
    return ScriptedApi(world)


def timed_rows(api, count, apart=100):
    return [{"id": n, "at": api.ago(DAY + apart * (count - n))} for n in range(count)]


@pytest.mark.parametrize(
    ("reply", "total"),
    [
        ({"code": 0, "data": {"list": None}}, None),
        ({"code": 0, "msg": "操作成功", "data": None}, "data.total"),
        ({"data": {"total": 0}}, "data.total"),
        ({"data": {"total": "0"}}, None),
        (Response(204), "header:X-Total-Count"),
        (None, None),
    ],
)
def test_nothing_new_is_an_empty_list(api, reply, total):
    api.routes["items"] = lambda _: reply
    api.mirror(records="data.list", paging=PAGES | {"total": total})
    assert api.read() == {}


@pytest.mark.parametrize(
    "reply",
    [
        {"code": 500, "data": None},
        {"success": False, "data": {"list": None}},
        {"error": "denied", "data": {"total": 0}},
        {"message": "系统繁忙", "data": None},
        {"data": {"total": 0, "rows": [{"id": 1}]}},
        {"data": {"total": 3}},
        {},
        Response(200),
    ],
)
def test_an_error_is_not_an_empty_list(api, reply):
    api.routes["items"] = lambda _: reply
    api.mirror(records="data.list")
    assert api.run().outcome == "failed"


@pytest.mark.parametrize(
    ("records", "reply"),
    [
        (None, {"id": 1, "name": "一"}),
        ("data", {"data": {"id": 1, "name": "一"}}),
        ("groups.*.rows", {"groups": [{"rows": None}, {"rows": [{"id": 1, "name": "一"}]}]}),
        ("edges[*].node", {"edges": [{"node": {"id": 1, "name": "一"}}]}),
        ("*", {"a": {"id": 1, "name": "一"}}),
        (
            None,
            Response(
                200,
                '[{"id": 1, "name": "一"}]'.encode("gbk"),
                {"content-type": "application/json; charset=GBK"},
            ),
        ),
        (
            None,
            Response(
                200,
                '[{"id": 1, "name": "一"}]'.encode(),
                {"content-type": "application/json; charset=GBK"},
            ),
        ),
    ],
)
def test_rows_are_found_in_other_shapes(api, records, reply):
    api.routes["items"] = lambda _: reply
    api.mirror(records=records)
    assert api.read() == {"1": {"id": 1, "name": "一"}}


def test_a_wildcard_path_that_no_item_has_is_an_error(api):
    api.routes["items"] = lambda _: {"groups": [{"rows": [{"id": 1}]}]}
    api.mirror(records="groups.*.row")
    assert "no list at groups.*.row" in api.run().message


@pytest.mark.parametrize("is_json", [True, False])
def test_a_hook_can_make_the_list_and_its_total(world, api, is_json):
    rows = timed_rows(api, 5)

    def items(request):
        text = b"=" + exactjson.dumps({"data": page_of(rows, request), "total": 5})
        return text.decode() if is_json else Response(200, text)

    api.routes["items"] = items
    body = "def run(self):\n    self.response = __import__('json').loads(self.response[1:])"
    world.hook("Unpack", "AfterSourceInvoke", body)
    paging = PAGES | {"total": "total"}
    api.mirror({"AfterSourceInvoke": ["Unpack"]}, records="data", paging=paging, page_size=2)
    assert len(api.read()) == 5
    assert ask(world, "probe", "items").rows[0]["total_matches"] is True


def test_the_parts_of_an_id_never_collide(world, api):
    parts = [("a|b", "c"), ("a", "b|c"), ("a%7Cb", "c"), ("a", ""), ("a", 1), ("a", None)]
    api.routes["items"] = lambda _: [{"sku": sku, "depot": depot} for sku, depot in parts]
    api.mirror(id=["sku", "depot"])
    assert set(api.read()) == {"a%7Cb|c", "a|b%7Cc", "a%257Cb|c", "a|", "a|1"}
    assert world.store.states.count_aside("items") == 1
    found = "{{ lookup('items', id=[record.sku, 'b|c']).depot }}"
    target = {"connection": "shop", "api": "POST /orders", "request": {"no": found}}
    target |= {"success": True, "receipt": "{{ response.data.id }}"}
    source = {"mirror": "items", "start": "2020-01-01"}
    world.strategy("copies", {"type": "SYNC", "source": source, "target": target})
    assert ask(world, "preview", "copies", id="a|1").rows[0]["request"] == {"no": "b|c"}
    api.mirror(id=["depot", "sku"])
    assert "rebind" in api.run().message


def test_paging_and_the_window_can_go_in_the_url_beside_a_body(world, api):
    rows = timed_rows(api, 5)

    def items(request):
        assert request.json == {"kind": "sale"}
        found = in_window(rows, request)
        return Response.of(page_of(found, request), headers={"x-total-count": str(len(found))})

    api.routes["items"] = items
    paging = PAGES | {"in": "query", "total": "header:X-Total-Count"}
    source = {"request": {"kind": "sale"}, "query": WINDOW, "modified": "at", "page_size": 2}
    api.mirror(api="POST /items", paging=paging, **source)
    assert len(api.read()) == 5
    api.read()
    assert len(api.calls) == 1
    assert ask(world, "preview", "items").rows[0]["request"]["url_query"]["page"] == 1


def test_has_more_ends_the_list_and_an_empty_page_does_not(api):
    pages = [[{"id": 1}], [], [{"id": 2}]]

    def items(request):
        at = int(request.query.get("token", request.query.get("page", 1))) - 1
        return {"data": pages[at], "more": at < 2, "token": at + 2}

    api.routes["items"] = items
    api.mirror(records="data", paging={"cursor": "token", "next": "token", "has_more": "more"})
    assert sorted(api.read()) == ["1", "2"]
    pages[2].append({"id": 3})
    api.mirror(records="data", paging=PAGES | {"has_more": "more"})
    assert len(api.read()) == 3
    api.mirror(records="data", paging={"cursor": "token", "next": "tokn", "has_more": "more"})
    assert "the list goes on" in api.run().message


@pytest.mark.parametrize("inclusive", [False, True])
def test_pages_can_follow_the_last_key(api, inclusive):
    rows = [{"_id": f"k{n}"} for n in range(7)]

    def items(request):
        key = request.query.get("data_id", "")
        return [row for row in rows if row["_id"] > key or (inclusive and row["_id"] == key)][:3]

    api.routes["items"] = items
    api.mirror(id="_id", paging={"after": "data_id", "from": "_id", "size": "limit"})
    assert len(api.read()) == 7


@pytest.mark.parametrize("count", [0, 5, 6])
@pytest.mark.parametrize("past_end", ["repeat", "refuse"])
def test_a_cursor_may_stay_set_once_the_total_is_reached(api, count, past_end):
    rows = [{"id": n} for n in range(count)]

    def items(request):
        at = int(request.query.get("cursor", 0))
        if at and at >= count:
            if past_end == "refuse":
                return Response.of({"error": "bad cursor"}, 400)
            at -= 3
        return {"data": rows[at : at + 3], "total": count, "next": at + 3}

    api.routes["items"] = items
    paging = {"cursor": "cursor", "next": "next", "total": "total"}
    api.mirror(records="data", paging=paging, page_size=3)
    assert len(api.read()) == count


def test_a_mistyped_next_is_found_by_the_field_that_it_resembles(api):
    api.routes["items"] = lambda _: {"data": [{"id": 1}], "meta": {"scroll_id": "x"}}
    api.mirror(records="data", paging={"cursor": "scroll", "next": "meta.scrollid"})
    assert "scroll_id" in api.run().message


@pytest.mark.parametrize("count", [2, 3, 8, 9])
@pytest.mark.parametrize("status", [404, 400, 200])
def test_a_page_that_does_not_exist_ends_the_list(api, count, status):
    rows = [{"id": n} for n in range(count)]
    refusal = Response.of({"code": 7, "msg": "Invalid page."}, status)
    api.routes["items"] = lambda request: page_of(rows, request) or refusal
    api.mirror(paging=PAGES, page_size=4)
    assert len(api.read()) == count


@pytest.mark.parametrize("total", ["total", None])
@pytest.mark.parametrize("modified", ["at", None])
@pytest.mark.parametrize("status", [400, 500])
def test_a_window_is_cut_where_deep_pages_are_refused(api, total, modified, status):
    rows = timed_rows(api, 33, apart=DAY)

    def items(request):
        if int(request.query["page"]) * int(request.query["size"]) > 12:
            return Response.of({"error": "Result window is too large"}, status)
        found = in_window(rows, request)
        return {"data": page_of(found, request), "total": len(found)}

    api.routes["items"] = items
    source = {"records": "data", "paging": PAGES | {"total": total}, "page_size": 4}
    api.mirror(request=WINDOW, modified=modified, start=api.ago(40 * DAY), **source)
    assert len(api.read()) == 33
    api.mirror(**source)
    assert "no narrower window" in api.run().message


@pytest.mark.parametrize("words", ["Result limit exceeded", "最多查询前10000条"])
def test_a_refusal_of_deep_pages_may_come_inside_a_200_reply(api, words):
    rows = timed_rows(api, 9, apart=DAY)

    def items(request):
        if int(request.query["page"]) * int(request.query["size"]) > 8:
            return {"code": 7, "msg": words}
        found = in_window(rows, request)
        return {"data": page_of(found, request), "total": len(found)}

    api.routes["items"] = items
    source = {"records": "data", "paging": PAGES | {"total": "total"}, "page_size": 4}
    api.mirror(request=WINDOW, start=api.ago(20 * DAY), **source)
    assert len(api.read()) == 9


def test_windows_keep_to_the_limits_on_length_age_and_rows(api):
    rows = timed_rows(api, 40, apart=DAY // 4)

    def items(request):
        low, high = int(request.query["from"]), int(request.query["to"])
        assert high - low <= 7 * DAY
        assert low >= api.ago(30 * DAY)
        return in_window(rows, request)[:13]

    api.routes["items"] = items
    limits = {"max_window": "7d", "max_age": "30d", "max_rows": 13}
    api.mirror(request=WINDOW, start=api.ago(90 * DAY), **limits)
    assert "were not read" in api.run().message
    assert len(api.read()) == 40
    assert len(api.calls) == 1
    del rows[0]
    api.mirror(request=WINDOW, modified="at", **limits)
    assert len(api.read("reconcile")) == 39


@pytest.mark.parametrize("paging", ["none", PAGES, PAGES | {"total": "total"}])
@pytest.mark.parametrize("cap", [20, 99])
def test_a_cap_on_the_newest_rows_of_a_window_with_no_end_is_reported(world, api, paging, cap):
    rows = timed_rows(api, 3)

    def items(request):
        found = in_window(rows, request)[::-1][:cap]
        return {"data": found if paging == "none" else page_of(found, request), "total": len(found)}

    api.routes["items"] = items
    request = {"from": WINDOW["from"]}
    api.mirror(records="data", request=request, modified="at", paging=paging, page_size=8)
    api.read()
    world.clock.advance(3600)
    rows += [{"id": 10 + n, "at": api.ago(900 - 9 * n)} for n in range(25 if cap == 20 else 20)]
    if cap == 20:
        assert "no more than 20 rows" in api.run().message
    else:
        assert len(api.read()) == 23


@pytest.mark.parametrize("inclusive", [False, True])
def test_a_pull_continues_from_the_saved_row_version(world, api, inclusive):
    rows = [{"id": n, "ts": 10 + n // 2 * 2, "at": api.ago(DAY)} for n in range(11)]

    def items(request):
        least = int(request.query["start_ts"]) + (not inclusive)
        return sorted((row for row in rows if row["ts"] >= least), key=lambda row: row["ts"])[:5]

    api.routes["items"] = items
    paging = {"version": "start_ts", "from": "ts", "first": 1, "size": "size"}
    api.mirror(paging=paging, page_size=5, modified="at")
    assert len(api.read()) == 11
    api.read()
    assert len(api.calls) == 1
    rows[0] |= {"ts": 40, "at": api.ago(0)}
    assert api.read()["0"]["ts"] == 40
    rows[1] |= {"ts": 30, "at": api.ago(5)}  # It is committed after a higher version.
    assert api.read()["1"]["ts"] == 30
    del rows[2]
    assert len(api.read("reconcile")) == len(api.read("backfill")) == 10
    assert ask(world, "probe", "items").exit_status == 0
    rows += [{"id": 20 + n, "ts": 50, "at": api.ago(0)} for n in range(6)]
    assert "page_size" in api.run().message


def test_an_empty_list_without_permission_loses_and_deletes_nothing(world, api):
    rows, allowed = timed_rows(api, 3), [True]
    api.routes["items"] = lambda request: in_window(rows, request) if allowed else []
    api.mirror(request=WINDOW, modified="at", empty_when_denied=True)
    api.read()
    allowed.clear()
    rows.append({"id": 9, "at": api.ago(0)})
    world.clock.advance(3600)
    api.read()
    assert api.run("reconcile").outcome == "held"
    allowed.append(True)
    assert len(api.read()) == 4


@pytest.mark.parametrize(("every", "reconciles"), [("30d", [0, 1]), ("never", [0, 0])])
def test_a_source_can_make_the_default_reconcile_rare(world, api, every, reconciles):
    api.routes["items"] = lambda _: [{"id": 1}]
    api.mirror(reconcile_every=every)
    api.read()
    stages = [[run.stage for run in world.tick(days * DAY)] for days in (29, 2)]
    assert [ran.count("reconcile") for ran in stages] == reconciles


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ({"refresh_while": "{{ record.open }}"}, "Add detail"),
        ({"detail": {"api": "GET /one"}}, "same for every row"),
        ({"detail": {"api": "POST /one", "request": {"by": {"id": 1}}}}, "same for every row"),
        ({"max_window": "7d"}, "no window to limit"),
        ({"max_window": "7d", "request": WINDOW}, "first day to read"),
        ({"paging": {"after": "id"}}, "from goes with"),
        ({"paging": {"version": "ts", "from": "ts"}, "request": WINDOW}, "takes the place"),
        ({"children": {"notes": {"api": "GET /a/{id}"}}}, "children.notes.paging"),
    ],
)
def test_settings_that_cannot_work_are_named(world, api, source, words):
    api.mirror(**source)
    with pytest.raises(ConfigError, match=words):
        world.runtime()

import pytest

from syncline.base import exactjson
from syncline.connectors.http.signing import Signer
from syncline.connectors.jushuitan.config import JushuitanConnection
from syncline.connectors.routes import Call
from syncline.testing.context import memory_context
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.jushuitan import FakeJushuitan
from tests.support.named_systems import add_system, problems_of, states
from tests.support.operating import ask

DAY = 86400
TO_SHOP = {
    "connection": "shop",
    "api": "POST /orders",
    "request": {"no": "{{ record.io_id }}"},
    "success": "{{ response.code == 0 }}",
    "receipt": "{{ response.data.id }}",
}


@pytest.fixture
def jst(world):
    return add_system(world, "jst", FakeJushuitan)


def reading(api="shipments", target=None, **source):
    source = {"connection": "jst", "api": api, "start": "2026-03-01"} | source
    kind = {"type": "SYNC", "target": target} if target else {"type": "QUERY_ONLY"}
    return kind | {"schedule": "*/5 * * * *", "source": source}


def uploading(**target):
    request = {
        "shop_id": FakeJushuitan.shop_id,
        "so_id": "{{ record.no }}",
        "shop_status": "{{ record.state }}",
    }
    source = {"connection": "shop", "api": "GET /orders", "records": "data", "paging": "none"}
    return {
        "type": "SYNC",
        "schedule": "*/5 * * * *",
        "source": source | {"number": "no", "start": "2026-03-01"},
        "target": {"connection": "jst", "api": "orders", "request": request} | target,
    }


def test_the_signatures_match_those_of_two_public_clients():
    spec = JushuitanConnection(
        type="jushuitan",
        base_url="http://127.0.0.1:9",
        app_key="demo-key",
        app_secret="demo-secret",
    )
    signer = Signer("jst", spec, memory_context(ManualClock(1709251200)))
    call = signer.apply(Call("POST", "/x", json={"name": "桌", "page_index": 1}), "demo-token")
    assert call.form["sign"] == "49a671a1d740e1466298647747ade641"
    login = Call("POST", "/x", json={"grant_type": "authorization_code", "code": "abc123"})
    signed = signer.apply_to_login(login, "form", signer.attempt_variables(), sign=True)
    assert signed.form["sign"] == "6394960f486b921a5f32f01563ba830a"


@pytest.mark.parametrize("api", ["orders", "/open/orders/out/simple/query"])
def test_a_row_that_changes_between_pages_moves_no_other_out_of_sight(world, jst, api):
    add = jst.order if api == "orders" else jst.ship
    rows = [add(at=world.clock.now() - 3600) for _ in range(7)]
    world.strategy("rows", reading(api, page_size=3))
    jst.before_request = lambda _: len(jst.calls) == 3 and jst.edit(rows[0], remark="改")
    assert world.stage("pull", "rows").outcome == "done"
    assert sorted(world.mirror("rows").values(), key=lambda row: row["o_id"]) == rows

    world.clock.advance(600)
    world.stage("pull", "rows")
    jst.calls.clear()
    world.stage("pull", "rows")
    (idle,) = jst.calls
    asked = {"start_ts": rows[0]["ts"] - 1, "page_index": 1, "page_size": 3, "is_get_total": False}
    assert exactjson.loads(idle.form["biz"]) == asked


def test_history_before_start_is_left_out_and_an_old_row_that_changes_waits(world, jst):
    long_ago = world.clock.now() - 30 * DAY
    _, touched, new = jst.ship(at=long_ago), jst.ship(at=long_ago), jst.ship()
    jst.edit(touched, remark="补")
    world.strategy("rows", reading(target=TO_SHOP))
    world.run("rows")
    assert states(world, "rows") == {str(touched["io_id"]): "blocked", str(new["io_id"]): "done"}


def test_a_cancelled_shipment_is_orphaned_and_its_replacement_waits(world, jst):
    first = jst.ship()
    jst.ship(status="Delete")
    world.strategy("rows", reading(target=TO_SHOP))
    world.run("rows")
    jst.edit(first, status="Cancelled")
    second = jst.ship(o_id=first["o_id"])
    world.run("rows")
    expected = {str(first["io_id"]): "orphaned", str(second["io_id"]): "blocked"}
    assert states(world, "rows") == expected
    assert len(world.shop.documents()) == 1


@pytest.mark.parametrize("api", ["orders", "shipments"])
def test_a_reconcile_keeps_archived_rows_and_deletes_only_what_is_nowhere(world, jst, api):
    rows = [(jst.order if api == "orders" else jst.ship)() for _ in range(24)]
    world.strategy("rows", reading(api))
    world.stage("pull", "rows")
    for row in rows[1:-1]:
        jst.archive(row)
    jst.delete(rows[0])

    jst.fail(when=lambda call: '"archive":true' in call.form.get("biz", ""), body={}, times=None)
    world.stage("reconcile", "rows")
    assert len(world.mirror("rows")) == 24
    jst.heal()
    jst.calls.clear()
    assert world.stage("reconcile", "rows").outcome == "done"
    assert list(world.mirror("rows", deleted=True).values()) == [rows[0]]
    assert len(jst.calls) <= 6


def test_probe_names_archived_rows_that_a_first_load_would_miss(world, jst):
    jst.archive(jst.ship())
    jst.ship()
    world.strategy("rows", reading())
    assert "archived rows from after `start`" in ask(world, "probe", "rows").message


def test_another_list_is_read_in_windows_of_a_week(world, jst):
    window = {
        "modified_begin": "{{ LAST_SYNC_TIME|datetime }}",
        "modified_end": "{{ CURRENT_TIME|datetime }}",
    }
    row = {"io_id": 5, "modified": "2026-02-21 09:00:00"}
    jst.fail(path="/inout/", body={"code": 0, "data": {"datas": [row], "data_count": 1}})
    jst.fail(path="/inout/", body={"code": 0, "data": {"datas": None, "data_count": 0}}, times=None)
    source = {"id": "io_id", "request": window, "start": "2026-02-20"}
    world.parallel = False
    world.strategy("rows", reading("/open/other/inout/query", **source))
    assert world.stage("pull", "rows").outcome == "done"
    assert world.mirror("rows") == {"5": row}
    first = exactjson.loads(jst.calls_to(path="/inout/")[0].form["biz"])
    assert first["modified_end"] == "2026-02-27 00:00:00"


def test_times_are_beijing_time_in_any_strategy(world, jst):
    jst.ship(at=(made := world.clock.now() - 60))
    world.strategy("rows", reading() | {"timezone": "UTC"})
    world.stage("pull", "rows")
    (record,) = world.store.mirror("rows").walk()
    assert record.head.created == made


def test_orders_go_in_batches_and_a_bad_one_or_a_lost_reply_harms_no_other(world, jst):
    for n in range(4):
        world.shop.add("orders", {"no": f"W{n}", "state": "WAIT_BUYER_PAY" if n == 2 else "PAID"})
    world.strategy("up", uploading())
    jst.fail(path="upload", drop=True, after=True)
    world.run("up")
    world.clock.advance(300)
    world.stage("deliver", "up")
    assert len(exactjson.loads(jst.calls_to(path="upload")[0].form["biz"])) == 4
    jobs = world.jobs("up")
    assert "待支付不下载" in jobs.pop("W2").error
    receipts = {row["so_id"]: str(row["o_id"]) for row in jst.orders}
    assert {name: job.receipt for name, job in jobs.items()} == receipts
    assert len(jst.orders) == 3


@pytest.mark.parametrize(
    ("settings", "reply", "words"),
    [
        ({"app_secret": "a-wrong-secret-1"}, None, "refused the signature"),
        ({}, {"code": 110, "msg": "IP不在白名单"}, "refused the login"),
        ({}, {"code": 200, "msg": "调用频次超过限制!"}, "throttling"),
    ],
)
def test_a_refused_caller_is_named_and_uses_no_attempt(world, jst, caplog, settings, reply, words):
    world.connect("jst", **settings)
    if reply:
        jst.fail(path="upload", body=reply, times=None)
    world.shop.add("orders", {"no": "W1", "state": "PAID"})
    world.strategy("up", uploading())
    summary = world.run("up")
    job = world.jobs("up")["W1"]
    assert words in job.error
    assert words == "throttling" or "`app_key` and `app_secret`" in job.error
    assert job.attempts == 0
    for secret in ("a-wrong-secret-1", jst.app_secret, "jushuitan-token-"):
        assert secret not in f"{summary} {job} {caplog.text}"


@pytest.mark.parametrize(
    ("strategy", "words"),
    [
        (reading("shipment"), "shipments"),
        (reading(page_size=100), "at most 50"),
        (reading(id="so_id"), "always io_id"),
        (uploading(batch={"size": 51}), "up to 50"),
        (uploading(request={"so_id": "1"}), "Add shop_id"),
    ],
)
def test_check_names_a_setting_that_the_api_would_refuse(world, jst, strategy, words):
    assert words in problems_of(world, strategy)


def test_a_first_load_reports_archived_rows_from_any_week_after_start(world, jst):
    jst.archive(jst.ship())
    jst.ship()
    world.strategy("rows", reading(start="2026-02-10"))
    result = world.stage("pull", "rows")
    assert result.exit_status == 1
    assert "archived rows from after `start`" in str(result)
    assert len(world.mirror("rows")) == 1
    assert world.stage("pull", "rows").exit_status == 0


def test_with_if_exists_an_upload_leaves_an_order_of_someone_else_alone(world, jst):
    theirs = jst.order(so_id="W1", shop_status="THEIRS")
    jst.order(so_id="W2", shop_id=10002)
    for number in "W1", "W2":
        world.shop.add("orders", {"no": number, "state": "PAID"})
    world.strategy("up", uploading(if_exists="fail", retry={"attempts": 1}))
    world.run("up")
    assert theirs["shop_status"] == "THEIRS"
    assert states(world, "up") == {"W1": "failed", "W2": "done"}


def test_an_edited_so_id_makes_no_second_order(world, jst):
    order = world.shop.add("orders", {"no": "W1", "state": "PAID"})
    world.strategy("up", uploading(retry={"attempts": 1}))
    world.run("up")
    world.shop.edit("orders", order, {"state": "SENT"})
    world.run("up")
    world.shop.edit("orders", order, {"no": "W9"})
    world.run("up")
    assert [(row["so_id"], row["shop_status"]) for row in jst.orders] == [("W1", "SENT")]
    (job,) = world.jobs("up").values()
    assert job.state == "failed"
    assert "so_id has changed" in job.error
    ask(world, "resend", "up", ids=[job.id])
    world.run("up")
    assert [row["so_id"] for row in jst.orders] == ["W1", "W9"]

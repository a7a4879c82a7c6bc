"""Several documents in one call, to the shop."""

import pytest

from syncline.base.errors import ConfigError
from tests.support import strategies
from tests.support.operating import add_orders
from tests.support.shop_orders import held, steps_of

BATCH = {"size": 8, "into": "items", "results": "data", "match": "no"}
FIND_MANY = {
    "api": "GET /orders",
    "request": {"nos": "{{ numbers|join(',') }}"},
    "results": "data",
    "match": "no",
    "receipt": "{{ response.id }}",
}
ITEM = {"id": "{{ receipt }}", "no": "{{ request.no }}", "total": "{{ request.total }}"}
SETTLE = 130


def in_batches(world, batch=None, hooks=None, **target):
    world.parallel = False
    world.shop.required = {"total"}
    target = {
        "api": "POST /orders/batch",
        "batch": BATCH | (batch or {}),
        "success": "{{ response.ok }}",
        "receipt": "{{ response.id }}",
        "retry": {"attempts": 1},
    } | target
    world.strategy("orders", strategies.orders(hooks, **target))


def with_bad_order(world, count=4, bad=2):
    ids = add_orders(world, count)
    world.qiqiao.form("orders").edit(ids[bad], {"total": ""})
    return ids


def sizes(world, method="POST"):
    return [len(call.json["items"]) for call in world.shop.calls_to(method, "/batch")]


def states(world):
    return [job.state for _, job in sorted(world.jobs("orders").items())]


def assert_delivered(world, numbers):
    """The shop has each of these orders once, and its job has that document's id."""
    assert held(world) == [(f"SO-{n}", n) for n in numbers]
    done = {no: job.receipt for no, job in world.jobs("orders").items() if job.state == "done"}
    assert done == {document["no"]: document["id"] for document in world.shop.documents()}


def test_each_item_has_its_own_receipt_error_hooks_and_history(world):
    in_batches(world, {"size": 3}, {"AfterTargetInvoke": ["ReceiptWriteBack"]})
    ids = with_bad_order(world)
    world.run("orders")
    assert sizes(world) == [3, 1]
    assert_delivered(world, [0, 1, 3])
    jobs = world.jobs("orders")
    assert jobs["SO-2"].state == "failed"
    assert jobs["SO-2"].error.startswith("total不能为空")
    assert world.store.mirror("orders").notes(ids)[ids[1]] == {"resultId": jobs["SO-1"].receipt}
    assert steps_of(world, ids[0])[:2] == ["find", "create"]


@pytest.mark.parametrize(
    ("saves", "target"),
    [("nothing", {"find": None}), ("nothing", {}), ("the items before it", {})],
)
def test_halving_finds_the_bad_item_and_doubles_none(world, saves, target):
    in_batches(world, **target)
    world.shop.switches.bad_batch_saves = saves
    with_bad_order(world, 5)
    world.run("orders")
    assert_delivered(world, [0, 1, 3, 4])
    assert world.jobs("orders")["SO-2"].error == "total不能为空 (code 1001)"


def test_halving_gives_find_a_moment_to_show_what_was_saved(world):
    in_batches(world)
    world.shop.switches.bad_batch_saves = "the items before it"
    with_bad_order(world)
    world.shop.fail("GET", times=None, until=world.clock.now() + 6, body={"code": 0, "data": []})
    world.run("orders")
    assert_delivered(world, [0, 1, 3])


def test_a_refused_batch_that_may_be_half_saved_waits_for_a_person_without_find(world):
    in_batches(world, {"atomic": False}, find=None)
    world.shop.switches.bad_batch_saves = "the items before it"
    with_bad_order(world)
    world.run("orders")
    assert sizes(world) == [4]
    assert states(world) == ["unknown"] * 4


@pytest.mark.parametrize(
    ("status", "reply", "is_halved"),
    [
        (400, {"error": "Item 2 is bad.", "created": 1}, False),
        (200, {"code": 1, "result": {"successCount": "1"}}, False),
        (422, {"error": "Item 2 is bad.", "saved_ids": ["R0"]}, False),
        (200, {"code": 1, "msg": "部分导入成功"}, False),
        (200, {"code": 1, "data": [{"no": "SO-1", "ok": False}]}, False),
        (500, {"error": "Item 2 is bad."}, False),
        (400, {"error": "Item 2 is bad.", "created": 0, "ids": [], "success": False}, True),
        (400, {"error": "Item 2 is bad.", "created": 1772416800}, True),
        (400, {"data": [{"no": "SO-1", "ok": False}]}, True),
    ],
)
def test_without_find_a_refusal_that_shows_saved_items_is_not_halved(
    world, status, reply, is_halved
):
    in_batches(world, find=None)
    add_orders(world, 2)
    world.shop.fail("POST", status=status, body=reply, after=not is_halved)
    world.run("orders")
    assert held(world) == [("SO-0", 0), ("SO-1", 1)]
    assert states(world) == ["done" if is_halved else "unknown"] * 2


def test_an_item_that_a_slow_find_let_halving_double_is_reported(world):
    in_batches(world)
    world.shop.switches.bad_batch_saves = "the items before it"
    with_bad_order(world, 2, bad=1)
    world.shop.fail("GET", times=None, body={"code": 0, "data": []})
    world.run("orders")
    world.shop.heal()
    world.stage("deliver", "orders")
    assert "is in the target twice" in world.jobs("orders")["SO-0"].error


@pytest.mark.parametrize("status", [401, 503])
def test_an_outage_is_not_halved_and_uses_no_attempt(world, status):
    in_batches(world)
    add_orders(world, 3)
    world.shop.fail("POST", status=status)
    world.run("orders")
    assert states(world) == ["retry"] * 3
    world.clock.advance(SETTLE)
    world.stage("deliver", "orders")
    assert sizes(world) == [3, 3]
    assert_delivered(world, range(3))


def test_throttling_in_the_middle_of_halving_loses_nothing(world):
    in_batches(world, find=None)
    world.shop.switches.bad_batch_saves = "nothing"
    with_bad_order(world)
    world.shop.fail("POST", nth=3, status=429)
    world.run("orders")
    assert_delivered(world, [0, 1, 3])


def test_an_item_that_crashes_the_target_ends_up_alone(world):
    in_batches(world, settle=0)
    add_orders(world, 4)
    world.shop.fail("POST", when=lambda call: b"SO-2" in call.content, times=None, status=500)
    world.run("orders")
    assert states(world) == ["done", "done", "failed", "done"]
    assert_delivered(world, [0, 1, 3])


def test_one_question_settles_each_item_after_a_lost_reply(world):
    in_batches(world, {"find": FIND_MANY})
    with_bad_order(world)
    world.shop.page_cap = 2
    world.shop.fail("POST", drop=True, after=True)
    world.run("orders")
    assert_delivered(world, [0, 1, 3])
    asked = [len(call.query["nos"].split(",")) for call in world.shop.calls_to("GET")]
    assert asked == [4, 4, 2, 1]  # before the send, and then until no page has more
    world.clock.advance(SETTLE)
    world.stage("deliver", "orders")
    assert sizes(world) == [4, 1]
    assert states(world) == ["done", "done", "failed", "done"]


def result(number):
    return {"no": f"SO-{number}", "ok": True, "id": f"R{number}"}


@pytest.mark.parametrize(
    "reply",
    [
        {"code": 0, "data": [result(0)]},
        {"code": 0, "data": [result(0), result(0)]},
        {"code": 0, "data": [result(0), result(9)]},
        {"code": 1, "data": [result(0)]},
        {"code": 1, "elsewhere": [result(0), result(1)]},
        {"code": 0},
    ],
)
def test_results_that_cannot_be_matched_mark_no_item_done(world, reply):
    in_batches(world, find=None)
    add_orders(world, 2)
    world.shop.fail("POST", body=reply, after=True)
    world.run("orders")
    assert sizes(world) == [2]
    assert states(world) == ["unknown"] * 2
    assert "cannot be matched" in world.jobs("orders")["SO-0"].error


def test_the_items_can_be_the_body_and_the_results_the_reply(world):
    in_batches(world, dict.fromkeys(("into", "results", "match")), find=None)
    add_orders(world, 2)
    world.shop.fail("POST", body=[{"ok": True, "id": "A"}, {"ok": False, "msg": "no"}])
    world.run("orders")
    assert world.shop.calls[0].json == [{"no": "SO-0", "total": 0}, {"no": "SO-1", "total": 1}]
    assert world.jobs("orders")["SO-0"].receipt == "A"
    assert states(world) == ["done", "failed"]


def test_an_error_inside_the_reply_to_find_is_no_answer(world):
    in_batches(world)
    add_orders(world, 2)
    world.shop.fail("GET", times=None, body={"code": 500, "data": []})
    world.run("orders")
    assert sizes(world) == []


@pytest.mark.parametrize(
    ("update", "batches"),
    [({"api": "PUT /orders/batch", "request": ITEM}, [2]), ({"api": "PUT /orders/{receipt}"}, [])],
)
def test_edits_go_together_unless_the_call_names_one_document(world, update, batches):
    in_batches(world, update=update)
    ids = add_orders(world, 2)
    world.run("orders")
    for record_id in ids:
        world.qiqiao.form("orders").edit(record_id, {"total": 7})
    world.run("orders")
    assert sizes(world, "PUT") == batches
    assert held(world) == [("SO-0", 7), ("SO-1", 7)]
    assert states(world) == ["done"] * 2


@pytest.mark.parametrize(("reply_id", "state"), [("{id}", "done"), ("another", "retry")])
def test_an_edit_goes_alone_to_an_ordinary_path_and_the_document_is_a_success(
    world, reply_id, state
):
    in_batches(world, update={"api": "POST /edit", "request": ITEM}, retry={"attempts": 2})
    [record_id] = add_orders(world, 1)
    world.run("orders")
    receipt = world.jobs("orders")["SO-0"].receipt
    world.qiqiao.form("orders").edit(record_id, {"total": 7})
    world.shop.fail(path="/edit", body={"id": reply_id.format(id=receipt), "no": "SO-0"})
    world.run("orders")
    assert world.shop.calls_to(path="/edit")[0].json == {"id": receipt, "no": "SO-0", "total": 7}
    assert states(world) == [state]


@pytest.mark.parametrize(
    ("target", "expected"), [({}, ["done", "failed"]), ({"find": None}, ["done", "done"])]
)
def test_two_items_with_one_number_never_share_a_call(world, target, expected):
    in_batches(world, **target)
    for total in (1, 2):
        world.qiqiao.form("orders").add({"no": "SO-1", "total": total})
    world.run("orders")
    assert sizes(world) == [1] * expected.count("done")
    assert sorted(job.state for job in world.store.jobs("orders").walk()) == expected


def test_a_call_keeps_to_max_bytes_and_an_item_without_a_number_fails_alone(world):
    in_batches(world, {"max_bytes": 50}, find=None)
    ids = add_orders(world, 4)
    world.qiqiao.form("orders").edit(ids[3], {"no": ""})
    world.run("orders")
    assert sizes(world) == [2, 1]
    assert "has no value for no" in world.jobs("orders")[ids[3]].error


def test_slow_questions_leave_time_for_the_call(world):
    in_batches(world)
    add_orders(world, 8)
    world.stage("pull", "orders")
    world.stage("generate", "orders")
    world.shop.before_request = lambda _: world.clock.advance(10)
    world.stage("deliver", "orders", deadline=world.clock.now() + 80)
    assert set(states(world)) == {"done", "queued"}
    world.stage("deliver", "orders")
    assert_delivered(world, range(8))


def test_check_names_a_match_field_that_the_items_lack(world):
    in_batches(world, {"match": "code"})
    with pytest.raises(ConfigError, match="`request` has no field code"):
        world.runtime()

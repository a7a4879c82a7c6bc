from decimal import Decimal

import pytest

from syncline.commands.search import named_jobs
from syncline.stages import job_actions
from syncline.stages.generate.wiring import builder_for
from tests.support import strategies
from tests.support.forms import DAY

NUMBER = {"no": "{{ record.variables.no }}"}


def states(world, strategy="orders"):
    return {number: job.state for number, job in world.jobs(strategy).items()}


def writes(world):
    return [call.method for call in world.shop.calls if call.method != "GET"]


def resend(world, *ids, named=True):
    run = world.context("orders")
    return list(job_actions.resend(builder_for(run), ids, named=named))


@pytest.mark.parametrize("sent_as", ["prettyValue", "realValue"])
@pytest.mark.parametrize("written_as", ["prettyValue", "realValue"])
def test_labels_are_found_under_either_of_their_names(world, orders, sent_as, written_as):
    world.qiqiao.switches.display_key = sent_as
    when = "{{ record.LABELS.状态|default('') == '已确认' }}".replace("LABELS", written_as)
    world.strategy("orders", strategies.orders(when=when, request=NUMBER))
    confirmed = orders.add({"no": "SO-1"}, labels={"状态": "已确认"})
    orders.add({"no": "SO-2"}, labels={"状态": "草稿"})
    world.run("orders")
    assert states(world) == {"SO-1": "done", "SO-2": "skipped"}
    assert world.mirror("orders")[confirmed].keys() & {"prettyValue", "realValue"} == {sent_as}


def test_an_order_waits_for_its_customer_and_then_goes_by_itself(world, customers, orders):
    customer = "{{ lookup('customers', number=record.variables.customer).variables.code }}"
    world.strategy("orders", strategies.orders(request=NUMBER | {"customer": customer}))
    customers.add({"name": "晨光", "code": "C1"})
    orders.add({"no": "SO-1", "customer": "晨光"})
    orders.add({"no": "SO-2", "customer": "晚霞"})
    world.tick(0)
    assert states(world) == {"SO-1": "done", "SO-2": "blocked"}
    assert "晚霞" in world.jobs("orders")["SO-2"].error
    assert [summary.stage for summary in world.tick()] == ["pull"]

    customers.add({"name": "晚霞", "code": "C2"})
    world.tick(240)
    assert [document["customer"] for document in world.shop.documents()] == ["C1", "C2"]


def test_an_order_waits_for_its_warehouse_code(world, orders):
    warehouse = "{{ code('warehouses', record.variables.warehouse) }}"
    world.write("layers/config/codes/warehouses.csv", "from,to\n北京,001\n")
    world.strategy("orders", strategies.orders(request=NUMBER | {"warehouse": warehouse}))
    orders.add({"no": "SO-1", "warehouse": "上海"})
    world.tick(0)
    assert "上海" in world.jobs("orders")["SO-1"].error
    world.write("layers/config/codes/warehouses.csv", "from,to\n上海,00123\n")
    world.tick()
    assert world.shop.documents()[0]["warehouse"] == "00123"


@pytest.mark.parametrize("by", ["number='晨光'", "where={'variables.name': '晨光'}"])
def test_an_ambiguous_lookup_never_picks_one(world, customers, orders, by):
    customer = "{{ lookup('customers', " + by + ", default={'id': 0}).id }}"
    world.strategy("orders", strategies.orders(request=NUMBER | {"customer": customer}))
    first, second = customers.add({"name": "晨光"}), customers.add({"name": "晨光"})
    orders.add({"no": "SO-1"})
    world.tick(0)
    assert "ambiguous" in world.jobs("orders")["SO-1"].error
    customers.edit(first, {"name": "晨曦"})
    world.tick(240)
    assert world.shop.documents()[0]["customer"] == second


def test_a_body_waits_for_its_header(world, orders):
    header = "{{ delivered('orders', id=record.id) }}"
    body = strategies.orders(api="POST /bodies", request={"of": header}, find=None, update=None)
    body["target"]["requires"] = [header]
    world.strategy("bodies", body | {"source": {"mirror": "orders"}, "schedule": None})
    orders.add({"no": "SO-1", "total": 1})
    world.tick(0)
    assert states(world, "bodies") == {"SO-1": "blocked"}
    world.tick()
    assert world.shop.documents("bodies") == [{"id": "1002", "of": "1001"}]


def test_depends_on_holds_deliveries_until_that_mirror_is_loaded(world, customers, orders):
    world.strategy("orders", strategies.orders() | {"depends_on": ["customers"]})
    orders.add({"no": "SO-1", "total": 1})
    assert "customers" in world.run("orders").message
    assert world.shop.calls == []
    world.stage("pull", "customers")
    world.stage("deliver", "orders")
    assert states(world) == {"SO-1": "done"}


def test_a_refusal_is_retried_with_backoff_and_ends_in_the_targets_words(world, orders):
    world.strategy("orders", strategies.orders(retry={"attempts": 3, "backoff": 100}))
    world.shop.required = {"total"}
    bad = orders.add({"no": "SO-1", "total": ""})
    orders.add({"no": "SO-2", "total": 2})
    world.run("orders")
    attempts = []
    for _ in range(6):
        world.tick()
        attempts.append(world.jobs("orders")["SO-1"].attempts)
    assert attempts == [1, 2, 2, 2, 2, 3]
    assert states(world) == {"SO-1": "failed", "SO-2": "done"}
    assert "total不能为空" in world.jobs("orders")["SO-1"].error
    steps = [step["step"] for step in world.store.jobs("orders").history(bad)]
    assert steps == ["find", "create"] * 3


@pytest.mark.parametrize("status", [503, 500, 429, 401])
def test_a_target_that_is_down_for_a_day_fails_no_job(world, orders, status):
    world.strategy("orders", strategies.orders(retry={"attempts": 1}, concurrency=1))
    first = orders.add({"no": "SO-0", "total": 0})
    world.run("orders")
    orders.edit(first, {"total": 1})
    for n in range(1, 4):
        orders.add({"no": f"SO-{n}", "total": 1})
    world.shop.fail(status=status, times=None)
    for _ in range(3):
        world.tick(DAY / 3)
    assert set(states(world).values()) <= {"queued", "retry"}
    world.shop.heal()
    world.tick(900)
    assert [document["total"] for document in world.shop.documents()] == [1] * 4


def test_only_a_change_to_the_built_request_or_a_resend_sends_again(world, orders):
    order = orders.add({"no": "SO-1", "total": 1})
    world.run("orders")
    orders.edit(order, {"memo": "not mapped"})
    world.run("orders")
    assert resend(world, order, named=False) == []

    world.strategy("orders", strategies.orders(request=NUMBER | {"channel": "web"}))
    world.stage("reconcile", "orders")
    world.run("orders")
    assert writes(world) == ["POST"]
    resend(world, order, named=False)
    world.stage("deliver", "orders")
    assert world.shop.documents() == [{"id": "1001", "no": "SO-1", "channel": "web"}]


def test_a_flood_of_updates_is_held_while_new_documents_go(world, orders, monkeypatch):
    monkeypatch.setattr("syncline.domain.guards.MASS_UPDATE_FLOOR", 3)
    monkeypatch.setattr("syncline.stages.deliver.update_guard.MASS_UPDATE_FLOOR", 3)
    ids = [orders.add({"no": f"SO-{n}", "total": 1}) for n in range(5)]
    world.run("orders")
    for order in ids[:4]:
        orders.edit(order, {"total": 2})
    orders.add({"no": "SO-new", "total": 1})
    summary = world.run("orders")
    assert (summary.outcome, writes(world)) == ("held", ["POST"] * 6)
    assert world.stage("deliver", "orders", force=True).outcome == "done"
    assert writes(world).count("PUT") == 4


@pytest.mark.parametrize(
    ("away", "back"), [({"ok": False}, {"ok": True}), ({"no": "X"}, {"no": "A"})]
)
def test_a_delivered_record_that_goes_astray_is_orphaned_and_resumes(world, orders, away, back):
    world.strategy("orders", strategies.orders(when="{{ record.variables.ok }}"))
    order = orders.add({"no": "A", "total": 1, "ok": True})
    world.run("orders")
    orders.edit(order, away)
    assert world.run("orders").exit_status == 0
    assert list(states(world).values()) == ["orphaned"]
    orders.edit(order, back | {"total": 2})
    world.run("orders")
    assert world.shop.documents() == [{"id": "1001", "no": "A", "total": 2}]


def test_resend_carries_a_new_number_to_the_same_document(world, orders):
    order = orders.add({"no": "A", "total": 1})
    world.run("orders")
    orders.edit(order, {"no": "B"})
    world.run("orders")
    resend(world, order)
    world.stage("deliver", "orders")
    assert world.shop.documents() == [{"id": "1001", "no": "B", "total": 1}]
    assert states(world) == {"B": "done"}


@pytest.mark.parametrize("on_delete", [None, {"api": "DELETE /orders/{receipt}"}])
def test_a_deleted_record(world, orders, on_delete):
    world.strategy("orders", strategies.orders(on_delete=on_delete))
    sent = orders.add({"no": "sent", "total": 1})
    world.run("orders")
    unsent = orders.add({"no": "unsent", "total": 1})
    world.stage("pull", "orders")
    world.stage("generate", "orders")
    orders.delete(sent)
    orders.delete(unsent)
    world.stage("reconcile", "orders", force=True)
    world.run("orders")
    assert states(world) == {"sent": "done" if on_delete else "orphaned", "unsent": "skipped"}
    assert len(world.shop.documents()) == (on_delete is None)


def test_an_old_record_that_an_edit_brings_in_waits_for_a_person(world, orders):
    old = [orders.add({"no": no, "total": 1}, created=1_700_000_000) for no in "AB"]
    world.run("orders")
    assert "before `start`" in world.jobs("orders")["A"].error
    resend(world, old[0])
    run = world.context("orders")
    job_actions.skip(run, *named_jobs(run, old[1:]))
    orders.edit(old[1], {"total": 2})
    world.run("orders")
    assert states(world) == {"A": "done", "B": "skipped"}


def test_history_that_a_backfill_asks_for_is_delivered(world, orders):
    orders.add({"no": "A", "total": 1}, at=1_700_000_000)
    world.run("orders")
    assert states(world) == {}
    world.stage("backfill", "orders", start=1_600_000_000)
    world.run("orders")
    assert states(world) == {"A": "done"}


def test_numbers_reach_the_target_exactly(world, orders):
    request = {"total": "{{ record.variables.price * 3 }}", "long": "{{ record.variables.long }}"}
    world.strategy("orders", strategies.orders(request=NUMBER | request))
    orders.add({"no": "A", "price": Decimal("0.1"), "long": 1234567890123456789})
    world.run("orders")
    (post,) = world.shop.calls_to("POST")
    assert post.content == b'{"no":"A","total":0.3,"long":1234567890123456789}'


def test_a_secret_is_filled_in_at_send_time_and_stored_nowhere(world, orders):
    world.secrets["KEY"] = "s3cret-key"
    request = NUMBER | {"key": "{{ secret.KEY }}", "memo": "{{ record.variables.memo }}"}
    world.strategy("orders", strategies.orders(request=request))
    order = orders.add({"no": "A", "memo": "<secret KEY >"})
    world.shop.fail("POST", drop=True, after=True)
    world.run("orders")
    (document,) = world.shop.documents()
    assert (document["key"], document["memo"]) == ("s3cret-key", "<secret KEY >")
    jobs = world.store.jobs("orders")
    assert "s3cret-key" not in repr((list(jobs.walk()), list(jobs.history(order))))


def test_many_failures_are_counted_and_the_next_step_is_still_told(world, orders):
    world.hook("Objects", "BeforeTargetInvoke", "def run(self):\n    raise ValueError('no')")
    world.strategy("orders", strategies.orders({"BeforeTargetInvoke": ["Objects"]}))
    for serial in range(7):
        orders.add({"no": f"SO-{serial}", "total": 1})
    *_, untold, next_step = world.run("orders").message.splitlines()
    assert untold == "…and 4 more."
    assert "7 failed job(s). See `syncline jobs orders --state failed`" in next_step

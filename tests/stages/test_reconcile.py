import copy

import pytest

from syncline.commands.health import check_health
from syncline.config.timetable import read_timetable
from syncline.connectors.http.source import HttpSource
from syncline.stages.scheduler import Scheduler
from syncline.store.mirror import Mirror
from syncline_tools.aws.meter import Meter
from syncline_tools.fakes.qiqiao import BUSY, THROTTLED
from tests.support import strategies
from tests.support.forms import DAY, fill, mirrored, on_page

EMPTY = {"code": 0, "data": {"list": [], "total": 0}}


def is_list(request):
    return "page" in request.query


@pytest.fixture
def ids(world, customers):
    ids = fill(world, customers, 60)
    world.stage("pull", "customers")
    return ids


@pytest.fixture
def goods(world):
    """A source with a window and no check by id."""
    source = {
        "connection": "shop",
        "api": "GET /goods",
        "records": "data",
        "request": {"from": "{{ '%011d' % LAST_SYNC_TIME }}", "to": "{{ '%011d' % CURRENT_TIME }}"},
        "paging": {"page": "pageNo", "size": "pageSize", "total": "total"},
    }
    settings = {"type": "QUERY_ONLY", "schedule": "* * * * *", "source": source}
    world.strategy("goods", settings)
    ids = [world.shop.add("goods", stamped(world, -9 * DAY)) for _ in range(4)]
    world.stage("pull", "goods")
    return settings, ids


def stamped(world, from_now=0):
    return {"modified": f"{int(world.clock.now()) + from_now:011d}"}


def test_a_delete_becomes_a_tombstone_and_the_watermark_stays(world, customers, ids):
    watermark = world.progress("customers").read.watermark
    customers.delete(ids[3])
    world.stage("reconcile", "customers")
    assert list(world.mirror("customers", deleted=True)) == [ids[3]]
    assert world.feed("customers")[ids[3]] is True
    assert world.progress("customers").read.watermark == watermark


@pytest.mark.parametrize(("most_heads", "most_units"), [(60, 30), (59, 90)])
def test_a_small_mirror_is_compared_in_one_walk_with_the_same_result(
    world, customers, ids, monkeypatch, most_heads, most_units
):
    monkeypatch.setattr("syncline.stages.pull.reconcile.MOST_HEADS_LOADED", most_heads)
    long_ago = world.clock.now() - DAY
    customers.delete(ids[0])
    customers.edit(ids[1], {"name": "改过"}, at=long_ago)
    customers.add({"name": "迟到"}, at=long_ago)
    world.aws.meter = meter = Meter()
    metrics = world.stage("reconcile", "customers").metrics
    assert meter.read_units < most_units
    assert metrics.items() >= {"created": 1, "updated": 1, "deleted": 1, "records": 60}.items()
    assert mirrored(world) == customers.variables()


@pytest.mark.parametrize(("deletes", "outcome"), [(12, "done"), (13, "held"), (60, "held")])
def test_deleting_more_than_a_fifth_asks_for_force(world, customers, ids, deletes, outcome):
    for record_id in ids[:deletes]:
        customers.delete(record_id)
    summary = world.stage("reconcile", "customers")
    assert summary.outcome == outcome
    if outcome == "held":
        assert "--force" in summary.message
        assert len(mirrored(world)) == 60
        world.stage("reconcile", "customers", force=True)
    assert mirrored(world) == customers.variables()
    assert world.progress("customers").read.held is None


def test_a_source_that_suddenly_lists_nothing_deletes_nothing(world, customers, ids):
    world.qiqiao.fail(when=is_list, body=EMPTY, times=None)
    assert world.stage("reconcile", "customers").outcome == "held"
    world.stage("reconcile", "customers", force=True)
    assert len(mirrored(world)) == 60


def test_a_narrowed_where_is_held_by_the_guard_too(world, customers, ids):
    world.strategy(
        "customers", strategies.customers(where="{{ record.variables.name == '门店1' }}")
    )
    assert world.stage("reconcile", "customers").outcome == "held"
    assert len(mirrored(world)) == 60
    world.stage("reconcile", "customers", force=True)
    assert list(mirrored(world)) == [ids[1]]


def test_a_check_by_id_that_fails_deletes_nothing(world, customers, ids):
    customers.delete(ids[0])
    world.qiqiao.fail(path=ids[0], body=BUSY, times=None)
    assert world.stage("reconcile", "customers").exit_status == 1
    assert len(mirrored(world)) == 60


def test_a_reconcile_after_a_failed_one_sees_what_was_deleted_since(world, customers, ids):
    world.strategy("customers", strategies.customers(page_size=20))
    world.qiqiao.fail(when=on_page(3), status=500, times=None)
    assert world.stage("reconcile", "customers").exit_status == 1
    world.qiqiao.heal()
    customers.delete(ids[0])
    world.stage("reconcile", "customers")
    assert mirrored(world) == customers.variables()


def test_deletes_can_be_switched_off(world, customers, ids):
    world.strategy("customers", strategies.customers() | {"reconcile": {"deletes": False}})
    customers.delete(ids[0])
    assert world.stage("reconcile", "customers").outcome == "done"
    assert len(mirrored(world)) == 60


def test_without_a_check_by_id_a_row_edited_during_both_reads_is_kept(world, goods):
    _, ids = goods
    world.shop.delete("goods", ids[0])
    world.shop.before_request = lambda _: world.shop.edit("goods", ids[1], stamped(world, 5))
    assert world.stage("reconcile", "goods").outcome == "done"
    assert sorted(world.mirror("goods")) == ids[1:]


def test_records_from_before_the_range_read_are_not_taken_for_deleted(world, goods):
    settings, ids = goods
    world.strategy("goods", settings | {"reconcile": {"since": "2d"}})
    recent = [world.shop.add("goods", stamped(world)) for _ in range(2)]
    world.stage("pull", "goods")
    world.shop.delete("goods", recent[0])
    assert world.stage("reconcile", "goods").outcome == "done"
    assert sorted(world.mirror("goods")) == [*ids, recent[1]]


def test_the_schedule_reconciles_hourly(world, customers, ids):
    customers.delete(ids[0])
    assert [summary.stage for summary in world.tick(1800)] == ["pull"]
    assert [summary.stage for summary in world.tick(1800)] == ["pull", "reconcile"]
    assert mirrored(world) == customers.variables()
    assert world.tick(0) == []


def test_pulls_that_outlast_their_interval_do_not_starve_the_reconcile(world, customers, ids):
    customers.delete(ids[0])
    world.qiqiao.before_request = lambda _: world.clock.advance(50)
    world.strategy("customers", strategies.customers() | {"schedule": "* * * * *"})
    world.clock.advance(3600 + 30 - world.clock.now() % 60)
    assert [summary.stage for summary in world.tick()] == ["pull", "reconcile"]
    assert mirrored(world) == customers.variables()


def test_a_throttled_reconcile_rests_and_goes_on_without_a_pull(world, customers, ids):
    nightly = strategies.customers(page_size=20) | {"schedule": "0 3 * * *"}
    world.strategy("customers", nightly)
    world.parallel = False
    customers.delete(ids[0])
    world.qiqiao.fail(when=is_list, body=THROTTLED)
    world.qiqiao.before_request = lambda _: world.clock.advance(5)
    summary = world.stage("reconcile", "customers", deadline=world.clock.now() + 14)
    assert summary.outcome == "unfinished"
    assert world.tick() == []
    assert [summary.stage for summary in world.tick(3600)] == ["reconcile"]
    assert mirrored(world) == customers.variables()


def edit_then_restore(world, form, ids):
    """Mirror an edit of each record, then put the source back as a backup would."""
    backup = {record_id: copy.copy(form.records[record_id]) for record_id in ids}
    for record_id in ids:
        form.edit(record_id, {"name": "改过"})
    world.stage("pull", "customers")
    for record_id, old in backup.items():
        form.edit(record_id, old.variables, at=old.modified / 1000)
        form.records[record_id].version = old.version


def test_a_reconcile_follows_a_source_that_went_back(world, customers, ids):
    edit_then_restore(world, customers, ids[:2])
    summary = world.stage("reconcile", "customers")
    assert summary.outcome == "done"
    assert summary.metrics["restored"] == 2
    assert mirrored(world) == customers.variables()


def test_going_back_for_much_of_a_mirror_asks_for_force(world, customers, ids):
    edit_then_restore(world, customers, ids)
    assert "older version of 60 of 60" in world.stage("reconcile", "customers").message
    assert {fields["name"] for fields in mirrored(world).values()} == {"改过"}
    assert world.stage("reconcile", "customers", force=True).outcome == "done"
    assert mirrored(world) == customers.variables()


def test_a_restore_brings_back_a_record_that_was_edited_and_deleted(world, customers, ids):
    old = copy.copy(customers.records[ids[0]])
    customers.edit(ids[0], {"name": "改过"})
    world.stage("pull", "customers")
    customers.delete(ids[0])
    world.stage("reconcile", "customers")
    customers.add(old.variables, id=old.id, at=old.modified / 1000)
    world.stage("reconcile", "customers")
    assert mirrored(world) == customers.variables()


def test_one_stale_reply_does_not_put_a_record_back(world, customers):
    [record_id] = fill(world, customers, 1)
    world.stage("pull", "customers")
    stale = {"code": 0, "data": {"list": list(world.mirror("customers").values()), "total": 1}}
    customers.edit(record_id, {"name": "改过"})
    world.stage("pull", "customers")
    world.qiqiao.fail(when=is_list, body=stale)
    assert world.stage("reconcile", "customers", force=True).metrics["older"] == 1
    assert mirrored(world) == customers.variables()


@pytest.mark.parametrize("step", ["suspect", "check", "reread", "catch_up", "guard", "delete"])
def test_deletes_that_release_0_1_had_decided_on_are_confirmed_again(world, customers, ids, step):
    states = world.store.states
    assert world.stage("reconcile", "customers", deadline=world.clock.now()).outcome == "unfinished"
    saved = states.checkpoint("customers", "reconcile")
    alive = {ids[0]: world.store.mirror("customers").get(ids[0]).head.revision}
    saved["place"] |= {"step": step, "suspects": alive, "doomed": alive}
    states.save_checkpoint("customers", "reconcile", saved)
    customers.delete(ids[1])
    assert world.stage("reconcile", "customers").outcome == "done"
    assert list(world.mirror("customers", deleted=True)) == [ids[1]]


def test_a_page_that_outlasts_the_turn_gets_a_longer_one(world, customers):
    children = {name: {"form": name, "key": "parent"} for name in ("a", "b", "c")}
    world.strategy("customers", strategies.customers(children=children) | {"schedule": "* * * * *"})
    world.connect("qiqiao", rate=0.2)
    for name in children:
        world.qiqiao.form(name)
    ids = fill(world, customers, 6)
    world.stage("pull", "customers")
    customers.delete(ids[0])
    outcomes = []
    while outcomes[-1:] != ["done"] and len(outcomes) < 5:
        world.stage("pull", "customers")
        now = world.clock.now()
        scheduler = Scheduler(read_timetable(world.config), world.store, "", now)
        deadline = scheduler.deadline("reconcile", "customers", now + 855)
        outcomes.append(world.stage("reconcile", "customers", deadline=deadline).outcome)
    assert outcomes[0] == "unfinished"
    assert outcomes[-1] == "done"
    assert list(world.mirror("customers", deleted=True)) == [ids[0]]


@pytest.mark.parametrize("stage", ["pull", "reconcile", "generate", "deliver"])
def test_a_stage_that_makes_no_progress_raises_a_concern(world, orders, stage):
    orders.add({"no": "SO-1", "total": 1})
    world.stage("pull", "orders")
    if stage == "deliver":
        world.stage("generate", "orders")
    for _ in range(3):
        assert check_health(world.runtime()).concerns == []
        assert world.stage(stage, "orders", deadline=world.clock.now()).outcome == "unfinished"
    [concern] = check_health(world.runtime()).concerns
    assert f"3 {stage} runs each ran out of time" in concern.message
    world.stage(stage, "orders")
    assert check_health(world.runtime()).concerns == []


def test_a_batch_written_after_the_lease_ended_is_repaired_at_once(world, customers, monkeypatch):
    record_id = customers.add({"name": "旧"})
    write = Mirror.write

    def freeze_then_write(*arguments):
        monkeypatch.undo()
        world.store.states.unlock("customers")
        customers.edit(record_id, {"name": "新"})
        world.clock.advance(200)
        world.stage("pull", "customers")
        write(*arguments)

    monkeypatch.setattr(Mirror, "write", freeze_then_write)
    assert world.stage("pull", "customers").outcome == "failed"
    assert mirrored(world) == {record_id: {"name": "旧"}}
    assert "reconcile" in [summary.stage for summary in world.tick(1)]
    assert mirrored(world) == {record_id: {"name": "新"}}
    assert world.tick(1) == []


def test_a_late_batch_that_turns_out_right_is_delivered(world, orders, monkeypatch):
    world.strategy("orders", strategies.orders())
    record_id = orders.add({"no": "A", "total": 1})
    saved, write = copy.copy(orders.records[record_id]), Mirror.write

    def freeze_then_write(*arguments):
        monkeypatch.undo()
        world.store.states.unlock("orders")
        orders.edit(record_id, {"total": 2})
        world.clock.advance(200)
        world.run("orders")
        write(*arguments)

    monkeypatch.setattr(Mirror, "write", freeze_then_write)
    assert world.stage("pull", "orders").outcome == "failed"
    orders.delete(record_id)
    orders.records[record_id] = saved  # The source is restored to what the frozen reader wrote.
    world.tick(1)
    world.tick(1)
    assert [document["total"] for document in world.shop.documents()] == [1]


def test_a_batch_written_after_the_lease_ended_is_not_delivered(world, orders, monkeypatch):
    record_id = orders.add({"no": "A", "total": 1})
    write = Mirror.write

    def freeze_then_write(*arguments):
        monkeypatch.undo()
        world.store.states.unlock("orders")
        orders.edit(record_id, {"total": 2})
        world.clock.advance(200)
        world.run("orders")
        write(*arguments)

    monkeypatch.setattr(Mirror, "write", freeze_then_write)
    world.strategy("orders", strategies.orders())
    assert world.stage("pull", "orders").outcome == "failed"
    world.stage("generate", "orders")
    world.stage("deliver", "orders")
    assert [document["total"] for document in world.shop.documents()] == [2]


@pytest.mark.parametrize("is_reconciled", [True, False])
def test_a_kingdee_bill_that_leaves_the_filter_counts_as_deleted(world, is_reconciled):
    window = "FModifyDate >= '{{ LAST_SYNC_TIME|datetime }}'"
    source = {
        "connection": "erp",
        "api": "SAL_SaleOrder",
        "fields": ["FID", "FBillNo", "FModifyDate"],
        "number": "FBillNo",
        "start": "2026-01-01",
        "request": {"FilterString": f"{window} and FDocumentStatus = 'C'"},
    }
    settings = strategies.orders(request={"no": "{{ record.FBillNo }}"}) | {"source": source}
    world.strategy("orders", settings)
    form = world.erp.form("SAL_SaleOrder")
    delivered, _ = (form.add({"FBillNo": no}, status="C") for no in ("delivered", "kept"))
    world.run("orders")
    waiting = form.add({"FBillNo": "waiting"}, status="C")
    world.stage("pull", "orders")
    world.stage("generate", "orders")
    for bill in (delivered, waiting):
        form.operate(bill, "unaudit")
    if not is_reconciled:
        world.stage("deliver", "orders")
    world.stage("reconcile", "orders")
    world.run("orders")
    states = {number: job.state for number, job in world.jobs("orders").items()}
    assert states == {"delivered": "orphaned", "kept": "done", "waiting": "skipped"}
    assert sorted(order["no"] for order in world.shop.documents()) == ["delivered", "kept"]

    form.operate(waiting, "submit")
    form.operate(waiting, "audit")
    world.run("orders")
    assert world.jobs("orders")["waiting"].state == "done"


def test_a_pull_leaves_a_mass_delete_by_a_narrowed_where_to_the_guard(world, customers):
    ids = [customers.add({"name": f"门店{n}"}) for n in range(20)]
    world.stage("pull", "customers")
    where = "{{ record.variables.name == '门店1' }}"
    world.strategy("customers", strategies.customers(where=where))
    customers.edit(ids[0], {"name": "关闭"})
    for _ in range(2):
        world.stage("pull", "customers")
    assert list(world.mirror("customers", deleted=True)) == [ids[0]]
    assert [concern.kind for concern in check_health(world.runtime()).concerns] == ["held"]
    world.stage("reconcile", "customers", force=True)
    assert list(mirrored(world)) == [ids[1]]
    assert check_health(world.runtime()).concerns == []


def test_an_archived_row_with_no_check_by_id_stays(world, goods, monkeypatch):
    _, ids = goods
    monkeypatch.setattr(HttpSource, "archives", True)
    world.shop.delete("goods", ids[0])
    assert world.stage("reconcile", "goods").outcome == "done"
    assert sorted(world.mirror("goods")) == ids


def test_a_record_that_leaves_its_filters_is_not_sent_before_any_reconcile(world, orders):
    settings = strategies.orders()
    settings["source"] |= {
        "api": strategies.FORM_API.replace("GET", "POST") + "/query",
        "filters": [{"fieldName": "state", "logic": "eq", "value": "approved"}],
    }
    world.strategy("orders", settings)
    withdrawn, _ = (orders.add({"no": no, "total": 1, "state": "approved"}) for no in "AB")
    world.stage("pull", "orders")
    world.stage("generate", "orders")
    orders.edit(withdrawn, {"state": "draft"})
    world.stage("deliver", "orders")
    assert [order["no"] for order in world.shop.documents()] == ["B"]

    orders.edit(withdrawn, {"state": "approved"})
    world.run("orders")
    assert [order["no"] for order in world.shop.documents()] == ["B", "A"]

"""A gathered document is built only from rows that are whole, at rest and current."""

from decimal import Decimal

import pytest

from syncline.base.times import parse_time
from syncline.domain.progress import GenerateState
from syncline.stages.generate import inputs
from syncline.store.groups import Groups
from syncline_tools.aws.meter import Meter
from tests.support import strategies
from tests.support.forms import DAY
from tests.support.operating import ask

LINES = {"$each": "{{ record.lines }}", "$as": "row", "$item": "{{ row.variables.qty }}"}


def configure(world, source=None, schedule="* * * * *", target=None, **gather):
    request = {"no": "{{ record.variables.no }}", "lines": LINES}
    settings = strategies.orders(request=request, **target or {}) | {"schedule": schedule}
    settings["source"] |= {"gather": {"by": "variables.no"} | gather} | (source or {})
    world.strategy("orders", settings)


@pytest.fixture
def rows(world):
    configure(world)
    return world.qiqiao.form("orders")


def add(rows, no, *quantities, **how):
    return [rows.add({"no": no, "qty": qty}, **how) for qty in quantities]


def sent(world):
    """The lines of every write, in order."""
    return [call.json["lines"] for call in world.shop.calls if call.method in ("POST", "PUT")]


def minutes(world, count):
    return [summary for _ in range(count) for summary in world.tick()]


def job(world):
    (only,) = world.jobs("orders").values()
    return only


def test_rows_saved_on_either_side_of_a_pull_go_together(world, rows):
    add(rows, "A", 1, 2)
    world.tick()
    assert job(world).state == "blocked"
    assert "gather.wait" in job(world).error
    add(rows, "A", 3)
    minutes(world, 3)
    assert sent(world) == [[1, 2, 3]]
    assert [summary.stage for summary in world.tick()] == ["pull"]


def test_a_row_that_returns_after_a_half_noted_delete_does_not_hold_its_document(
    world, rows, monkeypatch
):
    first, second = add(rows, "A", 1, 2, at=world.clock.now() - 3600)
    world.run("orders")
    saved = rows.records[second]
    rows.delete(second)
    world.stage("reconcile", "orders")
    with monkeypatch.context() as patch:
        patch.setattr(Groups, "put_groups_of", lambda *_: 1 / 0)
        assert world.stage("generate", "orders").outcome == "failed"
    rows.add(saved.variables, id=second, at=saved.modified / 1000)
    world.stage("reconcile", "orders")
    rows.edit(first, {"qty": 3})
    minutes(world, 4)
    assert sent(world) == [[1, 2], [3, 2]]


def test_rows_that_have_long_been_at_rest_go_at_once_and_unchecked(world, rows):
    add(rows, "A", 1, 2, at=world.clock.now() - 3600)
    world.run("orders")
    assert sent(world) == [[1, 2]]
    assert all("startTime" in call.query for call in world.qiqiao.data_calls)


@pytest.mark.parametrize("stage", ["pull", "backfill", "reconcile"])
@pytest.mark.parametrize("loaded", [False, True])
def test_nothing_is_built_from_a_read_that_failed_half_way(world, rows, stage, loaded):
    configure(world, {"page_size": 2}, wait=0)
    world.parallel = False
    if loaded:
        world.run("orders")
    world.clock.advance(10)
    add(rows, "A", 1, 2, 3, 4, 5, at=None if stage == "pull" else world.clock.now() - DAY)

    def fail_once_rows_are_stored(_):
        if world.mirror("orders"):
            world.qiqiao.down(3600, 502)

    world.qiqiao.before_request = fail_once_rows_are_stored
    assert world.stage(stage, "orders").outcome == "failed"
    assert 0 < len(world.mirror("orders")) < 5
    world.stage("generate", "orders")
    ask(world, "retry", "orders")
    world.stage("deliver", "orders")
    assert sent(world) == []
    assert "not complete" in job(world).error

    world.qiqiao.before_request = lambda _: None
    world.qiqiao.heal()
    world.stage(stage, "orders")
    world.run("orders")
    assert sent(world) == [[1, 2, 3, 4, 5]]


def test_a_replaced_row_is_never_counted_beside_its_successor(world, rows):
    _, old = add(rows, "A", 1, 10)
    minutes(world, 3)
    rows.delete(old)
    add(rows, "A", 12)
    minutes(world, 5)
    assert sent(world) == [[1, 10], [1, 12]]
    assert job(world).state == "done"


def test_a_row_that_is_replaced_during_the_wait_is_left_out(world, rows):
    (old,) = add(rows, "A", 10)
    world.tick()
    rows.delete(old)
    add(rows, "A", 12)
    minutes(world, 4)
    assert sent(world) == [[12]]


def test_a_delete_is_not_sent_without_the_rest_of_its_save(world, rows):
    _, old = add(rows, "A", 1, 10)
    minutes(world, 3)
    add(rows, "A", 2)
    minutes(world, 1)
    world.clock.advance(120)
    world.stage("pull", "orders")
    rows.delete(old)
    add(rows, "A", 12)
    world.stage("generate", "orders")
    world.stage("deliver", "orders")
    minutes(world, 4)
    assert sent(world) == [[1, 10], [1, 2, 12]]


def test_once_a_row_is_gone_the_newest_rows_are_checked_too(world, rows):
    _, first = add(rows, "A", 1, 2)
    minutes(world, 3)
    (second,) = add(rows, "A", 3)
    minutes(world, 1)
    rows.delete(second)
    rows.delete(first)
    minutes(world, 3)
    assert sent(world) == [[1, 2], [1]]


def test_a_reconcile_during_the_wait_does_not_stand_in_for_the_check(world, rows):
    (old,) = add(rows, "A", 10)
    minutes(world, 3)
    add(rows, "A", 12)
    world.stage("reconcile", "orders")
    rows.delete(old)
    minutes(world, 4)
    assert sent(world) == [[10], [12]]


def test_a_resumed_reconcile_vouches_only_for_the_time_at_which_it_began(world, rows):
    def run_out_of_time(request):
        if "startTime" not in request.query:
            world.clock.advance(100)

    old, _ = add(rows, "A", 10, 1)
    others = add(rows, "B", *range(10))
    minutes(world, 3)
    for other in others[1:]:
        rows.delete(other)
    world.qiqiao.before_request = run_out_of_time
    assert (
        world.stage("reconcile", "orders", deadline=world.clock.now() + 50).outcome == "unfinished"
    )
    world.qiqiao.before_request = None
    rows.delete(old)
    add(rows, "A", 12)
    world.clock.advance(130)
    assert world.stage("reconcile", "orders").outcome == "done"
    minutes(world, 1)
    assert [lines for lines in sent(world) if 12 in lines] == [[1, 12]]


def test_a_row_that_edits_keep_moving_out_of_the_window_is_not_left_out(world, rows):
    def edit(_):
        world.clock.advance(2)
        rows.edit(moved, {"qty": 3})

    _, moved = add(rows, "A", 1, 2, at=world.clock.now() - 3600)
    world.qiqiao.before_request = edit
    world.run("orders")
    world.qiqiao.before_request = None
    minutes(world, 3)
    assert sent(world) == [[1, 3]]


@pytest.mark.parametrize("age", [3600, -1])
def test_a_row_that_is_replaced_between_two_pages_is_left_out(world, rows, age):
    def replace_once_stored(_):
        if first in world.mirror("orders") and first in rows.records:
            rows.delete(first)
            add(rows, "A", 12)

    configure(world, {"page_size": 2})
    world.parallel = False
    first, *_ = add(rows, "A", 10, 1, 2, at=world.clock.now() - age)
    world.qiqiao.before_request = replace_once_stored
    world.stage("pull", "orders")
    assert len(world.mirror("orders")) == 4
    minutes(world, 3)
    assert sent(world) == [[1, 2, 12]]


def test_a_document_waits_while_its_earlier_rows_cannot_be_checked(world, rows):
    configure(world, wait=0)
    (old,) = add(rows, "A", 10)
    world.run("orders")
    rows.delete(old)
    add(rows, "A", 12)
    world.stage("pull", "orders")
    world.qiqiao.down(3600)
    assert world.stage("generate", "orders").exit_status == 1
    world.stage("deliver", "orders")
    assert sent(world) == [[10]]
    world.qiqiao.heal()
    world.tick()
    assert sent(world) == [[10], [12]]


def test_a_queued_document_is_held_when_its_rows_change_again(world, rows):
    add(rows, "A", 1, at=world.clock.now() - 3600)
    world.stage("pull", "orders")
    world.stage("generate", "orders")
    add(rows, "A", 2)
    world.run("orders")
    assert sent(world) == []
    (shown,) = ask(world, "preview", "orders", id="A").rows
    assert shown["state"] == "blocked"
    assert shown["request"]["lines"] == [1, 2]


def test_a_document_follows_its_late_edited_moved_and_deleted_rows(world, rows):
    configure(world, wait=0)

    def delivered():
        world.stage("reconcile", "orders")
        world.run("orders")
        return {document["no"]: document["lines"] for document in world.shop.documents()}

    (first,), _, (third,) = add(rows, "A", 1), add(rows, "B", 2), add(rows, "A", 3)
    assert delivered() == {"A": [1, 3], "B": [2]}
    add(rows, "A", 4)
    rows.edit(first, {"qty": 9})
    assert delivered() == {"A": [9, 3, 4], "B": [2]}
    rows.edit(third, {"no": "B"})
    rows.delete(first)
    assert delivered() == {"A": [4], "B": [2, 3]}
    assert len(world.shop.documents()) == 2

    add(rows, "", 5)
    delivered()
    assert sorted(job.state for job in world.jobs("orders").values()) == ["done", "done", "failed"]


def test_generate_by_hand_makes_the_pull_that_ends_the_wait(world, rows):
    add(rows, "A", 1)
    world.run("orders")
    world.clock.advance(120)
    world.stage("generate", "orders")
    assert job(world).state == "queued"


def test_a_daily_schedule_gets_one_extra_pull_and_no_concern(world, rows):
    configure(world, schedule="0 3 * * *")
    add(rows, "A", 1)
    world.run("orders")
    add(rows, "B", 2, at=world.clock.now() + 100)
    minutes(world, 6)
    assert sent(world) == [[1]]
    pulls = [run for run in world.store.states.runs("orders", 50) if run["stage"] == "pull"]
    assert len(pulls) == 2
    assert world.jobs("orders")["B"].since > world.clock.now()


def test_a_document_for_a_period_waits_until_that_period_is_read(world, rows):
    end = int(world.clock.now()) + 600
    configure(world, target={"when": f"{{{{ CURRENT_TIME >= {end} }}}}"}, wait=0)
    add(rows, "A", 1)
    world.run("orders")
    add(rows, "A", 2)
    world.run("orders")
    assert all("startTime" in call.query for call in world.qiqiao.data_calls)
    world.clock.advance(600)
    add(rows, "A", 3, at=end - 1)
    world.stage("generate", "orders")
    world.stage("deliver", "orders")
    assert sent(world) == [[1, 2, 3]]


@pytest.mark.parametrize("before", [1, 3 * DAY])
def test_a_document_that_start_cuts_is_held_until_it_is_read_whole(world, rows, before):
    start = parse_time("2026-01-01", world.context("orders").strategy.zone)
    add(rows, "A", 1, 2, at=start - before)
    add(rows, "A", 3, at=start + 5)
    add(rows, "B", 4, at=start + 5)
    world.run("orders")
    assert sent(world) == [[4]]
    assert "2 of its rows are from before `start`" in world.jobs("orders")["A"].error
    assert len(world.mirror("orders")) == 2
    world.stage("backfill", "orders", start=start - 4 * DAY)
    world.run("orders")
    assert sent(world) == [[4], [1, 2, 3]]


def test_a_group_that_was_stored_under_a_fraction_keeps_its_job(world, rows, monkeypatch):
    configure(world, wait=0)
    add(rows, Decimal("7.0"), 1)
    with monkeypatch.context() as released:
        released.setattr(inputs.InputShaper, "group_names", lambda *_: ["7.0"])
        world.run("orders")
    with world.store.states.lease("orders", GenerateState) as lease:
        lease.state.native_groups = False
    add(rows, 7, 2)
    world.run("orders")
    assert list(world.jobs("orders")) == ["7.0"]
    assert job(world).plan.digest
    assert len(job(world).ids) == 2


def test_a_large_document_reads_each_row_once(world, rows):
    add(rows, "A", *range(450), at=world.clock.now() - 3600)
    world.stage("pull", "orders")
    world.aws.meter = meter = Meter()
    world.stage("generate", "orders")
    assert len(job(world).ids) == 450
    assert meter.read_units < 1.2 * 450


def flat_source(world, source, field):
    lines = {"$each": "{{ record.lines }}", "$as": "row", "$item": f"{{{{ row.{field} }}}}"}
    settings = strategies.orders(request={"no": "A", "lines": lines})
    world.strategy("orders", settings | {"source": source | {"start": "2026-01-01"}})


def test_replaced_kingdee_lines_are_never_counted_twice(world):
    source = {
        "connection": "erp",
        "api": "SAL_SaleOrder",
        "fields": ["FSaleOrderEntry_FEntryID", "FBillNo", "FQty", "FModifyDate"],
        "id": "FSaleOrderEntry_FEntryID",
        "request": {"FilterString": "FModifyDate >= '{{ LAST_SYNC_TIME|datetime }}'"},
        "gather": {"by": "FBillNo"},
    }
    flat_source(world, source, "FQty")
    bills = world.erp.form("SAL_SaleOrder")
    bill = bills.add({"FBillNo": "A", "FSaleOrderEntry": [{"FQty": 10}]}, "A")
    minutes(world, 3)
    bills.edit(bill, {"FSaleOrderEntry": [{"FQty": 12}]})
    minutes(world, 4)
    assert sent(world) == [[10], [12]]


def test_rows_without_times_wait_from_when_they_were_read(world):
    source = {"connection": "shop", "api": "GET /rows", "records": "data", "paging": "none"}
    flat_source(world, source | {"gather": {"by": "no"}}, "qty")
    old = world.shop.add("rows", {"no": "A", "qty": 10})
    minutes(world, 2)
    assert sent(world) == []
    minutes(world, 2)
    world.shop.delete("rows", old)
    world.shop.add("rows", {"no": "A", "qty": 12})
    minutes(world, 4)
    assert sent(world) == [[10], [12]]

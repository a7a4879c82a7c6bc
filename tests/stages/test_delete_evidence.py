"""A record is deleted only after a read that could have shown it, whatever the source hides."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from syncline.commands.health import check_health
from syncline.domain.progress import ReadState
from syncline.stages.pull.confirm import confirm_records
from syncline.store.leases import LeaseBusyError
from syncline_tools.fakes.server import FakeServer, Response
from tests.support.forms import DAY, fill

ZONE = ZoneInfo("Asia/Shanghai")
SECONDS = {"from": "{{ LAST_SYNC_TIME }}", "to": "{{ CURRENT_TIME }}"}
DATES = {"from": "{{ LAST_SYNC_TIME|date }}", "to": "{{ CURRENT_TIME|date }}"}
SOURCES = {
    "seconds": {"request": SECONDS, "modified": "at"},
    "dates": {"request": DATES, "modified": "at"},
    "no window end": {"request": {"from": SECONDS["from"]}, "modified": "at"},
    "no times": {"request": SECONDS},
    "no window": {"modified": "at"},
    "no window and no times": {},
}


class ListServer(FakeServer):
    """One list with no check by id. It reads a date as midnight."""

    def __init__(self, clock):
        super().__init__(clock)
        self.rows, self.cap, self.fast_by, self.retention = {}, None, 0, float("inf")
        self.order = "id"
        self.newest_first = self.refuses_future = False

    def now(self):
        return int(self.clock.now()) + self.fast_by

    def put(self, number, age=0, **fields):
        self.rows[str(number)] = {"id": str(number), "at": self.now() - age} | fields

    def answer(self, request):
        query = request.query
        start, end = seconds(query.get("from", "0")), seconds(query.get("to", "9" * 11))
        if self.refuses_future and end > self.now():
            return Response.of({"error": "`to` is in the future"}, 400)
        start = max(start, self.now() - self.retention)
        rows = [row for row in self.rows.values() if start <= row["at"] <= end]
        rows = sorted(rows, key=lambda row: int(row[self.order]), reverse=self.newest_first)[
            : self.cap
        ]
        size, page = int(query["size"]), int(query["page"])
        return Response.of({"data": rows[(page - 1) * size : page * size], "total": len(rows)})


def seconds(text):
    if text.lstrip("-").isdecimal():
        return int(text)
    return datetime.fromisoformat(text).replace(tzinfo=ZONE).timestamp()


@pytest.fixture
def api(world):
    server = world.enter_context(ListServer(world.clock))
    world.connect("api", type="http", base_url=server.url, rate=1000)
    return server


def load(world, api, kind="seconds", ages=None, **settings):
    for number, age in enumerate(ages or [3 * DAY - 600 * n for n in range(12)], 1):
        api.put(number, age)
    paging = {"page": "page", "size": "size", "total": "total"}
    source = {"connection": "api", "api": "GET /rows", "records": "data", "paging": paging}
    source |= SOURCES[kind] | settings.pop("source", {})
    world.strategy(
        "rows", {"type": "QUERY_ONLY", "schedule": "* * * * *", "source": source} | settings
    )
    assert world.stage("pull", "rows").outcome == "done"
    assert world.mirror("rows") == api.rows


def tombstones(world):
    return sorted(world.mirror("rows", deleted=True), key=int)


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("gone", [["12"], ["1", "6"]])
def test_real_deletes_are_found(world, api, kind, gone):
    load(world, api, kind)
    if kind == "no window":  # Shows that the list is sorted by id, and not by the last edit.
        api.put(3, age=DAY)
    for name in gone:
        del api.rows[name]
    summary = world.stage("reconcile", "rows")
    assert summary.outcome == "done", summary.message
    assert tombstones(world) == gone


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("fast_by", [300, -300, 3 * DAY])
def test_an_edit_arrives_whatever_the_source_s_clock_says(world, api, kind, fast_by):
    load(world, api, kind)
    api.fast_by = fast_by
    api.put(3, note="edited")
    del api.rows["5"]
    world.stage("reconcile", "rows")
    assert world.mirror("rows") == api.rows


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("newest_first", [False, True])
def test_a_cap_on_every_query_deletes_nothing(world, api, kind, newest_first):
    load(world, api, kind)
    api.cap, api.newest_first = 10, newest_first
    for force in (True, False):
        world.stage("reconcile", "rows", force=force)
        assert tombstones(world) == []


@pytest.mark.parametrize("cap", [3, 7, 10])
def test_under_a_cap_a_delete_and_a_moved_row_are_told_apart(world, api, cap):
    load(world, api)
    api.cap = cap
    api.put(12, age=DAY, note="edited")
    del api.rows["11"]
    world.stage("reconcile", "rows")
    assert world.mirror("rows") == api.rows


def test_a_capped_second_hides_rows_but_deletes_none(world, api):
    load(world, api, ages=[DAY] * 12)
    api.cap = 10
    assert world.stage("reconcile", "rows").exit_status == 1
    assert tombstones(world) == []


def test_what_no_read_can_confirm_is_named_and_waits_for_a_person(world, api):
    load(world, api, "no window")
    del api.rows["11"], api.rows["12"]
    summary = world.stage("reconcile", "rows")
    assert summary.outcome == "held"
    assert "(11, 12), because the source lists exactly 10 rows" in summary.message
    assert [concern.kind for concern in check_health(world.runtime()).concerns] == ["held"]
    assert tombstones(world) == []

    assert world.stage("reconcile", "rows", force=True).outcome == "done"
    assert tombstones(world) == ["11", "12"]
    assert check_health(world.runtime()).concerns == []


def test_an_edit_that_moves_a_row_past_the_cap_deletes_nothing(world, api):
    api.cap, api.order = 10, "at"
    load(world, api, "no window", ages=range(1100, 100, -100))
    api.put(11, age=100)
    api.put(1, note="edited")
    assert world.stage("reconcile", "rows").exit_status == 1
    assert tombstones(world) == []


@pytest.mark.parametrize("kind", ["seconds", "no window"])
@pytest.mark.parametrize(("rows", "gone"), [(11, ["11"]), (22, ["3", "4"]), (32, ["31", "32"])])
def test_deletes_may_leave_a_round_number_of_rows(world, api, kind, rows, gone):
    load(world, api, kind, ages=[DAY - (kind == "no window") * n for n in range(rows)])
    for name in gone:
        del api.rows[name]
    assert world.stage("reconcile", "rows").outcome == "done"
    assert tombstones(world) == gone


@pytest.mark.parametrize("kind", ["no window", "no window end"])
def test_rows_pushed_past_a_cap_that_is_no_round_number_stay(world, api, kind):
    api.cap, api.newest_first = 7, True
    load(world, api, kind, ages=range(1600, 1000, -100))
    for number in range(7, 11):
        api.put(number)
    assert "exactly 7 rows" in world.stage("reconcile", "rows").message
    assert tombstones(world) == []


@pytest.mark.parametrize(("rows", "named"), [(10, 10), (11, None)])
def test_a_round_list_that_cannot_be_split_is_named(world, api, rows, named):
    load(world, api, "no window", ages=[DAY] * rows)
    summary = world.stage("reconcile", "rows")
    assert summary.outcome == "done"
    assert summary.metrics.get("possible_cap") == named


@pytest.mark.parametrize(("old", "gone"), [(1, ["1"]), (3, [])])
def test_a_few_rows_that_outlived_a_retention_period_were_not_archived(world, api, old, gone):
    load(world, api, ages=[45 * DAY] * old + [DAY, 3600])
    for number in range(1, old + 1):
        del api.rows[str(number)]
    world.stage("reconcile", "rows")
    assert tombstones(world) == gone


def test_a_restored_backup_is_not_blamed_on_the_clock(world, api):
    load(world, api)
    backup = dict(api.rows)
    api.put(3, note="edited")
    world.stage("pull", "rows")
    api.rows = backup
    assert world.stage("reconcile", "rows").outcome == "done"
    assert world.mirror("rows") == backup
    assert check_health(world.runtime()).concerns == []


def test_rows_that_pass_a_retention_period_stay(world, api):
    load(world, api, ages=[days * DAY - 60 for days in (90, 89, 40, 2, 1)])
    api.retention = 90 * DAY
    world.clock.advance(3600)
    del api.rows["3"]
    summary = world.stage("reconcile", "rows")
    assert "reconcile.since" in summary.message
    assert tombstones(world) == ["3"]


def test_an_old_row_is_deleted_where_older_ones_are_still_listed(world, api):
    load(world, api, ages=[days * DAY for days in (400, 100, 1)])
    del api.rows["2"]
    assert world.stage("reconcile", "rows").outcome == "done"
    assert tombstones(world) == ["2"]


def test_a_row_whose_time_moved_back_out_of_the_range_stays(world, api):
    load(world, api, reconcile={"since": "7d"})
    api.put(4, age=20 * DAY)
    api.put(99, age=20 * DAY)
    assert world.stage("reconcile", "rows").outcome == "done"
    assert tombstones(world) == []
    assert "99" not in world.mirror("rows")


def test_a_source_that_refuses_a_future_end_is_searched_up_to_its_own_time(world, api):
    load(world, api)
    api.fast_by, api.refuses_future = 300, True
    api.put(3, note="edited")
    del api.rows["5"]
    assert world.stage("reconcile", "rows").outcome == "done"
    assert world.mirror("rows") == api.rows


def test_the_search_goes_on_over_several_runs(world, api):
    load(world, api, source={"page_size": 4})
    world.parallel, api.fast_by = False, 300
    api.put(3, note="edited")
    del api.rows["5"]
    api.before_request = lambda _: world.clock.advance(1)
    outcomes = []
    while outcomes[-1:] != ["done"] and len(outcomes) < 40:
        outcomes.append(world.stage("reconcile", "rows", deadline=world.clock.now() + 4).outcome)
    assert set(outcomes) == {"unfinished", "done"}
    assert world.mirror("rows") == api.rows


@pytest.mark.parametrize("kind", SOURCES)
def test_any_stage_can_confirm_some_records(world, api, kind):
    load(world, api, kind)
    api.put(3, note="edited")
    del api.rows["5"], api.rows["7"], api.rows["8"]
    confirmation = confirm_records(world.context("rows"), ["2", "3", "5", "never mirrored"])
    assert confirmation.gone == {"5"}
    assert confirmation.unconfirmed == {}
    assert tombstones(world) == ["5"]
    assert world.mirror("rows")["3"]["note"] == "edited"
    assert world.feed("rows")["5"] is True


def test_confirming_keeps_to_the_delete_guard_and_the_lease(world, customers):
    ids = fill(world, customers, 3)
    world.stage("pull", "customers")
    for record_id in ids:
        customers.delete(record_id)
    confirmation = confirm_records(world.context("customers"), ids)
    assert sorted(confirmation.unconfirmed) == ids
    assert len(world.mirror("customers")) == 3
    with world.store.states.lease("customers", ReadState), pytest.raises(LeaseBusyError):
        confirm_records(world.context("customers"), ids)

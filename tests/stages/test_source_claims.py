"""A total, an empty first load and the end of a list are claims, which the reader tests."""

import pytest

from tests.support.operating import ask
from tests.support.shop_source import (
    BY_CURSOR,
    BY_PAGE,
    DAY,
    NO_TOTAL,
    add_rows,
    mirror_shop,
    watermark,
    window,
)


def assert_mirrored(world):
    assert world.mirror("goods") == {row["id"]: row for row in world.shop.documents("goods")}


def assert_unproved(world, summary, words):
    assert summary.exit_status == 1
    assert words in summary.message
    assert watermark(world) is None
    assert [c["kind"] for c in ask(world, "status", "goods").rows[0]["concerns"]] == ["unproved"]


@pytest.mark.parametrize("stage", ["pull", "backfill"])
@pytest.mark.parametrize(
    ("paging", "order"), [(BY_PAGE, None), (NO_TOTAL, "-modified"), (BY_CURSOR, None)]
)
def test_all_rows_arrive_from_an_api_that_caps_rows_and_total(world, stage, paging, order):
    mirror_shop(world, paging=paging)
    add_rows(world, 25)
    world.shop.switches.result_cap, world.shop.switches.order = 10, order
    assert world.stage(stage, "goods").outcome == "done"
    assert_mirrored(world)


def test_a_cap_is_passed_with_a_window_that_has_no_end(world):
    mirror_shop(world, request={"from": window("|datetime")["from"]})
    add_rows(world, 25)
    world.shop.switches.result_cap = 10
    assert world.stage("pull", "goods").outcome == "done"
    assert_mirrored(world)


@pytest.mark.parametrize("to", ["", " 23:59:59"])
@pytest.mark.parametrize("apart", [DAY // 5, DAY // 2])
def test_a_cap_is_passed_with_a_window_in_dates(world, to, apart):
    request = window("|date")
    mirror_shop(world, request=request | {"to": request["to"] + to})
    add_rows(world, 13, apart=apart)
    world.shop.switches.result_cap, world.shop.switches.window = 10, "text"
    assert world.stage("pull", "goods").outcome == "done"
    assert_mirrored(world)


def test_a_later_pull_meets_a_cap_that_is_no_round_number(world):
    mirror_shop(world)
    world.shop.switches.result_cap = 7
    add_rows(world, 3)
    world.stage("pull", "goods")
    for _ in range(2):
        world.clock.advance(DAY)
        add_rows(world, 12, ago=600)
        assert world.stage("pull", "goods").outcome == "done"
        assert_mirrored(world)


def test_more_rows_in_one_second_than_the_cap_are_reported(world):
    mirror_shop(world)
    add_rows(world, 12, apart=0)
    add_rows(world, 1, ago=600)
    world.shop.switches.result_cap = 10
    summary = world.stage("pull", "goods")
    assert_unproved(world, summary, "caps the rows and the total of a query at 10")


@pytest.mark.parametrize(
    "total",
    [
        lambda rows, on_page: on_page,
        lambda rows, _: min(rows, 20),
        lambda rows, _: rows - 5,
        lambda *_: -1,
    ],
    ids=["page only", "capped", "too small", "negative"],
)
def test_a_total_that_is_too_small_hides_no_row(world, total):
    mirror_shop(world, request={})
    add_rows(world, 25)
    world.shop.page_cap, world.shop.switches.total = 10, total
    assert world.stage("pull", "goods").outcome == "done"
    assert_mirrored(world)


def test_a_refusal_of_the_page_after_the_last_confirms_the_total(world):
    mirror_shop(world, page_size=5)
    add_rows(world, 15)
    world.shop.switches.refuses_past_end = True
    assert world.stage("pull", "goods").outcome == "done"
    assert_mirrored(world)


def test_a_server_that_ignores_the_page_number_is_reported(world):
    mirror_shop(world, request={}, page_size=5)
    add_rows(world, 12)
    world.shop.switches.ignores_page = True
    assert_unproved(world, world.stage("pull", "goods"), "counts 12 rows but showed 5")


@pytest.mark.parametrize("rows", [3, 20])
def test_a_server_that_ignores_the_window_is_read_whole(world, rows):
    mirror_shop(world)
    add_rows(world, rows)
    world.shop.switches.window = "ignored"
    for _ in range(2):
        assert world.stage("pull", "goods").outcome == "done"
    assert_mirrored(world)
    assert len(world.shop.calls) <= 12


@pytest.mark.parametrize("paging", [BY_PAGE, NO_TOTAL, BY_CURSOR, "none"])
@pytest.mark.parametrize("ago", [DAY, 0])
def test_an_idle_pull_is_one_call(world, paging, ago):
    mirror_shop(world, paging=paging)
    add_rows(world, 10 if ago else 0)
    add_rows(world, 0 if paging is NO_TOTAL else 3, ago=ago)
    world.stage("pull", "goods")
    world.shop.calls.clear()
    assert world.stage("pull", "goods").outcome == "done"
    assert len(world.shop.calls) == 1


@pytest.mark.parametrize("page_size", [1, 2, 100])
@pytest.mark.parametrize("paging", [BY_PAGE, BY_CURSOR, BY_CURSOR | {"total": "total"}])
def test_rows_that_share_an_id_are_named(world, paging, page_size):
    mirror_shop(world, id="sku", paging=paging, page_size=page_size, request={})
    for depot in "NS":
        for sku in ("A-1", "A-2"):
            world.shop.add("goods", {"sku": sku, "depot": depot})
    assert_unproved(world, world.stage("pull", "goods"), "two different rows have the sku 'A-")


def test_a_row_that_is_edited_between_two_pages_is_no_repeated_id(world):
    mirror_shop(world, request={}, page_size=2)
    first, *_ = add_rows(world, 5)
    world.shop.switches.order = "modified"
    edit = {"modified": world.shop.stamp()}
    world.shop.before_request = lambda call: (
        call.query["pageNo"] == "2" and world.shop.edit("goods", first, edit)
    )
    assert world.stage("pull", "goods").outcome == "done"
    assert_mirrored(world)


@pytest.mark.parametrize("start", [None, "2026-01-01"])
@pytest.mark.parametrize(
    ("written", "taken", "words"),
    [
        ("", "ms", "takes epoch milliseconds"),
        ("|millis", "s", "takes epoch seconds"),
    ],
)
def test_a_window_in_the_wrong_unit_is_named(world, start, written, taken, words):
    mirror_shop(world, request=window(written), start=start)
    world.shop.switches.window = taken
    add_rows(world, 3)
    assert_unproved(world, world.stage("pull", "goods"), words)


@pytest.mark.parametrize("ago", [60, 12 * DAY])
@pytest.mark.parametrize(("written", "taken"), [("", "ms"), ("|millis", "s")])
def test_the_wrong_unit_is_named_whichever_window_has_the_rows(world, written, taken, ago):
    start = int(world.clock.now()) - 30 * DAY
    mirror_shop(world, request=window(written), start=start, max_window="7d")
    world.shop.switches.window = taken
    add_rows(world, 3, ago=ago)
    assert_unproved(world, world.stage("pull", "goods"), "takes epoch")


def test_a_window_in_a_format_that_the_source_misreads_is_named(world):
    mirror_shop(world, request=window("|datetime('%Y%m%d%H%M%S')"), start="2026-01-01")
    add_rows(world, 3, ago=3 * DAY)
    assert_unproved(world, world.stage("pull", "goods"), "asked with no window")


@pytest.mark.parametrize("ends", [("from", "to"), ("from",)])
@pytest.mark.parametrize(("written", "taken"), [("", "s"), ("|millis", "ms")])
def test_a_source_with_only_older_rows_is_simply_empty(world, ends, written, taken):
    request = {end: window(written)[end] for end in ends}
    mirror_shop(world, request=request, start="2026-01-01", modified=None)
    world.shop.switches.window = taken
    add_rows(world, 3, ago=400 * DAY)
    assert world.stage("pull", "goods").outcome == "done"
    assert watermark(world) == int(world.clock.now())


def test_rows_that_a_missing_permission_hid_from_the_first_load_arrive_with_a_pull(world):
    mirror_shop(world)
    world.stage("pull", "goods")
    add_rows(world, 3)
    world.stage("pull", "goods")
    assert_mirrored(world)
    assert world.stage("pull", "goods").metrics["read"] == 0


def test_the_cursor_may_be_a_field_of_the_last_row(world):
    mirror_shop(world, paging=BY_CURSOR | {"next": "data.-1.id"}, page_size=10, request={})
    add_rows(world, 23)
    assert world.stage("pull", "goods").outcome == "done"
    assert_mirrored(world)


@pytest.mark.parametrize("field", ["next", "more"])
@pytest.mark.parametrize("size", [{"size": "limit"}, {}])
def test_a_mistyped_next_is_an_error(world, field, size):
    mirror_shop(world, paging={"cursor": "cursor", "next": "nxt"} | size, request={})
    add_rows(world, 23)
    world.shop.page_cap, honest = 10, world.shop.answer

    def answer(request):
        body = honest(request).json
        return honest(request).of({"data": body["data"], field: body["next"]})

    world.shop.answer = answer
    summary = world.stage("pull", "goods")
    assert summary.exit_status == 1
    assert "`source.paging.next`" in summary.message
    assert watermark(world) is None


def test_a_last_page_with_no_link_ends_the_list(world):
    mirror_shop(world, paging={"link": "header", "size": "limit"}, page_size=10)
    add_rows(world, 10)
    assert world.stage("pull", "goods").outcome == "done"
    assert_mirrored(world)


@pytest.mark.parametrize("paging", [BY_PAGE, NO_TOTAL])
@pytest.mark.parametrize("rows", [5, 23])
def test_pages_that_start_at_zero_are_named(world, paging, rows):
    mirror_shop(world, paging=paging, page_size=10, request={})
    add_rows(world, rows)
    world.shop.switches.first_page = 0
    words = "counts 23 rows" if paging is BY_PAGE and rows == 23 else "`first: 0`"
    assert_unproved(world, world.stage("pull", "goods"), words)


def test_the_count_check_says_what_it_compared(world):
    world.hook(
        "Split",
        "AfterSourceInvoke",
        """
        def run(self):
            rows = self.response["data"]
            self.response["data"] = [r | {"id": r["id"] + half} for r in rows for half in "ab"]
        """,
    )
    mirror_shop(world, hooks={"AfterSourceInvoke": ["Split"]})
    add_rows(world, 5)
    assert world.stage("backfill", "goods").message.startswith(
        "The count check passed: 5 rows were read from the source (its own total was 5), which "
        "hooks and filters made into 10 records, and the mirror holds 10 of these 10 records."
    )


@pytest.mark.parametrize(("rows", "error"), [(3, 2), (3, -2), (75, 2), (75, -20)])
def test_the_probe_names_a_wrong_total(world, rows, error):
    mirror_shop(world, request={}, page_size=10)
    add_rows(world, rows)
    world.shop.switches.total = lambda rows, _: rows + error
    result = ask(world, "probe", "goods")
    assert result.exit_status == 1
    assert f"total is {rows + error}, but it lists" in result.message
    assert f" {rows} rows" in result.message
    assert result.rows[0]["total_matches"] is False
    assert result.rows[0]["largest_page"] is None

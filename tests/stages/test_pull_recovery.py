import logging

import pytest

from syncline.domain.progress import ReadState
from syncline.store.leases import TERM
from syncline_tools.fakes.qiqiao import THROTTLED
from tests.support.forms import fill, mirrored, on_page


def assert_complete(world, form):
    assert mirrored(world) == form.variables()
    assert world.feed("customers") == dict.fromkeys(form.records, False)
    assert world.progress("customers").read.records == len(form.records)


def test_the_token_may_end_between_two_pages(world, customers):
    world.parallel = False
    world.qiqiao.switches.token_calls = 2
    fill(world, customers, 250)
    assert world.stage("pull", "customers").outcome == "done"
    assert_complete(world, customers)


def test_a_throttled_source_is_retried_and_pulled_less_often_until_it_recovers(world, customers):
    fill(world, customers, 150)
    world.qiqiao.fail(when=on_page(2), times=3, body=THROTTLED)
    assert [summary.outcome for summary in world.tick(0)] == ["done"]
    assert_complete(world, customers)
    assert [len(world.tick(240)) for _ in range(3)] == [0, 1, 1]


def test_items_that_dynamodb_leaves_unprocessed_are_written(world, customers):
    world.aws.leave_unprocessed = lambda size: size // 2
    fill(world, customers, 120)
    assert world.stage("pull", "customers").outcome == "done"
    assert_complete(world, customers)


@pytest.mark.parametrize("stage", ["pull", "backfill", "reconcile"])
def test_a_read_goes_on_after_each_deadline(world, customers, stage):
    fill(world, customers, 450)
    world.parallel = False
    world.qiqiao.before_request = lambda request: world.clock.advance(5)
    outcomes = []
    while "done" not in outcomes and len(outcomes) < 12:
        outcomes.append(world.stage(stage, "customers", deadline=world.clock.now() + 14).outcome)
    assert set(outcomes[:-1]) == {"unfinished"}
    assert outcomes[-1] == "done"
    assert_complete(world, customers)


@pytest.mark.parametrize("stage", ["pull", "backfill", "reconcile"])
def test_a_saved_cursor_that_has_expired_is_given_up(world, stage):
    paging = {"cursor": "cursor", "next": "next", "size": "limit"}
    source = {"connection": "shop", "api": "GET /goods", "records": "data", "paging": paging}
    settings = {"type": "QUERY_ONLY", "schedule": "* * * * *", "source": source | {"page_size": 2}}
    world.strategy("goods", settings)
    ids = [world.shop.add("goods", {}) for _ in range(5)]
    world.shop.before_request = lambda _: world.clock.advance(5)
    assert world.stage(stage, "goods", deadline=world.clock.now() + 4).outcome == "unfinished"
    expired = world.shop.fail(status=410, when=lambda call: "cursor" in call.query, times=None)
    assert world.stage(stage, "goods").outcome == "failed"
    world.shop.before_request = lambda call: "cursor" in call.query or setattr(expired, "until", 0)
    assert world.stage(stage, "goods").outcome == "done"
    assert sorted(world.mirror("goods")) == ids


def test_records_written_before_a_store_fault_still_reach_the_feed(world, customers):
    fill(world, customers, 30)
    entry = b'"pk": {"S": "journal#'
    world.aws.fail(when=lambda call: entry in call.content, status=400, body={}, times=None)
    assert world.stage("pull", "customers").outcome == "failed"
    world.aws.heal()
    assert len(mirrored(world)) == 30
    assert world.feed("customers") == {}
    world.stage("pull", "customers")
    assert_complete(world, customers)


def abandon_a_lease(world):
    """As a killed run leaves it."""
    left = {"open": True, "held_until": int(world.clock.now()) + TERM}
    world.store.states._change("customers", ReadState, lambda state: vars(state).update(left))


def test_a_second_reader_says_so_and_a_dead_ones_lease_expires(world, customers):
    abandon_a_lease(world)
    summary = world.stage("pull", "customers")
    assert (summary.outcome, summary.exit_status) == ("busy", 0)
    assert world.qiqiao.calls == []
    world.clock.advance(TERM)
    assert world.stage("pull", "customers").outcome == "done"


def test_unlock_frees_a_lease_at_once(world, customers):
    abandon_a_lease(world)
    assert world.store.states.unlock("customers") == ["read"]
    assert world.stage("pull", "customers").outcome == "done"


def test_a_run_that_was_unlocked_writes_nothing_more(world, customers):
    fill(world, customers, 5)
    world.qiqiao.before_request = lambda request: world.store.states.unlock("customers")
    assert "lost its lease" in world.stage("pull", "customers").message
    assert mirrored(world) == {}


@pytest.mark.parametrize("fault", ["refused login", "dropped login", "dropped page", "echo"])
def test_no_secret_or_token_is_shown_or_stored(world, customers, caplog, fault):
    caplog.set_level(logging.DEBUG, "syncline")
    secret = world.qiqiao.secret
    if fault == "refused login":
        world.qiqiao.secret = "another-secret"
    elif fault == "echo":
        world.stage("pull", "customers")
        body = {"code": 7, "msg": f"bad {world.qiqiao.issued[-1]} {secret}"}
        world.qiqiao.fail(path="/open/", body=body, times=None)
    else:
        world.qiqiao.fail(
            path="access_key" if "login" in fault else "/open/", drop=True, times=None
        )
    summary = world.stage("pull", "customers")
    assert summary.exit_status == 1
    lines = [vars(record) for record in caplog.records]
    shown = repr(
        (summary, lines, world.store.states.runs("customers", 9), world.progress("customers"))
    )
    assert [value for value in (secret, *world.qiqiao.issued) if value in shown] == []

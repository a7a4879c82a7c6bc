from dataclasses import dataclass
from zoneinfo import ZoneInfo

import pytest

from syncline.domain import due
from syncline.domain.progress import Control, DeliverState, GenerateState, Progress, ReadState

NOW = 1_800_000_000  # the start of an hour
SETTINGS = due.settings_version("files", ReadState())


@dataclass
class Timed:
    name: str = "orders"
    schedule: str | None = "*/10 * * * *"
    zone = ZoneInfo("UTC")


def progress(read=None, generate=None, deliver=None, control=None):
    generate = {"source": {"digest": "x"}, "settings": SETTINGS} | (generate or {})
    return Progress(
        ReadState(**read or {}),
        GenerateState(**generate),
        DeliverState(**deliver or {}),
        Control(**control or {}),
    )


def pulled(at, **more):
    return {"pulled_at": at, "caught_up_at": at, "loaded_at": 1} | more


@pytest.mark.parametrize(
    ("read", "wait"),
    [
        ({}, 600),
        ({"unfinished": ["pull"]}, 0),
        ({"slowdown": 1}, 1200),
        ({"slowdown": 8}, 3600),
        ({"slowdown": 1, "unfinished": ["pull"]}, 1200),
    ],
)
def test_the_next_pull(read, wait):
    assert due.next_pull(Timed(), progress(pulled(NOW, **read)), NOW) == NOW + wait


@pytest.mark.parametrize(
    ("read", "expected"),
    [
        ({}, False),
        ({"open": True}, True),
        ({"pending": {"1": False}}, True),
        ({"open": True, "held_until": NOW + 60}, False),
    ],
)
def test_a_pull_is_due_early_only_after_a_dead_reader(read, expected):
    assert due.pull_is_due(Timed(), progress(pulled(NOW, **read)), NOW + 1) is expected


@pytest.mark.parametrize(
    ("read", "schedule", "wait"),
    [
        ({}, None, 3600),
        ({"records": 100_000}, None, 3600),
        ({"records": 1_000_000}, None, 10 * 3600),
        ({"records": 50_000_000}, None, 24 * 3600),
        ({"records": 1_000_000, "reconcile_interval": 7200}, None, 7200),
        ({"records": 1_000_000}, "30 * * * *", 1800),
        ({"reconcile_seconds": 1000}, None, 4000),
        ({}, "30 * * * *", 1800),
        ({"reconcile_seconds": 1000}, "30 * * * *", 5400),
        ({"unfinished": ["reconcile"]}, None, 0),
    ],
)
def test_the_next_reconcile(read, schedule, wait):
    state = progress({"reconciled_at": NOW} | read)
    assert due.next_reconcile(schedule, Timed.zone, state) == NOW + wait


def test_a_mirror_that_was_never_loaded_has_no_reconcile():
    assert due.next_reconcile(None, Timed.zone, progress()) is None


@pytest.mark.parametrize(
    ("own", "customers", "expected"),
    [
        ({}, {"read": {"journal": 9}}, False),
        ({"read": {"journal": 1}}, {}, True),
        ({"read": {"journal": 1, "held_until": NOW + 1}}, {}, False),
        ({"generate": {"unfinished": True}}, {}, True),
        ({"generate": {"open": True}}, {}, True),
        ({"generate": {"open": True, "held_until": NOW + 1}}, {}, False),
        ({"generate": {"settings": "other files"}}, {}, True),
        ({"generate": {"settings": "", "source": None}}, {}, False),
        ({"read": {"earliest": 5}}, {}, True),
        ({"control": {"recheck_requests": 1}}, {}, True),
        ({"generate": {"positions": {"time": NOW}}}, {}, True),
        ({"generate": {"positions": {"time": NOW + 1}}}, {}, False),
        ({"generate": {"positions": {"record customers": 3}}}, {"read": {"journal": 3}}, False),
        ({"generate": {"positions": {"record customers": 3}}}, {"read": {"journal": 4}}, True),
        ({"generate": {"positions": {"receipt customers": 0}}}, {"read": {"journal": 4}}, False),
        ({"generate": {"positions": {"receipt customers": 0}}}, {"control": {"receipts": 1}}, True),
        ({"generate": {"positions": {"read customers": 50}}}, {"read": pulled(49)}, False),
        ({"generate": {"positions": {"read customers": 50}}}, {"read": pulled(50)}, True),
    ],
)
def test_when_generate_is_due(own, customers, expected):
    everyone = {"orders": progress(**own), "customers": progress(**customers)}
    assert due.generate_is_due(Timed(), Timed(), everyone, "files", NOW) is expected


@pytest.mark.parametrize(("ran_at", "expected"), [(NOW - 1, True), (NOW, False)])
def test_a_mirror_fed_strategy_keeps_to_its_own_schedule(ran_at, expected):
    everyone = {"orders": progress({"journal": 5}), "copy": progress(generate={"ran_at": ran_at})}
    assert due.generate_is_due(Timed("copy"), Timed(), everyone, "files", NOW + 1) is expected


@pytest.mark.parametrize(
    ("schedule", "read", "state", "by_hand", "expected"),
    [
        ("0 3 * * *", {}, {}, False, True),
        ("* * * * *", {}, {}, False, False),
        ("* * * * *", {}, {}, True, True),
        ("0 3 * * *", {}, {"extra_pull_at": NOW - 200}, False, False),
        ("0 3 * * *", {"pulled_at": NOW - 10}, {}, True, False),
        ("0 3 * * *", {}, {"positions": {"read orders": NOW + 1}}, True, False),
    ],
)
def test_when_held_groups_get_an_extra_pull(schedule, read, state, by_hand, expected):
    own = progress(pulled(NOW - 200) | read, {"positions": {"read orders": NOW - 80}} | state)
    timed = Timed(schedule=schedule)
    assert due.needs_extra_pull(timed, own, own.generate, NOW, by_hand=by_hand) is expected


@pytest.mark.parametrize(("slowdown", "wait"), [(1, 30), (3, 120), (40, 900)])
def test_deliveries_that_get_nothing_through_are_spaced_out(slowdown, wait):
    assert due.next_deliver(progress(deliver={"slowdown": slowdown, "ran_at": NOW})) == NOW + wait

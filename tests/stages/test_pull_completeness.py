import random

import pytest

from syncline_tools.fakes.qiqiao import BUSY
from tests.support.forms import fill, list_calls, mirrored, on_page


def churn(world, form):
    """Three edits and one delete between any two page requests."""
    chance = random.Random(1)

    def change(request):
        if "page" in request.query:
            with world.qiqiao.lock:
                world.clock.advance(1)
                *edited, deleted = chance.sample(sorted(form.records), 4)
                for record_id in edited:
                    form.edit(record_id, {"level": chance.random().hex()})
                form.delete(deleted)

    world.qiqiao.before_request = change


@pytest.mark.parametrize(
    "switches",
    [{}, {"include_start": False, "include_end": False}, {"window_field": "createDate"}],
    ids=["inclusive", "exclusive", "createDate"],
)
def test_nothing_is_lost_while_the_form_changes_between_pages(world, customers, switches):
    for name, value in switches.items():
        setattr(world.qiqiao.switches, name, value)
    fill(world, customers, 3000)
    churn(world, customers)
    assert world.stage("pull", "customers").outcome == "done"
    assert len(list_calls(world)) <= 3 * 30

    world.qiqiao.before_request = None
    assert world.stage("pull", "customers").outcome == "done"
    mirror, source = mirrored(world), customers.variables()
    assert source.keys() <= mirror.keys()
    if "window_field" not in switches:
        assert {key: mirror[key] for key in source} == source

    assert world.stage("reconcile", "customers").outcome == "done"
    assert mirrored(world) == source
    assert world.progress("customers").read.records == len(source)


@pytest.mark.parametrize("bounds", [True, False])
def test_350_rows_with_one_timestamp_in_a_changing_order_all_arrive(world, customers, bounds):
    switches = world.qiqiao.switches
    switches.shuffle_ties, switches.include_start, switches.include_end = True, bounds, bounds
    fill(world, customers, 350, apart=0)
    assert world.stage("pull", "customers").outcome == "done"
    assert mirrored(world) == customers.variables()


def test_all_rows_arrive_when_the_server_quietly_serves_50(world, customers):
    world.qiqiao.switches.page_cap = 50
    fill(world, customers, 260)
    assert world.stage("pull", "customers").outcome == "done"
    assert mirrored(world) == customers.variables()


def test_a_row_that_appears_30_seconds_after_its_timestamp_arrives(world, customers):
    late = customers.add({"name": "迟到"}, appears_after=30)
    world.clock.advance(10)
    world.stage("pull", "customers")
    assert mirrored(world) == {}
    world.clock.advance(240)
    world.stage("pull", "customers")
    assert list(mirrored(world)) == [late]


def test_a_source_that_ignores_the_window_is_read_whole(world, customers):
    world.qiqiao.switches.window_field = None
    fill(world, customers, 250)
    world.stage("pull", "customers")
    customers.add({"name": "新店"})
    assert world.stage("pull", "customers").outcome == "done"
    assert mirrored(world) == customers.variables()
    assert len(list_calls(world)) < 12


@pytest.mark.parametrize("how", [{"status": 500}, {"body": BUSY}], ids=["500", "inside 200"])
def test_the_watermark_does_not_pass_a_page_that_keeps_failing(world, customers, how):
    world.stage("pull", "customers")
    before = world.progress("customers").read.watermark
    for n in range(250):
        customers.add({"name": f"门店{n}"}, at=before + 1 + n)
    world.clock.advance(1000)
    world.qiqiao.fail(when=on_page(2), times=None, **how)

    assert world.stage("pull", "customers").exit_status == 1
    assert world.progress("customers").read.watermark == before

    world.qiqiao.heal()
    assert world.stage("pull", "customers").exit_status == 0
    assert mirrored(world) == customers.variables()
    assert world.progress("customers").read.watermark > before + 1000


@pytest.mark.parametrize(("rows", "most_calls"), [(250, 15), (200, 40), (50, 50)])
def test_a_source_that_repeats_its_last_page_ends_in_a_report(world, customers, rows, most_calls):
    fill(world, customers, rows)
    world.qiqiao.switches.past_the_end = "last_page"
    honest = world.qiqiao.answer

    def boast(request):
        response = honest(request)
        if "page" in request.query:
            body = response.json
            response = response.of(body | {"data": body["data"] | {"total": 10**6}})
        return response

    world.qiqiao.answer = boast
    summary = world.stage("pull", "customers")
    assert summary.exit_status == 1
    assert "could not be proved complete" in summary.message
    assert len(list_calls(world)) <= most_calls
    assert mirrored(world) == customers.variables()
    assert world.progress("customers").read.watermark is None
    assert "pull" in world.progress("customers").read.unproved


def test_a_quiet_full_load_makes_few_calls_and_an_idle_pull_makes_one(world, customers):
    fill(world, customers, 1000)
    world.stage("pull", "customers")
    assert len(list_calls(world)) <= 1.15 * 10

    world.qiqiao.calls.clear()
    world.aws.calls.clear()
    world.stage("pull", "customers")
    assert len(world.qiqiao.calls) == 1
    assert not [call for call in world.aws.calls if b"syncline-mirror" in call.content]

"""A job is built again when something that it had to do without arrives."""

from decimal import Decimal

import pytest

from syncline.base.times import format_time
from syncline.jobs import state_machine
from syncline.stages.generate import waking
from syncline.stages.generate.waking import CommandListener
from syncline.store.aws import StoreError
from syncline.store.journal import Journal
from syncline_tools.aws.meter import Meter
from tests.support import strategies
from tests.support.forms import DAY
from tests.support.operating import ask

BY_NUMBER = "lookup('customers', number=record.variables.customer"
CODE = "{{ " + BY_NUMBER + ").variables.code }}"
CODE_OR_DEFAULT = "{{ " + BY_NUMBER + ", default={'variables': {'code': '?'}}).variables.code }}"
KNOWN = "{{ " + BY_NUMBER + ", default=none) is not none }}"


def configure(world, customer="", name="orders", **target):
    request = {"no": "{{ record.variables.no }}", "customer": customer}
    world.strategy(name, strategies.orders(request=request, **target))


def fed(world, where=None, schedule=None, **target):
    """`copy` delivers from the mirror of `orders`."""
    settings = strategies.orders(**target)
    world.strategy("orders", strategies.orders() | {"type": "QUERY_ONLY", "target": None})
    source = {"mirror": "orders", "where": where}
    world.strategy("copy", settings | {"source": source, "schedule": schedule})


def sent(world, field="customer"):
    return [call.json[field] for call in world.shop.calls if call.method in ("POST", "PUT")]


def state(world, strategy="orders"):
    (job,) = world.jobs(strategy).values()
    return job.state


@pytest.fixture
def order(customers, orders):
    return orders.add({"no": "SO-1", "total": 1, "customer": "晨光"})


@pytest.fixture(params=["by hand", "by schedule"])
def catch_up(request, world):
    def by_hand():
        world.stage("pull", "customers")
        world.run("orders")

    return by_hand if request.param == "by hand" else lambda: world.tick(240)


@pytest.mark.parametrize("target", [{}, {"when": KNOWN}])
def test_a_default_is_not_used_before_the_mirror_is_loaded(
    world, customers, order, catch_up, target
):
    configure(world, CODE_OR_DEFAULT, **target)
    customers.add({"name": "晨光", "code": "C1"})
    world.run("orders")
    assert "syncline pull customers" in world.jobs("orders")["SO-1"].error
    catch_up()
    assert sent(world) == ["C1"]


def test_a_default_is_used_once_an_empty_mirror_is_loaded(world, order, catch_up):
    configure(world, CODE_OR_DEFAULT)
    world.run("orders")
    catch_up()
    assert sent(world) == ["?"]


def test_a_default_is_not_used_after_a_pull_that_failed_half_way(world, customers, order):
    configure(world, CODE_OR_DEFAULT)
    world.strategy("customers", strategies.customers(page_size=2))
    world.parallel = False
    world.stage("pull", "customers")
    for name in ("A", "B", "C", "D", "晨光"):
        customers.add({"name": name, "code": "C1"})
    world.qiqiao.before_request = lambda _: world.mirror("customers") and world.qiqiao.down(999)
    assert world.stage("pull", "customers").outcome == "failed"
    world.qiqiao.before_request = lambda _: None
    world.qiqiao.heal()
    world.run("orders")
    assert state(world) == "blocked"
    world.tick(240)
    assert sent(world) == ["C1"]


@pytest.mark.parametrize(("target", "expected"), [({}, ["?", "C1"]), ({"update": None}, ["?"])])
def test_a_record_that_arrives_replaces_the_default(
    world, customers, order, catch_up, target, expected
):
    configure(world, CODE_OR_DEFAULT, **target)
    catch_up()
    customer = customers.add({"name": "晨光", "code": "C1"})
    catch_up()
    customers.edit(customer, {"code": "C2"})
    catch_up()
    assert sent(world) == expected
    assert state(world) == "done"


def test_a_skipped_job_goes_when_the_record_that_when_wants_arrives(
    world, customers, order, catch_up
):
    configure(world, CODE, when=KNOWN)
    catch_up()
    assert state(world) == "skipped"
    customers.add({"name": "晨光", "code": "C1"})
    catch_up()
    assert sent(world) == ["C1"]


def test_an_arrival_orphans_no_document(world, customers, order, catch_up):
    configure(world, when=KNOWN.replace("is not", "is"))
    catch_up()
    customers.add({"name": "晨光"})
    catch_up()
    assert state(world) == "done"
    assert len(sent(world)) == 1


@pytest.mark.parametrize(
    "target", [{}, {"requires": ["{{ " + BY_NUMBER + ").variables.code|default('') }}"]}]
)
def test_a_job_goes_when_the_record_that_it_found_is_completed(world, customers, order, target):
    configure(world, CODE, **target)
    customer = customers.add({"name": "晨光"})
    world.tick(240)
    assert state(world) == ("blocked" if target else "failed")
    customers.edit(customer, {"code": "C1"})
    world.tick(240)
    assert sent(world) == ["C1"]


@pytest.mark.parametrize("by", ["number=KEY", "where={'variables.name': KEY}"])
@pytest.mark.parametrize(("asked", "stored"), [(Decimal("7.0"), 7), ("7\u200b ", "7"), (7, "7.0")])
def test_another_spelling_of_a_key_wakes_and_matches(world, customers, orders, by, asked, stored):
    by = by.replace("KEY", "record.variables.customer")
    configure(world, "{{ lookup('customers', " + by + ").variables.code }}")
    orders.add({"no": "SO-1", "customer": asked})
    world.tick(240)
    customers.add({"name": stored, "code": "C1"})
    world.tick(240)
    assert sent(world) == ["C1"]


def test_a_code_that_arrives_replaces_its_default_and_other_changes_send_nothing(world, order):
    code = "{{ code('names', record.variables.customer, default='?') }}"
    world.write("layers/config/codes/names.csv", "from,to\n晚霞,C2\n")
    configure(world, code)
    world.tick()
    configure(world, "code " + code)
    world.tick()
    assert sent(world) == ["?"]
    world.write("layers/config/codes/names.csv", "from,to\n晨光\u200b,C1\n")
    world.tick()
    assert sent(world) == ["?", "code C1"]


@pytest.mark.parametrize("by_hand", [False, True])
@pytest.mark.parametrize("key", ["when", "requires"])
def test_a_job_goes_when_its_time_has_come(world, orders, key, by_hand):
    configure(world, **{key: "{{ CURRENT_TIME > record.variables.at + 500 }}"})
    at = int(world.clock.now())
    orders.add({"no": "SO-1", "at": at})
    world.tick(0)
    assert [summary.stage for summary in world.tick(at + 500 - world.clock.now())] == ["pull"]
    assert sent(world) == []
    world.run("orders") if by_hand else world.tick(1)
    assert state(world) == "done"
    assert world.progress("orders").generate.positions == {}


def test_a_job_goes_in_the_only_hour_that_when_allows(world, orders):
    at = int(world.clock.now()) + 3 * DAY
    hour = format_time(at, world.context("orders").strategy.zone)[:13]
    configure(world, when="{{ CURRENT_TIME|datetime('%Y-%m-%d %H') == '" + hour + "' }}")
    orders.add({"no": "SO-1"})
    world.tick(0)
    assert world.progress("orders").generate.positions == {"time": at - at % 3600}


def test_time_alone_does_not_change_a_delivered_request(world, orders, order):
    configure(world, "{{ record.variables.customer }} {{ CURRENT_TIME }}")
    world.run("orders")
    orders.edit(order, {"memo": "not mapped"})
    world.run("orders")
    orders.edit(order, {"customer": "晚霞"})
    world.run("orders")
    (_, first), (name, second) = map(str.split, sent(world))
    assert name == "晚霞"
    assert int(second) > int(first)


def test_a_job_that_was_given_up_is_not_woken(world, customers, order):
    configure(world, CODE)
    world.tick(240)
    ask(world, "skip", "orders", ids=[order])
    customers.add({"name": "晨光", "code": "C1"})
    world.tick(240)
    assert state(world) == "skipped"


@pytest.mark.parametrize("key", ["where", "when"])
def test_records_go_when_their_condition_is_widened(world, orders, key):
    fed(world, **{key: "{{ record.variables.total > 1 }}"})
    for total in (1, 2):
        orders.add({"no": f"SO-{total}", "total": total})
    world.tick()
    fed(world, **{key: "{{ record.variables.total < 2 }}"})
    world.tick()
    assert sent(world, "no") == ["SO-2", "SO-1"]
    assert {job.state for job in world.jobs("copy").values()} == {"done"}


def test_waking_does_not_make_a_strategy_run_ahead_of_its_schedule(world, customers, orders, order):
    fed(world, schedule="0 3 * * *", request={"no": "{{ record.variables.no }}", "customer": CODE})
    world.run("copy")
    customers.add({"name": "晨光", "code": "C1"})
    orders.add({"no": "SO-2", "customer": "晨光"})
    world.tick(240)
    assert sent(world, "no") == ["SO-1"]


def test_a_job_that_a_command_blocks_is_woken(world, customers, order):
    configure(world, "x")
    world.tick(240)
    configure(world, CODE)
    world.tick()
    ask(world, "resend", "orders", ids=[order])
    customers.add({"name": "晨光", "code": "C1"})
    world.tick(240)
    assert sent(world) == ["x", "C1"]


def test_an_arrival_while_a_command_saves_its_job_is_not_lost(world, customers, order, monkeypatch):
    configure(world, "x")
    world.tick(240)
    configure(world, CODE)
    world.tick()
    ask_for_recheck = CommandListener.before_save

    def arrive_meanwhile(*arguments):
        monkeypatch.undo()
        ask_for_recheck(*arguments)
        customers.add({"name": "晨光", "code": "C1"})
        world.tick(240)

    monkeypatch.setattr(CommandListener, "before_save", arrive_meanwhile)
    ask(world, "resend", "orders", ids=[order])
    world.tick()
    assert sent(world) == ["x", "C1"]


def test_an_arrival_while_generate_saves_its_job_is_not_lost(world, customers, order, monkeypatch):
    configure(world, CODE)
    register = waking.Waker.before_save

    def arrive_meanwhile(*arguments):
        monkeypatch.undo()
        customers.add({"name": "晨光", "code": "C1"})
        world.stage("pull", "customers")
        register(*arguments)

    monkeypatch.setattr(waking.Waker, "before_save", arrive_meanwhile)
    world.run("orders")
    assert state(world) == "blocked"
    world.tick(1)
    assert sent(world) == ["C1"]


def test_a_receipt_whose_announcement_failed_is_announced_later(world, orders, monkeypatch):
    orders.add({"no": "SO-1", "total": 1})
    request = {"of": "{{ delivered('orders', id=record.id) }}"}
    body = strategies.orders(api="POST /bodies", request=request, find=None, update=None)
    world.strategy("bodies", body | {"source": {"mirror": "orders"}, "schedule": None})
    world.run("bodies")
    world.stage("generate", "orders")

    def fail(*_):
        raise StoreError("The table is throttled.")

    with monkeypatch.context() as broken:
        broken.setattr(Journal, "append", fail)
        assert world.stage("deliver", "orders").outcome == "failed"
    world.tick()
    world.tick()
    assert state(world, "bodies") == "done"


def test_a_job_that_an_earlier_release_blocked_is_woken(world, customers, order):
    configure(world, CODE)
    world.tick(240)
    jobs = world.store.jobs("orders")
    jobs.change(jobs.get(order), lambda job: state_machine.wait_for(job, ()))
    world.store.waits("orders").drop_some()
    with world.store.states.lease("orders", waking.GenerateState) as lease:
        lease.state.positions, lease.state.settings, lease.state.selection = {}, "", ""
    world.tick()
    customers.add({"name": "晨光", "code": "C1"})
    world.tick(240)
    assert sent(world) == ["C1"]


@pytest.mark.parametrize("by_hand", [False, True])
def test_an_unrelated_arrival_builds_no_blocked_job(world, customers, orders, by_hand):
    configure(world, CODE)
    for serial in range(40):
        orders.add({"no": f"SO-{serial}", "customer": f"C-{serial}"})
    world.tick(240)
    customers.add({"name": "晨光"})
    world.stage("pull", "customers")
    world.aws.meter = meter = Meter()
    world.stage("generate", "orders", by_hand=by_hand)
    assert meter.calls.total() < (25 if by_hand else 17)


def test_a_record_whose_creation_time_is_unreadable_waits_for_a_person(world):
    source = {"connection": "shop", "api": "GET /sales", "records": "data", "paging": "none"}
    source |= {"created": "made", "start": "2026-01-01"}
    settings = strategies.orders(request={"no": "{{ record.no }}"})
    world.strategy("orders", settings | {"source": source})
    sale = world.shop.add("sales", {"no": "SO-1", "made": "last Tuesday"})
    world.run("orders")
    assert "`made` is 'last Tuesday'" in world.jobs("orders")[sale].error
    ask(world, "resend", "orders", ids=[sale])
    world.run("orders")
    assert sent(world, "no") == ["SO-1"]

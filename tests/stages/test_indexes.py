"""Lookups by field use an index, which builds itself and follows the mirror."""

import pytest

from syncline.domain.indexes import is_built
from syncline.domain.progress import ReadState
from syncline.stages.pull import indexing
from tests.support import strategies

CODE = ("variables.code",)
BY_CODE = "where={'variables.code': record.variables.customer}"


def configure(world, by=BY_CODE):
    customer = f"{{{{ lookup('customers', {by}).variables.name }}}}"
    request = {"no": "{{ record.variables.no }}", "customer": customer}
    world.strategy("orders", strategies.orders(request=request))


@pytest.fixture
def customers(world):
    """A mirror that was loaded before any lookup named it."""
    world.strategy("customers", strategies.customers())
    form = world.qiqiao.form("customers")
    ids = [form.add({"name": f"N{at}", "code": f"C{at}"}) for at in range(5)]
    world.stage("pull", "customers")
    assert world.progress("customers").read.indexes == {}
    return ids


def order(world, customer):
    """The customer that a new order was sent with, or else the state of its job."""
    no = f"SO-{len(world.jobs('orders'))}"
    world.qiqiao.form("orders").add({"no": no, "customer": customer})
    world.run("orders")
    sent = {document["no"]: document["customer"] for document in world.shop.documents()}
    return sent.get(no) or world.jobs("orders")[no].state


def walks(world, since):
    """How many queries have read the customers' records themselves."""
    calls = world.aws.calls[since:]
    queries = [c for c in calls if c.headers.get("x-amz-target", "").endswith("Query")]
    return sum(b"record#customers#" in call.content for call in queries)


def test_generate_builds_the_index_once_and_it_follows_edits_and_deletes(world, customers):
    configure(world)
    assert order(world, "C1") == "N1"
    form = world.qiqiao.form("customers")
    form.edit(customers[2], {"code": "C9\u200b"})
    form.delete(customers[3])
    world.stage("reconcile", "customers")
    since = len(world.aws.calls)
    assert [order(world, code) for code in ("C9", "C2", "C3")] == ["N2", "blocked", "blocked"]
    assert walks(world, since) == 0


def test_a_lookup_is_answered_while_another_run_holds_the_mirror(world, customers):
    configure(world)
    with world.store.states.lease("customers", ReadState):
        assert order(world, "C1") == "N1"
    assert not is_built(CODE, world.progress("customers").read)


def test_a_build_that_is_stopped_continues_and_keeps_the_edits_made_meanwhile(
    world, customers, monkeypatch
):
    configure(world)
    monkeypatch.setattr(indexing, "_RECORDS_AT_A_TIME", 2)
    mirror = world.store.mirror("customers")
    add = type(mirror).add_to_indexes

    def slowly(*arguments):
        add(*arguments)
        world.clock.advance(50)

    monkeypatch.setattr(type(mirror), "add_to_indexes", slowly)
    for turn in range(4):
        assert not mirror.has_index(CODE)
        for key in customers:
            world.qiqiao.form("customers").edit(key, {"code": f"{key}/{min(turn, 1)}"})
        world.stage("pull", "customers", deadline=world.clock.now() + 45)
    assert mirror.has_index(CODE)
    for key in customers:
        assert [record.head.id for record in mirror.matching(CODE, (f"{key}/1",))] == [key]


def test_an_index_that_ended_is_built_again_with_what_it_missed(world, customers):
    configure(world)
    world.stage("pull", "customers")
    configure(world, "id=record.variables.customer")
    world.qiqiao.form("customers").edit(customers[1], {"code": "C7"})
    world.stage("pull", "customers")
    assert not world.store.mirror("customers").has_index(CODE)
    configure(world)
    assert [order(world, code) for code in ("C7", "C1")] == ["N1", "blocked"]


def test_a_number_that_is_stored_with_invisible_characters_is_found(world, customers):
    world.qiqiao.form("customers").add({"name": "\ufeff甲 "})
    world.stage("pull", "customers")
    configure(world, "number=record.variables.customer")
    assert order(world, "甲") == "\ufeff甲 "
    assert order(world, "乙") == "blocked"
    world.qiqiao.form("customers").add({"name": "乙\u200b"})
    world.stage("pull", "customers")
    world.run("orders")
    assert world.jobs("orders")["SO-1"].state == "done"

"""What a deliver run makes up for, after one that was killed."""

from dataclasses import replace

import pytest

from syncline.domain.progress import DeliverState
from syncline.stages.deliver import deliver
from syncline.store.aws import StoreError
from syncline.store.write_buffer import WriteBuffer
from tests.support import strategies
from tests.support.operating import add_orders, ask


@pytest.fixture
def order(world, monkeypatch):
    """An order that is delivered by a run which dies before it writes its buffer."""
    world.strategy("orders", strategies.orders())
    (order,) = add_orders(world, 1)
    with monkeypatch.context() as patch:
        patch.setattr(WriteBuffer, "flush", lambda buffer: None)
        assert world.run("orders").outcome == "done"
    progress = world.progress("orders")
    progress = replace(progress, deliver=DeliverState(open=True, target=progress.deliver.target))
    world.store.states.overwrite("orders", progress)
    assert receipt_owner(world) is None
    return order


def receipt_owner(world):
    claim = world.store.claims.get(world.jobs("orders")["SO-0"].claims[-1])
    return claim and claim.job.id


def test_a_job_that_is_no_longer_done_gets_its_claim_too(world, order):
    world.qiqiao.form("orders").edit(order, {"total": 9})
    world.run("orders")
    assert receipt_owner(world) == order


def test_a_recovery_that_fails_is_repeated(world, order, monkeypatch):
    def fail(*_, **__):
        raise StoreError("The table cannot be reached.")

    announced = world.progress("orders").control.receipts
    with monkeypatch.context() as patch:
        patch.setattr(deliver, "open_delivery_context", fail)
        assert world.stage("deliver", "orders").outcome == "failed"
    world.stage("deliver", "orders")
    assert receipt_owner(world) == order
    assert world.progress("orders").control.receipts > announced


def test_a_rebind_leaves_the_recovery_to_the_next_run(world, order):
    announced = world.progress("orders").control.receipts
    ask(world, "rebind", "orders")
    assert world.stage("deliver", "orders").outcome == "done"
    assert receipt_owner(world) == order
    assert world.progress("orders").control.receipts > announced

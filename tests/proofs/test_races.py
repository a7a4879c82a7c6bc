"""Stalls, kills and concurrent runs at exact moments, which random seeds seldom meet."""

import pytest

from syncline.stages.job_actions import resolve
from tests.proofs.scenarios.orders import Orders
from tests.support import strategies


@pytest.fixture
def stack(tmp_path):
    with Orders(tmp_path) as made:
        made.customers.add({"name": "百汇超市"})
        yield made


def order(stack, no="SO-1"):
    return stack.orders.add({"no": no, "total": 1, "customer": "百汇超市"})


def delivered_order(stack):
    key = order(stack)
    stack.tick()
    stack.tick()
    return key


def once(stack, words, instead):
    """The next write whose name or content has all of `words` is made by `instead(call)`."""

    def intercept(call):
        text = f"{call} {call.request.content.decode(errors='ignore')}"
        if not (call.writes and all(word in text for word in words)):
            return call.land()
        stack.intercept = type(call).land
        met.append(call)
        return instead(call)

    met, stack.intercept = [], intercept
    return met


def then(action):
    def instead(call):
        response = call.land()
        action()
        return response

    return instead


MARK = ("job#orders", "#sending#")


def test_a_sender_that_wakes_after_another_has_sent_sends_nothing(stack):
    order(stack)
    met = once(stack, MARK, then(lambda: stack.tick(200)))
    stack.tick()
    assert met
    stack.assert_converges()


def test_settle_counts_from_the_send_however_long_that_waited_for_its_turn(stack):
    def wait_then_die_sending():
        stack.clock.advance(40)
        posts.append(once(stack, ["shop POST"], lambda _: stack.kill()))

    posts = []
    order(stack)
    once(stack, MARK, then(wait_then_die_sending))
    stack.tick()
    stack.tick(100)
    posts[0][0].land()
    stack.assert_converges()


def test_a_sender_that_wakes_with_an_old_reply_leaves_the_job_alone(stack):
    def others_go_on():
        stack.clock.advance(1)
        stack.orders.edit(key, {"total": 2})
        stack.tick(200)

    key = order(stack)
    met = once(stack, ["shop POST"], then(others_go_on))
    stack.tick()
    assert met
    stack.assert_converges()


def test_a_stalled_hook_does_not_un_audit_what_another_run_has_finished(stack):
    def stall_at_the_status(call):
        response = call.land()
        if ".ExecuteBillQuery." in call.request.path:
            stack.intercept = type(call).land
            stack.tick(200)
        return response

    stack.orders.edit(delivered_order(stack), {"total": 2})
    stack.intercept = stall_at_the_status
    stack.tick()
    assert stack.intercept is not stall_at_the_status
    stack.assert_converges()


def test_a_document_is_audited_again_though_its_edit_was_taken_back(stack):
    key = delivered_order(stack)
    stack.orders.edit(key, {"total": 2})
    met = once(stack, [".UnAudit."], then(stack.kill))
    stack.tick()
    assert met
    stack.orders.edit(key, {"total": 1})
    stack.assert_converges()


def test_a_job_in_doubt_learns_that_what_it_waits_for_has_arrived(stack):
    key = order(stack)
    once(stack, ["shop POST"], lambda _: None)
    stack.tick()
    stack.orders.edit(key, {"customer": "新丰商行"})
    stack.tick()
    assert stack.jobs("orders")["SO-1"].pending_write
    stack.customers.add({"name": "新丰商行"})
    stack.tick()
    stack.assert_converges()


def test_a_delivery_wakes_those_that_wait_on_it_though_its_run_then_fails(stack):
    order(stack)
    met = once(stack, ["history#orders"], lambda _: None)
    stack.tick()
    assert met
    stack.assert_converges()


def test_a_receipt_given_by_a_person_wakes_those_that_wait_on_it(stack):
    stack.strategy("orders", strategies.orders(find=None))
    stack.deploy()
    order(stack)
    stack.shop.fail("POST", drop=True, after=True)
    stack.tick()
    stack.tick()
    (stored,) = stack.store.jobs("orders").get_many(stack.orders.records).values()
    resolve(stack.context("orders"), stored, "1001")
    stack.tick()
    assert stack.jobs("outstock")["SO-1"].state == "done"


def test_an_orphan_that_comes_back_wakes_those_that_wait_on_it(stack):
    stack.strategy("orders", strategies.orders(when="{{ record.variables.total == 1 }}"))
    stack.deploy()
    key = order(stack)
    stack.tick()
    stack.orders.edit(key, {"total": 2})
    stack.tick(stages=["pull"])
    stack.invoke("generate", "orders")
    stack.orders.edit(key, {"total": 1})
    stack.tick(stages=["pull"])
    stack.invoke("generate", "outstock")
    assert stack.jobs("outstock")["SO-1"].state == "blocked"
    stack.tick()
    stack.tick()
    assert stack.jobs("outstock")["SO-1"].state == "done"


def test_reconcile_repairs_what_a_reader_wrote_after_its_lease_had_expired(stack):
    def land_late(call):
        stack.customers.delete(key)
        stack.tick(61)
        return call.land()

    stack.tick()
    key = stack.customers.add({"name": "街角小铺"})
    met = once(stack, ["record#customers"], land_late)
    stack.tick()
    assert met
    stack.assert_converges(by_pull=False)

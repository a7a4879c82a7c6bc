"""Single moments at which a stall, a kill or a rival run once broke a promise."""

import pytest

from syncline.stages.generate.requeue import resolve
from tests.proofs.invariants import Business
from tests.support import strategies


@pytest.fixture
def business(tmp_path):
    with Business(tmp_path) as made:
        made.customers.add({"name": "百汇超市"})
        yield made


def order(business, no="SO-1"):
    return business.orders.add({"no": no, "total": 1, "customer": "百汇超市"})


def delivered_order(business):
    key = order(business)
    business.tick()
    business.tick()
    return key


def once(business, words, instead):
    """The next write whose name or content has all of `words` is made by `instead(call)`."""

    def meddle(call):
        text = f"{call} {call.request.content.decode(errors='ignore')}"
        if not (call.writes and all(word in text for word in words)):
            return call.land()
        business.meddle = type(call).land
        met.append(call)
        return instead(call)

    met, business.meddle = [], meddle
    return met


def then(action):
    def instead(call):
        response = call.land()
        action()
        return response

    return instead


MARK = ("job#orders", "#sending#")


def test_a_sender_that_wakes_after_another_has_sent_sends_nothing(business):
    order(business)
    met = once(business, MARK, then(lambda: business.tick(200)))
    business.tick()
    assert met
    business.assert_converges()


def test_settle_counts_from_the_send_however_long_that_waited_for_its_turn(business):
    def wait_then_die_sending():
        business.clock.advance(40)
        posts.append(once(business, ["shop POST"], lambda _: business.kill()))

    posts = []
    order(business)
    once(business, MARK, then(wait_then_die_sending))
    business.tick()
    business.tick(100)
    posts[0][0].land()
    business.assert_converges()


def test_a_sender_that_wakes_with_an_old_reply_leaves_the_job_alone(business):
    def others_go_on():
        business.clock.advance(1)
        business.orders.edit(key, {"total": 2})
        business.tick(200)

    key = order(business)
    met = once(business, ["shop POST"], then(others_go_on))
    business.tick()
    assert met
    business.assert_converges()


def test_a_stalled_hook_does_not_un_audit_what_another_run_has_finished(business):
    def stall_at_the_status(call):
        response = call.land()
        if ".ExecuteBillQuery." in call.request.path:
            business.meddle = type(call).land
            business.tick(200)
        return response

    business.orders.edit(delivered_order(business), {"total": 2})
    business.meddle = stall_at_the_status
    business.tick()
    assert business.meddle is not stall_at_the_status
    business.assert_converges()


def test_a_document_is_audited_again_though_its_edit_was_taken_back(business):
    key = delivered_order(business)
    business.orders.edit(key, {"total": 2})
    met = once(business, [".UnAudit."], then(business.kill))
    business.tick()
    assert met
    business.orders.edit(key, {"total": 1})
    business.assert_converges()


def test_a_job_in_doubt_learns_that_what_it_waits_for_has_arrived(business):
    key = order(business)
    once(business, ["shop POST"], lambda _: None)
    business.tick()
    business.orders.edit(key, {"customer": "新丰商行"})
    business.tick()
    assert business.jobs("orders")["SO-1"].pending_write
    business.customers.add({"name": "新丰商行"})
    business.tick()
    business.assert_converges()


def test_a_delivery_wakes_those_that_wait_on_it_though_its_run_then_fails(business):
    order(business)
    met = once(business, ["history#orders"], lambda _: None)
    business.tick()
    assert met
    business.assert_converges()


def test_a_receipt_given_by_a_person_wakes_those_that_wait_on_it(business):
    business.strategy("orders", strategies.orders(find=None))
    business.deploy()
    order(business)
    business.shop.fail("POST", drop=True, after=True)
    business.tick()
    business.tick()
    (stored,) = business.store.jobs("orders").get_many(business.orders.records).values()
    resolve(business.context("orders"), stored, "1001")
    business.tick()
    assert business.jobs("outstock")["SO-1"].state == "done"


def test_an_orphan_that_comes_back_wakes_those_that_wait_on_it(business):
    business.strategy("orders", strategies.orders(when="{{ record.variables.total == 1 }}"))
    business.deploy()
    key = order(business)
    business.tick()
    business.orders.edit(key, {"total": 2})
    business.tick(stages=["pull"])
    business.invoke("generate", "orders")
    business.orders.edit(key, {"total": 1})
    business.tick(stages=["pull"])
    business.invoke("generate", "outstock")
    assert business.jobs("outstock")["SO-1"].state == "blocked"
    business.tick()
    business.tick()
    assert business.jobs("outstock")["SO-1"].state == "done"


def test_reconcile_repairs_what_a_reader_wrote_after_its_lease_had_expired(business):
    def land_late(call):
        business.customers.delete(key)
        business.tick(61)
        return call.land()

    business.tick()
    key = business.customers.add({"name": "街角小铺"})
    met = once(business, ["record#customers"], land_late)
    business.tick()
    assert met
    business.assert_converges(by_pull=False)

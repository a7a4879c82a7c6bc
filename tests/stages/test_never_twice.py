import pytest

from syncline.commands.search import named_jobs
from syncline.stages import job_actions
from syncline.stages.generate.wiring import builder_for
from tests.support import strategies

LOSSES = {"drop": {"drop": True}, "502": {"status": 502}, "timeout": {"hold": True}}
LOSSES |= {"500": {"status": 500}, "no receipt": {"body": {"code": 0, "data": {}}}}


@pytest.fixture
def order(orders):
    return orders.add({"no": "SO-1", "total": 1})


def job(world):
    return world.jobs("orders")["SO-1"]


def posts(world):
    return len(world.shop.calls_to("POST"))


@pytest.mark.parametrize("how", LOSSES.values(), ids=LOSSES)
def test_a_saved_document_whose_reply_is_lost_is_found(world, order, how):
    world.connect("shop", timeout=1)
    world.shop.fail("POST", after=True, **how)
    assert world.run("orders").exit_status == 0
    (document,) = world.shop.documents()
    assert (job(world).state, job(world).receipt) == ("done", document["id"])


def test_not_there_is_not_believed_until_settle_has_passed(world, order):
    world.shop.fail("POST", drop=True)
    world.run("orders")
    world.clock.advance(100)
    world.stage("deliver", "orders")
    assert (job(world).state, posts(world)) == ("retry", 1)
    world.clock.advance(30)
    world.stage("deliver", "orders")
    assert (job(world).state, len(world.shop.documents())) == ("done", 1)


@pytest.mark.parametrize("how", [{"status": 500}, {"body": {"code": 9, "data": []}}])
def test_a_failed_find_is_no_answer(world, order, how):
    world.shop.fail("POST", drop=True, after=True)
    world.shop.fail("GET", nth=2, times=None, **how)
    world.run("orders")
    world.clock.advance(1000)
    world.stage("deliver", "orders")
    assert (job(world).state, posts(world)) == ("retry", 1)
    world.shop.heal()
    world.stage("deliver", "orders")
    assert (job(world).state, posts(world)) == ("done", 1)


@pytest.mark.parametrize("saved", [True, False])
def test_with_no_find_a_person_resolves_the_doubt(world, orders, order, saved):
    world.strategy("orders", strategies.orders(find=None))
    world.shop.fail("POST", drop=True, after=saved)
    assert world.run("orders").exit_status == 1
    orders.edit(order, {"total": 2})
    world.clock.advance(1000)
    run = world.context("orders")
    list(job_actions.retry(builder_for(run), [order]))
    world.run("orders")
    assert (job(world).state, posts(world)) == ("unknown", 1)

    job_actions.resolve(run, *named_jobs(run, [order]), "1001" if saved else None)
    assert world.stage("deliver", "orders").exit_status == 0
    assert world.shop.documents() == [{"id": "1001", "no": "SO-1", "total": 2}]


def test_a_send_that_would_not_fit_the_deadline_is_not_begun(world, order):
    world.stage("pull", "orders")
    world.stage("generate", "orders")
    assert world.stage("deliver", "orders", deadline=world.clock.now() + 5).outcome == "unfinished"
    assert (job(world).state, job(world).attempts, posts(world)) == ("queued", 0, 0)


def test_an_idempotent_target_is_simply_sent_to_again(world, order):
    world.strategy("orders", strategies.orders(find=None, update=None, idempotent=True))
    world.shop.fail("POST", drop=True)
    world.run("orders")
    world.stage("deliver", "orders")
    assert (job(world).state, job(world).receipt) == ("done", "1001")


def test_an_edit_during_the_send_ends_as_the_newest_version_in_one_document(world, orders, order):
    def edit(request):
        if request.method == "POST":
            orders.edit(order, {"total": 2})
            world.stage("pull", "orders")
            world.stage("generate", "orders")

    world.shop.before_request = edit
    world.run("orders")
    assert world.shop.documents() == [{"id": "1001", "no": "SO-1", "total": 2}]
    assert job(world).state == "done"


def test_an_update_in_doubt_is_sent_again_and_a_newer_one_waits_for_it(world, orders, order):
    world.run("orders")
    orders.edit(order, {"total": 2})
    world.shop.fail("PUT", status=503)
    world.run("orders")
    world.stage("deliver", "orders")
    assert world.shop.documents()[0]["total"] == 2

    orders.edit(order, {"total": 3})
    world.run("orders")
    assert (job(world).state, world.shop.documents()[0]["total"]) == ("retry", 2)
    world.tick(120)
    assert (job(world).state, world.shop.documents()[0]["total"]) == ("done", 3)


def test_an_edit_with_no_way_to_update_fails_rather_than_post_twice(world, orders, order):
    world.strategy("orders", strategies.orders(update=None))
    world.run("orders")
    orders.edit(order, {"total": 2})
    assert world.run("orders").exit_status == 1
    assert (job(world).state, posts(world)) == ("failed", 1)


@pytest.mark.parametrize("if_exists", ["fail", "adopt", "update"])
def test_of_two_records_with_one_number_the_second_fails_naming_the_first(world, orders, if_exists):
    world.strategy("orders", strategies.orders(if_exists=if_exists))
    for total in range(2):
        orders.add({"no": "SO-1", "total": total})
    world.run("orders")
    jobs = {job.state: job for job in world.store.jobs("orders").walk()}
    assert jobs["done"].id in jobs["failed"].error
    assert len(world.shop.documents()) == 1


def test_a_document_that_another_strategy_owns_is_never_adopted(world, order):
    world.run("orders")
    rival = strategies.orders(if_exists="update") | {"source": {"mirror": "orders"}}
    rival["target"]["find"]["request"]["limit"] = 5
    world.strategy("rival", rival)
    world.run("rival")
    assert "of orders" in world.jobs("rival")["SO-1"].error
    assert world.shop.calls_to("PUT") == []


@pytest.mark.parametrize(
    ("if_exists", "state", "receipt", "total"),
    [("fail", "failed", None, 9), ("adopt", "done", "1001", 9), ("update", "done", "1001", 1)],
)
def test_a_document_that_someone_keyed_in(world, order, if_exists, state, receipt, total):
    world.strategy("orders", strategies.orders(if_exists=if_exists))
    world.shop.add("orders", {"no": "SO-1", "total": 9})
    world.run("orders")
    assert (job(world).state, job(world).receipt) == (state, receipt)
    assert [document["total"] for document in world.shop.documents()] == [total]
    assert state == "done" or "1001" in job(world).error


def test_a_number_is_free_again_once_its_record_has_failed_and_moved_on(world, orders):
    world.strategy("orders", strategies.orders(retry={"attempts": 1}))
    world.shop.required = {"total"}
    orders.add({"no": "SO-1", "total": ""})
    world.run("orders")
    orders.add({"no": "SO-1", "total": 5})
    world.run("orders")
    assert [document["total"] for document in world.shop.documents()] == [5]

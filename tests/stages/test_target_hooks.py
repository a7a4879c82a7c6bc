import pytest

from syncline.base.errors import ConfigError
from syncline.stages import job_actions
from syncline.stages.generate.wiring import builder_for
from tests.support import strategies


def mount(world, point, body, **target):
    world.hook("Mine", point, body)
    world.strategy("orders", strategies.orders(hooks={point: ["Mine"]}, **target))


def notes(world, record_id):
    return world.store.mirror("orders").notes([record_id]).get(record_id)


@pytest.mark.parametrize("point", ["AfterTargetGenerate", "BeforeTargetInvoke"])
def test_a_record_that_makes_a_hook_raise_fails_with_the_traceback_alone(world, orders, point):
    mount(world, point, "def run(self):\n    self.request['share'] = 6 // self.request['total']")
    for total in (0, 2, 3):
        orders.add({"no": f"SO-{total}", "total": total})
    assert world.run("orders").exit_status == 1
    job = world.jobs("orders")["SO-0"]
    assert job.state == "failed"
    assert "Mine.py" in job.error
    assert "ZeroDivisionError" in job.error
    assert sorted(document["share"] for document in world.shop.documents()) == [2, 3]


@pytest.mark.parametrize("point", ["AfterTargetGenerate", "BeforeTargetInvoke"])
def test_a_changed_hook_sends_nothing_until_resend(world, orders, point):
    order = orders.add({"no": "SO-1", "total": 1})
    for version in (1, 2):
        mount(world, point, f"def run(self):\n    self.request['version'] = {version}")
        world.run("orders")
    assert world.shop.documents()[0]["version"] == 1
    run = world.context("orders")
    list(job_actions.resend(builder_for(run), [order], named=False))
    world.stage("deliver", "orders")
    assert [document["version"] for document in world.shop.documents()] == [2]


def test_find_asks_for_the_number_that_a_hook_gave(world, orders):
    mount(world, "BeforeTargetInvoke", "def run(self):\n    self.request['no'] += '-WEB'")
    orders.add({"no": "SO-1", "total": 1})
    world.shop.fail("POST", drop=True, after=True)
    world.run("orders")
    assert world.jobs("orders")["SO-1"].receipt == "1001"


def test_a_hook_that_raises_after_a_success_is_retried_and_nothing_is_sent_again(world, orders):
    mount(world, "AfterTargetInvoke", "def run(self):\n    raise ValueError('not yet')")
    order = orders.add({"no": "SO-1", "total": 1})
    assert world.run("orders").exit_status == 1
    job = world.jobs("orders")["SO-1"]
    assert job.state == "done"
    assert "not yet" in job.hook_error

    note = "self.adapter.data.update(self.job.ids[0], {'id': self.response['data']['id']})"
    mount(world, "AfterTargetInvoke", f"def run(self):\n    {note}")
    world.tick()
    assert world.jobs("orders")["SO-1"].hook_error is None
    assert notes(world, order) == {"id": "1001"}
    assert len(world.shop.calls_to("POST")) == 1


def test_a_note_survives_pulls_reaches_the_feed_and_causes_no_delivery(world, orders):
    world.strategy("orders", strategies.orders(hooks={"AfterTargetInvoke": ["ReceiptWriteBack"]}))
    order = orders.add({"no": "SO-1", "total": 1})
    world.shop.fail("POST", drop=True, after=True)
    world.run("orders")
    assert len(world.store.mirror("orders").changes(None, 9)) == 2
    orders.edit(order, {"memo": "not mapped"})
    world.shop.calls.clear()
    world.run("orders")
    assert (notes(world, order), world.shop.calls) == ({"resultId": "1001"}, [])


def test_a_hook_can_turn_a_refusal_into_a_success(world, orders):
    world.hook(
        "Mine",
        "AfterTargetInvoke",
        """
        def run(self):
            if not self.ok:
                self.response = {"code": 0, "data": {"id": self.response["existing"]}}
        """,
    )
    hooks = {"AfterTargetInvoke": ["Mine", "ReceiptWriteBack"]}
    world.strategy("orders", strategies.orders(hooks=hooks))
    order = orders.add({"no": "SO-1", "total": 1})
    world.shop.fail("POST", body={"code": 7, "existing": "77"})
    world.run("orders")
    assert world.jobs("orders")["SO-1"].state == "done"
    assert notes(world, order) == {"resultId": "77"}


def test_a_hook_cannot_turn_a_success_into_a_refusal(world, orders):
    body = """
        def run(self):
            self.response["code"] = 1
            self.adapter.data.update(self.job.ids[0], {"code": self.response["code"]})
    """
    mount(world, "AfterTargetInvoke", body)
    order = orders.add({"no": "SO-1", "total": 1})
    assert world.run("orders").exit_status == 0
    world.tick(3600)
    job = world.jobs("orders")["SO-1"]
    assert (job.state, job.receipt, job.error) == ("done", "1001", None)
    assert notes(world, order) == {"code": 1}
    assert world.shop.documents() == [{"id": "1001", "no": "SO-1", "total": 1}]
    assert len(world.shop.calls_to("POST")) == 1


def test_deferred_work_is_retried_and_then_shows_as_failed(world, orders):
    mount(
        world,
        "AfterTargetInvoke",
        """
        def run(self):
            self.adapter.defer("tell", no=self.job.number)
        def tell(self, no):
            assert self.adapter.invoke("POST /mail", {"about": no})["code"] == 0
        """,
        retry={"attempts": 2, "backoff": 60},
    )
    orders.add({"no": "SO-1", "total": 1})
    world.shop.fail("POST", "/mail", body={"code": 1}, times=2)
    world.run("orders")
    tasks = world.store.tasks("orders")
    assert tasks.counts() == {"waiting": 1, "failed": 0}
    world.tick()
    assert tasks.counts() == {"waiting": 0, "failed": 1}

    job_actions.retry_tasks(world.context("orders"))
    world.tick()
    assert [mail["about"] for mail in world.shop.documents("mail")] == ["SO-1"]
    assert tasks.counts() == {"waiting": 0, "failed": 0}


def test_a_secret_that_a_hook_copies_from_the_request_reaches_the_target(world, orders):
    world.secrets["SHOP-KEY"] = "s3cret-key"
    request = {
        "no": "{{ record.variables.no }}",
        "key": "{{ secret['SHOP-KEY'] }}",
        "spare": "{{ secret.SPARE|default(omit) }}",
    }
    body = "def run(self):\n    self.adapter.invoke('GET /orders', {'key': self.request['key']})"
    mount(world, "BeforeTargetInvoke", body, request=request)
    order = orders.add({"no": "SO-1"})
    world.run("orders")
    assert world.shop.calls_to("GET")[0].target == "/orders?key=s3cret-key"
    assert world.shop.documents() == [{"id": "1001", "no": "SO-1", "key": "s3cret-key"}]
    assert "s3cret-key" not in repr(list(world.store.jobs("orders").history(order)))


def test_a_secret_that_the_request_lacks_is_named_before_anything_is_sent(world, orders):
    request = {"no": "{{ record.variables.no }}", "key": "{{ secret.KEY }}"}
    world.strategy("orders", strategies.orders(request=request, find=None))
    world.secrets["KEY"] = "s3cret-key"
    orders.add({"no": "SO-1"})
    world.stage("pull", "orders")
    world.stage("generate", "orders")
    del world.secrets["KEY"]
    with pytest.raises(ConfigError, match=r"target\.request\.key: secret\.KEY has no value"):
        world.stage("deliver", "orders")
    assert world.jobs("orders")["SO-1"].state == "queued"

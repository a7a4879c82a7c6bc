import socket
from decimal import Decimal

import pytest

from syncline_tools.fakes.server import Response
from syncline_tools.stack import FunctionError, LocalStack
from tests.support.operating import add_orders
from tests.support.strategies import customers, orders


@pytest.fixture
def stack(world, syncline, monkeypatch, tmp_path_factory):
    world.connect("qiqiao", secret="{{ secret.Q }}")
    world.strategy("customers", customers())
    world.strategy("orders", orders())
    monkeypatch.chdir(tmp_path_factory.mktemp("no-project"))
    with LocalStack(world.root, world.clock, secrets={"Q": world.qiqiao.secret}) as deployed:
        monkeypatch.setenv("AWS_ENDPOINT_URL", deployed.url)
        yield deployed


def test_commands_go_through_the_stack_with_exact_paged_output(world, syncline, stack, monkeypatch):
    add_orders(world, 2)
    assert syncline("--stack syncline run orders").status == 0
    assert len(world.shop.documents()) == 2
    rows = [{"name": "甲", "m": Decimal("12345678901234567.89")}, {"text": "店" * 1_300_000}]
    for row in rows:
        world.qiqiao.form("customers").add(row)
    monkeypatch.setenv("SYNCLINE_STACK", "syncline")
    assert syncline("pull customers").status == 0
    exported = [row["data"]["variables"] for row in syncline("--json export customers").rows]
    assert sorted(exported, key=len, reverse=True) == rows
    ran = syncline("pull order")
    assert ran.status == 2
    assert "Did you mean orders" in ran.err


def test_check_of_a_stack_fails_for_a_secret_that_it_lacks(syncline, stack):
    assert syncline("--stack syncline check").status == 0
    stack.set_secrets({"OTHER": "something"})
    ran = syncline("--stack syncline check")
    assert ran.status == 2
    assert "secret.Q" in ran.err


def test_a_missing_stack_or_credentials_get_one_message(syncline, stack, monkeypatch, tmp_path):
    ran = syncline("--stack nothing status")
    assert ran.status == 2
    assert "no stack nothing in us-east-1" in ran.err
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    ran = syncline("--stack syncline status")
    assert ran.status == 2
    assert "AWS_PROFILE" in ran.err


def test_ship_to_the_sandbox_is_refused(syncline, stack):
    stack.outputs["Sandbox"] = "true"
    ran = syncline("--stack syncline ship")
    assert ran.status == 2
    assert "picks up edits by itself" in ran.err


def test_a_stack_that_cannot_be_looked_up_has_run_nothing(syncline, stack, monkeypatch):
    monkeypatch.setattr(stack, "answer", lambda request: Response(400, b"<ErrorResponse/>"))
    ran = syncline("--stack syncline status")
    assert ran.status == 1, ran
    assert "Nothing was run" in ran.err


def test_a_function_that_fails_is_reported_and_not_called_again(syncline, stack):
    def time_out(payload):
        raise FunctionError("Sandbox.Timedout", "Task timed out")

    stack.functions["ops"].run = time_out
    ran = syncline("--stack syncline status")
    assert (ran.status, len(stack.calls_to("POST", "/invocations"))) == (1, 1)
    assert "timed out" in ran.err


def test_a_function_that_cannot_be_imported_points_to_the_build(syncline, stack):
    def fail(payload):
        raise FunctionError("Runtime.ImportModuleError", "No module named 'syncline'")

    stack.functions["ops"].run = fail
    assert "sam build && sam deploy" in syncline("--stack syncline status").err


def test_the_connection_to_lambda_is_probed_before_a_nat_drops_it(syncline, stack, monkeypatch):
    idle, connect = [], socket.socket.connect

    def record(self, address):
        if self.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE):
            idle.append(self.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE))
        connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", record)
    assert syncline("--stack syncline status").status == 0
    assert idle[0] == 60


def slow_backfill(world, syncline, stack, seconds_per_call, records):
    world.strategy("customers", customers() | {"source": customers()["source"] | {"page_size": 1}})
    stack.reload()
    for n in range(records):
        world.qiqiao.form("customers").add({"name": n}, at=world.clock.now() - 900 - 9 * n)
    world.qiqiao.before_request = lambda _: world.clock.advance(seconds_per_call)
    ran = syncline("--stack syncline --json backfill customers")
    assert ran.status == 0, ran.err
    assert sum(row.get("created", 0) for row in ran.rows) == records
    return [row["seconds"] for row in ran.rows]


def test_long_work_replies_every_few_minutes(world, syncline, stack):
    seconds = slow_backfill(world, syncline, stack, seconds_per_call=25, records=20)
    assert max(seconds) < 350 < sum(seconds)


def test_a_step_that_is_too_slow_for_that_gets_all_of_the_functions_time(world, syncline, stack):
    assert max(slow_backfill(world, syncline, stack, seconds_per_call=200, records=2)) > 350


def test_a_disabled_schedule_has_no_next_run(world, syncline, monkeypatch):
    world.strategy("customers", customers())
    with LocalStack(world.root, world.clock, parameters={"Schedule": "DISABLED"}) as stack:
        monkeypatch.setenv("AWS_ENDPOINT_URL", stack.url)
        ran = syncline("--stack syncline --json status")
        assert ran.rows[0]["next_run"] is None
        assert "Schedule is DISABLED" in ran.err
        assert syncline("--stack syncline --json check").rows[0]["next_runs"] == []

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
    assert (ran.status, "Did you mean orders" in ran.err) == (2, True)


def test_check_of_a_stack_fails_for_a_secret_that_it_lacks(syncline, stack):
    assert syncline("--stack syncline check").status == 0
    stack.set_secrets({"OTHER": "something"})
    ran = syncline("--stack syncline check")
    assert (ran.status, "secret.Q" in ran.err) == (2, True)


def test_a_missing_stack_or_credentials_get_one_message(syncline, stack, monkeypatch, tmp_path):
    ran = syncline("--stack nothing status")
    assert (ran.status, "no stack nothing in us-east-1" in ran.err) == (2, True)
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    ran = syncline("--stack syncline status")
    assert (ran.status, "AWS_PROFILE" in ran.err) == (2, True)


def test_ship_to_the_sandbox_is_turned_away(syncline, stack):
    ran = syncline("--stack syncline ship")
    assert (ran.status, "picks up edits by itself" in ran.err) == (2, True)


def test_a_stack_that_cannot_be_looked_up_has_run_nothing(syncline, stack, monkeypatch):
    monkeypatch.setattr(stack, "answer", lambda request: Response(400, b"<ErrorResponse/>"))
    ran = syncline("--stack syncline status")
    assert (ran.status, "Nothing was run" in ran.err) == (1, True), ran


def test_a_function_that_fails_is_reported_and_not_called_again(syncline, stack):
    def time_out(payload):
        raise FunctionError("Sandbox.Timedout", "Task timed out")

    stack.functions["ops"].run = time_out
    ran = syncline("--stack syncline status")
    assert (ran.status, "timed out" in ran.err, len(stack.calls_to("POST", "/invocations"))) == (
        1,
        True,
        1,
    )

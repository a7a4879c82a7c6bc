from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from syncline.store.aws import ATTEMPTS
from syncline_tools.aws import operation_of, service_of
from syncline_tools.stack import FunctionError
from tests.stack.deployed_stack import DeployedProject, sample

SCHEDULED_PULL = {"strategy": "customers", "scheduled": True}


def secret_fetches(deployed):
    return sum(operation_of(call) == "GetSecretValue" for call in deployed.stack.calls)


def test_a_tick_starts_one_invocation_for_each_strategy_that_is_due(deployed):
    deployed.enable("assemblies")
    deployed.edit("assemblies", "*/30", "*")
    reply = deployed.stack.invoke("pull", sample("tick"))
    assert reply["started"] == ["assemblies", "customers"]
    assert not deployed.systems.qiqiao.calls
    assert [one.reply["outcome"] for one in deployed.stack.drain()] == ["done", "done"]


def test_the_clock_decides_and_not_the_time_in_the_event(deployed):
    deployed.clock.advance(17 * 3600)  # 03:01 in Shanghai
    assert deployed.tick() == []


def test_a_doubled_tick_runs_once(deployed):
    deployed.stack.invoke("pull", sample("tick"))
    deployed.stack.invoke("pull", sample("tick"))
    assert [one.reply["outcome"] for one in deployed.stack.drain()] == ["done", "not due"]


def test_an_idle_tick_logs_nothing_and_fetches_no_secret(deployed):
    deployed.tick()
    lines, fetches = deployed.lines(), secret_fetches(deployed)
    assert deployed.tick(minutes=1) == []
    assert (deployed.lines(), secret_fetches(deployed)) == (lines, fetches)


def test_one_pull_carries_an_order_all_the_way_and_an_idle_one_wakes_nothing(deployed):
    deployed.tick()
    deployed.enable("orders")
    deployed.systems.add_order(deployed.customers[0])
    deployed.clock.advance(5)
    deployed.stack.invoke("pull", {"strategy": "orders"})
    assert [one.function for one in deployed.stack.drain()] == ["generate", "deliver"]
    assert len(deployed.systems.shop.documents()) == 1
    deployed.stack.invoke("pull", {"strategy": "orders"})
    assert deployed.stack.drain() == []


def test_a_pull_of_every_minute_does_not_starve_the_reconcile(deployed):
    deployed.edit("customers", "1-59/4 8-23", "* *")
    deployed.tick()
    deployed.clock.advance(3660)
    deployed.stack.invoke("pull", sample("tick"))
    assert deployed.stack.invoke("reconcile", sample("tick"))["started"] == []
    assert [one.function for one in deployed.stack.drain()] == ["pull", "reconcile"]


def test_nothing_is_woken_while_the_schedule_is_off(tmp_path):
    with DeployedProject(tmp_path, parameters={"Schedule": "DISABLED"}) as deployed:
        deployed.enable("orders")
        deployed.systems.add_order(deployed.customers[0], at=deployed.clock.now() - 5)
        assert deployed.stack.invoke("pull", {"strategy": "orders"})["created"] == 1
        assert not deployed.stack.queued


def test_a_failed_wake_is_only_logged(deployed):
    deployed.enable("orders")
    deployed.systems.add_order(deployed.customers[0], at=deployed.clock.now() - 5)
    deployed.stack.fail(when=lambda call: service_of(call) == "lambda", status=403, times=None)
    assert deployed.stack.invoke("pull", {"strategy": "orders"})["outcome"] == "done"
    assert "not woken" in deployed.lines()[-1]["message"]


def test_a_start_that_fails_is_an_error_and_keeps_no_other_back(deployed):
    deployed.enable("assemblies")
    deployed.edit("assemblies", "*/30", "*")
    deployed.stack.fail(when=lambda call: service_of(call) == "lambda", status=403)
    with pytest.raises(FunctionError, match="syncline-pull"):
        deployed.stack.invoke("pull", sample("tick"))
    assert [one.event for one in deployed.stack.drain()] == [SCHEDULED_PULL]


def throttle_lambda(deployed, monkeypatch, times):
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda _: None)
    return deployed.stack.fail(
        when=lambda call: service_of(call) == "lambda",
        status=429,
        body={"Message": "Rate Exceeded."},
        headers={"X-Amzn-ErrorType": "TooManyRequestsException"},
        times=times,
    )


def test_a_throttled_start_is_retried(deployed, monkeypatch):
    throttle_lambda(deployed, monkeypatch, times=3)
    assert [reply["created"] for reply in deployed.tick()] == [3]


def test_lasting_throttling_names_the_quota_and_the_next_tick_starts_the_runs(
    deployed, monkeypatch
):
    deployed.enable("assemblies")
    deployed.edit("assemblies", "*/30", "*")
    fault = throttle_lambda(deployed, monkeypatch, times=None)
    with pytest.raises(FunctionError, match="quota of concurrent executions"):
        deployed.stack.invoke("pull", sample("tick"))
    assert fault.hits == ATTEMPTS  # It did not go on to the second strategy.
    deployed.stack.heal()
    assert [reply["strategy"] for reply in deployed.tick(minutes=1)] == ["assemblies", "customers"]


@pytest.mark.parametrize(("timeout", "slow"), [(8, 6.5), (900, 860)])
def test_a_run_stops_before_its_timeout_and_later_ticks_finish_it(deployed, timeout, slow):
    for _ in range(250):
        deployed.systems.add_customer(at=deployed.clock.now() - 86400)
    deployed.stack.functions["pull"].timeout = timeout
    # The first page is so slow that only the margin is left.
    delays = iter([slow])
    deployed.systems.qiqiao.before_request = lambda call: deployed.clock.advance(
        next(delays, 0) if "page" in call.query else 0
    )
    replies = [reply for minutes in (0, 1) for reply in deployed.tick(minutes)]
    runs = [reply for reply in replies if reply["stage"] == "pull"]
    assert runs[0]["outcome"] == "unfinished"
    assert max(run["seconds"] for run in runs) <= timeout
    assert runs[-1]["records"] == 253


def test_a_source_that_is_down_is_no_function_error(deployed):
    deployed.systems.qiqiao.down(3600)
    (reply,) = deployed.tick()
    assert (reply["strategy"], reply["stage"], reply["outcome"]) == ("customers", "pull", "failed")
    assert "HTTP 503" in reply["message"]
    assert "traceback" not in deployed.stack.output.getvalue()
    deployed.systems.qiqiao.heal()
    assert deployed.tick(minutes=4)[0]["created"] == 3


def test_a_broken_project_is_a_function_error(deployed):
    deployed.edit("customers", "connection: qiqiao", "connection: qiqao")
    (run,) = deployed.stack.tick()
    assert run.error.kind == "ConfigError"
    assert "qiqao" in str(run.error)


@pytest.mark.parametrize("place", ["stages.pull.pull.pull", "stages.runner.run_stage"])
def test_a_fault_of_syncline_is_a_function_error_without_the_secret(deployed, monkeypatch, place):
    deployed.tick()

    def fault(*_):
        raise KeyError(deployed.systems.qiqiao.secret)

    monkeypatch.setattr(f"syncline.{place}", fault)
    with pytest.raises(FunctionError, match="A fault in syncline itself") as caught:
        deployed.stack.invoke("pull", sample("pull"))
    assert caught.value.__cause__.__context__ is None
    assert any("KeyError" in line.get("traceback", "") for line in deployed.lines())
    assert (
        deployed.systems.qiqiao.secret not in str(caught.value) + deployed.stack.output.getvalue()
    )


@pytest.mark.parametrize(
    "event",
    [
        None,
        {},
        [],
        "customers",
        {"strategy": 7},
        {"stratgy": "customers"},
        {"strategy": "customers", "force": "false"},
        {"strategy": "customers", "command": "backfill"},
    ],
)
def test_a_malformed_event_gets_one_message_and_calls_nothing(deployed, event):
    before = len(deployed.stack.calls)
    with pytest.raises(FunctionError, match="The pull function takes"):
        deployed.stack.invoke("pull", event)
    assert len(deployed.stack.calls) == before


def test_an_unknown_strategy_is_named_with_the_nearest(deployed):
    with pytest.raises(FunctionError, match=r"no strategy customer\. .*customers"):
        deployed.stack.invoke("pull", {"strategy": "customer"})


def test_force_reaches_the_guard(deployed):
    deployed.tick()
    for customer in deployed.customers:
        deployed.systems.customers.delete(customer)
    deployed.clock.advance(600)
    assert deployed.stack.invoke("reconcile", sample("reconcile"))["outcome"] == "held"
    assert deployed.stack.invoke("reconcile", sample("reconcile-force"))["deleted"] == 3


def test_the_secret_is_kept_for_five_minutes(deployed, monkeypatch):
    manual = SimpleNamespace(now=lambda: datetime.fromtimestamp(deployed.clock.now(), UTC))
    monkeypatch.setattr("aws_lambda_powertools.utilities.parameters.base.datetime", manual)
    counts = []
    for minutes in (0, 4, 4):
        deployed.tick(minutes)
        counts.append(secret_fetches(deployed))
    assert counts == [1, 1, 2]


def test_a_refused_login_fetches_the_secret_again_within_the_invocation(deployed):
    deployed.enable("assemblies")
    deployed.edit("assemblies", "*/30", "*")
    deployed.tick()
    deployed.systems.shop.token = "a-rotated-token"
    deployed.stack.set_secrets(deployed.systems.secrets)
    assert [reply["outcome"] for reply in deployed.tick(minutes=1)] == ["done"]


def test_a_missing_key_is_named_with_the_command_and_works_as_soon_as_it_is_set(deployed):
    deployed.stack.set_secrets({})
    (run,) = deployed.stack.tick()
    assert "secret.QIQIAO_SECRET" in str(run.error)
    assert "put-secret-value --secret-id syncline-secret" in str(run.error)
    deployed.stack.set_secrets(deployed.systems.secrets)
    assert deployed.tick(minutes=4)[0]["outcome"] == "done"


@pytest.mark.parametrize("text", ["hunter2-password", '["hunter2-password"]'])
def test_a_secret_that_is_no_json_object_is_refused_and_not_shown(deployed, text):
    client = deployed.stack.client("secretsmanager")
    client.put_secret_value(SecretId="syncline-secret", SecretString=text)
    with pytest.raises(FunctionError, match="not a JSON object") as caught:
        deployed.stack.invoke("pull", sample("pull"))
    assert "hunter2" not in str(caught.value) + deployed.stack.output.getvalue()


def test_a_secret_that_may_not_be_read_is_named_as_the_cause(deployed):
    denied = {"__type": "AccessDeniedException", "Message": "not authorized"}
    deployed.stack.fail(
        when=lambda call: service_of(call) == "secretsmanager", status=400, body=denied, times=None
    )
    reply = deployed.stack.invoke("pull", sample("pull"))
    assert reply["outcome"] == "failed"
    assert "The stack's secret" in reply["message"]
    assert "AccessDeniedException" in reply["message"]


def test_a_hook_may_give_its_log_fields_any_name(deployed):
    deployed.write(
        "hooks/chatty.py",
        "from decimal import Decimal\n"
        "from syncline.hooks import AfterSourceInvoke\n"
        "class Chatty(AfterSourceInvoke):\n"
        "    def run(self):\n"
        "        self.adapter.log('100%s', name='店', level=1, message='m', sum=Decimal('0.10'))\n",
    )
    deployed.edit("customers", "source:", "hooks: {AfterSourceInvoke: [Chatty]}\nsource:")
    assert deployed.tick()[0]["outcome"] == "done"
    line = next(line for line in deployed.lines() if line.get("hook"))
    assert (line["message"], line["level"], line["strategy"]) == ("100%s", "INFO", "customers")
    assert (line["field_name"], line["field_level"], line["sum"]) == ("店", 1, "0.10")
    assert "field_name" not in [line for line in deployed.lines() if "summary" in line][-1]

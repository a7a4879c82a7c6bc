import json
from decimal import Decimal

import pytest

from syncline.base import exactjson
from syncline.commands.catalog import COMMANDS
from syncline.commands.health import KINDS
from syncline.stages.scheduler import SCHEDULED
from tests.stack.deployed_stack import sample
from tests.support.world import CHECKOUT

SAMPLES = sorted(path.stem for path in (CHECKOUT / "events").glob("*.json"))
EXACT = {"额度": Decimal("12345678901234567.89"), "号": 9007199254740993, "半": "\ud83d"}


def test_every_command_has_a_sample_event():
    commands = {sample(name)["command"] for name in SAMPLES if name.startswith("ops-")}
    assert commands | {*SCHEDULED} & {*SAMPLES} == {*COMMANDS}


def test_every_sample_event_works(deployed):
    """`ops-x` goes to the ops function, and so on. The tick goes to each that has a rule."""
    stack = deployed.stack
    for function in (*SCHEDULED, "ops"):
        assert stack.invoke(function, sample("tick")).keys() & {"started", "concerns"}
    stack.drain()
    deployed.systems.add_order(deployed.customers[0])
    deployed.systems.add_order(deployed.customers[1])
    assert deployed.ops("run", "orders")["exit_status"] == 0
    need_set_up = {"tick", "ops-rename", "ops-resolve", "ops-resolve-not-sent", "ops-skip"}
    for name in [name for name in SAMPLES if name not in need_set_up]:
        deployed.clock.advance(1)
        reply = stack.invoke(name.partition("-")[0], sample(name))
        assert reply.get("exit_status", 0) == 0, (name, reply)
        assert reply.get("outcome", "done") == "done", (name, reply)
        assert reply.get("statusCode", 200) == 200, (name, reply)
        deployed.ops("resume", "customers")


@pytest.mark.parametrize(
    ("name", "state"),
    [("ops-resolve", "done"), ("ops-resolve-not-sent", "queued"), ("ops-skip", "skipped")],
)
def test_the_sample_events_for_one_job_settle_it(deployed, name, state):
    event = sample(name)
    path = deployed.root / "layers/config/strategies/orders.yaml"
    deployed.write(path, path.read_text("utf-8").partition("  # Asked before")[0])  # without `find`
    fields = {"单号": "SO-1", "客户": deployed.customers[0], "仓库": "上海仓"}
    record = event.get("id") or event["ids"][0]
    deployed.systems.orders.add(fields, labels={"状态": "已确认"}, id=record)
    deployed.systems.shop.fail("POST", status=502)
    deployed.tick()
    deployed.ops("run", "orders")
    assert deployed.ops("jobs", "orders")["rows"][0]["state"] == "unknown"
    assert deployed.stack.invoke("ops", event)["exit_status"] == 0
    assert deployed.ops("jobs", "orders")["rows"][0]["state"] == state


def test_the_sample_event_for_a_rename_moves_the_records(deployed):
    deployed.ops("pull", "customers")
    files = deployed.root / "layers/config/strategies"
    (files / "orders.yaml").unlink()
    (files / "customers.yaml").rename(files / "shops.yaml")
    deployed.stack.reload()
    assert deployed.stack.invoke("ops", sample("ops-rename"))["exit_status"] == 0
    assert len(deployed.ops("export", "shops")["rows"]) == 3


def test_no_digit_is_lost_in_a_reply(deployed):
    record = deployed.systems.customers.add(EXACT)
    deployed.ops("pull", "customers")
    exact = exactjson.loads(deployed.ops("export", "customers", exact=True)["exact"])
    plain = deployed.ops("export", "customers")
    found = [
        next(row["data"]["variables"] for row in reply["rows"] if row["id"] == record)
        for reply in (exact, plain)
    ]
    assert found == [EXACT, EXACT | {"额度": "12345678901234567.89", "半": "\\ud83d"}]


@pytest.mark.parametrize(
    "event", [None, [], {}, {"command": "stats"}, {"command": "pull", "strategy": "nobody"}]
)
def test_wrong_usage_is_a_result(deployed, event):
    reply = deployed.stack.invoke("ops", event)
    assert (reply["exit_status"], reply["rows"], reply["continue"]) == (2, [], None)
    assert "\n" not in reply["message"]


def test_a_missing_secret_is_a_result_with_the_command(deployed):
    deployed.stack.set_secrets({})
    reply = deployed.ops("pull", "customers")
    assert reply["exit_status"] == 2
    assert "put-secret-value" in reply["message"]


def test_a_healthy_stack_publishes_no_concern(deployed):
    deployed.tick()
    assert deployed.stack.check_health() == {"concerns": []}
    assert deployed.metrics() == [("RecordsChanged", {"Stack": "syncline"}, [3])]


def test_a_concern_is_the_metric_that_its_alarm_watches(deployed):
    deployed.tick()
    deployed.clock.advance(1800)
    deployed.stack.check_health()
    template = deployed.stack.template
    alarm = template.resolve(template.resources["BehindAlarm"]["Properties"])
    dimensions = {one["Name"]: one["Value"] for one in alarm["Dimensions"]}
    assert deployed.metrics()[-1] == (alarm["MetricName"], dimensions, [1])
    told, published = deployed.lines()[-2:]
    assert published["_aws"]["CloudWatchMetrics"][0]["Namespace"] == alarm["Namespace"]
    assert (told["strategy"], told["concern"]) == ("customers", "behind")


def test_each_alarm_says_what_to_run_and_has_a_runbook_entry(deployed):
    template, runbook = deployed.stack.template, (CHECKOUT / "docs/runbook.md").read_text("utf-8")
    alarms = [
        template.resolve(resource["Properties"])
        for resource in template.resources.values()
        if resource["Type"] == "AWS::CloudWatch::Alarm"
    ]
    ours = {alarm["MetricName"] for alarm in alarms if alarm.get("Namespace") == "syncline"}
    assert ours == set(map(str.capitalize, KINDS))
    for alarm in alarms:
        assert "`syncline --stack syncline " in alarm["AlarmDescription"]
        assert alarm["AlarmActions"] == [template.value_of("AlarmTopic")]
        assert f"### {alarm['AlarmName'].removeprefix('syncline-')}\n" in runbook


def test_the_errors_alarm_looks_back_to_the_start_of_an_invocation_that_timed_out(deployed):
    alarm = deployed.stack.template.resources["ErrorsAlarm"]["Properties"]
    (period,) = {one["MetricStat"]["Period"] for one in alarm["Metrics"] if "MetricStat" in one}
    longest = max(function.timeout for function in deployed.stack.functions.values())
    assert int(period) * (int(alarm["EvaluationPeriods"]) - 1) > longest
    assert int(alarm["DatapointsToAlarm"]) == 1


def test_the_dashboard_is_json_and_shows_the_metrics_of_real_work(deployed):
    deployed.enable("orders")
    deployed.systems.add_order(deployed.customers[0])
    deployed.tick()
    deployed.tick(minutes=5)
    template = deployed.stack.template
    body = json.loads(
        template.resolve(template.resources["Dashboard"]["Properties"])["DashboardBody"]
    )
    shown = [row for widget in body["widgets"] for row in widget["properties"].get("metrics", [])]
    assert {row[1] for row in shown if row[0] == "syncline"} == {m[0] for m in deployed.metrics()}


def test_the_endpoint_answers_as_lambda_does(deployed):
    client = deployed.stack.client("lambda")
    failed = client.invoke(FunctionName="syncline-pull", Payload="{}")
    assert failed["FunctionError"] == "Unhandled"
    assert json.load(failed["Payload"])["errorType"] == "UsageError"
    too_long = json.dumps({"command": "trace", "number": "x" * 7_000_000})
    with pytest.raises(client.exceptions.RequestTooLargeException):
        client.invoke(FunctionName="syncline-ops", Payload=too_long)
    with pytest.raises(client.exceptions.ResourceNotFoundException):
        client.invoke(FunctionName="syncline-other")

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


def test_every_sample_event_works(floor):
    """`ops-x` goes to the ops function, and so on. The tick goes to each that has a rule."""
    stack = floor.stack
    for function in (*SCHEDULED, "ops"):
        assert stack.invoke(function, sample("tick")).keys() & {"started", "concerns"}
    stack.drain()
    floor.systems.add_order(floor.customers[0])
    floor.systems.add_order(floor.customers[1])
    assert floor.ops("run", "orders")["exit_status"] == 0
    about_one_job = {"tick", "ops-resolve", "ops-resolve-not-sent", "ops-skip"}
    for name in [name for name in SAMPLES if name not in about_one_job]:
        floor.clock.advance(1)
        reply = stack.invoke(name.partition("-")[0], sample(name))
        assert reply.get("exit_status", 0) == 0, (name, reply)
        assert reply.get("outcome", "done") == "done", (name, reply)
        assert reply.get("statusCode", 200) == 200, (name, reply)
        floor.ops("resume", "customers")


@pytest.mark.parametrize(
    ("name", "state"),
    [("ops-resolve", "done"), ("ops-resolve-not-sent", "queued"), ("ops-skip", "skipped")],
)
def test_the_sample_events_for_one_job_settle_it(floor, name, state):
    event = sample(name)
    path = floor.root / "layers/config/strategies/orders.yaml"
    floor.write(path, path.read_text("utf-8").partition("  # Asked before")[0])  # without `find`
    fields = {"单号": "SO-1", "客户": floor.customers[0], "仓库": "上海仓"}
    record = event.get("id") or event["ids"][0]
    floor.systems.orders.add(fields, labels={"状态": "已确认"}, id=record)
    floor.systems.shop.fail("POST", status=502)
    floor.tick()
    floor.ops("run", "orders")
    assert floor.ops("jobs", "orders")["rows"][0]["state"] == "unknown"
    assert floor.stack.invoke("ops", event)["exit_status"] == 0
    assert floor.ops("jobs", "orders")["rows"][0]["state"] == state


def test_no_digit_is_lost_in_a_reply(floor):
    record = floor.systems.customers.add(EXACT)
    floor.ops("pull", "customers")
    exact = exactjson.loads(floor.ops("export", "customers", exact=True)["exact"])
    plain = floor.ops("export", "customers")
    found = [
        next(row["data"]["variables"] for row in reply["rows"] if row["id"] == record)
        for reply in (exact, plain)
    ]
    assert found == [EXACT, EXACT | {"额度": "12345678901234567.89", "半": "\\ud83d"}]


@pytest.mark.parametrize(
    "event", [None, [], {}, {"command": "stats"}, {"command": "pull", "strategy": "nobody"}]
)
def test_wrong_usage_is_a_result(floor, event):
    reply = floor.stack.invoke("ops", event)
    assert (reply["exit_status"], reply["rows"], reply["continue"]) == (2, [], None)
    assert "\n" not in reply["message"]


def test_a_missing_secret_is_a_result_with_the_command(floor):
    floor.stack.set_secrets({})
    reply = floor.ops("pull", "customers")
    assert reply["exit_status"] == 2
    assert "put-secret-value" in reply["message"]


def test_a_healthy_stack_publishes_no_concern(floor):
    floor.tick()
    assert floor.stack.check_health() == {"concerns": []}
    assert floor.metrics() == [("RecordsChanged", {"Stack": "syncline"}, [3])]


def test_a_concern_is_the_metric_that_its_alarm_watches(floor):
    floor.tick()
    floor.clock.advance(1800)
    floor.stack.check_health()
    template = floor.stack.template
    alarm = template.resolve(template.resources["BehindAlarm"]["Properties"])
    dimensions = {one["Name"]: one["Value"] for one in alarm["Dimensions"]}
    assert floor.metrics()[-1] == (alarm["MetricName"], dimensions, [1])
    told, published = floor.lines()[-2:]
    assert published["_aws"]["CloudWatchMetrics"][0]["Namespace"] == alarm["Namespace"]
    assert (told["strategy"], told["concern"]) == ("customers", "behind")


def test_each_alarm_says_what_to_run_and_has_a_runbook_entry(floor):
    template, runbook = floor.stack.template, (CHECKOUT / "docs/runbook.md").read_text("utf-8")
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


def test_the_errors_alarm_looks_back_to_the_start_of_an_invocation_that_timed_out(floor):
    alarm = floor.stack.template.resources["ErrorsAlarm"]["Properties"]
    (period,) = {one["MetricStat"]["Period"] for one in alarm["Metrics"] if "MetricStat" in one}
    longest = max(function.timeout for function in floor.stack.functions.values())
    assert int(period) * (int(alarm["EvaluationPeriods"]) - 1) > longest
    assert int(alarm["DatapointsToAlarm"]) == 1


def test_the_dashboard_is_json_and_shows_the_metrics_of_real_work(floor):
    floor.enable("orders")
    floor.systems.add_order(floor.customers[0])
    floor.tick()
    floor.tick(minutes=5)
    template = floor.stack.template
    body = json.loads(
        template.resolve(template.resources["Dashboard"]["Properties"])["DashboardBody"]
    )
    shown = [row for widget in body["widgets"] for row in widget["properties"].get("metrics", [])]
    assert {row[1] for row in shown if row[0] == "syncline"} == {m[0] for m in floor.metrics()}


def test_the_endpoint_answers_as_lambda_does(floor):
    client = floor.stack.client("lambda")
    failed = client.invoke(FunctionName="syncline-pull", Payload="{}")
    assert failed["FunctionError"] == "Unhandled"
    assert json.load(failed["Payload"])["errorType"] == "UsageError"
    too_long = json.dumps({"command": "trace", "number": "x" * 7_000_000})
    with pytest.raises(client.exceptions.RequestTooLargeException):
        client.invoke(FunctionName="syncline-ops", Payload=too_long)
    with pytest.raises(client.exceptions.ResourceNotFoundException):
        client.invoke(FunctionName="syncline-other")

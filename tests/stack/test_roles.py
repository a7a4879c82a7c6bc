"""Every call that a function makes in one long scenario, compared with what its role allows."""

import json
from collections import defaultdict
from fnmatch import fnmatchcase
from unittest.mock import patch

import pytest

from syncline.commands.catalog import COMMANDS
from syncline_tools.aws import operation_of, service_of
from syncline_tools.stack import caller_of
from tests.stack.deployed_stack import DeployedProject, sample

FUNCTIONS = ("pull", "reconcile", "generate", "deliver", "ops", "api", "alarms")
# Lambda itself makes these calls, under the function's role.
LOGGING = {"logs:CreateLogStream", "logs:PutLogEvents"}

BUSY_HOOKS = """
import uuid
from syncline.hooks import {point}

class {name}({point}):
    def run(self):
        self.adapter.data.update({record}, {{"seen": uuid.uuid4().hex}})
        self.adapter.defer("later")

    def later(self):
        self.adapter.log("later")
"""
GATHERED = """
type: SYNC
sequence: C
source: {mirror: orders, start: 2026-01-01, gather: {by: variables.客户, into: rows}}
target:
  connection: shop
  api: POST /statements
  requires: ["{{ delivered('orders', number=record.rows[0].variables.单号) }}"]
  request: {customer: "{{ record.rows[0].variables.客户 }}"}
  success: true
  receipt: "{{ response.data.id }}"
  idempotent: true
"""


def set_up(deployed):
    for name, point, record in [
        ("AtSource", "AfterSourceInvoke", "'1'"),
        ("AtBuild", "AfterTargetGenerate", "self.ids[0]"),
    ]:
        deployed.write(f"hooks/{name}.py", BUSY_HOOKS.format(name=name, point=point, record=record))
    deployed.edit("orders", "[PaidTotal]", "[PaidTotal, AtBuild]\n  AfterSourceInvoke: [AtSource]")
    deployed.write("layers/config/strategies/statements.yaml", GATHERED)
    deployed.enable("orders")
    deployed.enable("outbound")


def scheduled_runs(deployed):
    systems = deployed.systems
    orders = [systems.add_order(customer) for customer in deployed.customers * 2]
    bill = systems.wms.ship(receiver_name="门店")
    systems.shop.fail("POST", status=502, after=True)
    deployed.tick(minutes=10)
    systems.orders.edit(orders[0], {"备注": "加急"})
    systems.orders.delete(orders[1])
    systems.orders.delete(orders[2])
    systems.customers.edit(deployed.customers[0], {"客户名称": "新店"})
    systems.add_order("nobody")
    systems.wms.renumber(bill)
    for minutes in (10, 65):
        deployed.tick(minutes)
    deployed.clock.advance(3600)
    deployed.stack.invoke("pull", sample("pull"))
    for stage in ("reconcile", "generate", "deliver"):
        deployed.systems.add_order(deployed.customers[0], at=deployed.clock.now() - 5)
        deployed.stack.invoke(stage, sample("tick"))
        deployed.stack.invoke("pull", {"strategy": "orders"})
    deployed.stack.drain()


def replaced_row(deployed):
    """Generate makes the pull that ends the wait, and finds that an earlier row is gone."""
    systems, customer = deployed.systems, deployed.customers[0]
    for _ in range(2):
        order = systems.add_order(customer)
        deployed.clock.advance(1)
        deployed.stack.invoke("pull", {"strategy": "orders"})
        systems.orders.delete(order)
    systems.orders.add({"too deep": json.loads("[" * 101 + "]" * 101)})
    deployed.clock.advance(130)
    deployed.stack.invoke("generate", {"strategy": "statements"})
    deployed.stack.drain()


def long_reads(deployed):
    """Each meets its deadline, and goes on from its saved place."""
    deployed.edit("customers", "  id: id", "  id: id\n  page_size: 1")
    deployed.systems.qiqiao.before_request = lambda _: deployed.clock.advance(300)
    for function, event in [("pull", "pull"), ("reconcile", "reconcile"), ("ops", "ops-backfill")]:
        for ago in range(4):
            deployed.systems.add_customer(at=deployed.clock.now() - ago)
        deployed.clock.advance(600)
        for _ in range(2):
            deployed.stack.invoke(function, sample(event))
    deployed.systems.qiqiao.before_request = None
    assert deployed.stack.invoke("reconcile", sample("reconcile"))["outcome"] == "done"


def operators(deployed):
    deployed.stack.set_secrets(
        deployed.systems.secrets | {"URL": deployed.systems.robots.robot("ops", "wecom").url}
    )
    deployed.write("layers/config/alerts.yaml", 'ops: {type: wecom, url: "{{ secret.URL }}"}')
    for _ in range(2):
        deployed.stack.invoke("alarms", sample("alarms-stopped"))
    deployed.stack.check_health()
    order = deployed.systems.add_order(deployed.customers[2])
    arguments = {
        "check": {"strategy": None},
        "alerts": {"strategy": None},
        "files": {"strategy": None},
        "strategies": {"strategy": None},
        "trace": {"strategy": None, "number": "SO-1041"},
        "resolve": {"id": order, "not_sent": True},
        "skip": {"ids": [order]},
        "rebind": {"fresh": True},
        "rename": {"old": "outbound", "strategy": "renamed"},
    }
    for command in COMMANDS:
        event = {"command": command, "strategy": "orders"} | arguments.get(command, {})
        if command == "rebind":
            deployed.edit("orders", "env.ORDER_FORM_ID", "env.ORDER_LINE_FORM_ID")
        if command == "rename":
            files = deployed.root / "layers/config/strategies"
            (files / "outbound.yaml").rename(files / "renamed.yaml")
            deployed.stack.reload()
            assert deployed.stack.invoke("reconcile", {"strategy": "renamed"})["outcome"] == "held"
        deployed.clock.advance(1)
        deployed.stack.invoke("ops", {key: value for key, value in event.items() if value})


def consumers(deployed):
    names = {"strategy": "customers", "id": deployed.customers[0]}
    for route in ("records", "records/{id}", "changes"):
        event = {"routeKey": f"GET /strategies/{{strategy}}/{route}", "pathParameters": names}
        assert deployed.stack.invoke("api", event)["statusCode"] == 200


def needs_of(call, template):
    """The action and the resource that IAM would be asked about."""
    service, operation = service_of(call), operation_of(call)
    if service == "s3":
        action = {"GET": "s3:GetObject", "PUT": "s3:PutObject"}.get(operation, f"s3:{operation}")
        return action, f"arn:aws:s3:::{call.path[1:]}"
    if service == "lambda":
        functions = template.value_of("PullFunction.Arn").rpartition(":")[0]
        return "lambda:InvokeFunction", f"{functions}:{call.segments[2]}"
    body = call.json
    if service == "secretsmanager":
        return f"{service}:{operation}", body["SecretId"]
    (table,) = body.get("RequestItems") or [body["TableName"]]
    tables = template.value_of("MirrorTable.Arn").rpartition("/")[0]
    index = f"/index/{body['IndexName']}" if "IndexName" in body else ""
    return f"{service}:{operation}", f"{tables}/{table}{index}"


def statements_of(template, function):
    role = template.functions[function]["Role"]["Fn::GetAtt"].removesuffix(".Arn")
    for policy in template.resolve(template.resources[role]["Properties"]["Policies"]):
        for statement in policy["PolicyDocument"]["Statement"]:
            lists = (statement["Action"], statement["Resource"])
            yield [[one] if isinstance(one, str) else one for one in lists]


def covered(needs, actions, resources):
    return {(a, r) for a, r in needs if a in actions and any(fnmatchcase(r, p) for p in resources)}


def faults_of(statements, needs):
    allowed, unused = set(), []
    for actions, resources in statements:
        used = covered(needs, actions, resources)
        allowed |= used
        # A folder of the bucket is the only wildcard that anything needs.
        unused += [one for one in resources if "*" in one and not is_folder(one)]
        if set(actions) != LOGGING:
            unused += [one for one in actions if not covered(used, [one], resources)]
            unused += [one for one in resources if not covered(used, actions, [one])]
    return {"denied": sorted(needs - allowed), "unneeded": sorted(set(unused))}


def is_folder(resource):
    return (
        resource.startswith("arn:aws:s3:::") and resource.count("/") == 2 and resource[-2:] == "/*"
    )


@pytest.fixture(scope="module")
def recorded_calls(tmp_path_factory):
    # Every body goes to the bucket, as it would if it were huge.
    limits = patch.multiple("syncline.store.codec", _PLAIN_BYTES=0, _INLINE_BYTES=0)
    with limits, DeployedProject(tmp_path_factory.mktemp("roles")) as deployed:
        for step in (set_up, scheduled_runs, replaced_row, long_reads, consumers, operators):
            step(deployed)
    needs = defaultdict(set)
    for call in deployed.stack.calls:
        if function := caller_of(call):
            needs[function].add(needs_of(call, deployed.stack.template))
    return deployed.stack.template, needs


def test_each_role_allows_every_call_of_its_function_and_nothing_else(recorded_calls):
    template, needs = recorded_calls
    faults = {name: faults_of(statements_of(template, name), needs[name]) for name in FUNCTIONS}
    assert faults == {name: {"denied": [], "unneeded": []} for name in template.functions}


def test_a_missing_grant_a_spare_one_and_a_wildcard_are_each_caught():
    needs = {("dynamodb:Query", "table")}
    assert faults_of([], needs)["denied"] == [*needs]
    spare = [(["dynamodb:Query", "dynamodb:Scan"], ["table", "other", "*"])]
    assert faults_of(spare, needs)["unneeded"] == ["*", "dynamodb:Scan", "other"]

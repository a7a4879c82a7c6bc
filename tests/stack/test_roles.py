"""Every call that a function makes in one long story, held against its role both ways."""

from collections import defaultdict
from fnmatch import fnmatchcase
from unittest.mock import patch

import pytest

from syncline.commands.catalog import COMMANDS
from syncline_tools.aws import operation_of, service_of
from syncline_tools.stack import caller_of
from tests.stack.deployed_stack import ShopFloor, sample

FUNCTIONS = ("pull", "reconcile", "generate", "deliver", "ops", "api")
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


def set_up(floor):
    for name, point, record in [
        ("AtSource", "AfterSourceInvoke", "'1'"),
        ("AtBuild", "AfterTargetGenerate", "self.ids[0]"),
    ]:
        floor.write(f"hooks/{name}.py", BUSY_HOOKS.format(name=name, point=point, record=record))
    floor.edit("orders", "[PaidTotal]", "[PaidTotal, AtBuild]\n  AfterSourceInvoke: [AtSource]")
    floor.write("layers/config/strategies/statements.yaml", GATHERED)
    floor.enable("orders")
    floor.enable("outbound")


def scheduled_life(floor):
    systems = floor.systems
    orders = [systems.add_order(customer) for customer in floor.customers * 2]
    bill = systems.wms.ship(receiver_name="门店")
    systems.shop.fail("POST", status=502, after=True)
    floor.tick(minutes=10)
    systems.orders.edit(orders[0], {"备注": "加急"})
    systems.orders.delete(orders[1])
    systems.orders.delete(orders[2])
    systems.customers.edit(floor.customers[0], {"客户名称": "新店"})
    systems.add_order("nobody")
    systems.wms.renumber(bill)
    for minutes in (10, 65):
        floor.tick(minutes)
    floor.clock.advance(3600)
    floor.stack.invoke("pull", sample("pull"))
    for stage in ("reconcile", "generate", "deliver"):
        floor.systems.add_order(floor.customers[0], at=floor.clock.now() - 5)
        floor.stack.invoke(stage, sample("tick"))
        floor.stack.invoke("pull", {"strategy": "orders"})
    floor.stack.drain()


def long_reads(floor):
    """Each meets its deadline, and goes on from its saved place."""
    floor.edit("customers", "  id: id", "  id: id\n  page_size: 1")
    floor.systems.qiqiao.before_request = lambda _: floor.clock.advance(300)
    for function, event in [("pull", "pull"), ("reconcile", "reconcile"), ("ops", "ops-backfill")]:
        for ago in range(4):
            floor.systems.add_customer(at=floor.clock.now() - ago)
        floor.clock.advance(600)
        for _ in range(2):
            floor.stack.invoke(function, sample(event))
    floor.systems.qiqiao.before_request = None
    assert floor.stack.invoke("reconcile", sample("reconcile"))["outcome"] == "done"


def operators(floor):
    floor.stack.check_health()
    order = floor.systems.add_order(floor.customers[2])
    arguments = {
        "check": {"strategy": None},
        "files": {"strategy": None},
        "trace": {"strategy": None, "number": "SO-1041"},
        "resolve": {"id": order, "not_sent": True},
        "skip": {"ids": [order]},
        "rebind": {"fresh": True},
    }
    for command in COMMANDS:
        event = {"command": command, "strategy": "orders"} | arguments.get(command, {})
        if command == "rebind":
            floor.edit("orders", "env.ORDER_FORM_ID", "env.ORDER_LINE_FORM_ID")
        floor.clock.advance(1)
        floor.stack.invoke("ops", {key: value for key, value in event.items() if value})


def consumers(floor):
    names = {"strategy": "customers", "id": floor.customers[0]}
    for route in ("records", "records/{id}", "changes"):
        event = {"routeKey": f"GET /strategies/{{strategy}}/{route}", "pathParameters": names}
        assert floor.stack.invoke("api", event)["statusCode"] == 200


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
def story(tmp_path_factory):
    # Every body goes to the bucket, as it would if it were huge.
    limits = patch.multiple("syncline.store.codec", _PLAIN_BYTES=0, _INLINE_BYTES=0)
    with limits, ShopFloor(tmp_path_factory.mktemp("roles")) as floor:
        for chapter in (set_up, scheduled_life, long_reads, consumers, operators):
            chapter(floor)
    needs = defaultdict(set)
    for call in floor.stack.calls:
        if function := caller_of(call):
            needs[function].add(needs_of(call, floor.stack.template))
    return floor.stack.template, needs


def test_each_role_allows_every_call_of_its_function_and_nothing_else(story):
    template, needs = story
    faults = {name: faults_of(statements_of(template, name), needs[name]) for name in FUNCTIONS}
    assert faults == {name: {"denied": [], "unneeded": []} for name in template.functions}


def test_a_missing_grant_a_spare_one_and_a_wildcard_are_each_caught():
    needs = {("dynamodb:Query", "table")}
    assert faults_of([], needs)["denied"] == [*needs]
    spare = [(["dynamodb:Query", "dynamodb:Scan"], ["table", "other", "*"])]
    assert faults_of(spare, needs)["unneeded"] == ["*", "dynamodb:Scan", "other"]

"""Embedded AWS refuses what AWS would, bills as DynamoDB would, and can serve stale reads."""

import re

import pytest
from botocore.exceptions import ClientError

from syncline_tools.aws import REGION
from syncline_tools.aws.limits import Violation, check_schedule
from syncline_tools.aws.meter import Meter
from tests.support.world import CHECKOUT

TABLE = "syncline-jobs"


@pytest.fixture
def db(world):
    return world.store.aws.dynamodb.client


def key(name="a"):
    return {"pk": {"S": "p"}, "sk": {"S": name}}


def item(name="a", size=0, **attributes):
    """With `size`, it has exactly so many bytes."""
    return key(name) | ({"t": {"S": "x" * (size - 6 - len(name))}} if size else {}) | attributes


def nested(levels):
    return {"S": "x"} if levels == 1 else {"L": [nested(levels - 1)]}


def put(db, written, **more):
    db.put_item(TableName=TABLE, Item=written, **more)


def batch(db, items):
    db.batch_write_item(RequestItems={TABLE: [{"PutRequest": {"Item": one}} for one in items]})


def transact(db, items, **more):
    actions = [{"Put": {"TableName": TABLE, "Item": one}} for one in items]
    db.transact_write_items(TransactItems=actions, **more)


def many(count, size=0):
    return [item(str(n), size) for n in range(count)]


def read_with(db, projection):
    asked = {
        "ProjectionExpression": projection,
        "ExpressionAttributeNames": {"#a": "t", "#ab": "u"},
    }
    db.batch_get_item(RequestItems={TABLE: asked | {"Keys": [key()]}})


# For each limit: a request, a value at the limit, one past it, and what the refusal says.
LIMITS = {
    "writes in a batch": (lambda db, n: batch(db, many(n)), 25, 26, "25 items"),
    "a repeated key": (lambda db, n: batch(db, [item(), item(n, 20)]), "b", "a", "duplicates"),
    "digits": (lambda db, n: put(db, item(n={"N": "1" * n + "00"})), 38, 39, "38 significant"),
    "nesting": (lambda db, n: batch(db, [item(n=nested(n))]), 32, 33, "Nesting"),
    "item size": (lambda db, n: batch(db, [item(t={"S": "店" * n})]), 130_000, 136_600, "size"),
    "batch size": (
        lambda db, n: batch(db, [item(str(i), t={"S": "\0" * 300_000}) for i in range(n)]),
        9,
        10,
        "16 MB",
    ),
    "transaction size": (lambda db, n: transact(db, many(n, 400_000)), 10, 11, "4 MB"),
    "an unused name": (read_with, "#a, #ab", "#ab", "unused"),
    "an empty index key": (lambda db, s: put(db, item(slot={"S": s})), "@", "", "slot"),
    "a long index key": (lambda db, n: put(db, item(slot={"S": "x" * n})), 1024, 1025, "slot"),
    "an index key's type": (lambda db, k: put(db, item(slot={k: "1"})), "S", "N", "mismatch"),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_a_request_past_a_limit_is_refused_whole(db, limit):
    request, within, past, words = LIMITS[limit]
    with pytest.raises(ClientError, match=f"ValidationException.*{words}"):
        request(db, past)
    assert db.scan(TableName=TABLE)["Items"] == []
    request(db, within)


def test_a_transaction_token_takes_no_other_content_for_ten_minutes(world, db):
    transact(db, [item("a")], ClientRequestToken="t")
    with pytest.raises(ClientError, match="IdempotentParameterMismatch"):
        transact(db, [item("b")], ClientRequestToken="t")
    world.clock.advance(600)
    transact(db, [item("b")], ClientRequestToken="t")


@pytest.mark.parametrize("wrong", ["cron(* * * * *)", "cron(* * * * * *)", "rate(1 minutes)"])
def test_a_rule_needs_a_schedule_that_eventbridge_takes(world, wrong):
    session = world.store.aws.dynamodb.session
    events = session.create_client("events", REGION, endpoint_url=world.aws.url)
    with pytest.raises(ClientError, match="ScheduleExpression is not valid"):
        events.put_rule(Name="tick", ScheduleExpression=wrong)
    check_schedule("cron(* * * * ? *)")


def test_the_template_has_only_such_schedules():
    schedules = re.findall(r"\b(?:cron|rate)\(.*?\)", (CHECKOUT / "template.yaml").read_text())
    assert schedules
    for schedule in schedules:
        check_schedule(schedule)
    with pytest.raises(Violation):
        check_schedule("cron(* * ? * ? *)")


def test_only_consistent_reads_see_past_the_lag(world, db):
    put(db, item(v={"B": b"old"}))
    world.aws.lag()
    put(db, item(v={"B": b"new"}))
    reads = [db.get_item(TableName=TABLE, Key=key(), ConsistentRead=c) for c in (False, True)]
    assert [read["Item"]["v"]["B"] for read in reads] == [b"old", b"new"]
    assert world.aws.inconsistent_reads == 1


def test_writes_are_billed_by_the_larger_item_and_by_index_entry(world, db):
    def cost(write):
        world.aws.meter = Meter()
        write()
        return world.aws.meter.write_units

    def refused():
        with pytest.raises(ClientError, match="ConditionalCheckFailed"):
            put(db, item(slot={"S": "@"}), ConditionExpression="attribute_not_exists(pk)")

    assert cost(lambda: put(db, item(size=1024))) == 1
    assert cost(lambda: put(db, item(size=1025))) == 2
    assert cost(refused) == 2
    assert cost(lambda: put(db, item(slot={"S": "@1"}))) == 2 + 1
    assert cost(lambda: put(db, item(slot={"S": "@1"}))) == 1
    assert cost(lambda: put(db, item(slot={"S": "@2"}))) == 1 + 2
    assert cost(lambda: db.delete_item(TableName=TABLE, Key=key())) == 1 + 1
    assert cost(lambda: batch(db, many(3, 1500))) == 6
    assert cost(lambda: transact(db, many(3, 1500))) == 12


def test_reads_are_billed_for_whole_items_whatever_they_return(world, db):
    def cost(read):
        world.aws.meter = Meter()
        read()
        return world.aws.meter.read_units

    batch(db, many(3, 5000))
    table = world.store._jobs
    assert cost(lambda: table.get("p", "0")) == 2
    assert cost(lambda: table.get("p", "missing")) == 1
    assert cost(lambda: db.get_item(TableName=TABLE, Key=key("0"))) == 1
    assert cost(lambda: table.get_many([("p", n) for n in "012"], only=["stamp"])) == 6
    assert cost(lambda: list(table.query("p", only=["stamp"]))) == 4
    assert cost(lambda: table.count("p")) == 4
    assert cost(lambda: table.count("p", by_slot=True)) == 1

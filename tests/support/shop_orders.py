"""Helpers for tests of the strategy `orders`, which delivers a Qiqiao form to the shop."""

from tests.support import strategies
from tests.support.operating import ask

ON_DELETE = {"api": "DELETE /orders/{receipt}"}


def with_where(world, hooks=None, **target):
    """A record leaves the mirror, and returns, by its field `gone`."""
    settings = strategies.orders(hooks, **target)
    settings["source"]["where"] = "{{ not record.variables.gone|default(false) }}"
    world.strategy("orders", settings)


def held(world):
    """The number and total of each document in the shop."""
    return sorted((document["no"], document["total"]) for document in world.shop.documents())


def job_of(world, record_id):
    return world.store.jobs("orders").get(record_id).job


def steps_of(world, record_id):
    return [step["step"] for step in world.store.jobs("orders").history(record_id)]


def command(world, name, *ids):
    """Give a command for these jobs, and then deliver."""
    ask(world, name, "orders", ids=list(ids))
    return world.stage("deliver", "orders")


def hide_from_find(world):
    """The shop's search lists nothing until `heal`, like an index that lags."""
    world.shop.fail("GET", times=None, body={"code": 0, "data": []})

"""Orders that the shop refuses, each with a message of the test's choice."""

from tests.support.strategies import orders

NO = "{{ record.variables.no }}"


def refused_orders(world, messages, first=0):
    """Make one failed job for each message. The shop accepts them after `world.shop.heal()`."""
    world.strategy("orders", orders(retry={"attempts": 1}) | {"enabled": False})
    for n, message in enumerate(messages, first):
        world.qiqiao.form("orders").add({"no": f"SO-{n}", "total": n})
        world.shop.fail(
            "POST",
            when=lambda request, n=n: request.json["no"] == f"SO-{n}",
            body={"code": 7, "msg": message},
            times=None,
        )
    world.run("orders")

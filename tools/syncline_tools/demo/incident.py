"""The demo's chapter in which orders fail, a chat group is told, and the causes are fixed."""

from syncline.base import exactjson
from syncline.base.exactjson import JsonObject
from syncline_tools.demo.scene import Scene
from syncline_tools.fakes.robots import FakeRobot
from syncline_tools.fakes.server import Request

_REFUSED = 3
_NEW_WAREHOUSE = "苏州仓"
_ROUNDS = 7  # of ten minutes, since a blocked job is reported after an hour


def incident(scene: Scene) -> None:
    systems, config = scene.systems, scene.stack.project / "layers/config"
    robot = systems.robots.robot("demo", "dingtalk")
    (config / "alerts.yaml").write_bytes(exactjson.dumps({"ops": robot.entry | {"language": "en"}}))
    scene.stack.reload()
    before = len(systems.shop.documents())
    orders = _add_orders(scene)
    scene.tell(f"{_REFUSED} orders name customers that the shop has frozen, and 2 a new warehouse")

    scene.stage("pull", strategy="orders")
    scene.stage("generate")
    for _ in range(_ROUNDS):
        scene.invoke("deliver", "deliver")
        scene.clock.advance(600)
    causes = scene.command("jobs-by-cause").rows
    counts = [(row["state"], row["count"]) for row in causes]
    scene.expect("The causes", counts, [("failed", _REFUSED), ("blocked", 2)])
    message = _one_message(scene, robot, "the health check sends DingTalk one message:")
    scene.expect("The causes in the message", message.count("[New] orders"), 2)

    with (config / "codes/warehouses.csv").open("a", encoding="utf-8") as table:
        table.write(f"{_NEW_WAREHOUSE},CK009\n")
    scene.stack.reload()
    systems.shop.heal()
    scene.command("retry", ids=None, cause=causes[0]["id"])
    scene.command("run")
    scene.expect("The shop's new orders", len(systems.shop.documents()) - before, len(orders))
    scene.tell(f"the code is added, the customers are unfrozen, and all {len(orders)} orders go")
    message = _one_message(scene, robot, "the next check reports the recovery:")
    scene.expect("The recoveries in the message", message.count("[Recovered] orders"), 2)


def _add_orders(scene: Scene) -> list[str]:
    systems = scene.systems
    customers = list(systems.customers.records.items())[10 : 10 + _REFUSED + 2]
    orders = [systems.add_order(name) for name, _ in customers]
    for order in orders[_REFUSED:]:
        systems.orders.edit(order, {"仓库": _NEW_WAREHOUSE})
    for _, customer in customers[:_REFUSED]:
        _freeze(scene, customer.variables)
    return orders


def _freeze(scene: Scene, customer: JsonObject) -> None:
    def is_theirs(request: Request) -> bool:
        return bool(request.json["customer"] == customer["客户编码"])

    refusal = {"code": 1002, "msg": f"客户{customer['客户名称']}已被冻结"}
    scene.systems.shop.fail("POST", "/orders", when=is_theirs, body=refusal, times=None)


def _one_message(scene: Scene, robot: FakeRobot, lead: str) -> str:
    """Run the health check twice, and print the one message that it must have sent."""
    robot.messages.clear()
    scene.wait_for("pull", minutes=5)
    for _ in range(2):
        scene.stack.check_health()
    scene.expect("The number of chat messages", len(robot.messages), 1)
    scene.tell(lead)
    for line in robot.messages[0].splitlines():
        print(f"          | {line}".rstrip())
    return robot.messages[0]

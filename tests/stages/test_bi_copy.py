"""The manual's recipe for a BI copy, as it is written there."""

import re

from tests.support.databases import Database
from tests.support.operating import ask
from tests.support.world import CHECKOUT

RECIPE = (CHECKOUT / "docs/recipes.md").read_text("utf-8").partition("## A BI copy")[2]
ORDERS = """
type: QUERY_ONLY
schedule: "*/5 * * * *"
source:
  connection: qiqiao
  api: GET /open/applications/{applicationId}/forms/{formModelId}
  request: {applicationId: crm, formModelId: orders}
  children: {明细: {form: lines, key: 订单}}
"""


def test_the_tables_follow_the_mirror(world, tmp_path):
    db = Database.sqlite(tmp_path / "bi.db")
    for statement in re.findall("CREATE TABLE .*", RECIPE):
        db.run(statement)
    world.connect("bi", **db.connection)
    world.strategy("orders", ORDERS)
    copies = dict(re.findall(r"(?s)# strategies/(bi_\w+).yaml\n(.*?)```", RECIPE))
    for name, text in copies.items():
        world.strategy(name, text)

    def copy():
        world.stage("reconcile", "orders")
        for name in copies:
            summary = world.run(name)
            assert summary.exit_status == 0, summary.message
        join = "orders o join order_lines l on l.order_id = o.id"
        return sorted(db.run(f"select o.number, o.customer, l.qty from {join}"))

    orders, lines = world.qiqiao.form("orders"), world.qiqiao.form("lines")
    first, second = (orders.add({"单号": number, "客户": "晨光"}) for number in ("A", "B"))
    one, two, _ = (
        lines.add({"订单": o, "数量": n}) for n, o in enumerate((first, first, second), 1)
    )
    assert ask(world, "probe", "bi_orders").exit_status == 0
    assert copy() == [("A", "晨光", 1), ("A", "晨光", 2), ("B", "晨光", 3)]

    lines.delete(one)
    lines.edit(two, {"数量": 5})
    orders.edit(first, {"客户": None})
    orders.delete(second)
    assert copy() == [("A", None, 5)]
    assert len(db.rows("orders")) == len(db.rows("order_lines")) == 1

    db.run("alter table orders add memo text")
    world.strategy("bi_orders", copies["bi_orders"].replace("    id:", "    memo: new\n    id:"))
    ask(world, "resend", "bi_orders")
    copy()
    assert db.rows("orders", "memo") == [("new",)]

"""The manual's recipe for a write-back, as it is written there."""

from tests.support import strategies
from tests.support.manual import examples


def test_a_delivered_order_gets_its_receipt_and_is_not_sent_again(world):
    [recipe] = [text for text in examples("docs/recipes.md", "yaml") if "order_receipts" in text]
    world.write("layers/config/environments/test.yaml", "{CRM_APP_ID: crm, ORDER_FORM_ID: orders}")
    world.strategy("orders", strategies.orders())
    world.strategy("order_receipts", recipe)
    form = world.qiqiao.form("orders")
    order = form.add({"no": "SO-1", "total": 1}, labels={"状态": "已确认"})

    world.run("order_receipts")
    assert world.jobs("order_receipts")["SO-1"].state == "blocked"

    world.run("orders")
    world.run("order_receipts")
    receipt = world.jobs("orders")["SO-1"].receipt
    assert form.variables()[order]["ERP单号"] == receipt
    assert world.run("orders").metrics["done"] == 0

    world.run("order_receipts")
    form.edit(order, {"ERP单号": None})
    world.run("order_receipts")
    assert form.variables()[order]["ERP单号"] == receipt

"""The manual's examples, copied into a new project and run in the sandbox."""

import re
import textwrap

import pytest

from syncline_tools.clock import ManualClock
from syncline_tools.isolation import copy_edited
from syncline_tools.sandbox import opened
from syncline_tools.starter import shipped_project
from tests.support.manual import examples
from tests.support.world import CHECKOUT

ORDERS = "layers/config/strategies/orders.yaml"


@pytest.fixture
def delivered(tmp_path):
    """Writes files over the shipped project's, runs `orders`, and gives SO-1041's trace."""
    copy_edited(shipped_project(), tmp_path)

    def run(files):
        for path, text in files.items():
            (tmp_path / path).write_text(text, "utf-8")
        with opened(tmp_path, None, ManualClock()) as session:
            ops = session._stack.invoke
            for strategy in ("customers", "orders"):
                reply = ops("ops", {"command": "run", "strategy": strategy})
                assert reply["exit_status"] == 0, reply["message"]
            trace = ops("ops", {"command": "trace", "number": "SO-1041"})["rows"]
        return {row["step"]: row for row in trace}

    return run


def shipped_orders():
    return (CHECKOUT / ORDERS).read_text("utf-8")


@pytest.mark.parametrize("page", ["README.md", "README.zh-CN.md"])
def test_the_first_strategies_mirror_and_deliver_the_customers(world, page):
    mirror, delivery = examples(page, "yaml")
    world.write("layers/config/environments/test.yaml", "{CRM_APP_ID: crm, CUSTOMER_FORM_ID: c}")
    world.strategy("customers", mirror)
    world.strategy("shop_customers", delivery)
    form = world.qiqiao.form("c")
    customer = form.add({"客户编码": "C1", "客户名称": "晨星"})
    world.run("shop_customers")
    form.edit(customer, {"客户名称": "晨光"})
    world.run("shop_customers")
    [saved] = world.shop.documents("customers")
    assert (saved["no"], saved["name"]) == ("C1", "晨光")


def test_the_hooks_run(delivered):
    channel, tell, _ = examples("docs/hooks.md", "python")
    mounted = examples("docs/hooks.md", "yaml")[0] + "  AfterTargetInvoke: [TellWarehouse]\n"
    strategy = shipped_orders().partition("\nhooks:")[0] + "\n" + mounted
    trace = delivered(
        {"hooks/add_channel.py": channel, "hooks/tell_warehouse.py": tell, ORDERS: strategy}
    )
    assert trace["create"]["request"]["channel"] == "网店"
    assert trace["invoke"]["request"] == {"order": trace["job"]["receipt"]}


def test_the_list_template_fits_the_shipped_orders(delivered):
    lines = textwrap.indent(examples("docs/templates.md", "yaml")[1], "    ")
    strategy = re.sub(r"    lines:\n(      .*\n)+", lambda _: lines, shipped_orders())
    trace = delivered({ORDERS: strategy.partition("\nhooks:")[0]})
    assert trace["create"]["request"]["lines"] == [
        {"seq": 1, "sku": "BAG-S", "num": 3},
        {"seq": 2, "sku": "TEA-250", "num": 1},
    ]


def test_every_documented_deployment_builds_first():
    pages = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")]
    for path in [*pages, *CHECKOUT.glob("tools/**/*.md"), *CHECKOUT.glob("tools/*/cli/*.py")]:
        text = path.read_text("utf-8").replace("`sam deploy` uploads", "")
        assert not re.findall(r".*(?<!sam build && )sam deploy.*", text), path

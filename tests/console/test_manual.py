import re

from syncline_tools.clock import ManualClock
from syncline_tools.isolation import copy_edited
from syncline_tools.sandbox import opened
from syncline_tools.starter import shipped_project
from tests.support.browsing import Browser
from tests.support.manual import examples


def test_a_row_that_a_clerk_adds_to_the_form_lets_the_orders_go(tmp_path, capsys):
    copy_edited(shipped_project(), tmp_path)
    mirror, lookup = examples("docs/console.md", "yaml")
    strategies = tmp_path / "layers/config/strategies"
    (strategies / "warehouse_codes.yaml").write_text(mirror, "utf-8")
    orders = re.sub(r"warehouse: .*\n", lookup, (strategies / "orders.yaml").read_text("utf-8"))
    orders = orders.replace("enabled: false", "").replace(
        "[customers", "[warehouse_codes, customers"
    )
    (strategies / "orders.yaml").write_text(orders, "utf-8")
    with opened(tmp_path, None, clock := ManualClock()) as session:
        form, shop = session._systems.qiqiao.form("your-form-id"), session._systems.shop
        session.run_enabled()
        with Browser(re.search(r"console: (\S+)", capsys.readouterr().out)[1]) as browser:
            assert re.search("5 jobs.*warehouse_codes.*上海仓", browser.open("/problems").text)
        form.add({"源仓库": "上海仓", "目标编码": "CK009"})
        clock.advance(300)
        session.step()
        assert [order["warehouse"] for order in shop.documents()] == ["CK009"] * 5

"""Starts the fake systems together, and adds the records of an invented retailer."""

from contextlib import ExitStack
from decimal import Decimal

from syncline.base.clock import Clock
from syncline.base.exactjson import JsonObject
from syncline_tools.fakes.dingtalk import FakeDingtalk
from syncline_tools.fakes.feishu import FakeFeishu
from syncline_tools.fakes.jushuitan import FakeJushuitan
from syncline_tools.fakes.kingdee import FakeKingdee
from syncline_tools.fakes.qiqiao import FakeQiqiao
from syncline_tools.fakes.robots import FakeRobots
from syncline_tools.fakes.shop import FakeShop
from syncline_tools.fakes.wangdiantong import FakeWangdiantong

_CITIES = ("上海", "广州", "杭州", "成都", "武汉", "西安", "南京")
_BRANDS = ("晨星", "青禾", "远帆", "木棉", "望江", "松果", "拾光", "云杉", "稻香", "海棠", "石榴")
_TRADES = ("便利店", "生活超市", "茶行", "文具店", "百货")


def sample_customer(serial: int) -> JsonObject:
    name = "".join(words[serial % len(words)] for words in (_CITIES, _BRANDS, _TRADES))
    return {"客户名称": name, "客户编码": f"C{serial:04}", "信用额度": Decimal("5000.50")}


class Systems(ExitStack):
    """The servers run inside a `with` block. A method that adds a record returns its id."""

    def __init__(self, clock: Clock, qiqiao: type[FakeQiqiao] = FakeQiqiao) -> None:
        super().__init__()
        self.qiqiao = self.enter_context(qiqiao(clock))
        self.erp = self.enter_context(FakeKingdee(clock, allow_duplicates=True))
        self.wms = self.enter_context(FakeWangdiantong(clock))
        self.shop = self.enter_context(FakeShop(clock))
        self.jst = self.enter_context(FakeJushuitan(clock))
        self.dingtalk = self.enter_context(FakeDingtalk(clock))
        self.feishu = self.enter_context(FakeFeishu(clock))
        self.robots = self.enter_context(FakeRobots(clock))
        named = self.qiqiao, self.erp, self.wms, self.jst, self.dingtalk, self.feishu
        self.fakes = (*named, self.shop)
        self.customers = self.qiqiao.form("customers")
        self.orders = self.qiqiao.form("orders")
        self.order_lines = self.qiqiao.form("order-lines")
        self._customers_made = self._orders_made = 0

    @property
    def connections(self) -> dict[str, JsonObject]:
        """An entry for connections.yaml, by its type."""
        entries = {fake.connection["type"]: fake.connection for fake in self.fakes}
        entries["wangdiantong"] |= {"qimen": self.wms.qimen}
        return entries

    @property
    def variables(self) -> dict[str, str]:
        """The `env` values with which the shipped configuration reaches these systems."""
        return {
            "QIQIAO_URL": self.qiqiao.url,
            "QIQIAO_CORP_ID": self.qiqiao.corp_id,
            "QIQIAO_ACCOUNT": self.qiqiao.account,
            "CRM_APP_ID": self.qiqiao.application_id,
            "CUSTOMER_FORM_ID": self.customers.id,
            "ORDER_FORM_ID": self.orders.id,
            "ORDER_LINE_FORM_ID": self.order_lines.id,
            "KINGDEE_URL": self.erp.url,
            "KINGDEE_ACCOUNT_ID": self.erp.account_id,
            "KINGDEE_USER": self.erp.user,
            "KINGDEE_APP_ID": self.erp.app_id,
            "WDT_URL": self.wms.url,
            "WDT_SID": self.wms.sid,
            "WDT_APP_KEY": self.wms.app_key,
            "SHOP_URL": self.shop.url,
            "JST_URL": self.jst.url,
            "JST_APP_KEY": self.jst.app_key,
            "DINGTALK_URL": self.dingtalk.url,
            "DINGTALK_APP_KEY": self.dingtalk.app_key,
            "FEISHU_URL": self.feishu.url,
            "FEISHU_APP_ID": self.feishu.app_id,
        }

    @property
    def secrets(self) -> dict[str, str]:
        return {
            "QIQIAO_SECRET": self.qiqiao.secret,
            "KINGDEE_APP_SECRET": self.erp.app_secret,
            "WDT_APP_SECRET": self.wms.app_secret,
            "SHOP_TOKEN": self.shop.token,
            "JST_APP_SECRET": self.jst.app_secret,
            "DINGTALK_APP_SECRET": self.dingtalk.app_secret,
            "FEISHU_APP_SECRET": self.feishu.app_secret,
        }

    def add_customer(self, at: float | None = None) -> str:
        serial = self._customers_made = self._customers_made + 1
        return self.customers.add(sample_customer(serial), at=at)

    def add_order(self, customer: str, *, confirmed: bool = True, at: float | None = None) -> str:
        serial = self._orders_made = self._orders_made + 1
        fields = {"单号": f"SO-{1040 + serial}", "客户": customer, "仓库": "上海仓"}
        labels = {"状态": "已确认" if confirmed else "草稿"}
        # Under the lock, so that no pull sees the order without its lines.
        with self.qiqiao.lock:
            order = self.orders.add(fields, labels=labels, at=at)
            for sku, price, count in (("BAG-S", "0.10", 3), ("TEA-250", "19.90", serial)):
                line = {"订单": order, "商品编码": sku, "单价": Decimal(price), "数量": count}
                self.order_lines.add(line, at=at)
        return order

    def add_expense(self, process_code: str = "") -> str:
        lines = [{"费用编码": "CI001", "金额": "553.50"}, {"费用编码": "CI002", "金额": "80"}]
        form = {"事由": "杭州巡店", "报销日期": "2026-03-02", "费用明细": lines}
        return self.dingtalk.submit(form, process_code=process_code)

    def add_assembly(self) -> str:
        lines = [
            {"sku": "GIFT-BOX", "num": 10, "inOutType": 107},
            {"sku": "TEA-250", "num": 20, "inOutType": 207},
            {"sku": "BAG-S", "num": 10, "inOutType": 207},
        ]
        code = f"ZZ-{len(self.shop.documents('assemblies')) + 1:03}"
        return self.shop.add("assemblies", {"code": code, "stockAssembleDetailsDto": lines})

"""Fills the sandbox's fake systems with records, and keeps changing them."""

import random
from decimal import Decimal

from syncline.base.clock import Clock
from syncline.config.project import Project
from syncline.connectors.dingtalk.config import DingtalkSourceSpec
from syncline.connectors.feishu.config import FeishuSourceSpec, FeishuTargetSpec
from syncline.connectors.kingdee.config import KingdeeSourceSpec, KingdeeTargetSpec
from syncline_tools.fakes.qiqiao import FakeQiqiao
from syncline_tools.fakes.server import Request, Response
from syncline_tools.systems import Systems, sample_customer

_CUSTOMERS = 30
_DOCUMENTS = 5
_HOUR = 3600


class _AnyQiqiao(FakeQiqiao):
    """Creates any application and form that it is asked for, with sample records."""

    def answer(self, request: Request) -> Response:
        match request.segments[self.prefix.count("/") :]:
            case ["open", "applications", application_id, "forms", *rest] if rest:
                self.application_id = application_id
                form_id = rest[-1] if len(rest) == 3 else rest[0]
                is_new, form = form_id not in self._application.forms, self.form(form_id)
                if is_new and (request.method, rest) == ("GET", [form_id]):
                    for serial in range(1, _DOCUMENTS + 1):
                        form.add(sample_customer(serial), at=self.clock.now() - serial * _HOUR)
        return super().answer(request)


class SampleData(Systems):
    def __init__(self, clock: Clock) -> None:
        super().__init__(clock, _AnyQiqiao)
        self._random = random.Random(0)
        self.jst.knows_every_shop = True
        for age in range(_CUSTOMERS, 0, -1):
            self.add_customer(at=clock.now() - age * _HOUR)
        for serial in range(1, _DOCUMENTS + 1):
            self.add_order(self._any_customer())
            self.wms.ship()
            self.jst.order()
            self.jst.ship()
            self.add_assembly()
            lines = [{"FMaterialId": {"FNumber": "TEA-250"}, "FQty": serial}]
            sale = {"FBillNo": f"XS{serial:04}", "FCustId": {"FNumber": f"C{serial:04}"}}
            self.erp.form("SAL_SaleOrder").add(sale | {"FSaleOrderEntry": lines}, "C")

    def add_forms(self, project: Project) -> None:
        """Give the systems the forms, tables and fields that the project names."""
        for strategy in project.strategies.values():
            source, target = strategy.source, strategy.target
            if isinstance(target, KingdeeTargetSpec):
                self.erp.form(target.api)
            if isinstance(target, FeishuTargetSpec):
                self.feishu.table(target.table_id, target.app_token)
            if isinstance(source, FeishuSourceSpec):
                self._fill_table(source)
            if isinstance(source, DingtalkSourceSpec):
                self._fill_approvals(source.process_code)
            if isinstance(source, KingdeeSourceSpec):
                form = self.erp.form(str(source.api))
                for entity, names in {"": source.fields, **source.lines}.items():
                    for name in names:
                        form.fields.setdefault(name.partition(".")[0].lower(), entity.lower())

    def random_change(self) -> str:
        """Make one change as a person might, and return a description of it."""
        match self._random.randrange(6):
            case 0:
                return f"Qiqiao: new customer {self._name(self.add_customer())}"
            case 1:
                customer, limit = self._any_customer(), self._random.randrange(10, 100) * 100
                self.customers.edit(customer, {"信用额度": Decimal(limit)})
                return f"Qiqiao: {self._name(customer)} has a new credit limit"
            case 2:
                order = self.orders.records[self.add_order(self._any_customer())]
                return f"Qiqiao: new order {order.variables['单号']}"
            case 4:
                return f"Jushuitan: {self.jst.ship()['io_id']} is shipped"
            case 5 if running := self._running_approvals():
                self.dingtalk.decide(running[0])
                self.add_expense(self.dingtalk.approvals[running[0]].process_code)
                return f"DingTalk: {running[0]} is approved, and another claim is started"
        return f"Wangdiantong: {self.wms.ship()['order_no']} is shipped"

    def _fill_table(self, source: FeishuSourceSpec) -> None:
        with self.feishu.lock:
            table = self.feishu.table(source.table_id, source.app_token)
            table.modified_column = source.modified_column or table.modified_column
            for serial in range(1, _DOCUMENTS + 1) if not table.rows else ():
                table.add(sample_customer(serial))

    def _fill_approvals(self, process_code: str) -> None:
        if all(one.process_code != process_code for one in self.dingtalk.approvals.values()):
            for approval in [self.add_expense(process_code) for _ in range(_DOCUMENTS)][:-1]:
                self.dingtalk.decide(approval)

    def _running_approvals(self) -> list[str]:
        approvals = self.dingtalk.approvals.items()
        return [name for name, one in approvals if one.detail["status"] == "RUNNING"]

    def _any_customer(self) -> str:
        """One of the first customers, so that a new order does not wait for the next pull."""
        with self.qiqiao.lock:
            first = list(self.customers.records)[:_CUSTOMERS]
            return self._random.choice(first or [self.add_customer()])

    def _name(self, customer: str) -> str:
        return str(self.customers.records[customer].variables.get("客户名称", customer))

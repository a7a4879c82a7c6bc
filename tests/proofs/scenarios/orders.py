"""Orders from Qiqiao go to the shop once their customer is known, and then to Kingdee."""

import random

from tests.proofs.scenario import Document, Scenario
from tests.support import strategies

_NUMBER, _TOTAL = "{{ record.variables.no }}", "{{ record.variables.total }}"
_CUSTOMER = "{{ lookup('customers', number=record.variables.customer).variables.name }}"
_CONFIRM = """
def run(self):
    if self.ok:
        self.adapter.defer("confirm", total=self.request["total"])

def confirm(self, total):
    self.adapter.data.update(self.job.ids[0], {f"confirmed {total}": True})
"""


class Orders(Scenario):
    mirrors = ("customers", "orders")

    def set_up(self):
        self.customers, self.orders = map(self.qiqiao.form, self.mirrors)
        self.bills = self.erp.form("SAL_OUTSTOCK")
        self._awaited = []  # customers that orders name, and that do not exist yet
        request = {"no": _NUMBER, "total": _TOTAL, "customer": _CUSTOMER}
        orders = strategies.orders(
            {"AfterTargetInvoke": ["ReceiptWriteBack", "Confirm"]}, request=request
        )
        orders["source"]["page_size"] = 2
        to_kingdee = {
            "connection": "erp",
            "api": "SAL_OUTSTOCK",
            "number": "FBillNo",
            "then": ["submit", "audit"],
            "requires": ["{{ delivered('orders', id=record.id) }}"],
            "request": {"FBillNo": _NUMBER, "FTotal": _TOTAL},
        }
        outstock = {"type": "SYNC", "source": {"mirror": "orders"}, "target": to_kingdee}
        self.strategy("customers", strategies.customers(page_size=2) | {"schedule": "* * * * *"})
        self.strategy("orders", orders)
        self.strategy("outstock", outstock | {"hooks": {"BeforeTargetInvoke": ["UnAuditFirst"]}})
        self.hook("Confirm", "AfterTargetInvoke", _CONFIRM)

    def script(self):
        customers, orders, earlier = self.customers, self.orders, self.clock.now() - 1000
        too_big_for_an_item = random.Random(0).randbytes(310_000).hex()
        customers.add({"name": "晨光便利店", "photo": too_big_for_an_item}, at=earlier)
        customers.add({"name": "百汇超市"}, at=earlier + 10)
        closing = customers.add({"name": "街角小铺"}, at=earlier + 20)
        edited = orders.add({"no": "SO-1", "total": 10, "customer": "百汇超市"}, at=earlier)
        orders.add({"no": "SO-2", "total": 20, "customer": "新丰商行"}, at=earlier)
        yield 60
        yield 60
        customers.add({"name": "新丰商行"})
        orders.edit(edited, {"total": 11})
        customers.delete(closing)
        yield 3600
        yield 60

    def add_first_records(self):
        for _ in range(4):
            self._add_customer(at=self.clock.now() - self.chance.choice([500, 500, 900]))
        self._add_order(appears_after=0)

    def edit_source(self):
        chance, customers, orders = self.chance, self.customers, self.orders
        # Orders name the others, and the first order stays so that no reconcile deletes all.
        spare = [key for key, c in customers.variables().items() if c["name"].startswith("spare")]
        what = chance.choice(["add", "add", "update", "update", "update", "add tied", "delete"])
        if what == "add":
            self._add_order(self.commit_delay())
        elif what == "update":
            # So few totals that an order often returns to an earlier one.
            orders.edit(chance.choice(list(orders.records)), {"total": chance.randrange(3)})
            customers.edit(chance.choice(list(customers.records)), {"memo": next(self.serials)})
        elif what == "add tied":
            for _ in range(3):
                self._add_customer("spare ", appears_after=self.commit_delay())
        elif spare and self.flip():
            customers.delete(chance.choice(spare))
        elif len(orders.records) > 1:
            orders.delete(chance.choice(list(orders.records)[1:]))
        if self._awaited and chance.random() < 0.3:
            customers.add({"name": self._awaited.pop()})
        return what

    def finish_edits(self):
        for name in self._awaited:
            self.customers.add({"name": name})

    def _add_customer(self, kind="", **when):
        self.customers.add({"name": f"{kind}customer {next(self.serials)}"}, **when)

    def _add_order(self, appears_after):
        serial = next(self.serials)
        customer = f"customer {self.chance.randint(1, 4)}"
        if self.chance.random() < 0.3:
            self._awaited.append(customer := f"customer {serial}")
        order = {"no": f"SO-{serial}", "total": 0, "customer": customer}
        self.orders.add(order, appears_after=appears_after)

    def expected_documents(self):
        for order in self.orders.variables().values():
            yield Document("orders", order["no"], order["no"], order)
            yield Document("outstock", order["no"], order["no"], order["total"])

    def target_documents(self):
        for sale in self.shop.documents():
            content = {name: value for name, value in sale.items() if name != "id"}
            yield Document("orders", sale["no"], sale["no"], content, sale["id"])
        for bill in self.bills.documents:
            number = bill["FBillNo"]
            yield Document("outstock", number, number, bill["FTotal"], str(bill["FID"]))

    def other_problems(self):
        receipts = {sale["no"]: sale["id"] for sale in self.shop.documents()}
        statuses = {bill["FBillNo"]: bill["FDocumentStatus"] for bill in self.bills.documents}
        notes = self.store.mirror("orders").notes(self.orders.records)
        for key, order in self.orders.variables().items():
            number, noted = order["no"], notes.get(key, {})
            if noted.get("resultId") != receipts.get(number):
                yield f"the notes of {number} lack its receipt: {noted}"
            if not noted.get(f"confirmed {order['total']}"):
                yield f"the deferred hook did not confirm {number}: {noted}"
            if statuses.get(number) != "C":
                yield f"the bill of {number} is not audited"

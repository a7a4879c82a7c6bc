"""Orders from Qiqiao are split by depot and length, and find their customer through an index."""

from tests.proofs.scenario import Document, Scenario
from tests.support import strategies

MOST_LINES = 2


class Splits(Scenario):
    """A customer may get its code only by a later edit, which must wake every part."""

    mirrors = ("customers", "orders")
    ticks = 6
    deletes_documents = True

    def set_up(self):
        self.customers, self.orders = self.qiqiao.form("customers"), self.qiqiao.form("orders")
        self._without_code = {}  # for each customer's id, the code that it is to get
        request = {
            "no": "{{ record.variables.no }}-{{ part.key }}{{ part.index }}",
            "job": "{{ record.id }}#{{ part.key }}#{{ part.index }}",
            "skus": "{{ record.variables.lines|map(attribute='sku')|list }}",
            "customer": (
                "{{ lookup('customers', where={'variables.code': record.variables.no})"
                ".variables.name }}"
            ),
        }
        settings = strategies.orders(
            request=request,
            split={"list": "variables.lines", "by": "depot", "max": MOST_LINES},
            on_delete={"api": "DELETE /orders/{receipt}"},
        )
        self.strategy("orders", settings | {"reconcile": {"schedule": "*/2 * * * *"}})
        self.strategy("customers", strategies.customers() | {"schedule": "* * * * *"})

    def script(self):
        self.add_first_records()
        (order,) = self.orders.records
        self._add("AB", has_code=False)
        yield 60
        first, _, third, fourth = self._lines(order)
        self.orders.edit(order, {"lines": [first, third, fourth | {"depot": "C"}]})
        self.finish_edits()
        yield 60
        yield 130

    def add_first_records(self):
        self._add("AAAB", at=self.clock.now() - 500)

    def edit_source(self):
        chance, ids = self.chance, list(self.orders.records)
        what = chance.choice(["add", "delete", "code", "add line", "drop line", "move", "move"])
        if what == "add":
            self._add(chance.choices("AB", k=3), has_code=self.flip())
        elif what == "delete" and ids[1:]:  # The first stays, so that no reconcile deletes all.
            self.orders.delete(chance.choice(ids[1:]))
        elif what == "code":
            self.finish_edits()
        else:
            order = chance.choice(ids)
            lines, depot = self._lines(order), chance.choice("ABC")
            if what == "add line" or not lines:
                lines.append({"depot": depot, "sku": next(self.serials)})
            else:
                line = lines.pop(chance.randrange(len(lines)))
                lines += [] if what == "drop line" else [line | {"depot": depot}]
            self.orders.edit(order, {"lines": lines})
        return what

    def finish_edits(self):
        while self._without_code:
            customer, code = self._without_code.popitem()
            self.customers.edit(customer, {"code": code})

    def _add(self, depots, has_code=True, **when):
        no = f"SO-{next(self.serials)}"
        customer = self.customers.add({"name": f"of {no}", "code": no if has_code else "?"}, **when)
        self._without_code |= {} if has_code else {customer: no}
        lines = [{"depot": depot, "sku": next(self.serials)} for depot in depots]
        self.orders.add({"no": no, "lines": lines}, **when)

    def _lines(self, order):
        return list(self.orders.records[order].variables["lines"])

    def expected_documents(self):
        for key, order in self.orders.variables().items():
            for depot in "ABC":
                skus = [line["sku"] for line in order["lines"] if line["depot"] == depot]
                for index, at in enumerate(range(0, len(skus), MOST_LINES), 1):
                    content = skus[at : at + MOST_LINES], f"of {order['no']}"
                    number = f"{order['no']}-{depot}{index}"
                    yield Document("orders", f"{key}#{depot}#{index}", number, content)

    def target_documents(self):
        for sale in self.shop.documents():
            content = sale["skus"], sale["customer"]
            yield Document("orders", sale["job"], sale["no"], content, sale["id"])

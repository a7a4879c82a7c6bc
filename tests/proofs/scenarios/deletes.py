"""Orders from Qiqiao are deleted, restored, and entered again under the same number."""

from tests.proofs.scenario import Document, Scenario
from tests.support import strategies

NUMBER, ID, TOTAL = "{{ record.variables.no }}", "{{ record.id }}", "{{ record.variables.total }}"


class Deletes(Scenario):
    """`on_delete` deletes the order's document in the shop."""

    mirrors = ("orders",)
    ticks = 6
    hooks = None
    deletes_documents = True
    edits = ("add", "update", "update", "delete", "delete", "restore", "restore", "enter again")

    def target(self):
        request = {"no": NUMBER, "order": ID, "total": TOTAL}
        on_delete = {"api": "DELETE /orders/{receipt}"}
        return strategies.orders(request=request, on_delete=on_delete)["target"]

    def set_up(self):
        self.orders = self.qiqiao.form("orders")
        self._deleted = {}  # records by id
        changes = {"target": self.target(), "reconcile": {"schedule": "* * * * *"}}
        self.strategy("orders", strategies.orders(self.hooks) | changes)

    def script(self):
        self.add_first_records()
        edited, restored, replaced = self.orders.records
        yield 60
        self.orders.edit(edited, {"total": 1})
        self._delete(restored)
        self._enter_again(replaced) if "enter again" in self.edits else self._delete(replaced)
        yield 60
        self._restore(restored, total=1)
        yield 60
        yield 130

    def add_first_records(self):
        for _ in range(3):
            self._add(at=self.clock.now() - 500)

    def edit_source(self):
        chance, ids = self.chance, list(self.orders.records)
        what = chance.choice(self.edits)
        in_use = {order["no"] for order in self.orders.variables().values()}
        restorable = [key for key, r in self._deleted.items() if r.variables["no"] not in in_use]
        # The first order stays, so that no reconcile deletes all.
        if what == "delete" and ids[1:]:
            self._delete(chance.choice(ids[1:]))
        elif what == "enter again" and ids[1:]:
            self._enter_again(chance.choice(ids[1:]))
        elif what == "restore" and restorable:
            self._restore(chance.choice(restorable), total=chance.randrange(3))
        elif what == "add":
            self._add(appears_after=self.commit_delay())
        else:
            self.orders.edit(chance.choice(ids), {"total": chance.randrange(3)})
            return "update"
        return what

    def _add(self, **when):
        self.orders.add({"no": f"SO-{next(self.serials)}", "total": 2}, **when)

    def _delete(self, key):
        self._deleted[key] = self.orders.records[key]
        self.orders.delete(key)

    def _enter_again(self, key):
        self._delete(key)
        self.orders.add(self._deleted[key].variables | {"total": 0})

    def _restore(self, key, total):
        record = self._deleted.pop(key)
        self.orders.add(record.variables | {"total": total}, id=key, created=record.created // 1000)
        self.orders.records[key].version = record.version + 1

    def expected_documents(self):
        for key, order in self.orders.variables().items():
            yield Document("orders", key, order["no"], order["total"])

    def target_documents(self):
        for sale in self.shop.documents():
            yield Document("orders", sale["order"], sale["no"], sale["total"], sale["id"])

    def awaits_reconcile(self, document):
        """A deleted order keeps its number until a reconcile has found that it is gone."""
        mirrored = self.mirror("orders")
        numbers = [mirrored[key]["variables"]["no"] for key in self._deleted if key in mirrored]
        return self.orders.variables()[document.job]["no"] in numbers


class Cancellations(Deletes):
    """`on_delete` cancels the order's bill in Kingdee. A cancelled bill keeps its number."""

    edits = tuple(edit for edit in Deletes.edits if edit != "enter again")

    def target(self):
        return {
            "connection": "erp",
            "api": "SAL_OUTSTOCK",
            "number": "FBillNo",
            "request": {"FBillNo": NUMBER, "FNote": ID, "FTotal": TOTAL},
            "on_delete": {"api": "Cancel"},
        }

    def target_documents(self):
        for bill in self.erp.form("SAL_OUTSTOCK").documents:
            if bill.get("FCancelStatus") != "B":
                receipt = str(bill["FID"])
                yield Document("orders", bill["FNote"], bill["FBillNo"], bill["FTotal"], receipt)

"""The orders of `deletes` go in batches. Some of them are refused until a person corrects them."""

from tests.proofs.scenarios.deletes import Cancellations, Deletes

_REFUSED = ""  # as a total


class Batches(Deletes):
    """The shop takes new orders and edits in batches, and is asked about many numbers at once."""

    bad_batch_saves = "the items before it"

    def vary(self):
        super().vary()
        self.bad_batch_saves = self.chance.choice(["the rest", "nothing", "the items before it"])

    def set_up(self):
        self.shop.required = {"total"}
        self.shop.switches.bad_batch_saves = self.bad_batch_saves
        super().set_up()

    def target(self):
        target, shape = super().target(), {"results": "data", "match": "no"}
        find = {
            "api": "GET /orders",
            "request": {"nos": "{{ numbers|join(',') }}"},
            "receipt": "{{ response.id }}",
        }
        item = {name: f"{{{{ request.{name} }}}}" for name in target["request"]}
        return target | {
            "api": "POST /orders/batch",
            "batch": shape | {"size": 5, "into": "items", "find": shape | find},
            "success": "{{ response.ok }}",
            "receipt": "{{ response.id }}",
            "update": {"api": "PUT /orders/batch", "request": item | {"id": "{{ receipt }}"}},
        }

    def script(self):
        self.add_first_records()
        edited, refused, *deleted = list(self.orders.records)[1:]
        self.orders.edit(refused, {"total": _REFUSED})
        yield 60
        for key in (edited, refused, next(iter(self.orders.records))):
            self.orders.edit(key, {"total": 1})
        for key in deleted:
            self._delete(key)
        yield 60
        yield 130

    def add_first_records(self):
        for _ in range(5):
            self._add(at=self.clock.now() - 500)

    def edit_source(self):
        """Several edits at once, so that their jobs share a call."""
        if self.chance.random() < 0.3:
            self.orders.edit(self.chance.choice(list(self.orders.records)), {"total": _REFUSED})
        super().edit_source()
        return super().edit_source()

    def finish_edits(self):
        for key, order in self.orders.variables().items():
            if order["total"] == _REFUSED:
                self.orders.edit(key, {"total": 3})


class KingdeeBatches(Cancellations, Batches):
    """Kingdee saves, submits, audits and cancels the bills in bulk."""

    hooks = {"BeforeTargetInvoke": ["UnAuditFirst"]}  # noqa: RUF012

    def set_up(self):
        self.erp.form("SAL_OUTSTOCK").required = {"FTotal"}
        super().set_up()

    def target(self):
        return super().target() | {"batch": {"size": 5}, "then": ["submit", "audit"]}

    def other_problems(self):
        # A deleted order's refused edit is never corrected. Its bill must end cancelled instead.
        live = {order["no"] for order in self.orders.variables().values()}
        for bill in self.erp.form("SAL_OUTSTOCK").documents:
            if bill["FBillNo"] in live and bill["FDocumentStatus"] != "C":
                yield f"the bill {bill['FBillNo']} is not audited"

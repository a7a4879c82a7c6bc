"""One small business on a stack, and what the promises mean for it.

Customers and orders are mirrored from Qiqiao. An order goes to the shop once its customer is
known, and then to Kingdee, where it is submitted and audited.
"""

import random
from collections import Counter

from syncline.jobs.model import ACTIVE, State
from syncline.stages.scheduler import SCHEDULED
from tests.proofs.stack import Stack
from tests.support import strategies

MIRRORS = ("customers", "orders")
_NUMBER, _TOTAL = "{{ record.variables.no }}", "{{ record.variables.total }}"
_CUSTOMER = "{{ lookup('customers', number=record.variables.customer).variables.name }}"
_CONFIRM = """
def run(self):
    if self.ok:
        self.adapter.defer("confirm", total=self.request["total"])

def confirm(self, total):
    self.adapter.data.update(self.job.ids[0], {f"confirmed {total}": True})
"""
# Past a dead run's lease, then `settle`, then the longest rests after an outage.
_RECOVERY = (61, 61, 61, 300, 900, 900, 3600, 3600)


class Broken(AssertionError):
    """A promise was not kept."""


class Business(Stack):
    def __init__(self, root):
        super().__init__(root)
        self.customers, self.orders = map(self.qiqiao.form, MIRRORS)
        self.erp.switches.allow_duplicates = True
        self._cursors = dict.fromkeys(MIRRORS)
        self._replicas = {name: {} for name in MIRRORS}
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
        self.deploy()

    def add_huge_customer(self, name, **when):
        """Too big for an item even when compressed."""
        photo = random.Random(0).randbytes(310_000).hex()
        return self.customers.add({"name": name, "photo": photo}, **when)

    def follow_feeds(self):
        """A consumer reads the records that the feed names, and no others."""
        with self.unobserved():
            for name, replica in self._replicas.items():
                mirror = self.store.mirror(name)
                changes = mirror.changes(self._cursors[name], 10_000)
                ids = {change.id for change in changes}
                notes = mirror.notes(ids)
                for record in mirror.get_many(ids):
                    replica[record.head.id] = record, notes.get(record.head.id)
                self._cursors[name] = changes[-1].cursor if changes else self._cursors[name]

    def assert_converges(self, *, by_pull=True):
        """Leave it to the schedule. Raises `Broken` unless every promise then holds.

        With `by_pull`, all but the deletes must be right before any reconcile can cover for it.
        """
        if by_pull:
            self._tick_until_right([s for s in SCHEDULED if s != "reconcile"], deletes=False)
        self.clock.advance(3600)
        self._tick_until_right(SCHEDULED, deletes=True)

    def _tick_until_right(self, stages, deletes):
        for seconds in _RECOVERY:
            self.tick(seconds, stages)
            self.check_never_twice()
            if not (faults := [*self._mirror_faults(deletes), *self._delivery_faults()]):
                return
        raise Broken("\n".join(faults))

    def check_never_twice(self):
        numbers = Counter(("shop", d["no"]) for d in self.shop.documents())
        numbers.update(("erp", d["FBillNo"]) for d in self.erp.form("SAL_OUTSTOCK").documents)
        if twice := [name for name, count in numbers.items() if count > 1]:
            raise Broken(f"delivered twice: {twice}")
        if crashes := [s.message for s in self.summaries if s.crashed]:
            raise Broken(crashes[0])
        if self.aws.inconsistent_reads:
            raise Broken("a read was not consistent")

    def _mirror_faults(self, deletes):
        self.follow_feeds()
        for name in MIRRORS:
            mirror, source = self.store.mirror(name), self.qiqiao.form(name).variables()
            records = {record.head.id: record for record in mirror.walk()}
            live = {key: r.data["variables"] for key, r in records.items() if not r.head.deleted}
            keys = source.keys() | (live.keys() if deletes else ())
            if wrong := [key for key in keys if live.get(key) != source.get(key)]:
                yield f"the mirror of {name} differs from its source in {sorted(wrong)}"
            if (counted := self.progress(name).read.records) != len(live):
                yield f"{name} counts {counted} records, and has {len(live)}"
            notes = mirror.notes(records)
            seen = self._replicas[name]
            if missed := [k for k, r in records.items() if seen.get(k) != (r, notes.get(k))]:
                yield f"the feed of {name} did not name a change of {missed}"

    def _delivery_faults(self):
        known = {customer["name"] for customer in self.customers.variables().values()}
        in_shop = {d["no"]: d for d in self.shop.documents()}
        in_erp = {d["FBillNo"]: d for d in self.erp.form("SAL_OUTSTOCK").documents}
        jobs = {name: self.jobs(name) for name in ("orders", "outstock")}
        notes = self.store.mirror("orders").notes(self.orders.records)
        for key, order in self.orders.variables().items():
            no, total, noted = order["no"], order["total"], notes.get(key, {})
            sale, outstock = in_shop.get(no, {}), in_erp.get(no, {})
            job, erp_job = (jobs[name].get(no) for name in jobs)
            if order["customer"] not in known:
                pairs = {"job": (job and job.state, State.BLOCKED)}
            else:
                pairs = {
                    "job": (job and (job.state, job.receipt), (State.DONE, sale.get("id"))),
                    "shop document": (sale, order | {"id": sale.get("id")}),
                    "receipt note": (noted.get("resultId"), sale.get("id")),
                    "deferred note": (noted.get(f"confirmed {total}"), True),
                    "Kingdee job": (
                        erp_job and (erp_job.state, erp_job.receipt),
                        (State.DONE, str(outstock.get("FID"))),
                    ),
                    "Kingdee document": (
                        (outstock.get("FTotal"), outstock.get("FDocumentStatus")),
                        (total, "C"),
                    ),
                }
            errors = " ".join(j.error for j in (job, erp_job) if j and j.error)
            for what, (found, right) in pairs.items():
                if found != right:
                    yield f"the {what} of {no} is {found}, not {right}. {errors}"
        for name in jobs:
            if any(job.state in ACTIVE for job in jobs[name].values()):
                yield f"{name} has jobs that never come to rest"
            if any(self.store.tasks(name).counts().values()):
                yield f"{name} has hook work left"

"""Flat rows from Qiqiao are gathered into bills, which Kingdee audits."""

from tests.proofs.scenario import Document, Scenario
from tests.support import strategies


class Gather(Scenario):
    """Each edit is one save of a bill. Its rows may become visible one by one, within `wait`.

    Only a whole save counts as a state of the source.
    """

    mirrors = ("rows",)
    ticks = 9  # A bill waits two minutes before it is built.

    def set_up(self):
        self.rows, self.bills = self.qiqiao.form("rows"), self.erp.form("SAL_OUTSTOCK")
        self._saved = {}  # for each bill, the quantity of each row
        source = strategies.form_source("rows", page_size=2, start="2026-01-01")
        line = {"FNote": "{{ row.id }}", "FQty": "{{ row.variables.quantity }}"}
        target = {
            "connection": "erp",
            "api": "SAL_OUTSTOCK",
            "number": "FBillNo",
            "then": ["submit", "audit"],
            "request": {
                "FBillNo": "{{ record.variables.no }}",
                "FEntity": {"$each": "{{ record.lines }}", "$as": "row", "$item": line},
            },
        }
        settings = {
            "type": "SYNC",
            "schedule": "* * * * *",
            "source": source | {"gather": {"by": "variables.no"}},
            "reconcile": {"schedule": "*/7 * * * *"},
            "target": target,
            "hooks": {"BeforeTargetInvoke": ["UnAuditFirst"]},
        }
        self.strategy("rows", settings)

    def script(self):
        self.add_first_records()
        yield 60
        self._delete_row("B-1", next(iter(self._saved["B-1"])))
        self._add_row("B-1")
        self._add_row("B-2")
        self._add_row("B-2", appears_after=90)
        yield 60
        yield 130
        yield 130

    def add_first_records(self):
        for _ in range(3):
            self._add_row("B-1", at=self.clock.now() - 500)

    def edit_source(self):
        chance = self.chance
        # Few edits, so that bills often stay unchanged for long enough to be built.
        if self.flip():
            return "no edit"
        visible = [
            no for no, rows in self._saved.items() if rows.keys() <= self.rows.records.keys()
        ]
        what = chance.choice(["add", "update", "add row", "replace row", "move row", "delete row"])
        if what == "add" or not visible:
            number = f"B-{len(self._saved) + 1}"
            for _ in range(3):
                self._add_row(number, appears_after=self.commit_delay())
            return "add"
        number = chance.choice(visible)
        rows = self._saved[number]
        row = chance.choice(list(rows))
        if what == "add row":
            self._add_row(number, appears_after=self.commit_delay())
        if what == "replace row":  # At once: a delete has no time from which `wait` could count.
            self._add_row(number)
        if what in ("replace row", "delete row") and len(rows) > 1:
            self._delete_row(number, row)
        elif what == "move row" and len(rows) > 1:
            other = chance.choice(visible)
            self._saved[other][row] = rows.pop(row)
            self.rows.edit(row, {"no": other})
        elif what == "update":
            for key in rows:
                rows[key] = next(self.serials)
                self.rows.edit(key, {"quantity": rows[key]})
        return what

    def _add_row(self, number, **when):
        quantity = next(self.serials)
        key = self.rows.add({"no": number, "quantity": quantity}, **when)
        self._saved.setdefault(number, {})[key] = quantity

    def _delete_row(self, number, key):
        self.rows.delete(key)
        del self._saved[number][key]

    def expected_documents(self):
        for number, rows in self._saved.items():
            yield Document("rows", number, number, sorted(rows.items()))

    def target_documents(self):
        for bill in self.bills.documents:
            lines = sorted((line["FNote"], line["FQty"]) for line in bill["FEntity"])
            yield Document("rows", bill["FBillNo"], bill["FBillNo"], lines, str(bill["FID"]))

    def awaits_reconcile(self, document):
        """Only a reconcile finds a lone delete, or completes a reconcile that was cut short."""
        if "reconcile" in self.progress("rows").read.partial:
            return True
        gone = [row for key, row in self.mirror("rows").items() if key not in self.rows.records]
        return any(row["variables"]["no"] == document.number for row in gone)

    def other_problems(self):
        for bill in self.bills.documents:
            if bill["FDocumentStatus"] != "C":
                yield f"{bill['FBillNo']} is not audited"

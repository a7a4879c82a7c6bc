"""Orders are copied into another Qiqiao form, with sub-form rows, and deleted there."""

from tests.proofs.scenario import Document
from tests.proofs.scenarios.deletes import ID, NUMBER, TOTAL, Deletes

_FORM = "/open/applications/{applicationId}/forms/{formModelId}"


class QiqiaoTarget(Deletes):
    """A copy has as many sub-form rows as its total. Each row is written by a call of its own."""

    def target(self):
        self.copies, self.rows = self.qiqiao.form("copies"), self.qiqiao.form("rows")
        rows = {
            "$each": "{{ [1, 2][:record.variables.total] }}",
            "$as": "place",
            "$item": {"place": "{{ place }}", "total": TOTAL},
        }
        form = {"applicationId": "crm", "formModelId": "copies"}
        return {
            "connection": "qiqiao",
            "api": f"POST {_FORM}",
            "number": "no",
            "children": {"rows": {"form": "rows", "key": "copy"}},
            "request": form | {"no": NUMBER, "order": ID, "total": TOTAL, "rows": rows},
            "on_delete": {"api": f"DELETE {_FORM}/{{receipt}}"},
        }

    def expected_documents(self):
        for copy in super().expected_documents():
            yield copy
            for place in range(1, copy.content + 1):
                yield copy._replace(number=(copy.number, place), part=place)

    def target_documents(self):
        for key, copy in self.copies.variables().items():
            yield Document("orders", copy["order"], copy["no"], copy["total"], key)
            for row in self.rows.variables().values():
                if row["copy"] == key:
                    number, place = (copy["no"], row["place"]), row["place"]
                    yield Document("orders", copy["order"], number, row["total"], key, place)

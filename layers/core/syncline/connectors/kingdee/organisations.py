"""Kingdee's organisations: which one a document belongs to, and allocation to others."""

from dataclasses import dataclass

from syncline.base.errors import RejectedError
from syncline.base.exactjson import Json, JsonObject, as_key
from syncline.connectors.kingdee.form import Form, quoted, value_of

USE, CREATE = "FUseOrgId", "FCreateOrgId"
USE_NUMBER, CREATE_NUMBER = f"{USE}.FNumber", f"{CREATE}.FNumber"
# A bill belongs to the first of these that it has.
_OF_BILLS = ("FStockOrgId", "FSaleOrgId", "FPurchaseOrgId", "FPrdOrgId", "FSettleOrgId", "FOrgId")


@dataclass(frozen=True)
class Organisation:
    """An organisation as a Model names it: by its number, or by its internal id."""

    field: str
    suffix: str  # ".FNumber", or empty for the id
    value: str

    @property
    def column(self) -> str:
        return self.field + self.suffix

    def matches(self, row: JsonObject) -> bool:
        """True also for a row that names no organisation, since it may be the document."""
        found = row.get(self.column)
        if self.field in (USE, CREATE):
            found = row.get(USE + self.suffix) or row.get(CREATE + self.suffix)
        return _text(found).lower() in ("", "0", self.value.lower())


def using_organisation(model: JsonObject) -> Organisation | None:
    """Return the organisation of base data. A new record is used by the one that creates it."""
    return _first_named(model, USE, CREATE)


def bill_organisation(model: JsonObject) -> Organisation | None:
    return _first_named(model, *_OF_BILLS)


def is_allocated_copy(row: JsonObject) -> bool:
    use, create = _text(row.get(USE_NUMBER)), _text(row.get(CREATE_NUMBER))
    return bool(use and create) and use != create


def not_allocated(form: Form, receipt: str, numbers: list[str]) -> list[str]:
    """Return those of these organisations that have no copy of the base data yet."""
    fields = ["FNumber", USE_NUMBER, CREATE_NUMBER]
    original = form.by_id(receipt, *fields) or {}
    rows = form.query(fields, f"FNumber = {quoted(_text(original.get('FNumber')))}")
    copies = (row for row in rows if row[CREATE_NUMBER] == original.get(CREATE_NUMBER))
    users = {_text(row[USE_NUMBER]) for row in copies}
    return [number for number in numbers if number not in users]


def internal_ids(form: Form, numbers: list[str]) -> list[str]:
    """Look up organisations by number, since Allocate takes only their internal ids."""
    table = form.sibling("ORG_Organizations")
    rows = table.query(
        [table.id_field, "FNumber"], f"FNumber in ({', '.join(map(quoted, numbers))})"
    )
    ids = {_text(row["FNumber"]): _text(row[table.id_field]) for row in rows}
    if unknown := [number for number in numbers if number not in ids]:
        raise RejectedError(
            f"Kingdee has no organisation numbered {', '.join(unknown)}. "
            "Correct target.allocate_to, or check that the API user may read organisations."
        )
    return [ids[number] for number in numbers]


def _first_named(model: JsonObject, *fields: str) -> Organisation | None:
    for field in fields:
        reference = value_of(model, field)
        if isinstance(reference, dict):
            if number := _text(value_of(reference, "FNumber") or value_of(reference, "Number")):
                return Organisation(field, ".FNumber", number)
            reference = value_of(reference, "FOrgId") or value_of(reference, "Id")
        if _text(reference) not in ("", "0"):
            return Organisation(field, "", _text(reference))
    return None


def _text(value: Json) -> str:
    return (as_key(value) or "").strip()

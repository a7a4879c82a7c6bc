"""The documents of the fake Kingdee, and the rules for saving and auditing them."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime
from threading import RLock
from zoneinfo import ZoneInfo

from syncline.base.clock import Clock
from syncline.base.exactjson import Json, JsonObject

STATUS = "FDocumentStatus"
USE, CREATE = "FUseOrgId", "FCreateOrgId"
_ID_FIELDS = {
    "bd_customer": "FCUSTID",
    "bd_material": "FMATERIALID",
    "bd_supplier": "FSupplierId",
    "bd_stock": "FSTOCKID",
    "org_organizations": "FOrgID",
}
# For each operation: its status field, the values that it starts from, and the one that it sets.
OPERATIONS = {
    "submit": (STATUS, "AD", "B"),
    "cancelassign": (STATUS, "B", "D"),
    "audit": (STATUS, "B", "C"),
    "unaudit": (STATUS, "BC", "D"),
    "cancel": ("FCancelStatus", "A", "B"),
    "uncancel": ("FCancelStatus", "B", "A"),
    "forbid": ("FForbidStatus", "A", "B"),
    "enable": ("FForbidStatus", "B", "A"),
    "ylbillclose": ("FCloseStatus", "A", "B"),
    "ylunbillclose": ("FCloseStatus", "B", "A"),
}
_STATUS_NAMES = {"Z": "暂存", "A": "创建", "B": "提交", "C": "审核", "D": "反审核"}


class Rejected(Exception):
    def __init__(self, code: int, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.field = field


@dataclass
class Switches:
    allow_duplicates: bool = False
    renumbers: bool = False  # the site's coding rule replaces a given number
    row_cap: int = 2000  # the most rows in a reply, whatever `Limit` asks for
    outer_join: bool = True  # a document with no lines still gives a row when lines are asked for
    string_booleans: bool = False
    session_seconds: float = 20 * 60
    signed_logins_only: bool = False
    sign_algorithm: str = "sha256"  # of LoginBySign; "sha1" before patch PT-146911


def get(data: JsonObject, key: str, default: Json = None) -> Json:
    return next((value for own, value in data.items() if own.lower() == key.lower()), default)


def flag(data: JsonObject, key: str, default: bool) -> bool:
    return str(get(data, key, default)).lower() == "true"


@dataclass
class Form:
    """One form's documents. `add`, `edit` and `delete` act as a person, and check no rules."""

    name: str
    clock: Clock
    lock: RLock
    switches: Switches
    serials: Iterator[int]
    required: set[str] = field(default_factory=set)
    needs_prices: bool = False  # a line whose price is 0 must be marked as free
    references: dict[str, set[str]] = field(default_factory=dict)  # the codes that a field takes
    # Every field that has been stored, in lower case, with its entity's key or "" for the header.
    fields: dict[str, str] = field(default_factory=dict)
    sub_entities: dict[str, str] = field(default_factory=dict)  # the entity that each is under
    by_id: dict[int, JsonObject] = field(default_factory=dict)

    @property
    def id_field(self) -> str:
        return _ID_FIELDS.get(self.name.lower(), "FID")

    @property
    def number_field(self) -> str:
        return "FNumber" if self.is_base_data else "FBillNo"

    @property
    def is_base_data(self) -> bool:
        return self.name.lower().startswith(("bd_", "org_"))

    @property
    def dates(self) -> dict[str, str]:
        """The form's status fields, each with the date that is set together with it."""
        audit = "FAuditDate" if self.name.lower() == "bd_supplier" else "FApproveDate"
        if self.is_base_data:
            return {STATUS: audit, "FForbidStatus": "FForbidDate"}
        closing = {"FCloseStatus": "FCloseDate"} if self.name.lower().endswith("order") else {}
        return {STATUS: audit, "FCancelStatus": "FCancelDate"} | closing

    @property
    def standard_fields(self) -> set[str]:
        """The header fields that the form has before anything is stored, in lower case."""
        names = [self.id_field, self.number_field, "FCreateDate", "FModifyDate"]
        names += [*self.dates, *self.dates.values(), *([USE, CREATE] if self.is_base_data else [])]
        return {name.lower() for name in names}

    @property
    def documents(self) -> list[JsonObject]:
        with self.lock:
            return deepcopy(list(self.by_id.values()))

    def add(self, model: JsonObject, status: str = "A") -> int:
        with self.lock:
            own_id = next(self.serials)
            self.by_id[own_id] = {self.id_field: own_id, STATUS: status, "FCreateDate": self._now()}
            creator = get(model, CREATE)
            self.edit(own_id, model | ({USE: creator} if creator and not get(model, USE) else {}))
            return own_id

    def edit(self, own_id: int, model: JsonObject) -> None:
        """Change a document's fields. Lines that are given replace the old ones."""
        with self.lock:
            document = self.by_id[own_id]
            document["FModifyDate"] = self._now()
            for key, value in deepcopy(model).items():
                if key.lower() == self.id_field.lower():
                    continue
                own = next((own for own in document if own.lower() == key.lower()), key)
                document[own] = value
                if not isinstance(value, list):
                    inner = value if isinstance(value, dict) else {}
                    self.fields |= {name.lower(): "" for name in (key, *inner)}
                    continue
                for line in value:
                    line["FEntryID"] = int(get(line, "FEntryID") or next(self.serials))
                    self._add_line_fields(key.lower(), line)

    def _add_line_fields(self, entity: str, line: JsonObject) -> None:
        for name, value in line.items():
            if not isinstance(value, list):
                self.fields[name.lower()] = entity
                continue
            self.sub_entities[name.lower()] = entity
            for sub_entry in value:
                sub_entry.setdefault("FDetailID", next(self.serials))
                self._add_line_fields(name.lower(), sub_entry)

    def delete(self, own_id: int) -> None:
        with self.lock:
            del self.by_id[own_id]

    def save(self, model: JsonObject, options: JsonObject, status: str = "A") -> JsonObject:
        own_id = int(get(model, self.id_field) or 0)
        model = self._applied_in_order(model, flag(options, "IsVerifyBaseDataField", False))
        if own_id:
            model = self._changes(self.unlocked(own_id), model, options)
        whole = self.by_id.get(own_id, {}) | model
        for name in sorted(self.required):
            if get(whole, name) in (None, "", []):
                raise Rejected(11, f"字段“{name}”是必填项", name)
        for line in get(model, "FEntity", []) if self.needs_prices else []:
            if get(line, "FTaxPrice") == 0 and not flag(line, "FIsFree", False):
                raise Rejected(11, "非赠品的单价不能为0", "FTaxPrice")
        if self.switches.renumbers or not get(whole, self.number_field):
            given = get(self.by_id.get(own_id, {}), self.number_field)
            model = {k: v for k, v in model.items() if k.lower() != self.number_field.lower()}
            model[self.number_field] = given or f"AUTO{next(self.serials)}"
        number = get(model, self.number_field)
        user = get(whole, USE) or get(whole, CREATE)
        taken = {key for key in self.numbered(number) if get(self.by_id[key], USE) == user}
        if not self.switches.allow_duplicates and taken - {own_id}:
            message = f"违反字段唯一性要求：编码唯一。[{number}]在当前系统中已经被使用。"
            raise Rejected(11, message, self.number_field)
        if own_id:
            self.edit(own_id, model)
        return self.by_id[own_id or self.add(model, status)]

    def numbered(self, number: Json) -> list[int]:
        return [key for key, doc in self.by_id.items() if get(doc, self.number_field) == number]

    def one(self, own_id: int) -> JsonObject:
        if own_id not in self.by_id:
            raise Rejected(10, f"内码为{own_id}的单据不存在")
        return self.by_id[own_id]

    def unlocked(self, own_id: int) -> JsonObject:
        document = self.one(own_id)
        if document[STATUS] in "BC":
            raise Rejected(11, f"{self._describe(document)}，不允许修改或删除！")
        return document

    def operate(self, own_id: int, operation: str) -> None:
        """Take one of `OPERATIONS`. None of them changes FModifyDate."""
        with self.lock:
            document, (status, before, after) = self.one(own_id), OPERATIONS[operation]
            if status not in self.dates:
                raise Rejected(3, f"操作{operation}不存在")
            if document.get(status, "A") not in before:
                raise Rejected(11, f"{self._describe(document)}！")
            is_dated = after == ("C" if status == STATUS else "B")
            document |= {status: after, self.dates[status]: self._now() if is_dated else None}

    def allocate(self, own_id: int, organisation: str) -> int:
        """Give another organisation its own copy of audited base data. Returns the copy's id."""
        with self.lock:
            master, user = self.one(own_id), {"FNumber": organisation}
            same_number = self.numbered(get(master, self.number_field))
            if master[STATUS] != "C":
                raise Rejected(11, "未审核的基础资料不允许分配")
            if any(get(self.by_id[key], USE) == user for key in same_number):
                raise Rejected(11, f"基础资料已分配给组织{organisation}")
            return self.add(master | {USE: user}, "C")

    def _describe(self, document: JsonObject) -> str:
        return (
            f"编号为“{get(document, self.number_field)}”的单据已经{_STATUS_NAMES[document[STATUS]]}"
        )

    def _applied_in_order(self, model: JsonObject, verify: bool) -> JsonObject:
        """Apply a Model's keys in order. A material or a finance block resets earlier prices."""
        applied: JsonObject = {}
        for key, value in model.items():
            if key.lower() == "fmaterialid":
                _reset_prices(applied)
            if key.lower().endswith("finance") or key.lower() == "subheadentity":
                for lines in applied.values():
                    for line in lines if isinstance(lines, list) else []:
                        _reset_prices(line)
            known = get(self.references, key)
            if isinstance(value, list):
                value = [self._applied_in_order(line, verify) for line in value]
            elif known is not None and get(value, "FNumber") not in known:
                if verify:
                    raise Rejected(9, f"基础资料{get(value, 'FNumber')}不存在", key)
                continue
            applied[key] = value
        return applied

    def _changes(self, document: JsonObject, model: JsonObject, options: JsonObject) -> JsonObject:
        only = {name.lower() for name in get(options, "NeedUpDateFields") or []}

        def allowed(data: JsonObject) -> JsonObject:
            return {key: value for key, value in data.items() if not only or key.lower() in only}

        changes = allowed(model)
        for key, sent in changes.items():
            if not isinstance(sent, list):
                continue
            old = {line["FEntryID"]: line for line in get(document, key, [])}
            lines = []
            for line in sent:
                before = old.pop(int(get(line, "FEntryID") or 0), None)
                lines.append(before | allowed(line) if before else line)
            changes[key] = (
                lines if flag(options, "IsDeleteEntry", True) else [*old.values(), *lines]
            )
        return changes

    def _now(self) -> str:
        now = datetime.fromtimestamp(self.clock.now(), ZoneInfo("Asia/Shanghai"))
        return now.replace(tzinfo=None).isoformat(timespec="milliseconds").removesuffix(".000")


def _reset_prices(line: JsonObject) -> None:
    line |= {key: 0 for key in line if key.lower().endswith("price")}

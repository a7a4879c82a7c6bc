"""One kind of Kingdee document: its queries, and the operations on it."""

import re
from collections.abc import Iterable

from syncline.base.errors import RejectedError, TransientError
from syncline.base.exactjson import Json, JsonObject, as_key
from syncline.connectors.kingdee.client import Client
from syncline.connectors.kingdee.replies import MsgCode, ReadFailed, failure_in, unwrapped
from syncline.domain.sending import BeforeSend, Outcome, Verdict

MOST_ROWS = 2000
STATUS = "FDocumentStatus"

_ID_FIELDS = {"bd_customer": "FCUSTID", "bd_material": "FMATERIALID"}
_QUERIES = ("ExecuteBillQuery", "BillQuery", "QueryBusinessInfo")
_OPERATIONS = ("View", "Save", "BatchSave", "Draft", "Submit", "Audit", "UnAudit", "Delete", "Push")
# A second one changes nothing more, so after a lost reply the hook can simply run again.
_REPEATABLE = ("Submit", "Audit", "UnAudit", "Delete")
_SPELLINGS = {name.lower(): name for name in (*_QUERIES, *_OPERATIONS)}
READS = {name.lower() for name in (*_QUERIES, "View", "Status")}


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def id_literal(value: Json) -> str:
    """An internal id in a filter. Digits stand bare, so that they are compared as a number."""
    return str(value) if re.fullmatch(r"[1-9][0-9]*", str(value)) else quoted(str(value))


def value_of(data: JsonObject, key: str) -> Json:
    """Kingdee ignores the letter case of keys, and a later key overwrites an earlier one."""
    return next((data[own] for own in reversed(data) if own.lower() == key.lower()), None)


def without(data: JsonObject, *keys: str) -> JsonObject:
    unwanted = {key.lower() for key in keys}
    return {key: value for key, value in data.items() if key.lower() not in unwanted}


class Form:
    def __init__(self, client: Client, name: str, id_field: str | None) -> None:
        self._client = client
        self.name = name
        self.id_field = id_field or _ID_FIELDS.get(name.lower(), "FID")
        self.identity = {"host": client.transport.host, "account": client.account, "form": name}

    def query(self, fields: Iterable[str], condition: str, **options: Json) -> list[JsonObject]:
        """One page of rows, keyed by `fields` as they are spelt. Raises `ReadFailed`."""
        names = list(fields)
        columns = {name.lower(): name for name in names}
        places = {name: list(columns).index(name.lower()) for name in names}
        data = {
            "FormId": self.name,
            "FieldKeys": ",".join(columns.values()),
            "FilterString": condition,
            "OrderString": self.id_field,
            "TopRowCount": 0,
            "StartRow": 0,
            "Limit": MOST_ROWS,
        }
        body = self._client.read("ExecuteBillQuery", {"data": data | options})
        if failure := failure_in(body):
            advice = "Check the form's name, the filter, and the user's rights"
            if failure.code == MsgCode.NO_SUCH_FIELD:
                advice = f"Check the field names; set `id` if the form's id is not {self.id_field}"
            raise self.failed(f"was refused: {failure.words}. {advice}.", unwrapped(body))
        if not isinstance(body, list) or any(
            not isinstance(row, list) or len(row) != len(columns) for row in body
        ):
            raise self.failed("did not give one value for each field. Check `base_url`.")
        return [{name: row[place] for name, place in places.items()} for row in body]

    def by_id(self, record_id: str, *fields: str) -> JsonObject | None:
        condition = f"{self.id_field} = {id_literal(record_id)}"
        rows = self.query([self.id_field, *fields], condition)
        if any(as_key(row[self.id_field]) != record_id for row in rows):
            raise self.failed(f"for {condition} gave another document. Check `id`.")
        return rows[0] if rows else None

    def status(self, record_id: str) -> str | None:
        """None where there is no such document."""
        row = self.by_id(record_id, STATUS)
        return str(row[STATUS]) if row else None

    def operate(self, operation: str, data: JsonObject, before_send: BeforeSend = None) -> Outcome:
        """Do something that may change a document."""
        if known := _SPELLINGS.get(operation.lower()):
            return self._client.write(known, {"formid": self.name, "data": data}, before_send)
        arguments = {"formid": self.name, "opNumber": operation, "data": data}
        return self._client.write("ExcuteOperation", arguments, before_send)

    def invoke(self, api: str, params: Json) -> Json:
        data = {} if params is None else params
        if not isinstance(data, dict):
            raise RejectedError(f"The parameters of {api} must be a dict: the operation's `data`.")
        operation = _SPELLINGS.get(api.lower(), api)
        if api.lower() == "status":
            if not (record_id := as_key(value_of(data, "Id"))):
                raise RejectedError('Status needs the document\'s internal id, as {"Id": …}.')
            return {"Id": record_id, STATUS: self.status(record_id)}
        if operation in _QUERIES:
            form = {"FormId": value_of(data, "FormId") or self.name}
            return self._client.read(operation, {"data": form | without(data, "FormId")})
        if operation == "View":
            return self._client.read(operation, {"formid": self.name, "data": data})
        outcome = self.operate(operation, data)
        if outcome.verdict is Verdict.LOST and operation in _REPEATABLE:
            raise TransientError(f"{operation} on {self.name} got no answer: {outcome.error}")
        if failure_in(outcome.response):
            return outcome.response
        return self._client.transport.reply_to_write(outcome)

    def failed(self, how: str, body: Json = None) -> ReadFailed:
        return ReadFailed(f"The query of {self.name} in {self._client.name} {how}", body)

"""Queries and operations on one Kingdee form (one kind of bill or base data)."""

import re
from collections.abc import Iterable

from syncline.base.errors import RejectedError, TransientError
from syncline.base.exactjson import Json, JsonObject, as_key
from syncline.connectors.kingdee.client import Client
from syncline.connectors.kingdee.replies import MsgCode, ReadFailed, failure_in, unwrapped
from syncline.connectors.kingdee.services import SERVICES, Service
from syncline.connectors.transport import Call
from syncline.domain.sending import BeforeSend, Outcome, Verdict

MOST_ROWS = 2000
STATUS = "FDocumentStatus"

_ID_FIELDS = {
    "bd_customer": "FCUSTID",
    "bd_material": "FMATERIALID",
    "bd_supplier": "FSupplierId",
    "bd_stock": "FSTOCKID",
    "gl_voucher": "FVoucherID",
    "org_organizations": "FOrgID",
}
# Namespace.Class.Method,Assembly
_SITE_SERVICE = re.compile(r"\w+(\.\w+)+,\w+(\.\w+)*", re.ASCII)
# Other forms call it FApproveDate.
_WITH_AUDIT_DATE = ("bd_supplier", "bd_stock")


def quoted(text: str) -> str:
    """Write text as a literal in a filter."""
    return "'" + text.replace("'", "''") + "'"


def id_literal(value: Json) -> str:
    """Write an internal id in a filter. Digits get no quotes, so they compare as a number."""
    return str(value) if re.fullmatch(r"[1-9][0-9]*", str(value)) else quoted(str(value))


def one_of(field: str, literals: Iterable[str]) -> str:
    first, *others = literals
    return f"{field} in ({', '.join([first, *others])})" if others else f"{field} = {first}"


def value_of(data: JsonObject, key: str) -> Json:
    """Read a key as Kingdee does: in any letter case, and a later key wins."""
    return next((data[own] for own in reversed(data) if own.lower() == key.lower()), None)


def without(data: JsonObject, *keys: str) -> JsonObject:
    unwanted = {key.lower() for key in keys}
    return {key: value for key, value in data.items() if key.lower() not in unwanted}


def _may_lack(error: ReadFailed, fields: list[str]) -> bool:
    """Whether one of these fields may be unknown. Not every reply has the code for that."""
    failure = failure_in(error.body)
    words = failure.words.lower() if failure else ""
    return error.code == MsgCode.NO_SUCH_FIELD or any(field.lower() in words for field in fields)


class Form:
    def __init__(self, client: Client, name: str, id_field: str | None) -> None:
        self._client = client
        self.name = name
        self.id_field = id_field or _ID_FIELDS.get(name.lower(), "FID")
        self.identity = {"host": client.transport.host, "account": client.account, "form": name}
        self.audit_date = "FAuditDate" if name.lower() in _WITH_AUDIT_DATE else "FApproveDate"
        self._has_field: dict[str, bool] = {}

    def sibling(self, name: str) -> "Form":
        """Return another form of the same account."""
        return Form(self._client, name, None)

    def may_have(self, fields: Iterable[str]) -> list[str]:
        """Return those of `fields` that are not known to be missing from this form."""
        return [field for field in fields if self._has_field.get(field, True)]

    def learn_missing(self, error: ReadFailed, fields: Iterable[str]) -> bool:
        """After a failed query, test the fields that were guesses. True if one is missing."""
        guesses = list(fields)
        if not _may_lack(error, guesses):
            return False
        for field in guesses:
            if field not in self._has_field:
                self._has_field[field] = self._accepts(field)
        return self.may_have(guesses) != guesses

    def _accepts(self, field: str) -> bool:
        try:
            self.query([self.id_field, field], "", Limit=1)
        except ReadFailed as error:
            if not _may_lack(error, [field]):
                raise
            return False
        return True

    def query(self, fields: Iterable[str], condition: str, **options: Json) -> list[JsonObject]:
        """Read one page of rows, keyed by `fields` as they are spelt. Raises `ReadFailed`."""
        names = list(fields)
        columns = {name.lower(): name for name in names}
        positions = {name: list(columns).index(name.lower()) for name in names}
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
        return [{name: row[at] for name, at in positions.items()} for row in body]

    def query_optional(
        self, fields: list[str], optional: list[str], condition: str
    ) -> list[JsonObject]:
        """Like `query`, but leave out the `optional` fields that this form does not have."""
        guesses = self.may_have(optional)
        try:
            return self.query([*fields, *guesses], condition)
        except ReadFailed as error:
            if not self.learn_missing(error, guesses):
                raise
        return self.query([*fields, *self.may_have(guesses)], condition)

    def by_id(self, record_id: str, *fields: str, where: str = "") -> JsonObject | None:
        """Read one document's header, with those of `fields` that the form has."""
        return self.by_ids([record_id], *fields, where=where).get(record_id)

    def by_ids(self, ids: list[str], *fields: str, where: str = "") -> dict[str, JsonObject]:
        """Like `by_id`. A server may cap its rows, so the ids that are missing are asked again."""
        found: dict[str, JsonObject] = {}
        while missing := [one for one in dict.fromkeys(ids) if one not in found]:
            condition = one_of(self.id_field, map(id_literal, missing))
            if where:
                condition = f"({where}) and {condition}"
            rows = self.query_optional([self.id_field], list(fields), condition)
            page = {as_key(row[self.id_field]) or "": row for row in reversed(rows)}
            if not page.keys() <= set(missing):
                raise self.failed(f"for {condition} gave another document. Check `id`.")
            if not page:
                break
            found |= page
        return found

    def with_numbers(self, field: str, numbers: list[str]) -> list[JsonObject]:
        """Read the id and number of each document whose `field` is one of these numbers."""
        key, condition = self.id_field, one_of(field, map(quoted, dict.fromkeys(numbers)))
        rows = page = self.query([key, field], condition)
        while page and len(numbers) > 1:  # A server may cap its rows.
            after = page[-1][key]
            page = self.query([key, field], f"{condition} and {key} > {id_literal(after)}")
            if page and page[-1][key] == after:
                raise self.failed(f"did not go on in order of {key}. Check `id`.")
            rows = rows + page
        return rows

    def operate(self, operation: str, data: JsonObject, before_send: BeforeSend = None) -> Outcome:
        """Call an operation that may change a document."""
        if service := SERVICES.get(operation.lower()):
            return self._client.write(service.name, self._arguments(service, data), before_send)
        arguments = {"formid": self.name, "opNumber": operation, "data": data}
        return self._client.write("ExcuteOperation", arguments, before_send)

    def invoke(self, api: str, params: Json) -> Json:
        """Make a hook's own call, and return the whole reply."""
        if _SITE_SERVICE.fullmatch(api):
            return self._call_site_service(api, params)
        data = {} if params is None else params
        if not isinstance(data, dict):
            raise RejectedError(f"The parameters of {api} must be a dict: the operation's `data`.")
        if api.lower() == "status":
            if not (record_id := as_key(value_of(data, "Id"))):
                raise RejectedError('Status needs the document\'s internal id, as {"Id": …}.')
            return {"Id": record_id, STATUS: (self.by_id(record_id, STATUS) or {}).get(STATUS)}
        service = SERVICES.get(api.lower())
        if service and service.reads:
            return self._client.read(service.name, self._arguments(service, data))
        outcome = self.operate(api, data)
        if outcome.verdict is Verdict.LOST and service and service.repeatable:
            raise TransientError(f"{service.name} on {self.name} got no answer: {outcome.error}")
        if failure_in(outcome.response):
            return outcome.response
        return self._client.transport.reply_to_write(outcome)

    def _call_site_service(self, name: str, params: Json) -> Json:
        """Call a service that the site has added. It may change anything, so it is called once."""
        if not isinstance(params, list | None):
            raise RejectedError(f"The parameters of {name} must be a list, in the method's order.")
        transport = self._client.transport
        call = Call("POST", f"/{name}.common.kdsvc", json={"parameters": params or []})
        return transport.reply_to_write(transport.write(call))

    def _arguments(self, service: Service, data: JsonObject) -> JsonObject:
        if service.form is None:
            return {"data": data}
        form, rest = value_of(data, "FormId") or self.name, without(data, "FormId")
        if service.form == "inside":
            return {"data": {"FormId": form} | rest}
        return {"formid": form, "data": rest}

    def failed(self, how: str, body: Json = None) -> ReadFailed:
        return ReadFailed(f"The query of {self.name} in {self._client.name} {how}", body)

"""A Kingdee form as a target: Save, then Submit, Audit and Allocate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from syncline.base.errors import LimitExceededError, RejectedError, SynclineError, TemplateError
from syncline.base.exactjson import Json, JsonObject, as_key
from syncline.connectors.base import Target
from syncline.connectors.kingdee import organisations
from syncline.connectors.kingdee.client import Client
from syncline.connectors.kingdee.config import KingdeeTargetSpec
from syncline.connectors.kingdee.form import STATUS, Form, id_literal, quoted, value_of, without
from syncline.connectors.kingdee.replies import judged, saved
from syncline.domain.sending import Document, Outcome, Verdict
from syncline.templating import Renderer

# The fields whose value Save reports as `Number`.
_OWN_NUMBERS = ("fbillno", "fnumber")
# The values of FDocumentStatus in which a step has already been taken.
_DONE_IN = {"submit": ("B", "C"), "audit": ("C",)}
_NO_ANSWER = (RejectedError, LimitExceededError)


@dataclass(frozen=True)
class _Inactive:
    """A state in which a document is still there but no longer counts."""

    name: str
    field: str  # reads B in this state
    undo: str  # the operation that ends it


_CANCELLED = _Inactive("cancelled", "FCancelStatus", "Uncancel")
_FORBIDDEN = _Inactive("forbidden", "FForbidStatus", "Enable")
# By the operation that causes it. A completed order is closed too, so a closed document counts
# as inactive only where `on_delete` closes it.
_INACTIVE_AFTER = {
    "cancel": _CANCELLED,
    "forbid": _FORBIDDEN,
    "billclose": _Inactive("closed", "FCloseStatus", "Unclose"),
    "ylbillclose": _Inactive("closed", "FCloseStatus", "YLUnBillClose"),
}


class KingdeeTarget(Target):
    may_halt = True

    def __init__(self, client: Client, spec: KingdeeTargetSpec, renderer: Renderer) -> None:
        self._form = Form(client, renderer.render(spec.api), spec.id)
        self._spec = spec
        self._renderer = renderer
        self._number = spec.number or "FBillNo"
        self._after_delete = _INACTIVE_AFTER.get(
            spec.on_delete.api.lower() if spec.on_delete else ""
        )
        is_base_data = self._number.lower() == "fnumber" or spec.api.lower().startswith("bd_")
        states = (self._after_delete, _FORBIDDEN if is_base_data else _CANCELLED)
        self._inactive_states = list(dict.fromkeys(filter(None, states)))
        self.steps = self if spec.then else None
        self.identity = self._form.identity
        self.scope = f"kingdee {client.transport.host} {client.account} {self._form.name.lower()}"

    def key(self, document: Document) -> Json:
        number = self._number_of(document)
        organisation = organisations.using_organisation(document.request)
        if organisation and self._spec.names_organisation:
            return {"number": number, "organisation": organisation.value}
        return number

    def _number_of(self, document: Document) -> str:
        number = (as_key(value_of(document.request, self._number)) or "").strip()
        if not number:
            raise TemplateError(
                f"target.request has no value for {self._number}. Map a number of your own to it: "
                "without one, a document whose reply is lost cannot be found again."
            )
        return number

    def find(self, key: Json, document: Document) -> Outcome:
        id_field = self._form.id_field
        key = key["number"] if isinstance(key, dict) else key
        try:
            rows = self._form.query([id_field, self._number], f"{self._number} = {quoted(key)}")
            # The database may ignore letter case.
            ids = {str(row[id_field]) for row in rows if str(row[self._number]).strip() == key}
            found = self._candidates(sorted(ids), document) if ids else {}
        except _NO_ANSWER as error:
            return Outcome(Verdict.FAULT, error=str(error))
        if len(found) > 1:
            advice = "Delete or renumber all but one"
            if len({row.get(organisations.USE_NUMBER) for row in found.values()}) > 1:
                advice = "They are in different organisations. Add FUseOrgId to target.request"
            raise RejectedError(
                f"{self._form.name} has several documents numbered {key}: {id_field} "
                f"{', '.join(found)}. {advice}, then retry."
            )
        receipt = next(iter(found), None)
        inactive = self._inactive(found[receipt]) if receipt else None
        reply = {"rows": [row for row in rows if str(row[id_field]) == receipt]}
        return Outcome(
            Verdict.SUCCESS, reply, receipt, inactive=inactive.name if inactive else None
        )

    def _candidates(self, ids: list[str], document: Document) -> dict[str, JsonObject]:
        """Of the documents with the right number, return those that may be this one, by id."""
        id_field, model = self._form.id_field, document.request
        wanted = organisations.using_organisation(model)
        columns = [state.field for state in self._inactive_states]
        if wanted or len(ids) > 1:
            suffix = wanted.suffix if wanted else ".FNumber"
            columns += [organisations.USE + suffix, organisations.CREATE + suffix]
        if not wanted and (wanted := organisations.bill_organisation(model)):
            columns.append(wanted.column)
        condition = " or ".join(f"{id_field} = {id_literal(one)}" for one in ids)
        rows = self._form.query_optional([id_field], columns, condition)
        rows = [row for row in rows if not wanted or wanted.matches(row)]
        # A person may have cancelled a document and entered it again.
        rows = (
            [row for row in rows if not self._inactive(row)]
            or [row for row in rows if str(row[id_field]) == document.receipt]
            or rows
        )
        rows = [row for row in rows if not organisations.is_allocated_copy(row)] or rows
        return {str(row[id_field]): row for row in rows}

    def create(self, document: Document) -> Outcome:
        return self._save(replace(document, receipt=None), {}, {})

    def update(self, document: Document) -> Outcome:
        receipt = _receipt(document)
        try:
            header = self._header(receipt)
        except _NO_ANSWER as error:
            return Outcome(Verdict.REFUSED, error=str(error))
        if refusal := self._refusal_for(receipt, header):
            return refusal
        own_id = {self._form.id_field: int(receipt) if _is_integer(receipt) else receipt}
        # The new lines carry no ids, so old lines that were kept would be doubled.
        return self._save(document, own_id, {"IsDeleteEntry": True})

    def delete(self, document: Document) -> Outcome:
        assert self._spec.on_delete
        call, receipt = self._spec.on_delete, _receipt(document)
        data = self._renderer.render(
            call.request or {}, **document.variables | {"receipt": receipt}
        )
        if not (value_of(data, "Ids") or value_of(data, "Numbers")):
            data = without(data, "Ids") | {"Ids": receipt}

        def is_removed(header: JsonObject | None) -> bool:
            state = self._after_delete
            return header is None or (state is not None and self._inactive(header) == state)

        outcome = self._form.operate(call.api, data, document.before_send)
        if outcome.ok or (outcome.verdict is Verdict.REFUSED and self._shows(receipt, is_removed)):
            return _succeeded(outcome, receipt)
        return outcome

    def restore(self, document: Document) -> Outcome:
        receipt, state = _receipt(document), self._after_delete
        try:
            header = self._header(receipt)
        except _NO_ANSWER as error:
            return Outcome(Verdict.REFUSED, error=str(error))
        # What `on_delete` did not do, a person did, and only a person should undo it.
        if state is None or self._inactive(header) != state:
            return self._refusal_for(receipt, header) or Outcome(Verdict.SUCCESS, None, receipt)
        outcome = self._form.operate(state.undo, {"Ids": receipt})
        # An outage here is raised, and the next try finds the document as it is.
        if (header := self._header(receipt)) and not self._inactive(header):
            return _succeeded(outcome, receipt)
        if outcome.verdict is Verdict.LOST:
            return outcome
        message = (
            f"The document {self._form.id_field} {receipt} is {state.name}, and {state.undo} did "
            f"not change that ({outcome.error or 'no error given'}). Restore it in Kingdee, then "
            "`retry` this job."
        )
        return replace(outcome, verdict=Verdict.REFUSED, error=message)

    def parse_response(self, response: Json, document: Document) -> Outcome:
        outcome = judged(response)
        if not outcome.ok:
            return outcome
        receipt = saved(response, "Id") or document.receipt
        if not receipt:
            return Outcome(Verdict.FAULT, response, error="Save reported success, but gave no Id.")
        sent, given = self._number_of(document), saved(response, "Number")
        if given in (None, sent) or self._number.lower() not in _OWN_NUMBERS:
            return replace(outcome, receipt=receipt)
        halt = (
            f"Kingdee saved {sent} as {given}: this site numbers {self._form.name} itself, so a "
            "document whose reply is lost could not be found, and would be made twice. Let its "
            "coding rule keep a given number, or set target.number to a field that holds yours."
        )
        return replace(outcome, receipt=receipt, halt=halt)

    def finish(self, document: Document) -> Iterator[tuple[str, Outcome]]:
        if not self.steps:
            return
        receipt = _receipt(document)
        try:
            header = self._header(receipt)
        except _NO_ANSWER as error:
            yield "status", Outcome(Verdict.FAULT, error=str(error))
            return
        if refusal := self._refusal_for(receipt, header):
            yield "status", refusal
            return
        for step in self._spec.then:
            if step == "allocate":
                yield from self._allocate(receipt)
                continue
            is_done = partial(_has_taken, step)
            if is_done(header):
                continue
            outcome = self._form.operate(step, {"Ids": receipt})
            # A person or a workflow may have been first, or only the reply was lost.
            if not outcome.ok and not self._shows(receipt, is_done):
                yield step, outcome
                return
            yield step, _succeeded(outcome, receipt)

    def invoke(self, api: str, params: Json) -> Json:
        return self._form.invoke(api, params)

    def _save(self, document: Document, own_id: JsonObject, fixed: JsonObject) -> Outcome:
        number = self._number_of(document)
        model = own_id | {
            key: number if key.lower() == self._number.lower() else value
            for key, value in without(document.request, *own_id).items()
        }
        options = self._renderer.render(self._spec.options, record=document.record)
        defaults = without({"IsVerifyBaseDataField": True}, *options)
        data = defaults | without(options, *fixed, "Model") | fixed | {"Model": model}
        outcome = self._form.operate("Save", data, document.before_send)
        if not outcome.ok:
            return outcome
        return replace(self.parse_response(outcome.response, document), status=outcome.status)

    def _allocate(self, receipt: str) -> Iterator[tuple[str, Outcome]]:
        wanted = [str(self._renderer.render(number)) for number in self._spec.allocate_to]
        try:
            if not (missing := organisations.not_allocated(self._form, receipt, wanted)):
                return
            ids = organisations.internal_ids(self._form, missing)
        except _NO_ANSWER as error:
            yield "allocate", Outcome(Verdict.REFUSED, error=str(error))
            return
        outcome = self._form.operate("Allocate", {"PkIds": receipt, "TOrgIds": ",".join(ids)})
        yield "allocate", _succeeded(outcome, receipt) if outcome.ok else outcome

    def _header(self, receipt: str) -> JsonObject | None:
        """Read a document's status fields. None if it is gone."""
        return self._form.by_id(receipt, STATUS, *(state.field for state in self._inactive_states))

    def _inactive(self, header: JsonObject | None) -> _Inactive | None:
        return next((s for s in self._inactive_states if (header or {}).get(s.field) == "B"), None)

    def _refusal_for(self, receipt: str, header: JsonObject | None) -> Outcome | None:
        """Return a refusal if the document is gone or inactive."""
        document = f"the document {self._form.id_field} {receipt}"
        if header is None:
            return Outcome(Verdict.REFUSED, error=f"{self._form.name} no longer has {document}.")
        if state := self._inactive(header):
            error = (
                f"In {self._form.name}, {document} is {state.name}, so it was not changed. "
                "Restore it in Kingdee and `retry` this job, or `skip` the job."
            )
            return Outcome(Verdict.REFUSED, error=error)
        return None

    def _shows(self, receipt: str, test: Callable[[JsonObject | None], bool]) -> bool:
        """Test a document after a write. An error would suggest that nothing had been sent."""
        try:
            return test(self._header(receipt))
        except SynclineError:
            return False


def _has_taken(step: str, header: JsonObject | None) -> bool:
    return header is not None and header.get(STATUS) in _DONE_IN[step]


def _succeeded(outcome: Outcome, receipt: str) -> Outcome:
    return replace(outcome, verdict=Verdict.SUCCESS, error=None, receipt=receipt)


def _receipt(document: Document) -> str:
    assert document.receipt, "only a delivered document has an id"
    return document.receipt


def _is_integer(text: str) -> bool:
    return text.isdecimal() and str(int(text)) == text

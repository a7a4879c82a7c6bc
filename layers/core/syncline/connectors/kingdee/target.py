"""A Kingdee form as a target: Save, then Submit and Audit."""

from collections.abc import Iterator
from dataclasses import replace

from syncline.base.errors import LimitExceededError, RejectedError, SynclineError, TemplateError
from syncline.base.exactjson import Json, JsonObject, as_key
from syncline.config.strategies import TargetSpec
from syncline.connectors.base import Target
from syncline.connectors.kingdee.client import Client
from syncline.connectors.kingdee.form import Form, quoted, value_of, without
from syncline.connectors.kingdee.replies import judged, saved
from syncline.domain.sending import Document, Outcome, Verdict
from syncline.templating import Renderer

# The fields whose value Save reports as `Number`.
_OWN_NUMBERS = ("fbillno", "fnumber")
# The values of FDocumentStatus in which a step is behind a document.
_PAST = {"submit": ("B", "C"), "audit": ("C",)}
_NO_ANSWER = (RejectedError, LimitExceededError)


class KingdeeTarget(Target):
    can_find = True
    can_update = True
    may_halt = True

    def __init__(self, client: Client, spec: TargetSpec, renderer: Renderer) -> None:
        self._form = Form(client, renderer.render(spec.api), spec.id)
        self._spec = spec
        self._renderer = renderer
        self._number = spec.number or "FBillNo"
        self.has_steps = bool(spec.then)
        self.identity = self._form.identity
        self.scope = f"kingdee {client.transport.host} {client.account} {self._form.name.lower()}"

    def key(self, document: Document) -> str:
        number = (as_key(value_of(document.request, self._number)) or "").strip()
        if not number:
            raise TemplateError(
                f"target.request has no value for {self._number}. Map a number of your own to it: "
                "without one, a document whose reply is lost cannot be found again."
            )
        return number

    def find(self, key: Json, document: Document) -> Outcome:
        id_field = self._form.id_field
        try:
            rows = self._form.query([id_field, self._number], f"{self._number} = {quoted(key)}")
        except _NO_ANSWER as error:
            return Outcome(Verdict.FAULT, error=str(error))
        # The database may ignore letter case.
        ids = sorted({str(row[id_field]) for row in rows if str(row[self._number]).strip() == key})
        if len(ids) > 1:
            raise RejectedError(
                f"{self._form.name} has several documents numbered {key}: {id_field} "
                f"{', '.join(ids)}. Delete or renumber all but one, then retry."
            )
        return Outcome(Verdict.SUCCESS, {"rows": rows}, ids[0] if ids else None)

    def create(self, document: Document) -> Outcome:
        return self._save(replace(document, receipt=None), {}, {})

    def update(self, document: Document) -> Outcome:
        receipt = _receipt(document)
        own_id = {self._form.id_field: int(receipt) if _is_integer(receipt) else receipt}
        # The new lines carry no ids, so old lines that were kept would be doubled.
        return self._save(document, own_id, {"IsDeleteEntry": True})

    def delete(self, document: Document) -> Outcome:
        assert self._spec.on_delete
        call, receipt = self._spec.on_delete, _receipt(document)
        data = self._renderer.render(
            call.request or {}, request=document.request, record=document.record, receipt=receipt
        )
        if not (value_of(data, "Ids") or value_of(data, "Numbers")):
            data = without(data, "Ids") | {"Ids": receipt}
        outcome = self._form.operate(call.api, data, document.before_send)
        if outcome.ok or (outcome.verdict is Verdict.REFUSED and self._is_in(receipt, (None,))):
            return replace(outcome, verdict=Verdict.SUCCESS, error=None, receipt=receipt)
        return outcome

    def judge(self, response: Json, document: Document) -> Outcome:
        outcome = judged(response)
        if not outcome.ok:
            return outcome
        receipt = saved(response, "Id") or document.receipt
        if not receipt:
            return Outcome(Verdict.FAULT, response, error="Save reported success, but gave no Id.")
        sent, given = self.key(document), saved(response, "Number")
        if given in (None, sent) or self._number.lower() not in _OWN_NUMBERS:
            return replace(outcome, receipt=receipt)
        halt = (
            f"Kingdee saved {sent} as {given}: this site numbers {self._form.name} itself, so a "
            "document whose reply is lost could not be found, and would be made twice. Let its "
            "coding rule keep a given number, or set target.number to a field that holds yours."
        )
        return replace(outcome, receipt=receipt, halt=halt)

    def finish(self, document: Document) -> Iterator[tuple[str, Outcome]]:
        if not self.has_steps:
            return
        receipt = _receipt(document)
        try:
            status = self._form.status(receipt)
        except _NO_ANSWER as error:
            yield "status", Outcome(Verdict.FAULT, error=str(error))
            return
        if status is None:
            gone = f"{self._form.name} no longer has the document {self._form.id_field} {receipt}."
            yield "status", Outcome(Verdict.REFUSED, error=gone)
            return
        for step in self._spec.then:
            if status in _PAST[step]:
                continue
            outcome = self._form.operate(step, {"Ids": receipt})
            # A person or a workflow may have got there first, or only the reply was lost.
            if not outcome.ok and not self._is_in(receipt, _PAST[step]):
                yield step, outcome
                return
            yield step, replace(outcome, verdict=Verdict.SUCCESS, error=None, receipt=receipt)

    def invoke(self, api: str, params: Json) -> Json:
        return self._form.invoke(api, params)

    def _save(self, document: Document, own_id: JsonObject, fixed: JsonObject) -> Outcome:
        number = self.key(document)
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
        return replace(self.judge(outcome.response, document), status=outcome.status)

    def _is_in(self, receipt: str, statuses: tuple[str | None, ...]) -> bool:
        """Asked after a write, so it must not raise as if nothing had been sent."""
        try:
            return self._form.status(receipt) in statuses
        except SynclineError:
            return False


def _receipt(document: Document) -> str:
    assert document.receipt, "only a delivered document has an id"
    return document.receipt


def _is_integer(text: str) -> bool:
    return text.isdecimal() and str(int(text)) == text

"""A Kingdee form as a target: Save, then Submit, Audit and Allocate."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from syncline.base.errors import LimitExceededError, RejectedError, SynclineError, TemplateError
from syncline.base.exactjson import Json, JsonObject, as_key
from syncline.connectors.base import Target
from syncline.connectors.kingdee import organisations
from syncline.connectors.kingdee.client import Client
from syncline.connectors.kingdee.config import KingdeeTargetSpec
from syncline.connectors.kingdee.form import STATUS, Form, value_of, without
from syncline.connectors.kingdee.replies import judged, saved, split_reply, succeeded_ids
from syncline.domain.sending import BatchKey, BeforeSend, Document, Operation, Outcome, Verdict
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
        self.batch = spec.batch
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
        try:
            (found,) = self._search([key], [document])
        except _NO_ANSWER as error:
            return Outcome(Verdict.FAULT, error=str(error))
        return self._found(_number_in(key), found)

    def find_batch(self, keys: list[Json], documents: list[Document]) -> list[Outcome | None]:
        pairs = zip(keys, self._search(keys, documents), strict=True)
        return [
            None if len(rows) > 1 else self._found(_number_in(key), rows) for key, rows in pairs
        ]

    def _search(self, keys: list[Json], documents: list[Document]) -> list[dict[str, JsonObject]]:
        """For each document, the headers of those in Kingdee that may be this one, by id."""
        id_field, numbers = self._form.id_field, [_number_in(key) for key in keys]
        ids: dict[str, list[str]] = {number: [] for number in numbers}
        for row in self._form.with_numbers(self._number, numbers):
            # The database may ignore letter case.
            ids.get(str(row[self._number]).strip(), []).append(str(row[id_field]))
        pairs = [(sorted(set(ids[n])), one) for n, one in zip(numbers, documents, strict=True)]
        columns = [name for own, one in pairs if own for name in self._columns(own, one.request)]
        all_ids = [one for own, _ in pairs for one in own]
        headers = self._form.by_ids(all_ids, *dict.fromkeys(columns))
        return [
            self._candidates([headers[one] for one in own if one in headers], document)
            for own, document in pairs
        ]

    def _found(self, number: str, found: dict[str, JsonObject]) -> Outcome:
        id_field = self._form.id_field
        if len(found) > 1:
            advice = "Delete or renumber all but one"
            if len({row.get(organisations.USE_NUMBER) for row in found.values()}) > 1:
                advice = "They are in different organisations. Add FUseOrgId to target.request"
            raise RejectedError(
                f"{self._form.name} has several documents numbered {number}: {id_field} "
                f"{', '.join(found)}. {advice}, then retry."
            )
        receipt = next(iter(found), None)
        inactive = self._inactive(found[receipt]) if receipt else None
        reply = {
            "rows": [{id_field: row[id_field], self._number: number} for row in found.values()]
        }
        return Outcome(
            Verdict.SUCCESS, reply, receipt, inactive=inactive.name if inactive else None
        )

    def _columns(self, ids: list[str], model: JsonObject) -> list[str]:
        """The fields by which `_candidates` chooses between the documents with these ids."""
        wanted = organisations.using_organisation(model)
        columns = [state.field for state in self._inactive_states]
        if wanted or len(ids) > 1:
            suffix = wanted.suffix if wanted else ".FNumber"
            columns += [organisations.USE + suffix, organisations.CREATE + suffix]
        if not wanted and (wanted := organisations.bill_organisation(model)):
            columns.append(wanted.column)
        return columns

    def _candidates(self, rows: list[JsonObject], document: Document) -> dict[str, JsonObject]:
        """Of the documents with the right number, return those that may be this one, by id."""
        id_field, model = self._form.id_field, document.request
        wanted = organisations.using_organisation(model) or organisations.bill_organisation(model)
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
        return self._save("create", document)

    def update(self, document: Document) -> Outcome:
        (refusal,) = self._update_refusals([document])
        return refusal or self._save("update", document)

    def batch_key(self, operation: Operation, document: Document) -> BatchKey | None:
        if operation != "delete":
            return BatchKey(self._options(operation, document), self._number_of(document).lower())
        # `on_delete.request` may name the document in its own way.
        return None if self._spec.on_delete and self._spec.on_delete.request else BatchKey()

    def write_batch(
        self, operation: Operation, documents: list[Document], before_send: BeforeSend
    ) -> list[Outcome] | Outcome:
        if operation == "delete":
            return self._delete_batch(documents, before_send)
        refusals: list[Outcome | None] = [None] * len(documents)
        if operation == "update":
            refusals = self._update_refusals(documents)
        sent = [one for one, refusal in zip(documents, refusals, strict=True) if not refusal]
        result = self._save_batch(operation, sent, before_send) if sent else []
        if not isinstance(result, list):
            return result
        outcomes = iter(result)
        return [refusal or next(outcomes) for refusal in refusals]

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
        return ((step, outcome) for _, step, outcome in self.finish_batch([document]))

    def finish_batch(self, documents: list[Document]) -> Iterator[tuple[int, str, Outcome]]:
        if not self.steps:
            return
        left = dict(enumerate(map(_receipt, documents)))
        try:
            headers = self._headers(list(left.values()))
        except _NO_ANSWER as error:
            yield from ((at, "status", Outcome(Verdict.FAULT, error=str(error))) for at in left)
            return
        for at, receipt in list(left.items()):
            if refusal := self._refusal_for(receipt, headers.get(receipt)):
                del left[at]
                yield at, "status", refusal
        for step in self._spec.then:
            if step == "allocate":
                yield from ((at, *taken) for at in left for taken in self._allocate(left[at]))
                continue
            due = {at: one for at, one in left.items() if not _has_taken(step, headers[one])}
            for at, outcome in self._take_step(step, due):
                if not outcome.ok:
                    del left[at]
                yield at, step, outcome

    def _take_step(self, step: str, receipts: dict[int, str]) -> Iterator[tuple[int, Outcome]]:
        """Take one step for these documents, by position, in one call."""
        if not receipts:
            return
        outcome = self._form.operate(step, {"Ids": ",".join(receipts.values())})
        is_alone = len(receipts) == 1
        done = {*receipts.values()} if is_alone and outcome.ok else succeeded_ids(outcome.response)
        # A person or a workflow may have been first, or only the reply was lost.
        with suppress(SynclineError):
            headers = self._headers([one for one in receipts.values() if one not in done])
            done |= {one for one, header in headers.items() if _has_taken(step, header)}
        own = outcome if is_alone else replace(outcome, response=None)
        yield from ((at, _succeeded(own, one)) for at, one in receipts.items() if one in done)
        for at, receipt in receipts.items():
            if receipt in done:
                continue
            if is_alone or outcome.verdict is Verdict.LOST:
                yield at, own
            else:  # Alone, it gets an error that is certainly its own.
                yield from self._take_step(step, {at: receipt})

    def invoke(self, api: str, params: Json) -> Json:
        return self._form.invoke(api, params)

    def _update_refusals(self, documents: list[Document]) -> list[Outcome | None]:
        receipts = [_receipt(document) for document in documents]
        try:
            headers = self._headers(receipts)
        except _NO_ANSWER as error:
            return [Outcome(Verdict.REFUSED, error=str(error))] * len(documents)
        return [self._refusal_for(receipt, headers.get(receipt)) for receipt in receipts]

    def _model(self, operation: Operation, document: Document) -> JsonObject:
        number, own_id = self._number_of(document), JsonObject()
        if operation == "update":
            receipt = _receipt(document)
            own_id = {self._form.id_field: int(receipt) if _is_integer(receipt) else receipt}
        return own_id | {
            key: number if key.lower() == self._number.lower() else value
            for key, value in without(document.request, *own_id).items()
        }

    def _options(self, operation: Operation, document: Document) -> JsonObject:
        # The new lines carry no ids, so old lines that were kept would be doubled.
        fixed = {"IsDeleteEntry": True} if operation == "update" else {}
        options = self._renderer.render(self._spec.options, record=document.record)
        defaults = without({"IsVerifyBaseDataField": True}, *options)
        return defaults | without(options, *fixed, "Model") | fixed

    def _save_batch(
        self, operation: Operation, documents: list[Document], before_send: BeforeSend
    ) -> list[Outcome] | Outcome:
        # With BatchCount, DIndex would count within each of the server's own batches.
        options = without(self._options(operation, documents[0]), "BatchCount")
        models = [self._model(operation, document) for document in documents]
        whole = self._form.operate("BatchSave", options | {"Model": models}, before_send)
        if replies := split_reply(whole.response, list(map(self._number_of, documents))):
            return [
                replace(self._saved(operation, reply, document), status=whole.status)
                for reply, document in zip(replies, documents, strict=True)
            ]
        if whole.ok or succeeded_ids(whole.response):
            error = "The results of BatchSave cannot be matched to its documents by DIndex."
            return replace(
                whole, verdict=Verdict.FAULT, error=f"{whole.error or ''} {error}".strip()
            )
        return whole

    def _delete_batch(
        self, documents: list[Document], before_send: BeforeSend
    ) -> list[Outcome] | Outcome:
        """Unless all succeed, halving leads to `delete`, which sees what is already gone."""
        assert self._spec.on_delete
        if len(documents) == 1:
            return [self.delete(replace(documents[0], before_send=before_send))]
        receipts = [_receipt(document) for document in documents]
        data = {"Ids": ",".join(receipts)}
        whole = self._form.operate(self._spec.on_delete.api, data, before_send)
        if not whole.ok:
            return whole
        if succeeded_ids(whole.response) >= set(receipts):
            return [_succeeded(replace(whole, response=None), receipt) for receipt in receipts]
        return replace(whole, verdict=Verdict.REFUSED, error="The reply leaves documents out.")

    def _saved(self, operation: Operation, reply: Json, document: Document) -> Outcome:
        is_new = operation == "create"
        return self.parse_response(reply, replace(document, receipt=None) if is_new else document)

    def _save(self, operation: Operation, document: Document) -> Outcome:
        data = self._options(operation, document) | {"Model": self._model(operation, document)}
        outcome = self._form.operate("Save", data, document.before_send)
        if not outcome.ok:
            return outcome
        return replace(self._saved(operation, outcome.response, document), status=outcome.status)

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
        return self._headers([receipt]).get(receipt)

    def _headers(self, receipts: list[str]) -> dict[str, JsonObject]:
        states = (state.field for state in self._inactive_states)
        return self._form.by_ids(receipts, STATUS, *states)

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


def _number_in(key: Json) -> str:
    return str(key["number"] if isinstance(key, dict) else key)


def _has_taken(step: str, header: JsonObject | None) -> bool:
    return header is not None and header.get(STATUS) in _DONE_IN[step]


def _succeeded(outcome: Outcome, receipt: str) -> Outcome:
    return replace(outcome, verdict=Verdict.SUCCESS, error=None, receipt=receipt)


def _receipt(document: Document) -> str:
    assert document.receipt, "only a delivered document has an id"
    return document.receipt


def _is_integer(text: str) -> bool:
    return text.isdecimal() and str(int(text)) == text

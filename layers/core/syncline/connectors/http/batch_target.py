"""A REST API that takes several documents in one call, as a target."""

import re
from dataclasses import replace

from syncline.base.errors import TemplateError
from syncline.base.exactjson import Json, JsonObject, as_key, get_path
from syncline.connectors.connection_pool import explained, quoted
from syncline.connectors.http import batches
from syncline.connectors.http.client import Client
from syncline.connectors.http.config import BatchFindSpec, HttpTargetSpec, WriteSpec
from syncline.connectors.http.target import HttpTarget
from syncline.connectors.routes import Call, Route
from syncline.domain.sending import BatchKey, BeforeSend, Document, Operation, Outcome, Verdict
from syncline.templating import Renderer

_FOR_MANY = re.compile(r"batch|bulk", re.IGNORECASE)


class HttpBatchTarget(HttpTarget):
    """Its `success` is written for one item's result, so it may not fit a whole reply."""

    def __init__(self, client: Client, spec: HttpTargetSpec, renderer: Renderer) -> None:
        super().__init__(client, spec, renderer)
        assert spec.batch
        self.batch = self._batch = spec.batch

    def create(self, document: Document) -> Outcome:
        result = self.write_batch("create", [document], document.before_send)
        return result[0] if isinstance(result, list) else result

    def batch_key(self, operation: Operation, document: Document) -> BatchKey | None:
        spec = self._write_spec(operation)
        by_default = operation == "create" or (operation == "update" and self._takes_many(spec))
        if not (by_default if spec.batch is None else spec.batch):
            return None
        call, item = self._item(spec, document)
        return BatchKey([call.path, call.query, call.headers], self._name(item, document))

    def write_batch(
        self, operation: Operation, documents: list[Document], before_send: BeforeSend
    ) -> list[Outcome] | Outcome:
        spec, batch = self._write_spec(operation), self._batch
        calls, items = zip(*(self._item(spec, one) for one in documents), strict=True)
        names = [self._name(*pair) for pair in zip(items, documents, strict=True)]
        body = batches.batch_body(list(items), batch.into, self._renderer.render(batch.request))
        whole = self._write(spec, replace(calls[0], json=body), before_send)
        if whole.status == 204 and operation != "create":
            return [Outcome(Verdict.SUCCESS, receipt=one.receipt, status=204) for one in documents]
        if whole.verdict not in (Verdict.SUCCESS, Verdict.REFUSED):
            return whole
        # Whatever goes wrong from here on must not be raised, which would say "nothing changed".
        results = batches.results_in(whole.response, batch.results) or []
        if not results:
            outcome = self._without_results(spec, whole, documents)
            if isinstance(outcome, Outcome) and batches.shows_saved(whole.response, len(items)):
                return self._partly_saved(spec, outcome)
            return outcome
        try:
            ordered = batches.in_item_order(results, names, batch.match)
        except batches.UnmatchedResultsError as error:
            return self._unmatched(spec, whole, documents, results, str(error))
        pairs = zip(ordered, documents, strict=True)
        return [self._item_outcome(spec, whole, *pair) for pair in pairs]

    def find_batch(self, keys: list[Json], documents: list[Document]) -> list[Outcome | None]:
        if (spec := self._batch.find) is None:
            return [None] * len(keys)
        values = [get_path(document.request, spec.match) for document in documents]
        # Another path is another list, and only `find` knows how to ask for that.
        assert self._search
        is_one_list = self._search.route.names_one_document or all(
            key["path"] == keys[0]["path"] for key in keys
        )
        numbers = {name: value for value in values if (name := as_key(value))}
        if not is_one_list or (rows := self._rows(spec, numbers, documents[0])) is None:
            return [None] * len(keys)
        return [
            self._found(spec, rows.get(name, []), document) if name else None
            for name, document in zip(map(as_key, values), documents, strict=True)
        ]

    def _takes_many(self, spec: WriteSpec) -> bool:
        """Whether the path shows a batch call. One for a single document might store the list."""
        route, own = Route.parse(spec.api), Route.parse(self._spec.api)
        if "receipt" in spec.api or route.names_one_document:
            return False
        return route.collection == own.collection or bool(_FOR_MANY.search(route.path))

    def _write(self, spec: WriteSpec, call: Call, before_send: BeforeSend) -> Outcome:
        return self._client.write(call, before_send, needs_json=self._success(spec) is not True)

    def _write_spec(self, operation: Operation) -> WriteSpec:
        calls = {"update": self._spec.update, "delete": self._spec.on_delete}
        return calls.get(operation) or self._create

    def _item(self, spec: WriteSpec, document: Document) -> tuple[Call, JsonObject]:
        """The call that would take this document alone, and its item in the body."""
        call = self._render(spec, document, document.request)
        return call, call.json or {}

    def _name(self, item: JsonObject, document: Document) -> str | None:
        """The value by which the item's result is recognised."""
        if (match := self._batch.match) is None:
            return None
        if name := as_key(get_path(item, match)) or as_key(get_path(document.request, match)):
            return name
        raise TemplateError(
            f"The item has no value for {match}, by which `batch.match` finds its result. "
            "Give the record that value, or correct `target.request`."
        )

    def _item_outcome(
        self, spec: WriteSpec, whole: Outcome, result: Json, document: Document
    ) -> Outcome:
        outcome = replace(self._judge(spec, result, document), status=whole.status)
        # Under HTTP 4xx, a good item may have been rolled back. Only a new id shows that it wasn't.
        has_new_id = outcome.receipt != document.receipt and "response" in self._spec.receipt
        if outcome.ok and not whole.ok and not has_new_id:
            return replace(outcome, verdict=Verdict.FAULT, receipt=None, error=whole.error)
        # The status of the call says nothing about one item: a 404 would mean "it is gone".
        return outcome if whole.ok else replace(outcome, status=None)

    def _without_results(
        self, spec: WriteSpec, whole: Outcome, documents: list[Document]
    ) -> list[Outcome] | Outcome:
        if not whole.ok:
            return whole
        reply, batch = whole.response, self._batch
        may_hold_results = batches.holds_a_list(reply)
        if self._is_failure(reply, documents[0]) and (batch.success or not may_hold_results):
            return replace(whole, verdict=Verdict.REFUSED, error=explained(reply))
        needs_no_id = spec is not self._create or "response" not in self._spec.receipt
        if batch.results is None and needs_no_id and not may_hold_results and reply != []:
            # The API answers only for the batch as a whole.
            outcomes = [self._item_outcome(spec, whole, reply, one) for one in documents]
            return next((outcome for outcome in outcomes if not outcome.ok), outcomes)
        return _in_doubt(whole, "it has no results at `batch.results`")

    def _unmatched(
        self,
        spec: WriteSpec,
        whole: Outcome,
        documents: list[Document],
        results: list[Json],
        why: str,
    ) -> Outcome:
        """A refusal may list only the bad items. With a good one, the batch was partly saved."""
        document = documents[0]
        verdicts = (self._verdict(self._success(spec), one, document) for one in results)
        is_refused = not whole.ok or self._is_failure(whole.response, document)
        if is_refused and all(outcome.verdict is Verdict.REFUSED for outcome in verdicts):
            error = whole.error or explained(whole.response)
            refusal = replace(whole, verdict=Verdict.REFUSED, error=error)
            # Under HTTP 2xx, such a list usually means that the other items were saved.
            is_partial = whole.ok and len(results) < len(documents)
            if is_partial or batches.shows_saved(whole.response, len(documents)):
                return self._partly_saved(spec, refusal)
            return refusal
        return _in_doubt(whole, why)

    def _partly_saved(self, spec: WriteSpec, outcome: Outcome) -> Outcome:
        """Halving sends new items again, which is safe only if something prevents duplicates."""
        is_safe = self.finder or self._spec.idempotent or self._batch.atomic
        if is_safe or spec is not self._create or outcome.verdict is not Verdict.REFUSED:
            return outcome
        error = f"The batch was refused, but the reply shows that a part was saved: {outcome.error}"
        return replace(outcome, verdict=Verdict.FAULT, error=error)

    def _is_failure(self, reply: Json, document: Document) -> bool:
        """Whether a whole reply says that the call has failed."""
        if self._batch.success is not None:
            return self._verdict(self._batch.success, reply, document).verdict is Verdict.REFUSED
        success = self._spec.success
        is_success = success is not True and self._verdict(success, reply, document).ok
        return not is_success and batches.stated_success(reply) is False

    def _find_verdict(self, reply: Json, document: Document) -> Outcome:
        find = self._spec.find
        assert find
        if find.success is not None:
            return super()._find_verdict(reply, document)
        found = Outcome(Verdict.SUCCESS, reply)
        has_failed = self._is_failure(reply, document)
        if has_failed and not self._with_receipt(found, find.receipt, document).receipt:
            advice = " (if that is no error, set `find.success`)"
            return Outcome(Verdict.REFUSED, reply, error=explained(reply, advice))
        return found

    def _judge_reply(self, call: WriteSpec, reply: Json, document: Document) -> Outcome:
        """Judge the reply to an update or a delete that went alone."""
        outcome = self._judge(call, reply, document)
        if outcome.verdict is not Verdict.FAULT or call.success is not None:
            return outcome
        inner = get_path(reply, self._batch.results or "")
        inner = inner[0] if isinstance(inner, list) and len(inner) == 1 else inner
        if (judged := self._judge(call, inner, document)).verdict is not Verdict.FAULT:
            return judged
        is_success = batches.stated_success(reply)
        if is_success is None and self._names_document(document, reply, inner):
            is_success = True
        if is_success is None:
            return replace(outcome, error=f"{outcome.error} Give this call its own `success`.")
        if is_success:
            return Outcome(Verdict.SUCCESS, reply, document.receipt)
        return Outcome(Verdict.REFUSED, reply, error=explained(reply))

    def _names_document(self, document: Document, *replies: Json) -> bool:
        """Whether `receipt` finds this document's id in a reply, as where that is the document."""
        template = self._spec.receipt
        return "response" in template and any(
            self._with_receipt(Outcome(Verdict.SUCCESS, reply), template, document).receipt
            == document.receipt
            for reply in replies
        )

    def _rows(
        self, spec: BatchFindSpec, numbers: JsonObject, document: Document
    ) -> dict[str | None, list[Json]] | None:
        """The documents with these numbers, by number. None if a reply cannot be trusted.

        A reply may be one page of several, so the numbers that it lacks are asked for again.
        """
        found: dict[str | None, list[Json]] = {}
        while missing := {name: value for name, value in numbers.items() if name not in found}:
            response = self._client.read(self._find_call(spec, list(missing.values())))
            self._client.check_access(response)
            rows = batches.results_in(response.body, spec.results)
            if (
                rows is None
                or not response.ok
                or not self._find_verdict(response.body, document).ok
            ):
                return None
            named = batches.by_name(rows, spec.match)
            if not named.keys() <= missing.keys():  # The API has ignored the numbers.
                return None
            if not named:
                break
            found |= named
        return found

    def _find_call(self, spec: BatchFindSpec, numbers: list[Json]) -> Call:
        renderer = self._renderer.bind(numbers=numbers)
        route = Route.parse(spec.api).rendered(renderer.render)
        params = renderer.render(spec.request or {})
        return route.call(route.fill(params), route.rest(params))

    def _found(self, spec: BatchFindSpec, rows: list[Json], document: Document) -> Outcome | None:
        """Only `find` can choose between several documents, as by a second field."""
        if not rows:
            return Outcome(Verdict.SUCCESS)
        assert self._search
        key = self.key(document)
        fields = len([*key["request"], *key.get("query", ()), *self._search.route.names])
        found = self._with_receipt(Outcome(Verdict.SUCCESS, rows[0]), spec.receipt, document)
        return found if len(rows) == 1 and fields <= 1 and found.receipt else None


def _in_doubt(whole: Outcome, why: str) -> Outcome:
    error = (
        f"The reply to a batch cannot be matched to its items, because {why}. Check "
        f"`batch.results` and `batch.match`. Reply: {quoted(whole.response)}"
    )
    return replace(whole, verdict=Verdict.FAULT, error=error)

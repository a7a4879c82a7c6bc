"""A REST collection as a target."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from syncline.base import exactjson
from syncline.base.errors import LimitExceededError, RejectedError, SynclineError, TemplateError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.redaction import redact
from syncline.config.templates import variables_in
from syncline.connectors.base import Target
from syncline.connectors.connection_pool import explained, quoted
from syncline.connectors.http.client import Client
from syncline.connectors.http.config import HttpCallSpec, HttpTargetSpec, WriteSpec
from syncline.connectors.http.search import Search, without_document
from syncline.connectors.routes import Route
from syncline.connectors.transport import Call
from syncline.domain.sending import Document, Outcome, Verdict
from syncline.templating import Renderer

_MOST_OTHERS = 5
_BATCH_PATH = re.compile(r"[/:](batch|bulk)[\w-]*$", re.IGNORECASE)


class HttpTarget(Target):
    def __init__(self, client: Client, spec: HttpTargetSpec, renderer: Renderer) -> None:
        self._client = client
        self._spec = spec
        self._renderer = renderer
        collection = _standing_route(spec, renderer).collection
        # /items/batch writes the same documents as /items does.
        path = _BATCH_PATH.sub("", collection) if spec.batch else collection
        self.identity = client.identity(path, _standing_params(spec, renderer))
        self.scope = self.identity["host"] + self.identity["form"]
        self._create = spec.create
        self._search = Search(spec.find) if spec.find else None
        self.finder = self if spec.find else None
        self.updater = self if spec.update else None

    def key(self, document: Document) -> Json:
        # The key is the same before and after the first send, so it cannot hold the receipt.
        renderer = self._for(replace(document, receipt=None))
        return self._search.key(renderer, document.request) if self._search else None

    def find(self, key: Json, document: Document) -> Outcome:
        assert self._search, "only a target with find is asked"
        try:
            response = self._client.read(self._search.call(key, self._for(document)))
        except (RejectedError, LimitExceededError) as error:
            return Outcome(Verdict.FAULT, error=str(error))
        self._client.check_access(response)
        # On a search, 404 more likely means a wrong path, and believing it would post twice.
        if self._client.is_missing(response, by_status=self._search.route.names_one_document):
            return Outcome(Verdict.SUCCESS, response.body, status=response.status)
        if not (response.ok and response.is_json):
            return self._client.failure(response)
        outcome = self._find_verdict(response.body, document)
        if outcome.ok:
            outcome = self._with_receipt(outcome, self._search.receipt, document)
        others = self._other_receipts(outcome, self._search.receipt, document)
        return replace(
            outcome, status=response.status, other_receipts=tuple(islice(others, _MOST_OTHERS))
        )

    def create(self, document: Document) -> Outcome:
        return self._send(self._create, document, document.request)

    def update(self, document: Document) -> Outcome:
        assert self._spec.update, "only a target with update is asked"
        return self._send(self._spec.update, document, document.request)

    def delete(self, document: Document) -> Outcome:
        assert self._spec.on_delete, "only a strategy with on_delete deletes"
        outcome = self._send(self._spec.on_delete, document, {})
        route = Route.parse(self._spec.on_delete.api)
        # An earlier try, whose reply was lost, may have deleted it.
        by_status = route.method == "DELETE" and route.names_one_document
        if outcome.verdict is Verdict.REFUSED and self._client.is_missing(outcome, by_status):
            return replace(outcome, verdict=Verdict.SUCCESS, receipt=document.receipt, error=None)
        return outcome

    def parse_response(self, response: Json, document: Document) -> Outcome:
        call = self._spec.update if self._spec.update and document.receipt else self._create
        return self._judge(call, response, document)

    def invoke(self, api: str, params: Json) -> Json:
        return self._client.invoke(api, params)

    def _other_receipts(self, found: Outcome, template: str, document: Document) -> Iterator[str]:
        """`find.receipt` gives one document, so it is asked again without those that it gave."""
        seen = set[str]()
        while found.ok and found.receipt and found.receipt not in seen:
            if seen:
                yield found.receipt
            seen.add(found.receipt)
            rest = without_document(found.response, found.receipt)
            found = self._with_receipt(Outcome(Verdict.SUCCESS, rest), template, document)

    def _render(self, spec: HttpCallSpec, document: Document, default: JsonObject) -> Call:
        renderer = self._for(document)
        route = Route.parse(spec.api).rendered(renderer.render)
        params = default if spec.request is None else renderer.render(spec.request)
        receipt = {"receipt": document.receipt} if document.receipt else {}
        call = route.call(route.fill(document.request | params | receipt), params)
        query, headers = renderer.render([spec.query, spec.headers])
        return replace(call, query={**call.query, **query}, headers=headers)

    def _for(self, document: Document) -> Renderer:
        return self._renderer.bind(**document.variables)

    def _send(self, spec: WriteSpec, document: Document, default: JsonObject) -> Outcome:
        call = self._render(spec, document, default)
        needs_json = self._success(spec) is not True
        outcome = self._client.write(call, document.before_send, needs_json=needs_json)
        # HTTP 204 says that it is done, and has no body to judge.
        if outcome.status == 204 and spec is not self._create:
            return Outcome(Verdict.SUCCESS, receipt=document.receipt, status=204)
        if not outcome.ok:
            return outcome
        return replace(self._judge_reply(spec, outcome.response, document), status=outcome.status)

    def _success(self, call: HttpCallSpec | None) -> str | bool:
        return self._spec.success if call is None or call.success is None else call.success

    def _find_verdict(self, reply: Json, document: Document) -> Outcome:
        return self._verdict(self._success(self._spec.find), reply, document)

    def _judge_reply(self, call: WriteSpec, reply: Json, document: Document) -> Outcome:
        return self._judge(call, reply, document)

    def _judge(self, call: WriteSpec, response: Json, document: Document) -> Outcome:
        outcome = self._verdict(self._success(call), response, document)
        if not outcome.ok:
            return outcome
        if call is not self._create:
            return replace(outcome, receipt=document.receipt)
        assert self._spec.receipt, "the configuration requires it"
        outcome = self._with_receipt(outcome, self._spec.receipt, document)
        if outcome.receipt or document.receipt:
            return Outcome(Verdict.SUCCESS, response, outcome.receipt or document.receipt)
        error = outcome.error or f"The reply holds no receipt: {quoted(response)}"
        return Outcome(Verdict.FAULT, response, error=error)

    def _verdict(self, success: str | bool, response: Json, document: Document) -> Outcome:
        try:
            if self._for(document).holds(success, response=response):
                return Outcome(Verdict.SUCCESS, response)
        except SynclineError as error:
            return _unreadable("success", error, response)
        return Outcome(Verdict.REFUSED, response, error=explained(response))

    def _with_receipt(self, outcome: Outcome, template: str, document: Document) -> Outcome:
        try:
            value = self._for(document).render(template, response=outcome.response)
            if isinstance(value, dict | list | bool):
                raise TemplateError("it must give an id, or none")
        except SynclineError as error:
            return _unreadable("receipt", error, outcome.response)
        return replace(outcome, receipt=exactjson.as_key(value))


def _standing_route(spec: HttpTargetSpec, renderer: Renderer) -> Route:
    """`api` with its values filled in, where they are the same for every record."""
    route = Route.parse(spec.api)
    with suppress(TemplateError):
        route = route.rendered(renderer.render)
        values = renderer.render({name: spec.request.get(name) for name in route.names})
        route = replace(route, path=route.fill(values))
    return route


def _standing_params(spec: HttpTargetSpec, renderer: Renderer) -> JsonObject:
    """The parameters that are the same for every record."""
    standing = {}
    for name, value in (
        spec.request | spec.query | (spec.batch.request if spec.batch else {})
    ).items():
        if not name.startswith("$") and variables_in(value) <= {"env"}:
            with suppress(TemplateError):
                standing[name] = renderer.render(value)
    return standing


def _unreadable(option: str, error: SynclineError, response: Json) -> Outcome:
    """Whatever goes wrong after a send must not be raised, which would say "nothing changed"."""
    said = f"`{option}` cannot be read from the reply {quoted(response)}: {redact(str(error))}"
    return Outcome(Verdict.FAULT, response, error=said)

"""The transport of an `http` connection, with its login, signature and `errors`."""

from collections.abc import Callable
from dataclasses import replace
from urllib.parse import unquote_plus, urlsplit

from syncline.base import exactjson
from syncline.base.errors import AccessError, ConfigError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.redaction import redact
from syncline.connectors.auth import TokenAuth
from syncline.connectors.base import ConnectorContext
from syncline.connectors.http.auth import auth_for
from syncline.connectors.http.connection import HttpConnection
from syncline.connectors.http.errors import ErrorRules
from syncline.connectors.http.signing import Signer
from syncline.connectors.routes import Call, Route, parameter_text
from syncline.connectors.transport import Response, Transport
from syncline.domain.sending import BeforeSend, Outcome, Verdict


class Client(Transport):
    """A call's `json` is its request, which the connection may wrap or send as a form."""

    def __init__(self, name: str, spec: HttpConnection, context: ConnectorContext) -> None:
        self._spec = spec
        signer = Signer(name, spec, context)
        self._common_params = signer.fixed["query"] | signer.fixed["params"]
        self._errors = errors = ErrorRules(name, spec, signer.renderer)
        auth = auth_for(signer, errors, context)
        errors.can_log_in = isinstance(auth, TokenAuth)
        super().__init__(
            name, spec, context, auth=auth, classify=errors.classify, account=spec.account
        )

    def identity(self, path: str, params: JsonObject) -> JsonObject:
        """`params` are the strategy's parameters, where they are the same for every call."""
        spec, values = self._spec, self._common_params | params
        identity: JsonObject = {"host": self.host}
        identity |= {"account": spec.account} if spec.account else {}
        identity["form"] = redact(urlsplit(self.base_url + path).path)
        bound = {name: redact(parameter_text(values[name])) for name in values if name in spec.bind}
        return identity | ({"parameters": bound} if bound else {})

    def is_missing(self, reply: Response | Outcome, by_status: bool = True) -> bool:
        """Whether the reply says that the record that was asked for does not exist.

        Without `by_status`, the status alone is not believed: a wrong path would give it too.
        """
        if isinstance(reply, Outcome):
            reply = Response(reply.status or 0, exactjson.dumps(reply.response))
        if not self._spec.errors.missing:
            return by_status and reply.status in (404, 410)
        if not by_status and self._errors.kind(Response(reply.status, b"")) == "missing":
            return False
        return reply.status < 500 and self._errors.kind(reply) == "missing"

    def check_access(self, response: Response) -> None:
        if response.status in (401, 403) and self._errors.kind(response) != "missing":
            raise self._errors.refusal("denied", response)

    def own_url(self, reference: str, seen_in: Call) -> str:
        """Also drops the token, time and signature that a link repeats. Each call gets new ones."""
        url, spec = urlsplit(super().own_url(reference, seen_in)), self._spec
        signature = (spec.sign.param, spec.sign.query) if spec.sign else ()
        added = {*spec.params, *spec.query, *signature} - {name for name, _ in seen_in.query_pairs}
        kept = (p for p in url.query.split("&") if unquote_plus(p.partition("=")[0]) not in added)
        return url._replace(query="&".join(kept)).geturl()

    def _read(self, call: Call, send: Callable[[Call], Response]) -> Response:
        response = super()._read(call, send)
        if self._errors.kind(response) == "temporary":  # It may come with an empty list.
            raise self._unavailable(call, response.error)
        return response

    def _send(self, call: Call, *, writes: bool, before_send: BeforeSend = None) -> Response:
        try:
            return super()._send(call, writes=writes, before_send=before_send)
        except ConfigError as error:  # Nothing was sent, and no document is at fault.
            raise AccessError(str(error)) from None

    def _outcome(self, response: Response, needs_json: bool) -> Outcome:
        outcome = super()._outcome(response, needs_json)
        kind = self._errors.kind(response)
        if kind == "temporary":
            error = f"{self.name} had a temporary failure: {response.error}"
            return replace(outcome, verdict=Verdict.LOST, error=error)
        if kind == "missing" and outcome.ok:
            return replace(outcome, verdict=Verdict.REFUSED, error=response.error)
        return outcome

    def _retry_after(self, response: Response) -> float | None:
        return super()._retry_after(response) or self._errors.retry_after(response)

    def invoke(self, api: str, params: Json) -> Json:
        route = Route.parse(api)
        path = route.fill(params if isinstance(params, dict) else {})
        if route.method == "GET":
            return self.reply_to_read(self.read(route.call(path, route.rest(params or {}))))
        return self.reply_to_write(self.write(route.call(path, params), needs_json=False))

"""Calls to Qiqiao that carry a token, and renew it when it has ended."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from syncline.base.errors import TransientError
from syncline.base.exactjson import Json, JsonObject
from syncline.config.connections import QiqiaoConnection
from syncline.connectors.base import ConnectorContext
from syncline.connectors.qiqiao import envelope
from syncline.connectors.qiqiao.login import Login
from syncline.connectors.routes import Route
from syncline.connectors.transport import Call, Response, Transport
from syncline.domain.sending import Outcome, Verdict
from syncline.templating import as_text

# Some gateways answer 403 to any client that does not look like a browser.
_HEADERS = {
    "User-Agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/130.0 Safari/537.36",
    "Accept": "application/json, text/plain, */*",
    "Content-Type": "application/json",
}
# Other threads and invocations can end a token before this call's turn comes.
_MOST_TOKENS = 10

Answer = TypeVar("Answer", Response, Outcome)


class Client:
    def __init__(self, name: str, spec: QiqiaoConnection, link: ConnectorContext) -> None:
        self.name = name
        self.corp_id = spec.corp_id
        self.transport = Transport(name, spec, link, headers=_HEADERS, account=spec.corp_id)
        self._login = Login(self.transport, spec, link)

    def read(self, call: Call) -> Response:
        response = self._with_token(
            call, lambda signed: self.transport.read(signed, envelope.trouble_in)
        )
        self.transport.check_access(response)
        return response

    def write(self, call: Call) -> Outcome:
        """As `Transport.write`: a success still has its envelope to be judged."""
        outcome = self._with_token(call, self.transport.write)
        if outcome.verdict is not Verdict.LOST and envelope.is_throttled(outcome.response):
            raise self.transport.slow_down(envelope.words_of(outcome.response))
        return outcome

    def invoke(self, api: str, params: Json, defaults: JsonObject) -> Json:
        """`defaults` fill the placeholders that `params` do not."""
        route = parse_api(api)
        named = params if isinstance(params, dict) else {}
        path = route.fill(defaults | named)
        rest = route.rest(params) if isinstance(params, dict) else params
        if not only_reads(api):
            return self.transport.reply_to_write(self.write(route.call(path, rest)))
        asked = {"filters": rest} if isinstance(rest, list) else rest or {}
        return self.transport.reply_to_read(self.read(read_call(route.method, path, asked)))

    def _with_token(self, call: Call, send: Callable[[Call], Answer]) -> Answer:
        token = self._login.token()
        for tries in range(_MOST_TOKENS):
            answer = send(replace(call, headers={"X-Auth0-Token": token}))
            body = answer.body if isinstance(answer, Response) else answer.response
            if envelope.code_of(body) != envelope.TOKEN_REJECTED and answer.status != 401:
                self._login.accepted(token)
                return answer
            if tries and self._login.is_futile(token):
                break
            token = self._login.token(rejected=token)
        raise TransientError(
            f"{self.name} rejects even a new token: {envelope.words_of(body)}. "
            "Check that the connection's account may use the open API."
        )


def parse_api(api: str) -> Route:
    """Whichever prefix stands before /open/ is dropped, since `base_url` has the right one."""
    route = Route.parse(api)
    _, found, rest = route.path.partition("/open/")
    return Route(route.method, found + rest) if found else route


def only_reads(api: str) -> bool:
    route = parse_api(api)
    is_query = route.path.partition("?")[0].endswith("/query")
    return route.method == "GET" or (route.method == "POST" and is_query)


def read_call(method: str, path: str, params: JsonObject) -> Call:
    """`filters` is the body of a `/query`; everything else that has a value goes in the URL."""
    query = {name: v for name, v in params.items() if name != "filters" and v not in (None, "")}
    filters = [_as_sent(condition) for condition in params.get("filters") or []]
    return Call(method, path, query, filters if method == "POST" else None)


def _as_sent(condition: JsonObject) -> JsonObject:
    """Qiqiao takes a filter's value as text."""
    value = condition.get("value")
    if value is None or isinstance(value, str | list):
        return condition
    return condition | {"value": as_text(value)}

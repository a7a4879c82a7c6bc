"""Calls to one Qiqiao account."""

from syncline.base.exactjson import Json, JsonObject
from syncline.connectors.base import ConnectorContext
from syncline.connectors.qiqiao import envelope
from syncline.connectors.qiqiao.auth import QiqiaoAuth
from syncline.connectors.qiqiao.config import QiqiaoConnection
from syncline.connectors.routes import Route
from syncline.connectors.transport import Call, Response, Transport
from syncline.domain.sending import BeforeSend, Outcome
from syncline.templating import as_text

# Some gateways answer 403 to any client that does not look like a browser.
_HEADERS = {
    "User-Agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/130.0 Safari/537.36",
    "Accept": "application/json, text/plain, */*",
    "Content-Type": "application/json",
}


class Client:
    def __init__(self, name: str, spec: QiqiaoConnection, context: ConnectorContext) -> None:
        self.name = name
        self.corp_id = spec.corp_id
        self.transport = Transport(
            name,
            spec,
            context,
            auth=QiqiaoAuth(name, spec, context.deadline.clock),
            classify=envelope.retry_reason,
            headers=_HEADERS,
            account=spec.corp_id,
        )

    def read(self, call: Call) -> Response:
        response = self.transport.read(call)
        self.transport.check_access(response)
        return response

    def write(self, call: Call, before_send: BeforeSend = None) -> Outcome:
        """A success means only HTTP 2xx: the caller still has to check the reply's code."""
        return self.transport.write(call, before_send)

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

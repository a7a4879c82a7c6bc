"""A target's `find`: the key that names a document, and the call that asks for it."""

import re
from dataclasses import replace

from syncline.base.errors import TemplateError
from syncline.base.exactjson import Json, JsonObject, as_key
from syncline.connectors.http.config import FindSpec
from syncline.connectors.routes import Route
from syncline.connectors.transport import Call
from syncline.templating import Renderer

_SECRET = re.compile(r"\{[{%].*\bsecret\s*[.\[]", re.DOTALL)


class Search:
    """A key is stored and must outlive a change of secrets, so they join only the call."""

    def __init__(self, spec: FindSpec) -> None:
        self.route = Route.parse(spec.api)
        self.receipt = spec.receipt
        self._plain, self._secret = _split(spec.request or {})
        self._plain_query, self._secret_query = _split(spec.query)
        self._headers = spec.headers

    def key(self, renderer: Renderer, request: JsonObject) -> JsonObject:
        params, query = renderer.render([self._plain, self._plain_query])
        route = self.route.rendered(renderer.render, leave=_has_secret)
        path = route.fill(request | params)
        if path == self.route.path and all(
            value in (None, "") for value in (params | query).values()
        ):
            raise TemplateError(
                "`find` has no value to ask for, so any document could answer it. "
                "Give the record its number, or correct `target.find.request`."
            )
        key = {"path": path, "request": route.rest(params) if route.method == "GET" else params}
        return key | ({"query": query} if query else {})

    def call(self, key: JsonObject, renderer: Renderer) -> Call:
        route = replace(self.route, path=key["path"]).rendered(renderer.render)
        call = route.call(route.path, _merged(key["request"], renderer.render(self._secret)))
        query = _merged(key.get("query", {}), renderer.render(self._secret_query))
        return replace(call, query={**call.query, **query}, headers=renderer.render(self._headers))


def without_document(reply: Json, receipt: str) -> Json:
    """The reply without the list items that hold this receipt."""
    if isinstance(reply, list):
        return [without_document(item, receipt) for item in reply if not _holds(item, receipt)]
    if isinstance(reply, dict):
        return {name: without_document(value, receipt) for name, value in reply.items()}
    return reply


def _holds(item: Json, receipt: str) -> bool:
    if isinstance(item, dict):
        return any(_holds(value, receipt) for value in item.values() if not isinstance(value, list))
    return as_key(item) == receipt


def _has_secret(template: Json) -> bool:
    return bool(_SECRET.search(str(template)))


def _split(tree: JsonObject) -> tuple[JsonObject, JsonObject]:
    plain, secret = {}, {}
    for name, value in tree.items():
        if not _has_secret(value):
            plain[name] = value
        elif isinstance(value, dict) and not any(key.startswith("$") for key in value):
            plain[name], secret[name] = _split(value)
        else:
            secret[name] = value
    return plain, secret


def _merged(plain: JsonObject, secret: JsonObject) -> JsonObject:
    return plain | {
        name: _merged(plain[name], value) if name in plain else value
        for name, value in secret.items()
    }

"""Completes a call for one attempt: the connection's headers and parameters, then the signature."""

import re
import uuid
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

from requests.structures import CaseInsensitiveDict

from syncline.base.errors import ConfigError, SynclineError, TemplateError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.redaction import redact, register_secret, register_signature
from syncline.config.templates import variables_in
from syncline.connectors.auth import Auth
from syncline.connectors.base import ConnectorContext
from syncline.connectors.http.auth_class import auth_from_class
from syncline.connectors.http.connection import HttpConnection, credentials_in
from syncline.connectors.routes import FORM_TYPE, Call, parameter_text
from syncline.templating import as_text

# In a request, this key holds the whole body. The other keys then go in the URL.
WHOLE_BODY = "$body"

_SENDABLE = re.compile(r"[\t\x20-\x7e]*")
_SECRET_PARAMETER = re.compile(r"(token|secret|passw(or)?d|api.?key|sign(ature)?)$", re.I)
_OTHER_CHARSET = re.compile(r"charset=.?gb\w+", re.I)
_PER_ATTEMPT = {"token", "refresh_token", "CURRENT_TIME", "NONCE"}
_QUOTED_TEXT = re.compile(r"""the text (['"]).*\1""")


class Signer(Auth):
    """Applies a connection's `body`, `wrap`, `headers`, `params`, `query` and `sign`."""

    def __init__(self, name: str, spec: HttpConnection, context: ConnectorContext) -> None:
        self.name, self.spec = name, spec
        self.renderer = spec.renderer.bind(connection=spec.own_settings)
        self._clock = context.deadline.clock
        self._common = {"headers": spec.headers, "params": spec.params, "query": spec.query}
        self._for_login = {key: _without(part, {"token"}) for key, part in self._common.items()}
        self.fixed = {key: self.render_fixed(key, part) for key, part in self._common.items()}
        headers = self._sendable(self.fixed["headers"])
        for value in credentials_in(headers):
            register_secret(value)
        if charset := _OTHER_CHARSET.search(CaseInsensitiveDict(headers).get("Content-Type", "")):
            raise ConfigError(
                f"The Content-Type of {name} says {charset[0]}, but text is sent as UTF-8, so it "
                "would arrive garbled. Write charset=utf-8."
            )
        self.body = spec.body or body_named_by(headers) or "json"
        self._signing_class = None
        if spec.sign and spec.sign.class_:
            settings = self.render("sign.settings", spec.sign.settings)
            self._signing_class = auth_from_class(name, spec.sign.class_, settings, context)

    def attempt_variables(self) -> JsonObject:
        return {"CURRENT_TIME": int(self._clock.now()), "NONCE": uuid.uuid4().hex}

    def render(self, key: str, tree: Json, /, **variables: Json) -> Json:
        """Render the setting `key`. An error quotes none of the text, which may be a secret."""
        try:
            return self.renderer.render(tree, **variables)
        except TemplateError as error:
            cause = redact(_QUOTED_TEXT.sub("a text", str(error)))
            raise ConfigError(f"`{key}` of the connection {self.name}: {cause}") from None

    def render_fixed(self, key: str, fields: JsonObject) -> JsonObject:
        """Render the fields that are the same in each attempt, and mask those named as secrets."""
        fixed: JsonObject = self.render(key, _without(fields, _PER_ATTEMPT))
        for name, value in fixed.items():
            if isinstance(value, str) and _SECRET_PARAMETER.search(name):
                register_secret(value)
        return fixed

    def render_attempt(self, key: str, fields: JsonObject, variables: JsonObject) -> JsonObject:
        """Render the fields for one attempt, and mask those that are signatures of their own."""
        rendered: JsonObject = fields and self.render(key, fields, **variables)
        for name, value in rendered.items():
            if "sign" in name.lower() or "secret" in variables_in(fields.get(name)):
                register_signature(str(value).rpartition(" ")[2])
        return rendered

    def apply(self, call: Call, token: str, authenticate: Auth | None = None) -> Call:
        """`authenticate` adds its credentials just before the call is signed."""
        variables = self.attempt_variables() | {"token": token}
        # What a record has put in a call's own header is the fault of that document alone.
        call = replace(call, headers=self._sendable(call.headers, TemplateError))
        call = self._completed(self._wrapped(call), self.body, self._common, variables)
        if authenticate:
            call = authenticate.apply(call, token)
        return self._signed(call, variables)

    def apply_to_login(
        self,
        call: Call,
        body: str,
        variables: JsonObject,
        *,
        sign: bool = False,
        common: bool = True,
    ) -> Call:
        """A login gets its own kind of body, and the `common` values that need no token."""
        added = {key: part if common else {} for key, part in self._for_login.items()}
        if body != self.body:
            headers = added["headers"].items()
            added["headers"] = {k: v for k, v in headers if k.lower() != "content-type"}
        call = self._completed(call, body, added, variables)
        return self._signed(call, variables | {"token": ""}) if sign else call

    def _wrapped(self, call: Call) -> Call:
        request = call.json
        if isinstance(request, dict) and WHOLE_BODY in request:
            rest = {name: value for name, value in request.items() if name != WHOLE_BODY}
            call = replace(call, query={**call.query, **rest}, json=request[WHOLE_BODY])
        elif self.body == "array" and isinstance(request, dict):
            call = replace(call, json=[request])
        if self.spec.wrap and call.json is not None:
            call = replace(call, json={self.spec.wrap: call.json})
        return call

    def _completed(self, call: Call, body: str, common: JsonObject, variables: JsonObject) -> Call:
        """Add the connection's values. Where the call has one of the same name, that is kept."""
        added = {key: self.render_attempt(key, part, variables) for key, part in common.items()}
        if body == "form" and call.json is not None:
            if not isinstance(call.json, dict):
                raise TemplateError(
                    f"{self.name} sends forms, so the request of {call} must be an object. "
                    "Put the list under a name, or set the connection's `wrap`."
                )
            call = replace(call, json=None, form=_texts(call.json))
        call = _with_params(_with_query(call, added["query"]), added["params"])
        own = {header.lower() for header in call.headers}
        headers = {k: v for k, v in added["headers"].items() if k.lower() not in own}
        return replace(call, headers=self._sendable({**headers, **call.headers}))

    def _signed(self, call: Call, variables: JsonObject) -> Call:
        if self._signing_class:
            call = self._signing_class.apply(call, variables["token"])
        elif sign := self.spec.sign:
            seen = self._seen(call, variables)
            if (name := sign.param or sign.query) in seen["params"]:
                raise TemplateError(f"The request of {call} sets {name}, the signature. Remove it.")
            signature = as_text(self.render("sign.value", sign.value, **seen))
            register_signature(signature)
            register_signature(signature.rpartition(" ")[2])
            if sign.header:
                call = call.with_headers(self._sendable({sign.header: signature}, TemplateError))
            else:
                place = _with_params if sign.param else _with_query
                call = place(call, {str(name): signature})
        return replace(call, headers=self._sendable(call.headers))

    def _seen(self, call: Call, variables: JsonObject) -> JsonObject:
        """The variables of `sign.value`: the call's parts, as the text that is sent."""
        query: JsonObject = {}
        for name, text in call.query_pairs:
            earlier = query.get(name, [])
            listed = [*earlier, text] if isinstance(earlier, list) else [earlier, text]
            query[name] = listed if name in query else text
        fields = call.form or (_texts(call.json) if isinstance(call.json, dict) else {})
        return variables | {
            "params": {**query, **fields},
            "query": query,
            "body": (call.content or b"").decode(),
            "headers": CaseInsensitiveDict(call.headers),
            "method": call.method,
            "path": urlsplit(call.url(self.spec.base_url)).path,
        }

    def _sendable(
        self, headers: Mapping[str, Json], error: type[SynclineError] = ConfigError
    ) -> dict[str, str]:
        texts = {name: text.strip() for name, text in _texts(headers).items()}
        for header, value in texts.items():
            if not _SENDABLE.fullmatch(header + value):
                raise error(
                    f"The header {header} of {self.name} holds a line break or a character outside "
                    "ASCII, which HTTP cannot carry. Correct it, or encode it, as with |urlencode."
                )
        return texts


def body_named_by(headers: Mapping[str, str]) -> str | None:
    """The kind of body that a Content-Type among the headers stands for."""
    declared = CaseInsensitiveDict(headers).get("Content-Type", "").lower()
    return "form" if FORM_TYPE in declared else "json" if "json" in declared else None


def _without(fields: JsonObject, variables: set[str]) -> JsonObject:
    return {name: value for name, value in fields.items() if not variables & variables_in(value)}


def _texts(fields: Mapping[str, Json]) -> dict[str, str]:
    return {name: parameter_text(value) for name, value in fields.items() if value is not None}


def _with_query(call: Call, fields: JsonObject) -> Call:
    taken = {name for name, _ in parse_qsl(urlsplit(call.path).query, keep_blank_values=True)}
    return replace(call, query={k: v for k, v in fields.items() if k not in taken} | {**call.query})


def _with_params(call: Call, fields: JsonObject) -> Call:
    """Put fields where the request is: in the form, in the JSON object, or else in the URL."""
    if call.form is not None:
        return replace(call, form={**_texts(fields), **call.form})
    if isinstance(call.json, dict):
        return replace(call, json=fields | call.json)
    return _with_query(call, fields)

"""The settings of an `http` connection: how it logs in, signs its calls and names its errors."""

import re
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from syncline.base.exactjson import JsonObject
from syncline.config.connections import ApiConnection
from syncline.config.environments import Environment
from syncline.config.problems import KeyPath, Problem, suggest
from syncline.config.templates import (
    Names,
    condition_problems,
    constant_problems,
    readable_usages,
    template_problems,
    variables_in,
)
from syncline.config.types import AnyText, Condition, Flag, Several, Spec, Text
from syncline.connectors.http.presets import with_preset
from syncline.templating.compiler import is_template
from syncline.templating.directives import dotted

LOGIN_API = re.compile(r"\s*(GET|POST|PUT)\s+((?:/|https?://|\{\{).*?)\s*", re.IGNORECASE)

_SECRET_HEADER = re.compile(r"auth|token|secret|key|pass|sign|cookie|session|credential", re.I)
_FIXED = {"env", "secret", "connection"}
_ATTEMPT = _FIXED | {"CURRENT_TIME", "NONCE"}
_REPLY = _FIXED | {"CURRENT_TIME", "status", "response", "headers", "text"}
_SIGNED = _ATTEMPT | {"token", "params", "query", "body", "headers", "method", "path"}
# For each type of login: the keys that it needs, and those that it may also have.
_AUTH_KEYS = {
    "basic": ({"user"}, {"password"}),
    "oauth2": (
        {"token_url", "client_id"},
        {"client_secret", "scope", "refresh_token", "client_auth", "request"},
    ),
    "token": ({"login", "token"}, {"expires_in", "refresh", "refresh_token"}),
    "class": ({"class"}, {"settings"}),
}


class LoginSpec(Spec):
    api: Text = Field(description="A verb and a path or a whole URL, such as POST /token.")
    request: dict[str, Any] = Field({}, description="The login's parameters.")
    query: dict[str, Any] = Field({}, description="URL parameters, beside a body.")
    headers: dict[str, AnyText] = Field({}, description="The login's own headers.")
    body: Literal["json", "form"] | None = Field(None, description="By default the connection's.")
    sign: Flag = Field(False, description="Sign the login as `sign` says.")


class AuthSpec(Spec):
    type: Literal["basic", "oauth2", "token", "class"] = Field(description="The kind of login.")
    user: Text | None = Field(None, description="basic: the user's name.")
    password: AnyText = Field("", description="basic: the password.")
    token_url: Text | None = Field(None, description="oauth2: a URL, or a path after base_url.")
    client_id: Text | None = Field(None, description="oauth2: the client's id.")
    client_secret: Text | None = Field(None, description="oauth2: the client's secret.")
    scope: Text | list[Text] | None = Field(None, description="oauth2: the rights to ask for.")
    client_auth: Literal["body", "header"] | None = Field(
        None, description="oauth2: where the client's id and secret go. By default both are tried."
    )
    request: dict[str, Any] = Field({}, description="oauth2: more parameters, such as audience.")
    refresh_token: Text | None = Field(
        None, description="oauth2: the first refresh token. token: where the reply has it."
    )
    login: LoginSpec | None = Field(None, description="token: the call that gives a token.")
    token: Text | None = Field(None, description='token: as in "{{ response.access_token }}".')
    expires_in: Text | None = Field(None, description="token: the seconds that it lasts.")
    refresh: LoginSpec | None = Field(None, description="token: the call that renews a token.")
    class_: Text | None = Field(None, alias="class", description="class: its name, in hooks/.")
    settings: dict[str, Any] = Field({}, description="class: what it finds in `self.settings`.")

    @model_validator(mode="after")
    def _has_keys_of_its_type(self) -> Self:
        needed, optional = _AUTH_KEYS[self.type]
        given = {name.rstrip("_") for name in self.model_fields_set} - {"type"}
        if self.type == "oauth2" and not self.refresh_token:
            needed = needed | {"client_secret"}
        if self.refresh:
            needed = needed | {"refresh_token"}
        if unknown := sorted(given - needed - optional):
            keys = ", ".join(sorted(needed | optional))
            raise ValueError(f"The type {self.type} has no {unknown[0]}. Its keys are: {keys}.")
        if missing := sorted(needed - given):
            raise ValueError(f"The type {self.type} needs more keys. Add {' and '.join(missing)}.")
        return self


class SignSpec(Spec):
    value: Text | None = Field(None, description="The signature: a template over `params`.")
    param: Text | None = Field(None, description="The parameter to put it in, beside `params`.")
    query: Text | None = Field(None, description="The URL parameter to put it in, beside a body.")
    header: Text | None = Field(None, description="The header to put it in.")
    class_: Text | None = Field(None, alias="class", description="A class in hooks/ that signs.")
    settings: dict[str, Any] = Field({}, description="What the class finds in `self.settings`.")

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        places = len([place for place in (self.param, self.query, self.header) if place])
        if (self.value or places) if self.class_ else not (self.value and places == 1):
            raise ValueError("Give value and one of param, query and header; or give class alone.")
        return self


class ErrorsSpec(Spec):
    """Conditions over `status` and `response`. The first that holds, in this order, decides."""

    quota: Condition | None = Field(None, description="The allowance of calls is spent.")
    throttled: Condition | None = Field(None, description="Too many calls; nothing was done.")
    expired: Condition | None = Field(None, description="The token is dead; nothing was done.")
    signature: Condition | None = Field(None, description="The signature or its time is wrong.")
    denied: Condition | None = Field(None, description="The account may not make this call.")
    missing: Condition | None = Field(None, description="The record asked for does not exist.")
    temporary: Condition | None = Field(None, description="A fault that may pass by itself.")
    retry_after: Text | None = Field(None, description="The seconds to wait when throttled.")

    @property
    def conditions(self) -> dict[str, str]:
        return {name: value for name, value in self if value and name != "retry_after"}


class HttpConnection(ApiConnection):
    """A named system extends this with its own keys, and sets `preset`."""

    templates: ClassVar[dict[str, set[str]]] = {
        **dict.fromkeys(("auth.login", "auth.refresh"), _ATTEMPT | {"refresh_token"}),
        **dict.fromkeys(("auth.token", "auth.expires_in"), _REPLY | {"cookies"}),
        "auth.refresh_token": _REPLY,
        "auth": _FIXED,
        **dict.fromkeys(("headers", "params", "query"), _ATTEMPT | {"token"}),
        "sign.value": _SIGNED,
        "sign.settings": _FIXED,
        "errors": _REPLY,
    }
    # Settings that apply unless connections.yaml gives others. Their templates find the
    # subclass's own keys under `connection`, as in "{{ connection.app_secret }}".
    preset: ClassVar[JsonObject] = {}

    body: Literal["json", "form", "array"] | None = Field(
        None, description="How a request is sent: json (default), form, or in a JSON array."
    )
    wrap: Text | None = Field(None, description="A parameter that holds the whole request.")
    auth: AuthSpec | None = Field(None, repr=False, description="How to log in.")
    headers: dict[str, AnyText] = Field({}, repr=False, description="Sent with every call.")
    params: dict[str, Any] = Field({}, repr=False, description="Added to every request.")
    query: dict[str, Any] = Field({}, repr=False, description="Added to every URL.")
    sign: SignSpec | None = Field(None, repr=False, description="How to sign every call.")
    bind: Several[Text] = Field([], description="Parameters that name the form, beside the path.")
    errors: ErrorsSpec = Field(default_factory=ErrorsSpec, description="What replies mean.")

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return with_preset(data, cls.preset, joined=("headers", "params", "query", "errors"))

    @property
    def account(self) -> str:
        """Which of the host's accounts this is. Strategies are bound to it, and share its rate."""
        return ""

    @property
    def own_settings(self) -> JsonObject:
        """The values of the keys that a named system adds."""
        return self.model_dump(mode="json", exclude=set(HttpConnection.model_fields))

    @property
    def credential_keys(self) -> str:
        """The keys that a named system requires, for an error to name."""
        own = [(k, f) for k, f in type(self).model_fields.items() if k in self.own_settings]
        return " and ".join(f"`{key}`" for key, field in own if field.is_required())

    @property
    def uses_token(self) -> bool:
        return "token" in variables_in([self.headers, self.params, self.query])

    @property
    def hook_classes(self) -> dict[KeyPath, str]:
        parts: dict[str, AuthSpec | SignSpec | None] = {"auth": self.auth, "sign": self.sign}
        return {(key, "class"): part.class_ for key, part in parts.items() if part and part.class_}

    def secret_values(self) -> Iterator[str]:
        yield from super().secret_values()
        yield from credentials_in({k: v for k, v in self.headers.items() if not is_template(v)})

    def problems(self) -> Iterator[Problem]:
        places = self.template_paths()
        for path, what in template_problems(self.preset, Names(Environment(None, {})), places):
            yield ("type",), f"Its connector's preset is wrong at {dotted(path)}. {what}"
        settings = self.model_dump(include=set(HttpConnection.model_fields), exclude_none=True)
        for path, usage in readable_usages(settings):
            for key in usage.fields_of("connection") - self.own_settings.keys():
                fix = suggest(key, self.own_settings, "Only a named connector has keys of its own.")
                yield path, f"The type {self.type} adds no key `{key}`. {fix}"
        for name, condition in self.errors.conditions.items():
            yield from condition_problems(("errors", name), condition)
        if self.sign:
            yield from constant_problems(("sign", "value"), self.sign.value)
        if self.uses_token and (not self.auth or self.auth.type == "basic"):
            yield ("auth",), "A template uses `token`, but no login gives one. Add a token login."
        if not self.auth:
            return
        yield from constant_problems(("auth", "token"), self.auth.token)
        if self.auth.token_url and not LOGIN_API.fullmatch(f"POST {self.auth.token_url}"):
            yield ("auth", "token_url"), "Write a whole URL, or a path that starts with /."
        for key, login in (("login", self.auth.login), ("refresh", self.auth.refresh)):
            if login and not LOGIN_API.fullmatch(login.api):
                yield ("auth", key, "api"), "Write a verb and a path or URL, as in POST /token."
            if login and login.sign and not self.sign:
                yield ("auth", key, "sign"), "Nothing says how to sign. Add sign to the connection."


def credentials_in(headers: dict[str, str]) -> Iterator[str]:
    for header, value in headers.items():
        if _SECRET_HEADER.search(header):
            yield value.strip()
            yield value.strip().rpartition(" ")[2]  # without a scheme such as Bearer

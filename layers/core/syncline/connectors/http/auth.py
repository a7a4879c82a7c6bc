"""The logins that an `http` connection's `auth` can describe."""

import base64
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote_plus, urlsplit

from syncline.base.errors import AccessError, ConfigError, TemplateError
from syncline.base.exactjson import Json, JsonObject, as_key, get_path
from syncline.base.redaction import register_secret
from syncline.connectors.auth import Auth, Send, Token, TokenAuth
from syncline.connectors.base import ConnectorContext
from syncline.connectors.connection_pool import Response
from syncline.connectors.http.auth_class import auth_from_class
from syncline.connectors.http.connection import LOGIN_API, AuthSpec, LoginSpec
from syncline.connectors.http.errors import ErrorRules, error_words, reply_variables
from syncline.connectors.http.signing import Signer, body_named_by
from syncline.connectors.routes import Call, Route
from syncline.connectors.transport import access_refused
from syncline.templating import as_text

_DEFAULT_SECONDS = 3600  # for a token whose lifetime is not given
_EARLY_SECONDS = 60


def auth_for(signer: Signer, errors: ErrorRules, context: ConnectorContext) -> Auth:
    """Return what logs in for a connection, and completes and signs its calls."""
    spec = signer.spec.auth
    if spec is None:
        return signer
    if spec.type == "oauth2":
        return _OAuth2(signer, errors, spec)
    if spec.type == "token":
        return _TokenLogin(signer, errors, spec)
    if spec.type == "basic":
        user, password = (as_text(signer.render("auth", v)) for v in (spec.user, spec.password))
        register_secret(password or user)  # Some APIs take their key as the user.
        return _Signed(signer, _Header(_basic(user, password)))
    settings = signer.render("auth.settings", spec.settings)
    own = auth_from_class(signer.name, str(spec.class_), settings, context)
    return _ClassLogin(signer, errors, own) if isinstance(own, TokenAuth) else _Signed(signer, own)


class _Header(Auth):
    def __init__(self, authorization: str | None = None) -> None:
        self._authorization = authorization

    def apply(self, call: Call, token: str) -> Call:
        return call.with_headers({"Authorization": self._authorization or f"Bearer {token}"})


class _Signed(Auth):
    def __init__(self, signer: Signer, inner: Auth) -> None:
        self._signer, self._inner = signer, inner

    def apply(self, call: Call, token: str) -> Call:
        return self._signer.apply(call, token, self._inner)


class _Login(TokenAuth):
    """Sends the token where the settings use it, and otherwise as a Bearer token."""

    def __init__(self, signer: Signer, errors: ErrorRules) -> None:
        self._signer, self._errors = signer, errors
        spec = signer.spec
        self._placement: Auth | None = None if spec.uses_token else _Header()
        used = spec.model_dump(mode="json", include={"auth", "headers", "params", "query", "sign"})
        self.credentials = [used, spec.own_settings, spec.variables]

    def apply(self, call: Call, token: str) -> Call:
        return self._signer.apply(call, token, self._placement)

    def is_rejected(self, response: Response) -> bool:
        kind = self._errors.kind(response)
        return kind == "expired" if kind else response.status == 401

    def _refused(self, response: Response, settings: str) -> AccessError:
        own = self._signer.spec.credential_keys
        # A 2xx that is not JSON may be the token itself.
        is_unreadable = response.ok and not response.is_json
        words = "the reply is not JSON" if is_unreadable else error_words(response)
        return access_refused(self._signer.name, "denied", words, own or settings)


class _ClassLogin(_Login):
    def __init__(self, signer: Signer, errors: ErrorRules, inner: TokenAuth) -> None:
        super().__init__(signer, errors)
        self._inner, self.sessions, self.credentials = inner, inner.sessions, inner.credentials
        if getattr(inner, "places_token", True):
            self._placement = inner

    def log_in(self, send: Send, refresh: str | None) -> Token:
        return self._inner.log_in(send, refresh)

    def is_rejected(self, response: Response) -> bool:
        kind = self._errors.kind(response)
        return kind == "expired" if kind else self._inner.is_rejected(response)


class _TokenLogin(_Login):
    def __init__(self, signer: Signer, errors: ErrorRules, spec: AuthSpec) -> None:
        super().__init__(signer, errors)
        self._spec = spec
        for login in filter(None, (spec.login, spec.refresh)):
            for fields in (login.request, login.query, login.headers):
                signer.render_fixed("auth.login", fields)

    def log_in(self, send: Send, refresh: str | None) -> Token:
        assert self._spec.login, "the settings require it"
        if refresh and self._spec.refresh:
            with suppress(AccessError):  # A refresh token can expire. A login then replaces it.
                return self._ask(send, self._spec.refresh, refresh)
        return self._ask(send, self._spec.login, refresh)

    def _ask(self, send: Send, login: LoginSpec, refresh: str | None) -> Token:
        signer = self._signer

        def prepare(call: Call) -> Call:
            variables = signer.attempt_variables() | {"refresh_token": refresh}
            request, query, headers = (
                signer.render_attempt("auth.login", fields, variables)
                for fields in (login.request, login.query, login.headers)
            )
            if call.method == "GET":
                call = replace(call, query=query | request, headers=headers)
            else:
                call = replace(call, query=query, json=request, headers=headers)
            body = login.body or body_named_by(headers) or signer.body
            return signer.apply_to_login(call, body, variables, sign=login.sign)

        response = send(_login_call(signer, login.api), prepare)
        variables = reply_variables(response) | signer.attempt_variables()

        def read(template: str | None) -> str | None:
            with suppress(TemplateError):
                return as_key(
                    signer.renderer.render(template, cookies=response.cookies, **variables)
                )
            return None

        if not (response.ok and (token := read(self._spec.token))):
            raise self._refused(response, "`auth.login` and `auth.token`")
        return _token(token, read(self._spec.expires_in), read(self._spec.refresh_token))


class _OAuth2(_Login):
    """The client credentials grant, or the refresh token grant (RFC 6749, sections 4.4 and 6)."""

    def __init__(self, signer: Signer, errors: ErrorRules, spec: AuthSpec) -> None:
        super().__init__(signer, errors)
        self._call = _login_call(signer, f"POST {spec.token_url}")
        self._id, self._secret, self._first_refresh = (
            as_text(signer.render(f"auth.{key}", getattr(spec, key) or ""))
            for key in ("client_id", "client_secret", "refresh_token")
        )
        register_secret(self._secret)
        register_secret(self._first_refresh)
        scope = signer.render("auth.scope", spec.scope)
        self._request = {"scope": " ".join(scope) if isinstance(scope, list) else scope}
        self._request |= signer.render_fixed("auth.request", spec.request)
        self._places = [spec.client_auth] if spec.client_auth else ["body", "header"]
        host = urlsplit(self._call.url(signer.spec.base_url)).netloc
        self._is_own_host = host == urlsplit(signer.spec.base_url).netloc
        if self._first_refresh:
            # A rotated refresh token cannot be replaced, so it must outlive edits of the settings.
            self.issuer, self.credentials = host, [self._id, self._first_refresh]
            self.options = [self._secret, self._request]

    def log_in(self, send: Send, refresh: str | None) -> Token:
        grant = {"grant_type": "client_credentials"}
        if self._first_refresh:
            grant = {"grant_type": "refresh_token", "refresh_token": refresh or self._first_refresh}
        refusals = []
        for place in self._places:
            response = send(self._token_request(grant | self._request, place), self._prepare)
            body = response.body
            if response.ok and (token := as_key(get_path(body, "access_token"))):
                rotated = as_key(get_path(body, "refresh_token")) if self._first_refresh else None
                return _token(token, as_key(get_path(body, "expires_in")), rotated)
            if (error := get_path(body, "error")) == "invalid_grant" and self._first_refresh:
                raise AccessError(
                    f"{self._signer.name} refused the login ({error_words(response)}): the refresh "
                    "token has expired or was revoked. Authorise the app again, and put the new "
                    "token in the secret that `auth.refresh_token` names."
                )
            if error == "invalid_scope":
                raise self._refused(response, "`auth.scope`")
            refusals.append(response)
        keys = "`auth.token_url`, `auth.client_id` and `auth.client_secret`"
        raise self._refused(refusals[0], keys)

    def _token_request(self, fields: JsonObject, place: str) -> Call:
        if place == "body":
            client = {"client_id": self._id, "client_secret": self._secret or None}
            return replace(self._call, json=fields | client)
        header = _basic(quote_plus(self._id), quote_plus(self._secret))
        return replace(self._call, json=fields, headers={"Authorization": header})

    def _prepare(self, call: Call) -> Call:
        variables = self._signer.attempt_variables()
        return self._signer.apply_to_login(call, "form", variables, common=self._is_own_host)


def _login_call(signer: Signer, api: str) -> Call:
    """Values after the ? are percent-encoded. One before it may be a whole address."""
    address, mark, query = api.partition("?")
    if not (match := LOGIN_API.fullmatch(signer.render("auth", address))):
        raise ConfigError(f"The login of {signer.name} has no path or URL. Correct it in `auth`.")
    route = Route(match[1].upper(), query).rendered(lambda gap: signer.render("auth", gap))
    return Call(route.method, match[2] + mark + route.path)


def _basic(user: str, password: str) -> str:
    encoded = base64.b64encode(f"{user}:{password}".encode()).decode()
    register_secret(encoded)
    return f"Basic {encoded}"


def _token(value: str, lifetime: Json, refresh: str | None) -> Token:
    """Never raises, since the refresh token may be the only one that still works."""
    is_given = str(lifetime).replace(".", "", 1).isdecimal() and float(lifetime) > 0
    seconds = float(lifetime) if is_given else _DEFAULT_SECONDS
    return Token(value, seconds - min(seconds / 10, _EARLY_SECONDS), refresh)

"""Loads a login or a signature that the project has written as a class in hooks/."""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from syncline.base.errors import ConfigError, SynclineError, TransientError
from syncline.base.exactjson import JsonObject
from syncline.base.redaction import redact, register_signature
from syncline.connectors.auth import Auth, Send, Token, TokenAuth
from syncline.connectors.base import ConnectorContext
from syncline.connectors.connection_pool import Response
from syncline.connectors.routes import Call
from syncline.hooks.library import HookLibrary
from syncline.hooks.tracebacks import describe

_SIGNATURE = re.compile(r"sig|auth|token|secret|digest|hash|mac|checksum", re.IGNORECASE)


def load_auth_class(hooks: HookLibrary, name: str, *, may_log_in: bool = True) -> type[Auth]:
    """Return the class, or raise `ConfigError` with what would keep it from working."""
    found = hooks.find_class(name)
    if not issubclass(found, Auth):
        fault = "must extend Auth or TokenAuth, imported from syncline.connectors."
    elif issubclass(found, TokenAuth) and not may_log_in:
        fault = "logs in, so name it under `auth`. A class under `sign` extends Auth."
    elif inspect.isabstract(found):
        fault = "needs `def log_in(self, send, refresh)`."
    elif found.__init__ is not Auth.__init__:
        fault = "defines __init__, but syncline makes the instance. Use self.settings."
    elif found.apply is Auth.apply and not issubclass(found, TokenAuth):
        fault = "needs `def apply(self, call, token)`."
    else:
        return found
    raise ConfigError(f"The class {name} {fault}")


def auth_from_class(
    connection: str, name: str, settings: JsonObject, context: ConnectorContext
) -> Auth:
    auth = load_auth_class(context.hooks, name)()
    auth.settings, auth.clock = settings, context.deadline.clock
    if isinstance(auth, TokenAuth):
        return _GuardedLogin(connection, auth)
    return _Guarded(connection, auth)


class _Guarded(Auth):
    """Keeps a mistake in the class from counting against a document, and masks what it adds."""

    def __init__(self, connection: str, inner: Auth) -> None:
        self._connection, self._inner = connection, inner

    def apply(self, call: Call, token: str) -> Call:
        with self._guard():
            signed = self._inner.apply(replace(call, headers=dict(call.headers)), token)
            if not isinstance(signed, Call):
                raise TypeError("apply must return the call")
            for value in _signatures(signed) - _signatures(call):
                register_signature(value)
        return signed

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except SynclineError:
            raise
        except Exception as error:
            while (
                frames := error.__traceback__
            ) and frames.tb_frame.f_code.co_filename == __file__:
                error.__traceback__ = frames.tb_next
            where = f"The class {type(self._inner).__name__} of {self._connection}"
            raise TransientError(redact(f"{where} failed. Fix it:\n{describe(error)}")) from None


class _GuardedLogin(_Guarded, TokenAuth):
    def __init__(self, connection: str, inner: TokenAuth) -> None:
        super().__init__(connection, inner)
        self._login, self.sessions = inner, inner.sessions
        self.credentials = getattr(inner, "credentials", [type(inner).__name__, inner.settings])
        self.places_token = type(inner).apply is not Auth.apply

    def log_in(self, send: Send, refresh: str | None) -> Token:
        with self._guard():
            token = self._login.log_in(send, refresh)
            if not isinstance(token, Token):
                raise TypeError("log_in must return a Token")
        return token

    def is_rejected(self, response: Response) -> bool:
        try:
            return self._login.is_rejected(response)
        except Exception:  # The call was sent, so an error here must not say "nothing changed".
            return super().is_rejected(response)


def _signatures(call: Call) -> set[str]:
    fields = call.json if isinstance(call.json, dict) else call.form or {}
    pairs = (*call.headers.items(), *call.query.items(), *fields.items())
    return {str(value).rpartition(" ")[2] for name, value in pairs if _SIGNATURE.search(name)}

"""Logins and signatures. A connector describes its own, and the transport applies it.

This module holds the only code that shares a token and that logs in again after a rejection.
"""

import base64
import hashlib
import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from queue import LifoQueue
from typing import TYPE_CHECKING, Protocol, TypeAlias

from syncline.base import exactjson
from syncline.base.clock import Clock
from syncline.base.errors import AccessError, LimitExceededError, RejectedError, TransientError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.redaction import redact, register_secret
from syncline.config.connections import ApiConnection
from syncline.connectors.base import ConnectorContext
from syncline.connectors.connection_pool import Response
from syncline.connectors.routes import Call

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

Prepare: TypeAlias = Callable[[Call], Call]


class Send(Protocol):
    def __call__(self, call: Call, prepare: Prepare | None = None) -> Response:
        """Make a paced and retried call without credentials. `prepare` runs before each attempt."""


# If an invocation dies while it logs in, the others wait this long.
_LOCK_SECONDS = 20
_FIRST_POLL, _LONGEST_POLL = 0.1, 2.0
# Other invocations can end a token before this call uses it, so one new token may not be enough.
_MOST_TOKENS = 10
_KEPT_AFTER_EXPIRY = 86400
_REFRESH_TIME_SHARE = 1 / 3


@dataclass(frozen=True)
class Token:
    """The result of a login."""

    value: str = field(repr=False)
    seconds: float  # how long to use it; a little less than the system allows
    # A secret that the next login needs, such as a refresh token. It is stored without expiry.
    refresh: str | None = field(default=None, repr=False)


class Auth:
    """Adds credentials or a signature to a call. This base class adds nothing."""

    # Set on a class that an `http` connection names under `auth` or `sign`.
    settings: JsonObject
    clock: Clock

    def apply(self, call: Call, token: str) -> Call:
        """Return the call as it is to be sent. Runs just before each attempt.

        `token` is the current token of a `TokenAuth`, and otherwise empty.
        """
        return call


class TokenAuth(Auth, ABC):
    """Logs in for a token, which all threads and invocations then share."""

    # Everything that the login depends on, with the secret. The stored token is encrypted with it.
    credentials: Json
    # What the token also depends on, but its `refresh` does not. After a change, only that is kept.
    options: Json = None
    # The server that gives the token, if it is also good for another `base_url`.
    issuer: str | None = None
    # For a system that runs the calls of one token one after another: how many tokens to use.
    sessions: int | None = None

    @abstractmethod
    def log_in(self, send: Send, refresh: str | None) -> Token:
        """Get a new token, or raise `TransientError` with the settings to check.

        `refresh` is that of the last token.
        """

    def is_rejected(self, response: Response) -> bool:
        """Whether the system refused the token and did nothing, so the call can be repeated."""
        return response.status == 401


class TokenPool:
    """The tokens of one connection in one invocation."""

    def __init__(
        self, name: str, spec: ApiConnection, auth: TokenAuth, context: ConnectorContext
    ) -> None:
        self._name, self._auth = name, auth
        count = auth.sessions or 1
        self._tokens = [_SharedToken(spec, number, auth, context) for number in range(count)]
        # Last in, first out: calls that are made one at a time need only one login.
        self._idle: LifoQueue[_SharedToken] = LifoQueue()
        for token in self._tokens:
            self._idle.put(token)

    def call(
        self, attempt: Callable[[str], Response], send_login: Send, *, writes: bool
    ) -> Response:
        """Run `attempt` with a token, and again with a newer one if that is rejected."""
        with self._borrow() as shared:
            token = shared.get(send_login)
            for tries in range(_MOST_TOKENS):
                response = attempt(token)
                # After a server error a write may have taken effect, whatever the body says.
                if (writes and response.status >= 500) or not self._auth.is_rejected(response):
                    shared.mark_accepted(token)
                    return response
                if tries and shared.never_worked(token):
                    break
                token = shared.get(send_login, rejected=token)
        raise AccessError(
            f"{self._name} refused the login: it rejects even a new token ({response.excerpt}). "
            "Check that the connection's account may use the API."
        )

    @contextmanager
    def _borrow(self) -> Iterator["_SharedToken"]:
        if not self._auth.sessions:
            yield self._tokens[0]
            return
        token = self._idle.get()
        try:
            yield token
        finally:
            self._idle.put(token)


class _SharedToken:
    """One token, kept encrypted in the store.

    The stored entry has `token`, `expires` and `refresh` after a login, `locked_until` during
    one, and `failure` after one that was refused.
    """

    def __init__(
        self, spec: ApiConnection, number: int, auth: TokenAuth, context: ConnectorContext
    ) -> None:
        self._type, self._timeout = spec.type, spec.timeout
        self._identity = [auth.issuer or spec.base_url.rstrip("/"), auth.credentials]
        self._options = auth.options and exactjson.digest(auth.options)
        self._number, self._auth = number, auth
        self._store, self._deadline = context.shared, context.deadline
        self._lock = threading.Lock()
        self._entry: JsonObject = {}
        self._untested: str | None = None
        self._failure: TransientError | None = None

    def get(self, send: Send, rejected: str | None = None) -> str:
        """Return a token other than `rejected`: one that is already known, or else a new one."""
        earlier_failure = self._failure
        with self._lock:
            if not self._is_usable(self._entry, rejected):
                # Threads that waited for a login that failed do not repeat it.
                if self._failure and self._failure is not earlier_failure:
                    raise self._failure
                try:
                    self._entry = self._load_or_log_in(send, rejected)
                except TransientError as failure:
                    self._failure = failure
                    raise
            return str(self._entry["token"])

    def mark_accepted(self, token: str) -> None:
        if token == self._untested:
            self._untested = None

    def never_worked(self, token: str) -> bool:
        """Whether this token is from our own login, was never accepted, and is still the newest."""
        if token != self._untested:
            return False
        entry, _ = self._load()
        return entry.get("token") == token and "locked_until" not in entry

    def _is_usable(self, entry: JsonObject, rejected: str | None) -> bool:
        is_ours = (
            entry.get("token") not in (None, rejected) and entry.get("options") == self._options
        )
        return is_ours and entry["expires"] > self._now()

    def _load_or_log_in(self, send: Send, rejected: str | None) -> JsonObject:
        """Log in under a lock in the store, or wait for the invocation that holds that lock."""
        pause, has_waited = _FIRST_POLL, False
        while True:
            entry, etag = self._load()
            if self._is_usable(entry, rejected):
                return entry
            if entry.get("locked_until", 0) > self._now():
                self._deadline.sleep(pause)
                pause = min(pause * 2, _LONGEST_POLL)
            elif has_waited and "failure" in entry:
                raise TransientError(entry["failure"])
            else:
                kept = {"refresh": entry.get("refresh")}
                if kept["refresh"] or self._auth.issuer:
                    # A refresh that is cut short may spend its token without giving the next.
                    self._deadline.check(self._timeout * _REFRESH_TIME_SHARE)
                if lock := self._take_lock(kept, etag):
                    if etag is None:
                        self._delete_plain_tokens()
                    return self._log_in(send, kept, lock)
            has_waited = True

    def _take_lock(self, kept: JsonObject, etag: str | None) -> str | None:
        return self._save(kept | {"locked_until": int(self._now()) + _LOCK_SECONDS}, etag)

    def _log_in(self, send: Send, kept: JsonObject, lock: str) -> JsonObject:
        started, extending = self._now(), threading.Lock()

        def extend_lock() -> None:
            nonlocal lock
            with extending:
                if self._now() - started >= _LOCK_SECONDS / 4:
                    lock = self._take_lock(kept, lock) or lock

        def send_under_lock(call: Call, prepare: Prepare | None = None) -> Response:
            extend_lock()
            return send(call, prepare)

        try:
            # If a slow login lost its lock, another would spend the same refresh token again.
            with _repeating(extend_lock, _LOCK_SECONDS / 4):
                token = self._auth.log_in(send_under_lock, kept["refresh"])
        except (TransientError, RejectedError, LimitExceededError) as error:
            message = redact(str(error))
            self._save(kept | {"failure": message}, lock)
            # A refused login must not count as a refusal of the document that was to be sent.
            raise (
                error if isinstance(error, TransientError) else TransientError(message)
            ) from None
        except Exception:
            self._save(kept, lock)
            raise
        entry = _masked(
            {
                "token": token.value,
                "expires": math.floor(started + token.seconds),
                "refresh": token.refresh or kept["refresh"],
                "options": self._options,
            }
        )
        self._untested = token.value
        etag: str | None = lock
        while not self._save(entry, etag):  # The login took so long that the lock has ended.
            _, etag = self._load()
        return entry

    def _load(self) -> tuple[JsonObject, str | None]:
        from cryptography.fernet import InvalidToken

        text, etag = self._store.load_login(self._key)
        try:
            return _masked(exactjson.loads(self._cipher.decrypt(text or "").decode())), etag
        except InvalidToken:  # There is no entry, or it is damaged. A new login replaces it.
            return {}, etag

    def _save(self, entry: JsonObject, etag: str | None) -> str | None:
        text = self._cipher.encrypt(exactjson.dumps(entry)).decode()
        expires = entry.get("expires", self._now()) + _KEPT_AFTER_EXPIRY
        return self._store.save_login(self._key, text, None if entry["refresh"] else expires, etag)

    def _delete_plain_tokens(self) -> None:
        """Stored format 1 kept tokens unencrypted, under these keys."""
        key = f"{self._type}:{exactjson.digest(self._identity)}"
        numbered = [f"{key}:{number}" for number in range(self._auth.sessions or 0)]
        self._store.delete_plain_tokens(numbered or [key])

    @cached_property
    def _key(self) -> str:
        return f"{self._type}:{self._derived[32:].hex()}:{self._number}"

    @cached_property
    def _cipher(self) -> "Fernet":
        from cryptography.fernet import Fernet  # Connections without a login do not load it.

        return Fernet(base64.urlsafe_b64encode(self._derived[:32]))

    @property
    def _derived(self) -> bytes:
        return _derive(exactjson.digest(self._identity))

    def _now(self) -> float:
        return self._deadline.clock.now()


@contextmanager
def _repeating(action: Callable[[], None], seconds: float) -> Iterator[None]:
    """Run `action` in the background at this interval, until the block ends."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            with suppress(Exception):  # The next turn tries again.
                action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


@cache
def _derive(identity: str) -> bytes:
    """32 bytes of key and 12 of name. scrypt makes it slow to guess a weak secret from them."""
    return hashlib.scrypt(identity.encode(), salt=b"syncline token", n=2**12, r=8, p=1, dklen=44)


def _masked(entry: JsonObject) -> JsonObject:
    for key in ("token", "refresh"):
        register_secret(entry.get(key) or "")
    return entry

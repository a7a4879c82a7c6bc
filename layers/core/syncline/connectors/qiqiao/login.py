"""The two-step login, made as seldom as possible: Qiqiao allows few."""

import re
import secrets
import threading

from syncline.base import exactjson
from syncline.base.errors import TransientError
from syncline.base.exactjson import JsonObject
from syncline.base.redaction import register_secret
from syncline.config.connections import QiqiaoConnection
from syncline.connectors.base import ConnectorContext
from syncline.connectors.qiqiao import envelope
from syncline.connectors.transport import Call, Transport

_KEPT_SECONDS = 7 * 3600  # a token lasts eight hours
_CREDENTIAL = re.compile(r"[\w.+/=:~-]+", re.ASCII)


class Login:
    """One token for all threads and invocations."""

    def __init__(
        self, transport: Transport, spec: QiqiaoConnection, link: ConnectorContext
    ) -> None:
        register_secret(spec.secret)
        self._transport = transport
        self._link = link
        self._credentials = {"corpId": spec.corp_id, "secret": spec.secret, "account": spec.account}
        self._key = "qiqiao:" + exactjson.digest([transport.base_url, self._credentials])
        self._lock = threading.Lock()
        self._token: str | None = None
        self._unproved: str | None = None
        self._failure: TransientError | None = None

    def token(self, rejected: str | None = None) -> str:
        """Any token but the rejected one: another thread's, another invocation's, or a new one."""
        earlier_failure = self._failure
        with self._lock:
            if self._token is None or self._token == rejected:
                # Threads that queued behind a failed login share its answer.
                if self._failure and self._failure is not earlier_failure:
                    raise self._failure
                try:
                    self._token = self._replace(rejected)
                except TransientError as failure:
                    self._failure = failure
                    raise
            return self._token

    def accepted(self, token: str) -> None:
        if token == self._unproved:
            self._unproved = None

    def is_futile(self, rejected: str) -> bool:
        """Whether this token came fresh from a login, never worked, and nobody has a newer one."""
        return rejected == self._unproved == self._link.shared.token(self._key)

    def _replace(self, rejected: str | None) -> str:
        shared = self._link.shared.token(self._key)
        if shared and shared != rejected:
            register_secret(shared)
            return shared
        now = self._link.deadline.clock.now()
        salt = {"timestamp": int(now * 1000), "random": secrets.randbelow(100) + 1}
        query = salt | self._credentials
        access_key = self._step("access_key", query)
        self._unproved = token = self._step("qiqiao_token", query | {"accessKey": access_key})
        self._link.shared.save_token(self._key, token, now + _KEPT_SECONDS)
        return token

    def _step(self, name: str, query: JsonObject) -> str:
        call = Call("GET", f"/securities/{name}", query)
        response = self._transport.read(call, envelope.trouble_in)
        if isinstance(response.body, dict):
            succeeded = envelope.code_of(response.body) == envelope.OK
            value = response.body.get("data") if succeeded else None
        else:  # some installs answer with the bare value
            value = response.content.decode("utf-8-sig", "replace").strip().strip('"')
        if not (response.ok and isinstance(value, str) and _CREDENTIAL.fullmatch(value)):
            raise TransientError(
                f"{self._transport.name} refused the login at {name} (HTTP {response.status}: "
                f"{response.words}). Check the connection's base_url, corp_id, account and secret."
            )
        register_secret(value)
        return value

"""Qiqiao's login: credentials give an access key, and the access key gives a token."""

import re
import secrets

from syncline.base.clock import Clock
from syncline.base.errors import AccessError
from syncline.base.exactjson import JsonObject
from syncline.base.redaction import register_secret
from syncline.connectors.auth import Send, Token, TokenAuth
from syncline.connectors.qiqiao import envelope
from syncline.connectors.qiqiao.config import QiqiaoConnection
from syncline.connectors.transport import Call, Response

_TOKEN_SECONDS = 7 * 3600  # a token lasts eight hours
_CREDENTIAL = re.compile(r"[\w.+/=:~-]+", re.ASCII)


class QiqiaoAuth(TokenAuth):
    def __init__(self, name: str, spec: QiqiaoConnection, clock: Clock) -> None:
        self._name, self._clock = name, clock
        self.credentials = {"corpId": spec.corp_id, "secret": spec.secret, "account": spec.account}

    def log_in(self, send: Send, refresh: str | None) -> Token:
        salt = {"timestamp": int(self._clock.now() * 1000), "random": secrets.randbelow(100) + 1}
        query = salt | self.credentials
        access_key = self._step(send, "access_key", query)
        token = self._step(send, "qiqiao_token", query | {"accessKey": access_key})
        return Token(token, _TOKEN_SECONDS)

    def apply(self, call: Call, token: str) -> Call:
        return call.with_headers({"X-Auth0-Token": token})

    def is_rejected(self, response: Response) -> bool:
        return response.status == 401 or envelope.code_of(response.body) == envelope.TOKEN_REJECTED

    def _step(self, send: Send, name: str, query: JsonObject) -> str:
        response = send(Call("GET", f"/securities/{name}", query))
        if isinstance(response.body, dict):
            succeeded = envelope.code_of(response.body) == envelope.OK
            value = response.body.get("data") if succeeded else None
        else:  # some installs answer with the bare value
            value = response.content.decode("utf-8-sig", "replace").strip().strip('"')
        if not (response.ok and isinstance(value, str) and _CREDENTIAL.fullmatch(value)):
            raise AccessError(
                f"{self._name} refused the login at {name} (HTTP {response.status}: "
                f"{response.excerpt}). Check its base_url, corp_id, account and secret."
            )
        register_secret(value)
        return value

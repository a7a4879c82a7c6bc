"""Signed calls to one Wangdiantong account."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import replace

from syncline.base import exactjson
from syncline.base.clock import Clock
from syncline.base.errors import AccessError, RejectedError, TransientError, UnknownOutcomeError
from syncline.base.exactjson import Json, JsonObject, get_path
from syncline.base.redaction import redact, register_signature
from syncline.connectors.auth import Auth
from syncline.connectors.base import ConnectorContext, Reply
from syncline.connectors.transport import Call, Response, RetryReason, Transport, access_refused
from syncline.connectors.wangdiantong import qimen
from syncline.connectors.wangdiantong.config import WangdiantongConnection
from syncline.connectors.wangdiantong.endpoints import method_of, name_of, only_reads

# The vendor publishes no codes for these. A public client treats the three as bad credentials.
_DENIED_CODES = ("2030", "2060", "2100")
_BAD_SIGNATURE = re.compile(r"签名|时间戳|\bsign\b", re.IGNORECASE | re.ASCII)


def signature(fields: Mapping[str, str], secret: str, lengths: str = "characters") -> str:
    def size(text: str) -> int:
        return len(text.encode() if lengths == "bytes" else text)

    parts = (f"{size(k):02}-{k}:{size(v):04}-{v}" for k, v in sorted(fields.items()) if k != "sign")
    return hashlib.md5((";".join(parts) + secret).encode(), usedforsecurity=False).hexdigest()


class WangdiantongAuth(Auth):
    """Signs the form again for each attempt, since a signature lasts five minutes."""

    def __init__(self, spec: WangdiantongConnection, clock: Clock) -> None:
        self._spec, self._clock = spec, clock

    def apply(self, call: Call, token: str) -> Call:
        spec, now = self._spec, str(int(self._clock.now()))
        fields = {**(call.form or {}), "sid": spec.sid, "appkey": spec.app_key, "timestamp": now}
        sign = signature(fields, spec.app_secret, spec.sign_lengths)
        register_signature(sign)
        return replace(call, form=fields | {"sign": sign})


class Client:
    def __init__(self, name: str, spec: WangdiantongConnection, context: ConnectorContext) -> None:
        self.name = name
        self.account = spec.sid
        self.clock = context.deadline.clock
        self.gateway = spec.qimen.url if spec.qimen else None
        auth: Auth = WangdiantongAuth(spec, self.clock)
        self._keys = "`sid`, `app_key` and `app_secret`"
        if spec.qimen:
            auth, self._keys = qimen.QimenAuth(spec.qimen, spec.sid, self.clock), qimen.KEYS
        self.transport = Transport(
            name, spec, context, auth=auth, classify=self._classify, account=spec.sid
        )
        self._spec = spec
        self._prefix = "" if self.transport.base_url.endswith("/openapi2") else "/openapi2"

    def read(self, endpoint: str, params: JsonObject) -> Reply:
        response = self.transport.read(self._call(endpoint, params))
        self.transport.check_access(response)
        body = self._unwrapped(response.body)
        code, message = get_path(body, "code"), get_path(body, "message")
        if response.ok and str(code) == "0":
            return Reply(body)
        if self.gateway and qimen.is_unavailable(code):
            raise TransientError(
                f"Qimen could not pass {endpoint} on to {self.name}: {redact(message)} (code "
                f"{code}). A later run tries again; if this lasts, check {self._keys}."
            )
        if response.ok and code is not None:
            cause = (
                f"{message} (code {code}). Check the request; if every call fails, "
                f"check the app's right to this endpoint, and {self._keys}"
            )
        else:
            address = "qimen.url" if self.gateway else "base_url"
            cause = f"HTTP {response.status}: {response.excerpt}. Check `{address}` and `api`"
        error = RejectedError(redact(f"{self.name} refused {endpoint}: {cause}."))
        return Reply({} if body is None else body, error)

    def invoke(self, api: str, params: Json) -> Json:
        endpoint, params = name_of(api), {} if params is None else params
        if not isinstance(params, dict):
            raise RejectedError(f"The parameters of {endpoint} must be a dict.")
        if only_reads(endpoint):
            reply = self.read(endpoint, params)
            if reply.error and not reply.body:
                raise reply.error
            return reply.body
        outcome = self.transport.write(self._call(endpoint, params))
        body = self._unwrapped(self.transport.reply_to_write(outcome))
        if self.gateway and qimen.is_unavailable(get_path(body, "code")):
            raise UnknownOutcomeError(
                f"A call to {self.name} may have taken effect: {redact(body['message'])}"
            )
        return body

    def _unwrapped(self, body: Json) -> Json:
        return qimen.unwrapped(body) if self.gateway else body

    def _call(self, endpoint: str, params: JsonObject) -> Call:
        form = {key: _text(value) for key, value in params.items() if value is not None}
        if self.gateway:
            return Call("POST", self.gateway, form=form | {"method": method_of(endpoint)})
        return Call("POST", f"{self._prefix}/{endpoint}.php", form=form)

    def _classify(self, response: Response) -> RetryReason | AccessError | None:
        body = self._unwrapped(response.body)
        code, message = (str(get_path(body, key)) for key in ("code", "message"))
        if self.gateway and (found := qimen.classify(self.name, code, message)):
            return found
        if code in map(str, self._spec.throttle_codes):
            return RetryReason.THROTTLED
        if code not in ("0", "None") and (code in _DENIED_CODES or _BAD_SIGNATURE.search(message)):
            kind = "denied" if code in _DENIED_CODES else "signature"
            return access_refused(self.name, kind, f"{message}, code {code}", self._keys)
        return RetryReason.BUSY if response.ok and not response.is_json else None


def _text(value: Json) -> str:
    if isinstance(value, str):
        return value
    # In ASCII, characters and bytes count the same, so either signing rule accepts it.
    plain = int(value) if isinstance(value, bool) else value
    return exactjson.dumps(plain, ascii_only=True).decode()

"""Signed calls to one Wangdiantong account."""

import hashlib
from collections import UserDict
from collections.abc import Callable, ItemsView, Mapping

from syncline.base import exactjson
from syncline.base.errors import RejectedError
from syncline.base.exactjson import Json, JsonObject, get_path
from syncline.base.redaction import redact, register_secret
from syncline.config.connections import WangdiantongConnection
from syncline.connectors.base import ConnectorContext, Reply
from syncline.connectors.transport import Call, Response, RetryReason, Transport
from syncline.connectors.wangdiantong.endpoints import name_of, only_reads


def signature(fields: Mapping[str, str], secret: str, lengths: str = "characters") -> str:
    def size(text: str) -> int:
        return len(text.encode() if lengths == "bytes" else text)

    parts = (f"{size(k):02}-{k}:{size(v):04}-{v}" for k, v in sorted(fields.items()) if k != "sign")
    return hashlib.md5((";".join(parts) + secret).encode(), usedforsecurity=False).hexdigest()


class _SignedForm(UserDict[str, str]):
    """A form that is signed each time it is encoded, since a signature lasts five minutes."""

    sign: Callable[[dict[str, str]], dict[str, str]]

    def items(self) -> ItemsView[str, str]:
        return self.sign(self.data).items()


class Client:
    def __init__(self, name: str, spec: WangdiantongConnection, link: ConnectorContext) -> None:
        register_secret(spec.app_secret)
        self.name = name
        self.account = spec.sid
        self.transport = Transport(name, spec, link, account=spec.sid)
        self._spec = spec
        self._clock = link.deadline.clock
        self._prefix = "" if self.transport.base_url.endswith("/openapi2") else "/openapi2"

    def read(self, endpoint: str, params: JsonObject) -> Reply:
        response = self.transport.read(self._call(endpoint, params), self._trouble)
        self.transport.check_access(response)
        body, code = response.body, get_path(response.body, "code")
        if response.ok and str(code) == "0":
            return Reply(body)
        if response.ok and code is not None:
            cause = (
                f"{get_path(body, 'message')} (code {code}). Check the request; "
                "if every call fails, "
                "check `sid`, `app_key`, `app_secret` and the app's right to this endpoint"
            )
        else:
            cause = f"HTTP {response.status}: {response.words}. Check `base_url` and `api`"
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
        if self._is_throttle(outcome.response):
            raise self.transport.slow_down(str(get_path(outcome.response, "message")))
        return self.transport.reply_to_write(outcome)

    def _call(self, endpoint: str, params: JsonObject) -> Call:
        form = _SignedForm({key: _text(v) for key, v in params.items() if v is not None})
        form.sign = self._signed
        return Call("POST", f"{self._prefix}/{endpoint}.php", form=form)

    def _signed(self, params: dict[str, str]) -> dict[str, str]:
        spec, now = self._spec, str(int(self._clock.now()))
        fields = params | {"sid": spec.sid, "appkey": spec.app_key, "timestamp": now}
        return fields | {"sign": signature(fields, spec.app_secret, spec.sign_lengths)}

    def _trouble(self, response: Response) -> RetryReason | None:
        if self._is_throttle(response.body):
            return RetryReason.THROTTLED
        return RetryReason.BUSY if response.ok and not response.is_json else None

    def _is_throttle(self, body: Json) -> bool:
        return str(get_path(body, "code")) in map(str, self._spec.throttle_codes)


def _text(value: Json) -> str:
    if isinstance(value, str):
        return value
    # In ASCII, characters and bytes count the same, so either signing rule accepts it.
    plain = int(value) if isinstance(value, bool) else value
    return exactjson.dumps(plain, ascii_only=True).decode()

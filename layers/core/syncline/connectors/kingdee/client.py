"""Calls to one Kingdee account, over a small pool of sessions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from queue import LifoQueue
from typing import TypeVar

from syncline.base import exactjson
from syncline.base.errors import LimitExceededError, RejectedError, TransientError
from syncline.base.exactjson import Json, JsonObject, as_key, get_path
from syncline.base.redaction import redact, register_secret
from syncline.config.connections import KingdeeConnection
from syncline.connectors.base import ConnectorContext
from syncline.connectors.kingdee.replies import MsgCode, ReadFailed, code_in, failure_in, judged
from syncline.connectors.transport import Call, Response, RetryReason, Transport
from syncline.domain.sending import Outcome

# Kingdee runs the calls of one session one after another.
_SESSIONS = 5
_SESSION_HEADER = "kdservice-sessionid"
# It ends a session after 20 idle minutes.
_SESSION_SECONDS = 15 * 60
_NO_ACCESS = (MsgCode.SESSION_LOST, MsgCode.LICENCE, MsgCode.ADMINISTRATOR)

Answer = TypeVar("Answer", Response, Outcome)


@dataclass
class _Session:
    key: str  # under which other invocations find it
    id: str | None = None


class Client:
    def __init__(self, name: str, spec: KingdeeConnection, link: ConnectorContext) -> None:
        register_secret(spec.app_secret)
        self.name = name
        self.account = spec.account_id
        self.transport = Transport(name, spec, link, account=spec.account_id)
        self._link = link
        self._login = [spec.account_id, spec.user, spec.app_id, spec.app_secret, spec.lcid]
        user = exactjson.digest([self.transport.base_url, self._login])
        # Last in, first out: calls made one at a time need only one login.
        self._idle: LifoQueue[_Session] = LifoQueue()
        for slot in range(_SESSIONS):
            self._idle.put(_Session(f"kingdee:{user}:{slot}"))

    def read(self, operation: str, arguments: JsonObject) -> Json:
        """The reply, also a refusal. Raises `ReadFailed` where it is not Kingdee's JSON."""
        response = self._in_session(operation, arguments, self._read)
        if not (response.ok and response.is_json):
            advice = "See Kingdee's own log" if response.ok else "Check the connection's `base_url`"
            raise ReadFailed(
                f"{self.name} answered {operation} with HTTP {response.status}: "
                f"{response.words}. {advice}."
            )
        return response.body

    def write(self, operation: str, arguments: JsonObject) -> Outcome:
        outcome = self._in_session(operation, arguments, self.transport.write)
        if not outcome.ok:
            return outcome
        failure = failure_in(outcome.response)
        if failure and failure.code == MsgCode.CALL_LIMIT:
            raise self.transport.slow_down(failure.words)
        return replace(judged(outcome.response), status=outcome.status)

    def _in_session(
        self, operation: str, arguments: JsonObject, send: Callable[[Call], Answer]
    ) -> Answer:
        call = Call("POST", _path("DynamicFormService", operation), json=arguments)
        session = self._idle.get()
        try:
            session.id = session.id or self._link.shared.token(session.key)
            for _ in range(2):
                session.id = session.id or self._log_in(session.key)
                register_secret(session.id)
                answer = send(replace(call, headers={_SESSION_HEADER: session.id}))
                body = answer.body if isinstance(answer, Response) else answer.response
                failure = failure_in(body)
                if not failure or failure.code != MsgCode.SESSION_LOST:
                    break
                session.id = None
        finally:
            self._idle.put(session)
        if failure and failure.code in _NO_ACCESS:
            raise self._no_access(failure.words)
        return answer

    def _read(self, call: Call) -> Response:
        response = self.transport.read(call, _trouble)
        self.transport.check_access(response)
        return response

    def _log_in(self, key: str) -> str:
        path = _path("AuthService", "LoginByAppSecret")
        try:
            response = self._read(Call("POST", path, json={"parameters": self._login}))
        except (RejectedError, LimitExceededError) as error:
            raise TransientError(str(error)) from None
        body = response.body
        session = as_key(get_path(body, "KDSVCSessionId")) or response.cookies.get(_SESSION_HEADER)
        register_secret(session or "")
        if str(get_path(body, "LoginResultType")) != "1" or not session:
            words = get_path(body, "Message") or f"HTTP {response.status}: {response.words}"
            raise self._no_access(str(words))
        expires = self._link.deadline.clock.now() + _SESSION_SECONDS
        self._link.shared.save_token(key, session, expires)
        return session

    def _no_access(self, words: str) -> TransientError:
        return TransientError(
            f"{self.name} refused the login: {redact(words)}. Check the connection's `base_url` "
            "(it usually ends with /K3Cloud), `account_id`, `user`, `app_id` and `app_secret`."
        )


def _path(service: str, operation: str) -> str:
    return f"/Kingdee.BOS.WebApi.ServicesStub.{service}.{operation}.common.kdsvc"


def _trouble(response: Response) -> RetryReason | None:
    code = code_in(response.body)
    if code == MsgCode.CALL_LIMIT:
        return RetryReason.THROTTLED
    crashed = response.ok and not response.is_json
    return RetryReason.BUSY if crashed or code in (MsgCode.DATABASE, MsgCode.LOCKED) else None

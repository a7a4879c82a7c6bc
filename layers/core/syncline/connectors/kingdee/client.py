"""Calls to one Kingdee account."""

from dataclasses import replace

from syncline.base.exactjson import Json, JsonObject
from syncline.connectors.base import ConnectorContext
from syncline.connectors.kingdee.auth import KingdeeAuth, login_refused, service_path
from syncline.connectors.kingdee.config import KingdeeConnection
from syncline.connectors.kingdee.replies import MsgCode, ReadFailed, code_in, failure_in, judged
from syncline.connectors.transport import Call, Response, RetryReason, Transport
from syncline.domain.sending import BeforeSend, Outcome


class Client:
    def __init__(self, name: str, spec: KingdeeConnection, context: ConnectorContext) -> None:
        self.name = name
        self.account = spec.account_id
        auth = KingdeeAuth(name, spec, context.deadline.clock)
        self.transport = Transport(
            name, spec, context, auth=auth, classify=_retry_reason, account=spec.account_id
        )

    def read(self, operation: str, arguments: JsonObject) -> Json:
        """The reply, also a refusal. Raises `ReadFailed` where it is not Kingdee's JSON."""
        response = self.transport.read(_call(operation, arguments))
        self.transport.check_access(response)
        self._check_licence(response.body)
        if not (response.ok and response.is_json):
            advice = "See Kingdee's own log" if response.ok else "Check the connection's `base_url`"
            raise ReadFailed(
                f"{self.name} answered {operation} with HTTP {response.status}: "
                f"{response.excerpt}. {advice}."
            )
        return response.body

    def write(
        self, operation: str, arguments: JsonObject, before_send: BeforeSend = None
    ) -> Outcome:
        outcome = self.transport.write(_call(operation, arguments), before_send)
        if not outcome.ok:
            return outcome
        self._check_licence(outcome.response)
        return replace(judged(outcome.response), status=outcome.status)

    def _check_licence(self, body: Json) -> None:
        failure = failure_in(body)
        if failure and code_in(body) in (MsgCode.LICENCE, MsgCode.ADMINISTRATOR):
            raise login_refused(self.name, failure.words)


def _call(operation: str, arguments: JsonObject) -> Call:
    return Call("POST", service_path("DynamicFormService", operation), json=arguments)


def _retry_reason(response: Response) -> RetryReason | None:
    code = code_in(response.body)
    if code == MsgCode.CALL_LIMIT:
        return RetryReason.THROTTLED
    crashed = response.ok and not response.is_json
    return RetryReason.BUSY if crashed or code in (MsgCode.DATABASE, MsgCode.LOCKED) else None

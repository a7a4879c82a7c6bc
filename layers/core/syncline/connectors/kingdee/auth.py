"""Kingdee's login, which opens a session."""

from syncline.base.errors import AccessError
from syncline.base.exactjson import as_key, get_path
from syncline.base.redaction import redact, register_secret
from syncline.connectors.auth import Send, Token, TokenAuth
from syncline.connectors.kingdee.config import KingdeeConnection
from syncline.connectors.kingdee.replies import MsgCode, code_in
from syncline.connectors.transport import Call, Response

_SESSION_HEADER = "kdservice-sessionid"
_SESSION_SECONDS = 15 * 60  # Kingdee ends a session after 20 idle minutes.
# -5 means that a form waits for the user. The manual lets an API client take it as a success.
_LOGGED_IN = ("1", "-5")


class KingdeeAuth(TokenAuth):
    sessions = 5

    def __init__(self, name: str, spec: KingdeeConnection) -> None:
        self._name = name
        self.credentials = [spec.account_id, spec.user, spec.app_id, spec.app_secret, spec.lcid]

    def log_in(self, send: Send, refresh: str | None) -> Token:
        path = service_path("AuthService", "LoginByAppSecret")
        response = send(Call("POST", path, json={"parameters": self.credentials}))
        body = response.body
        session = as_key(get_path(body, "KDSVCSessionId")) or response.cookies.get(_SESSION_HEADER)
        register_secret(session or "")
        if str(get_path(body, "LoginResultType")) not in _LOGGED_IN or not session:
            words = get_path(body, "Message") or f"HTTP {response.status}: {response.excerpt}"
            raise login_refused(self._name, str(words))
        return Token(session, _SESSION_SECONDS)

    def apply(self, call: Call, token: str) -> Call:
        return call.with_headers({_SESSION_HEADER: token})

    def is_rejected(self, response: Response) -> bool:
        return code_in(response.body) == MsgCode.SESSION_LOST


def service_path(service: str, operation: str) -> str:
    return f"/Kingdee.BOS.WebApi.ServicesStub.{service}.{operation}.common.kdsvc"


def login_refused(name: str, words: str) -> AccessError:
    return AccessError(
        f"{name} refused the login: {redact(words)}. Check the connection's `base_url` "
        "(it usually ends with /K3Cloud), `account_id`, `user`, `app_id` and `app_secret`."
    )

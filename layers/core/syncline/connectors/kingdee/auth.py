"""Kingdee's login, which opens a session."""

import hashlib
from dataclasses import replace

from syncline.base.clock import Clock
from syncline.base.errors import AccessError
from syncline.base.exactjson import as_key, get_path
from syncline.base.redaction import redact, register_secret, register_signature
from syncline.connectors.auth import Send, Token, TokenAuth
from syncline.connectors.kingdee.config import KingdeeConnection
from syncline.connectors.kingdee.replies import MsgCode, code_in, failure_in, judged
from syncline.connectors.transport import Call, Response

_SESSION_HEADER = "kdservice-sessionid"
_SESSION_SECONDS = 15 * 60  # Kingdee ends a session after 20 idle minutes.
# -5 means that a form waits for the user. The manual lets an API client take it as a success.
_LOGGED_IN = ("1", "-5")
_ADVICE = {
    "app_secret": "If the site takes only signed logins, set `login: sign`.",
    "sign": (
        "If the signature is refused, also check the server's clock; a site older than patch "
        "PT-146911 needs `login: sign_sha1`."
    ),
    "sign_sha1": (
        "If the signature is refused, also check the server's clock; a site with patch "
        "PT-146911 or later needs `login: sign`."
    ),
}


class KingdeeAuth(TokenAuth):
    sessions = 5

    def __init__(self, name: str, spec: KingdeeConnection, clock: Clock) -> None:
        self._name, self._spec, self._clock = name, spec, clock
        self._login = [spec.account_id, spec.user, spec.app_id, spec.app_secret, spec.lcid]
        # A session is in one organisation, so connections to different ones share none.
        self.credentials = [*self._login, *filter(None, [spec.organisation])]

    def log_in(self, send: Send, refresh: str | None) -> Token:
        if self._spec.login == "app_secret":
            path = service_path("AuthService", "LoginByAppSecret")
            response = send(Call("POST", path, json={"parameters": self._login}))
        else:
            response = send(Call("POST", service_path("AuthService", "LoginBySign")), self._signed)
        body = response.body
        session = as_key(get_path(body, "KDSVCSessionId")) or response.cookies.get(_SESSION_HEADER)
        register_secret(session or "")
        if str(get_path(body, "LoginResultType")) not in _LOGGED_IN or not session:
            words = str(get_path(body, "Message") or _status(response))
            raise login_refused(self._name, words, _ADVICE[self._spec.login])
        if self._spec.organisation:
            self._switch_organisation(send, session)
        return Token(session, _SESSION_SECONDS)

    def _signed(self, call: Call) -> Call:
        spec, now = self._spec, int(self._clock.now())
        names = [spec.account_id, spec.user, spec.app_id]
        algorithm = "sha1" if spec.login == "sign_sha1" else "sha256"
        text = "".join(sorted([*names, spec.app_secret, str(now)]))
        sign = hashlib.new(algorithm, text.encode()).hexdigest()
        register_signature(sign)
        return replace(call, json={"parameters": [*names, now, sign, spec.lcid]})

    def _switch_organisation(self, send: Send, session: str) -> None:
        number, path = self._spec.organisation, service_path("DynamicFormService", "SwitchOrg")
        call = Call("POST", path, json={"data": {"OrgNumber": number}})
        response = send(self.apply(call, session))
        if not (response.ok and judged(response.body).ok):
            failure = failure_in(response.body)
            raise AccessError(
                f"{self._name} refused the login to organisation {number}: "
                f"{failure.words if failure else _status(response)}. Check the connection's "
                "`organisation`, and that `user` has a role in it."
            )

    def apply(self, call: Call, token: str) -> Call:
        return call.with_headers({_SESSION_HEADER: token})

    def is_rejected(self, response: Response) -> bool:
        return code_in(response.body) == MsgCode.SESSION_LOST


def service_path(service: str, operation: str) -> str:
    return f"/Kingdee.BOS.WebApi.ServicesStub.{service}.{operation}.common.kdsvc"


def login_refused(name: str, words: str, advice: str = "") -> AccessError:
    return AccessError(
        f"{name} refused the login: {redact(words)}. Check the connection's `base_url` "
        "(it usually ends with /K3Cloud), `account_id`, `user`, `app_id` and `app_secret`."
        + (advice and f" {advice}")
    )


def _status(response: Response) -> str:
    return f"HTTP {response.status}: {response.excerpt}"

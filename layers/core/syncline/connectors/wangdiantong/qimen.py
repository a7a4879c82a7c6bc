"""Alibaba's Qimen gateway, the only route on which Wangdiantong shows Taobao and Tmall orders."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace

from syncline.base.clock import Clock
from syncline.base.errors import AccessError
from syncline.base.exactjson import Json, as_key, get_path
from syncline.base.redaction import register_signature
from syncline.connectors.auth import Auth
from syncline.connectors.transport import Call, RetryReason, access_refused
from syncline.connectors.wangdiantong.config import QimenSpec
from syncline.connectors.wangdiantong.times import beijing_text
from syncline.templating.signing_filters import sorted_pairs

# The gateway's own codes. Wangdiantong's have four digits.
_CALL_LIMIT = "7"
_UNAVAILABLE = ("10", "15")
_BAD_SIGNATURE = ("24", "25", "30", "31")  # the last two are about the timestamp
_BAD_KEY = ("28", "29")
_DAILY_QUOTA = "limited-by-app-access-count"
KEYS = "`qimen.app_key`, `qimen.app_secret`, `qimen.target_app_key` and `sid`"


def signature(fields: Mapping[str, str], secret: str) -> str:
    text = secret + sorted_pairs(dict(fields)) + secret
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest().upper()


class QimenAuth(Auth):
    """Adds the gateway's fields, and signs the form again for each attempt."""

    def __init__(self, spec: QimenSpec, sid: str, clock: Clock) -> None:
        self._secret, self._clock = spec.app_secret, clock
        self._fields = {"app_key": spec.app_key, "target_app_key": spec.target_app_key, "sid": sid}
        self._fields |= {"format": "json", "v": "2.0", "sign_method": "md5"}

    def apply(self, call: Call, token: str) -> Call:
        # Clients disagree on whether an empty value is signed, so none is sent.
        fields = {key: text for key, text in (call.form or {}).items() if text and key != "sign"}
        fields |= self._fields | {"timestamp": beijing_text(int(self._clock.now()))}
        sign = signature(fields, self._secret)
        register_signature(sign)
        return replace(call, form=fields | {"sign": sign})


def unwrapped(body: Json) -> Json:
    """Return the reply as the direct route gives it. `code` is 0 only for a clear success."""
    failure = get_path(body, "error_response")
    inner = failure or get_path(body, "response") or body
    if not isinstance(inner, dict):
        return inner
    reply = {key: value for key, value in inner.items() if key != "errorcode"}
    codes = [inner[key] for key in ("errorcode", "code") if inner.get(key) not in (None, "")]
    code = next((code for code in codes if str(code) != "0"), 0)
    words = [as_key(inner.get(key)) for key in ("message", "msg", "sub_message", "sub_msg")]
    message = ": ".join(filter(None, words))
    if failure or inner.get("flag") == "failure":
        sub_code = as_key(inner.get("sub_code")) or ""
        if code != 0 and sub_code.isdecimal() and str(code) in _UNAVAILABLE:
            code = sub_code  # The gateway passes on Wangdiantong's own refusal.
        return reply | {"code": code or -1, "message": f"{message} {sub_code}".strip()}
    # The name of the business code is not documented. A reply that has none must prove itself.
    lists = [value for value in inner.values() if isinstance(value, list)]
    is_listing = bool(lists) or "total_count" in inner
    if codes or any(lists) or (is_listing and message.lower() in ("", "ok", "success")):
        return reply | {"code": code, "message": message}
    return reply


def is_unavailable(code: Json) -> bool:
    """Whether the gateway got no answer from Wangdiantong, which may still have acted."""
    return str(code) in _UNAVAILABLE


def classify(name: str, code: str, message: str) -> RetryReason | AccessError | None:
    words = f"Qimen says {message}, code {code}"
    if code == _CALL_LIMIT:
        is_spent = _DAILY_QUOTA in message
        return access_refused(name, "quota", words, KEYS) if is_spent else RetryReason.THROTTLED
    if code in _BAD_SIGNATURE:
        return access_refused(name, "signature", words, "`qimen.app_secret`")
    if code in _BAD_KEY:
        return access_refused(name, "denied", words, "`qimen.app_key`")
    return RetryReason.BUSY if is_unavailable(code) else None

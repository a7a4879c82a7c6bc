"""Applies a connection's `errors` to its replies."""

import re
from contextlib import suppress

from syncline.base.errors import AccessError, TemplateError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.redaction import MASK, redact
from syncline.connectors.connection_pool import Response, quoted
from syncline.connectors.http.batches import holds_a_list, stated_success
from syncline.connectors.http.connection import HttpConnection
from syncline.connectors.transport import RetryReason, access_refused
from syncline.templating import Renderer

_MESSAGE_FIELD = re.compile(r"msg|message|err|desc|code$|reason|detail|status|title", re.I)
# As long as a digest, and with a digit: a token, a signature, or the text that was signed.
_LONG_CODE = re.compile(r"(?=[!-~]*\d)[!-~]{24,}")
_BAD_SIGNATURE = re.compile(
    r"(invalid|bad|wrong|incorrect)[ _-]?sign(ature)?\b"
    r"|\bsign(ature)?[ _-]?(is )?(invalid|error|mismatch|wrong|incorrect|does.?not.?match)"
    r"|签名(错误|无效|不正确|不匹配|验证失败|校验失败)|无效的?签名|验签失败",
    re.IGNORECASE,
)


class ErrorRules:
    def __init__(self, name: str, spec: HttpConnection, renderer: Renderer) -> None:
        self._name, self._spec, self._renderer = name, spec, renderer
        self.can_log_in = False
        self._conditions = spec.errors.conditions

    def kind(self, response: Response) -> str | None:
        """The key of the first condition that holds for this reply."""
        variables = reply_variables(response) if self._conditions else {}
        matching = (
            kind
            for kind, condition in self._conditions.items()
            if self._renderer.matches(condition, **variables)
        )
        return next(matching, None) or ("signature" if self._blames_signature(response) else None)

    def _blames_signature(self, response: Response) -> bool:
        """Without `errors.signature`, whether a refusal says so in the usual words."""
        if not self._spec.sign or self._spec.errors.signature or response.status >= 500:
            return False
        if response.status == 401 and self.can_log_in:  # A token has a signature too.
            return False
        body = response.body
        is_refusal = response.status >= 400 or stated_success(body) is False
        return is_refusal and not holds_a_list(body) and bool(_BAD_SIGNATURE.search(response.error))

    def classify(self, response: Response) -> RetryReason | AccessError | None:
        match kind := self.kind(response):
            case "throttled":
                return RetryReason.THROTTLED
            case "temporary":
                return RetryReason.BUSY
            case "quota" | "signature" | "denied":
                return self.refusal(kind, response)
            case "expired" if not self.can_log_in:
                return self.refusal("denied", response)
        return None

    def refusal(self, kind: str, response: Response) -> AccessError:
        keys = "`auth`" if self._spec.auth else "credentials in `headers` or `params`"
        keys += " and `sign`" if self._spec.sign else ""
        keys = self._spec.credential_keys or ("`sign`" if kind == "signature" else keys)
        return access_refused(self._name, kind, error_words(response), keys)

    def retry_after(self, response: Response) -> float | None:
        with suppress(TemplateError, TypeError, ValueError):
            asked = self._renderer.render(
                self._spec.errors.retry_after, **reply_variables(response)
            )
            return max(0.0, float(asked))
        return None


def reply_variables(response: Response) -> JsonObject:
    return {
        "status": response.status,
        "response": response.body,
        "headers": response.headers,
        "text": response.text,
    }


def error_words(response: Response) -> str:
    """A refusal's codes and messages. Its other text may be a token or a signature."""

    def shown(part: Json, field: str) -> Json:
        if isinstance(part, dict):
            return {name: shown(inner, name) for name, inner in part.items()}
        if isinstance(part, list):
            return [shown(inner, field) for inner in part]
        if not isinstance(part, str):
            return part
        return _LONG_CODE.sub(MASK, redact(part)) if _MESSAGE_FIELD.search(field) else MASK

    if response.is_json:
        return f"HTTP {response.status}: {quoted(shown(response.body, ''))}"
    return f"HTTP {response.status}: {_LONG_CODE.sub(MASK, response.excerpt)}"

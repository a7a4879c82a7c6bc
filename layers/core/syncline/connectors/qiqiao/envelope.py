"""Reads the `{code, msg, data}` that Qiqiao puts around every reply."""

from syncline.base import exactjson
from syncline.base.exactjson import Json
from syncline.base.redaction import redact
from syncline.connectors.transport import Response, RetryReason

OK = "0"
BUSY = "-1"
TOKEN_REJECTED = "-401"
NO_SUCH_FORM = "5500031"
# The code that comes with it is not known, so the message decides.
_THROTTLED = "频率"


def code_of(body: Json) -> str | None:
    """Return the code as text, since some installs send it that way."""
    return exactjson.as_key(body.get("code")) if isinstance(body, dict) else None


def message_of(body: Json) -> str:
    return str(body.get("msg") or "") if isinstance(body, dict) else ""


def words_of(body: Json) -> str:
    return str(redact(f"{message_of(body) or 'no message'} (code {code_of(body)})"))


def is_throttled(body: Json) -> bool:
    return code_of(body) != OK and _THROTTLED in message_of(body)


def retry_reason(response: Response) -> RetryReason | None:
    if not response.is_json:
        if _THROTTLED in response.excerpt:
            return RetryReason.THROTTLED
        return None
    if is_throttled(response.body):
        return RetryReason.THROTTLED
    return RetryReason.BUSY if code_of(response.body) == BUSY else None

"""What every invocation shares: its log, its deadline, and how it replies or fails."""

import functools
import traceback
from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeAlias

from syncline.base.errors import SynclineError
from syncline.base.exactjson import Json
from syncline.base.logs import Log
from syncline.base.redaction import redact
from syncline.handlers.deployment import current_deployment
from syncline.handlers.telemetry import start_logging

Handler: TypeAlias = Callable[[Json, Any], Json]

# Time to save a checkpoint and release a lease, even if a call to DynamoDB stalls meanwhile.
MARGIN_SECONDS = 45


def entry_point(handle: Handler) -> Handler:
    """Give a handler its logging, and mask secrets in its errors before Lambda logs them."""

    @functools.wraps(handle)
    def handler(event: Json, context: Any) -> Json:
        secrets = current_deployment().secrets
        start_logging(getattr(context, "aws_request_id", None))
        try:
            return handle(event, context)
        except SynclineError as error:
            kind = type(error) if error.exit_status == 2 else SynclineError
            failure = kind(redact(secrets.with_advice(str(error))))
            Log().error(str(failure))
        except Exception as error:
            failure = SynclineError(redact(f"A fault in syncline itself: {error!r}."))
            Log().error(str(failure), traceback=traceback.format_exc())
        secrets.clear_cache()
        raise failure  # Outside `except`, so that the unmasked error is not chained to it.

    return handler


def is_tick(event: Json) -> bool:
    return isinstance(event, dict) and event.get("detail-type") == "Scheduled Event"


def deadline_of(context: Any) -> float:
    left: float = context.get_remaining_time_in_millis() / 1000
    return current_deployment().clock.now() + left - min(MARGIN_SECONDS, left / 4)


def encodable(value: Json) -> Json:
    """Turn decimals into text and escape lone surrogates, which Lambda's encoder mishandles."""
    if isinstance(value, dict):
        return {encodable(key): encodable(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [encodable(inner) for inner in value]
    if isinstance(value, str | Decimal):
        return str(value).encode("utf-8", "backslashreplace").decode()
    return value

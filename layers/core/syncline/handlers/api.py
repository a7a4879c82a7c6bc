"""The read API's function. It reads the mirror and nothing else: no secret, hook or template."""

import base64
import json
from http import HTTPStatus
from typing import Any

from syncline.base import exactjson
from syncline.base.errors import SynclineError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.limits import MB
from syncline.base.logs import Log
from syncline.handlers.api_routes import Rejected, answer
from syncline.handlers.wiring import deployment

_HEADERS = {"content-type": "application/json; charset=utf-8", "cache-control": "no-store"}
_ESCAPED_BYTES = 5 * MB


def handler(event: Json, context: Any) -> JsonObject:
    here = deployment()
    try:
        feeders = {entry.name: entry.mirror for entry in here.timetable}
        return _reply(HTTPStatus.OK, answer(event, feeders, here.store))
    except Rejected as rejected:
        return _error(rejected.status, rejected.error, str(rejected))
    except SynclineError as error:
        # The cause names the stack's own resources, which are no business of a consumer.
        Log().error("The read API cannot read the mirror.", error=str(error))
        message = "The mirror cannot be read now. Ask again; the function's log has the cause."
        return _error(HTTPStatus.SERVICE_UNAVAILABLE, "unavailable", message)


def _error(status: HTTPStatus, error: str, message: str) -> JsonObject:
    return _reply(status, exactjson.dumps({"error": error, "message": message}))


def _reply(status: HTTPStatus, body: bytes) -> JsonObject:
    text = body.decode()
    # Lambda escapes the body again, which can triple it. Base64, which the gateway undoes, adds
    # only a third, and so keeps the largest record within Lambda's 6 MB.
    is_packed = len(json.dumps(text)) > _ESCAPED_BYTES
    return {
        "statusCode": status.value,
        "headers": dict(_HEADERS),
        "body": base64.b64encode(body).decode() if is_packed else text,
        "isBase64Encoded": is_packed,
    }

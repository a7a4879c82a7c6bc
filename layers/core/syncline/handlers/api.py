"""The read API's function, as docs/openapi.yaml describes it. It reads only the mirror."""

import json
import re
from collections.abc import Collection
from http import HTTPStatus
from typing import Any

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response

from syncline.base import exactjson
from syncline.base.errors import SynclineError
from syncline.base.exactjson import Json, JsonObject, get_path
from syncline.base.limits import MB
from syncline.base.logs import Log
from syncline.handlers import api_pages
from syncline.handlers.deployment import current_deployment
from syncline.store.mirror import Mirror
from syncline.store.shards import InvalidCursorError

DEFAULT_LIMIT = 100
MAX_LIMIT = 1000
_WHERE = "where."
_HEADERS = {"content-type": "application/json; charset=utf-8", "cache-control": "no-store"}
_MAX_ESCAPED_BYTES = 5 * MB

app = APIGatewayHttpResolver()


class RequestError(Exception):
    """A request that gets a 4xx reply. `code` is the reply's `error`."""

    def __init__(self, status: HTTPStatus, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code


def handler(event: Json, context: Any) -> JsonObject:
    """Resolve the route that the gateway matched, with the parameters that it decoded.

    IAM has authorised exactly those. Parsing the raw path again could give another strategy.
    """
    method, _, path = str(get_path(event, "routeKey")).partition(" ")
    route = {"rawPath": path, "requestContext": {"stage": "$default", "http": {"method": method}}}
    return app.resolve((event if isinstance(event, dict) else {}) | route, context)


@app.get("/strategies/{strategy}/records")
def list_records() -> Response[Any]:
    mirror = _mirror()
    by_id = "id" in app.current_event.query_string_parameters
    fields = sorted(k for k in app.current_event.query_string_parameters if k.startswith(_WHERE))
    query = _query(("id",) if by_id else (*(fields or ["number"]), "cursor", "limit"))
    for key in ("id", "number", *fields):
        if query.get(key) == "":
            message = f"{key} is empty. Give a value, or leave it out to list every record."
            raise RequestError(HTTPStatus.BAD_REQUEST, "bad_parameter", message)
    if by_id:
        return _reply(api_pages.records_by_id(mirror, query["id"]))
    cursor, limit = query.get("cursor"), _limit(query)
    if fields:
        index = tuple(name.removeprefix(_WHERE) for name in fields)
        if not mirror.has_index(index):
            message = (
                f"No index has exactly the fields {', '.join(index)}. Add them to the strategy's "
                "`indexes`. The index can be used once a pull has built it."
            )
            raise RequestError(HTTPStatus.BAD_REQUEST, "not_indexed", message)
        values = [query[name] for name in fields]
        return _reply(api_pages.records_by_fields(mirror, index, values, cursor, limit))
    if "number" in query:
        return _reply(api_pages.records_by_number(mirror, query["number"], cursor, limit))
    return _reply(api_pages.all_records(mirror, cursor, limit))


@app.get("/strategies/{strategy}/records/{id}")
def get_record() -> Response[Any]:
    mirror, record_id = _mirror(), _path_parameter("id")
    _query(())
    if (body := api_pages.one_record(mirror, record_id)) is None:
        message = f"No record has the id {record_id}. For a business key, use /records?number=."
        raise RequestError(HTTPStatus.NOT_FOUND, "unknown_record", message)
    return _reply(body)


@app.get("/strategies/{strategy}/changes")
def list_changes() -> Response[Any]:
    mirror, query = _mirror(), _query(("cursor", "limit"))
    return _reply(api_pages.changes(mirror, query.get("cursor"), _limit(query)))


@app.not_found
def unknown_route(_: Exception) -> Response[Any]:
    message = (
        "There is no such route. GET /strategies/{s}/records, /strategies/{s}/records/{id} "
        "or /strategies/{s}/changes."
    )
    return _error(HTTPStatus.NOT_FOUND, "unknown_route", message)


@app.exception_handler(RequestError)  # type: ignore[untyped-decorator]
def bad_request(error: RequestError) -> Response[Any]:
    return _error(error.status, error.code, str(error))


@app.exception_handler(InvalidCursorError)  # type: ignore[untyped-decorator]
def bad_cursor(error: InvalidCursorError) -> Response[Any]:
    return _error(HTTPStatus.BAD_REQUEST, "bad_cursor", str(error))


@app.exception_handler(SynclineError)  # type: ignore[untyped-decorator]
def unavailable(error: SynclineError) -> Response[Any]:
    # The cause names the stack's own resources, which a consumer should not see.
    Log().error("The read API cannot read the mirror.", error=str(error))
    message = "The mirror cannot be read now. Try again; the function's log has the cause."
    return _error(HTTPStatus.SERVICE_UNAVAILABLE, "unavailable", message)


def _mirror() -> Mirror:
    """The mirror of the strategy in the path."""
    deployment, strategy = current_deployment(), _path_parameter("strategy")
    upstream = {entry.name: entry.mirror for entry in deployment.timetable}.get(strategy)
    if upstream is None:
        # Suggest no other name: the caller may not be allowed to know it.
        message = f"There is no strategy {strategy}. Use the name of its file, without .yaml."
        raise RequestError(HTTPStatus.NOT_FOUND, "unknown_strategy", message)
    if upstream != strategy:
        # Serving the upstream's records here would bypass a policy that does not name it.
        message = f"{strategy} has no mirror of its own. Read {upstream}, which feeds it."
        raise RequestError(HTTPStatus.NOT_FOUND, "no_own_mirror", message)
    return deployment.store.mirror(strategy)


def _path_parameter(name: str) -> str:
    return str(app.current_event.path_parameters.get(name, ""))


def _query(allowed: Collection[str]) -> dict[str, str]:
    """The query's parameters. Others are refused, so that a misspelt filter is not ignored."""
    query = app.current_event.query_string_parameters
    if unknown := sorted(query.keys() - set(allowed)):
        takes = f"only {', '.join(allowed)}" if allowed else "no parameters"
        message = f"The parameter {unknown[0]} is not allowed here. This request takes {takes}."
        raise RequestError(HTTPStatus.BAD_REQUEST, "bad_parameter", message)
    return {name: str(value) for name, value in query.items()}


def _limit(query: dict[str, str]) -> int:
    text = query.get("limit", str(DEFAULT_LIMIT))
    if not (re.fullmatch(r"[0-9]{1,9}", text) and 1 <= int(text) <= MAX_LIMIT):
        message = f"limit is {text!r}. Give a whole number from 1 to {MAX_LIMIT}."
        raise RequestError(HTTPStatus.BAD_REQUEST, "bad_limit", message)
    return int(text)


def _error(status: HTTPStatus, code: str, message: str) -> Response[Any]:
    return _reply(exactjson.dumps({"error": code, "message": message}), status)


def _reply(body: bytes, status: HTTPStatus = HTTPStatus.OK) -> Response[Any]:
    # Lambda escapes a text body again, which can triple its size. Powertools sends bytes as base64,
    # which adds only a third, and so keeps the largest record within Lambda's 6 MB.
    text = body.decode()
    is_large = len(json.dumps(text)) > _MAX_ESCAPED_BYTES
    return Response(status.value, body=body if is_large else text, headers=dict(_HEADERS))

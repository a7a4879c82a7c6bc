"""From an HTTP API event (payload 2.0) to the body of its reply. docs/openapi.yaml has both."""

import re
from collections.abc import Collection, Mapping
from http import HTTPStatus

from syncline.base.errors import ConfigError, UsageError
from syncline.base.exactjson import Json, JsonObject, get_path
from syncline.handlers import api_pages
from syncline.store.mirror import Mirror
from syncline.store.store import Store

DEFAULT_LIMIT = 100
MOST_LIMIT = 1000

_ROUTE = re.compile(r"GET /strategies/\{(\w+)\}/(records|changes|records/\{(\w+)\+?\})")


class Rejected(Exception):
    def __init__(self, status: HTTPStatus, error: str, message: str) -> None:
        super().__init__(message)
        self.status, self.error = status, error


def answer(event: Json, feeders: Mapping[str, str], store: Store) -> bytes:
    """`feeders` gives each strategy the one whose mirror it uses, which is usually itself."""
    route = _ROUTE.fullmatch(str(get_path(event, "routeKey")))
    if not route:
        raise Rejected(
            HTTPStatus.NOT_FOUND,
            "unknown_route",
            "There is no such route. GET /strategies/{s}/records, /strategies/{s}/records/{id} "
            "or /strategies/{s}/changes.",
        )
    # The gateway has decoded both already, and has authorised the very name that it gives here.
    path, query = _texts(event, "pathParameters"), _texts(event, "queryStringParameters")
    mirror = _own_mirror(path.get(route[1], ""), feeders, store)
    try:
        if route[3]:
            _allow(query, ())
            return _record(mirror, path.get(route[3], ""))
        if route[2] == "changes":
            _allow(query, ("cursor", "limit"))
            return api_pages.changes(mirror, query.get("cursor"), _limit(query))
        return _records(mirror, query)
    except ConfigError:
        raise
    except UsageError as error:
        raise Rejected(HTTPStatus.BAD_REQUEST, "bad_cursor", str(error)) from None


def _own_mirror(strategy: str, feeders: Mapping[str, str], store: Store) -> Mirror:
    if strategy not in feeders:
        # No suggestion: the caller may not be meant to know the other names.
        message = f"There is no strategy {strategy}. Use the name of its file, without .yaml."
        raise Rejected(HTTPStatus.NOT_FOUND, "unknown_strategy", message)
    if (feeder := feeders[strategy]) != strategy:
        # Serving the feeder's records here would get round a policy that does not name it.
        message = f"{strategy} has no mirror of its own. Read {feeder}, which feeds it."
        raise Rejected(HTTPStatus.NOT_FOUND, "no_own_mirror", message)
    return store.mirror(strategy)


def _record(mirror: Mirror, record_id: str) -> bytes:
    if (body := api_pages.one_record(mirror, record_id)) is None:
        message = f"No record has the id {record_id}. For a business key, use /records?number=."
        raise Rejected(HTTPStatus.NOT_FOUND, "unknown_record", message)
    return body


def _records(mirror: Mirror, query: Mapping[str, str]) -> bytes:
    _allow(query, ("id",) if "id" in query else ("number", "cursor", "limit"))
    for key in ("id", "number"):
        if query.get(key) == "":
            message = f"{key} is empty. Give a value, or leave it out to list every record."
            raise Rejected(HTTPStatus.BAD_REQUEST, "bad_parameter", message)
    if "id" in query:
        return api_pages.identified_records(mirror, query["id"])
    cursor, limit = query.get("cursor"), _limit(query)
    if "number" in query:
        return api_pages.numbered_records(mirror, query["number"], cursor, limit)
    return api_pages.all_records(mirror, cursor, limit)


def _allow(query: Mapping[str, str], known: Collection[str]) -> None:
    """A misspelt filter must not pass for no filter."""
    if unknown := sorted(query.keys() - set(known)):
        taken = f"only {', '.join(known)}" if known else "none"
        message = f"The parameter {unknown[0]} has no place in this request, which takes {taken}."
        raise Rejected(HTTPStatus.BAD_REQUEST, "bad_parameter", message)


def _limit(query: Mapping[str, str]) -> int:
    text = query.get("limit", str(DEFAULT_LIMIT))
    if not (re.fullmatch(r"[0-9]{1,9}", text) and 1 <= int(text) <= MOST_LIMIT):
        message = f"limit is {text!r}. Give a whole number from 1 to {MOST_LIMIT}."
        raise Rejected(HTTPStatus.BAD_REQUEST, "bad_limit", message)
    return int(text)


def _texts(event: JsonObject, key: str) -> dict[str, str]:
    values = event.get(key) or {}
    if not isinstance(values, dict):
        message = f"{key} is not an object. Send an HTTP API event of payload format 2.0."
        raise Rejected(HTTPStatus.BAD_REQUEST, "bad_parameter", message)
    return {name: str(value) for name, value in values.items()}

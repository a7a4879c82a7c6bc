"""Reads Kingdee's replies, whose errors come inside HTTP 200."""

from dataclasses import dataclass
from enum import IntEnum

from syncline.base.errors import RejectedError
from syncline.base.exactjson import Json, as_key, get_path
from syncline.base.redaction import redact
from syncline.domain.sending import Outcome, Verdict


class MsgCode(IntEnum):
    SESSION_LOST = 1
    EXCEPTION = 4
    DATABASE = 6
    LICENCE = 7
    NO_SUCH_FIELD = 9
    LOCKED = 13
    CALL_LIMIT = 14
    ADMINISTRATOR = 15


class ReadFailed(RejectedError):
    """Kingdee answered a read with an error. `body` is that reply, where it is JSON."""

    def __init__(self, message: str, body: Json = None) -> None:
        super().__init__(message)
        self.body = body
        self.code = code_in(body)


@dataclass(frozen=True)
class Failure:
    code: int | None
    words: str


def unwrapped(body: Json) -> Json:
    """Return the reply itself, which a failed query wraps in the first cell of its first row."""
    cell = get_path(body, "0.0") if isinstance(body, list) else None
    return cell if isinstance(cell, dict) and "Result" in cell else body


def failure_in(body: Json) -> Failure | None:
    status = get_path(unwrapped(body), "Result.ResponseStatus")
    if not isinstance(status, dict) or str(status.get("IsSuccess")).lower() == "true":
        return None
    code = str(status.get("MsgCode"))
    errors = status.get("Errors")
    messages = [_message(error) for error in errors] if isinstance(errors, list) else []
    words = f"{'; '.join(messages) or 'no reason given'} (MsgCode {code})"
    return Failure(int(code) if code.isdecimal() else None, redact(words))


def code_in(body: Json) -> int | None:
    """The error code of a call that changed nothing. A batch that was partly saved has none."""
    failure = failure_in(body)
    return failure.code if failure and not _listed(body, "SuccessEntitys") else None


def judged(body: Json) -> Outcome:
    """Decide from the reply to an operation whether it changed the document."""
    if failure := failure_in(body):
        # An exception can come after the commit, from a plug-in that runs once the bill is saved.
        broke = failure.code in (MsgCode.EXCEPTION, MsgCode.DATABASE)
        return Outcome(Verdict.FAULT if broke else Verdict.REFUSED, body, error=failure.words)
    if not isinstance(get_path(body, "Result.ResponseStatus"), dict):
        return Outcome(Verdict.FAULT, body, error="The reply has no Result.ResponseStatus.")
    return Outcome(Verdict.SUCCESS, body)


def saved(body: Json, key: str) -> str | None:
    """Return the `Id` or `Number` that a Save reports."""
    for path in (f"Result.{key}", f"Result.ResponseStatus.SuccessEntitys.0.{key}"):
        value = (as_key(get_path(body, path)) or "").strip()
        if value not in ("", "0"):
            return value
    return None


def succeeded_ids(body: Json) -> set[str]:
    return {str(get_path(entity, "Id")) for entity in _listed(body, "SuccessEntitys")}


def split_reply(body: Json, numbers: list[str]) -> list[Json] | None:
    """Make a reply like that of Save for each document of a BatchSave.

    Returns None unless `DIndex` gives each one either a success or errors.
    """
    entities, errors = (_by_position(body, key) for key in ("SuccessEntitys", "Errors"))
    positions = [str(at) for at in range(len(numbers))]
    if entities.keys() & errors.keys() or entities.keys() | errors.keys() != set(positions):
        return None
    replies, status = [], get_path(body, "Result.ResponseStatus")
    for at, number in zip(positions, numbers, strict=True):
        own, wrong = entities.get(at, []), errors.get(at, [])
        given = get_path(own, "0.Number")
        if len(own) > 1 or (given != number and given in numbers):
            return None
        result = {"IsSuccess": not wrong, "Errors": wrong, "SuccessEntitys": own}
        shared = status | result if wrong else result | {"MsgCode": 0}
        named = {key: get_path(own, f"0.{key}") for key in ("Id", "Number") if own}
        replies.append({"Result": {"ResponseStatus": shared} | named})
    return replies


def _listed(body: Json, key: str) -> list[Json]:
    found = get_path(unwrapped(body), f"Result.ResponseStatus.{key}")
    return found if isinstance(found, list) else []


def _by_position(body: Json, key: str) -> dict[str | None, list[Json]]:
    found: dict[str | None, list[Json]] = {}
    for entry in _listed(body, key):
        found.setdefault(as_key(get_path(entry, "DIndex")), []).append(entry)
    return found


def _message(error: Json) -> str:
    field, message = get_path(error, "FieldName"), get_path(error, "Message") or error
    return f"{field}: {message}" if field else str(message)

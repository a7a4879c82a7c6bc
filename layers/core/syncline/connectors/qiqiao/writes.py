"""Saves one Qiqiao record, and chooses record ids so that a repeated create is harmless."""

import re
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal

from syncline.base import exactjson
from syncline.base.exactjson import Json, JsonObject
from syncline.connectors.qiqiao import envelope
from syncline.connectors.qiqiao.form import Form, edits_of, id_of
from syncline.connectors.transport import Call
from syncline.domain.sending import BeforeSend, Outcome, Verdict

_VERSION_TRIES = 4
_EMPTY: tuple[Json, ...] = (None, "", [])
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


class OwnIds:
    """Record ids of 32 hex digits, whose last 8 show which strategy chose them."""

    def __init__(self, strategy: str) -> None:
        self._strategy = strategy

    def choose(self, form: Form, *name: Json) -> str:
        return self._signed(exactjson.digest([self._strategy, form.application, form.id, *name]))

    def __contains__(self, record_id: str | None) -> bool:
        return record_id is not None and record_id == self._signed(record_id[:24])

    def _signed(self, stem: str) -> str:
        return stem + exactjson.digest([self._strategy, stem])[:8]


def judge(response: Json, receipt: str | None = None, status: int | None = None) -> Outcome:
    """Read the reply to a write. `receipt` is the record's id, if it was already known."""
    code = envelope.code_of(response)
    if code != envelope.OK:
        # -1 is any fault in the server, which may have come after the save.
        verdict = Verdict.FAULT if code in (None, envelope.BUSY) else Verdict.REFUSED
        return Outcome(verdict, response, error=envelope.words_of(response), status=status)
    record = response.get("data")
    if (receipt := receipt or id_of(record)) is None:
        return Outcome(Verdict.FAULT, response, error="The reply has no record id.", status=status)
    version = edits_of(record) if exactjson.get_path(record, "version") else None
    return Outcome(Verdict.SUCCESS, response, receipt, status=status, version=version)


def send(
    form: Form, call: Call, receipt: str | None = None, before_send: BeforeSend = None
) -> Outcome:
    outcome = form.client.write(call, before_send)
    if envelope.code_of(outcome.response) == envelope.NO_SUCH_FORM:
        error = f"{envelope.words_of(outcome.response)}. {form.advice}"
        return Outcome(Verdict.REFUSED, outcome.response, error=error, status=outcome.status)
    return judge(outcome.response, receipt, outcome.status) if outcome.ok else outcome


def create(form: Form, record_id: str, body: JsonObject, before_send: BeforeSend = None) -> Outcome:
    return send(form, Call("POST", form.path, json=body | {"id": record_id}), None, before_send)


def update(
    form: Form,
    record: JsonObject,
    body: JsonObject,
    before_send: BeforeSend = None,
    edited: Callable[[JsonObject], list[str]] | None = None,
) -> Outcome:
    """Update a record that was just read, and try again if somebody edits it meanwhile.

    A write-back passes `edited`, which lists the fields whose edits make `body` out of date.
    """
    record_id = id_of(record) or ""
    for _ in range(_VERSION_TRIES):
        # A needless write would change the record's time, so a write-back would never stop.
        if not (changes := differences(record, body["variables"])):
            return as_found(record)
        if edited and (fields := edited(record)):
            return stale(fields)
        version = record.get("version")
        fixed = {"id": record_id, "version": version} | ({"variables": changes} if edited else {})
        outcome = send(form, Call("PUT", form.path, json=body | fixed), record_id, before_send)
        if outcome.ok:
            return replace(outcome, version=outcome.version or edits_of(record, more=1))
        if outcome.verdict is not Verdict.REFUSED:
            break
        # The code for an old version is not known, but a version that has changed shows it.
        if (newer := form.record(record_id)) is None:
            return missing(form, record_id)
        if newer.get("version") == version:
            break
        record = newer
    return outcome


def missing(form: Form, record_id: str) -> Outcome:
    error = f"Form {form.id} has no record {record_id} to update. It may have been deleted."
    return Outcome(Verdict.REFUSED, error=error)


def stale(fields: list[str]) -> Outcome:
    error = (
        f"{', '.join(fields)} changed in Qiqiao after the record was mirrored, so nothing was "
        "written. The job is built again when a pull or reconcile has read the change."
    )
    return Outcome(Verdict.STALE, error=error)


def as_found(record: JsonObject | None) -> Outcome:
    """Return a success that shows hooks the record as if Qiqiao had just saved it."""
    return Outcome(Verdict.SUCCESS, {"code": 0, "msg": "执行成功", "data": record}, id_of(record))


def differences(record: JsonObject, variables: JsonObject) -> JsonObject:
    """Return those of `variables` that the record does not have yet."""
    held = record.get("variables") or {}
    return {name: v for name, v in variables.items() if not is_same_value(held.get(name), v)}


def is_same_value(held: Json, wanted: Json) -> bool:
    """Compare field values. Qiqiao may return a number as text, and has several empty values."""
    if held in _EMPTY and wanted in _EMPTY:
        return True
    either_is_number = type(held) in (int, Decimal) or type(wanted) in (int, Decimal)
    if either_is_number and all(_PLAIN_NUMBER.fullmatch(str(value)) for value in (held, wanted)):
        return Decimal(held) == Decimal(wanted)
    return bool(held == wanted)

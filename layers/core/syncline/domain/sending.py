"""The document that deliver gives to a target, and the outcome that the target returns."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, TypeAlias

from syncline.base.exactjson import Json, JsonObject

# Called right before a write leaves, after any wait for the rate limit or a login.
BeforeSend: TypeAlias = Callable[[], None] | None
# The method of a target that would write one document. Without `update`, an edit is a "create".
Operation: TypeAlias = Literal["create", "update", "delete"]


@dataclass(frozen=True)
class Document:
    """One record on its way to a target."""

    id: str  # the job's id
    request: JsonObject
    record: Json  # the mirrored data as it is now
    receipt: str | None = None
    # Pass it to `Transport.write`, so that `settle` counts from the moment of the real send.
    before_send: BeforeSend = None
    part: JsonObject | None = None  # its `key` and `index`, with `target.split`

    @property
    def variables(self) -> JsonObject:
        """What the templates of a call can use."""
        known = {"request": self.request, "record": self.record, "receipt": self.receipt}
        return known | {"part": self.part}


@dataclass(frozen=True)
class BatchKey:
    """Says which documents may share a call."""

    group: Json = None  # only documents with the same value do, such as the same path
    name: Json = None  # two with the same value never do, such as the same number


class Verdict(StrEnum):
    SUCCESS = "success"
    REFUSED = "refused"  # the target said no, and changed nothing
    FAULT = "fault"  # it broke on this request (HTTP 500, no receipt), and may have saved it
    LOST = "lost"  # no answer came (timeout, dropped line, 502 to 504), and it may have saved it
    STALE = "stale"  # the record is newer than the request, so nothing was written


@dataclass(frozen=True)
class Outcome:
    """How one call to a target went."""

    verdict: Verdict
    response: Json = None  # the whole reply, or None where there was none
    receipt: str | None = None
    error: str | None = None  # in the target's own words
    status: int | None = None  # HTTP
    # Why `find` cannot be trusted on this target, if this reply showed that. Pauses the strategy.
    halt: str | None = None
    # The last part of the `RowFacts.version` that this write made, where a source can read it back.
    version: str | None = None
    # From `find`: why the document is not live, such as "cancelled".
    inactive: str | None = None
    # From `find`: the document was certainly created by this job.
    own: bool = False
    # From `find`: the receipts of further documents with the same name.
    other_receipts: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.verdict is Verdict.SUCCESS

"""A job: one record's delivery to one target. Generate writes its plan; deliver, all else."""

from dataclasses import dataclass
from enum import StrEnum

from syncline.base.exactjson import Json


class State(StrEnum):
    QUEUED = "queued"
    SENDING = "sending"
    DONE = "done"
    RETRY = "retry"
    BLOCKED = "blocked"
    UNKNOWN = "unknown"
    FAILED = "failed"
    SKIPPED = "skipped"
    ORPHANED = "orphaned"


ACTIVE = frozenset({State.QUEUED, State.SENDING, State.RETRY})
CLOSED = frozenset({State.DONE, State.SKIPPED})


class Intent(StrEnum):
    SEND = "send"
    REMOVE = "remove"  # the record is deleted, and `on_delete` says what to do
    NOTHING = "nothing"  # the record is deleted, or is not to be delivered
    WAIT = "wait"
    FULFILLED = "fulfilled"  # a write-back's own write made its record stop passing `when`
    BUILD_FAILED = "mend"  # the request cannot be built


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    REMOVE = "remove"
    FINISH = "finish"


@dataclass(frozen=True)
class Plan:
    """What the record, as it is now, asks for."""

    intent: Intent
    reason: str | None = None
    request: Json = None  # dropped once it is delivered
    digest: str = ""
    key: str | None = None  # a fingerprint of what `find` asks for
    find_config_hash: str | None = None  # of the `find` settings that gave `key`


@dataclass(frozen=True)
class Sent:
    """What the target holds."""

    request: Json  # as the hooks left it
    digest: str  # of the plan; empty where the target may hold something else
    key: str | None
    find_config_hash: str | None
    send_config_hash: str  # a fingerprint of the hooks and settings that act at send time


@dataclass(frozen=True)
class PendingWrite:
    """A write that was begun, and whose outcome is not known yet."""

    action: Action
    sent: Sent
    find_key: Json
    at: float  # `settle` counts from here
    counts_as_attempt: bool = False  # if it did not land, that counts against the record


@dataclass(frozen=True)
class Job:
    id: str
    plan: Plan
    number: str | None = None
    ids: tuple[str, ...] = ()  # the mirrored records behind it
    input_digest: str = ""  # a fingerprint of those records when the plan was made
    state: State = State.QUEUED
    since: int = 0  # when it came to this state, the active states counting as one
    due: float | None = None
    attempts: int = 0
    error: str | None = None
    hook_error: str | None = None  # of `AfterTargetInvoke`, after a success
    receipt: str | None = None
    former_receipt: str | None = None  # of the document that `on_delete` dealt with
    maybe_removed: bool = False  # an `on_delete` call got no answer
    sent: Sent | None = None
    pending_write: PendingWrite | None = None
    steps_left: bool = False
    claims: tuple[str, ...] = ()  # the names in the target that it owns
    # A write in doubt may land late, so one with other content waits until it no longer can.
    late_write_digest: str | None = None
    late_write_until: float = 0
    admitted: bool = False  # a person has let it go, though it is old or replaces another
    own_write_version: str | None = None  # the record version that our last write made
    own_write_count: int = 0  # our own writes in a row that changed the next request
    waits_for: tuple[str, ...] = ()  # what can change its plan, besides its own records

    @property
    def action(self) -> Action | None:
        """What would bring the target into line with the plan."""
        if self.plan.intent is Intent.REMOVE:
            return Action.REMOVE if self.receipt else None
        if self.plan.intent is not Intent.SEND:
            return None
        if self.sent is None or self.receipt is None:
            return Action.CREATE
        if self.sent.digest != self.plan.digest:
            return Action.UPDATE
        return Action.FINISH if self.steps_left else None

    @property
    def is_delivered(self) -> bool:
        """An update on its way does not undo a delivery."""
        return bool(self.receipt) and not self.steps_left and self.state is not State.ORPHANED

    @property
    def is_given_up(self) -> bool:
        """Whether a person skipped it. Otherwise a skipped job has its plan's reason."""
        return self.state is State.SKIPPED and self.error != self.plan.reason

    @property
    def may_be_in_target(self) -> bool:
        return self.sent is not None or self.pending_write is not None

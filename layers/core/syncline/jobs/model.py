"""A job: the delivery of one record to one target. Generate writes its plan, deliver the rest."""

from dataclasses import dataclass, field
from enum import StrEnum

from syncline.base.exactjson import Json, JsonObject

_LONGEST_BACKOFF = 6 * 3600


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
# These wait for a person, or for something that has not arrived.
STUCK = frozenset(State) - ACTIVE - CLOSED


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
    FINISH = "finish"  # take the steps that follow a save


@dataclass(frozen=True)
class Plan:
    """What the record, as it is now, asks for."""

    intent: Intent
    reason: str | None = None
    request: Json = None  # dropped once it is delivered
    digest: str = ""
    key: str | None = None  # a fingerprint of what `find` asks for
    find_config_hash: str | None = None  # of the `find` settings that gave `key`
    built_at: int | None = field(default=None, compare=False)  # the CURRENT_TIME in `request`


@dataclass(frozen=True)
class Sent:
    """What the target holds."""

    request: Json  # as the hooks left it
    digest: str  # of the plan; empty if the target may hold something else
    key: str | None
    find_config_hash: str | None
    send_config_hash: str  # of the hooks and settings that act at send time


@dataclass(frozen=True)
class PendingWrite:
    """A write that was begun, and whose outcome is not known yet."""

    action: Action
    sent: Sent
    find_key: Json
    at: float  # `settle` counts from here
    counts_as_attempt: bool = False  # if it turns out not to have landed


@dataclass(frozen=True)
class LostCreate:
    """A create that got no answer, and that `find` did not show within `settle`.

    It may still appear. Once the create is repeated, the job is checked for a duplicate.
    """

    claim: str | None  # the name under which a document that appears is this job's own
    digest: str  # of the plan that was sent
    repeated_at: float | None = None
    check_at: float | None = None


@dataclass(frozen=True)
class Part:
    """One of the documents that `target.split` makes of a record or a gathered group."""

    of: str  # the id of that record or group
    key: str
    index: int
    count: int = 0  # how many parts there are in all; 0 once this one has vanished
    lines: str = ""  # a digest of its lines
    other_lines: str = ""  # a digest of the lines of all other parts

    @property
    def variable(self) -> JsonObject:
        """What templates and hooks see as `part`."""
        return {"key": self.key, "index": self.index}


class Overlap(StrEnum):
    """Why a delivered document may hold lines that now belong to another."""

    LINES_MOVED = "lines"
    SPLIT_CHANGED = "split"


@dataclass(frozen=True)
class RetryPolicy:
    attempts: int
    backoff: float

    def wait_after(self, attempts: int) -> float:
        """Seconds to wait after so many refusals. The wait doubles each time."""
        doubled = self.backoff * (1 << max(attempts - 1, 0))
        return min(doubled, max(self.backoff, _LONGEST_BACKOFF))


@dataclass(frozen=True)
class Job:
    id: str
    plan: Plan
    number: str | None = None
    ids: tuple[str, ...] = ()  # the mirrored records behind it
    input_digest: str = ""  # a fingerprint of those records when the plan was made
    waits_for: tuple[str, ...] = ()  # what can change its plan, besides its own records
    part: Part | None = None
    overlap: Overlap | None = None  # it counts only until the job is done or skipped

    state: State = State.QUEUED
    since: int = 0  # when it came to this state, the active states counting as one
    due: float | None = None  # a done job is due when it has a later check
    attempts: int = 0
    error: str | None = None
    batch_limit: int | None = None  # the largest batch that it may join, after one that broke
    hook_error: str | None = None  # of `AfterTargetInvoke`, after a success

    # The document in the target.
    receipt: str | None = None
    sent: Sent | None = None
    steps_left: bool = False
    claims: tuple[str, ...] = ()  # the names that it owns; the delivered key comes first
    wanted_claim: str | None = None  # a name that it needs, and that another job owns

    # Documents that it had before.
    former_receipt: str | None = None  # of the one that `on_delete` dealt with
    removed_at: float = 0
    released_receipt: str | None = None  # of one that was missing, or left to another job

    # Writes without an answer.
    pending_write: PendingWrite | None = None
    maybe_removed: bool = False  # an `on_delete` call got no answer
    late_write_digest: str | None = None  # a write with other content waits for this one
    late_write_until: float = 0
    lost_create: LostCreate | None = None
    duplicate: str | None = None  # the error that names two documents of this job
    verify_at: float | None = None  # when to check that the document is there, with its steps

    # Decisions of a person.
    admitted: bool = False  # it may go, although it is old or replaces another
    resend_requested: bool = False  # it may replace a missing document, or take an unused one

    # Write-backs.
    own_write_version: str | None = None  # the record version that our last write made
    own_write_count: int = 0  # our own writes in a row that changed the next request

    @property
    def action(self) -> Action | None:
        """What would make the target match the plan."""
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
        """Whether `delivered()` gives its receipt. An update on its way does not change that."""
        return bool(self.receipt) and not self.steps_left and self.state is not State.ORPHANED

    @property
    def is_given_up(self) -> bool:
        """Whether a person skipped it. Otherwise a skipped job has its plan's reason."""
        return self.state is State.SKIPPED and self.error != self.plan.reason

    @property
    def may_be_in_target(self) -> bool:
        return self.sent is not None or self.pending_write is not None

    @property
    def open_overlap(self) -> Overlap | None:
        return self.overlap if self.may_be_in_target and self.state not in CLOSED else None

    @property
    def whole_id(self) -> str:
        """The id of its record or gathered group."""
        return self.part.of if self.part else self.id

    @property
    def has_left_its_document(self) -> bool:
        """Whether it was given up, or its record is no longer one to deliver."""
        is_unwanted = self.state is State.ORPHANED and self.plan.intent is not Intent.SEND
        return self.pending_write is None and (is_unwanted or self.state is State.SKIPPED)

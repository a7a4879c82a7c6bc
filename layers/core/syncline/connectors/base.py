"""What every connector provides. All methods may be called from several threads at once."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, runtime_checkable

from syncline.base.clock import Deadline
from syncline.base.errors import ConfigError, SynclineError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.keys import match_key
from syncline.base.logs import Log
from syncline.config.connections import ConnectionSpec
from syncline.config.strategies import SourceSpec, TargetSpec
from syncline.domain.reading import PageInfo, PageRef, RowMetadata
from syncline.domain.sending import Document, Outcome
from syncline.templating import Renderer

if TYPE_CHECKING:
    from syncline.connectors.transport import Transport


class SharedState(Protocol):
    """What a connection shares with other invocations."""

    def load_login(self, key: str) -> tuple[str | None, str | None]:
        """Return the text that is saved under `key`, and its etag."""

    def save_login(
        self, key: str, text: str, expires: float | None, etag: str | None
    ) -> str | None:
        """Save the text and return its new etag, or None if the saved etag is not `etag`."""

    def delete_plain_tokens(self, keys: list[str]) -> None:
        """Delete the unencrypted tokens of stored format 1."""

    def reserve(self, key: str, seconds: float) -> float:
        """Take the next free `seconds` of a connection's time for calls. Gives their start."""


@dataclass(frozen=True)
class ConnectorContext:
    """A connector's ties to the run that uses it."""

    deadline: Deadline
    shared: SharedState
    log: Log


@dataclass(frozen=True)
class Reply:
    """A source's answer. Hooks see a failed one too, and then `error` is raised."""

    body: Json
    error: SynclineError | None = None
    info: PageInfo = PageInfo()  # noqa: RUF009 (frozen)


@runtime_checkable
class SupportsExists(Protocol):
    """A source that can be asked for one record by its id."""

    def exists(self, record_id: str, data: Json, params: JsonObject) -> bool:
        """Return False only if the system clearly says that the record is gone. Raise in doubt."""


@runtime_checkable
class SupportsFind(Protocol):
    """A target that can be asked whether it has a document."""

    def key(self, document: Document) -> Json:
        """Return the name of this document in the target, which `find` asks for. Calls nothing."""

    def find(self, key: Json, document: Document) -> Outcome:
        """A success without a receipt means "not there". Any other verdict is no answer.

        Raises `RejectedError` if several documents have that name.
        """


@runtime_checkable
class SupportsUpdate(Protocol):
    def update(self, document: Document) -> Outcome:
        """Send the new content of the document that `document.receipt` names."""


@runtime_checkable
class SupportsDelete(Protocol):
    def delete(self, document: Document) -> Outcome:
        """Do what `on_delete` says. `document.request` is the request that was last sent."""


@runtime_checkable
class SupportsSteps(Protocol):
    """A target whose documents need more calls after they are saved, such as an approval."""

    def finish(self, document: Document) -> Iterator[tuple[str, Outcome]]:
        """Take the steps that the document's real state still needs.

        Yields each step's name and outcome, and stops after one that is not a success.
        """


class Source(ABC):
    """One list in one system. Reads are paced, and retried with backoff, before they fail."""

    identity: JsonObject  # host, account and form: what a strategy is bound to
    system_id: str | None = None  # the path of the id that the system itself gives a row
    page_size: int = 100
    by_cursor: bool = False  # each page names the next, so change cannot shift rows out of sight
    pages_at_once: int = 8
    longest_window: int | None = None  # the largest end less start, in seconds
    reconcile_span: int | None = None  # seconds that a reconcile looks back by default
    checks_by_id: bool = False
    archives: bool = False  # it stops listing old rows, so only a check by id can show a delete

    @cached_property
    def checker(self) -> SupportsExists | None:
        return self if self.checks_by_id else None

    @abstractmethod
    def request(self, params: JsonObject, page: PageRef) -> JsonObject:
        """The strategy's rendered `request` with the paging added, as hooks see it. Pure."""

    @abstractmethod
    def call(self, request: JsonObject, page: PageRef) -> Reply:
        """One page, with its child rows in place.

        Raises `TransientError` where nothing answered.
        """

    @abstractmethod
    def rows(self, body: Json) -> list[Json]:
        """The rows in a reply, before or after hooks.

        Raises `RejectedError` where it has no list.
        """

    def facts(self, row: Json) -> RowMetadata:
        """Pure, and never raises: what cannot be read is left out."""
        return RowMetadata()

    def exists(self, record_id: str, data: Json, params: JsonObject) -> bool:
        """Ask for one mirrored record. False only on a clear "gone"; any doubt raises."""
        raise NotImplementedError

    @abstractmethod
    def invoke(self, api: str, params: Json) -> Json:
        """A hook's own call. Gives the whole reply, also when that is a refusal."""


class Target(ABC):
    """One kind of document in one system.

    A write is made once and never retried here, except after a lost login. It raises
    `TransientError`,
    `DeadlineExceededError` or `TemplateError` only where the target certainly changed nothing.
    """

    identity: JsonObject  # host, account and form: what a strategy is bound to
    scope: str  # equal for all strategies that write the same kind of document to one system
    can_find: bool = False
    can_update: bool = False
    has_steps: bool = False  # whether `finish` has anything to do
    steps_write: bool = False  # whether those steps carry content, which could land late
    may_halt: bool = False  # whether a reply to `create` can show that `find` is of no use here
    # `key` names a document that only this record can have made, or that it is meant to edit.
    adopts_own: bool = False
    writes_back: bool = False  # it edits records that exist already, and never creates one

    @cached_property
    def finder(self) -> SupportsFind | None:
        return self if self.can_find else None

    @cached_property
    def updater(self) -> SupportsUpdate | None:
        return self if self.can_update else None

    @cached_property
    def deleter(self) -> SupportsDelete | None:
        return self

    @cached_property
    def steps(self) -> SupportsSteps | None:
        return self if self.has_steps else None

    def key(self, document: Document) -> Json:
        """What `find` asks for: the name of this document in the target. Pure."""
        return None

    def find(self, key: Json, document: Document) -> Outcome:
        """A success without a receipt means "not there". Anything but success is no answer.

        Raises `RejectedError` where several documents have that name.
        """
        raise NotImplementedError

    @abstractmethod
    def create(self, document: Document) -> Outcome:
        """A success always has a receipt."""

    def update(self, document: Document) -> Outcome:
        raise NotImplementedError

    def delete(self, document: Document) -> Outcome:
        """Do what `on_delete` says. `document.request` is the one last sent."""
        raise NotImplementedError

    @abstractmethod
    def judge(self, response: Json, document: Document) -> Outcome:
        """Read a reply to a send again, after a hook has changed it. Pure."""

    def finish(self, document: Document) -> Iterator[tuple[str, Outcome]]:
        """Take the steps left after a save, from the document's real state.

        Gives each step's name and outcome, and stops after one that is not a success.
        """
        return iter(())

    def made(self, record_id: str) -> bool:
        """Whether this strategy itself created that record, which it must then not copy again."""
        return False

    def without_own_rows(self, record: Json) -> Json:
        """Return a source record without the child rows that this strategy wrote into it."""
        return record

    def differing_fields(self, record: Json, request: JsonObject) -> JsonObject:
        """Return the fields that a write-back wrote and `record` no longer has, as they are now."""
        return {
            name: record[name]
            for name, written in request.items()
            if name in record and match_key(written) not in ("", match_key(record[name]))
        }

    @abstractmethod
    def invoke(self, api: str, params: Json) -> Json:
        """A hook's own call. Gives the whole reply, also when that is a refusal."""


@runtime_checkable
class SupportsCancelCheck(Protocol):
    """A source whose documents can be cancelled while their jobs wait."""

    def is_cancelled(self, record_id: str, data: Json) -> bool:
        """Ask the source whether it has cancelled this mirrored record since it was read."""


@runtime_checkable
class SupportsRestore(Protocol):
    """A target whose `on_delete` can leave a document in place, but inactive."""

    def restore(self, document: Document) -> Outcome:
        """Make the document with this receipt live again. Safe to repeat."""


class Connector:
    """One connection to a system. Making one must not call the system.

    A subclass names its settings models, and has `source`, `target` or both.
    """

    connection_model: ClassVar[type[ConnectionSpec]]
    source_model: ClassVar[type[SourceSpec] | None] = None
    target_model: ClassVar[type[TargetSpec] | None] = None
    # If a template asks for a field that is missing, it gets the field with this other name.
    field_aliases: ClassVar[Mapping[str, str]] = {}

    transport: "Transport | None" = None  # None for a system that is not called over HTTP

    def __init__(self, name: str, spec: Any, context: ConnectorContext) -> None:
        """`spec` is an instance of `connection_model`, with its secrets filled in."""

    def source(self, spec: Any, renderer: Renderer) -> Source:
        """Return the source for an instance of `source_model`."""
        raise ConfigError(f"The connection {spec.connection} cannot be a source.")

    def target(self, strategy: str, spec: Any, renderer: Renderer) -> Target:
        """Return the target for an instance of `target_model`."""
        raise ConfigError(f"The connection {spec.connection} cannot be a target.")

    def only_reads(self, api: str) -> bool:
        """Whether a hook's `invoke(api, …)` changes nothing, so that `preview` may allow it."""
        return False

    @property
    def throttled(self) -> bool:
        """Whether the system has asked for fewer calls since this connector was made."""
        return bool(self.transport and self.transport.throttled)

    @property
    def clock_offset(self) -> float | None:
        """The system's clock minus ours, in seconds, from the Date header of its latest reply."""
        return self.transport.clock_offset if self.transport else None

    def close(self) -> None:
        if self.transport:
            self.transport.close()

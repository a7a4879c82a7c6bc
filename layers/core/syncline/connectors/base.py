"""The classes that a connector extends, and the protocols of its optional abilities.

All methods may be called from several threads at once.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, runtime_checkable

from syncline.base.clock import Deadline
from syncline.base.errors import ConfigError, RejectedError, SynclineError
from syncline.base.exactjson import Json, JsonObject, digest
from syncline.base.keys import match_key
from syncline.base.logs import Log
from syncline.config.connections import ConnectionSpec
from syncline.config.problems import Problem
from syncline.config.strategies import BatchSpec, SourceSpec, Strategy, TargetSpec
from syncline.domain.reading import PageInfo, PageRef, RowMetadata
from syncline.domain.sending import BatchKey, BeforeSend, Document, Operation, Outcome
from syncline.hooks.library import HookLibrary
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
        """Reserve the connection's next free `seconds` for calls, and return their start."""


@dataclass(frozen=True)
class ConnectorContext:
    """What a connector gets from the run that uses it."""

    deadline: Deadline
    shared: SharedState
    log: Log
    hooks: HookLibrary = field(default_factory=lambda: HookLibrary(None))


@dataclass(frozen=True)
class Reply:
    """One page from a source. Hooks also see a failed reply, and then `error` is raised."""

    body: Json
    error: SynclineError | None = None
    info: PageInfo = PageInfo()  # noqa: RUF009 (frozen)
    # For a reply that has no list as it stands: reads the body that a hook has made of it.
    reparse: Callable[[Json], "Reply"] | None = None


@runtime_checkable
class SupportsExists(Protocol):
    """A source that can be asked for one record by its id."""

    def exists(self, record_id: str, data: Json, params: JsonObject) -> bool:
        """Return False only if the system clearly says that the record is gone. Raise in doubt."""


@runtime_checkable
class SupportsDetail(Protocol):
    """A source whose listed rows need more calls to become whole records."""

    def complete(self, row: Json) -> Json:
        """Return the whole record, or None if the system says that it is gone. Raise in doubt."""

    def reference(self, row: Json) -> JsonObject:
        """Return the few fields of a row or record that `complete` needs to read it again."""

    def with_rows(self, body: Json, rows: list[Json]) -> Json:
        """Return a list reply with these rows in place of its own, for hooks to see."""


@runtime_checkable
class SupportsBatchExists(Protocol):
    """A source with `exists` that can be asked about many records in one call."""

    def existing(self, records: list[Json]) -> list[bool]:
        """Return what `exists` would for each record's data. After `RejectedError`, it is asked."""


@runtime_checkable
class SupportsDiagnosis(Protocol):
    """A source or target that can compare its settings with the system, for `probe`."""

    def diagnose(self) -> Iterator[str]:
        """Yield each fault, with its fix. Changes nothing."""


@runtime_checkable
class SupportsOpenList(Protocol):
    """A source with `refresh_while` that can list its open records, which saves reading each."""

    def list_open(self, references: list[JsonObject], now: int) -> Iterator[list[str]]:
        """Yield the ids of each page of records that are still open. It may leave some out."""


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


@runtime_checkable
class SupportsBatch(Protocol):
    """A target that can write several documents in one call. It also sets `Target.batch`."""

    def batch_key(self, operation: Operation, document: Document) -> BatchKey | None:
        """Return None for a write that `create`, `update` or `delete` must make. Calls nothing.

        Raises `TemplateError` for a document that cannot be sent, which then fails alone.
        """

    def write_batch(
        self, operation: Operation, documents: list[Document], before_send: BeforeSend
    ) -> list[Outcome] | Outcome:
        """Write one or more documents, and return their outcomes in the same order.

        Without a result for each, return one outcome for the call, which is never a success. After
        `REFUSED`, deliver finds the bad documents by halving. After `FAULT` or `LOST`, each one is
        in doubt. Results that cannot be matched to the documents are a `FAULT`.
        """


@runtime_checkable
class SupportsBatchFind(Protocol):
    """A target with `find` that can be asked about several documents in one call."""

    def find_batch(self, keys: list[Json], documents: list[Document]) -> list[Outcome | None]:
        """Return what `find` would for each key, or None for one that `find` is to ask about."""


@runtime_checkable
class SupportsBatchSteps(Protocol):
    """A target with steps that can take a step for several documents in one call."""

    def finish_batch(self, documents: list[Document]) -> Iterator[tuple[int, str, Outcome]]:
        """Like `finish`, but also yields the position of the document that each step is for."""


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


class Source(ABC):
    """A list of records in one system."""

    identity: JsonObject  # host, account and form: what a strategy is bound to
    system_id: str | None = None  # the path of the id that the system itself gives a row
    page_size: int = 100
    by_cursor: bool = False  # each page names the next, so edits cannot move rows between pages
    pages_at_once: int = 8
    longest_window: int | None = None  # the longest time range of one call, in seconds
    reconcile_span: int | None = None  # seconds that a reconcile looks back by default
    archives: bool = False  # it stops listing old rows, so only a check by id can show a delete
    by_version: bool = False  # the cursor is a row version, which the next pull continues from
    has_coarse_times: bool = False  # it rounds the window or its rows' times, to minutes or days
    lists_before_start: bool = False  # it cannot ask from `start`, so older rows are dropped
    max_age: int | None = None  # a window may begin at most this many seconds ago
    max_rows: int | None = None  # a window lists no more rows than this
    reconcile_interval: int | None = None  # seconds between default reconciles; 0 for none
    empty_when_denied: bool = False  # without permission, it answers with success and no rows
    # The name of a route in use that shows rows which the system's usual route leaves out.
    wider_route: str | None = None
    refresh_while: str | None = None  # each pull reads the records for which this holds again
    has_children: bool = False  # a record can change without a change of its listed version

    @cached_property
    def completer(self) -> SupportsDetail | None:
        return self if isinstance(self, SupportsDetail) else None

    def earliest_start(self, now: float) -> int:
        """The oldest time that a window may ask for, with room for rounding and a long read."""
        return (
            max(int(now) - self.max_age + min(self.max_age // 50, 86400), 0) if self.max_age else 0
        )

    @cached_property
    def checker(self) -> SupportsExists | None:
        """The check by id. Set it to None if the settings do not allow one."""
        return self if isinstance(self, SupportsExists) else None

    @abstractmethod
    def request(self, params: JsonObject, page: PageRef) -> JsonObject:
        """Add the paging to the strategy's rendered `request`, for hooks to see. Calls nothing."""

    @abstractmethod
    def call(self, request: JsonObject, page: PageRef) -> Reply:
        """Read one page, with its child rows. Raises `TransientError` if nothing answered."""

    @abstractmethod
    def rows(self, body: Json) -> list[Json]:
        """Return the rows of a reply. Raises `RejectedError` if it has no list."""

    def metadata(self, row: Json) -> RowMetadata:
        """Return a row's version and times. Never raises: what cannot be read is left out."""
        return RowMetadata()

    def first_load_gaps(self) -> Iterator[str]:
        """Yield a fault, with its fix, for rows after `start` that a first load cannot list."""
        yield from ()

    def invoke(self, api: str, params: Json) -> Json:
        """Make a hook's own call. Returns the whole reply, also when that is a refusal."""
        raise RejectedError(f"A hook called {api}, but this connector has no `invoke` method.")


class Target(ABC):
    """One kind of document in one system.

    A write is made once, and repeated only after a rejected token. It may raise `TransientError`,
    `DeadlineExceededError` or `TemplateError` only if the target has certainly changed nothing.
    Set `finder`, `updater`, `deleter` or `steps` to None if the settings rule that ability out.
    """

    identity: JsonObject  # host, account and form: what a strategy is bound to
    steps_write: bool = False  # the steps carry content, so a late one could overwrite newer data
    may_halt: bool = False  # a reply to `create` can show that `find` does not work here
    # `key` names a document that only this record can have made, or that it is meant to edit.
    adopts_own: bool = False
    writes_back: bool = False  # it edits records that exist already, and never creates one
    # The request's fields that name a document, where an edit of one would make a second document.
    naming_fields: tuple[str, ...] = ()
    batch: BatchSpec | None = None  # with `SupportsBatch`: how many documents go in one call

    @cached_property
    def scope(self) -> str:
        """The same for all strategies that write this kind of document to this system."""
        return digest(self.identity)

    @cached_property
    def finder(self) -> SupportsFind | None:
        return self if isinstance(self, SupportsFind) else None

    @cached_property
    def updater(self) -> SupportsUpdate | None:
        return self if isinstance(self, SupportsUpdate) else None

    @cached_property
    def deleter(self) -> SupportsDelete | None:
        return self if isinstance(self, SupportsDelete) else None

    @cached_property
    def steps(self) -> SupportsSteps | None:
        return self if isinstance(self, SupportsSteps) else None

    @cached_property
    def batcher(self) -> SupportsBatch | None:
        return self if self.batch and isinstance(self, SupportsBatch) else None

    @abstractmethod
    def create(self, document: Document) -> Outcome:
        """Send a new document. A success always has a receipt."""

    @abstractmethod
    def parse_response(self, response: Json, document: Document) -> Outcome:
        """Return the outcome for the body of a reply, which a hook may have changed."""

    def is_own_record(self, record_id: str) -> bool:
        """Whether this strategy itself created that record, which it must then not copy again."""
        return False

    def differing_fields(self, record: Json, request: JsonObject) -> JsonObject:
        """Return the fields that a write-back wrote and `record` no longer has, as they are now."""
        return {
            name: record[name]
            for name, written in request.items()
            if name in record and match_key(written) not in ("", match_key(record[name]))
        }

    def without_own_rows(self, record: Json) -> Json:
        """Return a source record without the child rows that this strategy wrote into it."""
        return record

    def invoke(self, api: str, params: Json) -> Json:
        """Make a hook's own call. Returns the whole reply, also when that is a refusal."""
        raise RejectedError(f"A hook called {api}, but this connector has no `invoke` method.")


@runtime_checkable
class SupportsEditCheck(Protocol):
    """A target that may write onto the very records that its strategy reads."""

    def check_edits(self, strategy: Strategy, upstream: Strategy, source: Source) -> None:
        """From now on, answer `Verdict.STALE` instead of overwriting an edit not yet mirrored.

        `upstream` is the strategy that reads `source`: `strategy` itself, or its `mirror`.
        """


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

    @classmethod
    def connection_problems(cls, spec: Any, hooks: HookLibrary) -> Iterator[Problem]:
        """Yield what `check` reports about a connection, whose secrets are not filled in."""
        yield from ()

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

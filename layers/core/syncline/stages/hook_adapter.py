"""Creates hook instances, and implements the `self.adapter` that each one gets."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Literal

from syncline.base import exactjson, limits
from syncline.base.clock import Clock
from syncline.base.errors import (
    LimitExceededError,
    RejectedError,
    TransientError,
    UnansweredHookWriteError,
    UnknownOutcomeError,
)
from syncline.base.exactjson import Json, JsonObject
from syncline.base.logs import Log
from syncline.config.strategies import Strategy
from syncline.hooks import Hook
from syncline.hooks.library import HookLibrary
from syncline.hooks.points import POINTS
from syncline.jobs.history import History, HookStep
from syncline.store.aws import StoreError
from syncline.store.leases import LeaseLostError
from syncline.store.mirror import Mirror
from syncline.store.tasks import Task, Tasks

_SOURCE_POINTS = ("BeforeSourceJobInsert", "AfterSourceInvoke")
_KEPT_FOR_LATER = ("request", "response", "ok", "record", "ids", "part")


@dataclass(frozen=True)
class HookFactory:
    """Loads and creates the hooks of one strategy."""

    strategy: Strategy
    library: HookLibrary
    mirror: Mirror
    tasks: Tasks
    clock: Clock
    log: Log
    # Each takes an API, its parameters, and whether this is a dry run, which may only read.
    invoke_source: Callable[[str, Json, bool], Json]
    invoke_target: Callable[[str, Json, bool], Json]

    def at(self, point: str) -> list[type[Hook]]:
        return [self.library.load(point, name) for name in self.strategy.hooks.get(point, [])]

    def load_all(self) -> None:
        """Raises `ConfigError` if any hook of the strategy cannot be imported."""
        for point in self.strategy.hooks:
            self.at(point)

    def make(
        self,
        kind: type[Hook],
        *,
        job_id: str | None = None,
        history: History | None = None,
        dry: bool = False,
        **attributes: Json,
    ) -> Hook:
        """Create an instance. What it logs and invokes is appended to `history`."""
        adapter = _Adapter(self, kind, job_id, [] if history is None else history, dry)
        adapter.hook = kind(adapter=adapter, **attributes)
        return adapter.hook


def saved_attributes(attributes: JsonObject) -> JsonObject:
    """Return the attributes of a target hook as JSON, to store with a task."""
    kept = {name: attributes[name] for name in _KEPT_FOR_LATER if name in attributes}
    return kept | ({"job": asdict(attributes["job"])} if "job" in attributes else {})


class _Adapter:
    hook: Hook

    def __init__(
        self,
        factory: HookFactory,
        kind: type[Hook],
        job_id: str | None,
        history: History,
        dry: bool,
    ) -> None:
        self._factory, self._name, self._job_id = factory, kind.__name__, job_id
        self._history, self._dry = history, dry
        self._point = next(name for name, base in POINTS.items() if issubclass(kind, base))

    @property
    def data(self) -> "_Adapter":
        return self

    def invoke(self, api: str, params: Json = None) -> Json:
        factory, at_source = self._factory, self._point in _SOURCE_POINTS
        invoke = factory.invoke_source if at_source else factory.invoke_target
        try:
            with _store_errors_as_transient():
                reply = invoke(api, params or {}, self._dry)
        except UnknownOutcomeError as error:
            if self._point != "BeforeTargetInvoke":
                raise
            # That hook runs before every try anyway, so its job can wait and try again.
            raise UnansweredHookWriteError(str(error)) from None
        self._record_step("invoke", api=api, request=params, response=reply)
        return reply

    def log(self, message: str, /, **fields: Json) -> None:
        fields = exactjson.loads(exactjson.dumps(fields, otherwise=str))
        about = {"hook": self._name} | ({"record": self._job_id} if self._job_id else {})
        self._factory.log.about(**about).info(str(message), **fields)
        self._record_step("log", message=str(message), fields=fields)

    def update(self, id: Json, fields: JsonObject) -> None:
        key, notes = exactjson.as_key(id), dict(exactjson.copy(fields))
        if len(exactjson.dumps(notes)) > limits.NOTES_BYTES:
            raise LimitExceededError(f"Notes may hold {limits.NOTES_BYTES:,} bytes. Write less.")
        if key is None or len(key.encode()) > limits.ID_BYTES:
            raise RejectedError(f"{id!r} is not a record id, so it cannot have notes.")
        if self._dry:
            return
        with _store_errors_as_transient():
            # A source hook runs before its records are stored.
            if self._point not in _SOURCE_POINTS and not self._factory.mirror.heads([key]):
                raise RejectedError(
                    f"The mirror of {self._factory.strategy.mirror} has no record {key}."
                )
            self._factory.mirror.add_notes(key, notes)

    def defer(self, name: str, /, **arguments: Json) -> None:
        if not callable(getattr(self.hook, name, None)):
            raise AttributeError(f"{self._name} has no method {name} to defer")
        arguments = exactjson.copy(arguments)
        seen = {} if self._point in _SOURCE_POINTS else saved_attributes(vars(self.hook))
        # Named by content: the same work, asked for again while it waits, is done once.
        task_id = exactjson.digest([self._name, name, arguments, self._job_id, seen.get("request")])
        task = Task(task_id, self._point, [self._name], name, arguments, seen, self._job_id)
        if not self._dry:
            with _store_errors_as_transient():
                self._factory.tasks.add(task, self._factory.clock.now())

    def _record_step(self, step: Literal["invoke", "log"], **fields: Json) -> None:
        entry = HookStep(at=int(self._factory.clock.now()), step=step, hook=self._name)
        self._history.append(entry | exactjson.copy(fields))


@contextmanager
def _store_errors_as_transient() -> Iterator[None]:
    """A store error is not the hook's fault, so its job is retried and does not fail."""
    try:
        yield
    except (StoreError, LeaseLostError) as error:
        raise TransientError(str(error)) from None

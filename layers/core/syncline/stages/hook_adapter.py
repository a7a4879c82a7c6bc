"""What a hook reaches through `self.adapter`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from syncline.base import exactjson, limits
from syncline.base.errors import (
    LimitExceededError,
    RejectedError,
    TransientError,
    UnknownOutcomeError,
)
from syncline.base.exactjson import Json, JsonObject
from syncline.hooks import Hook
from syncline.hooks.points import POINTS
from syncline.stages.run import Run
from syncline.store.aws import StoreError
from syncline.store.leases import LeaseLostError
from syncline.store.tasks import Task

_SOURCE_POINTS = ("BeforeSourceJobInsert", "AfterSourceInvoke")
_KEPT_FOR_LATER = ("request", "response", "ok", "record", "ids")


def make_hook(
    run: Run,
    kind: type[Hook],
    *,
    job_id: str | None = None,
    story: list[JsonObject] | None = None,
    dry: bool = False,
    **attributes: Json,
) -> Hook:
    """An instance that is ready to be called. What it logs and invokes is added to `story`."""
    adapter = _Adapter(run, kind, job_id, [] if story is None else story, dry)
    adapter.hook = kind(adapter=adapter, **attributes)
    return adapter.hook


def saved_attributes(attributes: JsonObject) -> JsonObject:
    """What a target hook sees, as JSON."""
    kept = {name: attributes[name] for name in _KEPT_FOR_LATER if name in attributes}
    return kept | ({"job": asdict(attributes["job"])} if "job" in attributes else {})


class _Adapter:
    hook: Hook

    def __init__(
        self, run: Run, kind: type[Hook], job_id: str | None, story: list[JsonObject], dry: bool
    ) -> None:
        self._run, self._name, self._job_id = run, kind.__name__, job_id
        self._story, self._dry = story, dry
        self._point = next(name for name, base in POINTS.items() if issubclass(kind, base))

    @property
    def data(self) -> "_Adapter":
        return self

    def invoke(self, api: str, params: Json = None) -> Json:
        run, at_source = self._run, self._point in _SOURCE_POINTS
        connector = run.source_connector if at_source else run.target_connector
        if self._dry and not connector.only_reads(api):
            raise RejectedError(f"A preview sends nothing, and `{api}` might write.")
        try:
            with _outages():
                if at_source:
                    reply = run.source.invoke(api, params or {})
                else:  # What a hook copies from `request` may hold a secret's stand-in.
                    reply = run.target.invoke(api, run.seals(dry=self._dry).resolve(params or {}))
        except UnknownOutcomeError as error:
            if self._point != "BeforeTargetInvoke":
                raise
            # That hook runs before every try anyway, so its job can wait and try again.
            raise TransientError(str(error)) from None
        self._tell("invoke", api=api, request=params, response=reply)
        return reply

    def log(self, message: str, /, **fields: Json) -> None:
        fields = exactjson.loads(exactjson.dumps(fields, otherwise=str))
        about = {"hook": self._name} | ({"record": self._job_id} if self._job_id else {})
        self._run.log.about(**about).info(str(message), **fields)
        self._tell("log", message=str(message), fields=fields)

    def update(self, id: Json, fields: JsonObject) -> None:
        key, notes = exactjson.as_key(id), dict(exactjson.copy(fields))
        if len(exactjson.dumps(notes)) > limits.NOTES_BYTES:
            raise LimitExceededError(f"Notes may hold {limits.NOTES_BYTES:,} bytes. Write less.")
        if key is None or len(key.encode()) > limits.ID_BYTES:
            raise RejectedError(f"{id!r} is no record id, so it can have no notes.")
        if self._dry:
            return
        with _outages():
            # A source hook runs before its records are stored.
            if self._point not in _SOURCE_POINTS and not self._run.mirror.heads([key]):
                raise RejectedError(
                    f"The mirror of {self._run.strategy.mirror} has no record {key}."
                )
            self._run.mirror.add_notes(key, notes)

    def defer(self, name: str, /, **arguments: Json) -> None:
        if not callable(getattr(self.hook, name, None)):
            raise AttributeError(f"{self._name} has no method {name} to defer")
        arguments = exactjson.copy(arguments)
        seen = {} if self._point in _SOURCE_POINTS else saved_attributes(vars(self.hook))
        # Named by content: the same work, asked for again while it waits, is done once.
        task_id = exactjson.digest([self._name, name, arguments, self._job_id, seen.get("request")])
        task = Task(task_id, self._point, [self._name], name, arguments, seen, self._job_id)
        if not self._dry:
            with _outages():
                self._run.store.tasks(self._run.name).add(task, self._run.clock.now())

    def _tell(self, step: str, **fields: Json) -> None:
        entry = {"at": int(self._run.clock.now()), "step": step, "hook": self._name}
        self._story.append(entry | exactjson.copy(fields))


@contextmanager
def _outages() -> Iterator[None]:
    """A fault of the store is not the hook's, and must not fail its job."""
    try:
        yield
    except (StoreError, LeaseLostError) as error:
        raise TransientError(str(error)) from None

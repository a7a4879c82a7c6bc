"""The base classes of the five hook points, and the attributes that a hook gets at each."""

from dataclasses import dataclass
from typing import Any, Protocol

from syncline.base.exactjson import Json, JsonObject


@dataclass(frozen=True)
class Job:
    """The delivery that a target hook is part of."""

    ids: list[str]  # of the mirrored records behind the document
    number: str | None = None
    attempt: int = 1
    receipt: str | None = None  # the target's id for the document, once it has one
    part: JsonObject | None = None  # its `key` and `index`, with `target.split`


class Notes(Protocol):
    def update(self, id: str, fields: JsonObject) -> None:
        """Merge `fields`, key by key, into the notes of a mirrored record."""


class Adapter(Protocol):
    """Lets a hook call its system, write log lines and notes, and defer work."""

    @property
    def data(self) -> Notes: ...

    def invoke(self, api: str, params: Json = None) -> Json:
        """Call the same connection. Gives the whole reply, also when that is a refusal."""

    def log(self, message: str, /, **fields: Json) -> None:
        """Write a structured line."""

    def defer(self, name: str, /, **args: Json) -> None:
        """Run this hook's method `name` later, on a new instance, at least once."""


class Hook:
    """The base of all hooks. Each use gets a new instance, which may reassign its attributes."""

    adapter: Adapter
    request: JsonObject

    def __init__(self, *, adapter: Adapter, **attributes: Any) -> None:
        vars(self).update(attributes, adapter=adapter)

    def run(self) -> None:
        raise NotImplementedError


class BeforeSourceJobInsert(Hook):
    """`prepare` runs before each source call, and `run` just before its records are stored."""

    response: Json
    ok: bool

    def prepare(self) -> None:
        """Change `request` before it is sent. There is no `response` yet."""


class AfterSourceInvoke(Hook):
    """Runs right after each list reply of the source, also a failed one."""

    response: Json
    ok: bool


class AfterTargetGenerate(Hook):
    """Runs after the target request is built, before it is queued."""

    record: Json
    ids: list[str]
    part: JsonObject | None  # its `key` and `index`, with `target.split`


class BeforeTargetInvoke(Hook):
    """Runs before each send."""

    job: Job


class AfterTargetInvoke(Hook):
    """Runs after each reply to a send, and when `find` settles a delivery."""

    response: Json
    ok: bool
    job: Job


POINTS: dict[str, type[Hook]] = {point.__name__: point for point in Hook.__subclasses__()}

"""Names the things that a job can wait for: a record, a receipt, a code, a read or a time."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple, Self

from syncline.base.exactjson import Json, digest, loads, serialize
from syncline.base.keys import match_key

# The name that stands for every record or receipt of a topic.
ANY = "any"


class Kind(StrEnum):
    RECORD = "record"  # a change in a mirror
    RECEIPT = "receipt"  # a strategy's delivery
    READ = "read"  # a complete read of a mirror's source that begins at or after a time
    TIME = "time"
    SETTINGS = "settings"  # a change to the project's files
    RECHECK = "recheck"  # a command has built the job, and generate has not indexed its waits
    ROWS = "rows"  # a gathered document's rows have changed, and its job was not built since


class Topic(NamedTuple):
    """One source of changes. `paths` are the fields of a `lookup(where=…)`."""

    kind: Kind
    strategy: str = ""
    paths: tuple[str, ...] = ()

    def __str__(self) -> str:
        parts = [self.kind.value, self.strategy] if self.strategy else [self.kind.value]
        return " ".join([*parts, serialize(self.paths).decode()] if self.paths else parts)

    @classmethod
    def parse(cls, text: str) -> Self:
        kind, _, rest = text.partition(" ")
        strategy, _, paths = rest.partition(" ")
        return cls(Kind(kind), strategy, tuple(loads(paths or "[]")))


class Wait(NamedTuple):
    """One thing within a topic. A time's name is its digits, so that names sort by time."""

    topic: str
    name: str

    def __str__(self) -> str:
        return f"{self.topic}#{self.name}"

    @classmethod
    def parse(cls, text: str) -> Self:
        topic, _, name = text.rpartition("#")
        return cls(topic, name)


def for_record(mirror: str, key: Json) -> Wait:
    """`key` is the record's id or number."""
    return Wait(str(Topic(Kind.RECORD, mirror)), _name(key))


def for_fields(mirror: str, paths: Sequence[str], values: Sequence[Json]) -> Wait:
    return Wait(str(Topic(Kind.RECORD, mirror, tuple(paths))), _name(*values))


def for_receipt(strategy: str, job_id: str) -> Wait:
    return Wait(str(Topic(Kind.RECEIPT, strategy)), _name(job_id))


def for_read(mirror: str, at: float) -> Wait:
    return Wait(str(Topic(Kind.READ, mirror)), time_name(at))


def for_time(at: float) -> Wait:
    return Wait(Kind.TIME.value, time_name(at))


def for_settings(*what: Json) -> Wait:
    return Wait(Kind.SETTINGS.value, _name(*what))


def time_name(at: float) -> str:
    return f"{int(at):012d}"


def _name(*keys: Json) -> str:
    return digest([match_key(key) for key in keys])[:16]

"""The functions that a target's templates can call: `lookup`, `delivered` and `code`."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Protocol

from syncline.base.errors import ConfigError, DependencyMissingError, TemplateError
from syncline.base.exactjson import Json, JsonObject, serialize
from syncline.base.keys import compound_key, key_spellings, match_key
from syncline.config.project import Project
from syncline.config.strategies import Strategy
from syncline.domain import waits
from syncline.domain.completeness import complete_at, lacks_records
from syncline.domain.progress import ReadState
from syncline.domain.records import Record
from syncline.domain.waits import Wait
from syncline.jobs.model import Job
from syncline.stages.generate.inputs import group_id
from syncline.stages.generate.parts import receipts

_NO_DEFAULT: Any = object()
_ANSWERS_REMEMBERED = 2000
# A job that found more than this in one topic is woken by any change there.
_MOST_FOUND = 50


@dataclass
class Dependencies:
    """What one build of a job asked for."""

    missing: set[Wait] = field(default_factory=set)
    found: set[Wait] = field(default_factory=set)

    def all(self) -> set[Wait]:
        sizes = Counter(wait.topic for wait in self.found)
        return self.missing | {
            wait if sizes[wait.topic] <= _MOST_FOUND else Wait(wait.topic, waits.ANY)
            for wait in self.found
        }


class LookupSource(Protocol):
    """Where lookups get their answers: the store, or a test's stand-ins."""

    def records(self, mirror: str, by: JsonObject) -> list[Record]:
        """The live records that match the one `id`, `number` or `where` in `by`."""

    def jobs(self, strategy: Strategy, ids: list[str]) -> list[Job]:
        """The jobs of the first of these ids that has any."""

    def read_state(self, mirror: str) -> ReadState: ...


class Lookups:
    """Each call is noted in `asked`. Answers are remembered, so one instance serves one run."""

    def __init__(self, project: Project, source: LookupSource) -> None:
        self._project, self._source = project, source
        self._answers: dict[tuple[str, bytes], list[Record]] = {}
        self.asked = Dependencies()

    @property
    def functions(self) -> JsonObject:
        return {"lookup": self.lookup, "delivered": self.delivered, "code": self.code}

    def lookup(self, strategy: str, *, default: Json = _NO_DEFAULT, **by: Json) -> Json:
        mirror = self._project.strategy(strategy).mirror
        _require_one_of(by, "lookup", "id", "number", "where")
        by = _with_joined_id(by)
        if record := self._record(strategy, mirror, by):
            return record.data
        message = f"Waiting for the record of {strategy} with {_shown(by)}."
        return self._default(default, mirror, message)

    def delivered(
        self, strategy: str, *, default: Json = _NO_DEFAULT, part: Json = None, **by: Json
    ) -> Json:
        other = self._project.strategy(strategy)
        _require_one_of(by, "delivered", "id", "number")
        by = _with_joined_id(by)
        (key,), gather = by.values(), other.source.gather
        if gather and len(gather.by) == 1 and "number" in by:
            ids = [group_id([spelling]) for spelling in key_spellings(key)]
        elif "id" in by or gather:
            ids = key_spellings(key)
        else:
            record = self._record(strategy, other.mirror, by)
            ids = [record.head.id] if record else []
        jobs = self._source.jobs(other, ids)
        found = receipts(jobs, None if part is None else match_key(part))
        if ids:
            self._note(waits.for_receipt(strategy, ids[0]), found=bool(found))
        if found:
            return ",".join(found)
        job = next((job for job in jobs if not job.is_delivered), None)
        state = f" (its job is {job.state})" if job else ""
        message = f"Waiting for {strategy} to deliver {_shown(by)}{state}."
        return self._default(default, other.mirror, message)

    def code(self, table: str, value: Json, default: Json = _NO_DEFAULT) -> Json:
        try:
            codes = self._project.code_table(table)
        except ConfigError as error:  # A name that comes from the record fails that job alone.
            raise TemplateError(str(error)) from None
        key = next((key for key in key_spellings(value) or [""] if key in codes), None)
        self._note(waits.for_settings(table, value), found=key is not None)
        if key is not None:
            return codes[key]
        if default is _NO_DEFAULT:
            raise DependencyMissingError(
                f"Waiting for a row from `{match_key(value)}` in codes/{table}.csv."
            )
        return default

    def _default(self, default: Json, mirror: str, message: str) -> Json:
        """The default, if there is one and the mirror can show that the record is absent."""
        if default is _NO_DEFAULT:
            raise DependencyMissingError(message)
        read = self._source.read_state(mirror)
        if lacks_records(read):
            self._note(waits.for_read(mirror, complete_at(read) + 1), found=False)
            raise DependencyMissingError(
                f"{message} The default is not used until {mirror} is completely read. "
                f"If that does not happen by itself, run `syncline pull {mirror}`, or finish "
                "its backfill."
            )
        return default

    def _note(self, wait: Wait, *, found: bool) -> None:
        (self.asked.found if found else self.asked.missing).add(wait)

    def _record(self, strategy: str, mirror: str, by: JsonObject) -> Record | None:
        """The one live record that matches. Raises if several do."""
        if "where" in by and not (isinstance(by["where"], dict) and by["where"]):
            raise TemplateError(
                "lookup: `where` takes fields and values, as {'variables.编码': x}."
            )
        question = (mirror, serialize(by))
        if question not in self._answers:
            if len(self._answers) >= _ANSWERS_REMEMBERED:
                self._answers.clear()
            self._answers[question] = self._source.records(mirror, by)
        records = self._answers[question]
        if where := by.get("where"):
            paths = sorted(where)
            wait = waits.for_fields(mirror, paths, [where[path] for path in paths])
        else:
            wait = waits.for_record(mirror, *by.values())
        self._note(wait, found=bool(records))
        # By id too, since a record that is edited may no longer match.
        self.asked.found.update(waits.for_record(mirror, record.head.id) for record in records)
        if len(records) > 1:
            ids = ", ".join(sorted(record.head.id for record in records)[:5])
            raise DependencyMissingError(
                f"The lookup is ambiguous: {len(records)} records of {strategy} have {_shown(by)} "
                f"({ids}). Make it unique in the source, or look it up by id."
            )
        return records[0] if records else None


def _with_joined_id(by: JsonObject) -> JsonObject:
    """An id of several fields is given as a list."""
    return {"id": compound_key(by["id"])} if isinstance(by.get("id"), list) else by


def _require_one_of(by: JsonObject, function: str, *allowed: str) -> None:
    if len(by) != 1 or not by.keys() <= set(allowed):
        raise TemplateError(f"{function} takes exactly one of {'=, '.join(allowed)}=.")


def _shown(by: JsonObject) -> str:
    terms = by.get("where", by)
    return " and ".join(f"{name} {match_key(value) or '(empty)'}" for name, value in terms.items())

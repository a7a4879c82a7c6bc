"""Loads what a job is built from: one mirrored record, or the rows of a gathered document."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property

from syncline.base import limits
from syncline.base.errors import LimitExceededError, TemplateError
from syncline.base.exactjson import Json, JsonObject, as_key, digest, get_path, with_path
from syncline.config.strategies import Strategy
from syncline.domain.records import Record, RecordMeta
from syncline.domain.sending import Document
from syncline.jobs.model import Job, Part
from syncline.stages.generate.splitting import Division, divide, part_id
from syncline.stages.run import Run
from syncline.store.groups import Member
from syncline.store.store import Store
from syncline.templating import Renderer
from syncline.templating.compiler import is_template

# Begins the job id of a row that belongs to no document. `group_id` escapes it elsewhere.
_NO_GROUP = "|row "
_RECORDS_REMEMBERED = 5000
_VANISHED = "This part has no lines any more. They were deleted, or have moved to other parts."
_RESHAPED = "Its record's lines are now delivered by other jobs, as `target.split` says."


@dataclass(frozen=True)
class Obstacle:
    """Why a part that passes `when` is not sent. A temporary one is checked again by each run."""

    reason: str
    is_temporary: bool = False


@dataclass(frozen=True)
class JobInput:
    id: str
    number: str | None
    data: Json
    fingerprint: str
    deleted: bool
    records: tuple[Record, ...] = ()
    fault: str | None = None
    # Of a gathered document: its rows past and present, and those changed since they were noted.
    members: dict[str, Member] = field(default_factory=dict)
    unnoted: frozenset[str] = frozenset()
    incomplete: str | None = None  # the error that names a row that was set aside
    # Of a job whose strategy has, or had, `target.split`.
    whole: "JobInput | None" = None
    part: Part | None = None
    obstacle: Obstacle | None = None
    why_deleted: str = "Its record is deleted, cancelled or no longer passes `where`."
    not_ready: Exception | None = None  # what the check of the gathered rows raised

    def document(self, request: JsonObject) -> Document:
        return Document(self.id, request, self.data, part=self.part.variable if self.part else None)

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(record.head.id for record in self.records)

    @property
    def versions(self) -> dict[str, str | None]:
        return {record.head.id: record.head.version for record in self.records}


def fingerprint_of(record: Record) -> str:
    return f"{record.head.digest}.{int(record.head.deleted)}"


def group_id(values: Iterable[str]) -> str:
    return "|".join(value.replace("\\", "\\\\").replace("|", "\\|") for value in values)


def _group_names(values: Sequence[Json], row_id: str) -> list[str]:
    """The names that a group with these values of `gather.by` may be stored under.

    The first is the name that stored format 1 gave it, and the last is the name of a new group.
    They differ where a key is a number such as 7.0.
    """
    keys = [as_key(value) or "" for value in values]
    if not keys[0] or len(group_id(keys).encode()) > limits.ID_BYTES:
        return [_NO_GROUP + digest(row_id)]
    pairs = list(zip(values, keys, strict=True))
    written = [str(value) if isinstance(value, Decimal) else key for value, key in pairs]
    with_fractions = (
        [key + zeros if type(value) in (int, Decimal) else key for value, key in pairs]
        for zeros in (".0", ".00")
    )
    return [group_id(spelling) for spelling in (written, keys, *with_fractions, keys)]


class InputShaper:
    """Makes inputs of records that are at hand: single, gathered or split."""

    def __init__(self, strategy: Strategy, renderer: Renderer) -> None:
        self._spec, self._renderer = strategy.source, renderer
        self._split = strategy.target.split if strategy.target else None

    def single(self, record: Record) -> JobInput:
        head, spec = record.head, self._spec
        own_number = spec.number if spec.mirror else None
        number = as_key(get_path(record.data, own_number)) if own_number else head.number
        found = JobInput(
            head.id, number, record.data, fingerprint_of(record), head.deleted, (record,)
        )
        if not (spec.mirror and spec.where) or head.deleted:
            return found
        try:
            return replace(found, deleted=not self._renderer.holds(spec.where, record=record.data))
        except (TemplateError, LimitExceededError) as error:
            return replace(found, fault=f"source.where: {error}")

    def gathered(self, group: str, records: Iterable[Record]) -> JobInput:
        assert self._spec.gather
        # Shorter first, so that numeric ids come in their numeric order.
        known = sorted(map(self.single, records), key=lambda row: (len(row.id), row.id))
        rows = [row for row in known if not row.deleted]
        if not rows:
            return JobInput(group, group, known[0].data if known else {}, "", True)
        fault = next((row.fault for row in rows if row.fault), None)
        if group.startswith(_NO_GROUP):
            by = " and ".join(self._spec.gather.by)
            fault = f"Row {rows[0].id} belongs to no document: its {by} is empty or too long."
        return JobInput(
            group,
            group,
            data=rows[0].data | {self._spec.gather.into: [row.data for row in rows]},
            fingerprint=digest([(row.id, row.fingerprint) for row in rows]),
            deleted=False,
            records=tuple(row.records[0] for row in rows),
            fault=fault,
        )

    def group_names(self, row_id: str, data: Json) -> list[str]:
        assert self._spec.gather
        try:
            values = [
                self._renderer.render(key, record=data) if is_template(key) else get_path(data, key)
                for key in self._spec.gather.by
            ]
        except (TemplateError, LimitExceededError):
            values = [None]
        return _group_names(values, row_id)

    def parts(self, whole: JobInput, jobs: Sequence[Job] = ()) -> dict[str, JobInput]:
        """The inputs of a record's parts, and of those of its `jobs` that are no part of it now.

        A record with neither parts nor jobs gets one input, whose job shows the reason.
        """
        split, base, division = self._split, replace(whole, whole=whole), Division({})
        inputs = {} if split else {whole.id: base}
        if split:
            settings = digest(split.model_dump(exclude_none=True))[:12]
            base = replace(base, fingerprint=f"{whole.fingerprint}#{settings}")
            if not whole.deleted:
                division = divide(split, self._renderer, whole.id, whole.data)
            if error := whole.fault or division.error:
                base = replace(base, obstacle=Obstacle(error))
            rows = {id(record.data): record for record in whole.records}
            parts = (self._part(base, *one, rows) for one in division.lines.items())
            inputs = {part.id: part for part in parts}
        for job in (job for job in jobs if job.id not in inputs):
            inputs[job.id] = self._former_part(base, job, division)
        if not inputs or (base.obstacle and all(one.deleted for one in inputs.values())):
            why = f"Its `{split and split.list}` is empty, so there is nothing to send."
            empty = replace(base, deleted=True, why_deleted=why)
            inputs[whole.id] = base if base.obstacle or whole.deleted else empty
        return inputs

    def _part(
        self, base: JobInput, part: Part, lines: list[Json], rows: dict[int, Record]
    ) -> JobInput:
        """`rows` has the whole's records by the identity of their data."""
        assert self._split
        data, records, gather = base.data, base.records, self._spec.gather
        if gather and gather.into == self._split.list and not self._split.rows:
            # A part of a gathered document is like a document of its own rows.
            data, records = lines[0] | {gather.into: []}, tuple(rows[id(line)] for line in lines)
        data = with_path(data, self._split.list, lines)
        return replace(base, id=part_id(part), data=data, records=records, part=part)

    def _former_part(self, base: JobInput, job: Job, division: Division) -> JobInput:
        """The input of a job that has no lines now. While the lines have an error, it stays."""
        part, gone = job.part, replace(base, id=job.id, deleted=True, records=(), obstacle=None)
        if base.obstacle and (part.count if part else job.may_be_in_target):
            return replace(base, id=job.id, part=part, records=())
        if part:
            gone = replace(
                gone, part=Part(part.of, part.key, part.index, 0, "", division.all_lines)
            )
        if base.deleted:
            return gone
        if not (part and self._split):
            return replace(gone, why_deleted=_RESHAPED)
        data = with_path(base.data, self._split.list, []) or base.data
        return replace(gone, data=data, why_deleted=_VANISHED)


class JobInputs(InputShaper):
    """Loads the records from the mirror."""

    def __init__(self, strategy: Strategy, store: Store, renderer: Renderer) -> None:
        super().__init__(strategy, renderer)
        self._strategy, self._states = strategy, store.states
        self._mirror, self._groups = store.mirror(strategy.mirror), store.groups(strategy.name)
        self._remembered: dict[str, Record] = {}
        self._previewed: dict[str, dict[str, Member]] = {}

    def load(self, job_ids: Iterable[str]) -> Iterator[JobInput]:
        """The inputs of these jobs, leaving out records that the mirror has never had."""
        if self._spec.gather:
            return map(self._gathered, job_ids)
        return map(self.single, self._mirror.get_many(job_ids))

    def of_job(self, job: Job) -> JobInput | None:
        whole = next(self.load([job.whole_id]), None)
        return self.parts(whole, [job])[job.id] if whole and job.part else whole

    def touched_by(self, record_ids: list[str]) -> list[str]:
        """The ids of the jobs that these records belong to."""
        if not self._spec.gather:
            return record_ids
        groups = [group for group, _ in self._groups.groups_of(record_ids).values()]
        earlier = [group for row in record_ids for group in self._groups.format_1_groups_of(row)]
        return list(dict.fromkeys(groups + earlier))

    def remember(self, row: Record) -> None:
        """Keep a row that was just read, so that the next `load` need not read it again."""
        if len(self._remembered) < _RECORDS_REMEMBERED or row.head.id in self._remembered:
            self._remembered[row.head.id] = row

    def preview_row(self, group: str, row: Record) -> None:
        """Count a row as part of this group, although generate has not noted it yet."""
        self._previewed.setdefault(group, {})[row.head.id] = Member(fingerprint_of(row))

    @cached_property
    def set_aside(self) -> dict[str, list[JsonObject]]:
        """The rows that could not be stored, by the gathered document that they belong to."""
        by_group = defaultdict(list)
        for name, row in self._states.aside(self._strategy.mirror):
            data = row.get("fields")
            if not self.single(Record(RecordMeta(name, None, ""), data)).deleted:
                by_group[self.group_names(name, data)[-1]].append(row)
        return {group: rows for group, rows in by_group.items() if not group.startswith(_NO_GROUP)}

    def _gathered(self, group: str) -> JobInput:
        members = self._groups.rows(group) | self._previewed.get(group, {})
        present = {row: member for row, member in members.items() if not member.left}
        records = self._records(present)
        unnoted = frozenset(
            record.head.id
            for record in records
            if present[record.head.id].fingerprint not in ("", fingerprint_of(record))
        )
        rows = (row for row in records if self._is_in(group, row, present[row.head.id]))
        found = replace(self.gathered(group, rows), members=members, unnoted=unnoted)
        if found.deleted or not (aside := self.set_aside.get(group)):
            return found
        name = f"Its row {aside[0]['id']}" if aside[0]["id"] else "One of its rows"
        why = (
            f"{name} was set aside, so the document would be incomplete: {aside[0]['reason']} "
            f"`syncline export {self._strategy.mirror} --set-aside` shows the row. To send the "
            "document without it, `resend` this job."
        )
        fingerprint = digest([found.fingerprint, len(aside)])
        return replace(found, fingerprint=fingerprint, incomplete=why)

    def _records(self, ids: Iterable[str]) -> list[Record]:
        remembered = {row: self._remembered.pop(row, None) for row in ids}
        others = self._mirror.get_many(row for row, record in remembered.items() if record is None)
        return [*filter(None, remembered.values()), *others]

    def _is_in(self, group: str, row: Record, member: Member) -> bool:
        names = self.group_names(row.head.id, row.data)
        return group in (names if member != Member() else names[:1])


def job_inputs(run: Run) -> JobInputs:
    return JobInputs(run.strategy, run.store, run.renderer)

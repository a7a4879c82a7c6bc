"""What a job is built from: one mirrored record, or the rows that `gather` puts together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from syncline.base import limits
from syncline.base.errors import LimitExceededError, TemplateError
from syncline.base.exactjson import Json, as_key, digest, get_path
from syncline.domain.records import Record
from syncline.stages.run import Run

_ROWS, _GROUPS = "rows of", "groups of"
# Begins the job id of a row that belongs to no document. `group_id` escapes it elsewhere.
_STRAY = "|row "


@dataclass(frozen=True)
class JobInput:
    id: str
    number: str | None
    ids: tuple[str, ...]
    data: Json
    fingerprint: str
    deleted: bool
    created: int | None = None
    versions: dict[str, str | None] = field(default_factory=dict)  # by record id
    fault: str | None = None


def group_id(values: Iterable[str]) -> str:
    return "|".join(value.replace("\\", "\\\\").replace("|", "\\|") for value in values)


class JobInputs:
    def __init__(self, run: Run) -> None:
        self._run, self._spec = run, run.strategy.source
        self._groups = run.store.groups(run.name)
        self._foreseen: dict[str, list[str]] = {}

    def gather(self, record_ids: list[str]) -> None:
        """Note which group each of these rows is in now. Earlier groups stay noted too."""
        pairs = [(self._group_of(r), r.head.id) for r in self._run.mirror.get_many(record_ids)]
        self._groups.add(_GROUPS, [(row, group) for group, row in pairs])
        self._groups.add(_ROWS, pairs)

    def foresee(self, record_ids: list[str]) -> list[str]:
        """Like `gather`, but only in memory. Gives the groups that these rows are in now."""
        pairs = [(self._group_of(r), r.head.id) for r in self._run.mirror.get_many(record_ids)]
        for group, row in pairs:
            self._foreseen.setdefault(group, []).append(row)
        return [group for group, _ in pairs]

    def touched_by(self, record_ids: list[str]) -> list[str]:
        """The ids of the jobs that these records belong to, or once did."""
        if not self._spec.gather:
            return record_ids
        groups = (group for row in record_ids for group in self._groups.members(_GROUPS, row))
        return list(dict.fromkeys(groups))

    def load(self, job_ids: Iterable[str]) -> Iterator[JobInput]:
        """Those that the mirror knows anything of."""
        if self._spec.gather:
            return map(self._gathered, job_ids)
        return map(self._single, self._run.mirror.get_many(job_ids))

    def _single(self, record: Record) -> JobInput:
        head, spec = record.head, self._spec
        mark = f"{head.digest}.{int(head.deleted)}"
        subject = JobInput(
            head.id, head.number, (head.id,), record.data, mark, head.deleted, head.created
        )
        subject = replace(subject, versions={head.id: head.version})
        if spec.mirror and spec.number:
            subject = replace(subject, number=as_key(get_path(record.data, spec.number)))
        if spec.mirror and spec.where and not head.deleted:
            try:
                passes = self._run.renderer.holds(spec.where, record=record.data)
            except (TemplateError, LimitExceededError) as error:
                return replace(subject, fault=f"source.where: {error}")
            return replace(subject, deleted=not passes)
        return subject

    def _gathered(self, group: str) -> JobInput:
        assert self._spec.gather
        noted = self._groups.members(_ROWS, group) + self._foreseen.get(group, [])
        members = self._run.mirror.get_many(noted)
        known = [self._single(record) for record in members if self._group_of(record) == group]
        # Shorter first, so that numeric ids come in their numeric order.
        known.sort(key=lambda row: (len(row.id), row.id))
        rows = [row for row in known if not row.deleted]
        if not rows:
            return JobInput(group, group, (), known[0].data if known else {}, "", deleted=True)
        fault = next((row.fault for row in rows if row.fault), None)
        if group.startswith(_STRAY):
            by = " and ".join(self._spec.gather.by)
            fault = f"Row {rows[0].id} belongs to no document: its {by} is empty or too long."
        return JobInput(
            group,
            group,
            tuple(row.id for row in rows),
            rows[0].data | {self._spec.gather.into: [row.data for row in rows]},
            digest([(row.id, row.fingerprint) for row in rows]),
            deleted=False,
            created=min((row.created for row in rows if row.created is not None), default=None),
            versions={row.id: row.versions[row.id] for row in rows},
            fault=fault,
        )

    def _group_of(self, record: Record) -> str:
        assert self._spec.gather
        values = [as_key(get_path(record.data, path)) or "" for path in self._spec.gather.by]
        group = group_id(values)
        if values[0] and len(group.encode()) <= limits.ID_BYTES:
            return group
        return _STRAY + digest(record.head.id)

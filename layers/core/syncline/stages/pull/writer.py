"""Changing the mirror so that a kill at any instant loses nothing from the journal.

The ids are saved with the lease, then the records are written, then one entry names them. Whoever
takes the lease next first appends what was left pending.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from syncline.domain.progress import ReadState
from syncline.domain.records import Record, RecordMeta
from syncline.stages.binding import source_binding
from syncline.stages.pull.id_hashes import mark
from syncline.stages.pull.stored_ids import with_stored_ids
from syncline.stages.run import Run
from syncline.store.leases import Lease

IDS_IN_AN_ENTRY = 200
_OLDER = "The source showed an older version than the mirror has. To take it, edit it there."


class Writer:
    def __init__(self, run: Run, lease: Lease[ReadState]) -> None:
        self._run, self._lease, self._mirror = run, lease, run.mirror

    def recover(self) -> None:
        if pending := self._lease.state.pending:
            heads = self._mirror.heads(pending)
            self._announce(sum(not head.deleted for head in heads.values()))

    def store(
        self, records: Sequence[Record], spare: Callable[[RecordMeta], None] | None = None
    ) -> None:
        """Write what has changed. With `spare`, a live record is handed to it, not deleted."""
        for at in range(0, len(records), IDS_IN_AN_ENTRY):
            some = records[at : at + IDS_IN_AN_ENTRY]
            stored = self._stored([record.head.id for record in some])
            if not self._lease.state.canonical_ids:
                unknown = [record for record in some if record.head.id not in stored]
                renamed = with_stored_ids(unknown, self._mirror, self._run.id_path)
                stored |= self._mirror.heads(record.head.id for record in renamed.values())
                some = [renamed.get(record.head.id, record) for record in some]
            changed: dict[str, Record] = {}
            for record in some:
                earlier = changed.get(record.head.id)  # Two pages may show one record.
                old = earlier.head if earlier else stored.get(record.head.id)
                change = _change(record.head, old)
                if change == "deleted" and spare and old:
                    spare(old)
                    continue
                self._run.report.counts[change] += 1
                if change == "older":
                    self._run.log.warning(_OLDER, record=record.head.id)
                if change in ("created", "updated", "deleted"):
                    changed[record.head.id] = record
            self._write(list(changed.values()), stored)

    def delete(self, records: Iterable[Record]) -> None:
        live = {record.head.id: record for record in records}
        tombstones = [Record(replace(r.head, deleted=True), r.data) for r in live.values()]
        self._write(tombstones, {name: record.head for name, record in live.items()})
        self._run.report.counts["deleted"] += len(live)

    def erase(self, heads: Sequence[RecordMeta]) -> int:
        """Leave not even a tombstone."""
        if heads:
            self._intend({head.id: not head.deleted for head in heads})
            self._mirror.erase(head.id for head in heads)
            self._announce(0)
        return len(heads)

    def bind(self) -> None:
        self._lease.state.source = self._lease.state.source or source_binding(
            self._run.source, self._run.strategy.source
        )

    @cached_property
    def _only_these(self) -> set[int] | None:
        """Where this run found the mirror empty, the ids that it may hold by now."""
        return set() if not self._lease.state.journal and self._mirror.journal.is_empty() else None

    def _stored(self, ids: list[str]) -> dict[str, RecordMeta]:
        if self._only_these is None:
            return self._mirror.heads(ids)
        self._lease.state.canonical_ids = True
        met_before = [name for name in ids if mark(name) in self._only_these]
        self._only_these.update(map(mark, ids))
        return self._mirror.heads(met_before)

    def _write(self, records: Sequence[Record], before: Mapping[str, RecordMeta]) -> None:
        if records:
            ids = [record.head.id for record in records]
            self._intend({name: name in before and not before[name].deleted for name in ids})
            self._mirror.write(records, before)
            self._announce(sum(not record.head.deleted for record in records))

    def _intend(self, was_live: dict[str, bool]) -> None:
        self.bind()
        self._lease.state.pending = was_live
        self._lease.save()

    def _announce(self, live_now: int) -> None:
        """Not saved here: the next save carries it, and doing it twice is harmless."""
        state = self._lease.state
        state.journal = self._mirror.journal.append(list(state.pending))
        state.records += live_now - sum(state.pending.values())
        state.pending = {}


def _change(new: RecordMeta, old: RecordMeta | None) -> str:
    if old and new.is_older_than(old):
        return "older"
    if old is None or old.deleted:
        return "left_out" if new.deleted else "created"
    if new.is_same_as(old):
        return "unchanged"
    return "deleted" if new.deleted else "updated"

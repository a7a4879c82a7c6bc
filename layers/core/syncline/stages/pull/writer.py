"""Writes records to the mirror, so that a kill at any instant loses nothing from the journal.

The ids are saved with the lease, then the records are written, then one journal entry names them.
The next holder of the lease first appends any ids that were left pending.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

from syncline.base.exactjson import JsonObject
from syncline.base.keys import IdPath
from syncline.domain.guards import too_many_deletes
from syncline.domain.indexes import named_indexes
from syncline.domain.progress import Control, ReadState
from syncline.domain.records import Record, RecordMeta
from syncline.stages.pull.id_hashes import id_hash
from syncline.stages.pull.stored_ids import with_stored_ids
from syncline.stages.run import Run, RunContext
from syncline.store.leases import Lease, LeaseLostError
from syncline.store.mirror import Mirror

BATCH_SIZE = 200  # ids in one journal entry
_OLDER = (
    "The source showed an older version than the mirror has. The mirror keeps the newer one, "
    "unless a reconcile finds that the source has really gone back."
)

# Each record that was written, with what the mirror held before.
Written: TypeAlias = list[tuple[RecordMeta, RecordMeta | None]]


@contextmanager
def writing(run: Run) -> Iterator["Writer"]:
    """Take the read lease, and finish what its last holder left pending."""
    states, writer = run.store.states, None

    def request_reconcile(control: Control) -> None:
        assert writer
        control.reconcile_requested_at = int(run.clock.now())
        control.late_ids = sorted({*(control.late_ids or ()), *writer.late_ids}) or None

    try:
        with states.lease(run.name, ReadState) as lease:
            writer = Writer(run.context, lease, run.mirror, run.id_path, run.bindings.source)
            writer.recover()
            yield writer
    except LeaseLostError:
        # A batch write has no condition, so the last one may have landed on newer data.
        if writer and writer.has_written:
            states.control(run.name, request_reconcile)
        raise


class Writer:
    def __init__(
        self,
        context: RunContext,
        lease: Lease[ReadState],
        mirror: Mirror,
        id_path: IdPath,
        binding: Callable[[], JsonObject],
    ) -> None:
        self.lease = lease
        self.has_written = False
        self.late_ids: list[str] = []  # written after the lease had ended, and not announced
        self.loaded_heads: dict[str, RecordMeta] | None = None  # all of them, once loaded
        self._excluded_count = 0  # unchanged records that `where` no longer lets in
        self._context, self._state, self._mirror = context, lease.state, mirror
        self._id_path, self._binding = id_path, binding

    def recover(self) -> None:
        if pending := self._state.pending:
            heads = self._mirror.heads(pending)
            self._append_to_journal(sum(not head.deleted for head in heads.values()))

    def load_heads(self) -> None:
        """Read every record's metadata now, for a run that will meet most of them.

        DynamoDB bills a read by id as 4 KB at least, and a walk only for the bytes that it passes.
        The copy stays true, since only the holder of the lease writes records.
        """
        heads = {}
        for head in self._mirror.walk_heads():
            heads[head.id] = head
            self._context.deadline.check()
        self.loaded_heads = heads

    def store(
        self,
        records: Sequence[Record],
        withhold: Callable[[RecordMeta, RecordMeta], None] | None = None,
        restore: Mapping[str, str] | None = None,
    ) -> Written:
        """Write the records that have changed.

        With `withhold`, no live record becomes a tombstone: `withhold(new, stored)` is called
        instead, as it is for each older version. `restore` names the records that may go back to
        an older version, each with the `revision` that the mirror must still hold.
        """
        written: Written = []
        counts = self._context.report.counts
        for at in range(0, len(records), BATCH_SIZE):
            batch, stored = self._with_stored_heads(records[at : at + BATCH_SIZE])
            changed: dict[str, Record] = {}
            batch = batch if withhold else self._guard_where(batch, stored)
            for record in batch:
                new = record.head
                earlier = changed.get(new.id)  # Two pages may show one record.
                old = earlier.head if earlier else stored.get(new.id)
                change = _classify(new, old)
                if change == "older" and old and restore and restore.get(new.id) == old.revision:
                    counts["restored"] += 1
                    change = _classify(new, replace(old, version=None))
                elif change in ("older", "deleted") and old and withhold:
                    withhold(new, old)
                    if change == "deleted":
                        continue
                counts[change] += 1
                if change == "older":
                    self._context.log.warning(_OLDER, record=new.id)
                if change in ("created", "updated", "deleted"):
                    changed[new.id] = record
            self._write(list(changed.values()), stored)
            written += [(record.head, stored.get(name)) for name, record in changed.items()]
        return written

    def delete(self, revisions: Mapping[str, str]) -> list[str]:
        """Turn records into tombstones, except those that have changed since. Gives their ids."""
        records = self._mirror.get_many(revisions)
        live = {r.head.id: r for r in records if r.head.revision == revisions[r.head.id]}
        tombstones = [Record(replace(r.head, deleted=True), r.data) for r in live.values()]
        self._write(tombstones, {name: record.head for name, record in live.items()})
        self._context.report.counts["deleted"] += len(live)
        return list(live)

    def erase(self, heads: Iterable[RecordMeta]) -> int:
        """Remove records without leaving tombstones. Gives their number."""
        was_live = {head.id: not head.deleted for head in heads}
        if was_live:
            self._save_pending(was_live)
            self._mirror.erase(was_live)
            self._append_to_journal(0)
        return len(was_live)

    def bind(self) -> None:
        """Note which source the mirror belongs to, if that is not noted yet."""
        self._state.source = self._state.source or self._binding()

    def _guard_where(
        self, records: Sequence[Record], stored: Mapping[str, RecordMeta]
    ) -> Sequence[Record]:
        """Leave a mass delete to the reconcile, if a change of `where` is its only cause."""
        excluded = {
            new.id
            for new in (record.head for record in records if record.head.deleted)
            if (old := stored.get(new.id)) and not old.deleted and old.digest == new.digest
        }
        if not excluded:
            return records
        state, name = self._state, self._context.strategy.name
        mirrored = state.records + self._excluded_count
        self._excluded_count += len(excluded)
        if not state.held and too_many_deletes(self._excluded_count, mirrored):
            state.held = (
                f"`source.where` now leaves out so many records of {name} that the pull keeps "
                f"them. If that is right, run `syncline reconcile {name} --force`."
            )
        return [r for r in records if r.head.id not in excluded] if state.held else records

    def _with_stored_heads(
        self, records: Sequence[Record]
    ) -> tuple[Sequence[Record], dict[str, RecordMeta]]:
        """Give the records under the ids that the mirror knows, and what it holds of them."""
        stored = self._stored_heads([record.head.id for record in records])
        if self._state.canonical_ids:
            return records, stored
        unknown = [record for record in records if record.head.id not in stored]
        renamed = with_stored_ids(unknown, self._mirror, self._id_path)
        stored |= self._mirror.heads(record.head.id for record in renamed.values())
        return [renamed.get(record.head.id, record) for record in records], stored

    @cached_property
    def _first_load_ids(self) -> set[int] | None:
        """If this run found the mirror empty, the ids that it has met. No others need a read."""
        return set() if not self._state.journal and self._mirror.journal.is_empty() else None

    def _stored_heads(self, ids: list[str]) -> dict[str, RecordMeta]:
        if self._first_load_ids is None:
            if (loaded := self.loaded_heads) is None:
                return self._mirror.heads(ids)
            return {name: loaded[name] for name in ids if name in loaded}
        self._state.canonical_ids = True
        met_before = [name for name in ids if id_hash(name) in self._first_load_ids]
        self._first_load_ids.update(map(id_hash, ids))
        return self._mirror.heads(met_before)

    def _write(self, records: Sequence[Record], before: Mapping[str, RecordMeta]) -> None:
        if records:
            ids = [record.head.id for record in records]
            self._save_pending({name: name in before and not before[name].deleted for name in ids})
            self._mirror.write(records, before, named_indexes(self._state.indexes))
            self._keep_lease(ids)
            if self.loaded_heads is not None:
                self.loaded_heads |= {record.head.id: record.head for record in records}
            self._append_to_journal(sum(not record.head.deleted for record in records))

    def _keep_lease(self, written: list[str]) -> None:
        """If the lease ended during a write, announce only what cannot have replaced newer data.

        The next holder names all pending ids once. It names an id again if it writes that record.
        """
        try:
            self.lease.keep()
        except LeaseLostError:
            journal = self._mirror.journal
            named = Counter(name for one in journal.after(self._state.journal) for name in one.ids)
            self.late_ids = [name for name in written if named[name] > 1]
            if safe := [name for name in written if named[name] < 2]:
                journal.append(safe)
            raise

    def _save_pending(self, was_live: dict[str, bool]) -> None:
        self.bind()
        self._state.pending = was_live
        self.lease.save()
        self.has_written = True

    def _append_to_journal(self, live_now: int) -> None:
        """The state is saved later. If that fails, the entry is repeated, which is harmless."""
        state = self._state
        state.journal = self._mirror.journal.append(list(state.pending))
        state.records += live_now - sum(state.pending.values())
        state.pending = {}


def _classify(new: RecordMeta, old: RecordMeta | None) -> str:
    """Name the change from `old` to `new`, as a run's summary counts it."""
    is_mirrored = old is not None and not old.deleted
    if new.deleted and not is_mirrored:
        return "left_out"
    if old and new.is_older_than(old):
        return "older"
    if old is None or old.deleted:
        return "created"
    if new.is_same_as(old):
        return "unchanged"
    return "deleted" if new.deleted else "updated"

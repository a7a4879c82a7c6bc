"""Notes which gathered document each changed row belongs to, and when the row changed."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache

from syncline.base.exactjson import Json
from syncline.connectors.base import Source
from syncline.domain.progress import ReadState
from syncline.domain.records import Record
from syncline.stages.generate.inputs import JobInputs, fingerprint_of
from syncline.store.groups import Groups, Member
from syncline.store.mirror import Mirror


class GroupNamer:
    """Names a row's group. A group that stored format 1 named `7.0` keeps that name."""

    def __init__(self, inputs: JobInputs, groups: Groups, *, format_1: bool) -> None:
        self._inputs, self.format_1, self._has_rows = inputs, format_1, cache(groups.has_rows)

    def name(self, row_id: str, data: Json) -> str:
        names = self._inputs.group_names(row_id, data)
        if not self.format_1 or len(set(names)) == 1:
            return names[-1]
        return next(filter(self._has_rows, names), names[-1])


class Gatherer:
    """With `is_new`, no row has been noted yet, which saves looking each one up."""

    def __init__(
        self,
        namer: GroupNamer,
        inputs: JobInputs,
        mirror: Mirror,
        groups: Groups,
        source: Source,
        *,
        is_new: bool,
    ) -> None:
        self._namer, self._inputs, self._mirror = namer, inputs, mirror
        self._groups, self._source = groups, source
        self._is_new = is_new
        self._changed: set[str] = set()  # the rows that this run has noted

    def note(
        self,
        entries: Mapping[str, int],
        built_until: int,
        read_state: Callable[[], ReadState],
        mark_changed: Callable[[Iterable[str]], None],
    ) -> None:
        """Note these rows, each with its journal entry. It is safe to repeat after a kill.

        Entries up to `built_until` were built before `gather.by` changed, so they are no changes.
        """
        rows = list(self._mirror.get_many(entries))
        # Read after the rows, since a read that began meanwhile may have written some of them.
        read = read_state()
        seen_at = read.read_at or max(read.pulled_at or 0, read.reconciled_at or 0)
        noted = self._groups.groups_of(self._changed & entries.keys() if self._is_new else entries)
        members: dict[tuple[str, str], Member] = {}
        groups_of: dict[str, tuple[str, str]] = {}
        for row in rows:
            row_id, entry = row.head.id, entries[row.head.id]
            group = self._namer.name(row_id, row.data)
            self._inputs.remember(row)
            member = Member(entry=entry)
            if entry > built_until:
                member = Member(fingerprint_of(row), entry, self._changed_at(row, seen_at))
            # A note on a row is no change. But an earlier entry may have shown this entry's change.
            is_same = noted.get(row_id) == (group, member.fingerprint)
            if is_same and row_id not in self._changed and self._is_member(group, row_id, member):
                continue
            self._changed.add(row_id)
            for earlier in self._earlier_groups(row_id, noted):
                members[earlier, row_id] = member._replace(left=True)
            members[group, row_id], groups_of[row_id] = member, (group, member.fingerprint)
        mark_changed({group for (group, _), member in members.items() if member.fingerprint})
        self._groups.put_rows(members)
        self._groups.put_groups_of(groups_of)

    def _is_member(self, group: str, row_id: str, member: Member) -> bool:
        """A killed run may have stored another version of the row in its group, and no more."""
        stored = self._groups.row(group, row_id)
        return stored is not None and not stored.left and stored.fingerprint == member.fingerprint

    def _earlier_groups(self, row_id: str, noted: Mapping[str, tuple[str, str]]) -> list[str]:
        if row_id in noted:
            return [noted[row_id][0]]
        return self._groups.format_1_groups_of(row_id) if self._namer.format_1 else []

    def _changed_at(self, row: Record, seen_at: int) -> int:
        """The row's own timestamp if that explains the change, or else when the change was read."""
        stamp = max(self._source.metadata(row.data).stamps.values(), default=None)
        if row.head.deleted or stamp is None or stamp < row.head.since:
            return seen_at
        return min(stamp, seen_at)

"""Answers lookups from the store."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache

from syncline.base.clock import Deadline
from syncline.base.exactjson import JsonObject
from syncline.base.keys import key_spellings, match_key
from syncline.config.project import Project
from syncline.config.strategies import Strategy
from syncline.domain.indexes import ODD_NUMBERS, Index, index_values, is_built
from syncline.domain.progress import Progress, ReadState
from syncline.domain.records import Record
from syncline.jobs.model import Job
from syncline.stages.generate.parts import PartIndex
from syncline.store.shards import can_be_id
from syncline.store.store import Store


class StoredLookups:
    """A strategy's progress is read before its data, so that every later change wakes the job.

    `build_indexes` is asked once for a mirror that lacks an index, and says whether it built them.
    """

    def __init__(
        self,
        project: Project,
        store: Store,
        progress: Mapping[str, Progress],
        deadline: Deadline,
        build_indexes: Callable[[str], bool],
    ) -> None:
        self._store, self._progress, self._deadline = store, progress, deadline
        self._indexes_of, self._build_indexes = cache(project.indexes_of), cache(build_indexes)
        self._walked: dict[tuple[str, Index], dict[tuple[str, ...] | None, list[str]]] = {}

    def read_state(self, mirror: str) -> ReadState:
        return self._progress[mirror].read

    def jobs(self, strategy: Strategy, ids: list[str]) -> list[Job]:
        is_marked = self._progress[strategy.name].control.has_parts
        splits = bool(strategy.target and strategy.target.split)
        index = PartIndex(self._store, strategy.name, splits=splits, is_marked=is_marked)
        families = (index.jobs_of([name])[name] for name in filter(can_be_id, ids))
        return [stored.job for stored in next(filter(None, families), {}).values()]

    def records(self, mirror: str, by: JsonObject) -> list[Record]:
        read, stored = self.read_state(mirror), self._store.mirror(mirror)
        if where := by.get("where"):
            index = tuple(sorted(where))
            return self._matching(mirror, read, index, tuple(match_key(where[p]) for p in index))
        (key,) = by.values()
        for spelling in key_spellings(key):
            found = [stored.get(spelling)] if "id" in by else stored.numbered(spelling)
            if live := _live(found):
                return live
        if "id" in by or ODD_NUMBERS not in self._indexes_of(mirror):
            return []
        return self._matching(mirror, read, ODD_NUMBERS, (match_key(key),))

    def _matching(
        self, mirror: str, read: ReadState, index: Index, values: tuple[str, ...]
    ) -> list[Record]:
        """Without its index, the first lookup on a set of fields walks the mirror for the rest."""
        stored = self._store.mirror(mirror)
        if not all(values):
            return []
        is_wanted = index in self._indexes_of(mirror)
        if is_built(index, read) or (is_wanted and self._build_indexes(mirror)):
            return list(stored.matching(index, values))
        if (mirror, index) not in self._walked:
            ids = defaultdict(list)
            for record in stored.walk():
                self._deadline.check()
                ids[index_values(index, record)].append(record.head.id)
            self._walked[mirror, index] = dict(ids)
        return _live(stored.get_many(self._walked[mirror, index].get(values, [])))


def _live(records: Iterable[Record | None]) -> list[Record]:
    return [record for record in records if record and not record.head.deleted]

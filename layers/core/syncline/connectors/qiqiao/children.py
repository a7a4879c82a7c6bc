"""Reads the sub-form rows of a page of records, in bulk where that is cheaper and safe.

The sub-form call serves one parent. For many parents, the sub-form is listed once as a form of its
own. `/query` could select by parent, but it writes dates and lists differently, which would change
the mirrored records. Whatever the list cannot vouch for is read with the sub-form call.
"""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from syncline.base.errors import RejectedError, ThrottledError, TransientError
from syncline.base.exactjson import Json, JsonObject, as_key, serialize
from syncline.connectors.qiqiao.form import Form, facts_of, id_of, oldest_first

_CALLS_AT_ONCE = 8
_FEWEST_PARENTS = 20
_PAGE_SIZE = 1000
_MOST_PAGES = 100
_MOST_ROWS = 30_000  # they are held in memory
_MOST_SAMPLES = 5
_SAVE_SECONDS = 60  # a parent's rows are saved within this time of the parent itself


@dataclass
class _Snapshot:
    """All rows of a sub-form at one moment."""

    by_parent: dict[str, list[Json]]
    rows: list[Json]  # newest first
    began: int  # no later than when its read began, in the source's epoch seconds
    newest: int  # the latest edit among its rows
    is_outdated: bool = False
    # The versions of parents that were read while the sub-form was still as it is here.
    covered: set[tuple[str, str | None]] = field(default_factory=set)


class SubForm:
    """One sub-form of a source, for the length of one run. It serves one page at a time."""

    def __init__(self, form: Form, key: str, page_size: int) -> None:
        self._form, self._key, self._page_size = form, key, page_size
        self._snapshot: _Snapshot | None = None
        self._has_tried_listing = False

    def rows_of(self, parents: dict[str, Json], parents_left: int) -> dict[str, list[Json]]:
        """Give every row of each parent, or raise. `parents_left` counts later pages too."""
        rows = {}
        try:
            rows = self._from_snapshot(parents, parents_left)
        except ThrottledError:
            raise
        except (RejectedError, TransientError):
            self._snapshot = None  # The account may not be allowed to list the sub-form.
        rest = [name for name in parents if name not in rows]
        with ThreadPoolExecutor(_CALLS_AT_ONCE) as pool:
            return rows | dict(zip(rest, pool.map(self._rows_of_one, rest), strict=True))

    def _rows_of_one(self, parent_id: str) -> list[Json]:
        return self._form.children(parent_id, self._key)

    def _from_snapshot(self, parents: dict[str, Json], parents_left: int) -> dict[str, list[Json]]:
        versions = {name: (name, facts_of(parent).version) for name, parent in parents.items()}
        if parents and not self._has_tried_listing and parents_left >= _FEWEST_PARENTS:
            self._has_tried_listing = True
            self._snapshot = self._take_snapshot(list(parents), min(parents_left // 2, _MOST_PAGES))
            if self._snapshot:
                self._snapshot.covered.update(versions.values())
        if not (snapshot := self._snapshot):
            return {}
        # These may have been saved since the snapshot.
        recent = {
            name: time
            for name, parent in parents.items()
            if versions[name] not in snapshot.covered
            and (time := _edited_at(parent) or float("inf")) >= snapshot.began - _SAVE_SECONDS
        }
        if len(recent) > 2 and not snapshot.is_outdated:
            snapshot.is_outdated = self._has_changed(snapshot, max(recent.values()))
            if not snapshot.is_outdated:
                snapshot.covered.update(versions.values())
                recent = {}
        return {
            name: oldest_first(snapshot.by_parent.get(name, []))
            for name in parents
            if name not in recent
        }

    def _take_snapshot(self, parent_ids: list[str], most_pages: int) -> _Snapshot | None:
        if not (rows := self._list_all(most_pages)):
            return None  # An empty list may only mean that the account cannot see the rows.
        by_parent: dict[str, list[Json]] = defaultdict(list)
        for row in rows:
            by_parent[as_key(_fields(row).get(self._key)) or ""].append(row)
        by_parent.pop("", None)
        # A parent with no rows is sampled too, since the list may hide rows that the call shows.
        childless = [name for name in parent_ids if name not in by_parent][:1]
        agrees = all(
            _same(oldest_first(by_parent.get(name, [])), self._rows_of_one(name))
            for name in _samples(by_parent) + childless
        )
        times = _edited_at(rows[0]), max(map(_edited_at, rows))
        return _Snapshot(dict(by_parent), rows, *times) if by_parent and agrees else None

    def _list_all(self, most_pages: int) -> list[Json]:
        """Give all rows, or none if that costs too much or cannot be proved.

        With the newest first, a row that is added meanwhile is never counted. So as many distinct
        rows as the first page's total show that none was skipped.
        """
        size = _PAGE_SIZE
        try:
            page, total = self._form.page(1, size)
        except RejectedError:  # Some installs refuse large pages.
            size = self._page_size
            page, total = self._form.page(1, size)
        if not (page and total and len(page) <= total <= min(len(page) * most_pages, _MOST_ROWS)):
            return []
        size, rows = len(page), {id_of(row): row for row in page}
        for number in range(2, total // size + 3):
            if len(rows) >= total:
                break
            rows |= {id_of(row): row for row in self._form.page(number, size)[0]}
        # A source that caps its total would have left out the oldest rows.
        oldest, _ = self._form.page(1, 1, isAsc=True)
        is_whole = len(rows) == total and None not in rows and oldest and id_of(oldest[0]) in rows
        return list(rows.values()) if is_whole else []

    def _has_changed(self, snapshot: _Snapshot, parent_edited_at: float) -> bool:
        """The total shows a delete, the newest row an insert, and a window an edit."""
        newest, total = self._form.page(1, 1)
        if total != len(snapshot.rows) or not _same(newest, snapshot.rows[:1]):
            return True
        if parent_edited_at <= snapshot.newest:
            return False
        since = snapshot.newest * 1000 + 999
        return bool(self._form.page(1, 1, startTime=since, endTime=since * 2)[0])


def _samples(by_parent: dict[str, list[Json]]) -> list[str]:
    """Choose a few parents whose rows, together, have a value in every field that is in use."""
    filled = {
        parent: {name for row in rows for name, value in _fields(row).items() if value}
        for parent, rows in by_parent.items()
    }
    unseen, samples = set().union(*filled.values()), list[str]()
    while unseen and len(samples) < _MOST_SAMPLES:
        samples.append(max(filled, key=lambda parent: len(filled[parent] & unseen)))
        unseen -= filled[samples[-1]]
    return samples


def _fields(row: Json) -> JsonObject:
    return row.get("variables") or {}


def _edited_at(row: Json) -> int:
    return facts_of(row).stamps.get("lastModifyDate", 0)


def _same(rows: Sequence[Json], others: Sequence[Json]) -> bool:
    return serialize(rows, sort_keys=True) == serialize(others, sort_keys=True)

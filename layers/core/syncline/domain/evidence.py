"""Decides whether a list that lacks a record could have shown it.

A source may cut a list off at a limit, or stop listing old rows, and say nothing about either.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

DAY = 86400
_USUAL_RETENTION_DAYS = (30, 60, 90, 180, 365, 730)


@dataclass(frozen=True, slots=True)
class ListedRow:
    """The values by which a source may sort a row."""

    id: str
    created: int | None
    version: str | None


def is_usual_limit(rows: int) -> bool:
    """Whether a list of this length may have been cut off: 10, 20, 25, 300, 1,500 and the like."""
    digits = str(rows).rstrip("0")
    return rows >= 10 and (len(digits) == 1 or digits == "25" or rows % 500 == 0)


def may_be_cut_off(rows: int, longest: int, past_end: int) -> bool:
    """Whether a limit may have ended a list at this number of rows.

    `longest` is the most rows that the source has ever listed for one query. `past_end` counts the
    missing records that the list's order puts after its last row.
    """
    if rows >= longest:
        return is_usual_limit(rows) or (rows >= 5 and past_end >= 2)
    # The limit would have to be new. Deletes are likelier, unless it is one of the commonest.
    is_common = rows >= 300 or str(rows).rstrip("0") in ("1", "2", "25", "5")
    return is_usual_limit(rows) and is_common and longest - rows >= 2


def sorts_inside(row: ListedRow, listed: Sequence[ListedRow]) -> bool | None:
    """Whether the list's order puts `row` before its last row, where no limit can hide it.

    None if the list has no clear order.
    """
    rows = [*listed, row]
    # Shorter ids first, so that numbers sort as numbers.
    orders: list[list[Any]] = [[(len(r.id), r.id) for r in rows], [r.created for r in rows]]
    verdicts = [
        _direction([own, keys[-1]]) == direction
        for *keys, own in orders
        if (direction := _direction(keys))
    ]
    return all(verdicts) if verdicts else None


def puts_edits_last(listed: Sequence[ListedRow]) -> bool:
    """Whether the list may be sorted by version, so that an edit moves any row to its end."""
    return _direction([row.version for row in listed]) > 0


def may_be_archived(time: int, listed_times: Sequence[int], now: float, shown_at: int) -> bool:
    """Whether the source may just have stopped listing rows as old as `time`.

    That is so if a usual retention period ends between `time` and the oldest row that is listed.
    `listed_times` holds the oldest and the newest time listed, or nothing if no row was.
    A period does not count if it had already ended at `shown_at`, when the row was still listed.
    """
    oldest, newest = listed_times or (now, now)
    if oldest <= time or newest - time < 7 * DAY:
        return False
    periods = (days * DAY for days in _USUAL_RETENTION_DAYS if time + days * DAY > shown_at)
    return any(time < now - period < oldest + DAY for period in periods)


def _direction(keys: Sequence[Any]) -> int:
    """Give 1 if the keys rise, -1 if they fall, and 0 if they do neither."""
    if len(keys) < 2 or None in keys or keys[0] == keys[-1]:
        return 0
    if all(a <= b for a, b in pairwise(keys)):
        return 1
    return -1 if all(a >= b for a, b in pairwise(keys)) else 0

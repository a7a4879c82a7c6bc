"""An index finds a mirror's live records by the values of some fields. It is named by its paths."""

from collections.abc import Iterable
from typing import TypeAlias

from syncline.base.exactjson import get_path, loads, serialize
from syncline.base.keys import match_key
from syncline.domain.progress import ReadState
from syncline.domain.records import Record, RecordMeta

Index: TypeAlias = tuple[str, ...]  # sorted paths
# This one has only the numbers that are stored in an odd spelling, as with invisible characters.
ODD_NUMBERS: Index = ()


def index_name(index: Index) -> str:
    return serialize(list(index)).decode()


def named_indexes(names: Iterable[str]) -> list[Index]:
    return [tuple(loads(name)) for name in names]


def is_built(index: Index, read: ReadState) -> bool:
    return read.indexes.get(index_name(index), "") is None


def index_values(index: Index, record: Record) -> tuple[str, ...] | None:
    """The values under which the index lists this record, or None if it does not."""
    if index == ODD_NUMBERS:
        values: tuple[str, ...] = (_odd_number(record.head),)
    else:
        values = tuple(match_key(get_path(record.data, path)) for path in index)
    return values if all(values) and not record.head.deleted else None


def _odd_number(head: RecordMeta) -> str:
    key = match_key(head.number)
    return "" if key == head.number else key

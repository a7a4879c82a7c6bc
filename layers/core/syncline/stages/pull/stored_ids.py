"""Matches rows to records that were stored under another spelling of their numeric id.

A mirror that release 0.1 began may hold the id 1 as "1.0". Such a record keeps that id for good,
because its job, its notes and the change feed's consumers all know it by that id.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from syncline.base.exactjson import get_path
from syncline.base.keys import IdPath, key_spellings, row_id
from syncline.domain.records import Record
from syncline.store.mirror import Mirror

_OTHER_SPELLING = re.compile(r"-?[0-9]+(\.[0-9]*0|(\.[0-9]+)?E[+-][0-9]+)")


def with_stored_ids(
    records: Sequence[Record], mirror: Mirror, id_path: IdPath
) -> dict[str, Record]:
    """Gives those of `records` that the mirror holds under another spelling, by their own ids."""
    if not isinstance(id_path, str):  # That release had no ids of several fields.
        return {}
    by_id = {record.head.id: record for record in records}
    spellings = {s for record in records for s in key_spellings(get_path(record.data, id_path))}
    return {
        own: Record(replace(by_id[own].head, id=stored.head.id), by_id[own].data)
        for stored in mirror.get_many(sorted(spellings - by_id.keys()))
        if (own := row_id(stored.data, id_path)) in by_id
    }


def id_in_source(stored_id: str, mirror: Mirror, id_path: IdPath) -> str:
    """Gives the id that a read of the source yields for this stored record."""
    record = mirror.get(stored_id) if _OTHER_SPELLING.fullmatch(stored_id) else None
    return (record and row_id(record.data, id_path)) or stored_id

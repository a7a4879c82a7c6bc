"""Finds the gathered documents that `start` cuts, by listing the rows from just before it."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import pairwise

from syncline.base.errors import RejectedError
from syncline.domain.records import Record
from syncline.stages.pull.pages import Page
from syncline.stages.pull.reader import Reader, UnprovedWindowError
from syncline.stages.pull.row_parser import Batch
from syncline.stages.pull.writer import writing
from syncline.stages.run import Run

_HOUR, _DAY = 3600, 86400
_SECONDS_BACK = (0, _HOUR, _DAY, 7 * _DAY, 31 * _DAY)  # the nearest rows first
_MOST_ROWS = 5000
_MOST_WINDOWS = 48


class _EnoughRowsError(Exception):
    pass


def rows_before_start(run: Run, start: int) -> Iterator[Record]:
    """List rows without storing them. Raises `LeaseBusyError` while another run reads."""
    rows: dict[str, Record] = {}

    def note(_: Page, batch: Batch) -> None:
        rows.update(batch.records)
        if len(rows) > _MOST_ROWS:
            raise _EnoughRowsError

    options = replace(run.options, asked_at=None, on_progress=None)
    upstream = Run(run.runtime, run.upstream, "confirm", options)
    with closing(upstream), writing(upstream) as writer:
        reader, longest = Reader.of(upstream, writer), upstream.source.longest_window
        earliest = max(start - _MOST_WINDOWS * longest, 0) if longest else 0
        edges = sorted({max(start - back, earliest) for back in _SECONDS_BACK}, reverse=True)
        # A source may refuse so early a window. Then nothing more can be known.
        with suppress(_EnoughRowsError, RejectedError, UnprovedWindowError):
            for end, begin in pairwise(edges):
                reader.read(reader.plan(begin, end), note, lambda _: [])
    for row in rows.values():
        # A request with no end also lists later rows, which the pulls bring.
        stamps = upstream.source.metadata(row.data).stamps.values()
        if not row.head.deleted and min(stamps, default=0) <= start:
            yield row

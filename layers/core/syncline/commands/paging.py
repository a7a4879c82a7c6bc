"""Splits long output into pages that fit a function's 6 MB reply, even after JSON escaping."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from syncline.base import exactjson
from syncline.base.errors import DeadlineExceededError
from syncline.base.exactjson import Json
from syncline.base.limits import MB
from syncline.commands.call import Call
from syncline.commands.result import Result, Row

# The position after one step of a command's work, and the step's row if it has one.
Step: TypeAlias = tuple[Json, Row | None]

_PAGE_BYTES = 1 * MB
_LARGE_ROW_BYTES = MB // 2  # such a row begins a page
_ESCAPED_ROW_BYTES = 5 * MB  # a row that is larger, once escaped, goes in pieces
_PIECE_BYTES = 1 * MB


def page(call: Call, steps_after: Callable[[Json], Iterable[Step[Row]]]) -> Result[Row]:
    """Return the next page of the steps. The step that begins a page may be run twice."""
    start, last_piece = call.position or (None, None)
    rows: list[Row] = []
    position, size = start, 0
    try:
        for after, row in steps_after(start):
            if row is not None and len(rows) == call.page_size:
                break  # only now, so that the last page has no continuation
            data = b"" if row is None else exactjson.dumps(row)
            if len(data) > _LARGE_ROW_BYTES:
                if rows:
                    break
                if len(json.dumps(data.decode())) > _ESCAPED_ROW_BYTES:
                    return _piece(call, row, last_piece, position, after)
            rows += [] if row is None else [row]
            position, size = after, size + len(data)
            if size >= _PAGE_BYTES or call.is_late:
                break
        else:
            return Result(rows)
    except DeadlineExceededError:
        if not rows and position == start:
            raise
    return Result(rows, continuation=call.continuation([position, None]))


def counted(rows: Callable[[], Iterable[Row]]) -> Callable[[Json], Iterator[Step[Row]]]:
    """Make steps of a list that has no cursor. The list is read again for each page."""
    return lambda done: ((n, row) for n, row in enumerate(rows(), 1) if n > (done or 0))


def _piece(call: Call, row: Json, last_piece: Json, before: Json, after: Json) -> Result[Any]:
    data = exactjson.dumps(row, ascii_only=True)
    digest = exactjson.fingerprint(data)
    # A row that has changed since its last piece starts again.
    start = last_piece[1] if last_piece and last_piece[0] == digest else 0
    end = start + _PIECE_BYTES
    position = [before, [digest, end]] if end < len(data) else [after, None]
    piece = {"piece": data[start:end].decode(), "at": start, "of": len(data)}
    return Result([piece], continuation=call.continuation(position))

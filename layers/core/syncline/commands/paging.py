"""Long output in pages that fit a function's 6 MB reply, even where escaping triples them."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from syncline.base import exactjson
from syncline.base.errors import DeadlineExceededError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.limits import MB
from syncline.commands.call import Call
from syncline.commands.result import Result

# The place that goes on after a step, and its row if it has one.
Step: TypeAlias = tuple[Json, JsonObject | None]

_PAGE_BYTES = 1 * MB
_LARGE_ROW_BYTES = MB // 2  # such a row begins a page
_ESCAPED_ROW_BYTES = 5 * MB  # a row that is larger, once escaped, goes in pieces
_PIECE_BYTES = 1 * MB


def page(call: Call, steps_after: Callable[[Json], Iterable[Step]]) -> Result:
    """The next page of the steps. A step with a large row may be asked for more than once."""
    place, begun = call.place or (None, None)
    rows: list[JsonObject] = []
    size = 0
    try:
        for after, row in steps_after(place):
            data = b"" if row is None else exactjson.dumps(row)
            if len(data) > _LARGE_ROW_BYTES:
                if rows:
                    break
                if row and len(json.dumps(data.decode())) > _ESCAPED_ROW_BYTES:
                    return _piece(call, row, begun, place, after)
            rows += [] if row is None else [row]
            place, size = after, size + len(data)
            if size >= _PAGE_BYTES or call.is_late:
                break
        else:
            return Result(rows)
    except DeadlineExceededError:
        if not rows and place == (call.place or [None])[0]:
            raise
    return Result(rows, continuation=call.continuation([place, None]))


def counted(rows: Callable[[], Iterable[JsonObject]]) -> Callable[[Json], Iterator[Step]]:
    """The steps of a list that has no cursor of its own, and is read again for each page."""
    return lambda done: ((n, row) for n, row in enumerate(rows(), 1) if n > (done or 0))


def _piece(call: Call, row: JsonObject, begun: Json, before: Json, after: Json) -> Result:
    data = exactjson.dumps(row, ascii_only=True)
    mark = exactjson.fingerprint(data)
    # A row that has changed since its last piece starts again.
    start = begun[1] if begun and begun[0] == mark else 0
    end = start + _PIECE_BYTES
    place = [before, [mark, end]] if end < len(data) else [after, None]
    piece = {"piece": data[start:end].decode(), "at": start, "of": len(data)}
    return Result([piece], continuation=call.continuation(place))

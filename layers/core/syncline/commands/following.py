"""The caller's side of paging: following continuations, and joining a row that came in pieces."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from syncline.base import exactjson
from syncline.base.exactjson import JsonObject
from syncline.commands.result import Result


def follow(send: Callable[[JsonObject], Result], event: JsonObject) -> Iterator[Result]:
    """Every result of one command, to its end, with whole rows only."""
    text = ""
    while True:
        result = send(event)
        if result.rows and "piece" in (row := result.rows[0]):
            text = text[: row["at"]] + row["piece"]
            rows = [exactjson.loads(text)] if len(text) == row["of"] else []
            result = replace(result, rows=rows)
        yield result
        if result.continuation is None:
            return
        event = event | {"continue": result.continuation}

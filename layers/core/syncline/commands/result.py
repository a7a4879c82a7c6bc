"""What a command returns, and how a caller collects a result that comes in several pages."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeAlias, TypeVar

from syncline.base import exactjson
from syncline.base.exactjson import JsonObject

Row = TypeVar("Row", bound=Mapping[str, object], covariant=True)


@dataclass(frozen=True)
class Result(Generic[Row]):
    rows: Sequence[Row] = field(default_factory=list)
    message: str | None = None
    exit_status: int = 0
    continuation: str | None = None  # send it as `continue`, with the same event, for the next page

    def as_json(self) -> JsonObject:
        return {
            "rows": self.rows,
            "message": self.message,
            "exit_status": self.exit_status,
            "continue": self.continuation,
        }

    @classmethod
    def from_json(cls, reply: JsonObject) -> "Result[Any]":
        return cls(reply["rows"], reply["message"], reply["exit_status"], reply["continue"])


# Runs one event, in this process or in a stack.
Sender: TypeAlias = Callable[[JsonObject], Result[Any]]


def follow(send: Sender, event: JsonObject) -> Iterator[Result[Any]]:
    """Send an event until it has no continuation. A row that came in pieces is joined."""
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

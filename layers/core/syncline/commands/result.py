"""What a command gives back."""

from dataclasses import dataclass, field

from syncline.base.exactjson import JsonObject


@dataclass(frozen=True)
class Result:
    rows: list[JsonObject] = field(default_factory=list)
    message: str | None = None
    exit_status: int = 0
    continuation: str | None = None  # sent back as `continue` with the same event, it goes on

    def as_json(self) -> JsonObject:
        return {
            "rows": self.rows,
            "message": self.message,
            "exit_status": self.exit_status,
            "continue": self.continuation,
        }

    @classmethod
    def from_json(cls, reply: JsonObject) -> "Result":
        return cls(reply["rows"], reply["message"], reply["exit_status"], reply["continue"])

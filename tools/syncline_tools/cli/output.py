"""Standard output: where a command's rows go."""

import sys
from abc import ABC, abstractmethod

from syncline.base.exactjson import JsonObject
from syncline_tools.cli.terminal import json_line, say


class Output(ABC):
    @abstractmethod
    def write(self, rows: list[JsonObject]) -> None: ...

    def tell(self, message: str, *, is_fault: bool) -> None:
        say(message)

    def finish(self) -> None:  # noqa: B027
        """Every row has come, and nothing went wrong."""

    def close(self) -> None:  # noqa: B027
        """Called however the command ended."""


class JsonLines(Output):
    def write(self, rows: list[JsonObject]) -> None:
        sys.stdout.writelines(map(json_line, rows))

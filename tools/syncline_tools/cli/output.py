"""Where a command's rows go. Tables and CSV have their own modules, since they import more."""

import sys
from collections.abc import Sequence

from syncline.base.exactjson import Json
from syncline_tools.terminal import json_line, say


class Output:
    """Writes one JSON object a line. Subclasses write other formats."""

    def write(self, rows: Sequence[Json]) -> None:
        sys.stdout.writelines(map(json_line, rows))

    def write_message(self, message: str, *, is_error: bool) -> None:
        say(message)

    def finish(self) -> None:
        """Called after the last row, if the command succeeded."""

    def close(self) -> None:
        """Called however the command ended."""

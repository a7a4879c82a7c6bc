"""`export --csv`: writes a file in which Excel changes no value and runs no formula."""

import csv
import sys
import tempfile
from collections.abc import Iterator, Sequence

from syncline.base import exactjson
from syncline.base.exactjson import Json, JsonObject
from syncline_tools.cli.output import Output
from syncline_tools.excel import cell
from syncline_tools.terminal import inert


class Spreadsheet(Output):
    """Writes CSV. Rows wait in a temporary file, since the header needs all of them."""

    def __init__(self, first_columns: Sequence[str]) -> None:
        self._columns: dict[tuple[str, ...], int] = {
            (name,): at for at, name in enumerate(first_columns)
        }
        self._waiting = tempfile.TemporaryFile()  # noqa: SIM115 (see `close`)

    def write(self, rows: Sequence[Json]) -> None:
        for row in rows:
            cells = [
                (self._columns.setdefault(path, len(self._columns)), cell(value))
                for path, value in _flattened(row, ())
            ]
            self._waiting.write(exactjson.dumps(cells) + b"\n")

    def finish(self) -> None:
        shown = inert if sys.stdout.isatty() else str
        sys.stdout.write("\ufeff")
        writer = csv.writer(sys.stdout)
        writer.writerow(shown(".".join(path)) for path in self._columns)
        self._waiting.seek(0)
        for line in self._waiting:
            cells = dict(exactjson.loads(line))
            writer.writerow(shown(cells.get(at, "")) for at in range(len(self._columns)))

    def close(self) -> None:
        self._waiting.close()


def _flattened(tree: JsonObject, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Json]]:
    """Yield each value with its path. A list stays in one cell, as JSON."""
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _flattened(value, (*path, key))
        else:
            yield (*path, key), value

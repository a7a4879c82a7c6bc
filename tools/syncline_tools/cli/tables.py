"""Prints rows as tables. All text is passed to Rich as `Text`, so none is read as markup."""

import sys
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from syncline.base.exactjson import Json
from syncline_tools.cli import views
from syncline_tools.cli.output import Output
from syncline_tools.terminal import inert, say

_ROWS_IN_A_TABLE = 500
_WIDTH_OF_A_FILE = 400


class Tables(Output):
    def __init__(self, command: str) -> None:
        self._command, self._is_empty = command, True
        self._console = Console(width=None if sys.stdout.isatty() else _WIDTH_OF_A_FILE)

    def write(self, rows: Sequence[Json]) -> None:
        self._is_empty = self._is_empty and not rows
        if lines_of := views.LINES.get(self._command):
            self._print([line for row in rows for line in lines_of(row)])
            return
        view = views.TABLES.get(self._command, views.cells)
        for at in range(0, len(rows), _ROWS_IN_A_TABLE):
            self._table([view(row) for row in rows[at : at + _ROWS_IN_A_TABLE]])
        if footnotes := views.FOOTNOTES.get(self._command):
            self._print([line for row in rows for line in footnotes(row)])

    def write_message(self, message: str, *, is_error: bool) -> None:
        if is_error:
            say(message)
        else:
            self._print([message])

    def finish(self) -> None:
        if self._is_empty and self._command in views.LISTS:
            self._print([f"No {views.LISTS[self._command]}."])

    def _table(self, rows: list[dict[str, str]]) -> None:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        titles = [title for title in rows[0] if any(row[title] for row in rows)]
        for title in titles:
            table.add_column(Text(title), overflow="fold")
        for row in rows:
            table.add_row(*(Text(inert(row[title])) for title in titles))
        # Printed here, since Rich would answer a closed pipe with an exit status of its own.
        with self._console.capture() as drawn:
            self._console.print(table)
        sys.stdout.writelines(line.rstrip() + "\n" for line in drawn.get().splitlines())

    def _print(self, lines: list[str]) -> None:
        sys.stdout.writelines(inert(line) + "\n" for line in lines)

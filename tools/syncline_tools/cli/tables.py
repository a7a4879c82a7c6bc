"""Prints rows for people: as tables, with a summary where they are jobs."""

import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Sequence

from syncline.base.exactjson import Json
from syncline_tools.cli import views
from syncline_tools.cli.layout import lay_out, natural_order
from syncline_tools.cli.output import Output
from syncline_tools.terminal import inert, say

_WIDTH_OF_A_FILE = 400
_ROWS_SORTED_TOGETHER = 50_000
_CHANGED_JOBS_SHOWN = 20
_CHANGES_JOBS = ("retry", "resend", "skip")
_SORTED = ("jobs", "export", *_CHANGES_JOBS)


class Tables(Output):
    """Lists of records and jobs are held back until they are whole, so that they can be sorted."""

    def __init__(self, command: str, *, keep_order: bool = False, dry_run: bool = False) -> None:
        self._command, self._is_empty = command, True
        self._sorts = command in _SORTED and not keep_order
        self._summarises = command in _CHANGES_JOBS and not dry_run
        self._held: list[dict[str, str]] = []
        self._messages: list[tuple[str, bool]] = []
        self._states: Counter[str] = Counter()

    def write(self, rows: Sequence[Json]) -> None:
        self._is_empty = self._is_empty and not rows
        if lines_of := views.LINES.get(self._command):
            self._print(line for row in rows for line in lines_of(row))
            return
        self._held += map(views.TABLES.get(self._command, views.cells), rows)
        self._states.update(row["state"] for row in rows if "attempts" in row)
        if not self._sorts or (len(self._held) >= _ROWS_SORTED_TOGETHER and not self._summarises):
            self._print_table()
        if footnotes := views.FOOTNOTES.get(self._command):
            self._print(line for row in rows for line in footnotes(row))

    def write_message(self, message: str, *, is_error: bool) -> None:
        if self._held:
            self._messages.append((message, is_error))
        elif is_error:
            sys.stdout.flush()
            say(message)
        else:
            self._print([message])

    def finish(self) -> None:
        if self._is_empty and self._command in views.LISTS:
            self._print([f"No {views.LISTS[self._command]}."])

    def close(self) -> None:
        self._print_table()
        if (total := self._states.total()) > 1:
            counts = ", ".join(f"{count:,} {state}" for state, count in self._states.most_common())
            self._print([f"\n{total:,} jobs: {counts}."])
        for message, is_error in self._messages:
            self.write_message(message, is_error=is_error)

    def _print_table(self) -> None:
        rows, self._held = self._held, []
        if self._sorts:
            rows.sort(key=lambda row: natural_order(row.get("number") or row["id"]))
        shown = rows[:_CHANGED_JOBS_SHOWN] if self._summarises else rows
        if shown:
            width = shutil.get_terminal_size((_WIDTH_OF_A_FILE, 0)).columns
            self._print(lay_out([{k: inert(v) for k, v in row.items()} for row in shown], width))
        if len(rows) > len(shown):
            self._print([f"…and {len(rows) - len(shown):,} more. With --json, all are listed."])

    def _print(self, lines: Iterable[str]) -> None:
        sys.stdout.writelines(inert(line) + "\n" for line in lines)

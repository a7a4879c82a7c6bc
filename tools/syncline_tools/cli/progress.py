"""Shows how far a command has got, on standard error."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from syncline.base.errors import SynclineError
from syncline.base.exactjson import JsonObject
from syncline.commands.result import Result, Sender
from syncline.commands.rows import ProgressRow
from syncline_tools.terminal import json_line, say

_POLL_SECONDS = 3
_POLLS_FOR_A_LINE = 3


class ProgressDisplay:
    """A bar on a terminal. Elsewhere, a line about every ten seconds."""

    def __init__(self, title: str, *, as_json: bool) -> None:
        self._as_json = as_json
        self._redraw: Callable[[], None] = lambda: None
        self.begin(title)

    def begin(self, stage: str) -> None:
        self._stage, self._done = stage, 0
        self._total: int | None = None
        self._redraw()

    def advance(self, done: int, total: int | None) -> None:
        # A stage's last, small reads have no total of their own.
        total = total or self._total
        self._done, self._total = done, total and max(total, done)
        self._redraw()

    def around(self, send: Sender, poll: Callable[[], list[ProgressRow]] = list) -> Sender:
        """`poll` asks a stack, whose work cannot call `advance`."""

        def watched(event: JsonObject) -> Result[Any]:
            ended = threading.Event()
            threading.Thread(target=self._watch, args=(poll, ended), daemon=True).start()
            try:
                if not sys.stderr.isatty():
                    return send(event)
                with self._bar():
                    return send(event)
            finally:
                ended.set()

        return watched

    @property
    def _count(self) -> str:
        return (
            f"{self._done:,} of {self._total:,}"
            if self._total
            else f"{self._done:,}" * (self._done > 0)
        )

    def _watch(self, poll: Callable[[], list[ProgressRow]], ended: threading.Event) -> None:
        polls = 0
        while not ended.wait(_POLL_SECONDS):
            with suppress(SynclineError):  # The command itself reports what is wrong.
                for row in poll():
                    self.begin(row["stage"])
                    self.advance(row["done"], row["total"])
            polls += 1
            if polls % _POLLS_FOR_A_LINE == 0 and not (sys.stderr.isatty() or ended.is_set()):
                self._write_line()

    def _write_line(self) -> None:
        if self._as_json:
            metrics = {"stage": self._stage, "done": self._done, "total": self._total}
            sys.stderr.write(json_line(metrics | {"level": "INFO", "message": "progress"}))
        else:
            say(f"{self._stage}: {self._count or 'working'}")

    @contextmanager
    def _bar(self) -> Iterator[None]:
        from rich import console, progress

        bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[count]}"),
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True, markup=False, emoji=False, highlight=False),
            transient=True,
            redirect_stdout=False,
        )
        task = bar.add_task(self._stage, total=None, count=self._count)

        def redraw() -> None:
            # `update` would keep the last stage's total, and stop the clock at its end.
            bar.tasks[0].total, bar.tasks[0].finished_time = self._total, None
            bar.update(task, description=self._stage, completed=self._done, count=self._count)

        self._redraw = redraw
        with bar:
            yield

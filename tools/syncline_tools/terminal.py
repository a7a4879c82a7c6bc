"""Writes messages, log lines and the progress bar to standard error."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from syncline.base import exactjson
from syncline.base.exactjson import JsonObject
from syncline.base.logs import LOGGER
from syncline.base.redaction import redact
from syncline.commands import Result
from syncline.commands.result import Sender

if TYPE_CHECKING:
    from rich.progress import Progress

# Control characters but the newline, and those that turn the direction of text around.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Escape the characters that a terminal would obey. JSON stays valid JSON."""
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def json_line(value: JsonObject) -> str:
    return inert(exactjson.dumps(value, otherwise=str).decode()) + "\n"


def say(message: str) -> None:
    print(inert(redact(message)), file=sys.stderr)


@contextmanager
def logging_to_stderr(*, as_json: bool) -> Iterator[None]:
    handler, before = _LogHandler(as_json), (LOGGER.level, LOGGER.propagate)
    LOGGER.addHandler(handler)
    LOGGER.setLevel(logging.INFO)
    LOGGER.propagate = False
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(before[0])
        LOGGER.propagate = before[1]


class _LogHandler(logging.Handler):
    """Writes every line with `--json`, and otherwise only warnings and what hooks log."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def emit(self, record: logging.LogRecord) -> None:
        fields, message = getattr(record, "fields", {}), record.getMessage()
        if self._as_json:
            sys.stderr.write(json_line(fields | {"level": record.levelname, "message": message}))
        elif "hook" in fields or (record.levelno > logging.INFO and "summary" not in fields):
            about = {k: v for k, v in fields.items() if k not in ("strategy", "stage", "run")}
            say(" ".join([message, *(f"{key}={value}" for key, value in about.items())]))


class ProgressBar:
    """Shown during each invocation, if standard error is a terminal."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._bar: Progress | None = None

    def around(self, send: Sender) -> Sender:
        if not sys.stderr.isatty():
            return send
        from rich import console, progress

        def watched(event: JsonObject) -> Result[Any]:
            columns = progress.BarColumn(), progress.TextColumn("{task.fields[count]}")
            self._bar = progress.Progress(
                progress.TextColumn(self._title),
                *columns,
                progress.TimeElapsedColumn(),
                console=console.Console(stderr=True, markup=False, emoji=False, highlight=False),
                transient=True,
                redirect_stdout=False,
            )
            self._bar.add_task("", total=None, count="")
            with self._bar:
                return send(event)

        return watched

    def advance(self, done: int, total: int | None) -> None:
        if self._bar:
            # A stage's last, small reads have no total of their own.
            total = total or int(self._bar.tasks[0].total or 0) or None
            count = f"{done:,} of {total:,}" if total else f"{done:,}"
            self._bar.update(self._bar.task_ids[0], completed=done, total=total, count=count)

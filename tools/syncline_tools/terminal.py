"""Writes messages and log lines to standard error."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from syncline.base import exactjson
from syncline.base.exactjson import JsonObject
from syncline.base.logs import LOGGER
from syncline.base.redaction import redact

# Control characters but the newline, and those that turn the direction of text around.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# A run's summary names such jobs itself, and shortens a long list of them.
_IN_THE_SUMMARY = ("failed: ", "retry: ", "unknown: ")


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
        elif "hook" in fields or (
            record.levelno > logging.INFO
            and "summary" not in fields
            and not message.startswith(_IN_THE_SUMMARY)
        ):
            about = {k: v for k, v in fields.items() if k not in ("strategy", "stage", "run")}
            say(" ".join([message, *(f"{key}={value}" for key, value in about.items())]))

"""Structured log lines. The command line and the handlers each decide how to write them."""

import logging

from syncline.base.exactjson import Json
from syncline.base.redaction import redact

LOGGER = logging.getLogger("syncline")


class Log:
    """Writes log lines with secrets masked. Its fields go in the record's attribute `fields`."""

    def __init__(self, **fields: Json) -> None:
        self._fields = fields

    def about(self, **fields: Json) -> "Log":
        return Log(**self._fields | fields)

    def info(self, message: str, /, **fields: Json) -> None:
        self._write(logging.INFO, message, fields)

    def warning(self, message: str, /, **fields: Json) -> None:
        self._write(logging.WARNING, message, fields)

    def error(self, message: str, /, **fields: Json) -> None:
        self._write(logging.ERROR, message, fields)

    def _write(self, level: int, message: str, fields: dict[str, Json]) -> None:
        if LOGGER.isEnabledFor(level):
            LOGGER.log(
                level, "%s", redact(message), extra={"fields": redact(fields | self._fields)}
            )

"""`export --csv`: writes a file in which Excel changes no value and runs no formula."""

import csv
import re
import sys
import tempfile
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal

from syncline.base import exactjson
from syncline.base.exactjson import Json, JsonObject
from syncline_tools.cli.output import Output
from syncline_tools.terminal import inert

_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
# What Excel would take for a number or a date, and rewrite: 007, 1E5, 3-4, 12:30, (5), MAR1.
_REWRITTEN = re.compile(
    r"[\d.,]+(e[+-]?\d+)?|\d+([-/]\d+|(:\d+)+)|\d\d?[-/]\d\d?[-/]\d+|\(\d+\)"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)[- ]?\d+",
    re.IGNORECASE,
)
_FORMULA_SIGNS = ("=", "+", "-", "@")
_WHOLE_DIGITS, _ALL_DIGITS = 11, 15  # Excel shows no more in full, and keeps no more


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


def cell(value: Json) -> str:
    """Format a value. A leading apostrophe stops a formula, and a trailing tab keeps digits."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else exactjson.dumps(value).decode()
    if number := _NUMBER.fullmatch(text):
        digits = len(Decimal(text).as_tuple().digits)
        if len(number[1]) <= _WHOLE_DIGITS and digits <= _ALL_DIGITS:
            return text
    plain = unicodedata.normalize("NFKC", text).strip()
    if plain.startswith(_FORMULA_SIGNS) or text.startswith(("\t", "\r")):
        return f"'{text}"
    return f"{text}\t" if _REWRITTEN.fullmatch(plain) else text


def _flattened(tree: JsonObject, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Json]]:
    """Yield each value with its path. A list stays in one cell, as JSON."""
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _flattened(value, (*path, key))
        else:
            yield (*path, key), value

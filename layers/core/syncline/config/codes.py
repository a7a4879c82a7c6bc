"""Reads code tables: CSV files as Excel saves them, with the columns `from` and `to`."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from syncline.base import limits
from syncline.base.errors import ConfigError
from syncline.base.keys import visible_text
from syncline.config.files import label, read_text

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # rows
_MOST_PROBLEMS = 20
# What Excel makes of a long code in a cell that is not formatted as text.
_SHORTENED = re.compile(r"\d([.,]\d+)?E\+\d\d")
# A file of missing codes has an apostrophe before a code that Excel would run as a formula.
_ESCAPED_FORMULA = re.compile("'[-=+@－＝＋＠]")
_FORMULA_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!"}

_Rows = Iterator[tuple[int, list[str]]]


def read_code_table(path: Path) -> dict[str, str]:
    """Return the table. A row with an empty `to` is left out, so its records wait for it."""
    text = read_text(path, limits.CODE_TABLE_BYTES, '"CSV UTF-8" (in Excel: Save As, CSV UTF-8)')
    header, rows = _find_header(label(path), text)
    source_at, target_at = header.index("from"), header.index("to")
    table: dict[str, str] = {}
    lines: dict[str, int] = {}
    problems: list[str] = []
    for line, cells in rows:
        source, target = (cells[at] if at < len(cells) else "" for at in (source_at, target_at))
        if not target or (source.lower(), target.lower()) == ("from", "to"):
            continue
        problem = _row_problem(source, target, cells[len(header) :])
        if table.setdefault(source, target) != target:
            problem = (
                f"from: {source} maps to {target} here, and to {table[source]} on line "
                f"{lines[source]}. Keep one of the rows."
            )
        lines.setdefault(source, line)
        if _ESCAPED_FORMULA.match(source):
            table.setdefault(source[1:], target)
        if problem and len(problems) < _MOST_PROBLEMS:
            problems.append(f"{label(path)}:{line}: {problem}")
    if problems:
        raise ConfigError("\n".join(problems))
    return table


def _find_header(name: str, text: str) -> tuple[list[str], _Rows]:
    """Return the header and the rows after it. The separator is the one that splits the header."""
    unreadable = None
    for separator in _SEPARATORS:
        rows = _rows(name, text, separator)
        try:
            for line, cells in islice(rows, _HEADER_WITHIN):
                header = [cell.lower() for cell in cells]
                if header.count("from") == header.count("to") == 1:
                    return header, rows
                if "from" in header and "to" in header:
                    unreadable = ConfigError(
                        f"{name}:{line}: The header has from or to twice. Rename one column."
                    )
        except ConfigError as error:
            unreadable = unreadable or error
    raise unreadable or ConfigError(
        f"{name}:1: No row names the columns from and to. Put the header from,to above the codes."
    )


def _rows(name: str, text: str, separator: str) -> _Rows:
    # Strict, since a quote that is never closed would take every later row into one cell.
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, [_cell(cell) for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise ConfigError(f"{name}:{line}: This is not CSV: {error}. Check its quotes.") from None


def _cell(text: str) -> str:
    """Remove the spaces or the ="00123" that people use to keep a number as text."""
    text = visible_text(text)
    return text[2:-1] if text.startswith('="') and text.endswith('"') else text


def _row_problem(source: str, target: str, beyond_header: list[str]) -> str | None:
    if any(beyond_header):
        return "The row has more cells than the header. Quote a value that holds the separator."
    for column, cell in (("from", source), ("to", target)):
        if _SHORTENED.fullmatch(cell):
            return f"{column}: Excel has cut this code to {cell}. Format it as text and retype it."
        if cell in _FORMULA_ERRORS:
            return f"{column}: {cell} is a formula's error. Type the code, or empty the cell."
    return None

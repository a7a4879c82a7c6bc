"""Lays rows out to fit the terminal. Only sentences are wrapped, so that ids can be copied."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

_WRAPPED = (
    *("error", "cause", "values", "numbers", "reason", "sample", "data", "notes", "example"),
    *("work", "message", "strategies"),
)
_GAP, _INDENT = "  ", "    "
_NARROWEST_TEXT = 30
_CONSOLE = Console()  # only measures text


def natural_order(text: str) -> list[tuple[str, int, str]]:
    """A sort key under which SO-9 comes before SO-10."""
    pairs = re.findall(r"([^0-9]*)0*([0-9]*)", text)
    return [(letters.casefold(), len(digits), digits) for letters, digits in pairs]


def lay_out(rows: Sequence[Mapping[str, str]], width: int) -> Iterator[str]:
    """A table. Sentences go under their row if it has no room, and at worst each cell does."""
    titles = [title for title in rows[0] if any(row[title] for row in rows)]
    widths = {t: max(map(_width, [t, *(row[t] for row in rows)])) for t in titles}
    texts = [title for title in titles if title in _WRAPPED]
    below: list[str] = []
    while texts and (excess := _total(widths) - width) > 0:
        widest = max(texts, key=widths.__getitem__)
        if widths[widest] - excess >= _NARROWEST_TEXT:
            widths[widest] -= excess
        else:
            texts.remove(widest)
            below.append(widest)
            del widths[widest]
    if _total(widths) > width:
        for at, row in enumerate(rows):
            yield from [""] * (at > 0)
            yield from _labelled(row, titles, "", width)
        return
    yield from _line({title: title for title in widths}, widths)
    yield "─" * _total(widths)
    for row in rows:
        yield from _line(row, widths)
        yield from _labelled(row, [title for title in titles if title in below], _INDENT, width)


def _line(row: Mapping[str, str], widths: Mapping[str, int]) -> Iterator[str]:
    cells = (_wrap(row[title], width) for title, width in widths.items())
    for texts in zip_longest(*cells, fillvalue=""):
        pairs = zip(texts, widths.values(), strict=True)
        yield _GAP.join(text + " " * (width - cell_len(text)) for text, width in pairs).rstrip()


def _labelled(row: Mapping[str, str], titles: list[str], indent: str, width: int) -> Iterator[str]:
    for title in filter(row.get, titles):
        label = f"{indent}{title}: "
        room = max(width - len(label), 10)
        lines = _wrap(row[title], room) if title in _WRAPPED else row[title].split("\n")
        for at, line in enumerate(lines):
            yield (" " * len(label) if at else label) + line


def _wrap(text: str, width: int) -> list[str]:
    if _width(text) <= width:
        return text.split("\n")
    return [line.plain.rstrip() for line in Text(text).wrap(_CONSOLE, width, overflow="fold")]


def _width(text: str) -> int:
    return max(map(cell_len, text.split("\n")))


def _total(widths: Mapping[str, int]) -> int:
    return sum(widths.values()) + len(_GAP) * (len(widths) - 1)

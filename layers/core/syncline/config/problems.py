"""Collects the problems found in a project's files, and suggests corrections."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import TypeAlias

from syncline.base.errors import ConfigError

KeyPath: TypeAlias = tuple[str | int, ...]
Problem: TypeAlias = tuple[KeyPath, str]  # where in a file; what is wrong, and the fix

_MOST_LISTED = 20


def suggest(typed: str, known: Collection[str], otherwise: str = "") -> str:
    """Return a hint for a wrong name: the nearest one, else `otherwise`, else all choices."""
    by_lower = {name.lower(): name for name in known}
    if near := get_close_matches(typed.lower(), by_lower, 1):
        return f"Did you mean {by_lower[near[0]]}?"
    if otherwise or not known:
        return otherwise
    return f"Use one of: {', '.join(sorted(known)[:_MOST_LISTED])}."


class Report:
    """Every problem found so far, so that one run of `check` shows them all."""

    def __init__(self) -> None:
        self._lines: dict[str, None] = {}

    def add(self, line: str) -> None:
        self._lines[line] = None

    @contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            self.add(str(error))

    def raise_any(self) -> None:
        if self._lines:
            raise ConfigError("\n".join(self._lines))

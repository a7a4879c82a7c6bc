"""Holds the time zone of the current rendering, and limits how many steps it may take."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import tzinfo

from syncline.base import limits
from syncline.base.errors import LimitExceededError

_CHARACTERS_PER_STEP = 32


@dataclass
class _Budget:
    zone: tzinfo
    aliases: Mapping[str, str]
    steps_left: int


_current: ContextVar[_Budget] = ContextVar("rendering")


@contextmanager
def rendering(zone: tzinfo, aliases: Mapping[str, str]) -> Iterator[None]:
    token = _current.set(_Budget(zone, aliases, limits.TEMPLATE_STEPS))
    try:
        yield
    finally:
        _current.reset(token)


def alias_of(field: str) -> str | None:
    return _current.get().aliases.get(field)


def zone() -> tzinfo:
    return _current.get().zone


def use_steps(steps: int) -> None:
    """Takes steps from the budget. Call it before the work, so that too much is never tried."""
    work = _current.get(None)
    if work is None:
        return
    work.steps_left -= max(steps, 1)
    if work.steps_left < 0:
        raise LimitExceededError(
            f"The template needs more than {limits.TEMPLATE_STEPS:,} steps. "
            "Shorten its loops or its text, or move the work to a hook."
        )


def use_steps_for_text(characters: int) -> None:
    use_steps(characters // _CHARACTERS_PER_STEP)

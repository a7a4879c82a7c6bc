"""The state of one rendering: its zone, and how much more work it may do."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import tzinfo

from syncline.base import limits
from syncline.base.errors import LimitExceededError

_CHARACTERS_A_STEP = 32


@dataclass
class _Work:
    zone: tzinfo
    steps_left: int


_current: ContextVar[_Work] = ContextVar("rendering")


@contextmanager
def rendering(zone: tzinfo) -> Iterator[None]:
    token = _current.set(_Work(zone, limits.TEMPLATE_STEPS))
    try:
        yield
    finally:
        _current.reset(token)


def zone() -> tzinfo:
    return _current.get().zone


def spend(steps: int) -> None:
    """Called before the work is done, so that too much is refused without being tried."""
    work = _current.get(None)
    if work is None:
        return
    work.steps_left -= max(steps, 1)
    if work.steps_left < 0:
        raise LimitExceededError(
            f"The template needs more than {limits.TEMPLATE_STEPS:,} steps. "
            "Shorten its loops or its text, or move the work to a hook."
        )


def spend_on_text(characters: int) -> None:
    spend(characters // _CHARACTERS_A_STEP)

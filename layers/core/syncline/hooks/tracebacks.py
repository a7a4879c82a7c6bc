"""Formats tracebacks so that they show only the hook's own code."""

import traceback
from collections.abc import Iterable
from pathlib import Path

_OUR_FILES = (str(Path(__file__).parent), "<frozen importlib")
_MAX_FRAMES = 30


def describe(error: BaseException) -> str:
    """Formats the error and its causes, as Python would print them."""
    report = traceback.TracebackException.from_exception(error)
    report.stack = own_frames(report.stack)
    return "".join(report.format()).rstrip()


def own_frames(frames: Iterable[traceback.FrameSummary]) -> traceback.StackSummary:
    kept = [
        frame
        for frame in frames
        if not frame.filename.startswith(_OUR_FILES) and frame.name != "import_module"
    ]
    return traceback.StackSummary.from_list(kept[-_MAX_FRAMES:])

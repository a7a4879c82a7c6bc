"""Helpers for a project's own tests of hooks, of mappings and of connectors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from syncline.hooks import Job
from syncline.testing.hooks import RecordingAdapter, Replies, run_hook
from syncline.testing.mapping import build_requests

if TYPE_CHECKING:
    from syncline.testing.contract import BatchContract, SourceContract, TargetContract

__all__ = [
    "BatchContract",
    "Job",
    "RecordingAdapter",
    "Replies",
    "SourceContract",
    "TargetContract",
    "build_requests",
    "run_hook",
]


def __getattr__(name: str) -> Any:
    """The contract tests need pytest, so they are imported only when they are asked for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import_module("pytest").register_assert_rewrite("syncline.testing.contract")
    return getattr(import_module("syncline.testing.contract"), name)

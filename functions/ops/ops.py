"""The ops function. It takes {"command": …, "strategy": …}, or a tick for the health check."""

from syncline.handlers.ops import handler

__all__ = ["handler"]

"""The public names for writing a connector. See docs/writing-a-connector.md.

They are imported on first use, so a project without connectors of its own does not load them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from syncline.connectors.public import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # Python also asks here before it imports a submodule, and those have lower-case names.
    if not (name[0].isupper() or name == "__all__"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("syncline.connectors.public"), name)

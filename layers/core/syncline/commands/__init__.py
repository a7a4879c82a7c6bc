"""The operator's commands. The command line and the ops function both call `execute`."""

from syncline.commands.dispatch import execute
from syncline.commands.result import Result, follow

__all__ = ["Result", "execute", "follow"]

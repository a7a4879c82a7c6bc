"""What an operator asks for. The command line and the ops function both come through `execute`."""

from syncline.commands.dispatch import execute
from syncline.commands.result import Result

__all__ = ["Result", "execute"]

"""From an event to its command's handler."""

from contextlib import closing
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from syncline.base.errors import SynclineError, UsageError
from syncline.base.exactjson import Json
from syncline.base.redaction import redact
from syncline.commands.catalog import COMMANDS
from syncline.commands.events import read_continuation, read_event
from syncline.commands.result import Result

if TYPE_CHECKING:
    from syncline.stages.run import Options, Runtime


def execute(runtime: "Runtime", event: Json, options: "Options") -> Result:
    """Raises `UsageError`. Any other fault that has a message is a result with exit status 1."""
    from syncline.commands.call import Call  # Brings the stages, which `--stack` does without.

    command, arguments = read_event(event)
    place = read_continuation(command, arguments, event.get("continue"))
    module, _, function = COMMANDS[command].handler.partition(".")
    handler = getattr(import_module(f"syncline.commands.{module}"), function)
    try:
        with closing(Call(runtime, options, command, arguments, place)) as call:
            result: Result = handler(call)
    except UsageError:
        raise
    except SynclineError as error:
        result = Result(message=str(error), exit_status=1)
    return replace(result, message=redact(result.message))

"""Turns an event into a command, and runs it."""

from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from syncline.base.errors import SynclineError, UsageError
from syncline.base.exactjson import Json
from syncline.base.logs import Log
from syncline.base.redaction import redact
from syncline.commands.catalog import COMMANDS
from syncline.commands.command import Command
from syncline.commands.result import Result
from syncline.config.problems import suggest

if TYPE_CHECKING:
    from syncline.stages.run import Options, Runtime

_NOT_ARGUMENTS = ("command", "continue", "page_size", "by")


def execute(runtime: "Runtime", event: Json, options: "Options") -> Result[Any]:
    """Run one event. Raises `UsageError`; any other `SynclineError` becomes exit status 1."""
    from syncline.commands.call import Call  # It imports the stages, which `--stack` does not need.

    command, position = read_event(event), event.get("continue")
    size = event.get("page_size")
    if size is not None and (type(size) is not int or size < 1):
        raise UsageError("`page_size` must be a whole number above 0.")
    if event.get("by") and position is None:
        Log().info("A command was given", by=event["by"], event=command.as_event())
    try:
        with closing(Call(runtime, options, command.as_event(), position, size)) as call:
            result = command.handle(call)
    except UsageError:
        raise
    except SynclineError as error:
        result = Result(message=str(error), exit_status=1)
    return replace(result, message=redact(result.message))


def read_event(event: Json) -> Command[Any]:
    if not isinstance(event, dict) or not isinstance(name := event.get("command"), str):
        raise UsageError(
            "The event must be a JSON object that names a command. "
            'Send one such as {"command": "status", "strategy": "customers"}.'
        )
    if name not in COMMANDS:
        fix = suggest(name, COMMANDS, f"Use one of: {', '.join(COMMANDS)}.")
        raise UsageError(f"There is no command {name}. {fix}")
    return COMMANDS[name].parse({k: v for k, v in event.items() if k not in _NOT_ARGUMENTS})

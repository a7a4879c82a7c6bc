"""Turns an event into a command, and runs it."""

from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from syncline.base.errors import SynclineError, UsageError
from syncline.base.exactjson import Json
from syncline.base.redaction import redact
from syncline.commands.catalog import COMMANDS
from syncline.commands.command import Command
from syncline.commands.result import Result
from syncline.config.problems import suggest

if TYPE_CHECKING:
    from syncline.stages.run import Options, Runtime


def execute(runtime: "Runtime", event: Json, options: "Options") -> Result[Any]:
    """Run one event. Raises `UsageError`; any other `SynclineError` becomes exit status 1."""
    from syncline.commands.call import Call  # It imports the stages, which `--stack` does not need.

    command = read_event(event)
    try:
        with closing(Call(runtime, options, command.as_event(), event.get("continue"))) as call:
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
    return COMMANDS[name].parse(
        {k: v for k, v in event.items() if k not in ("command", "continue")}
    )

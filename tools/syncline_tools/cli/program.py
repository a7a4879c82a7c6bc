"""One invocation: parse, do, show, and turn whatever went wrong into a message and a status."""

import io
import os
import sys
import traceback
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, redirect_stdout
from importlib import import_module
from typing import Any

from syncline.base.clock import Clock
from syncline.base.errors import SynclineError, UsageError
from syncline.commands import Result
from syncline.commands.catalog import COMMANDS
from syncline.commands.result import Sender
from syncline_tools.cli import parser, project_commands
from syncline_tools.cli.output import JsonLines, Output
from syncline_tools.cli.terminal import Meter, logging_to_stderr, say

_INTERRUPTED = 130
_PIPE_CLOSED = 141  # what a shell reports for SIGPIPE


def run_process(asked_at: float) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    try:
        status = run(sys.argv[1:], Clock(), asked_at)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python would try the pipe once more as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    return status


def run(words: Sequence[str], clock: Clock, asked_at: float | None = None) -> int:
    try:
        asked = parser.parse(words)
        if asked.command in ("demo", "sandbox"):
            return _play(asked)
        with logging_to_stderr(as_json=asked.json):
            return _show(asked, _results(asked, clock, asked_at))
    except SynclineError as error:
        say(str(error))
        return error.exit_status
    except BrokenPipeError:
        raise
    except OSError as error:
        say(
            f"{error.strerror or error}: {error.filename or 'the output'}. Check it, and try again."
        )
        return 1
    except KeyboardInterrupt:
        say("Interrupted. Nothing is lost; the same command goes on from here.")
        return _INTERRUPTED
    except Exception:
        say(f"A fault in syncline itself:\n{traceback.format_exc()}")  # with secrets masked
        return 1


def _play(asked: Namespace) -> int:
    main: Callable[..., int] = import_module(f"syncline_tools.{asked.command}").main
    return main() if asked.command == "demo" else main(asked.project, asked.env)


def _results(asked: Namespace, clock: Clock, asked_at: float | None) -> Iterable[Result[Any]]:
    stack = os.environ.get("SYNCLINE_STACK") if asked.stack is None else asked.stack
    if asked.command == "ship":
        if asked.local or not stack:
            raise UsageError("ship needs --stack NAME (or SYNCLINE_STACK), and not --local.")
        from syncline_tools.cli.ship import ship

        return ship(asked.project, stack, dry_run=asked.dry_run)
    # SYNCLINE_STACK does not turn a check of the files at hand into one of the stack.
    if asked.command not in COMMANDS or (asked.command == "check" and asked.stack is None):
        with redirect_stdout(sys.stderr):
            return [project_commands.COMMANDS[asked.command](asked, clock)]
    meter = Meter(asked.command)
    send: Sender
    if asked.local:
        from syncline_tools.cli.local import local_sender

        send = local_sender(asked, clock, asked_at, meter.advance)
    elif stack:
        from syncline_tools.cli.stack import stack_sender

        if asked.env:
            say(f"--env has no effect here: {stack} uses its own Environment parameter.")
        send = stack_sender(stack)
    else:
        raise UsageError(
            f"Say where to run {asked.command}: --stack NAME (or SYNCLINE_STACK) for a deployed "
            "stack, or --local for the endpoint that AWS_ENDPOINT_URL names."
        )
    kind = COMMANDS[asked.command]
    command = kind.parse({one.name: getattr(asked, one.name) for one in kind.arguments()})
    return command.send(meter.around(send))


def _show(asked: Namespace, results: Iterable[Result[Any]]) -> int:
    status = 0
    with closing(_open_output(asked)) as output:
        for result in results:
            output.write(list(result.rows))
            status = max(status, result.exit_status)
            if result.continuation is None and not result.exit_status:
                output.finish()
            sys.stdout.flush()
            if result.message:
                output.tell(result.message, is_fault=result.exit_status > 0)
    return status


def _open_output(asked: Namespace) -> Output:
    if getattr(asked, "csv", False):
        from syncline_tools.cli.spreadsheet import Spreadsheet

        return Spreadsheet(("id", "reason", "sample") if asked.set_aside else ("id", "number"))
    if asked.json:
        return JsonLines()
    from syncline_tools.cli.tables import Tables

    return Tables(asked.command)

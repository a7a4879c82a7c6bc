"""Runs one command line: parses it, shows the results, and turns errors into exit statuses."""

import io
import os
import sys
import traceback
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, redirect_stdout
from functools import cache
from typing import Any

from syncline.base.clock import Clock
from syncline.base.errors import SynclineError, UsageError
from syncline.commands import Result
from syncline.commands.catalog import COMMANDS, STAGE_COMMANDS, Check, Progress, Status
from syncline.commands.command import Command
from syncline.commands.rows import ProgressRow
from syncline_tools.cli import parser, project_commands
from syncline_tools.cli.output import Output
from syncline_tools.cli.progress import ProgressDisplay
from syncline_tools.terminal import logging_to_stderr, say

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
        options = parser.parse(words)
        if options.command == "demo":
            from syncline_tools import demo

            return demo.main()
        if options.command == "sandbox":
            from syncline_tools import sandbox

            return sandbox.main(options.project, options.env)
        with logging_to_stderr(as_json=options.json):
            if options.command == "console":
                from syncline_tools.cli import console

                return console.main(options, _chosen_stack(options), clock)
            return _show(options, _results(options, clock, asked_at))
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
        say("Interrupted. Nothing is lost; run the same command to continue.")
        return _INTERRUPTED
    except Exception:
        say(f"A fault in syncline itself:\n{traceback.format_exc()}")  # with secrets masked
        return 1


def _results(options: Namespace, clock: Clock, asked_at: float | None) -> Iterable[Result[Any]]:
    stack = _named_stack(options)
    if options.command == "ship":
        if options.local or not stack:
            raise UsageError("ship needs --stack NAME (or SYNCLINE_STACK), and not --local.")
        from syncline_tools.cli.ship import ship
        from syncline_tools.cli.stack import Stack

        lines = ship(options.project, Stack(stack, clock), clock, dry_run=options.dry_run)
        return (Result([], line) for line in lines)
    # SYNCLINE_STACK does not turn a check of the project's files into a check of the stack.
    if options.command not in COMMANDS or (options.command == "check" and options.stack is None):
        with redirect_stdout(sys.stderr):  # A hook may print while it is imported.
            return [_run_on_project(options, clock)]
    kind = COMMANDS[options.command]
    command = kind.parse({one.name: getattr(options, one.name) for one in kind.arguments()})
    if stack := _chosen_stack(options):
        return _run_in_stack(command, stack, options, clock)
    from syncline_tools.cli.local import local_sender

    shown = ProgressDisplay(options.command, as_json=options.json)
    send = local_sender(options.project, options.env, clock, asked_at, shown.advance, shown.begin)
    return command.send(shown.around(send))


def _named_stack(options: Namespace) -> str | None:
    return os.environ.get("SYNCLINE_STACK") if options.stack is None else options.stack


def _chosen_stack(options: Namespace) -> str | None:
    """The stack to run in, or None with `--local`."""
    if options.local:
        return None
    if stack := _named_stack(options):
        return stack
    raise UsageError(
        f"Say where to run {options.command}: --stack NAME (or SYNCLINE_STACK) for a deployed "
        "stack, or --local for the endpoint that AWS_ENDPOINT_URL names."
    )


def _run_on_project(options: Namespace, clock: Clock) -> Result[Any]:
    match options.command:
        case "init":
            return project_commands.init(options.directory)
        case "upgrade":
            force, dry_run = options.force, options.dry_run
            return project_commands.upgrade(options.project, force=force, dry_run=dry_run)
        case "import-qeasy":
            return project_commands.import_qeasy(options)
        case "setup" if options.local:
            return project_commands.setup(clock)
        case "setup":
            raise UsageError("setup needs --local. A stack creates its tables when it is deployed.")
    from syncline_tools.cli.local import ProcessSecrets

    secrets = ProcessSecrets() if options.local else None
    return project_commands.check_files(options.project, options.env, clock, secrets)


def _run_in_stack(
    command: Command[Any], name: str, options: Namespace, clock: Clock
) -> Iterator[Result[Any]]:
    from syncline_tools.cli.stack import Stack

    if options.env:
        say(f"--env has no effect here: {name} uses its own Environment parameter.")
    stack = Stack(name, clock)
    impatient = cache(lambda: Stack(name, clock, retry_delays=()))

    def poll() -> list[ProgressRow]:
        if options.command not in STAGE_COMMANDS:
            return []
        return [
            row for page in Progress(options.strategy).send(impatient().send) for row in page.rows
        ]

    shown = ProgressDisplay(options.command, as_json=options.json)
    yield from command.send(shown.around(stack.send, poll))
    if isinstance(command, Status | Check) and (drift := stack.drift(options.project)):
        say(drift)


def _show(options: Namespace, results: Iterable[Result[Any]]) -> int:
    status = 0
    with closing(_open_output(options)) as output:
        for result in results:
            output.write(result.rows)
            status = max(status, result.exit_status)
            if result.continuation is None and not result.exit_status:
                output.finish()
            if result.message:
                sys.stdout.flush()  # The message may go to standard error, and follows the rows.
                output.write_message(result.message, is_error=result.exit_status > 0)
            sys.stdout.flush()
    return status


def _open_output(options: Namespace) -> Output:
    if getattr(options, "csv", False):
        from syncline_tools.cli.spreadsheet import Spreadsheet

        return Spreadsheet(("id", "reason", "sample") if options.set_aside else ("id", "number"))
    if options.json:
        return Output()
    if options.command == "trace":
        from syncline_tools.cli.timeline import Timeline

        return Timeline(full=options.full)
    from syncline_tools.cli.tables import Tables

    keep_order = any(getattr(options, name, False) for name in ("newest", "by_cause"))
    return Tables(
        options.command, keep_order=keep_order, dry_run=getattr(options, "dry_run", False)
    )

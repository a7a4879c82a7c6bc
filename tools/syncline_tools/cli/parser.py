"""Parses the command line. It uses argparse, since importing Typer adds 10% to an idle pull."""

from argparse import REMAINDER, SUPPRESS, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from syncline import __version__
from syncline.base.errors import UsageError
from syncline.commands.catalog import COMMANDS
from syncline.commands.command import Argument
from syncline.config.problems import suggest

_TOOL_COMMANDS = {
    "demo": "Show syncline at work, on embedded AWS and fake systems.",
    "sandbox": "Run the project on embedded AWS and fake systems, to develop against.",
    "console": "Serve the web console on 127.0.0.1, and print the link that opens it.",
    "init": "Create a project.",
    "upgrade": "Replace the project's copy of syncline with the installed release.",
    "setup": "With --local: create the tables and the bucket.",
    "ship": "With --stack: send changed hooks and configuration, and nothing else.",
    "import-qeasy": "Translate Qeasy metadata into a strategy file.",
}
_HELP = _TOOL_COMMANDS | {name: command.__doc__ or "" for name, command in COMMANDS.items()}


class _Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # `--f` must never come to mean `--force`.
        super().__init__(**settings, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{self.prog}: {message}. See `{self.prog} --help`.")


def parse(words: Sequence[str]) -> Namespace:
    """Global options may come before or after the command."""
    top = _top_parser()
    options = top.parse_args(words)
    if options.command is None:
        raise UsageError(top.format_help().rstrip())
    if options.command not in _HELP:
        fix = suggest(options.command, _HELP, "`syncline --help` lists them.")
        raise UsageError(f"There is no command {options.command}. {fix}")
    # argparse drops a `--` that follows the command, which an id such as -5a needs.
    rest = list(words[len(words) - len(options.rest) :])
    rest = ["--", *rest] if words[len(words) - len(rest) - 1] == "--" else rest
    parser = _command_parser(options.command)
    options = (
        parser.parse_args(rest, options)
        if "--" in rest
        else parser.parse_intermixed_args(rest, options)
    )
    if options.local and options.stack is not None:
        raise UsageError("--local and --stack cannot be used together. Choose one.")
    if options.json and getattr(options, "csv", False):
        raise UsageError("--csv and --json cannot be used together. Choose one.")
    return options


def _top_parser() -> ArgumentParser:
    parser = _Parser(
        prog="syncline",
        usage="syncline [--project DIR] [--env NAME] [--local | --stack NAME] [--json] COMMAND ...",
        description="Mirror records out of business systems, and deliver them exactly once.",
        epilog="commands:\n" + "\n".join(f"  {name:14}{text}" for name, text in _HELP.items()),
        formatter_class=RawDescriptionHelpFormatter,
    )
    _add_global_options(parser)
    parser.set_defaults(project=Path(), env=None, local=False, stack=None, json=False)
    parser.add_argument("--version", action="version", version=f"syncline {__version__}")
    parser.add_argument("command", nargs="?", help=SUPPRESS)
    parser.add_argument("rest", nargs=REMAINDER, help=SUPPRESS)
    return parser


def _command_parser(name: str) -> ArgumentParser:
    parser = _Parser(prog=f"syncline {name}", description=_HELP[name])
    add = parser.add_argument
    for argument in COMMANDS[name].arguments() if name in COMMANDS else ():
        _add_argument(parser, argument)
    if name == "export":
        add("--csv", action="store_true", help="a file for Excel, with a column for each field")
    if name == "trace":
        add("--full", action="store_true", help="every step, with records, requests and replies")
    if name in ("ship", "upgrade"):
        add("--dry-run", action="store_true", help="check, and list what would change")
    if name == "upgrade":
        add("--force", action="store_true", help="back up and replace files that you changed")
    if name == "console":
        add("--port", type=int, default=0, metavar="N", help="by default, any free port")
        add("--read-only", action="store_true", help="refuse every action")
        add("--proxy-url", metavar="URL", help="the address of your login proxy, to share it")
    if name == "init":
        add("directory", type=Path, metavar="DIR", help="where to make it")
    if name == "import-qeasy":
        add("name", metavar="NAME", help="the new strategy's name")
        add("--source", type=Path, metavar="FILE", required=True, help="the source's metadata")
        add("--target", type=Path, metavar="FILE", help="the target's metadata")
        add("--schedule", metavar="CRON", help="five-field cron")
        add("--connection", metavar="NAME", help="the source's connection")
        add("--target-connection", metavar="NAME", help="the target's connection")
        add(
            "--callback-target",
            type=Path,
            metavar="FILE",
            help="the target of its callBackStrategy",
        )
    _add_global_options(parser)
    return parser


def _add_global_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("global options", argument_default=SUPPRESS).add_argument
    add("--project", type=Path, metavar="DIR", help="the folder that holds layers/config")
    add("--env", metavar="NAME", help="the file in environments/ to use")
    add("--local", action="store_true", help="run here, against AWS_ENDPOINT_URL")
    add("--stack", metavar="NAME", help="run in this deployed stack (or set SYNCLINE_STACK)")
    add("--json", action="store_true", help="write one JSON object a line")


def _add_argument(parser: ArgumentParser, argument: Argument) -> None:
    text, metavar, is_positional = argument.help
    option = "--" + argument.name.replace("_", "-")
    if argument.type is bool:
        parser.add_argument(option, action="store_true", help=text)
    elif not is_positional:
        parser.add_argument(option, metavar=metavar, help=text)
    elif argument.is_required:
        count: Any = "+" if argument.is_list else None
        parser.add_argument(argument.name, nargs=count, metavar=metavar, help=text)
    else:
        count, default = ("*", list[str]()) if argument.is_list else ("?", None)
        parser.add_argument(argument.name, nargs=count, default=default, metavar=metavar, help=text)

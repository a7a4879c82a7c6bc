"""The words of the command line. argparse, since Typer's import costs a tenth of a pull."""

from argparse import REMAINDER, SUPPRESS, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from syncline.base.errors import UsageError
from syncline.commands.catalog import COMMANDS
from syncline.commands.command import Argument
from syncline.config.problems import suggest

_OWN = {
    "demo": "show the whole story on embedded AWS and fake systems",
    "sandbox": "keep the fake world running, to develop against",
    "init": "make a project",
    "setup": "with --local: create the tables and the bucket",
    "ship": "with --stack: send changed hooks and configuration, and nothing else",
    "import-qeasy": "translate Qeasy metadata into a strategy file",
}
_HELP = _OWN | {name: command.__doc__ or "" for name, command in COMMANDS.items()}


class _Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # `--f` must never come to mean `--force`.
        super().__init__(**settings, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{self.prog}: {message}. See `{self.prog} --help`.")


def parse(words: Sequence[str]) -> Namespace:
    """Global options may stand before or after the command."""
    top = _top_parser()
    asked = top.parse_args(words)
    if asked.command is None:
        raise UsageError(top.format_help().rstrip())
    if asked.command not in _HELP:
        fix = suggest(asked.command, _HELP, "`syncline --help` lists them.")
        raise UsageError(f"There is no command {asked.command}. {fix}")
    # argparse drops a `--` that follows the command, which an id such as -5a needs.
    rest = list(words[len(words) - len(asked.rest) :])
    rest = ["--", *rest] if words[len(words) - len(rest) - 1] == "--" else rest
    parser = _command_parser(asked.command)
    asked = (
        parser.parse_args(rest, asked)
        if "--" in rest
        else parser.parse_intermixed_args(rest, asked)
    )
    if asked.local and asked.stack is not None:
        raise UsageError("--local and --stack are two places. Choose one.")
    if asked.json and getattr(asked, "csv", False):
        raise UsageError("--csv and --json are two formats. Choose one.")
    return asked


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
    parser.add_argument("command", nargs="?", help=SUPPRESS)
    parser.add_argument("rest", nargs=REMAINDER, help=SUPPRESS)
    return parser


def _command_parser(name: str) -> ArgumentParser:
    parser = _Parser(prog=f"syncline {name}", description=f"{_HELP[name].capitalize()}.")
    add = parser.add_argument
    for argument in COMMANDS[name].arguments() if name in COMMANDS else ():
        _add_argument(parser, argument)
    if name == "export":
        add("--csv", action="store_true", help="a file for Excel, with a column for each field")
    if name == "ship":
        add("--dry-run", action="store_true", help="check, and list what would change")
    if name == "init":
        add("directory", type=Path, metavar="DIR", help="where to make it")
    if name == "import-qeasy":
        add("name", metavar="NAME", help="the new strategy's name")
        add("--source", type=Path, metavar="FILE", required=True, help="the source's metadata")
        add("--target", type=Path, metavar="FILE", help="the target's metadata")
        add("--schedule", metavar="CRON", help="five-field cron")
        add("--connection", metavar="NAME", help="the source's connection")
        add("--target-connection", metavar="NAME", help="the target's connection")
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

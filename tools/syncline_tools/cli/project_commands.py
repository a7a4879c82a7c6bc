"""The commands that work on a project's files. Each imports only what it needs."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

from syncline.base.clock import Clock
from syncline.base.errors import UsageError
from syncline.commands import Result
from syncline_tools.cli.environment import ProcessSecrets, config_dir


def _check(asked: Namespace, clock: Clock) -> Result[Any]:
    from syncline.commands.check import check_project
    from syncline.config.project import load_project
    from syncline.hooks.library import HookLibrary

    project, hooks = load_project(config_dir(asked), asked.env), asked.project / "hooks"
    library = HookLibrary(hooks if hooks.is_dir() else None)
    return check_project(project, library, clock.now(), ProcessSecrets() if asked.local else None)


def _init(asked: Namespace, _: Clock) -> Result[Any]:
    from syncline_tools.starter import write_project

    rows = [{"file": str(path)} for path in write_project(asked.directory)]
    message = (
        f"Made a project in {asked.directory}. You edit layers/config/ and hooks/.\n"
        "There, run `syncline check` or `syncline sandbox`."
    )
    return Result(rows, message)


def _setup(asked: Namespace, clock: Clock) -> Result[Any]:
    if not asked.local:
        raise UsageError("setup needs --local. A stack gets its tables from `sam deploy`.")
    from syncline.store.setup import create_storage
    from syncline_tools.cli.local import local_store
    from syncline_tools.starter import template_path

    store = local_store(clock)
    made = create_storage(template_path(), store.names, store.aws)
    return Result([{"name": name, "created": is_new} for name, is_new in made.items()])


def _import_qeasy(asked: Namespace, _: Clock) -> Result[Any]:
    from syncline_tools.qeasy import import_strategy

    report = import_strategy(
        config_dir(asked),
        asked.name,
        asked.source,
        asked.target,
        asked.schedule,
        asked.connection,
        asked.target_connection,
    )
    kinds = {
        "untranslated": report.untranslated,
        "to supply": report.to_supply,
        "differs": report.differences,
    }
    rows = [{"kind": kind} | vars(finding) for kind, found in kinds.items() for finding in found]
    if count := len(report.untranslated):
        fix = f"Replace its {count} UNTRANSLATED marker(s), which fail `syncline check`."
        return Result(rows, f"Wrote {report.path}. {fix}", 1)
    first = "supply what is listed, then " if report.to_supply else ""
    return Result(rows, f"Wrote {report.path}. Next, {first}run `syncline check`.")


COMMANDS: dict[str, Callable[[Namespace, Clock], Result[Any]]] = {
    "check": _check,
    "init": _init,
    "setup": _setup,
    "import-qeasy": _import_qeasy,
}

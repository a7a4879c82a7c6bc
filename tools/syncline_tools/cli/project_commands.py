"""The commands that work on a project's files. Each imports only what it needs."""

from argparse import Namespace
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from syncline.base.clock import Clock
from syncline.base.exactjson import JsonObject
from syncline.commands import Result
from syncline.commands.rows import CheckRow


def check_files(
    project: Path, environment: str | None, clock: Clock, secrets: Mapping[str, str] | None = None
) -> Result[CheckRow]:
    from syncline.commands.check import check_project
    from syncline.config.project import load_project
    from syncline.connectors.registry import ConnectorRegistry
    from syncline.hooks.library import HookLibrary
    from syncline_tools.requirements import check_requirements
    from syncline_tools.upgrade import upgrade_notice

    hooks = project / "hooks"
    check_requirements(project)
    library = HookLibrary(hooks if hooks.is_dir() else None)
    loaded = load_project(project / "layers/config", environment, ConnectorRegistry(library))
    result = check_project(loaded, library, clock.now(), secrets)
    notice = upgrade_notice(project)
    return replace(result, message=f"{result.message}\n{notice}") if notice else result


def init(directory: Path) -> Result[JsonObject]:
    from syncline_tools.starter import write_project

    rows = [{"file": str(path)} for path in write_project(directory)]
    message = (
        f"Made a project in {directory}. You edit layers/config/ and hooks/.\n"
        "There, run `syncline check` or `syncline sandbox`."
    )
    return Result(rows, message)


def upgrade(project: Path, *, force: bool, dry_run: bool) -> Result[JsonObject]:
    from syncline_tools.upgrade import upgrade_project

    plan, message = upgrade_project(project, force=force, dry_run=dry_run)
    changes = dict.fromkeys(plan.write, "write") | dict.fromkeys(plan.remove, "remove")
    return Result([{"file": name, "change": changes[name]} for name in sorted(changes)], message)


def setup(clock: Clock) -> Result[JsonObject]:
    from syncline.store.setup import create_storage
    from syncline_tools.cli.local import local_store
    from syncline_tools.starter import template_path

    store = local_store(clock)
    made = create_storage(template_path(), store.names, store.aws)
    return Result([{"name": name, "created": is_new} for name, is_new in made.items()])


def import_qeasy(options: Namespace) -> Result[JsonObject]:
    from syncline_tools.qeasy import import_strategy

    report = import_strategy(
        options.project / "layers/config",
        options.name,
        options.source,
        options.target,
        options.schedule,
        options.connection,
        options.target_connection,
        options.callback_target,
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

"""`check` validates hooks and secrets, and lists the next runs. `files` lists what is deployed."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from syncline.base.errors import ConfigError
from syncline.base.folders import digests, read_folder
from syncline.commands.quota import quota_estimates
from syncline.commands.result import Result
from syncline.commands.rows import CheckRow, FileRow
from syncline.config.problems import Report
from syncline.config.project import Project
from syncline.config.strategies import Strategy
from syncline.connectors.registry import ConnectorRegistry
from syncline.domain.schedule import next_runs
from syncline.hooks.library import HookLibrary

if TYPE_CHECKING:
    from syncline.commands.call import Call

_RUNS_SHOWN = 3


def check_project(
    project: Project, hooks: HookLibrary, now: float, secrets: Mapping[str, str] | None = None
) -> Result[CheckRow]:
    """Import every hook, and raise one `ConfigError` for all that fail. List unset secrets."""
    report, connectors = Report(), ConnectorRegistry(hooks)
    for strategy in project.strategies.values():
        target = strategy.target
        if target and target.on_delete:
            kind = project.connection_type(target.connection)
            if connectors.cannot_delete(kind):
                where = project.locate(strategy, "target", "on_delete")
                report.add(f"{where}: The connector {kind} cannot delete. Remove `on_delete`.")
        for point, names in strategy.hooks.items():
            for at, name in enumerate(names):
                try:
                    hooks.load(point, name)
                except ConfigError as error:
                    report.add(f"{project.locate(strategy, 'hooks', point, at)}: {error}")
    report.raise_any()
    where = f" in the environment {project.environment}" if project.environment else ""
    message = f"The project is in order{where}."
    if secrets is not None:
        unset = sorted(name for name in project.secret_names() if not secrets.get(name))
        message += f" These secrets are not set: {', '.join(unset)}." if unset else ""
    message = "\n".join([message, *quota_estimates(project, now)])
    return Result([_row(strategy, now) for strategy in project.strategies.values()], message)


def check_deployment(call: "Call") -> Result[CheckRow]:
    """Check the project, and that robots and enabled strategies have their secrets."""
    runtime, project, report = call.runtime, call.runtime.project, Report()
    result = check_project(project, runtime.hooks, runtime.clock.now(), runtime.secrets)
    if not runtime.is_scheduled:
        result = replace(result, rows=[row | {"next_runs": []} for row in result.rows])
    runtime.store.states.progress_of(project.strategies)  # Fails if the tables cannot be read.
    enabled = [strategy for strategy in project.strategies.values() if strategy.enabled]
    try:
        for side in (side for one in enabled for side in (one.source, one.target)):
            if side and side.connection:
                with report.collecting():
                    project.connection(side.connection, runtime.secrets)
        for robot in project.alerts.entries:
            with report.collecting():
                project.alerts.robot(robot, runtime.secrets)
        report.raise_any()
    except ConfigError as error:
        return replace(result, message=str(error), exit_status=error.exit_status)
    return result


def files(call: "Call") -> Result[FileRow]:
    folders = {**call.runtime.folders, "layers/core/syncline/": Path(__file__).parents[1]}
    found = {k: v for at, path in folders.items() for k, v in read_folder(path, at).items()}
    return Result([FileRow(file=name, digest=digest) for name, digest in digests(found).items()])


def _row(strategy: Strategy, now: float) -> CheckRow:
    schedule = strategy.schedule if strategy.enabled else None
    return {
        "strategy": strategy.name,
        "type": strategy.type,
        "enabled": strategy.enabled,
        "schedule": strategy.schedule,
        "timezone": strategy.timezone,
        "next_runs": next_runs(schedule, strategy.zone, now, _RUNS_SHOWN) if schedule else [],
        "hooks": [name for names in strategy.hooks.values() for name in names],
    }

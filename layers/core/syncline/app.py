"""Builds the runtime that stages and commands use, from a project's folders."""

from collections.abc import Mapping
from pathlib import Path

from syncline.base.clock import Clock
from syncline.config.project import load_project
from syncline.config.timetable import config_digest
from syncline.connectors.registry import ConnectorRegistry
from syncline.hooks.library import HookLibrary
from syncline.stages.run import Runtime
from syncline.store.store import Store


def open_runtime(
    config_dir: Path,
    hooks_dir: Path | None,
    environment: str | None,
    secrets: Mapping[str, str],
    store: Store,
    clock: Clock,
    *,
    is_scheduled: bool = True,
) -> Runtime:
    """Load and validate the configuration. No system is called."""
    hooks = HookLibrary(hooks_dir if hooks_dir and hooks_dir.is_dir() else None)
    project = load_project(config_dir, environment, ConnectorRegistry(hooks))
    folders = {"layers/config/": config_dir} | ({"hooks/": hooks_dir} if hooks_dir else {})
    digest = config_digest(config_dir)
    return Runtime(
        project, hooks, store, secrets, clock, digest, is_scheduled=is_scheduled, folders=folders
    )

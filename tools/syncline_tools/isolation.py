"""Keeps the demo and the sandbox away from real accounts and real systems."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from syncline.base import exactjson
from syncline.base.exactjson import JsonObject
from syncline.commands.check import check_project
from syncline.config.files import YAML, files_in
from syncline.config.project import Project, load_project
from syncline.config.yamlfile import read_yaml
from syncline.connectors.registry import ConnectorRegistry
from syncline.hooks.library import HookLibrary
from syncline_tools.aws import CREDENTIALS
from syncline_tools.fakes.robots import FakeRobots

EDITED = ("layers/config", "hooks")
# With these, no AWS profile can name another endpoint, and no proxy is used for the fakes.
SHIELD = {
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "no_proxy": "127.0.0.1",
}
_OWN_PREFIXES = ("AWS_", "SYNCLINE_", "POWERTOOLS_")
_RATE = 100  # the fakes need no protection
_IGNORED = shutil.ignore_patterns("__pycache__", ".*", "~$*")


@contextmanager
def without_own_aws() -> Iterator[None]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_OWN_PREFIXES)}
    with patch.dict(os.environ, kept | CREDENTIALS | SHIELD, clear=True):
        yield


def copy_edited(project: Path, copy: Path) -> None:
    """Copy the parts of a project that its users edit."""
    for part in EDITED:
        if (project / part).is_dir():
            shutil.copytree(project / part, copy / part, ignore=_IGNORED)


def write_stand_in(
    project: Path,
    stand_in: Path,
    environment: str | None,
    fakes: Mapping[str, JsonObject],
    robots: FakeRobots,
) -> Project:
    """Make `stand_in` a copy of the project in which each connection is the fake of its type.

    A connection whose type has no fake is set offline. Each chat robot is one of `robots`.
    Raises `ConfigError` where `syncline check` would, and then leaves `stand_in` as it was.
    """
    draft = stand_in.with_name(f"{stand_in.name}-draft")
    config = draft / "layers/config"
    try:
        config.parent.mkdir(parents=True)
        copy_edited(project, draft)
        hooks = HookLibrary(draft / "hooks")
        loaded = load_project(config, environment, ConnectorRegistry(hooks))
        check_project(loaded, hooks, now=0)
        (file,) = files_in(config, YAML)["connections"]
        entries = {
            name: _on_same_route(fakes[entry["type"]], entry) | {"rate": _RATE}
            if entry["type"] in fakes
            else entry | {"offline": True}
            for name, entry in read_yaml(file).data.items()
        }
        _overwrite(file, entries)
        for file in files_in(config, YAML).get("alerts", []):
            _overwrite(file, _fake_robots(loaded, robots))
        shutil.rmtree(stand_in, ignore_errors=True)
        draft.rename(stand_in)
        return loaded
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _on_same_route(fake: JsonObject, entry: JsonObject) -> JsonObject:
    return {key: value for key, value in fake.items() if key != "qimen" or entry.get(key)}


def _fake_robots(project: Project, robots: FakeRobots) -> JsonObject:
    entries = {}
    for name, entry in project.alerts.entries.items():
        kept = {key: value for key, value in entry.items() if key != "secret"}
        entries[name] = kept | robots.robot(name, project.alerts.setting(name, "type")).entry
    return entries


def _overwrite(file: Path, entries: JsonObject) -> None:
    file.unlink()  # It may be read-only.
    file.write_bytes(exactjson.dumps(entries))

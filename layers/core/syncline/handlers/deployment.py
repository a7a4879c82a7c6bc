"""A function's surroundings: its layers, its tables and its secret."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from syncline.base.clock import Clock
from syncline.base.errors import ConfigError
from syncline.config.timetable import Entry, config_digest, read_timetable
from syncline.handlers.secret import StackSecret
from syncline.stages.scheduler import Scheduler
from syncline.store.aws import Names
from syncline.store.store import Store

if TYPE_CHECKING:
    from syncline.stages.run import Runtime


class Deployment:
    """What a function keeps while it is warm. Creating one makes no AWS call."""

    def __init__(self, variables: Mapping[str, str], clock: Clock) -> None:
        self.variables, self.clock = variables, clock
        self.stack = variables.get("SYNCLINE_STACK", "syncline")
        self.environment = variables.get("SYNCLINE_ENVIRONMENT") or None
        self.is_scheduled = variables.get("SYNCLINE_SCHEDULE") != "DISABLED"

    @cached_property
    def secrets(self) -> StackSecret:
        return StackSecret(self.variables.get("SYNCLINE_SECRET"), self.store.aws)

    @cached_property
    def config_dir(self) -> Path:
        folder = self._layer("config")
        if folder is None:
            raise ConfigError(
                "The function has no configuration layer. Run `sam build` with a current SAM CLI "
                "and deploy again, or name the folder in SYNCLINE_CONFIG_DIR."
            )
        return folder

    @cached_property
    def hooks_dir(self) -> Path | None:
        return self._layer("hooks")

    @cached_property
    def store(self) -> Store:
        return Store(Names.from_environment(self.variables), self.clock)

    @cached_property
    def timetable(self) -> list[Entry]:
        return read_timetable(self.config_dir, self.environment)

    @cached_property
    def runtime(self) -> "Runtime":
        from syncline.app import open_runtime  # A tick needs none of what this imports.

        return open_runtime(
            self.config_dir,
            self.hooks_dir,
            self.environment,
            self.secrets,
            self.store,
            self.clock,
            is_scheduled=self.is_scheduled,
        )

    def scheduler(self) -> Scheduler:
        return Scheduler(self.timetable, self.store, self._config_digest, self.clock.now())

    @cached_property
    def _config_digest(self) -> str:
        return config_digest(self.config_dir)

    def _layer(self, name: str) -> Path | None:
        """Find a layer's folder. Layers merge in /opt, so `sam build` gives each its own."""
        if named := self.variables.get(f"SYNCLINE_{name.upper()}_DIR"):
            return Path(named)
        entries = [Path(entry).absolute() for entry in sys.path]
        built = [entry / f"syncline_{name}" for entry in entries]
        unbuilt = [entry for entry in entries if entry.name == name]
        return next((folder for folder in built + unbuilt if folder.is_dir()), None)


_current: Deployment | None = None


def current_deployment() -> Deployment:
    global _current
    _current = _current or Deployment(os.environ, Clock())
    return _current


@contextmanager
def running_as(other: Deployment) -> Iterator[None]:
    """Use another deployment for a while, in a process that runs several functions."""
    global _current
    before, _current = _current, other
    try:
        yield
    finally:
        _current = before

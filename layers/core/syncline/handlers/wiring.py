"""What a function finds around it: its layers, its tables and the rest of its stack."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from syncline.base.clock import Clock
from syncline.base.errors import ConfigError
from syncline.config.timetable import Entry, config_digest, read_timetable
from syncline.handlers.secret import StackSecret
from syncline.stages.scheduler import Scheduler
from syncline.store.aws import Names, plain_errors
from syncline.store.store import Store

if TYPE_CHECKING:
    from syncline.stages.run import Runtime


class Deployment:
    """Lives as long as a warm function, whose layers never change. Making one calls nothing."""

    def __init__(
        self, variables: Mapping[str, str], clock: Clock, output: TextIO | None = None
    ) -> None:
        self.variables, self.clock = variables, clock
        self.output = output  # for logs and metrics; None is standard output
        self.environment = variables.get("SYNCLINE_ENVIRONMENT") or None
        self.is_scheduled = variables.get("SYNCLINE_SCHEDULE") != "DISABLED"
        self.secrets = StackSecret(
            variables.get("SYNCLINE_SECRET"), lambda: self.client("secretsmanager"), clock
        )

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
        from syncline.app import open_runtime  # Brings all that a tick does without.

        return open_runtime(
            self.config_dir, self.hooks_dir, self.environment, self.secrets, self.store, self.clock
        )

    def agenda(self) -> Scheduler:
        return Scheduler(self.timetable, self.store, self._config_digest, self.clock.now())

    def client(self, service: str) -> Any:
        with plain_errors(service):
            return self.store.aws.client(service)

    @cached_property
    def _config_digest(self) -> str:
        return config_digest(self.config_dir)

    def _layer(self, name: str) -> Path | None:
        """`sam build` gives each of these layers a folder of its own, since all merge in /opt."""
        if named := self.variables.get(f"SYNCLINE_{name.upper()}_DIR"):
            return Path(named)
        entries = [Path(entry).absolute() for entry in sys.path]
        built = [entry / f"syncline_{name}" for entry in entries]
        unbuilt = [entry for entry in entries if entry.name == name]
        return next((folder for folder in built + unbuilt if folder.is_dir()), None)


_current: Deployment | None = None


def deployment() -> Deployment:
    global _current
    _current = _current or Deployment(os.environ, Clock())
    return _current


@contextmanager
def running_as(other: Deployment) -> Iterator[None]:
    """For a process that stands in for several functions, one at a time."""
    global _current
    before, _current = _current, other
    try:
        yield
    finally:
        _current = before

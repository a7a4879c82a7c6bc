"""Reads the values of `env.X` from environments/. Process variables override them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from syncline.base.errors import ConfigError
from syncline.base.exactjson import JsonObject
from syncline.config.files import YAML, files_in, the_one
from syncline.config.problems import suggest
from syncline.config.yamlfile import read_yaml, scalar


@dataclass(frozen=True)
class Environment:
    name: str | None
    written: JsonObject

    def values(self, wanted: Iterable[str]) -> JsonObject:
        """Return the file's values, and the `wanted` ones that only the process has."""
        values = dict(self.written)
        for name in {*values, *wanted} & os.environ.keys():
            # An override keeps the type of the value that it replaces: the text "false" is true.
            is_text = isinstance(values.get(name), str | None)
            values[name] = os.environ[name] if is_text else scalar(os.environ[name])
        return values

    def lacks(self, name: str) -> str:
        place = f"environments/{self.name}.yaml" if self.name else "a file in environments/"
        choice = "" if self.name else " and choose it with --env"
        fix = f"Add it to {place}{choice}, or set the process variable {name}."
        return f"env.{name} has no value. {fix} {suggest(name, self.written, ' ')}".strip()


def read_environment(config_dir: Path, name: str | None) -> Environment:
    files = files_in(config_dir / "environments", YAML)
    if name is None:
        name = "test" if "test" in files else next(iter(files)) if len(files) == 1 else None
    if name is None or not files:
        return Environment(name, {})
    if name not in files:
        raise ConfigError(f"There is no environments/{name}.yaml. {suggest(name, files)}")
    file = read_yaml(the_one(files[name]))
    return Environment(name, {key: value for key, value in file.data.items() if value is not None})

"""connections.yaml: checked at load, and filled with secrets only when a connection is used."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from syncline.base import redaction
from syncline.base.errors import ConfigError
from syncline.base.exactjson import Json
from syncline.config.connections import CONNECTION_TYPES, Connection
from syncline.config.environments import Environment
from syncline.config.files import YAML, files_in, the_one
from syncline.config.problems import KeyPath, Problem, suggest
from syncline.config.templates import (
    Names,
    fill,
    missing_secrets,
    names_used,
    readable_usages,
    template_problems,
    untranslated,
)
from syncline.config.timing import DEFAULT_ZONE
from syncline.config.validation import as_object, beyond, build
from syncline.config.yamlfile import read_yaml
from syncline.templating import Renderer

_CREDENTIAL = re.compile(r"auth|token|secret|key|pass|sign|cookie|session|credential", re.I)


class ConnectionFile:
    def __init__(self, config_dir: Path, environment: Environment) -> None:
        paths = files_in(config_dir, YAML).get("connections")
        if not paths:
            raise ConfigError(
                f"connections.yaml: There is no such file in {config_dir}. "
                "Add it, or make a project with `syncline init DIR`."
            )
        self.file = read_yaml(the_one(paths))
        self._environment = environment
        # None for an entry whose type is wrong, which `check` reports.
        self.types: dict[str, str | None] = {
            name: kind if (kind := str(as_object(entry).get("type"))) in CONNECTION_TYPES else None
            for name, entry in self.file.data.items()
        }

    def check(self, in_use: Collection[str]) -> None:
        self.file.refuse(
            ((name, *path), what)
            for name, entry in self.file.data.items()
            for path, what in self._problems(entry, self.types[name], name in in_use)
        )

    def type_of(self, name: str) -> str:
        if not (kind := self.types.get(name)):
            raise ConfigError(f"There is no connection {name}. {suggest(name, self.types)}")
        return kind

    def connection(self, name: str, secrets: Mapping[str, str]) -> Connection:
        model = CONNECTION_TYPES[self.type_of(name)]
        entry = self.file.data[name]
        found = {key: str(v) for key in names_used(entry, "secret") if (v := secrets.get(key))}
        for value in found.values():
            redaction.register_secret(value)
        problems = list(missing_secrets(entry, found))
        renderer = self._renderer(entry).bind(secret=found)
        filled = fill(entry, renderer, problems, [path for path, _ in problems])
        connection, wrong = build(model, filled)
        problems += beyond(problems, wrong)
        self.file.refuse(((name, *path), redaction.redact(what)) for path, what in problems)
        assert connection is not None
        for credential in _credentials(connection):
            redaction.register_secret(credential)
        return connection

    def _problems(self, entry: Json, kind: str | None, in_use: bool) -> list[Problem]:
        if kind is None:
            typed = str(as_object(entry).get("type", ""))
            return [(("type",), f"The type is not known. {suggest(typed, CONNECTION_TYPES)}")]
        usages = dict(readable_usages(entry))
        # A connection that no strategy uses needs no values in this environment.
        later = [
            path for path, usage in usages.items() if "secret" in usage.variables or not in_use
        ]
        assumed = dict.fromkeys(() if in_use else names_used(entry, "env"), "")
        names = Names(Environment(self._environment.name, self._environment.written | assumed))
        problems = [*untranslated(entry), *template_problems(entry, names, {(): {"env", "secret"}})]
        filled = fill(entry, self._renderer(entry), problems, [*later, *dict(problems)])
        model = CONNECTION_TYPES[kind]
        _, wrong = build(model, filled)
        unfilled: set[KeyPath] = {path for path in later if path[0] in model.model_fields}
        return problems + [found for found in beyond(problems, wrong) if found[0] not in unfilled]

    def _renderer(self, entry: Json) -> Renderer:
        values = self._environment.values(names_used(entry, "env"))
        return Renderer(ZoneInfo(DEFAULT_ZONE), {"env": values})


def _credentials(connection: Connection) -> Iterator[str]:
    """Those written into the file or an environment are as secret as the others."""
    yield urlsplit(connection.base_url).password or ""
    if connection.type != "http":
        yield connection.secret if connection.type == "qiqiao" else connection.app_secret
        return
    for header, value in connection.headers.items():
        if _CREDENTIAL.search(header):
            yield value
            yield value.partition(" ")[2]  # without its scheme, such as Bearer

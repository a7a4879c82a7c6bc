"""Reads connections.yaml. Secrets are filled in only when a connection is used."""

from collections.abc import Collection, Mapping
from pathlib import Path
from zoneinfo import ZoneInfo

from syncline.base import redaction
from syncline.base.errors import ConfigError
from syncline.base.exactjson import Json
from syncline.config.connections import ConnectionSpec, ConnectorType, ConnectorTypes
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

_QUOTA = "monthly_calls"


class ConnectionFile:
    def __init__(self, config_dir: Path, environment: Environment, known: ConnectorTypes) -> None:
        paths = files_in(config_dir, YAML).get("connections")
        if not paths:
            raise ConfigError(
                f"connections.yaml: There is no such file in {config_dir}. "
                "Add it, or make a project with `syncline init DIR`."
            )
        self.file = read_yaml(the_one(paths))
        self._folder, self._environment, self._known = config_dir, environment, known
        # Each connection's type, and each type's connector or the reason why it has none.
        self.types = {
            name: str(as_object(entry).get("type") or "") for name, entry in self.file.data.items()
        }
        self.connectors: dict[str, ConnectorType] = {}
        self._load_errors: dict[str, str] = {}
        for kind in dict.fromkeys(self.types.values()):
            try:
                self.connectors[kind] = known.load(kind)
            except ConfigError as error:
                self._load_errors[kind] = str(error)

    def check(self, in_use: Collection[str]) -> None:
        self.file.refuse(
            ((name, *path), what)
            for name, entry in self.file.data.items()
            for path, what in self._problems(entry, self.types[name], name in in_use)
        )

    def type_of(self, name: str) -> str:
        if name not in self.types:
            raise ConfigError(f"There is no connection {name}. {suggest(name, self.types)}")
        return self.types[name]

    def monthly_calls(self, name: str) -> int | None:
        """The connection's quota, which can be known without its secrets."""
        field = self.connectors[self.type_of(name)].connection_model.model_fields.get(_QUOTA)
        entry = self.file.data[name]
        given = fill(entry.get(_QUOTA), self._renderer(entry), [], ())
        return int(given) if str(given).isdecimal() else field.default if field else None

    def connection(self, name: str, secrets: Mapping[str, str]) -> ConnectionSpec:
        model = self.connectors[self.type_of(name)].connection_model
        entry = self.file.data[name]
        found = {key: str(v) for key in names_used(entry, "secret") if (v := secrets.get(key))}
        for value in found.values():
            redaction.register_secret(value)
        problems = list(missing_secrets(entry, found))
        renderer = self._renderer(entry).bind(secret=found)
        filled = fill(entry, renderer, problems, [*model.template_paths(), *dict(problems)])
        connection, wrong = build(model, filled, self._folder)
        problems += beyond(problems, wrong)
        self.file.refuse(((name, *path), redaction.redact(what)) for path, what in problems)
        assert connection is not None
        connection.register_secrets()
        env = self._environment.values(names_used(entry, "env"))
        return connection.with_variables({"env": env, "secret": found})

    def _problems(self, entry: Json, kind: str, in_use: bool) -> list[Problem]:
        if kind in self._load_errors:
            return [(("type",), self._load_errors[kind])]
        model = self.connectors[kind].connection_model
        usages = dict(readable_usages(entry))
        # A connection that no strategy uses needs no values in this environment.
        later = [
            path for path, usage in usages.items() if "secret" in usage.variables or not in_use
        ]
        assumed = dict.fromkeys(() if in_use else names_used(entry, "env"), "")
        names = Names(Environment(self._environment.name, self._environment.written | assumed))
        variables = model.template_paths() | {(): {"env", "secret"}}
        problems = [*untranslated(entry), *template_problems(entry, names, variables)]
        unrendered = [*later, *model.template_paths(), *dict(problems)]
        filled = fill(entry, self._renderer(entry), problems, unrendered)
        spec, wrong = build(model, filled, self._folder)
        problems += beyond(problems, list(self._known.problems(spec))) if spec else []
        unfilled: set[KeyPath] = {path for path in later if path[0] in model.model_fields}
        return problems + [found for found in beyond(problems, wrong) if found[0] not in unfilled]

    def _renderer(self, entry: Json) -> Renderer:
        values = self._environment.values(names_used(entry, "env"))
        return Renderer(ZoneInfo(DEFAULT_ZONE), {"env": values})

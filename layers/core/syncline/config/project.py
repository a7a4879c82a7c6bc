"""Loads a project's configuration, and validates all of it before anything runs."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from syncline.base import exactjson, redaction
from syncline.base.errors import ConfigError, UsageError
from syncline.config.alerts import AlertsFile
from syncline.config.codes import read_code_table
from syncline.config.connection_file import ConnectionFile
from syncline.config.connections import ConnectionSpec, ConnectorTypes
from syncline.config.environments import read_environment
from syncline.config.files import CSV, YAML, digest_files, files_in, the_one
from syncline.config.ordering import in_order, link_problems
from syncline.config.problems import Report, suggest
from syncline.config.strategies import Strategy
from syncline.config.strategy_file import read_strategy
from syncline.config.templates import Names, missing_secrets, names_used, readable_usages
from syncline.config.yamlfile import YamlFile, read_yaml
from syncline.domain.indexes import ODD_NUMBERS, Index


@dataclass(frozen=True)
class Project:
    """A valid configuration. A method that takes a strategy also takes its name."""

    environment: str | None
    strategies: dict[str, Strategy]  # by sequence, dependency and name
    env: Mapping[str, Any] = field(repr=False)
    alerts: AlertsFile = field(repr=False)
    _connections: ConnectionFile = field(repr=False)
    _files: Mapping[str, YamlFile] = field(repr=False)
    _tables: Mapping[str, Mapping[str, str]] = field(repr=False)
    _digests: Mapping[str, str] = field(repr=False)

    def strategy(self, name: str) -> Strategy:
        if name not in self.strategies:
            fix = suggest(name, self.strategies) or "Add its file to layers/config/strategies/."
            raise UsageError(f"There is no strategy {name}. {fix}")
        return self.strategies[name]

    def connection(self, name: str, secrets: Mapping[str, str]) -> ConnectionSpec:
        """Return a connection with its secrets filled in. Other connections' may be missing."""
        # A request on this connection may carry any secret that a strategy names.
        for key in names_used([file.data for file in self._files.values()], "secret"):
            with suppress(ConfigError):
                redaction.register_secret(str(secrets.get(key) or ""))
        return self._connections.connection(name, secrets)

    def require_target_secrets(self, strategy: Strategy | str, secrets: Mapping[str, str]) -> None:
        file = self._files[_name(strategy)]
        file.refuse(missing_secrets({"target": file.data.get("target")}, secrets))

    def connection_type(self, name: str) -> str:
        return self._connections.type_of(name)

    def monthly_calls(self, connection: str) -> int | None:
        return self._connections.monthly_calls(connection)

    @property
    def field_aliases(self) -> dict[str, str]:
        """The other names under which templates find a field, for the systems of this project."""
        connectors = self._connections.connectors.values()
        return {name: alias for one in connectors for name, alias in one.field_aliases.items()}

    def secret_names(self) -> set[str]:
        files = (self._connections.file, *self._files.values())
        return names_used([self.alerts.entries, *(file.data for file in files)], "secret")

    def indexes_of(self, mirror: str) -> set[Index]:
        """The indexes that this mirror's strategy names, and those that any template needs."""
        wanted = {tuple(sorted(set(paths))) for paths in self.strategy(mirror).indexes}
        targets = [file.data.get("target") for file in self._files.values()]
        for call in (call for _, usage in readable_usages(targets) for call in usage.calls):
            other = self.strategies.get(call.first or "") if call.function != "code" else None
            if other and other.mirror == mirror and (call.where or "number" in call.keywords):
                wanted.add(call.where or ODD_NUMBERS)
        return wanted

    def code_table(self, name: str) -> Mapping[str, str]:
        if name not in self._tables:
            fix = suggest(name, self._tables, "Add it, with the columns from and to.")
            raise ConfigError(f"There is no code table codes/{name}.csv. {fix}")
        return self._tables[name]

    def digest(self, strategy: Strategy | str) -> str:
        """Return a digest of the strategy's file, the `env` values it uses, and all code tables."""
        return self._digests[_name(strategy)]

    def locate(self, strategy: Strategy | str, *key_path: str | int) -> str:
        return self._files[_name(strategy)].locate(key_path)


def load_project(config_dir: Path, environment: str | None, connectors: ConnectorTypes) -> Project:
    """Load the project, or raise one `ConfigError` that lists every problem."""
    if not config_dir.is_dir():
        raise ConfigError(
            f"There is no project here: {config_dir} is missing. "
            "Name one with --project, or make one with `syncline init DIR`."
        )
    report = Report()
    strategy_paths = files_in(config_dir / "strategies", YAML)
    table_paths = files_in(config_dir / "codes", CSV)
    names = Names(read_environment(config_dir, environment), strategy_paths, table_paths)

    connections = None
    with report.collecting():
        connections = ConnectionFile(config_dir, names.environment, connectors)
    files, strategies = _read_strategies(strategy_paths, names, connections, report)
    if connections:
        with report.collecting():
            connections.check(_connections_used(files))
    tables = {}
    for name, paths in table_paths.items():
        with report.collecting():
            tables[name] = read_code_table(the_one(paths))
    with report.collecting():
        alerts = AlertsFile(config_dir, names.environment)
        alerts.check(strategy_paths)
    report.raise_any()
    assert connections is not None

    trees = [file.data for file in (connections.file, *files.values())]
    env = names.environment.values(names_used(trees, "env"))
    codes = digest_files(paths[0] for paths in table_paths.values())
    digests = {name: _digest(file, env, codes) for name, file in files.items()}
    return Project(
        names.environment.name,
        in_order(strategies),
        env,
        alerts,
        connections,
        files,
        tables,
        digests,
    )


def _read_strategies(
    paths: Mapping[str, list[Path]],
    names: Names,
    connections: ConnectionFile | None,
    report: Report,
) -> tuple[dict[str, YamlFile], dict[str, Strategy]]:
    files, strategies = {}, {}
    for name in paths:
        with report.collecting():
            files[name] = file = read_yaml(the_one(paths[name]))
            strategy, problems = read_strategy(file, names, connections)
            if strategy:
                strategies[name] = strategy
            file.refuse(problems)
    for name, strategy in strategies.items():
        with report.collecting():
            files[name].refuse(link_problems(strategy, strategies, paths))
    return files, strategies


def _connections_used(files: Mapping[str, YamlFile]) -> set[str]:
    keys = ("source.connection", "target.connection")
    return {str(exactjson.get_path(file.data, key)) for file in files.values() for key in keys}


def _digest(file: YamlFile, env: Mapping[str, Any], codes: str) -> str:
    used: set[str] = set()
    for _, usage in readable_usages(file.data):
        if "env" in usage.variables:
            used |= usage.fields_of("env") or env.keys()  # env[…] may read any of them
    return exactjson.digest([digest_files([file.path]), {k: env.get(k) for k in used}, codes])


def _name(strategy: Strategy | str) -> str:
    return strategy if isinstance(strategy, str) else strategy.name

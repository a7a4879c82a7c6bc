"""The wiring of one run: it opens the store, connectors and hooks that a stage asks for."""

import uuid
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ParamSpec, TypeVar

from syncline.base.clock import Clock, Deadline
from syncline.base.errors import ConfigError, RejectedError, SynclineError, UsageError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.keys import IdPath
from syncline.base.logs import Log
from syncline.config.project import Project
from syncline.config.strategies import Strategy, TargetSpec
from syncline.config.templates import variables_in
from syncline.connectors.base import Connector, ConnectorContext, Source, Target
from syncline.connectors.registry import ConnectorRegistry
from syncline.domain.progress import Progress
from syncline.hooks import Hook
from syncline.hooks.library import HookLibrary
from syncline.stages.binding import Bindings, id_path
from syncline.stages.duplicates import check_duplicate
from syncline.stages.hook_adapter import HookFactory
from syncline.stages.lease_guard import LeaseGuard
from syncline.stages.secret_placeholders import SecretPlaceholders, salt_of
from syncline.store.mirror import Mirror
from syncline.store.store import Store
from syncline.templating import Renderer

P = ParamSpec("P")
T = TypeVar("T")


class HeldError(SynclineError):
    """A guard stopped the run, and a person must decide how it continues."""


@dataclass(frozen=True)
class Runtime:
    """The project, store and secrets that all runs of a process share."""

    project: Project
    hooks: HookLibrary
    store: Store
    secrets: Mapping[str, str]
    clock: Clock
    config_digest: str
    parallel: bool = True  # without it, calls are made one at a time in a fixed order
    is_scheduled: bool = True  # False in a stack whose Schedule is DISABLED
    folders: Mapping[str, Path] = field(default_factory=dict)  # by their paths in a project


@dataclass(frozen=True)
class Options:
    by_hand: bool = True
    deadline: float = float("inf")
    force: bool = False
    is_last_stage: bool = True  # of its command; a later stage may still free a stuck job
    start: int | None = None  # of a backfill
    end: int | None = None
    # When a person gave the command. A record that they saved in the same second is read too.
    asked_at: float | None = None
    ahead: int = 0  # seconds after now at which a pull's window ends
    on_progress: Callable[[int, int | None], None] | None = None  # done so far, of how many
    on_stage: Callable[[str], None] | None = None  # called as a command begins each stage


@dataclass
class RunReport:
    """What a run has done so far. It becomes the run's summary."""

    counts: Counter[str] = field(default_factory=Counter)
    details: JsonObject = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)  # errors that did not stop the run
    stuck: list[str] = field(default_factory=list)  # jobs that need a person, and the command
    steps_done: int = 0  # as last given to `Run.advance`

    @property
    def made_progress(self) -> bool:
        return self.steps_done > 0 or any(self.counts.values())


@dataclass(frozen=True)
class RunContext:
    """The settings, time, log and report of one run. It gives no access to a store or a system."""

    strategy: Strategy
    options: Options
    clock: Clock
    deadline: LeaseGuard
    log: Log
    report: RunReport


class Connectors:
    """Opens the source and the target of one strategy, each on first use. Nothing is called."""

    def __init__(
        self,
        runtime: Runtime,
        strategy: Strategy,
        secrets: Mapping[str, str],
        deadline: Deadline,
        log: Log,
    ) -> None:
        self.runtime, self.strategy, self.name = runtime, strategy, strategy.name
        self._secrets = secrets
        self._context = ConnectorContext(deadline, runtime.store.connections, log)
        self._connectors: dict[str, Connector] = {}

    @cached_property
    def renderer(self) -> Renderer:
        variables = {"env": self.runtime.project.env, "secret": self._secrets}
        return Renderer(self.strategy.zone, variables, self.runtime.project.field_aliases)

    @cached_property
    def source_connector(self) -> Connector:
        """For a strategy that is fed by a mirror, this is the connector that feeds the mirror."""
        connection = self.upstream.source.connection
        assert connection is not None
        return self._connector(connection)

    @cached_property
    def source(self) -> Source:
        return self.source_connector.source(self.upstream.source, self.renderer)

    @property
    def upstream(self) -> Strategy:
        return self.runtime.project.strategy(self.strategy.mirror)

    @property
    def id_path(self) -> IdPath:
        return id_path(self.source, self.upstream.source)

    @property
    def target_spec(self) -> TargetSpec:
        return self.require_target()

    def require_target(self) -> TargetSpec:
        if self.strategy.target is None:
            raise UsageError(f"{self.name} is QUERY_ONLY, so it has no target and no jobs.")
        return self.strategy.target

    @cached_property
    def target_connector(self) -> Connector:
        return self._connector(self.target_spec.connection)

    @cached_property
    def bindings(self) -> Bindings:
        def open_target() -> Target:
            return self.target_connector.target(self.name, self.target_spec, self.renderer)

        states = self.runtime.store.states
        return Bindings(self.strategy, self.upstream, states, lambda: self.source, open_target)

    def close(self) -> None:
        for connector in self._connectors.values():
            connector.close()

    def _connector(self, name: str) -> Connector:
        if name not in self._connectors:
            spec = self.runtime.project.connection(name, self._secrets)
            self._connectors[name] = ConnectorRegistry(self.runtime.hooks).connect(
                name, spec, self._context
            )
        return self._connectors[name]


class Run(Connectors):
    """Adds the store, hooks and report of one run. Entry points and assembly take one."""

    def __init__(
        self, runtime: Runtime, strategy: Strategy, stage: str, options: Options | None = None
    ) -> None:
        self.id, self.stage, self.options = uuid.uuid4().hex[:12], stage, options or Options()
        self.store, self.clock = runtime.store, runtime.clock
        self.deadline = LeaseGuard(self.clock, self.options.deadline)
        self.log = Log(strategy=strategy.name, stage=stage, run=self.id)
        self.report = RunReport()
        self.context = RunContext(
            strategy, self.options, self.clock, self.deadline, self.log, self.report
        )
        self._placeholders: dict[bool, SecretPlaceholders] = {}
        super().__init__(runtime, strategy, runtime.secrets, self.deadline, self.log)

    @cached_property
    def mirror(self) -> Mirror:
        return self.store.mirror(self.strategy.mirror)

    @cached_property
    def id_seed(self) -> str:
        """The name from which a target derives document ids. It survives `rename`."""
        return self.store.states.progress(self.name).control.id_seed or self.name

    @cached_property
    def target(self) -> Target:
        target = self.target_connector.target(self.id_seed, self.target_spec, self.renderer)
        if self.target_spec.on_delete and not target.deleter:
            where = self.runtime.project.locate(self.name, "target", "on_delete")
            raise ConfigError(f"{where}: This connector cannot delete. Remove `on_delete`.")
        return target

    def placeholders(self, *, dry: bool) -> SecretPlaceholders:
        if dry not in self._placeholders:
            secrets, salt = self.runtime.secrets, ""
            if "secret" in variables_in(self.target_spec.model_dump()):
                self.runtime.project.require_target_secrets(self.strategy, secrets)
                salt = salt_of(self.store.states, self.name, dry=dry)
            self._placeholders[dry] = SecretPlaceholders(secrets, salt)
        return self._placeholders[dry]

    def source_params(self, start: int, end: int) -> JsonObject:
        """The source's `request` for one window."""
        tree = self.upstream.source.request_template
        params: JsonObject = self.renderer.render(tree, LAST_SYNC_TIME=start, CURRENT_TIME=end)
        return params

    @cached_property
    def hook_factory(self) -> HookFactory:
        return HookFactory(
            self.strategy,
            self.runtime.hooks,
            self.mirror,
            self.store.tasks(self.name),
            self.clock,
            self.log,
            self._invoke_source,
            self._invoke_target,
        )

    def hooks(self, point: str) -> list[type[Hook]]:
        return self.hook_factory.at(point)

    def check_bindings(self, progress: Progress) -> None:
        """Raises `HeldError` if its source or target has changed, or if it is a duplicate."""
        if self.strategy.source.mirror:
            with closing(Run(self.runtime, self.upstream, "pull")) as upstream_run:
                upstream_run.check_bindings(self.store.states.progress(upstream_run.name))
        strategies, delivers = self.runtime.project.strategies, self.stage == "deliver"
        reason = self.bindings.stop_reason(progress) or check_duplicate(
            strategies, self.bindings, progress, self.store, delivers=delivers
        )
        if reason:
            raise HeldError(reason)

    def executor(self, workers: int) -> Executor:
        return ThreadPoolExecutor(workers) if self.runtime.parallel else _InlineExecutor()

    def advance(self, done: int, total: int | None) -> None:
        self.report.steps_done = done
        if self.options.on_progress:
            self.options.on_progress(done, total)

    def _invoke_source(self, api: str, params: Json, dry: bool) -> Json:
        _refuse_dry_write(self.source_connector, api, dry)
        return self.source.invoke(api, params)

    def _invoke_target(self, api: str, params: Json, dry: bool) -> Json:
        _refuse_dry_write(self.target_connector, api, dry)
        # What a hook copies from `request` may hold the placeholder of a secret.
        return self.target.invoke(api, self.placeholders(dry=dry).resolve(params))


def _refuse_dry_write(connector: Connector, api: str, dry: bool) -> None:
    if dry and not connector.only_reads(api):
        raise RejectedError(f"A preview sends nothing, and `{api}` might write.")


class _InlineExecutor(Executor):
    """Runs each function at once, in the calling thread."""

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future

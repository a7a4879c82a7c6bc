"""The stored state of one strategy, for `status` and the health check. Parts are read lazily."""

from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property

from syncline.base.clock import Deadline
from syncline.base.errors import SynclineError
from syncline.base.exactjson import JsonObject
from syncline.base.logs import Log
from syncline.base.redaction import MASK
from syncline.commands.backlog import OpenJobs, sample_open_jobs
from syncline.config.strategies import Strategy
from syncline.domain.progress import Progress
from syncline.stages.run import Connectors, Runtime
from syncline.store.queue import Slot

_RUNS_READ = 400
_UNSET = "secret-that-is-not-set"


@dataclass
class StrategySnapshot:
    runtime: Runtime
    strategy: Strategy
    may_sample: bool = False  # then `open_jobs` may leave out the jobs counted in `unread_jobs`

    def __post_init__(self) -> None:
        self.name, self.now = self.strategy.name, self.runtime.clock.now()
        both = self.runtime.store.states.progress_of({self.name, self.strategy.mirror})
        self.progress: Progress = both[self.name]
        self.upstream: Progress = both[self.strategy.mirror]
        self._runs: dict[str, list[JsonObject]] = {}

    @property
    def is_scheduled(self) -> bool:
        is_on = self.runtime.is_scheduled and self.strategy.enabled
        return is_on and not self.progress.control.paused

    @property
    def errors(self) -> dict[str, str]:
        """The error of each stage whose last run failed."""
        own = self.progress
        errors = own.read.errors | {"generate": own.generate.error, "deliver": own.deliver.error}
        return {stage: error for stage, error in errors.items() if error}

    @property
    def open_jobs(self) -> list[Slot]:
        return self._open_jobs.slots

    @property
    def unread_jobs(self) -> Counter[str]:
        return self._open_jobs.unread

    @cached_property
    def _open_jobs(self) -> OpenJobs:
        if not self.strategy.target:
            return OpenJobs([])
        if self.may_sample:
            return sample_open_jobs(self.runtime.store, self.name, self.now)
        return OpenJobs(list(self.runtime.store.queue(self.name).open()))

    @cached_property
    def tasks(self) -> dict[str, int]:
        return self.runtime.store.tasks(self.name).counts()

    def runs(self, strategy: str) -> list[JsonObject]:
        """The latest run summaries, newest first."""
        if strategy not in self._runs:
            self._runs[strategy] = self.runtime.store.states.runs(strategy, _RUNS_READ)
        return self._runs[strategy]

    @cached_property
    def changed_binding(self) -> str | None:
        """How the source or target has changed, if it has. It needs no secret."""
        runtime = self.runtime
        # A connector cannot be opened without its secrets, but they seldom identify its system.
        secrets = dict.fromkeys(runtime.project.secret_names(), _UNSET)
        with suppress(SynclineError):
            secrets = {name: runtime.secrets.get(name) or _UNSET for name in secrets}
        # The deadline has passed, so no call can be made with a placeholder.
        connectors = Connectors(runtime, self.strategy, secrets, Deadline(runtime.clock, 0), Log())
        changes: list[str] = []
        with closing(connectors), suppress(SynclineError):
            changes += connectors.bindings.changes(self.progress).values()
        if _UNSET in secrets.values():
            changes = [change for change in changes if MASK not in change]
        return f"It has stopped, because {'; '.join(changes)}." if changes else None

"""One call of one command, as its handler sees it."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property

from syncline.base.exactjson import Json, JsonObject
from syncline.base.times import parse_time
from syncline.commands.events import write_continuation
from syncline.config.strategies import Strategy
from syncline.stages.run import Options, Run, Runtime


@dataclass
class Call:
    runtime: Runtime
    options: Options
    command: str
    arguments: JsonObject
    place: Json  # where the last call stopped, or None
    _runs: ExitStack = field(default_factory=ExitStack)

    @property
    def strategy(self) -> Strategy:
        return self.runtime.project.strategy(self.arguments["strategy"])

    @cached_property
    def run(self) -> Run:
        return self.run_of(self.strategy)

    @property
    def is_late(self) -> bool:
        return self.runtime.clock.now() >= self.options.deadline

    def run_of(self, strategy: Strategy) -> Run:
        run = Run(self.runtime, strategy, self.command, self.options)
        return self._runs.enter_context(closing(run))

    def time(self, argument: str) -> int | None:
        typed = self.arguments.get(argument)
        return None if typed is None else parse_time(typed, self.strategy.zone)

    def continuation(self, place: Json) -> str:
        return write_continuation(self.command, self.arguments, place)

    def close(self) -> None:
        self._runs.close()

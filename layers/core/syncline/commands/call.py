"""One invocation of a command: its strategy, its deadline, and where the last one stopped."""

import base64
import math
import zlib
from contextlib import ExitStack, closing
from functools import cached_property

from syncline.base import exactjson
from syncline.base.errors import UsageError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.times import parse_time
from syncline.config.strategies import Strategy
from syncline.stages.run import Options, Run, Runtime

# A function replies about this often, so that the caller sees progress, and so that a NAT
# gateway or a proxy does not drop the idle connection.
_REPLY_SECONDS = 120


class Call:
    def __init__(
        self,
        runtime: Runtime,
        options: Options,
        event: JsonObject,
        continuation: Json,
        page_size: int | None = None,
    ) -> None:
        self.runtime, self.options = runtime, options
        self.page_size = page_size  # the most rows in one reply, if the caller set a limit
        self._event, self._runs = event, ExitStack()
        self.reply_by = options.deadline
        if math.isfinite(options.deadline):
            self.reply_by = min(options.deadline, runtime.clock.now() + _REPLY_SECONDS)
        # What the last invocation passed to `continuation`, or None in the first one.
        self.position: Json = None if continuation is None else self._decode(continuation)

    @property
    def strategy(self) -> Strategy:
        return self.runtime.project.strategy(self._event["strategy"])

    @cached_property
    def run(self) -> Run:
        return self.run_of(self.strategy)

    @property
    def is_late(self) -> bool:
        """Whether it is time to reply with a continuation."""
        return self.runtime.clock.now() >= self.reply_by

    def run_of(self, strategy: Strategy) -> Run:
        run = Run(self.runtime, strategy, self._event["command"], self.options)
        return self._runs.enter_context(closing(run))

    def time(self, typed: str | None) -> int | None:
        return None if typed is None else parse_time(typed, self.strategy.zone)

    def continuation(self, position: Json) -> str:
        """A token that gives `position` to the next invocation of the same event."""
        packed = zlib.compress(exactjson.dumps([exactjson.digest(self._event), position]))
        return base64.urlsafe_b64encode(packed).decode()

    def close(self) -> None:
        self._runs.close()

    def _decode(self, token: Json) -> Json:
        try:
            owner, position = exactjson.loads(zlib.decompress(base64.urlsafe_b64decode(token)))
        except (TypeError, ValueError, zlib.error):
            owner = position = None
        if owner != exactjson.digest(self._event):
            raise UsageError(
                "`continue` is not a value that this command returned. Send the same event again "
                "with the `continue` of its last reply, or start without one."
            )
        return position

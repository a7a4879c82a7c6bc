"""Runs commands for the pages. Each runs in a thread, so that no page waits long for the stack."""

import math
import secrets
import sys
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from syncline.base import exactjson
from syncline.base.clock import Clock
from syncline.base.errors import SynclineError, UsageError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.redaction import redact
from syncline.commands.command import Command
from syncline.commands.result import Result, Row, Sender, follow
from syncline_tools.terminal import json_line

_T = TypeVar("_T")

PAGE_SIZE = 50
WAIT_SECONDS = 10.0
# Counting so many jobs takes seconds, so such an answer is used again for a while.
MANY_JOBS = 5000
_KEEP_SECONDS = 60
_ACTIONS_KEPT = 200


class UnreachableError(Exception):
    """The stack, or with `--local` the tables, could not be used."""


class StillWaitingError(Exception):
    """The command has not answered yet. Asking again picks up the same run of it."""


@dataclass(frozen=True)
class Answer(Generic[Row]):
    rows: Sequence[Row]
    message: str | None
    exit_status: int
    after: str | None  # asks for the next page
    at: float


@dataclass
class Action:
    """A command that changes something. Its thread fills in the outcome as the pages arrive."""

    event: JsonObject
    user: str
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    rows: list[Any] = field(default_factory=list)  # the first few
    states: Counter[str] = field(default_factory=Counter)
    messages: list[str] = field(default_factory=list)
    exit_status: int = 0
    is_done: bool = False


class _Read:
    """A command in progress. Its answer stays a while, for a page that gave up waiting."""

    def __init__(self, collect: Callable[[], Answer[Any]], clock: Clock) -> None:
        self.expires = math.inf
        self.future = _in_thread(collect)
        self.future.add_done_callback(
            lambda _: setattr(self, "expires", clock.now() + _KEEP_SECONDS)
        )


class Backend:
    """`send` runs one event. `name` says where, for the top of each page."""

    def __init__(self, send: Sender, name: str, clock: Clock) -> None:
        self._send, self.name, self.clock = send, name, clock
        self._reads: dict[bytes, _Read] = {}
        self._lock = threading.Lock()
        self.actions: dict[str, Action] = {}

    def read(
        self,
        command: Command[Row],
        page_size: int | None = None,
        after: str | None = None,
        jobs_in: Callable[[Row], int] = lambda row: 0,
    ) -> Answer[Row]:
        """Give one page of the rows, or without `page_size` all of them.

        `jobs_in` says how many jobs were counted for a row. Raises `UsageError`,
        `UnreachableError` and `StillWaitingError`.
        """
        paging = {"page_size": page_size, "continue": after}
        event = command.as_event() | {key: value for key, value in paging.items() if value}
        key = exactjson.dumps(event)
        with self._lock:
            now = self.clock.now()
            self._reads = {k: read for k, read in self._reads.items() if read.expires > now}
            if key not in self._reads:
                self._reads[key] = _Read(lambda: self._collect(event), self.clock)
            future = self._reads[key].future
        if wait([future], WAIT_SECONDS).not_done:
            raise StillWaitingError
        if future.exception() or sum(map(jobs_in, future.result().rows)) < MANY_JOBS:
            with self._lock:
                self._reads.pop(key, None)
        return future.result()

    def forget(self) -> None:
        """Make the next reads start afresh."""
        with self._lock:
            self._reads.clear()

    def act(self, command: Command[Any], user: str) -> Action:
        """Start the command, and wait a little for it. It goes on if the browser is closed."""
        action = Action(command.as_event(), user)
        with self._lock:
            self.actions[action.id] = action
            for old in list(self.actions)[:-_ACTIONS_KEPT]:
                del self.actions[old]
        self._log(action, "started")
        wait([_in_thread(lambda: self._perform(action))], WAIT_SECONDS)
        return action

    def _collect(self, event: JsonObject) -> Answer[Any]:
        rows: list[Any] = []
        result, began = Result[Any](), self.clock.now()
        try:
            for result in follow(self._send, event):
                rows += result.rows
                if result.exit_status or (rows and "page_size" in event):
                    break
        except UsageError:
            raise
        except SynclineError as error:
            raise UnreachableError(str(error)) from None
        if result.exit_status == UsageError.exit_status:
            raise UsageError(result.message)
        return Answer(rows, result.message, result.exit_status, result.continuation, began)

    def _perform(self, action: Action) -> None:
        try:
            for result in follow(self._send, action.event | {"by": action.user}):
                action.rows += result.rows[: PAGE_SIZE - len(action.rows)]
                states = Counter(row["state"] for row in result.rows if "state" in row)
                action.states = action.states + states  # a new one, since a page may be reading
                action.messages += [result.message] if result.message else []
                action.exit_status = max(action.exit_status, result.exit_status)
        except Exception as error:
            is_ours = isinstance(error, SynclineError)
            action.messages.append(redact(str(error) if is_ours else repr(error)))
            action.exit_status = error.exit_status if isinstance(error, SynclineError) else 1
        self.forget()
        self._log(action, "ended", exit_status=action.exit_status, jobs=dict(action.states))
        action.is_done = True

    def _log(self, action: Action, what: str, **outcome: Json) -> None:
        time = datetime.fromtimestamp(self.clock.now(), UTC).isoformat(timespec="seconds")
        line = {"time": time, "console": what, "user": action.user} | action.event | outcome
        print(json_line(redact(line)), end="", file=sys.stderr, flush=True)


def _in_thread(work: Callable[[], _T]) -> Future[_T]:
    """Unlike a thread of `ThreadPoolExecutor`, this one does not hold up Ctrl-C."""
    future: Future[_T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future

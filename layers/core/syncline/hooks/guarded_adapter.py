"""Wraps a running hook's adapter, so that the runner can stop the hook safely."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from syncline.base.errors import DeadlineExceededError, TransientError
from syncline.base.exactjson import Json, JsonObject
from syncline.hooks.points import Adapter


class HookStopped(BaseException):
    """Ends a hook that has passed its time limit. `except Exception` does not catch it."""


class GuardedAdapter:
    """An adapter that tracks its active calls, and that refuses calls once it is closed."""

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self.data = SimpleNamespace(update=self._note)
        self.closed = False
        self.active_calls: list[str] = []
        self.outages: list[BaseException] = []  # errors that are no fault of the hook

    def invoke(self, api: str, params: Json = None) -> Json:
        return self._call("invoke", lambda: self._adapter.invoke(api, params))

    def log(self, message: str, /, **fields: Json) -> None:
        self._call("log", lambda: self._adapter.log(message, **fields))

    def defer(self, name: str, /, **args: Json) -> None:
        self._call("defer", lambda: self._adapter.defer(name, **args))

    def _note(self, id: str, fields: JsonObject) -> None:
        self._call("note", lambda: self._adapter.data.update(id, fields))

    def _call(self, kind: str, action: Callable[[], Any]) -> Any:
        # The runner closes the guard and then looks at `active_calls`. This is the opposite order,
        # so one of the two always sees the other.
        self.active_calls.append(kind)
        try:
            if self.closed:
                raise HookStopped
            return action()
        except BaseException as error:
            if isinstance(error, TransientError | DeadlineExceededError) or not isinstance(
                error, Exception
            ):
                self.outages.append(error)
            raise
        finally:
            self.active_calls.remove(kind)
            if self.closed:
                raise HookStopped

"""Stands between a running hook and its adapter, so that the runner can stop it safely."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from syncline.base.errors import DeadlineExceededError, TransientError
from syncline.base.exactjson import Json, JsonObject
from syncline.hooks.points import Adapter


class Stopped(BaseException):
    """Ends a hook that has overrun. A hook's `except Exception` does not catch it."""


class Gate:
    """An adapter that knows which calls are under way, and that can be closed."""

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self.data = SimpleNamespace(update=self._note)
        self.closed = False
        self.under_way: list[str] = []
        self.outages: list[BaseException] = []  # errors that are no fault of the hook

    def invoke(self, api: str, params: Json = None) -> Json:
        return self._through("invoke", lambda: self._adapter.invoke(api, params))

    def log(self, message: str, /, **fields: Json) -> None:
        self._through("log", lambda: self._adapter.log(message, **fields))

    def defer(self, name: str, /, **args: Json) -> None:
        self._through("defer", lambda: self._adapter.defer(name, **args))

    def _note(self, id: str, fields: JsonObject) -> None:
        self._through("note", lambda: self._adapter.data.update(id, fields))

    def _through(self, kind: str, action: Callable[[], Any]) -> Any:
        # The runner closes the gate and then looks at `under_way`. This is the opposite order,
        # so one of the two always sees the other.
        self.under_way.append(kind)
        try:
            if self.closed:
                raise Stopped
            return action()
        except BaseException as error:
            if isinstance(error, TransientError | DeadlineExceededError) or not isinstance(
                error, Exception
            ):
                self.outages.append(error)
            raise
        finally:
            self.under_way.remove(kind)
            if self.closed:
                raise Stopped

"""Runs one method of a hook under a time limit, and checks the values that it changed."""

import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from types import CoroutineType, GeneratorType

from syncline.base import exactjson, limits
from syncline.base.errors import HookError, LimitExceededError
from syncline.base.exactjson import Json
from syncline.base.redaction import redact
from syncline.hooks.guarded_adapter import GuardedAdapter, HookStopped
from syncline.hooks.points import Hook
from syncline.hooks.tracebacks import describe, own_frames

# Waiting for `adapter.invoke` is not charged to a hook, or a slow target would fail its jobs.
# With that waiting, a hook may take this many times its limit.
_CALLS_FACTOR = 10
_POLL_SECONDS = 0.02
_STOP_TRIES = 100
_NOT_JSON = (TypeError, ValueError, RecursionError, LimitExceededError)


def call(
    hook: Hook,
    method: str = "run",
    arguments: Mapping[str, Json] = {},
    seconds: float = limits.HOOK_SECONDS,
) -> None:
    """Runs a hook's method. Afterwards `hook.request` and `hook.response` are new, plain JSON.

    Raises `HookError` for any error that the hook caused. These pass through unchanged: the
    adapter's `TransientError`, `DeadlineExceededError` and `BaseException`s, and Ctrl-C.
    """
    name = type(hook).__name__ + ("" if method == "run" else f".{method}")
    given = {key: vars(hook)[key] for key in ("request", "response") if key in vars(hook)}
    adapter = hook.adapter
    hook.adapter = guard = GuardedAdapter(adapter)
    worker = _HookThread(hook, method, arguments)
    worker.start()
    try:
        if overrun := _watch(worker, guard, seconds):
            raise HookError(redact(f"The hook {name} {overrun}, here:\n{worker.stack_trace()}"))
    except BaseException:
        _stop(worker, guard)
        raise
    hook.adapter = adapter
    if (error := worker.error) is not None:
        if error in guard.outages or isinstance(error, KeyboardInterrupt):
            raise error
        # A syntax error's place comes before the error's own line, and any notes after it.
        lines = traceback.format_exception_only(error)
        headline = next(line for line in lines if not line.startswith(" ")).strip()
        raise HookError(redact(f"The hook {name} raised {headline}\n{describe(error)}"))
    for key, before in given.items():
        setattr(hook, key, _as_json(name, key, getattr(hook, key, None), before))


class _HookThread(threading.Thread):
    def __init__(self, hook: Hook, method: str, arguments: Mapping[str, Json]) -> None:
        super().__init__(daemon=True)
        self._work: Callable[[], object] = lambda: getattr(hook, method)(**arguments)
        self.error: BaseException | None = None

    def run(self) -> None:
        try:
            result = self._work()
            if isinstance(result, CoroutineType | GeneratorType):
                result.close()
                raise TypeError("a method with `async` or `yield` never runs; make it plain")
        except BaseException as error:
            self.error = error

    def stack_trace(self) -> str:
        frame = sys._current_frames().get(self.ident or 0)
        frames = traceback.extract_stack(frame) if frame else []
        return "".join(own_frames(f for f in frames if f.filename != threading.__file__).format())


def _watch(worker: _HookThread, guard: GuardedAdapter, seconds: float) -> str | None:
    """Waits for the hook to end. If it passes a time limit instead, says which one."""
    began = last = time.monotonic()
    own = 0.0
    while True:
        worker.join(_POLL_SECONDS)
        if not worker.is_alive():
            return None
        now = time.monotonic()
        own += 0 if "invoke" in guard.active_calls else now - last
        last = now
        if own > seconds:
            return f"ran past its time limit of {seconds:g} s and was stopped"
        if now - began > seconds * _CALLS_FACTOR:
            return f"ran past its time limit of {seconds * _CALLS_FACTOR:g} s with calls"


def _stop(worker: _HookThread, guard: GuardedAdapter) -> None:
    """Raises `HookStopped` in the thread. A blocked thread gets it when it wakes."""
    import ctypes

    guard.closed = True
    # Several tries, since a bare `except:` swallows one.
    for _ in range(_STOP_TRIES):
        if not worker.is_alive():
            return
        # Raising inside the adapter could leave a lock held. There the guard stops it.
        if not guard.active_calls:
            ident = ctypes.c_ulong(worker.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(HookStopped))
        worker.join(0.002)


def _as_json(name: str, key: str, value: Json, before: Json) -> Json:
    if isinstance(before, dict) and not isinstance(
        value, dict | list if key == "response" else dict
    ):
        raise HookError(
            f"The hook {name} left {key} as {type(value).__name__}. It must stay a dict."
        )
    try:
        return exactjson.copy(value)
    except _NOT_JSON as error:
        raise HookError(
            redact(
                f"The hook {name} left a value that is not JSON at {key}{_invalid_path(value)}: "
                f"{error}. Use text, numbers, booleans, None, lists and dicts."
            )
        ) from None


def _invalid_path(value: Json, depth: int = 10) -> str:
    if depth and isinstance(value, dict | list | tuple):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            try:
                exactjson.copy(inner)
            except _NOT_JSON:
                return f"[{key!r}]{_invalid_path(inner, depth - 1)}"
    return ""

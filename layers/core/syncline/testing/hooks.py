"""Unit-test a hook with no AWS and no network, through the runner that the stages use.

hook = run_hook("PaidTotal", request={"lines": [{"price": 0.1, "num": 3}]})
assert hook.request["paid"] == Decimal("0.3")
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_type_hints

from syncline.base import exactjson, limits
from syncline.base.exactjson import Json, JsonObject
from syncline.hooks import Hook, Job
from syncline.hooks.library import HookLibrary
from syncline.hooks.points import POINTS
from syncline.hooks.runner import call


class Replies:
    """Replies that one API gives in turn. The last is repeated."""

    def __init__(self, *replies: Json) -> None:
        self._left = list(replies)

    def __call__(self, params: Json) -> Json:
        return self._left.pop(0) if len(self._left) > 1 else self._left[0]


class RecordingAdapter:
    """Answers `invoke` from a script, and keeps whatever the hook did.

    A scripted reply is JSON, an exception to raise, or a function of the call's parameters.
    """

    def __init__(self, replies: Mapping[str, Any] = {}) -> None:
        self._replies = replies
        self.calls: list[tuple[str, Json]] = []
        self.logs: list[tuple[str, JsonObject]] = []
        self.deferred: list[tuple[str, JsonObject]] = []
        self.notes: dict[str, JsonObject] = {}
        self.data = _Notes(self.notes)

    def invoke(self, api: str, params: Json = None) -> Json:
        self.calls.append((api, exactjson.copy(params)))
        if api not in self._replies:
            raise LookupError(f"No reply is scripted for {api}. Pass replies={{{api!r}: …}}.")
        reply = self._replies[api]
        reply = reply(params) if callable(reply) else reply
        if isinstance(reply, BaseException):
            raise reply
        return exactjson.copy(reply)

    def log(self, message: str, /, **fields: Json) -> None:
        self.logs.append((message, fields))

    def defer(self, name: str, /, **args: Json) -> None:
        self.deferred.append((name, exactjson.copy(args)))


class _Notes:
    def __init__(self, notes: dict[str, JsonObject]) -> None:
        self._notes = notes

    def update(self, id: str, fields: JsonObject) -> None:
        self._notes.setdefault(str(id), {}).update(exactjson.copy(fields))


def run_hook(
    hook: type[Hook] | str,
    *,
    folder: Path | str = "hooks",
    method: str = "run",
    arguments: Mapping[str, Json] = {},
    replies: Mapping[str, Any] = {},
    seconds: float = limits.HOOK_SECONDS,
    **attributes: Any,
) -> Any:
    """Run a hook, given as a class or by its name in `folder`, and give back the instance.

    `attributes` are those of its point; any left out gets a plain default. Floats in them become
    `Decimal`, as in a real run. The instance's `adapter` is a `RecordingAdapter`.
    """
    cls = HookLibrary(Path(folder)).find(hook) if isinstance(hook, str) else hook
    point = next((base for base in POINTS.values() if issubclass(cls, base)), Hook)
    offered = get_type_hints(point).keys() - {"adapter"}
    if method == "prepare":
        offered -= {"response", "ok"}
    if unknown := attributes.keys() - offered:
        raise TypeError(
            f"{point.__name__}.{method} has no {', '.join(sorted(unknown))}. "
            f"It has {', '.join(sorted(offered))}."
        )
    plain = {"request": {}, "response": {}, "record": {}, "ok": True, "ids": ["1"], "part": None}
    values = plain | {"job": Job(["1"])} | attributes
    given = {key: values[key] if key == "job" else exactjson.copy(values[key]) for key in offered}
    instance = cls(adapter=RecordingAdapter(replies), **given)
    call(instance, method, exactjson.copy(dict(arguments)), seconds)
    return instance

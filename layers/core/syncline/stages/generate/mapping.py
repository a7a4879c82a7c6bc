"""The steps from an input to its request that need no store. `syncline.testing` runs them too."""

from collections.abc import Callable, Iterable

from syncline.base import exactjson, limits
from syncline.base.errors import DependencyMissingError, LimitExceededError
from syncline.base.exactjson import JsonObject
from syncline.config.strategies import TargetSpec
from syncline.hooks import Hook
from syncline.hooks.runner import call
from syncline.stages.generate.inputs import JobInput
from syncline.templating import Renderer


def variables_of(source: JobInput) -> JsonObject:
    """A record whose lines cannot be split is still tested with `when`, as one part."""
    part = source.part.variable if source.part else {"key": "", "index": 1}
    return {"record": source.data, "part": part}


def gives_value(renderer: Renderer, template: str) -> bool:
    value = renderer.render(template)
    return not (value is None or value is False or value in ("", [], {}))


def check_requires(spec: TargetSpec, passes: Callable[[str], bool]) -> None:
    for template in spec.requires:
        if not passes(template):
            raise DependencyMissingError(f"Waiting for `requires` to give a value: {template}")


def finish_request(
    request: JsonObject, source: JobInput, hooks: Iterable[type[Hook]], make: Callable[..., Hook]
) -> JsonObject:
    """Run the `AfterTargetGenerate` hooks on a rendered request, and check its limits."""
    for kind in hooks:
        hook, part = make(kind, request=request), source.part.variable if source.part else None
        vars(hook).update(record=exactjson.copy(source.data), ids=list(source.ids), part=part)
        call(hook)
        request = hook.request
    if len(exactjson.dumps(request)) > limits.RECORD_BYTES:
        raise LimitExceededError(
            f"The request is over {limits.RECORD_BYTES:,} bytes. Map fewer fields or lines."
        )
    if exactjson.nested_deeper(request, limits.NESTING):
        raise LimitExceededError(
            f"The request is nested over {limits.NESTING} deep. Make the mapping flatter."
        )
    return request

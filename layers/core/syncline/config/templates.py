"""The templates in a project's files: when each is filled, and what it may use."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from syncline.base.errors import LimitExceededError, TemplateError
from syncline.base.exactjson import Json
from syncline.config.environments import Environment
from syncline.config.problems import KeyPath, Problem, suggest
from syncline.templating import Renderer
from syncline.templating.compiler import is_template
from syncline.templating.directives import DIRECTIVES, check_directives
from syncline.templating.inspection import Call, Usage, check_template, inspect, walk

_WINDOW = {"env", "secret", "LAST_SYNC_TIME", "CURRENT_TIME"}
_BUILDING = {"env", "record", "lookup", "delivered", "code", "CURRENT_TIME"}
_CALL = {"env", "secret", "record", "request", "receipt"}
# The keys of a strategy that are rendered as it runs, and the variables that each has then.
RENDERED_LATER: dict[KeyPath, set[str]] = {
    ("source", "request"): _WINDOW,
    ("source", "filters"): _WINDOW,
    ("source", "success"): {"env", "response"},
    ("source", "where"): {"env", "record"},
    ("target", "request"): _BUILDING | {"secret"},
    ("target", "when"): _BUILDING,
    ("target", "requires"): _BUILDING,
    ("target", "id"): {"env", "record", "request"},
    ("target", "options"): {"env", "secret", "record"},
    ("target", "success"): _CALL | {"response"},
    ("target", "receipt"): _CALL | {"response"},
    ("target", "find", "request"): _CALL,
    ("target", "find", "receipt"): _CALL | {"response"},
    ("target", "update", "request"): _CALL,
    ("target", "on_delete", "request"): _CALL,
}
# An `api` is filled at load if it uses only `env`, and otherwise for each call.
APIS: dict[KeyPath, set[str]] = {
    ("source", "api"): {"env", "secret"},
    ("target", "api"): _CALL,
    **{("target", call, "api"): _CALL for call in ("find", "update", "on_delete")},
}
_STORED = ("target", "request")  # with a stand-in for each secret
_SECRET_AS_IT_IS = (
    "A secret is filled in only at the send, so no filter, method or comparison can work on it "
    "here. Store it in the form that the target takes."
)
_SELECTORS = {"lookup": ("id", "number", "where"), "delivered": ("id", "number")}
_MARKER = "UNTRANSLATED"


@dataclass(frozen=True)
class Names:
    """What templates may refer to."""

    environment: Environment
    strategies: Collection[str] = ()
    tables: Collection[str] = ()


def untranslated(data: Json) -> Iterator[Problem]:
    """The markers that `import-qeasy` leaves, as keys or as values."""
    for path, node, _ in walk(data):
        marked = node if isinstance(node, dict) else {}
        reasons = {(*path, key): str(marked[key]) for key in marked if _is_marker(key)}
        if _is_marker(node) and node != path[-1]:
            reasons[path] = node
        for place, reason in reasons.items():
            yield place, f"{reason.rstrip('.')}. Write this part by hand, in place of the marker."


def without_marker_keys(node: Json) -> Json:
    """A model would refuse them as unknown keys, and so hide what else is still to supply."""
    if not isinstance(node, dict):
        return node
    return {key: without_marker_keys(inner) for key, inner in node.items() if not _is_marker(key)}


def _is_marker(value: Json) -> bool:
    return isinstance(value, str) and value.startswith(_MARKER)


def template_problems(
    data: Json, names: Names, variables: Mapping[KeyPath, set[str]]
) -> Iterator[Problem]:
    """A template that is under none of the keys of `variables` may use only `env`."""
    for path, node, scope in walk(data):
        provided = next((v for key, v in variables.items() if path[: len(key)] == key), None)
        try:
            if provided and isinstance(node, dict) and not DIRECTIVES.isdisjoint(node):
                check_directives(node)
                if "$if" in node:
                    yield from condition_problems((*path, "$if"), node["$if"])
            elif is_template(node):
                usage = check_template(node, (provided or {"env"}) | scope)
                yield from ((path, what) for what in _unknown_names(usage, names))
                if "secret" in usage.reworked and path[:2] == _STORED:
                    yield path, _SECRET_AS_IT_IS
        except (TemplateError, LimitExceededError) as error:
            yield path, str(error)


def condition_problems(path: KeyPath, condition: Json) -> Iterator[Problem]:
    """Plain text would always hold, and so let everything through."""
    if isinstance(condition, bool) or condition is None:
        return
    if not is_template(condition) or any(use.gives_text for _, use in readable_usages(condition)):
        yield path, 'This is text, not a condition. Put all of it inside one "{{ … }}".'


def fill(
    node: Json, renderer: Renderer, problems: list[Problem], leave: Collection[KeyPath]
) -> Json:
    """A copy with each template filled in, but for those under `leave` and those that fail."""

    def filled(node: Json, path: KeyPath) -> Json:
        if path in leave:
            return node
        if isinstance(node, dict):
            return {key: filled(inner, (*path, key)) for key, inner in node.items()}
        if isinstance(node, list):
            return [filled(inner, (*path, at)) for at, inner in enumerate(node)]
        try:
            return renderer.render(node) if is_template(node) else node
        except (TemplateError, LimitExceededError) as error:
            problems.append((path, str(error)))
            return node

    return filled(node, ())


def readable_usages(data: Json) -> Iterator[tuple[KeyPath, Usage]]:
    for path, node, _ in walk(data):
        if is_template(node):
            try:
                yield path, inspect(node)
            except (TemplateError, LimitExceededError):
                continue  # `template_problems` reports it


def variables_in(data: Json) -> set[str]:
    """The variables that the templates in a tree use."""
    return {name for _, usage in readable_usages(data) for name in usage.variables}


def names_used(data: Json, variable: str) -> set[str]:
    return {name for _, usage in readable_usages(data) for name in usage.fields_of(variable)}


def missing_secrets(data: Json, secrets: Mapping[str, str]) -> Iterator[Problem]:
    for path, usage in readable_usages(data):
        for owner, key in sorted(usage.fields - usage.optional):
            if owner == "secret" and not secrets.get(key):
                fix = (
                    f"Add the key {key} to the stack's secret in Secrets Manager; "
                    f"with --local, set the process variable {key}."
                )
                yield path, f"secret.{key} has no value. {fix}"


def _unknown_names(usage: Usage, names: Names) -> Iterator[str]:
    needed = {name for owner, name in usage.fields - usage.optional if owner == "env"}
    for name in sorted(needed - names.environment.values(needed).keys()):
        yield names.environment.lacks(name)
    for call in usage.calls:
        if call.function == "code" and call.first not in (None, *names.tables):
            fix = suggest(str(call.first), names.tables, "Add it, with the columns from and to.")
            yield f"There is no code table codes/{call.first}.csv. {fix}"
        elif call.function in _SELECTORS:
            yield from _lookup_problems(call, names)


def _lookup_problems(call: Call, names: Names) -> Iterator[str]:
    if call.first not in (None, *names.strategies):
        fix = suggest(str(call.first), names.strategies)
        yield f"{call.function}() names {call.first}, which is no strategy. {fix}"
    selectors = _SELECTORS[call.function]
    chosen = call.keywords - {"default", "strategy"}
    if call.positional > 1 or len(chosen) != 1 or not chosen <= set(selectors):
        ways = " or ".join(f"{selector}=…" for selector in selectors)
        yield f"{call.function}() takes a strategy and one key. Give it {ways}."

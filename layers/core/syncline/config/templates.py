"""Checks the templates in a project's files, and fills in those that are known at load."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from syncline.base.errors import LimitExceededError, SynclineError, TemplateError
from syncline.base.exactjson import Json
from syncline.config.environments import Environment
from syncline.config.problems import KeyPath, Problem, suggest
from syncline.templating import Renderer, as_text
from syncline.templating.compiler import is_template
from syncline.templating.directives import DIRECTIVES, check_directives
from syncline.templating.inspection import Call, Usage, check_template, inspect, walk

WINDOW_VARIABLES = {"env", "secret", "LAST_SYNC_TIME", "CURRENT_TIME"}
BUILD_VARIABLES = {"env", "record", "part", "lookup", "delivered", "code", "CURRENT_TIME"}
CALL_VARIABLES = {"env", "secret", "record", "part", "request", "receipt"}
SAMPLE_TIME = 1_767_225_600
_STORED = ("target", "request")  # stored with a placeholder for each secret
_SECRET_AS_IT_IS = (
    "A secret is filled in only at the send, so no filter, method or comparison can work on it "
    "here. Store it in the form that the target takes."
)
_SELECTORS = {"lookup": ("id", "number", "where"), "delivered": ("id", "number")}
_MARKER = "UNTRANSLATED"


@dataclass(frozen=True)
class Names:
    """The environment, strategies and code tables that templates may refer to."""

    environment: Environment
    strategies: Collection[str] = ()
    tables: Collection[str] = ()


def untranslated(data: Json) -> Iterator[Problem]:
    """Report the markers that `import-qeasy` leaves, as keys or as values."""
    for path, node, _ in walk(data):
        marked = node if isinstance(node, dict) else {}
        reasons = {(*path, key): str(marked[key]) for key in marked if _is_marker(key)}
        if _is_marker(node) and node != path[-1]:
            reasons[path] = node
        for place, reason in reasons.items():
            yield place, f"{reason.rstrip('.')}. Write this part by hand, in place of the marker."


def without_marker_keys(node: Json) -> Json:
    """Remove the marker keys, which a model would refuse before it checks the other rules."""
    if not isinstance(node, dict):
        return node
    return {key: without_marker_keys(inner) for key, inner in node.items() if not _is_marker(key)}


def _is_marker(value: Json) -> bool:
    return isinstance(value, str) and value.startswith(_MARKER)


def template_problems(
    data: Json, names: Names, variables: Mapping[KeyPath, set[str]]
) -> Iterator[Problem]:
    """Check each template. One that is under no key of `variables` may use only `env`."""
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
    """Report plain text in a condition, where it would always be true."""
    if isinstance(condition, bool) or condition is None:
        return
    if not is_template(condition) or any(use.gives_text for _, use in readable_usages(condition)):
        yield path, 'This is text, not a condition. Put all of it inside one "{{ … }}".'


def constant_problems(path: KeyPath, template: str | None) -> Iterator[Problem]:
    """Report plain text in a key that must differ from one record to the next."""
    if template and not is_template(template):
        yield path, 'This is the same text for every record. Put it inside "{{ … }}".'


def at_sample_time(template: Json, renderer: Renderer) -> str:
    """Render one end of a window at `SAMPLE_TIME`, to check its unit. Empty if that fails."""
    try:
        times = {"LAST_SYNC_TIME": SAMPLE_TIME, "CURRENT_TIME": SAMPLE_TIME}
        return "" if template is None else as_text(renderer.render(template, **times))
    except SynclineError:
        return ""


def fill(
    node: Json, renderer: Renderer, problems: list[Problem], leave: Collection[KeyPath]
) -> Json:
    """Return a copy with the templates rendered, except those under `leave` or that fail."""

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
    """Return the variables that the templates in a tree use."""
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
    chosen = call.keywords - {"default", "strategy", *["part"] * (call.function == "delivered")}
    if call.positional > 1 or len(chosen) != 1 or not chosen <= set(selectors):
        ways = " or ".join(f"{selector}=…" for selector in selectors)
        yield f"{call.function}() takes a strategy and one key. Give it {ways}."

"""Reads one file in strategies/ into a `Strategy`, and lists its problems."""

import re
import traceback
from collections.abc import Iterator
from zoneinfo import ZoneInfo

from syncline.base.exactjson import JsonObject, get_path
from syncline.config.connection_file import ConnectionFile
from syncline.config.problems import KeyPath, Problem, suggest
from syncline.config.rules import strategy_problems
from syncline.config.strategies import SourceSpec, Strategy, TargetSpec, strategy_model
from syncline.config.templates import (
    Names,
    fill,
    names_used,
    readable_usages,
    template_problems,
    untranslated,
    without_marker_keys,
)
from syncline.config.timetable import AS_WRITTEN, ENV_REFERENCE, FROM_ENVIRONMENT
from syncline.config.timing import DEFAULT_ZONE, valid_zone
from syncline.config.validation import as_object, beyond, build
from syncline.config.yamlfile import YamlFile
from syncline.templating import Renderer
from syncline.templating.compiler import is_template

_SHARED_MODELS: dict[str, type[SourceSpec | TargetSpec]] = {
    "source": SourceSpec,
    "target": TargetSpec,
}
_NAME = re.compile(r"\w[\w.-]{0,63}")


def read_strategy(
    file: YamlFile, names: Names, connections: ConnectionFile | None
) -> tuple[Strategy | None, list[Problem]]:
    """`connections` is None if connections.yaml could not be read."""
    data = file.data
    env = names.environment.values(names_used(data, "env"))
    renderer = Renderer(_zone(data, env), {"env": env})
    problems = [*_name_problems(file), *untranslated(data), *_timetable_problems(data)]

    models: dict[str, type[SourceSpec | TargetSpec]] = dict(_SHARED_MODELS)
    for side, shared in _SHARED_MODELS.items():
        if not (keys := as_object(data.get(side))) or keys.get("mirror"):
            continue
        keys = {key: value for key, value in keys.items() if value is not None}
        name = fill(keys.get("connection"), renderer, [], ())
        model, found = _own_model(side, keys, "" if name is None else str(name), connections)
        problems += beyond(problems, found)
        models[side] = model or shared
        if not model:  # Without the connector, only the shared keys can be checked.
            keys = {key: value for key, value in keys.items() if key in shared.model_fields}
        data = data | {side: keys}

    variables: dict[KeyPath, set[str]] = {}
    for side, model in models.items():
        variables |= model.template_paths(side)
    problems += beyond(problems, list(template_problems(data, names, variables)))
    # An `api` is filled in now if it uses only `env`, and otherwise for each call.
    later = [path for path in variables if path[-1] != "api"]
    later += [path for path, usage in readable_usages(data) if usage.variables - {"env"}]
    filled = fill(data, renderer, problems, {*later, *dict(problems)})
    settings = without_marker_keys(filled) | {"name": file.path.stem}
    strategy, wrong = build(strategy_model(models["source"], models["target"]), settings)
    if strategy:
        wrong += strategy_problems(strategy)
        wrong += beyond(wrong, list(_connector_problems(strategy, renderer)))
    return strategy, problems + beyond(problems, wrong)


def _own_model(
    side: str, keys: JsonObject, name: str, connections: ConnectionFile | None
) -> tuple[type[SourceSpec | TargetSpec] | None, list[Problem]]:
    """Return the connector's model for one side, and the problems of using that connection."""
    if not (connections and name):
        return None, []
    if name not in connections.types:
        fix = suggest(name, connections.types) or "Add it there."
        return None, [((side, "connection"), f"connections.yaml has no {name}. {fix}")]
    kind = connections.types[name]
    models = {
        other: connector.source_model if side == "source" else connector.target_model
        for other, connector in connections.connectors.items()
    }
    if kind not in models:  # The check of connections.yaml reports that.
        return None, []
    if not (model := models[kind]):
        only = "target" if side == "source" else "source"
        what = f"A connection of type {kind} is only a {only}. Name another {side}."
        return None, [((side, "connection"), what)]
    problems: list[Problem] = []
    for key in sorted(keys.keys() - model.model_fields.keys()):
        if owners := [other for other, own in models.items() if own and key in own.model_fields]:
            what = f"This is for {' and '.join(owners)}. A {side} of type {kind} does not use it."
            problems.append(((side, key), f"{what} Remove it."))
    return model, problems


def _connector_problems(strategy: Strategy, renderer: Renderer) -> Iterator[Problem]:
    for side, spec in (("source", strategy.source), ("target", strategy.target)):
        if spec and spec.api and type(spec) is not _SHARED_MODELS[side]:
            try:
                yield from (((side, *path), what) for path, what in spec.problems(renderer))
            except Exception as error:  # A project's own connector may have a bug.
                trace = "".join(traceback.format_exception(error, limit=-3)).rstrip()
                yield (side,), f"The connector failed to check these settings:\n{trace}"


def _name_problems(file: YamlFile) -> Iterator[Problem]:
    if not _NAME.fullmatch(file.path.stem):
        fix = "Rename the file, with up to 64 letters (Chinese too), digits, _, - and dots."
        yield (), f"{file.path.stem!r} cannot be a strategy's name. {fix}"
    if "name" in file.data:
        yield ("name",), "A strategy is named by its file. Remove this key."


def _timetable_problems(data: JsonObject) -> Iterator[Problem]:
    for key in (*AS_WRITTEN, *FROM_ENVIRONMENT):
        value, path = get_path(data, key), tuple(key.split("."))
        if not any(map(is_template, value if isinstance(value, list) else [value])):
            continue
        if key not in FROM_ENVIRONMENT:
            yield path, "This cannot be a template. Write the value out."
        elif not ENV_REFERENCE.fullmatch(str(value)):
            yield (
                path,
                'This takes no template but one whole "{{ env.X }}". Write that, or a value.',
            )


def _zone(data: JsonObject, env: JsonObject) -> ZoneInfo:
    """Return the zone before the model is built. The model reports a wrong name."""
    name = str(data.get("timezone") or DEFAULT_ZONE)
    reference = ENV_REFERENCE.fullmatch(name)
    try:
        return ZoneInfo(valid_zone(str(env.get(reference[1])) if reference else name))
    except ValueError:
        return ZoneInfo(DEFAULT_ZONE)

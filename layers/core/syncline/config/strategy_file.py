"""From one file in strategies/ to a `Strategy`, or to the list of what is wrong with it."""

import re
from collections.abc import Iterator, Mapping
from zoneinfo import ZoneInfo

from syncline.base.exactjson import JsonObject, get_path
from syncline.config.problems import Problem
from syncline.config.rules import strategy_problems
from syncline.config.strategies import Strategy
from syncline.config.system_rules import system_problems
from syncline.config.templates import (
    APIS,
    RENDERED_LATER,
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
from syncline.config.validation import beyond, build
from syncline.config.yamlfile import YamlFile
from syncline.templating import Renderer
from syncline.templating.compiler import is_template

_NAME = re.compile(r"\w[\w.-]{0,63}")


def read_strategy(
    file: YamlFile, names: Names, connection_types: Mapping[str, str | None] | None
) -> tuple[Strategy | None, list[Problem]]:
    """`connection_types` is None where connections.yaml could not be read."""
    data = file.data
    env = names.environment.values(names_used(data, "env"))
    problems = [*_name_problems(file), *untranslated(data), *_timetable_problems(data)]
    problems += beyond(problems, list(template_problems(data, names, RENDERED_LATER | APIS)))
    renderer = Renderer(_zone(data, env), {"env": env})
    for_each_call = [at for at, use in readable_usages(data) if use.variables - {"env"}]
    filled = fill(data, renderer, problems, {*RENDERED_LATER, *for_each_call, *dict(problems)})
    strategy, wrong = build(Strategy, without_marker_keys(filled) | {"name": file.path.stem})
    if strategy:
        wrong += strategy_problems(strategy)
        if connection_types is not None:
            wrong += beyond(wrong, list(system_problems(strategy, connection_types, renderer)))
    return strategy, problems + beyond(problems, wrong)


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
    """Needed before the model is built, which is what reports a wrong one."""
    name = str(data.get("timezone") or DEFAULT_ZONE)
    reference = ENV_REFERENCE.fullmatch(name)
    try:
        return ZoneInfo(valid_zone(str(env.get(reference[1])) if reference else name))
    except ValueError:
        return ZoneInfo(DEFAULT_ZONE)

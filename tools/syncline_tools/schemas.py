"""Writes the JSON Schemas for editors from the connectors' settings models.

    python -m syncline_tools.schemas DIR [HOOKS_DIR]

With HOOKS_DIR, the schemas also cover the connectors of that project.
"""

import json
import operator
import sys
from functools import reduce
from pathlib import Path

from pydantic.json_schema import models_json_schema

from syncline.base.exactjson import JsonObject
from syncline.config.alerts import RobotSpec
from syncline.config.strategies import SOURCE_HOOKS, TARGET_HOOKS, SourceSpec, strategy_model
from syncline.connectors.registry import ConnectorRegistry
from syncline.hooks.library import HookLibrary

_DRAFT = "https://json-schema.org/draft/2020-12/schema"
_TEMPLATE = {"type": "string", "pattern": r"\{[{%]"}
_NUMERIC_TEXT = {"type": "string", "pattern": r"^\d+(\.\d+)?$"}


def json_schemas(hooks_dir: Path | None = None) -> dict[str, JsonObject]:
    registry = ConnectorRegistry(HookLibrary(hooks_dir))
    types = {name: registry.load(name) for name in registry.names}
    sources = [SourceSpec, *(one.source_model for one in types.values() if one.source_model)]
    targets = [one.target_model for one in types.values() if one.target_model]
    sides = (reduce(operator.or_, models) for models in (sources, targets))
    strategy = strategy_model(*sides).model_json_schema()
    del strategy["properties"]["name"]
    strategy["required"].remove("name")
    hooks = strategy["properties"]["hooks"]
    classes = {"anyOf": _spellings(hooks["additionalProperties"], optional=True)}
    hooks["properties"] = dict.fromkeys(SOURCE_HOOKS + TARGET_HOOKS, classes)
    hooks["additionalProperties"] = False

    models = {name: (one.connection_model, "validation") for name, one in types.items()}
    references, connections = models_json_schema(list(models.values()))  # type: ignore[arg-type]
    # A type that is not listed here is a project's own, and may have any keys.
    by_type = [
        {"if": {"properties": {"type": {"const": name}}}, "then": references[model]}  # type: ignore[index]
        for name, model in models.items()
    ]
    connection = {"required": ["type"], "properties": {"type": {"examples": list(types)}}}
    connections |= {"type": "object", "additionalProperties": connection | {"allOf": by_type}}

    robot = RobotSpec.model_json_schema()
    for model in (robot, strategy, *strategy["$defs"].values(), *connections["$defs"].values()):
        _widen(model)
    return {
        "strategy.schema.json": {"$schema": _DRAFT} | strategy | {"title": "syncline strategy"},
        "connections.schema.json": {"$schema": _DRAFT, "title": "syncline connections"}
        | connections,
        "alerts.schema.json": {"$schema": _DRAFT, "title": "syncline chat robots"}
        | {"type": ["object", "null"], "additionalProperties": robot},
    }


def write_schemas(folder: Path, hooks_dir: Path | None = None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, schema in json_schemas(hooks_dir).items():
        (folder / name).write_text(json.dumps(schema, indent=2, ensure_ascii=False) + "\n", "utf-8")


def _widen(model: JsonObject) -> None:
    """Allow each setting in every spelling that the loader accepts."""
    for name, setting in model["properties"].items():
        setting.pop("title", None)
        if name != "type":
            notes = {key: setting.pop(key) for key in ("description", "default") if key in setting}
            optional = name not in model.get("required", ())
            model["properties"][name] = notes | {"anyOf": _spellings(setting, optional)}


def _spellings(setting: JsonObject, optional: bool) -> list[JsonObject]:
    forms: list[JsonObject] = []
    for form in setting.get("anyOf", [setting]):
        forms.append(form)
        if form.get("type") == "array":
            forms += _spellings(form["items"], optional=False)
        elif form.get("type") in ("integer", "number"):
            forms.append(_NUMERIC_TEXT)
        elif form.get("additionalProperties", {}) not in (True, False, {}):
            form["additionalProperties"] = {
                "anyOf": _spellings(form["additionalProperties"], False)
            }
    forms += [_TEMPLATE, {"type": "null"}] if optional else [_TEMPLATE]
    if {"type": "string"} in forms:
        forms = [form for form in forms if "pattern" not in form]
    return [form for at, form in enumerate(forms) if form not in forms[:at]]


if __name__ == "__main__":
    write_schemas(*map(Path, sys.argv[1:3]))

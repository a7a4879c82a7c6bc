"""Builds a model from a file's data, and turns pydantic's errors into plain messages."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from syncline.base.exactjson import Json, JsonObject
from syncline.config.problems import KeyPath, Problem, suggest
from syncline.config.types import Spec
from syncline.config.yamlfile import typo_fix

_Model = TypeVar("_Model", bound=Spec)

_KEYS = "This needs keys under it. Write each as `key: value`, indented."
_WHOLE = "This is not a whole number. Write one such as 100."
_NUMBER = "This is not a number. Write one such as 5 or 0.5."
_MESSAGES = {
    "dict_type": _KEYS,
    "model_type": _KEYS,
    "list_type": "This needs a list. Write [a, b], or one `- item` a line.",
    "string_type": "This needs text. Put the value in quotes.",
    "string_too_short": "This is empty. Give it a value.",
    "too_short": "This is empty. Give it a value.",
    "int_type": _WHOLE,
    "int_parsing": _WHOLE,
    "int_from_float": _WHOLE,
    "float_type": _NUMBER,
    "float_parsing": _NUMBER,
}


def build(
    model: type[_Model], data: JsonObject, folder: Path | None = None
) -> tuple[_Model | None, list[Problem]]:
    """`folder` is the validators' context, for settings that name a file."""
    try:
        return model.model_validate(data, context=folder), []
    except ValidationError as error:
        return None, [(one["loc"], _message(model, one)) for one in error.errors()]


def beyond(known: list[Problem], found: list[Problem]) -> list[Problem]:
    """Return `found` without the problems at or below a key that already has a known one."""
    known_paths = {path for path, _ in known}
    return [
        (path, what)
        for path, what in found
        if not any(path[:length] in known_paths for length in range(1, len(path) + 1))
    ]


def _message(model: type[Spec], error: ErrorDetails) -> str:
    kind, path, value = error["type"], error["loc"], error["input"]
    key, context = str(path[-1]) if path else "", error.get("ctx", {})
    if kind == "extra_forbidden":
        return f"There is no such key. {_hint_for_unknown(key, _model_at(model, path[:-1]))}"
    if kind == "missing":
        field = _model_at(model, path[:-1]).model_fields.get(key)
        about = f": {field.description}" if field and field.description else "."
        return f"This key is required. Add it{about}"
    if kind == "value_error":
        return str(context["error"])
    if kind == "literal_error":
        choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"{value!r} is not a choice. {suggest(str(value), choices)}"
    if _MESSAGES.get(kind) == _KEYS and (fix := typo_fix(str(value))) and isinstance(value, str):
        return f"This needs keys under it. {fix}"
    return _MESSAGES.get(kind) or f"{error['msg'].replace('Input', 'The value')}. Correct it."


def _hint_for_unknown(key: str, owner: type[BaseModel]) -> str:
    fields = {f.alias or name: f for name, f in owner.model_fields.items() if not f.exclude}
    parents = [
        name
        for name, field in fields.items()
        if any(key in inner.model_fields for inner in _models(field.annotation))
    ]
    if parents:
        return f"Indent it under {' or '.join(parents)}."
    return suggest(key, fields, f"Use one of: {', '.join(sorted(fields))}.")


def _model_at(model: type[BaseModel], path: KeyPath) -> type[BaseModel]:
    """Return the model that holds a path. List indexes and the user's own keys are skipped."""
    for step in path:
        if field := model.model_fields.get(str(step)):
            model = next(_models(field.annotation), model)
    return model


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)


def as_object(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}

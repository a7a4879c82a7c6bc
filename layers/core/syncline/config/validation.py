"""Builds a model from a file's data, and words pydantic's objections as problems."""

from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from syncline.base.exactjson import Json, JsonObject
from syncline.config.problems import KeyPath, Problem, suggest
from syncline.config.types import Spec
from syncline.config.yamlfile import slip_in

_Model = TypeVar("_Model", bound=Spec)

_KEYS = "This needs keys under it. Write each as `key: value`, indented."
_WHOLE = "This is not a whole number. Write one such as 100."
_NUMBER = "This is not a number. Write one such as 5 or 0.5."
_WORDING = {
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


def build(model: type[_Model], data: JsonObject) -> tuple[_Model | None, list[Problem]]:
    try:
        return model.model_validate(data), []
    except ValidationError as error:
        return None, [(fault["loc"], _word(model, fault)) for fault in error.errors()]


def beyond(known: list[Problem], found: list[Problem]) -> list[Problem]:
    """Without the problems that only follow from one already known at, or above, their key."""
    places = {path for path, _ in known}
    return [
        (path, what)
        for path, what in found
        if not any(path[:length] in places for length in range(1, len(path) + 1))
    ]


def _word(model: type[Spec], fault: ErrorDetails) -> str:
    kind, path, value = fault["type"], fault["loc"], fault["input"]
    key, context = str(path[-1]) if path else "", fault.get("ctx", {})
    if kind == "extra_forbidden":
        return f"There is no such key. {_place_for(key, _model_at(model, path[:-1]))}"
    if kind == "missing":
        about = _model_at(model, path[:-1]).model_fields[key].description
        return f"This key is required. Add it: {about}"
    if kind == "value_error":
        return str(context["error"])
    if kind == "literal_error":
        choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"{value!r} is not a choice. {suggest(str(value), choices)}"
    if _WORDING.get(kind) == _KEYS and (fix := slip_in(str(value))) and isinstance(value, str):
        return f"This needs keys under it. {fix}"
    return _WORDING.get(kind) or f"{fault['msg'].replace('Input', 'The value')}. Correct it."


def _place_for(key: str, owner: type[Spec]) -> str:
    fields = {name: field for name, field in owner.model_fields.items() if not field.exclude}
    homes = [
        name
        for name, field in fields.items()
        if any(key in inner.model_fields for inner in _models(field.annotation))
    ]
    return f"Indent it under {' or '.join(homes)}." if homes else suggest(key, fields)


def _model_at(model: type[Spec], path: KeyPath) -> type[Spec]:
    """The model that holds a path. A step that is not a field is a key of the user's own."""
    steps = iter(path)
    for step in steps:
        annotation = model.model_fields[str(step)].annotation
        if get_args(annotation)[:1] == (str,):
            next(steps)
        model = next(_models(annotation))
    return model


def _models(annotation: Any) -> Iterator[type[Spec]]:
    if isinstance(annotation, type) and issubclass(annotation, Spec):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)


def as_object(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}

"""Lets a named system fill in the keys of an `http` source or target."""

import re
from abc import abstractmethod
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, model_validator

from syncline.base.exactjson import JsonObject
from syncline.config.types import Spec, Text

_FILLED_IN = {"api", "paging", "success", "receipt"}


def _is_code(text: str) -> str:
    if not re.fullmatch(r"[\w-]+", text, re.ASCII):
        raise ValueError("This is not an id. Give the id alone, without the address around it.")
    return text


# An id that is safe to put in a preset's path or template.
Code = Annotated[Text, AfterValidator(_is_code)]


def _without_filled_in_keys(schema: JsonObject) -> None:
    schema["required"] = [key for key in schema.get("required", []) if key not in _FILLED_IN]


class Preset(Spec):
    """A strategy's own keys win over those of `preset`. In `request` and `batch`, they join."""

    model_config = ConfigDict(json_schema_extra=_without_filled_in_keys)

    @classmethod
    @abstractmethod
    def preset(cls, given: JsonObject) -> JsonObject:
        """Return the keys for what a strategy has `given`. An `api` here replaces the given one."""

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        preset = cls.preset(_given(data))
        api = preset.get("api", data.get("api"))
        return with_preset(data, preset, joined=("request", "batch")) | {"api": api}


def with_preset(data: JsonObject, preset: JsonObject, joined: tuple[str, ...]) -> JsonObject:
    """Fill in what `data` leaves empty. Under the `joined` keys, the entries of both count."""
    given = _given(data)
    both = {
        key: preset[key] | given[key]
        for key in joined
        if key in preset and isinstance(given.get(key), dict)
    }
    return data | preset | given | both


def _given(data: JsonObject) -> JsonObject:
    return {key: value for key, value in data.items() if value is not None}

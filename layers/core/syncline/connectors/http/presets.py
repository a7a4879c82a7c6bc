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
        given = {key: value for key, value in data.items() if value is not None}
        preset = cls.preset(given)
        joined = {
            key: preset[key] | given[key]
            for key in ("request", "batch")
            if key in preset and isinstance(given.get(key), dict)
        }
        return data | preset | given | joined | {"api": preset.get("api", given.get("api"))}

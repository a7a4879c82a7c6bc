"""The base class of all settings, and the types of their values."""

from decimal import Decimal
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from syncline.base.errors import UsageError
from syncline.base.times import parse_duration
from syncline.config.problems import KeyPath
from syncline.config.timetable import valid_flag
from syncline.config.timing import valid_cron, valid_zone

_Item = TypeVar("_Item")


class Spec(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
        hide_input_in_errors=True,
    )

    # The keys whose templates are rendered at run time, with the variables that each has then.
    # Any other template is filled in when the file is loaded.
    templates: ClassVar[dict[str, set[str]]] = {}

    @classmethod
    def template_paths(cls, *parents: str) -> dict[KeyPath, set[str]]:
        return {(*parents, *key.split(".")): names for key, names in cls.templates.items()}

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = cls.model_fields
        return {key: value for key, value in data.items() if value is not None or key not in known}


def _text(value: Any) -> Any:
    if isinstance(value, int | Decimal) and not isinstance(value, bool):
        return format(Decimal(value), "f")
    return value


def _seconds(value: Any) -> Any:
    if isinstance(value, str) and not value.replace(".", "", 1).isdecimal():
        try:
            return parse_duration(value)
        except UsageError as error:
            raise ValueError(str(error)) from None
    return value


def _condition(value: Any) -> Any:
    if not isinstance(value, str | bool):
        raise ValueError('This is not a condition. Write one such as "{{ response.code == 0 }}".')
    return value


def _template(value: Any) -> Any:
    return f"{{{{ {str(value).lower()} }}}}" if isinstance(value, bool) else value


def _listed(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


AnyText = Annotated[str, BeforeValidator(_text, json_schema_input_type=str | float)]
Text = Annotated[
    str, Field(min_length=1), BeforeValidator(_text, json_schema_input_type=str | float)
]
Secret = Annotated[Text, Field(repr=False)]  # masked in all output
Flag = Annotated[bool, BeforeValidator(valid_flag, json_schema_input_type=bool | str | int)]
Count = Annotated[int, Field(ge=1)]
_DURATION = BeforeValidator(_seconds, json_schema_input_type=float | str)
Seconds = Annotated[float, Field(ge=0), _DURATION]
WholeSeconds = Annotated[int, Field(ge=0), _DURATION]
Timeout = Annotated[float, Field(gt=0), _DURATION]
Cron = Annotated[str, AfterValidator(valid_cron)]
Zone = Annotated[str, AfterValidator(valid_zone)]
Success = Annotated[str | bool, BeforeValidator(_condition)]
Condition = Annotated[str, BeforeValidator(_template, json_schema_input_type=str | bool)]
# One item may stand without its brackets.
Several = Annotated[list[_Item], BeforeValidator(_listed)]

"""The base class of commands: a dataclass whose fields are the arguments."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import MISSING, dataclass, fields
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, get_args, get_origin

from syncline.base import exactjson
from syncline.base.errors import UsageError
from syncline.base.exactjson import Json, JsonObject
from syncline.commands.result import Result, Row, Sender, follow
from syncline.config.problems import suggest

if TYPE_CHECKING:
    from syncline.commands.call import Call


class Help(NamedTuple):
    """How the command line shows an argument. It goes in the field's `Annotated` type."""

    text: str
    metavar: str | None = None
    positional: bool = False


class Argument(NamedTuple):
    field: str
    type: type  # of the value, or of each value of a list
    is_list: bool
    is_required: bool
    help: Help

    @property
    def name(self) -> str:
        return self.field.removesuffix("_")  # `from` cannot be a field's name

    def parse(self, command: str, value: Json) -> Any:
        about = f"`{self.name}` of {command}"
        if self.is_list:
            values = value if isinstance(value, list) else [value]
            return list(dict.fromkeys(self._parse_one(about, one) for one in values))
        return self._parse_one(about, value)

    def _parse_one(self, about: str, value: Json) -> Any:
        if self.type is bool:
            if not isinstance(value, bool):
                raise UsageError(f"{about} must be true or false, without quotes.")
            return value
        text = exactjson.as_key(value) if isinstance(value, str | int) else None
        if text is None or not text.strip():
            raise UsageError(f"{about} must be text that is not empty, or a whole number.")
        try:
            return self.type(text if self.type is str else text.strip().lower())
        except ValueError:
            if issubclass(self.type, StrEnum):
                fix = suggest(text, list(self.type))
                raise UsageError(f"There is no {self.name} {text}. {fix}") from None
            raise UsageError(f"{about} must be a whole number, not {text}.") from None


@dataclass
class Command(ABC, Generic[Row]):
    """A subclass's name, in lower case, is the command's name. Its docstring is the help."""

    @abstractmethod
    def handle(self, call: "Call") -> Result[Row]:
        """Import the handler and call it. Importing it here keeps every other command quick."""

    def send(self, sender: Sender) -> Iterator[Result[Row]]:
        """Run the command through `sender`, and yield each page of its result."""
        return follow(sender, self.as_event())

    def as_event(self) -> JsonObject:
        values = {argument.name: getattr(self, argument.field) for argument in self.arguments()}
        given = {name: value for name, value in values.items() if value not in (None, (), [])}
        return {"command": self.command_name()} | given

    @classmethod
    def command_name(cls) -> str:
        return cls.__name__.lower()

    @classmethod
    def arguments(cls) -> Iterator[Argument]:
        for field in fields(cls):
            declared, help = get_args(field.type)
            inner, *_ = get_args(declared) or [declared]  # of `X | None` and `Sequence[X]`
            is_list = get_origin(declared) is Sequence
            yield Argument(field.name, inner, is_list, field.default is MISSING, help)

    @classmethod
    def parse(cls, values: JsonObject) -> Self:
        """Read arguments strictly, so that a misspelt `dry_run` never starts a real run."""
        name, known = cls.command_name(), {argument.name: argument for argument in cls.arguments()}
        given = {}
        for key, value in values.items():
            spelled = str(key).replace("-", "_")
            if spelled not in known:
                fix = suggest(spelled, known) or "It takes none."
                raise UsageError(f"{name} has no argument {key}. {fix}")
            if spelled in given:
                raise UsageError(f"{name} was given {spelled} twice. Keep one.")
            given[spelled] = value
        parsed = {}
        for key, argument in known.items():
            if given.get(key) is not None and not (argument.is_list and given[key] == []):
                parsed[argument.field] = argument.parse(name, given[key])
            elif argument.is_required:
                raise UsageError(f"{name} needs `{key}`: {argument.help.text}.")
        return cls(**parsed)

"""The settings that connections share, and what the loader needs to know about a connector."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Protocol, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, PrivateAttr

from syncline.base.exactjson import JsonObject
from syncline.base.redaction import register_secret
from syncline.config.problems import Problem
from syncline.config.strategies import SourceSpec, TargetSpec
from syncline.config.timing import DEFAULT_ZONE
from syncline.config.types import Flag, Spec, Text, Timeout
from syncline.templating import Renderer

Rate = Annotated[
    float | None,
    Field(gt=0, description="Requests a second, shared by all strategies on this connection."),
]
MonthlyCalls = Annotated[
    int | None,
    Field(gt=0, description="The plan's calls a month. `check` compares the schedules with it."),
]


class ConnectionSpec(Spec):
    """An entry in connections.yaml. Each connector extends it with its own keys."""

    type: str
    rate: Rate = None
    offline: Flag = Field(False, description="Refuse every use, so the system is never called.")

    _variables: JsonObject = PrivateAttr(default_factory=dict)

    def with_variables(self, variables: JsonObject) -> Self:
        self._variables = variables
        return self

    @property
    def variables(self) -> JsonObject:
        """The values of `env` and `secret` that this entry names."""
        return self._variables

    @property
    def renderer(self) -> Renderer:
        """Renders the keys that `templates` leaves for run time."""
        return Renderer(ZoneInfo(DEFAULT_ZONE), self._variables)

    def secret_values(self) -> Iterator[str]:
        """The values to mask in all output. By default, those of the `Secret` keys."""
        for name, field in type(self).model_fields.items():
            if not field.repr and isinstance(value := getattr(self, name), str):
                yield value

    def register_secrets(self) -> None:
        for value in self.secret_values():
            register_secret(value)


def _valid_address(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.strip()
    raise ValueError("This is not a web address. Write one such as https://erp.example.com/api.")


Address = Annotated[Text, AfterValidator(_valid_address)]


class ApiConnection(ConnectionSpec):
    """A connection to a system that is called over HTTP."""

    base_url: Address = Field(description="The address that each `api` is added to.")
    timeout: Timeout = Field(30, description="How long to wait for a reply: 30, 30s or 2m.")
    monthly_calls: MonthlyCalls = None

    def secret_values(self) -> Iterator[str]:
        yield from super().secret_values()
        yield urlsplit(self.base_url).password or ""


class ConnectorType(Protocol):
    """The part of a connector's class that describes its settings."""

    @property
    def connection_model(self) -> type[ConnectionSpec]: ...
    @property
    def source_model(self) -> type[SourceSpec] | None: ...
    @property
    def target_model(self) -> type[TargetSpec] | None: ...
    @property
    def field_aliases(self) -> Mapping[str, str]: ...


class ConnectorTypes(Protocol):
    def load(self, name: str) -> ConnectorType:
        """Return the connector for a connection's `type`, or raise `ConfigError`."""

    def problems(self, spec: ConnectionSpec) -> Iterator[Problem]:
        """Yield what `check` reports about a connection beyond the types of its values."""

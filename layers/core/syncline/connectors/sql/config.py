"""The settings of an `sql` connection, source and target."""

import ipaddress
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from syncline.base.exactjson import JsonObject
from syncline.config.connections import ConnectionSpec
from syncline.config.problems import Problem, suggest
from syncline.config.strategies import BatchSpec, SourceSpec, TargetSpec
from syncline.config.types import Count, Flag, Seconds, Secret, Several, Text, Timeout, Zone
from syncline.templating import Renderer

_DIALECTS = {"postgres": "postgresql", "mariadb": "mysql"}
_PORTS = {"postgresql": 5432, "mysql": 3306}
_PEM = "-----BEGIN CERTIFICATE-----"


def _dialect(value: Any) -> Any:
    return _DIALECTS.get(value.lower(), value.lower()) if isinstance(value, str) else value


class SqlConnection(ConnectionSpec):
    dialect: Annotated[
        Literal["postgresql", "mysql", "sqlite"],
        BeforeValidator(_dialect, json_schema_input_type=str),
    ] = Field(description="postgresql, mysql (also for MariaDB) or sqlite.")
    host: Text = Field("", description="The server's name or address.")
    port: int | None = Field(None, ge=1, le=65535, description="By default 5432 or 3306.")
    database: Text = Field(description="The database's name, or an SQLite file's path.")
    user: Text | None = Field(None, description="The account that syncline logs in as.")
    password: Secret = Field("", description="Its password, as {{ secret.X }}.")
    tls: Flag | None = Field(
        None, description="Require verified TLS. By default true, except on loopback."
    )
    ca: Text | None = Field(
        None, description="The certificates to trust: a file beside this one, or PEM text."
    )
    check_hostname: Flag = Field(True, description="Whether the certificate must name `host`.")
    timezone: Zone | None = Field(
        None, description="The zone of columns that have none; by default the strategy's."
    )
    # A lease lasts 60 s, and is renewed before each transaction.
    timeout: Timeout = Field(20, le=30, description="How long one statement may take.")

    @field_validator("host")
    @classmethod
    def _is_host(cls, host: str) -> str:
        host = host.strip()
        if set(host) & set("/@ ") or host.count(":") == 1:
            raise ValueError("Write only the server's name here. The port and user have own keys.")
        return host.strip("[]")

    @field_validator("ca")
    @classmethod
    def _read_certificates(cls, ca: str, info: ValidationInfo) -> str:
        try:
            text = ca if _PEM in ca else Path(info.context or "", ca).read_text("utf-8-sig")
            text = text.encode("ascii", "ignore").decode()  # Comments may be in any language.
            ssl.create_default_context(cadata=text or "empty")
        except (ssl.SSLError, UnicodeError):
            raise ValueError("This holds no certificate. Give the CA's file as PEM.") from None
        except OSError as error:
            raise ValueError(f"{error.strerror}. Put {ca} beside connections.yaml.") from None
        return text

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.dialect != "sqlite" and not {"host", "user"} <= self.model_fields_set:
            raise ValueError(f"A {self.dialect} connection needs host and user. Add both.")
        if self.ca and self.tls is False:
            raise ValueError("With tls: false, ca is not used. Remove one of them.")
        if not (self.check_hostname or self.ca):
            raise ValueError("check_hostname: false would trust any public certificate. Add ca.")
        return self

    @property
    def server_port(self) -> int:
        return self.port or _PORTS[self.dialect]

    @property
    def requires_tls(self) -> bool:
        if self.tls is not None:
            return self.tls
        try:
            is_loopback = ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            is_loopback = self.host.lower() == "localhost"
        return bool(self.ca) or not is_loopback


class SqlSourceSpec(SourceSpec):
    time_advice = "Name its column in `source.modified`."

    modified: Text | None = Field(None, description="The column with a row's last change.")
    created: Text | None = Field(None, description="The column with a row's creation time.")
    fields: Several[Text] = Field([], description="The columns to read; by default all.")

    @property
    def request_template(self) -> JsonObject:
        return {"from": "{{ LAST_SYNC_TIME }}", "to": "{{ CURRENT_TIME }}"} if self.modified else {}

    def problems(self, renderer: Renderer) -> Iterator[Problem]:
        yield from super().problems(renderer)
        if self.request:
            fix = "Name the window's column in `modified`, and filter with `where` or a view."
            yield ("request",), f"A table takes no parameters. {fix}"


class SqlBatchSpec(BatchSpec):
    size: Count = Field(500, le=1000, description="The most rows in one transaction.")


class SqlTargetSpec(TargetSpec):
    key: Several[Text] = Field(min_length=1, description="The columns of a unique key.")
    batch: SqlBatchSpec = Field(default_factory=SqlBatchSpec, description="Rows for each call.")
    if_exists: Literal["fail", "adopt", "update"] = Field(
        "update", description="What to do with a row that is there before the first send."
    )
    idempotent: Flag = Field(True, description="Sending twice makes one row.")
    # A transaction that is still open holds its rows' locks, so a later write waits for it.
    settle: Seconds = Field(0, description="How long a commit in doubt may take to show.")

    @property
    def is_copy(self) -> bool:
        return self.if_exists == "update"

    @property
    def columns(self) -> list[str] | None:
        """The columns in `request`, or None if a directive such as `$if` decides them."""
        return None if any(name.startswith("$") for name in self.request) else list(self.request)

    def find_fingerprint(self) -> str:
        return super().find_fingerprint() + repr(sorted(self.key))

    def problems(self, renderer: Renderer) -> Iterator[Problem]:
        yield from super().problems(renderer)
        for name in self.key:
            if self.columns is not None and name not in self.columns:
                fix = suggest(name, self.columns, "Add it there.")
                yield ("key",), f"`request` gives {name} no value. {fix}"
        if self.on_delete and (self.on_delete.api.lower() != "delete" or self.on_delete.request):
            yield ("on_delete",), "A row can only be deleted. Write on_delete: {api: delete}."

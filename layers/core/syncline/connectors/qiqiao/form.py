"""One form of one application, and the reads that sources and targets share."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import unquote

from syncline.base import exactjson
from syncline.base.errors import (
    ConfigError,
    RejectedError,
    SynclineError,
    TemplateError,
    TransientError,
)
from syncline.base.exactjson import Json, JsonObject
from syncline.base.keys import match_key
from syncline.connectors.qiqiao import envelope
from syncline.connectors.qiqiao.client import Client, read_call
from syncline.connectors.qiqiao.config import ChildSpec
from syncline.connectors.routes import Route, segment
from syncline.connectors.transport import Call, Response
from syncline.connectors.values import whole_number
from syncline.domain.reading import RowMetadata
from syncline.templating import Renderer

_FORM_PATH = re.compile(r"/open/applications/([^/?]+)/forms/([^/?]+)(?:/query)?/?")
_MOST_MATCHES = 100
_SAYS_GONE = re.compile(r"不存在|未找到|找不到|删除|not exist|not found", re.IGNORECASE)


@dataclass(frozen=True)
class Form:
    client: Client
    application: str
    id: str

    @classmethod
    def named_by(
        cls, client: Client, route: Route, request: JsonObject, renderer: Renderer
    ) -> "Form":
        """Return the form that `api` names. `request` fills its placeholders with constants."""
        try:
            values = renderer.render({name: request.get(name) for name in route.names})
            match = _FORM_PATH.fullmatch(route.rendered(renderer.render).fill(values))
        except TemplateError as error:
            raise ConfigError(
                f"The application and form ids must be constants or come from env: {error}"
            ) from None
        if not match:
            raise ConfigError(
                f"{route.path} is not the path of a Qiqiao form. "
                "Write /open/applications/{applicationId}/forms/{formModelId}."
            )
        return cls(client, unquote(match[1]), unquote(match[2]))

    @property
    def identity(self) -> JsonObject:
        system = {"host": self.client.transport.host, "account": self.client.corp_id}
        return system | {"application": self.application, "form": self.id}

    @property
    def placeholders(self) -> JsonObject:
        return {"applicationId": self.application, "formModelId": self.id}

    @property
    def path(self) -> str:
        return self._path(self.id)

    def sub_form(self, child: ChildSpec) -> "Form":
        return replace(self, id=child.form)

    def record(self, record_id: str) -> JsonObject | None:
        """Read one record. Returns None only if it is clearly gone, and raises in doubt."""
        response = self.client.read(Call("GET", self._path(self.id, record_id)))
        code, error = envelope.code_of(response.body), self.error_in(response)
        if error is None:
            data = exactjson.get_path(response.body, "data")
            if isinstance(data, dict) and str(data.get("version")) == "0":
                return None
            if isinstance(data, dict) and exactjson.as_key(data.get("id")) == record_id:
                return data
            if data is None and "data" in response.body:
                return None
            error = RejectedError(
                f"{self.client.name} did not send record {record_id}: {response.excerpt}"
            )
        elif code in (envelope.BUSY, envelope.NO_SUCH_FORM) or not (
            response.status == 404 or _SAYS_GONE.search(envelope.message_of(response.body))
        ):
            raise error
        # "Does not exist" may be said of the application or the account. A query that works,
        # and does not list the record, shows that it was said of the record.
        with suppress(RejectedError):
            if not self.lists(record_id, []):
                return None
        raise error

    def lists(self, record_id: str, filters: list[JsonObject]) -> bool:
        """Whether a query with these filters holds the record."""
        by_id = {"fieldName": "id", "logic": "eq", "value": record_id}
        params = {"page": 1, "pageSize": 10, "filters": [*filters, by_id]}
        return bool(self._rows(read_call("POST", f"{self.path}/query", params), "data.list"))

    def numbered(self, field: str, number: str) -> list[Json]:
        """Read the records in which `field` is exactly `number`."""
        equals = {"fieldName": field, "logic": "eq", "value": number}
        params = {"page": 1, "pageSize": _MOST_MATCHES, "filters": [equals]}
        rows = self._rows(read_call("POST", f"{self.path}/query", params), "data.list")
        found = [(row, match_key((row.get("variables") or {}).get(field))) for row in rows]
        # The database may ignore letter case. Any other difference shows a filter that was ignored.
        if any(value.lower() != match_key(number).lower() for _, value in found):
            raise RejectedError(
                f"{self.client.name} answered a search for {field} = {number} with other records. "
                "Check that target.number names a text field of the form."
            )
        return [row for row, value in found if value == match_key(number)]

    def children(self, parent_id: str, key: str) -> list[Json]:
        """Read this sub-form's rows under one parent."""
        return oldest_first(self._rows(Call("GET", self._path(parent_id, key, self.id)), "data"))

    def page(self, number: int, size: int, **params: Json) -> tuple[list[Json], int | None]:
        """Read one page of the form, by default newest first. Gives its rows and the total."""
        params = {"page": number, "pageSize": size, "isAsc": False} | params
        call = read_call("GET", self.path, params)
        response = self.client.read(call)
        return self._rows_in(response, call, "data.list"), total_in(response.body)

    def error_in(self, response: Response) -> SynclineError | None:
        code = envelope.code_of(response.body)
        if response.ok and (code == envelope.OK or isinstance(response.body, list)):
            return None
        said = f"{self.client.name} answered {envelope.words_of(response.body)}."
        if code in (None, envelope.OK):
            said = f"{self.client.name} answered HTTP {response.status}: {response.excerpt}."
        # A wrong path is answered with -1 as well.
        if code == envelope.BUSY:
            return TransientError(f"{said} A later run tries again. If this lasts: {self.advice}")
        return RejectedError(f"{said} {self.advice}")

    @property
    def advice(self) -> str:
        return (
            f"Check that applicationId {self.application} and formModelId {self.id} are those of "
            "this environment, and that the connection's account may use that form."
        )

    def _rows(self, call: Call, path: str) -> list[Json]:
        return self._rows_in(self.client.read(call), call, path)

    def _rows_in(self, response: Response, call: Call, path: str) -> list[Json]:
        if error := self.error_in(response):
            raise error
        body = response.body
        rows = body if isinstance(body, list) else exactjson.get_path(body, path)
        if not isinstance(rows, list):
            raise RejectedError(
                f"{self.client.name} answered {call} with no list: {response.excerpt}"
            )
        return rows

    def _path(self, *parts: str) -> str:
        tail = "/".join(map(segment, parts))
        return f"/open/applications/{segment(self.application)}/forms/{tail}"


def id_of(row: Json) -> str | None:
    return exactjson.as_key(exactjson.get_path(row, "id"))


def oldest_first(rows: list[Json]) -> list[Json]:
    """Sort a sub-form's rows, so that an unchanged record is always stored the same."""
    return sorted(rows, key=lambda row: (_number(row, "createDate") or 0, id_of(row) or ""))


def total_in(body: Json) -> int | None:
    total = exactjson.get_path(body, "data.totalCount")
    return whole_number(exactjson.get_path(body, "data.total") if total is None else total)


def facts_of(row: Json) -> RowMetadata:
    modified, created = _number(row, "lastModifyDate"), _number(row, "createDate")
    times = {"lastModifyDate": modified, "createDate": created}
    return RowMetadata(
        version=None if modified is None else f"{modified:015d}/{edits_of(row)}",
        stamps={name: time // 1000 for name, time in times.items() if time is not None},
        created=None if created is None else created // 1000,
    )


def edits_of(row: Json, more: int = 0) -> str:
    """Return the record's `version` as text that sorts."""
    return f"{(_number(row, 'version') or 0) + more:010d}"


def _number(row: Json, name: str) -> int | None:
    return whole_number(row.get(name)) if isinstance(row, dict) else None

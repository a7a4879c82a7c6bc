"""A fake of Feishu Bitable: a filter that works in whole days, and silence without permission."""

import itertools
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal

from syncline.base.clock import Clock
from syncline.base.exactjson import Json, JsonObject
from syncline_tools.fakes.call_limits import CallLimit
from syncline_tools.fakes.server import FakeServer, Request, Response

_DAY_MS, _ZONE_MS = 86_400_000, 8 * 3_600_000  # documents are in Beijing time
_TOKEN_SECONDS, _RENEWED_WITHIN = 7200, 1800
_UUID4 = re.compile(r"[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}")
_MOST_CONDITIONS, _LARGEST_PAGE, _LARGEST_BATCH = 50, 500, 1000


class _Rejected(Exception):
    def __init__(self, code: int, message: str, status: int = 200) -> None:
        self.response = Response.of({"code": code, "msg": message}, status)


@dataclass
class _Row:
    fields: JsonObject
    created: int
    modified: int


@dataclass
class Table:
    """`add` and `edit` act as a person."""

    clock: Clock
    columns: set[str] | None = None  # None takes any name
    most_rows: int = 20_000
    modified_column: str = "更新时间"
    rows: dict[str, _Row] = field(default_factory=dict)
    _serials: "itertools.count[int]" = field(default_factory=lambda: itertools.count(1))

    def add(self, fields: JsonObject, at: float | None = None) -> str:
        name, time = f"rec{next(self._serials):06}", self._time(at)
        self.rows[name] = _Row({}, time, time)
        self.edit(name, fields, at)
        return name

    def edit(self, name: str, fields: JsonObject, at: float | None = None) -> None:
        row = self.rows[name]
        row.fields = {k: v for k, v in (row.fields | fields).items() if v not in (None, "")}
        row.modified = self._time(at)

    def values(self) -> list[JsonObject]:
        return [row.fields for row in self.rows.values()]

    def _time(self, at: float | None) -> int:
        return int((self.clock.now() if at is None else at) * 1000)


class FakeFeishu(FakeServer):
    """One app. A repeated `client_token` gets the first reply, or with `replays` off, a refusal."""

    prefix = "/open-apis"
    app_id = "cli_sandbox"
    app_secret = "feishu-sandbox-secret"
    app_token = "bascnSandbox"

    def __init__(self, clock: Clock | None = None, *, port: int = 0) -> None:
        super().__init__(clock, port=port)
        self.tables: dict[tuple[str, str], Table] = {}
        self.has_permission = self.replays = True
        self.per_second, self.per_month = CallLimit(20, 1), CallLimit(None, 30 * 86400)
        self._serials = itertools.count(1)
        self._token_ends: dict[str, float] = {}
        self._replies: dict[str, tuple[bytes, JsonObject]] = {}  # by `client_token`
        self._in_use: dict[tuple[str, ...], threading.Lock] = {}

    @property
    def connection(self) -> JsonObject:
        """This fake's entry for connections.yaml."""
        login = {"app_id": self.app_id, "app_secret": self.app_secret}
        return {"type": "feishu", "base_url": self.url, **login}

    def table(self, table_id: str, app_token: str = app_token) -> Table:
        return self.tables.setdefault((app_token, table_id), Table(self.clock))

    def expire_token(self) -> None:
        self._token_ends.clear()

    def handle(self, request: Request) -> Response | None:
        """Refuse a call that arrives while another is at work on the same table."""
        if request.segments[1:2] != ["bitable"]:
            return super().handle(request)
        in_use = self._in_use.setdefault(tuple(request.segments[:7]), threading.Lock())
        if not in_use.acquire(blocking=False):
            self.calls.append(request)
            return _Rejected(1254291, "Write conflict").response
        try:
            return super().handle(request)
        finally:
            in_use.release()

    def answer(self, request: Request) -> Response:
        try:
            match request.segments[1:]:
                case ["auth", "v3", "tenant_access_token", "internal"]:
                    return Response.of({"code": 0, "msg": "ok"} | self._log_in(request.json or {}))
                case ["bitable", "v1", "apps", app_token, "tables", table_id, "records", *rest]:
                    self._admit(request)
                    if (table := self.tables.get((app_token, table_id))) is None:
                        raise _Rejected(1254041, "TableIdNotFound")
                    data = self._data(request, table, rest)
                    return Response.of({"code": 0, "msg": "success", "data": data})
        except _Rejected as refusal:
            return refusal.response
        return Response(404, b"404 page not found")

    def _log_in(self, body: JsonObject) -> JsonObject:
        if (body.get("app_id"), body.get("app_secret")) != (self.app_id, self.app_secret):
            raise _Rejected(10014, "app secret invalid")
        now, token = self.clock.now(), next(reversed(self._token_ends), "")
        if self._token_ends.get(token, 0) - now < _RENEWED_WITHIN:
            token = f"t-feishu-token-{next(self._serials):08}"
            self._token_ends[token] = now + _TOKEN_SECONDS
        return {"tenant_access_token": token, "expire": int(self._token_ends[token] - now)}

    def _admit(self, request: Request) -> None:
        now, token = self.clock.now(), request.headers.get("authorization", "")
        if self._token_ends.get(token.removeprefix("Bearer "), 0) <= now:
            raise _Rejected(99991663, "Invalid access token for authorization.", 400)
        if self.per_second.refuses(now):
            refusal = _Rejected(99991400, "request trigger frequency limit", 429)
            refusal.response.headers["x-ogw-ratelimit-reset"] = "1"
            raise refusal
        if self.per_month.refuses(now):
            raise _Rejected(99991403, "This month's API call quota has been exceeded", 429)

    def _data(self, request: Request, table: Table, rest: list[str]) -> JsonObject:
        body = request.json or {}
        if (request.method, rest) == ("POST", ["search"]):
            return self._search(table, request.query, body)
        if not self.has_permission:
            raise _Rejected(1254302, "Permission denied.", 403)
        match request.method, rest:
            case "POST", []:
                return self._once(request, lambda: {"record": _save(table, [body])[0]})
            case "POST", ["batch_create" | "batch_update"]:
                return self._once(request, lambda: {"records": _save(table, body["records"])})
            case "PUT", [name]:
                return {"record": _save(table, [body | {"record_id": name}])[0]}
            case "DELETE", [name]:
                if table.rows.pop(name, None) is None:
                    raise _Rejected(1254043, "RecordIdNotFound")
                return {"deleted": True, "record_id": name}
        raise _Rejected(404, "page not found", 404)

    def _once(self, request: Request, write: Callable[[], JsonObject]) -> JsonObject:
        if (token := request.query.get("client_token")) is None:
            return write()
        if not _UUID4.fullmatch(token):
            raise _Rejected(1254037, "Invalid client token", 400)
        if token not in self._replies:
            self._replies[token] = request.content, write()
        elif self._replies[token][0] != request.content:
            raise _Rejected(1255006, "Client token conflict", 400)
        elif not self.replays:
            raise _Rejected(1254608, "Same API requests are submitted repeatedly.", 403)
        return self._replies[token][1]

    def _search(self, table: Table, query: dict[str, str], body: JsonObject) -> JsonObject:
        size, wanted = int(query.get("page_size", 20)), body.get("filter") or {}
        conditions = wanted.get("conditions", [])
        if size > _LARGEST_PAGE or len(conditions) > _MOST_CONDITIONS:
            raise _Rejected(99992402, "field validation failed", 400)
        _check_columns(table, {one["field_name"] for one in conditions} - {table.modified_column})
        combine = any if wanted.get("conjunction") == "or" else all
        names = [
            name
            for name, row in table.rows.items()
            if self.has_permission and combine(self._matches(table, row, one) for one in conditions)
        ]
        left = [name for name in names if name > query.get("page_token", "")]
        items = [self._read(table, name, body) for name in left[:size]]
        data: JsonObject = {"has_more": len(left) > size, "total": len(names)}
        data |= {"page_token": left[size - 1]} if data["has_more"] else {}
        return data | ({"items": items} if items else {})

    def _matches(self, table: Table, row: _Row, condition: JsonObject) -> bool:
        column, operator, value = (condition.get(k) for k in ("field_name", "operator", "value"))
        if not (value and all(isinstance(part, str) for part in value)):
            raise _Rejected(1254018, "InvalidFilter")
        if (column, operator, value[0]) == (table.modified_column, "isGreater", "ExactDate"):
            return (row.modified + _ZONE_MS) // _DAY_MS > (int(value[1]) + _ZONE_MS) // _DAY_MS
        if operator != "is" or column == table.modified_column:
            raise _Rejected(1254018, "InvalidFilter")
        own = row.fields.get(str(column), "")
        return bool(str(own) == value[0] if isinstance(own, str) else own == Decimal(value[0]))

    def _read(self, table: Table, name: str, body: JsonObject) -> JsonObject:
        row = table.rows[name]
        fields = {k: _segments(v) if isinstance(v, str) else v for k, v in row.fields.items()}
        fields[table.modified_column] = row.modified
        shown = {k: v for k, v in fields.items() if k in (body.get("field_names") or fields)}
        times = {"created_time": row.created, "last_modified_time": row.modified}
        return {"record_id": name, "fields": shown} | (
            times if body.get("automatic_fields") else {}
        )


def _save(table: Table, records: list[JsonObject]) -> list[JsonObject]:
    """Save all of the records, or none."""
    names = [record.get("record_id") for record in records]
    if len(records) > _LARGEST_BATCH:
        raise _Rejected(1254104, "RecordAddOnceExceedLimit")
    if len(table.rows) + names.count(None) > table.most_rows:
        raise _Rejected(1254103, "RecordExceedLimit")
    if any(name and name not in table.rows for name in names):
        raise _Rejected(1254043, "RecordIdNotFound")
    _check_columns(table, {column for record in records for column in record["fields"]})
    saved = []
    for name, record in zip(names, records, strict=True):
        if name:
            table.edit(name, record["fields"])
        saved.append({"record_id": name or table.add(record["fields"]), "fields": record["fields"]})
    return saved


def _check_columns(table: Table, names: set[str]) -> None:
    if table.columns is not None and names - table.columns:
        raise _Rejected(1254045, "FieldNameNotFound")


def _segments(text: str) -> list[Json]:
    return [{"type": "text", "text": line} for line in text.splitlines(keepends=True)]

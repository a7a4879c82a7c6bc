"""A fake REST shop. It does nothing about duplicates: each POST makes another document."""

import itertools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, tzinfo
from email.utils import formatdate
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from syncline.base.clock import Clock
from syncline.base.exactjson import Json, JsonObject
from syncline.base.times import read_time
from syncline_tools.fakes.server import FakeServer, Request, Response

_PAGING = {"pageNo", "pageSize", "offset", "limit", "cursor", "from", "to", "nos"}


@dataclass
class Switches:
    """The ways in which lists differ from one API to another."""

    result_cap: int | None = None  # a query gives no more rows than this, and counts no more
    total: Callable[[int, int], int] = lambda rows, on_page: rows  # the total that is reported
    first_page: int = 1
    ignores_page: bool = False
    refuses_past_end: bool = False  # a page after the last is HTTP 404
    order: str | None = None  # a field, or "-field" for descending; by default the id
    # How `from` and `to` are read: "s" or "ms", "text" (a date is its midnight), or "ignored".
    # By default they are compared with `modified` as text.
    window: str | None = None
    exclusive: bool = False  # a row that is exactly on a bound is not listed
    zone: tzinfo = ZoneInfo("Asia/Shanghai")  # noqa: RUF009 (immutable)
    clock_offset: float = 0  # the shop's clock less the real one
    date_header: bool = False
    # What a batch with a bad item does: saves "the rest", or is refused as a whole, after saving
    # "nothing" or "the items before it".
    bad_batch_saves: str = "the rest"


class FakeShop(FakeServer):
    """Any path of one part is a collection.

    POST /orders             {"code": 0, "data": {"id": …}}
    GET /orders?no=SO-1      {"code": 0, "data": […], "total": 1, "next": …, "link": …}
    GET, PUT, PATCH and DELETE /orders/{id}
    POST and PUT /orders/batch, with {"items": […]}, in which PUT needs each item's `id`:
                             {"code": 0, "data": [{"no": …, "ok": true, "id": …}, …]}, last first
    GET /assemblies          {"code": 200, "result": {"data": […], "total": 1}}

    A list is paged by `pageNo` and `pageSize`, `offset` and `limit`, or `cursor` and `limit`, and
    also links to its next page in a Link header. `from` and `to` bound the field `modified`. Other
    parameters must equal the field of their name. `POST /orders/search` takes them all as JSON.
    `nos=SO-1,SO-2` asks for several values of `no`.
    """

    token = "shop-sandbox-token"

    def __init__(self, clock: Clock | None = None, *, port: int = 0) -> None:
        super().__init__(clock, port=port)
        self.page_cap = 1000
        self.switches = Switches()
        self.required: set[str] = set()  # a document without one of these fields is refused
        self._collections: dict[str, dict[str, JsonObject]] = defaultdict(dict)
        self._serials = itertools.count(1001)

    @property
    def connection(self) -> JsonObject:
        """This fake's entry for connections.yaml."""
        headers = {"Authorization": f"Bearer {self.token}"}
        return {"type": "http", "base_url": self.url, "headers": headers}

    def stamp(self, ago: float = 0) -> Json:
        """The time on the shop's own clock, written as the shop would write `modified`."""
        switches = self.switches
        at = self.clock.now() + switches.clock_offset - ago
        if switches.window in ("s", "ms"):
            return int(at) * (1000 if switches.window == "ms" else 1)
        return f"{datetime.fromtimestamp(at, switches.zone):%Y-%m-%d %H:%M:%S}"

    def documents(self, collection: str = "orders") -> list[JsonObject]:
        with self.lock:
            return list(self._collections[collection].values())

    def add(self, collection: str, fields: JsonObject) -> str:
        """Gives the id: the one in `fields`, or else a new one."""
        with self.lock:
            document = {"id": str(next(self._serials))} | fields
            self._collections[collection][str(document["id"])] = document
            return str(document["id"])

    def edit(self, collection: str, document_id: str, fields: JsonObject) -> None:
        with self.lock:
            documents = self._collections[collection]
            documents[document_id] = documents[document_id] | fields

    def delete(self, collection: str, document_id: str) -> None:
        with self.lock:
            del self._collections[collection][document_id]

    def answer(self, request: Request) -> Response:
        response = self._route(request)
        if self.switches.date_header:
            now = self.clock.now() + self.switches.clock_offset
            response.headers["Date"] = formatdate(now, usegmt=True)
        return response

    def _route(self, request: Request) -> Response:
        if request.headers.get("authorization") != f"Bearer {self.token}":
            return _error(401, "令牌无效")
        match [request.method, *request.segments]:
            case ["GET", collection]:
                return self._list(collection, request.query)
            case ["POST", collection, "search"]:
                return self._list(collection, {k: str(v) for k, v in request.json.items()})
            case ["POST" | "PUT", collection, "batch"]:
                return self._batch(collection, request.json["items"], request.method == "PUT")
            case ["POST", collection]:
                fields = {name: value for name, value in request.json.items() if name != "id"}
                return self._refusal(fields) or _ok({"id": self.add(collection, fields)})
            case [_, collection, document_id] if document_id in self._collections[collection]:
                return self._one(request, collection, document_id)
        return _error(404, "单据不存在")

    def _one(self, request: Request, collection: str, document_id: str) -> Response:
        documents = self._collections[collection]
        match request.method:
            case "GET":
                return _ok(documents[document_id])
            case "PUT":
                if refusal := self._refusal(request.json):
                    return refusal
                documents[document_id] = request.json | {"id": document_id}
            case "PATCH":
                self.edit(collection, document_id, request.json)
            case "DELETE":
                self.delete(collection, document_id)
            case _:
                return _error(405, "不支持该方法")
        return _ok({"id": document_id})

    def _batch(self, collection: str, items: list[JsonObject], updates: bool) -> Response:
        saves, results = self.switches.bad_batch_saves, []
        refusals = [self._refusal(item) for item in items]
        if saves == "nothing" and (first := next(filter(None, refusals), None)):
            return first
        for item, refusal in zip(items, refusals, strict=True):
            if refusal and saves != "the rest":
                return refusal
            if refusal:
                result = {"ok": False} | refusal.json
            elif updates and item.get("id") not in self._collections[collection]:
                result = {"ok": False, "msg": "单据不存在"}
            else:
                result = {"ok": True, "id": self.add(collection, item)}
            results.append({"no": item.get("no")} | result)
        return _ok(results[::-1])

    def _refusal(self, fields: JsonObject) -> Response | None:
        missing = sorted(name for name in self.required if fields.get(name) in (None, ""))
        return Response.of({"code": 1001, "msg": f"{missing[0]}不能为空"}) if missing else None

    def _list(self, collection: str, query: dict[str, str]) -> Response:
        switches = self.switches
        rows = [row for row in self._collections[collection].values() if self._matches(row, query)]
        rows.sort(key=_id_order)
        if order := switches.order:
            rows.sort(key=lambda row: row[order.lstrip("-")], reverse=order.startswith("-"))
        rows = rows[: switches.result_cap]
        size = min(int(query.get("pageSize") or query.get("limit") or self.page_cap), self.page_cap)
        number = int(query.get("pageNo", switches.first_page)) - switches.first_page
        start = 0 if switches.ignores_page else int(query.get("offset", max(number, 0) * size))
        if "cursor" in query:
            start = sum(_id_order(row) <= _id_order({"id": query["cursor"]}) for row in rows)
        page = rows[start : start + size]
        if switches.refuses_past_end and start and not page:
            return _error(404, "页码不存在")
        total = switches.total(len(rows), len(page))
        if collection == "assemblies":
            return Response.of({"code": 200, "result": {"data": page, "total": total}})
        cursor = page[-1]["id"] if start + size < len(rows) else None
        link = cursor and f"{self.url}/{collection}?{urlencode(query | {'cursor': cursor})}"
        body = {"code": 0, "data": page, "total": total, "next": cursor, "link": link}
        return Response.of(body, headers={"Link": f'<{link}>; rel="next"'} if link else None)

    def _matches(self, row: JsonObject, query: dict[str, str]) -> bool:
        if any(str(row.get(name)) != query[name] for name in query.keys() - _PAGING):
            return False
        if "nos" in query and row.get("no") not in query["nos"].split(","):
            return False
        modified = self._time(row.get("modified", ""))
        low, high = (self._time(query[end]) if end in query else modified for end in ("from", "to"))
        bounds = [self._time(query[end]) for end in ("from", "to") if end in query]
        return bool(low <= modified <= high) and not (
            self.switches.exclusive and modified in bounds
        )

    def _time(self, value: Json) -> Json:
        """The value by which the window compares a time."""
        match self.switches.window:
            case "s" | "ms":
                return int(value)
            case "text":
                return read_time(value, self.switches.zone)
            case "ignored":
                return 0
        return str(value)


def _id_order(row: JsonObject) -> tuple[int, str]:
    return len(str(row["id"])), str(row["id"])


def _ok(data: Json) -> Response:
    return Response.of({"code": 0, "data": data})


def _error(status: int, message: str) -> Response:
    return Response.of({"code": status, "msg": message}, status)

"""A fake REST shop. It does nothing about duplicates: each POST makes another document."""

import itertools
from collections import defaultdict
from urllib.parse import urlencode

from syncline.base.clock import Clock
from syncline.base.exactjson import Json, JsonObject
from syncline_tools.fakes.server import FakeServer, Request, Response

_PAGING = {"pageNo", "pageSize", "offset", "limit", "cursor", "from", "to"}


class FakeShop(FakeServer):
    """Any path of one part is a collection.

    POST /orders             {"code": 0, "data": {"id": …}}
    GET /orders?no=SO-1      {"code": 0, "data": […], "total": 1, "next": …, "link": …}
    GET, PUT, PATCH and DELETE /orders/{id}
    GET /assemblies          {"code": 200, "result": {"data": […], "total": 1}}

    A list is paged by `pageNo` and `pageSize`, `offset` and `limit`, or `cursor` and `limit`, and
    also links to its next page in a Link header. `from` and `to` bound the field `modified`. Other
    parameters must equal the field of their name. `POST /orders/search` takes them all as JSON.
    """

    token = "shop-sandbox-token"

    def __init__(self, clock: Clock | None = None, *, port: int = 0) -> None:
        super().__init__(clock, port=port)
        self.page_cap = 1000
        self.required: set[str] = set()  # a document without one of these fields is refused
        self._collections: dict[str, dict[str, JsonObject]] = defaultdict(dict)
        self._serials = itertools.count(1001)

    @property
    def connection(self) -> JsonObject:
        """This fake's entry for connections.yaml."""
        headers = {"Authorization": f"Bearer {self.token}"}
        return {"type": "http", "base_url": self.url, "headers": headers}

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
        if request.headers.get("authorization") != f"Bearer {self.token}":
            return _error(401, "令牌无效")
        match [request.method, *request.segments]:
            case ["GET", collection]:
                return self._list(collection, request.query)
            case ["POST", collection, "search"]:
                return self._list(collection, {k: str(v) for k, v in request.json.items()})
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

    def _refusal(self, fields: JsonObject) -> Response | None:
        missing = sorted(name for name in self.required if fields.get(name) in (None, ""))
        return Response.of({"code": 1001, "msg": f"{missing[0]}不能为空"}) if missing else None

    def _list(self, collection: str, query: dict[str, str]) -> Response:
        rows = [row for row in self._collections[collection].values() if _matches(row, query)]
        rows.sort(key=_place)
        size = min(int(query.get("pageSize") or query.get("limit") or self.page_cap), self.page_cap)
        start = int(query.get("offset", (int(query.get("pageNo", 1)) - 1) * size))
        if "cursor" in query:
            start = sum(_place(row) <= _place({"id": query["cursor"]}) for row in rows)
        page = rows[start : start + size]
        if collection == "assemblies":
            return Response.of({"code": 200, "result": {"data": page, "total": len(rows)}})
        cursor = page[-1]["id"] if start + size < len(rows) else None
        link = cursor and f"{self.url}/{collection}?{urlencode(query | {'cursor': cursor})}"
        body = {"code": 0, "data": page, "total": len(rows), "next": cursor, "link": link}
        return Response.of(body, headers={"Link": f'<{link}>; rel="next"'} if link else None)


def _place(row: JsonObject) -> tuple[int, str]:
    return len(str(row["id"])), str(row["id"])


def _matches(row: JsonObject, query: dict[str, str]) -> bool:
    modified = str(row.get("modified", ""))
    in_window = query.get("from", modified) <= modified <= query.get("to", modified)
    return in_window and all(str(row.get(name)) == query[name] for name in query.keys() - _PAGING)


def _ok(data: Json) -> Response:
    return Response.of({"code": 0, "data": data})


def _error(status: int, message: str) -> Response:
    return Response.of({"code": status, "msg": message}, status)

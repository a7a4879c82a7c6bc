"""A fake of Jushuitan's open API: signed forms, row versions, an archive, and order upload."""

import hashlib
import itertools
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from decimal import Decimal

from syncline.base import exactjson
from syncline.base.clock import Clock
from syncline.base.exactjson import Json, JsonObject
from syncline_tools.fakes.call_limits import CallLimit
from syncline_tools.fakes.server import FakeServer, Request, Response

_BEIJING = timezone(timedelta(hours=8))
_TOKEN_SECONDS = 30 * 86400
_LARGEST_UPLOAD = 50


@dataclass(frozen=True)
class _List:
    key: str  # of its rows in a reply
    id: str
    largest_page: int
    most_ids: int
    is_inclusive: bool  # it also lists the row whose version is `start_ts`


_LISTS = {
    "/open/orders/single/query": _List("orders", "o_id", 100, 20, is_inclusive=True),
    "/open/orders/out/simple/query": _List("datas", "io_id", 50, 50, is_inclusive=False),
}


class _Rejected(Exception):
    def __init__(self, code: int, message: str, **more: Json) -> None:
        self.body = {"code": code, "msg": message, **more}


class FakeJushuitan(FakeServer):
    """One merchant's own app. Methods that change a row take the row itself.

    The order list leaves out a row whose `shop_site` is 淘宝天猫.
    """

    app_key = "jst-sandbox"
    app_secret = "jushuitan-sandbox-secret"
    shop_id = 10001

    def __init__(self, clock: Clock | None = None, *, port: int = 0) -> None:
        super().__init__(clock, port=port)
        self.orders: list[JsonObject] = []
        self.shipments: list[JsonObject] = []
        self.archived: list[JsonObject] = []
        self.knows_every_shop = False
        self.per_second, self.per_minute = CallLimit(5, 1), CallLimit(100, 60)
        self._serials, self._versions = itertools.count(7001), itertools.count(900_000, 3)
        self._token, self._token_ends = "", 0.0

    @property
    def connection(self) -> JsonObject:
        """This fake's entry for connections.yaml."""
        login = {"app_key": self.app_key, "app_secret": self.app_secret}
        return {"type": "jushuitan", "base_url": self.url, **login}

    def order(self, at: float | None = None, **fields: Json) -> JsonObject:
        return self._add(self.orders, "o_id", at, {"status": "WaitConfirm"} | fields)

    def ship(self, at: float | None = None, **fields: Json) -> JsonObject:
        shipped = {"status": "Confirmed", "io_date": self._time(at), "wms_co_id": 20001}
        return self._add(self.shipments, "io_id", at, shipped | fields)

    def edit(self, row: JsonObject, at: float | None = None, **fields: Json) -> None:
        with self.lock:
            row.update(fields, modified=self._time(at), ts=next(self._versions))

    def delete(self, row: JsonObject) -> None:
        with self.lock:
            (self.shipments if "io_id" in row else self.orders).remove(row)

    def archive(self, row: JsonObject) -> None:
        with self.lock:
            self.delete(row)
            self.archived.append(row)

    def expire_token(self) -> None:
        self._token_ends = 0

    def answer(self, request: Request) -> Response:
        try:
            return Response.of({"code": 0, "msg": "执行成功", "data": self._data(request)})
        except _Rejected as refusal:
            return Response.of(refusal.body)

    def _data(self, request: Request) -> Json:
        form, now = request.form, self.clock.now()
        self._check_signature(request.method, form)
        if request.path == "/openWeb/auth/getInitToken":
            return self._log_in(form)
        if form.get("access_token") != self._token or now >= self._token_ends:
            raise _Rejected(100, "Token 已超时!")
        if self.per_second.refuses(now):
            raise _Rejected(199, "调用太频繁，请稍后再试!")
        if self.per_minute.refuses(now):
            raise _Rejected(200, "调用频次超过限制!")
        if form.get("version") != "2" or "biz" not in form:
            raise _Rejected(140, "参数不符合规范,请检查传入参数!")
        if request.path == "/open/jushuitan/orders/upload":
            return self._upload(exactjson.loads(form["biz"]))
        if request.path not in _LISTS:
            raise _Rejected(190, "无API权限")
        return self._list(_LISTS[request.path], exactjson.loads(form["biz"]))

    def _check_signature(self, method: str, form: dict[str, str]) -> None:
        text = "".join(name + form[name] for name in sorted(form) if name != "sign")
        signature = hashlib.md5((self.app_secret + text).encode()).hexdigest()
        caller = (method, form.get("app_key"), form.get("charset"), form.get("sign"))
        if caller != ("POST", self.app_key, "utf-8", signature):
            raise _Rejected(120, "验证失败!无效签名")
        if abs(int(form.get("timestamp", 0)) - self.clock.now()) > 600:
            raise _Rejected(180, "timestamp 已过期")

    def _log_in(self, form: dict[str, str]) -> JsonObject:
        if form.get("grant_type") != "authorization_code" or len(form.get("code", "")) != 6:
            raise _Rejected(140, "参数不符合规范,请检查传入参数!")
        self._token = f"jushuitan-token-{next(self._versions)}"  # It ends the one before.
        self._token_ends = self.clock.now() + _TOKEN_SECONDS
        refresh = f"refresh-{self._token}"
        return {"access_token": self._token, "refresh_token": refresh, "expires_in": _TOKEN_SECONDS}

    def _list(self, kind: _List, biz: JsonObject) -> JsonObject:
        size, ids = biz.get("page_size", 30), biz.get(f"{kind.id}s", [])
        if size > kind.largest_page or len(ids) > kind.most_ids:
            raise _Rejected(140, "参数不符合规范,请检查传入参数!")
        is_shipment = kind.id == "io_id"
        live = self.shipments if is_shipment else self.orders
        rows = [
            row
            for row in (self.archived if biz.get("archive") else live)
            if ("io_id" in row) == is_shipment
            and (is_shipment or row.get("shop_site") != "淘宝天猫")
            and all(row[name] == biz[name] for name in ("status", "shop_id") if name in biz)
        ]
        if ids:
            rows = [row for row in rows if str(row[kind.id]) in map(str, ids)]
        elif "so_ids" in biz:
            rows = [row for row in rows if row["so_id"] in biz["so_ids"]]
        elif "start_ts" in biz:
            rows = [row for row in rows if row["ts"] + kind.is_inclusive > biz["start_ts"]]
        else:
            begin, end = _window(biz)
            rows = [row for row in rows if begin <= row["modified"] <= end]
        skipped = (biz.get("page_index", 1) - 1) * size
        page = sorted(rows, key=lambda row: row["ts"])[skipped : skipped + size]
        count = len(rows) if biz.get("is_get_total", True) else 0
        totals = {"data_count": count, "has_next": skipped + size < count}
        return {kind.key: page or None, "page_count": -(-count // size), **totals}

    def _upload(self, orders: Json) -> JsonObject:
        """The good orders are saved, and a failure lists only the bad ones."""
        is_list = isinstance(orders, list) and len(orders) <= _LARGEST_UPLOAD
        if not (is_list and all(isinstance(order.get("so_id"), str) for order in orders)):
            raise _Rejected(140, "Invalid type. Expected String but got Integer.")
        if not self.knows_every_shop and {one.get("shop_id") for one in orders} != {self.shop_id}:
            raise _Rejected(130, "店铺编号不存在")
        results = [self._save(order) for order in orders]
        if failed := [result for result in results if not result["issuccess"]]:
            raise _Rejected(160, "执行失败", datas=failed)
        return {"datas": results[::-1]}

    def _save(self, order: JsonObject) -> JsonObject:
        result = {"so_id": order["so_id"], "o_id": 0, "issuccess": False, "msg": "待支付不下载"}
        if order.get("shop_status") == "WAIT_BUYER_PAY":
            return result
        key = order["shop_id"], order["so_id"]
        row = next((row for row in self.orders if (row["shop_id"], row["so_id"]) == key), None)
        if row and row["status"] != "Sent":
            self.edit(row, **order)
        saved = row or self.order(**order)
        return result | {"o_id": saved["o_id"], "issuccess": True, "msg": "成功"}

    def _add(
        self, rows: list[JsonObject], id_field: str, at: float | None, fields: JsonObject
    ) -> JsonObject:
        with self.lock:
            serial = next(self._serials)
            line = {"sku_id": "TEA-250", "qty": 2, "sale_price": Decimal("19.90"), "is_gift": False}
            row = {id_field: serial, "o_id": serial, "shop_id": self.shop_id, "items": [line]}
            row |= {"so_id": f"WEB{serial}", "created": self._time(at)}
            self.edit(row, at, **fields)
            rows.append(row)
            return row

    def _time(self, at: float | None) -> str:
        return f"{datetime.fromtimestamp(self.clock.now() if at is None else at, _BEIJING):%F %T}"


def _window(biz: JsonObject) -> tuple[str, str]:
    begin, end = biz.get("modified_begin"), biz.get("modified_end")
    if not (begin and end):
        raise _Rejected(170, "起始时间和结束时间必须同时存在")
    if datetime.fromisoformat(end) - datetime.fromisoformat(begin) > timedelta(days=7):
        raise _Rejected(170, "时间间隔不能超过七天")
    return begin, end

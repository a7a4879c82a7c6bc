"""A fake of Wangdiantong's openapi2 and its Qimen route: signed forms, windows, an archive."""

import hashlib
import itertools
import re
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from syncline.base.clock import Clock
from syncline.base.exactjson import Json, JsonObject
from syncline_tools.fakes.server import FakeServer, Request, Response

_BEIJING = ZoneInfo("Asia/Shanghai")
_FORMAT = "%Y-%m-%d %H:%M:%S"
_AMOUNT = re.compile(r"\d+\.\d{4}")
_MONTH = timedelta(days=30)


@dataclass(frozen=True)
class _Endpoint:
    key: str  # of its list
    too_long: timedelta | None  # the shortest window that it refuses
    cancelled: str | None = None
    shown: tuple[str, ...] = ()  # the only statuses that it shows unless one is asked for
    status: str = "status"  # the row's field
    largest_page: int = 100
    has_archive: bool = False


_ENDPOINTS = {
    "stockout_order_query_trade": _Endpoint(
        "stockout_list", _MONTH, "5", ("95", "110"), has_archive=True
    ),
    "stockout_order_query": _Endpoint("stockout_list", _MONTH, "5", ("95", "110")),
    "trade_query": _Endpoint(
        "trades", timedelta(hours=1), "5", status="trade_status", has_archive=True
    ),
    "refund_query": _Endpoint("refunds", _MONTH, "10", status="process_status", has_archive=True),
    "stockin_order_query_refund": _Endpoint(
        "stockin_list", _MONTH, "10", ("80",), largest_page=50, has_archive=True
    ),
    "stockin_order_query_purchase": _Endpoint("stockin_list", _MONTH, "10", ("80",)),
    "stockin_order_query": _Endpoint("stockin_list", _MONTH, "10"),
    "purchase_order_query": _Endpoint("purchase_list", _MONTH, "10"),
    "stock_transfer_query": _Endpoint("transfer_list", timedelta(days=1), "10"),
    "stock_query": _Endpoint("stocks", _MONTH),
    "goods_query": _Endpoint("goods_list", _MONTH),
    "shop": _Endpoint("shoplist", None),
    "warehouse_query": _Endpoint("warehouses", None),
    "logistics": _Endpoint("logistics_list", None),
    "purchase_provider_query": _Endpoint("provider_list", None),
}
_SERVED = [*_ENDPOINTS, *(f"his_{name}" for name, one in _ENDPOINTS.items() if one.has_archive)]
# Parameters that need no window, and the fields that they are compared with.
_LOOKUPS = {"stockout_no": "order_no", "stockin_no": "order_no", "src_tid": "src_tids"} | {
    name: name for name in ("src_order_no", "trade_no", "refund_no", "purchase_no", "transfer_no")
}
_TOO_LONG = 2180
# The vendor publishes no codes for these.
_INVENTED_BAD_CALLER, _INVENTED_BAD_PARAMETER = 1080, 2000
_QIMEN_PATHS = ("/router/qm", "/router/qmtest")
_ODD_METHODS = {"shop": "wdt.shop.query", "logistics": "wdt.logistics.query"}

THROTTLED = {"code": 1012, "message": "调用频率过高"}  # a body for `fail(body=…)`


def gateway_failure(code: int, message: str, **more: str) -> JsonObject:
    """Build a failure of Qimen itself, for `fail(body=…)`."""
    failure = {"flag": "failure", "code": code, "message": message, "request_id": "15qzd9b"}
    return {"response": failure | more}


class _Rejected(Exception):
    """Its arguments are the code and the message."""


@dataclass
class Switches:
    sign_lengths: str = "characters"
    amounts_as_text: bool = True
    hides_taobao: bool = True  # on the direct route
    qimen_code: str = "errorcode"  # the name of the business code, which is not documented
    later_total: int | None = 0  # `total_count` after page 0; None leaves it out
    refund_time: str = "modified"  # the field that a window of refunds is on, which is not known


class FakeWangdiantong(FakeServer):
    """One seller account. Keywords set `Switches`, which `switches` can change later.

    with FakeWangdiantong(clock) as wms:
        bill = wms.ship(post_fee="4.5000")
        wms.cancel(bill)

    Methods that change a row take the row itself, as `ship`, `order` and `add` give it.
    """

    prefix = "/openapi2"
    sid = "sandbox"
    app_key = "sandbox-key"
    app_secret = "wangdiantong-sandbox-secret"
    qimen_key = "10000001"
    qimen_secret = "qimen-sandbox-secret"
    target_app_key = "20000002"

    def __init__(self, clock: Clock | None = None, *, port: int = 0, **switches: Any) -> None:
        super().__init__(clock, port=port)
        self.switches = Switches(**switches)
        self.rows: dict[str, list[JsonObject]] = {
            archive + name: [] for name in _ENDPOINTS for archive in ("", "his_")
        }
        self._serials = itertools.count(501)

    @property
    def connection(self) -> JsonObject:
        """This fake's entry for connections.yaml."""
        login = {"sid": self.sid, "app_key": self.app_key, "app_secret": self.app_secret}
        return {"type": "wangdiantong", "base_url": self.url, **login}

    @property
    def qimen(self) -> JsonObject:
        """The `qimen` block of that entry, for the route that shows Taobao's rows."""
        keys = {"app_key": self.qimen_key, "target_app_key": self.target_app_key}
        url = f"http://127.0.0.1:{self.port}/router/qm"
        return {"url": url, "app_secret": self.qimen_secret, **keys}

    def time(self, epoch: float | None = None) -> str:
        """Write a time as the API writes it; by default, now."""
        seconds = self.clock.now() if epoch is None else epoch
        return datetime.fromtimestamp(seconds, _BEIJING).strftime(_FORMAT)

    def add(self, endpoint: str, fields: JsonObject) -> JsonObject:
        row = {"modified": self.time()} | deepcopy(fields)
        with self.lock:
            self.rows[endpoint].append(row)
        return row

    def ship(self, **fields: Json) -> JsonObject:
        """Add an outbound bill, shipped now. `platform_id="1"` makes it Taobao's."""
        serial = next(self._serials)
        line = {"rec_id": f"9{serial}", "spec_no": "SKU1", "goods_count": "2.0000"}
        line |= {"sell_price": "10.0000", "share_amount": "20.0000", "share_post": "6.0000"}
        bill = {
            "stockout_id": str(serial),
            "order_no": f"CK{serial}",
            "src_order_no": f"JY{serial}",
            "src_tids": f"T{serial}",
            "status": "95",
            "shop_no": "SHOP1",
            "warehouse_no": "WH1",
            "consign_time": self.time(),
            "pay_time": "0000-00-00 00:00:00",
            "receiver_name": "",
            "receiver_mobile": "",
            "goods_total_amount": "0.0000",
            "receivable": "26.0000",
            "post_amount": "6.0000",
            "post_fee": "4.5000",
            "details_list": [line],
        }
        return self.add("stockout_order_query_trade", bill | fields)

    def order(self, **fields: Json) -> JsonObject:
        serial = next(self._serials)
        trade = {"trade_id": str(serial), "trade_no": f"JY{serial}", "trade_status": "95"}
        return self.add("trade_query", trade | {"created": self.time()} | fields)

    def edit(self, row: JsonObject, **fields: Json) -> None:
        with self.lock:
            row |= {"modified": self.time()} | fields

    def cancel(self, row: JsonObject) -> None:
        endpoint = _ENDPOINTS[self._holder(row).removeprefix("his_")]
        self.edit(row, **{endpoint.status: endpoint.cancelled})

    def renumber(self, bill: JsonObject, *, same_id: bool = False) -> JsonObject:
        """Reject a bill, approve it again and ship it. Returns the new bill."""
        fresh = {"order_no": f"CK{next(self._serials)}", "consign_time": self.time()}
        if same_id:
            self.edit(bill, **fresh)
            return bill
        self.delete(bill)
        kept = {key: value for key, value in bill.items() if key not in ("stockout_id", "modified")}
        return self.ship(**kept | fresh)

    def archive(self, row: JsonObject) -> None:
        with self.lock:
            self.rows[f"his_{self.delete(row)}"].append(row)

    def delete(self, row: JsonObject) -> str:
        """Remove a row, and return the name of the endpoint that held it."""
        with self.lock:
            name = self._holder(row)
            self.rows[name].remove(row)
            return name

    def _holder(self, row: JsonObject) -> str:
        with self.lock:
            return next(name for name, rows in self.rows.items() if row in rows)

    def answer(self, request: Request) -> Response:
        if request.path in _QIMEN_PATHS:
            return Response.of(self._pass_gateway(request.query | request.form))
        name = request.path.removeprefix("/openapi2/").removesuffix(".php")
        if request.path != f"/openapi2/{name}.php" or name not in _SERVED:
            return Response.html(404)
        return Response.of(self._reply(name, request.form, is_direct=True))

    def _pass_gateway(self, form: dict[str, str]) -> JsonObject:
        secret, now = self.qimen_secret, self.clock.now()
        pairs = "".join(key + form[key] for key in sorted(form) if key != "sign" and form[key])
        if form.get("app_key") != self.qimen_key:
            return gateway_failure(29, "Invalid app Key")
        if form.get("sign") != hashlib.md5(f"{secret}{pairs}{secret}".encode()).hexdigest().upper():
            return gateway_failure(25, "Invalid signature")
        if not self.time(now - 600) <= form.get("timestamp", "") <= self.time(now + 600):
            return gateway_failure(31, "Invalid timestamp")
        fixed = {"format": "json", "v": "2.0", "sign_method": "md5"}
        if not (fixed | {"target_app_key": self.target_app_key}).items() <= form.items():
            return gateway_failure(41, "Invalid arguments")
        methods = {_ODD_METHODS.get(one, f"wdt.{one}".replace("_", ".")): one for one in _SERVED}
        if not (name := methods.get(form.get("method", ""))):
            return gateway_failure(22, "Invalid method")
        reply = self._reply(name, form, is_direct=False)
        return {"response": {self.switches.qimen_code: reply.pop("code")} | reply}

    def _reply(self, name: str, form: dict[str, str], *, is_direct: bool) -> JsonObject:
        try:
            if is_direct:
                self._admit(form)
            elif form["sid"] != self.sid:
                raise _Rejected(_INVENTED_BAD_CALLER, "卖家账号不存在")
            page = self._page(name, form, is_direct and self.switches.hides_taobao)
            return {"code": 0, "message": ""} | page
        except _Rejected as error:
            return {"code": error.args[0], "message": error.args[1]}
        except (KeyError, ValueError):
            return {"code": _INVENTED_BAD_PARAMETER, "message": "参数错误"}

    def _admit(self, form: dict[str, str]) -> None:
        text = []
        for key in sorted(form.keys() - {"sign"}):
            value = form[key]
            size = len(value.encode() if self.switches.sign_lengths == "bytes" else value)
            text.append(f"{len(key):02}-{key}:{size:04}-{value}")
        sign = hashlib.md5((";".join(text) + self.app_secret).encode()).hexdigest()
        if (form["sid"], form["appkey"], form["sign"]) != (self.sid, self.app_key, sign):
            raise _Rejected(_INVENTED_BAD_CALLER, "签名错误")
        if abs(int(form["timestamp"]) - self.clock.now()) > 300:
            raise _Rejected(_INVENTED_BAD_CALLER, "时间戳已过期")

    def _page(self, name: str, form: dict[str, str], hides_taobao: bool) -> JsonObject:
        endpoint = _ENDPOINTS[name.removeprefix("his_")]
        key, too_long = endpoint.key, endpoint.too_long
        page, size = int(form.get("page_no", 0)), int(form.get("page_size", 40))
        if not 1 <= size <= endpoint.largest_page:
            raise _Rejected(_INVENTED_BAD_PARAMETER, "page_size超出范围")
        wanted = {
            field: form[parameter] for parameter, field in _LOOKUPS.items() if parameter in form
        }
        needs_window = not wanted
        wanted |= {field: form[field] for field in ("shop_no", "warehouse_no") if field in form}
        rows = [row for row in self.rows[name] if wanted.items() <= row.items()]
        if hides_taobao:
            rows = [row for row in rows if row.get("platform_id") != "1"]
        stamp = self.switches.refund_time if "refund" in name else "modified"
        status = form.get("process_status" if key == "refunds" else "status")
        if statuses := ([status] if status else endpoint.shown):
            rows = [row for row in rows if str(row.get(endpoint.status)) in statuses]
        by_modified = status and (int(status) < 95 or form.get("is_by_modified") == "1")
        if name.endswith("stockout_order_query_trade") and not by_modified:
            stamp = "consign_time"
        if too_long and needs_window:
            start, end = form["start_time"], form["end_time"]
            if datetime.fromisoformat(end) - datetime.fromisoformat(start) >= too_long:
                raise _Rejected(_TOO_LONG, "start_time与end_time时间跨度不能超过最大范围")
            rows = [row for row in rows if start <= row[stamp] <= end]
        total = len(rows) if page == 0 else self.switches.later_total
        shown = sorted(rows, key=lambda row: row["modified"])[page * size :][:size]
        count = {} if total is None else {"total_count": total}
        return count | {key: shown if self.switches.amounts_as_text else _with_numbers(shown)}


def _with_numbers(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _with_numbers(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_with_numbers(inner) for inner in value]
    return Decimal(value) if isinstance(value, str) and _AMOUNT.fullmatch(value) else value

"""The settings of a Jushuitan connection, source and target."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from pydantic import Field

from syncline.base.exactjson import Json, JsonObject
from syncline.config.connections import Rate
from syncline.config.problems import Problem, suggest
from syncline.config.templates import variables_in
from syncline.config.types import Secret, Text
from syncline.connectors.http.config import HttpTargetSpec
from syncline.connectors.http.connection import HttpConnection
from syncline.connectors.http.presets import Preset
from syncline.connectors.http.source_config import HttpSourceSpec
from syncline.templating import Renderer

_SUCCESS = "{{ response.code in [0, '0'] }}"
UPLOAD = "POST /open/jushuitan/orders/upload"
ORDER_KEY = ("shop_id", "so_id")
_LARGEST_UPLOAD = 50
# A query by `so_ids` may ignore `shop_id`.
_ORDER_OF_THE_SHOP = (
    "{{ (response.data.orders or [])|selectattr('shop_id', 'eq', request.shop_id|int)"
    "|map(attribute='o_id')|first|default(none) }}"
)


@dataclass(frozen=True)
class DocumentList:
    api: str
    records: str
    id: str
    largest_page: int
    most_ids: int  # in one query by id
    cancelled: tuple[str, ...]  # the statuses of a row that is no longer a document
    lineage: tuple[str, ...]  # the fields that a row shares with the one that replaces it


_LISTS = {
    "orders": DocumentList(
        "POST /open/orders/single/query",
        records="data.orders",
        id="o_id",
        largest_page=100,
        most_ids=20,
        cancelled=("Cancelled", "Merged", "Split"),
        lineage=ORDER_KEY,
    ),
    "shipments": DocumentList(
        "POST /open/orders/out/simple/query",
        records="data.datas",
        id="io_id",
        largest_page=50,
        most_ids=50,
        cancelled=("Cancelled", "Delete"),
        lineage=("o_id",),
    ),
}


def list_at(api: str) -> DocumentList | None:
    return _LISTS.get(api) or next((one for one in _LISTS.values() if one.api == api), None)


def _as_call(api: Json) -> str:
    text = str(api or "").strip()
    return f"POST {text}" if text.startswith("/") else text


class JushuitanConnection(HttpConnection):
    # It has no `refresh`: that is said to do nothing in a token's first 15 days.
    preset: ClassVar[JsonObject] = {
        "body": "form",
        "wrap": "biz",
        "auth": {
            "type": "token",
            "login": {
                "api": "POST /openWeb/auth/getInitToken",
                "request": {"grant_type": "authorization_code", "code": "{{ NONCE[:6] }}"},
                "sign": True,
            },
            "token": "{{ response.data.access_token }}",
            "expires_in": "{{ response.data.expires_in }}",
        },
        "params": {
            "app_key": "{{ connection.app_key }}",
            "access_token": "{{ token }}",
            "timestamp": "{{ CURRENT_TIME }}",
            "charset": "utf-8",
            "version": "{{ token and 2 }}",  # Naming the token keeps it out of the login.
        },
        "sign": {
            "param": "sign",
            "value": "{{ (connection.app_secret ~ params|sorted_pairs)|md5 }}",
        },
        "errors": {
            "throttled": "{{ response.code|int in [199, 200] }}",
            "expired": "{{ response.code|int == 100 }}",
            "signature": "{{ response.code|int in [10, 120, 180] }}",
            "denied": "{{ response.code|int in [110, 150, 190] }}",
        },
    }

    base_url: Text = Field("https://openapi.jushuitan.com", description="The API's address.")
    app_key: Text = Field(description="The key of the merchant's own app.")
    app_secret: Secret = Field(description="Its secret, as {{ secret.X }}.")
    rate: Rate = 1.5

    @property
    def account(self) -> str:
        return self.app_key


class JushuitanSourceSpec(Preset, HttpSourceSpec):
    @classmethod
    def preset(cls, given: JsonObject) -> JsonObject:
        api = _as_call(given.get("api"))
        shared = {"success": _SUCCESS, "modified": "modified"}
        if known := list_at(api):
            return shared | {
                "api": known.api,
                "request": {"page_index": 1, "is_get_total": False},
                "records": known.records,
                "id": known.id,
                "created": "created",
                "paging": {"version": "start_ts", "from": "ts", "first": 1, "size": "page_size"},
                "page_size": known.largest_page,
                "reconcile_every": "1d",
            }
        pages = {"page": "page_index", "first": 1, "size": "page_size", "total": "data.data_count"}
        limit = {"max_window": "7d"} if "CURRENT_TIME" in variables_in(given.get("request")) else {}
        other = {"api": api, "records": "data.datas", "paging": pages, "page_size": 50}
        return shared | other | limit

    def problems(self, renderer: Renderer) -> Iterator[Problem]:
        if "/" not in self.api:
            yield ("api",), f"Jushuitan has no such list. {suggest(self.api, _LISTS)}"
            return
        yield from super().problems(renderer)
        if not (known := list_at(self.api)):
            return
        if (self.page_size or 0) > known.largest_page:
            yield ("page_size",), f"A page holds at most {known.largest_page} rows. Lower it."
        if self.id != known.id:
            yield ("id",), f"The id is always {known.id}. Name another field in `number`."


class JushuitanTargetSpec(Preset, HttpTargetSpec):
    @classmethod
    def preset(cls, given: JsonObject) -> JsonObject:
        if (api := _as_call(given.get("api"))) not in ("orders", UPLOAD):
            return {"api": api or None, "success": _SUCCESS}
        find = {
            "api": _LISTS["orders"].api,
            "request": {"shop_id": "{{ request.shop_id }}", "so_ids": ["{{ request.so_id }}"]},
            "success": _SUCCESS,
            "receipt": _ORDER_OF_THE_SHOP,
        }
        return {
            "api": UPLOAD,
            # It needs the right to query orders, and costs a call for each new order.
            "find": find if "if_exists" in given else None,
            "batch": {
                "size": _LARGEST_UPLOAD,
                "results": "data.datas",
                "match": "so_id",
                "success": _SUCCESS,
            },
            "success": "{{ response.issuccess }}",
            "receipt": "{{ response.o_id }}",
            "idempotent": True,
        }

    def problems(self, renderer: Renderer) -> Iterator[Problem]:
        if self.api == UPLOAD:
            if missing := sorted(set(ORDER_KEY) - self.request.keys()):
                yield ("request",), f"An order is named by shop_id and so_id. Add {missing[0]}."
                return
            if self.batch and self.batch.size > _LARGEST_UPLOAD:
                yield ("batch", "size"), f"A call takes up to {_LARGEST_UPLOAD} orders. Lower it."
        yield from super().problems(renderer)

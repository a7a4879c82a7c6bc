"""What differs from one Wangdiantong endpoint to the next."""

import re
from dataclasses import dataclass, replace

from syncline.base.errors import ConfigError, RejectedError
from syncline.base.exactjson import Json, get_path
from syncline.connectors.values import whole_number

# Whether a window of exactly the limit passes is not documented, so each is a second under.
HOUR = 3600 - 1
DAY = 86400 - 1
MONTH = 30 * 86400 - 1


@dataclass(frozen=True)
class Endpoint:
    name: str  # without `his_`
    records: str | None  # the key of its list; None for the reply's only list
    id: str | None
    longest_window: int | None  # None if it takes no window
    # False where `source.id` replaces `id` whatever it names. Stored records depend on this.
    keeps_id: bool = True
    key_fields: tuple[str, ...] = ()  # joined to make `id`, where rows have none
    largest_page: int = 100
    status_field: str = "status"
    status_parameter: str = "status"
    cancelled: tuple[str, ...] = ()  # the statuses of a document that no longer counts
    hidden_statuses: tuple[str, ...] = ()  # others that a query shows only when it names them
    number: tuple[str, str] | None = None  # the parameter that finds one row, and the row's field
    has_archive: bool = False  # `his_` has the old rows, and every status can be searched
    lineage: str | None = None
    by_shipping_time: bool = False
    time_is_known: bool = True  # whether it is certain which time the window is on
    hides_taobao: bool = False  # only Qimen shows the rows of Taobao and Tmall orders

    def rows_in(self, body: Json) -> list[Json]:
        fields = body if isinstance(body, dict) else {}
        lists = [key for key, value in fields.items() if isinstance(value, list)]
        key = self.records or (lists[0] if len(lists) == 1 else None)
        if key and isinstance(rows := get_path(body, key), list):
            return rows
        has_content = lists or total_in(body) or (key and get_path(body, key))
        if str(fields.get("code")) == "0" and not has_content:
            return []
        raise RejectedError(
            f"The reply of {self.name} has no list under {key or 'one clear key'}; its keys are "
            f"{', '.join(fields) or 'none'}. Set source.records to the key that holds the rows."
        )


_OUTBOUND = Endpoint(
    "stockout_order_query",
    "stockout_list",
    "stockout_id",
    MONTH,
    cancelled=("5",),
    number=("stockout_no", "order_no"),
    lineage="src_order_no",
    hides_taobao=True,
)
_INBOUND = Endpoint(
    "stockin_order_query",
    "stockin_list",
    "stockin_id",
    MONTH,
    cancelled=("10",),
    time_is_known=False,
)
_RECEIPT = replace(_INBOUND, number=("stockin_no", "order_no"))
_ENDPOINTS = [
    _OUTBOUND,
    replace(
        _OUTBOUND,
        name="stockout_order_query_trade",
        hidden_statuses=("55", "105", "113"),
        has_archive=True,
        by_shipping_time=True,
    ),
    _INBOUND,
    replace(_RECEIPT, name="stockin_order_query_purchase"),
    replace(_RECEIPT, name="stockin_order_query_refund", largest_page=50, hides_taobao=True),
    Endpoint(
        "trade_query",
        "trades",
        "trade_id",
        HOUR,
        status_field="trade_status",
        cancelled=("5",),
        number=("trade_no", "trade_no"),
        hides_taobao=True,
        has_archive=True,
    ),
    Endpoint(
        "refund_query",
        "refunds",
        "refund_id",
        MONTH,
        status_field="process_status",
        status_parameter="process_status",
        cancelled=("10", "40"),  # 40 is rejected
        number=("refund_no", "refund_no"),
        hides_taobao=True,
        time_is_known=False,
    ),
    Endpoint(
        "purchase_order_query",
        "purchase_list",
        "purchase_id",
        MONTH,
        keeps_id=False,
        cancelled=("10",),
        number=("purchase_no", "purchase_no"),
    ),
    Endpoint(
        "stock_transfer_query",
        "transfer_list",
        "transfer_id",
        DAY,
        keeps_id=False,
        cancelled=("10",),
        number=("transfer_no", "transfer_no"),
        time_is_known=False,
    ),
    Endpoint(
        "stock_query",
        "stocks",
        "stock_key",
        MONTH,
        keeps_id=False,
        key_fields=("warehouse_no", "spec_no"),
    ),
    Endpoint("goods_query", "goods_list", "goods_id", MONTH, keeps_id=False),
    Endpoint("shop", "shoplist", "shop_id", None),
    Endpoint("warehouse_query", "warehouses", "warehouse_id", None, keeps_id=False),
    Endpoint("logistics", "logistics_list", "logistics_id", None, keeps_id=False),
    Endpoint("purchase_provider_query", "provider_list", "provider_id", None, keeps_id=False),
]
_KNOWN = {known.name: known for known in _ENDPOINTS}
# Qimen's name for any other endpoint is `wdt.` and the endpoint, with dots for underscores.
_METHODS = {
    "shop": "wdt.shop.query",
    "logistics": "wdt.logistics.query",
    "vip_api_refund_query": "wdt.api.refund.query",
}
_FLAGSHIP = re.compile(r"wdt\.(wms|aftersales|setting|finance)\.|.*(withdetail|[A-Z])")


def method_of(name: str) -> str:
    return _METHODS.get(name) or "wdt." + name.replace("_", ".")


def name_of(api: str) -> str:
    """Return the bare endpoint, from its path or from its method name in Qimen."""
    if re.fullmatch(r"wdt(\.\w+)+", method := api.strip(), re.ASCII):
        if _FLAGSHIP.match(method):
            raise ConfigError(
                f"{method} is a method of Wangdiantong's Flagship edition, and this connector "
                "reads the Enterprise edition. See docs/writing-a-connector.md."
            )
        odd = (name for name, own in _METHODS.items() if own == method)
        return next(odd, method.removeprefix("wdt.").replace(".", "_"))
    match = re.fullmatch(r"(?:POST +)?/?(?:openapi2/)?(\w+)(?:\.php)?", api.strip(), re.ASCII)
    if not match:
        raise ConfigError(f"{api} is not the name of a Wangdiantong endpoint, like trade_query.")
    return match[1]


def endpoint(name: str) -> Endpoint:
    name = name.removeprefix("his_")
    if name in _KNOWN:
        return _KNOWN[name]
    # The shortest window that any endpoint has is safe for all.
    unknown = Endpoint(name, None, None, HOUR, time_is_known=False, hides_taobao=True)
    for family in (_OUTBOUND, _INBOUND):
        if name.startswith(family.name):
            return replace(unknown, id=family.id, cancelled=family.cancelled)
    return unknown


def total_in(body: Json) -> int | None:
    return whole_number(get_path(body, "total_count"))


def only_reads(api: str) -> bool:
    name = name_of(api)
    return name in _KNOWN or "query" in name.split("_")

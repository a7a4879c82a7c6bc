"""How the fake Qiqiao selects, orders, pages and encodes records."""

import math
import operator
import random
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from decimal import Decimal, InvalidOperation

from syncline.base import exactjson
from syncline.base.exactjson import Json, JsonObject
from syncline_tools.fakes.qiqiao_forms import Form, Record, Switches

_BEIJING = timezone(timedelta(hours=8))
_STAMPS = {"createDate": "created", "lastModifyDate": "modified"}
_EMPTY: tuple[Json, ...] = (None, "", [])
_EMPTY_AS: dict[str, Json] = {"text": "", "list": [], "null": None}


class Rejected(Exception):
    """An error that Qiqiao reports inside HTTP 200."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def page_of(
    form: Form,
    query: dict[str, str],
    filters: list[JsonObject] | None,
    switches: Switches,
    chance: random.Random,
) -> JsonObject:
    """Build the `data` of a list reply. `filters` is None for GET, and the body for `/query`."""
    number, asked_size = int(query.get("page", 1)), int(query.get("pageSize", 10))
    if asked_size > switches.page_cap and switches.refuse_large_pages:
        raise Rejected(400001, "pageSize超出限制")
    size = min(asked_size, switches.page_cap)
    records = _select(form, query, filters or [], switches, chance)
    pages = math.ceil(len(records) / size)
    shown = min(number, max(pages, 1)) if switches.past_the_end == "last_page" else number
    endpoint = "list" if filters is None else "query"
    on_page = records[(shown - 1) * size : shown * size]
    rows = [encode(record, form, endpoint, switches) for record in on_page]
    shape = switches.page_shape
    if shape == "total" or (shape == "by_endpoint" and filters is None):
        echo = {"page": number, "pageSize": asked_size} if switches.echo_paging else {}
        return {"list": rows, "total": len(records), **echo}
    paging = {"currPage": number, "totalPage": pages, "pageSize": asked_size}
    return {**paging, "totalCount": len(records), "list": rows}


def encode(record: Record, form: Form, endpoint: str, switches: Switches) -> JsonObject:
    variables = record.variables
    query_style = endpoint in switches.query_style
    if query_style:
        variables = {name: _queried(name, value, form) for name, value in variables.items()}
    elif switches.pretty_twins:
        variables = variables | {f"{name}_pretty_value": v for name, v in record.labels.items()}
    if switches.numbers_as_text:
        variables = {n: str(v) if type(v) in (int, Decimal) else v for n, v in variables.items()}
    if switches.empties == "no_key":
        variables = {name: value for name, value in variables.items() if value not in _EMPTY}
    elif switches.empties != "as_given":
        empty = _EMPTY_AS[switches.empties]
        variables = {name: empty if v in _EMPTY else v for name, v in variables.items()}
    return {
        "id": record.id,
        "version": record.version,
        "createDate": record.created,
        "lastModifyDate": record.modified,
        "formDefinitionId": "" if query_style else form.id,
        "authorName": "管理员",
        "variables": variables,
        **({switches.display_key: record.labels} if switches.display_key else {}),
    }


def _queried(name: str, value: Json, form: Form) -> Json:
    if name in form.date_fields and isinstance(value, int):
        return datetime.fromtimestamp(value / 1000, _BEIJING).date().isoformat()
    if value and isinstance(value, list) and all(isinstance(item, str) for item in value):
        return exactjson.dumps(value).decode()
    return value


def _select(
    form: Form,
    query: dict[str, str],
    filters: list[JsonObject],
    switches: Switches,
    chance: random.Random,
) -> list[Record]:
    by_modified = query.get("orderField") == "lastModifyDate"
    if by_modified and switches.order_by_modified == "refused":
        raise Rejected(400002, "排序字段不存在")
    order = "modified" if by_modified and switches.order_by_modified == "honoured" else "created"
    ascending = query.get("isAsc") == "true"
    low, high = _window(query, switches)
    stamp = operator.attrgetter(_STAMPS[switches.window_field or "createDate"])

    def select(records: list[Record]) -> list[Record]:
        kept = [record for record in records if low <= stamp(record) <= high]
        for condition in filters:
            kept = [record for record in kept if _passes(record, condition)]
        if switches.shuffle_ties:
            chance.shuffle(kept)
        kept.sort(key=operator.attrgetter(order))
        return kept if ascending else kept[::-1]

    if switches.shuffle_ties:
        return select(list(form.records.values()))
    return form.view((switches.window_field, low, high, order, ascending, str(filters)), select)


def _window(query: dict[str, str], switches: Switches) -> tuple[float, float]:
    start, end = query.get("startTime"), query.get("endTime")
    if switches.window_field is None or (None in (start, end) and not switches.lone_bound):
        return -math.inf, math.inf
    return (
        -math.inf if start is None else int(start) + (not switches.include_start),
        math.inf if end is None else int(end) - (not switches.include_end),
    )


def _ordered(compare: Callable[[Json, Json], bool]) -> Callable[[str, str], bool]:
    def test(held: str, asked: str) -> bool:
        try:
            return compare(Decimal(held), Decimal(asked))
        except InvalidOperation:
            return compare(held, asked)

    return test


_LOGIC: dict[str, Callable[[str, str], bool]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    **{name: _ordered(getattr(operator, name)) for name in ("gt", "ge", "lt", "le")},
    "between": lambda held, asked: all(
        _LOGIC[logic](held, end) for logic, end in zip(("ge", "le"), asked.split(","), strict=True)
    ),
    "like": operator.contains,
    "in": lambda held, asked: held in asked.split(","),
    "notIn": lambda held, asked: held not in asked.split(","),
    "isNull": lambda held, _: not held,
    "isNotNull": lambda held, _: bool(held),
}


def _passes(record: Record, condition: JsonObject) -> bool:
    name, asked = condition["fieldName"], condition.get("value", "")
    if not isinstance(asked, str):
        raise Rejected(400003, "过滤条件的值必须是字符串")
    own = {"id": "id", **_STAMPS}
    held = getattr(record, own[name]) if name in own else record.variables.get(name)
    return _LOGIC[condition["logic"]]("" if held in _EMPTY else str(held), asked)

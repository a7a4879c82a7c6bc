"""Translates Jushuitan, DingTalk and Feishu, whose connectors set the window and the paging."""

import re
from collections.abc import Collection

from syncline.base.exactjson import Json, JsonObject
from syncline_tools.qeasy.fields import Fields
from syncline_tools.qeasy.layout import DingtalkLayout, FeishuLayout, Layout, SourceTranslation
from syncline_tools.qeasy.metadata import Metadata, Node, is_blank
from syncline_tools.qeasy.systems import without_login

_JUSHUITAN_LISTS = {"orders/single/query": "orders", "orders/out/simple/query": "shipments"}
_JUSHUITAN_UPLOADS = {"jushuitan/orders/upload": "orders"}
_JUSHUITAN_OWN = (
    "modified_begin", "modified_end", "start_time", "end_time", "page_index", "page_size",
    "start_ts", "is_get_total", "date_type",
)  # fmt: skip
_DINGTALK_OWN = ("starttime", "endtime", "size", "cursor", "nexttoken", "maxresults")
_FEISHU_OWN = ("app_token", "table_id", "page_size", "page_token", "automatic_fields")
_TABLE_PATH = re.compile(r"apps/(?P<app_token>[^/]+)/tables/(?P<table_id>[^/]+)/records")
_READS_CHANGES = "The connector reads every change by itself, so no window or paging is copied."


def jushuitan_source(side: Metadata, fields: Fields) -> SourceTranslation:
    fields.scope.report.differs(side.location / "request", _READS_CHANGES)
    request = fields.tree(_without(_parameters(side, fields), _JUSHUITAN_OWN))
    spec = {"api": _jushuitan_api(side, _JUSHUITAN_LISTS, fields), "request": request, "id": None}
    return SourceTranslation(spec, Layout(arrays={"items"}))


def jushuitan_target(side: Metadata, fields: Fields) -> JsonObject:
    api = _jushuitan_api(side, _JUSHUITAN_UPLOADS, fields)
    return {"api": api, "request": fields.tree(_parameters(side, fields))}


def dingtalk_source(side: Metadata, fields: Fields) -> SourceTranslation:
    report = fields.scope.report
    report.differs(side.location / "request", _READS_CHANGES)
    report.differs(
        side.location / "api",
        "Records have the field names of DingTalk's newer API, and the form's values are under "
        '`form`. To keep only approved ones, add where: "{{ record.approved }}".',
    )
    spec: JsonObject = {"process_code": None, "request": None, "id": None}
    for node in _parameters(side, fields):
        name = node.name.replace("_", "").lower()
        if name == "processcode":
            spec["process_code"] = fields.value(node)
        elif name not in _DINGTALK_OWN and not is_blank(node.value):
            spec |= report.marker_key(node.location, "choose approvals with `source.where`")
    missing = "it names no process_code"
    spec["process_code"] = spec["process_code"] or report.marker(side.location / "request", missing)
    return SourceTranslation(spec, DingtalkLayout())


def dingtalk_target(side: Metadata, fields: Fields) -> JsonObject:
    reason = "DingTalk is only a source here, since starting an approval cannot be repeated safely"
    api = fields.scope.report.marker(side.location / "api", reason)
    return {"api": api, "request": fields.tree(side.nodes("request"))}


def feishu_source(side: Metadata, fields: Fields) -> SourceTranslation:
    report = fields.scope.report
    report.differs(
        side.location / "request",
        "Each pull reads the whole table until you name `modified_column`. Text cells are text.",
    )
    spec = _table(side, fields) | {"request": None, "id": None}
    for node in _without(side.nodes("request", "otherRequest"), _FEISHU_OWN):
        if node.children or not is_blank(node.value):
            reason = "use `modified_column` for a window, and `source.where` for other tests"
            spec |= report.marker_key(node.location, reason)
    return SourceTranslation(spec, FeishuLayout(objects={"fields"}))


def feishu_target(side: Metadata, fields: Fields) -> JsonObject:
    report, spec = fields.scope.report, _table(side, fields)
    nodes = _without(side.nodes("request", "otherRequest"), _FEISHU_OWN)
    is_create = str(side.raw.get("method")).upper() == "POST" and "update" not in side.api
    if is_create and [node.name for node in nodes] == ["fields"]:
        report.differs(side.location / "api", "Set `number`, so that a lost reply can be settled.")
        return spec | {"request": fields.tree(nodes[0].children)}
    reason = "it must add a row, with the cells as the children of `fields`"
    return spec | {"request": report.marker_key(side.location / "request", reason)}


def _jushuitan_api(side: Metadata, known: dict[str, str], fields: Fields) -> str:
    path = side.api.rpartition("/open/")[2].replace(".", "/").strip("/")
    reason = f"only {' and '.join(known)} are translated, and not calls through Qimen"
    return known.get(path) or fields.scope.report.marker(side.location / "api", reason)


def _table(side: Metadata, fields: Fields) -> JsonObject:
    """Finds the base and the table, in the path or among the parameters."""
    in_path = _TABLE_PATH.search(side.api)
    nodes = {node.name: node for node in side.nodes("request", "otherRequest")}
    spec: dict[str, Json] = {}
    for key in ("app_token", "table_id"):
        texts = [in_path[key] if in_path else "", str(nodes[key].value) if key in nodes else ""]
        found = next((text for text in texts if re.fullmatch(r"[A-Za-z0-9]{6,}", text)), None)
        spec[key] = found or fields.scope.report.marker(side.location / "api", f"it has no {key}")
    return spec


def _parameters(side: Metadata, fields: Fields) -> list[Node]:
    nodes = [n for n in side.nodes("request", "otherRequest") if n.name.lower() != "nexttoken"]
    return without_login(nodes, fields.scope.report)


def _without(nodes: list[Node], names: Collection[str]) -> list[Node]:
    return [node for node in nodes if node.name not in names]

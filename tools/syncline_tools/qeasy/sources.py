"""Translates a source's `api` and request fields, for each kind of system."""

import re
from dataclasses import replace

from syncline.base import exactjson
from syncline.base.errors import ConfigError
from syncline.base.exactjson import Json, JsonObject
from syncline.connectors.wangdiantong.endpoints import name_of
from syncline_tools.qeasy import presets
from syncline_tools.qeasy.fields import Fields, label_of, unknown_keys
from syncline_tools.qeasy.layout import KingdeeLayout, Layout, QiqiaoLayout, SourceTranslation
from syncline_tools.qeasy.metadata import Metadata, Node, is_blank
from syncline_tools.qeasy.report import ImportReport
from syncline_tools.qeasy.systems import form_id, reply_test, route, without_login
from syncline_tools.qeasy.yamltext import Commented

_QIQIAO_PARAMETERS = ("applicationId", "formModelId", "startTime", "endTime", "orderField", "isAsc")
_KINGDEE_PARAMETERS = (
    "formid", "fieldkeys", "filterstring", "orderstring", "limit", "startrow", "toprowcount",
)  # fmt: skip
_KINGDEE_KEY = re.compile(r"[A-Za-z_][\w.]*")
# `Number` and `CreateOrgId_Id` come from a View call, and `FUnit_FNumber` may be `FUnit.FNumber`.
_QUERY_KEY = re.compile(r"F[A-Z][A-Za-z0-9]*(_F(Entry|Detail)I[Dd]|(\.F\w+)*)|F_\w+(\.F\w+)*")
_WANGDIANTONG_LINES = {"details_list", "goods_list"}
# Xiaoman and Jiandaoyun, as docs/xiaoman.md and docs/jiandaoyun.md have them.
_RECIPES: dict[str, JsonObject] = {
    "/v1/company/list": {
        "success": "{{ response.code in [0, 200] }}",
        "records": "data.list",
        "paging": {"page": "start_index", "first": 1, "size": "count", "total": "data.totalItem"},
    },
    "/app/entry/data/list": {
        "records": "data",
        "paging": {"after": "data_id", "from": "_id", "size": "limit"},
    },
}
_PAGING_NAMES = {
    "page": re.compile(r"page(_?(no|num|number|index))?|current(_?page)?|start_index", re.I),
    "offset": re.compile(r"offset|skip|start_?row", re.I),
    "size": re.compile(r"limit|(page_?)?size|per_?page", re.I),
}
_PAGING = {
    "PAGINATION_START_PAGE": "page",
    "PAGINATION_START_ROW": "offset",
    "PAGINATION_PAGE_SIZE": "size",
}


def qiqiao(side: Metadata, fields: Fields) -> SourceTranslation:
    report = fields.scope.report
    api = route(side, "qiqiao", report)
    spec: JsonObject = {"api": api}
    layout = QiqiaoLayout(objects={"variables", "prettyValue", "realValue"})
    known = []
    for node in without_login(side.nodes("request", "otherRequest"), report):
        if node.name in _QIQIAO_PARAMETERS:
            known.append(node)
        elif node.name in ("page", "pageSize") or (is_blank(node.value) and not node.children):
            continue
        elif node.name == "joinFormModelIds":
            spec["children"] = _sub_forms(node, layout, report)
        else:
            reason = "it is no known parameter of Qiqiao; use source.filters or source.where"
            spec |= report.marker_key(node.location, reason)
    request = fields.tree(known)
    for name in re.findall(r"\{(\w+)\}", api):
        if name not in request:
            request[name] = report.marker(side.location / "request", f"{name} has no value")
    return SourceTranslation({"api": api, "request": request} | spec, layout)


def _sub_forms(node: Node, layout: QiqiaoLayout, report: ImportReport) -> Json:
    joins = [[part.strip() for part in join.split(":")] for join in str(node.value).split(",")]
    if any(len(join) != 3 or not all(join) for join in joins) or "{" in str(node.value):
        return report.marker(node.location / "value", "it is not a list of formId:name:foreignKey")
    layout.sub_forms.update(name for _, name, _ in joins)
    layout.arrays.update(layout.sub_forms)
    return {name: {"form": form, "key": key} for form, name, key in joins}


def wangdiantong(side: Metadata, fields: Fields) -> SourceTranslation:
    report = fields.scope.report
    try:
        api = name_of(side.api.rpartition("/")[2])
    except ConfigError:
        api = report.marker(side.location / "api", "it is no endpoint of the Enterprise edition")
    nodes = without_login(side.nodes("request", "otherRequest"), report)
    request = fields.tree([node for node in nodes if node.name not in ("page_no", "page_size")])
    return SourceTranslation(
        {"api": api, "request": request}, Layout(arrays=set(_WANGDIANTONG_LINES))
    )


def kingdee(side: Metadata, fields: Fields) -> SourceTranslation:
    report = fields.scope.report
    nodes = without_login(side.nodes("request", "otherRequest"), report)
    named = {node.name.lower(): node for node in nodes if node.name.lower() in _KINGDEE_PARAMETERS}
    spec: JsonObject = {"api": form_id(named.get("formid"), side, report)}
    if side.api.lower() != "executebillquery":
        spec |= report.marker_key(side.location / "api", "only executeBillQuery can be a source")
    cap = named.get("toprowcount")
    if cap and not is_blank(cap.value) and str(cap.value) != "0":
        spec |= report.marker_key(
            cap.location / "value", "a mirror cannot stop at a number of rows"
        )
    layout = KingdeeLayout()
    keys = _listed_keys(named.get("fieldkeys"), layout, report)
    others = [node for node in nodes if node.name.lower() not in _KINGDEE_PARAMETERS]
    listed = set() if keys else {node.location for node in side.nodes("request")}
    for node in others:
        if node.location not in listed and (node.children or not is_blank(node.value)):
            spec |= report.marker_key(node.location, "it is no known parameter of Kingdee's query")
    if not keys:
        for node in [node for node in others if node.location in listed]:
            spec |= unknown_keys(node, fields.scope)
            keys += _column(node, layout, report)
    for node in [] if keys else side.nodes("response"):
        if _QUERY_KEY.fullmatch(str(node.value or node.name).strip()):
            keys += _column(node, layout, report)
        else:
            reason = "it names a field of the reply; write the query's key, such as FNumber"
            keys.append(report.marker(node.location, reason))
    spec["fields"] = keys or report.marker(side.location / "request", "it names no columns")
    line_ids = {name for name, key in layout.columns.items() if key.lower().endswith("_fentryid")}
    if line_ids and str(side.raw.get("id")).strip("{} ") not in line_ids:
        reason = "the columns give a row for each line, so the id must be the line's"
        spec |= report.marker_key(side.location / "id", reason)
    test = named.get("filterstring")
    spec["request"] = fields.tree([replace(test, name="FilterString")] if test else [])
    return SourceTranslation(spec, layout)


def _listed_keys(node: Node | None, layout: KingdeeLayout, report: ImportReport) -> list[Json]:
    if node is None or is_blank(node.value) or "MAIN_REQUEST" in str(node.value):
        return []
    written = node.value if isinstance(node.value, list) else str(node.value).split(",")
    keys = [str(key).strip() for key in written]
    if not all(map(_KINGDEE_KEY.fullmatch, keys)):
        return [report.marker(node.location / "value", "it is not a list of Kingdee's field keys")]
    layout.columns |= {name: key for key in keys for name in (key, key.replace(".", "_"))}
    return list(dict.fromkeys(keys))


def _column(node: Node, layout: KingdeeLayout, report: ImportReport) -> list[Json]:
    key = str(node.value or node.name).strip()
    changed = any(node.raw.get(step) for step in ("children", "parser", "default"))
    if changed or not _KINGDEE_KEY.fullmatch(key):
        return [
            report.marker(node.location, "a column must be one of Kingdee's field keys, unchanged")
        ]
    is_new = key not in layout.columns.values()
    layout.columns[node.name] = key
    return [Commented(key, label_of(node))] if is_new else []


def http(side: Metadata, fields: Fields) -> SourceTranslation:
    report = fields.scope.report
    api = route(side, "http", report)
    nodes = side.nodes("request", "otherRequest")
    if recipe := next((r for path, r in _RECIPES.items() if side.api.endswith(path)), None):
        own = [name for name in recipe["paging"].values() if isinstance(name, str)]
        request = fields.tree([node for node in nodes if node.name not in own])
        report.differs(side.location / "api", "Its paging is set as in the system's manual page.")
        return SourceTranslation({"api": api, "request": request} | recipe, Layout())
    roles = [(node, _paging_role(node)) for node in nodes]
    paging = _paging([(node, role) for node, role in roles if role], side, report)
    sizes = [str(node.value).strip() for node, role in roles if role == "size"]
    reply = side.reply_settings
    records = exactjson.as_key(reply[2]) if len(reply) > 2 else None
    spec = {
        "api": api,
        "request": fields.tree([node for node, role in roles if not role]),
        "paging": paging,
        "page_size": next((int(size) for size in sizes if size.isdecimal() and int(size)), None),
        "success": reply_test(side, report),
        "records": records or report.marker(side.location / "otherResponse", "it has no data path"),
    }
    return SourceTranslation(spec, Layout())


def _paging_role(node: Node) -> str | None:
    """Tells a paging parameter by Qeasy's variable, or by its name where it is a constant."""
    text = str(node.value).strip("{} ")
    by_name = (role for role, name in _PAGING_NAMES.items() if name.fullmatch(node.name))
    return _PAGING.get(text) or (next(by_name, None) if text.isdecimal() else None)


def _paging(roles: list[tuple[Node, str]], side: Metadata, report: ImportReport) -> Json:
    paging: JsonObject = {role: node.name for node, role in roles}
    starts = [node for node, role in roles if role != "size"]
    location = side.location / "request"
    if len(starts) != 1 or len(paging) < len(roles):
        return report.marker(location, "say how the API pages, or write none")
    if (first := str(starts[0].value).strip()) in ("0", "1"):
        return paging | {"first": int(first)}
    if "page" in paging or first.isdecimal():
        return paging | {"first": report.marker(location, "say if the first page is 0 or 1")}
    return paging


READERS = {
    "qiqiao": qiqiao,
    "wangdiantong": wangdiantong,
    "kingdee": kingdee,
    "http": http,
    "jushuitan": presets.jushuitan_source,
    "dingtalk": presets.dingtalk_source,
    "feishu": presets.feishu_source,
}

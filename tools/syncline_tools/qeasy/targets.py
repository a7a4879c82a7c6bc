"""Translates a target's `api` and request fields, for each kind of system."""

import re

from syncline.base.exactjson import Json, JsonObject
from syncline_tools.qeasy import presets
from syncline_tools.qeasy.fields import Fields, unknown_keys
from syncline_tools.qeasy.metadata import Metadata, Node, is_blank
from syncline_tools.qeasy.report import ImportReport
from syncline_tools.qeasy.systems import form_id, reply_test, route, without_login
from syncline_tools.qeasy.yamltext import ToFill, uncommented

_SAVE_OPTIONS = (
    "NeedUpDateFields", "NeedReturnFields", "IsDeleteEntry", "IsVerifyBaseDataField",
    "IsEntryBatchFill", "ValidateFlag", "NumberSearch", "IsAutoAdjustField", "InterationFlags",
    "IgnoreInterationFlag", "ValidateRepeatJson", "SubSystemId",
)  # fmt: skip


def kingdee(side: Metadata, fields: Fields) -> JsonObject:
    report = fields.scope.report
    envelope = without_login(side.nodes("otherRequest"), report)
    form = next((node for node in envelope if node.name.lower() == "formid"), None)
    spec: JsonObject = {"api": form_id(form, side, report)}
    if side.api.lower() not in ("batchsave", "save"):
        spec |= report.marker_key(side.location / "api", "only batchSave and save can be a target")
    request = fields.tree(side.nodes("request"))
    spec["number"] = _number_field(request, side, report)
    options = [node for node in envelope if node.name.lower() in map(str.lower, _SAVE_OPTIONS)]
    for node in envelope:
        if node is not form and node not in options:
            spec |= unknown_keys(node, fields.scope) | _step(node, report)
    if written := fields.tree(options):
        spec["options"] = written
    if "isverifybasedatafield" not in map(str.lower, written):
        report.differs(
            side.location / "otherRequest",
            "IsVerifyBaseDataField is sent as true, so Kingdee refuses unknown codes.",
        )
    report.differs(
        side.location / "api",
        "An edit updates the Kingdee document, which needs the hook UnAuditFirst once it is "
        "audited. A number that is already there fails its job, unless `if_exists` says otherwise.",
    )
    return spec | {"request": request}


def _number_field(request: JsonObject, side: Metadata, report: ImportReport) -> Json:
    names = {name.lower(): name for name in request}
    if "fid" in names and uncommented(request[names["fid"]]) not in (0, "0"):
        reason = "it sets FID to edit a document; here a document is found by its number"
        return report.marker(side.location / "request", reason)
    number = names.get("fbillno") or names.get("fnumber")
    if number is None or "{{" not in str(uncommented(request[number])):
        reason = (
            "no FBillNo or FNumber comes from the record, so a document could not be found again"
        )
        return report.marker(side.location / "request", reason)
    return number


def _step(node: Node, report: ImportReport) -> JsonObject:
    name, word = node.name.lower(), str(node.value).strip().lower()
    if is_blank(node.value) and is_blank(node.raw.get("default")) and not node.children:
        return {}
    if name == "isautosubmitandaudit" and word in ("true", "1"):
        return {"then": ["submit", "audit"]}
    plain = {"isautosubmitandaudit": ("false", "0"), "operation": ("save", "batchsave")}
    if word in plain.get(name, ()) or name == "batchcount":
        return {}
    return report.marker_key(node.location / "value", "it is no known setting of Kingdee's Save")


def qiqiao(side: Metadata, fields: Fields) -> JsonObject:
    report = fields.scope.report
    spec: JsonObject = {"api": route(side, "qiqiao", report)}
    request = fields.tree(side.nodes("request") + without_login(side.nodes("otherRequest"), report))
    if not spec["api"].startswith(("POST", "UNTRANSLATED")) or request.keys() & {"id", "version"}:
        reason = "it updates records; name the record in target.id, and leave out id and version"
        spec |= report.marker_key(side.location / "request", reason)
    for name in re.findall(r"\{(\w+)\}", spec["api"]):
        if name not in request:
            request[name] = report.marker(side.location / "request", f"{name} has no value")
    return spec | {"request": request}


def http(side: Metadata, fields: Fields) -> JsonObject:
    report = fields.scope.report
    report.supply(side.location / "response", "target.receipt: where a reply has the new id.")
    report.differs(
        side.location / "api",
        "Until the target has `find` and `update`, a send whose reply is lost waits for "
        "a person, and an edit fails its job; Qeasy could post either twice.",
    )
    return {
        "api": route(side, "http", report),
        "success": reply_test(side, report),
        "receipt": ToFill('such as "{{ response.data.id }}"'),
        "request": fields.tree(side.nodes("request", "otherRequest")),
    }


def wangdiantong(side: Metadata, fields: Fields) -> JsonObject:
    report = fields.scope.report
    return {
        "api": report.marker(side.location / "api", "Wangdiantong is only a source here"),
        "request": fields.tree(side.nodes("request")),
    }


WRITERS = {
    "qiqiao": qiqiao,
    "wangdiantong": wangdiantong,
    "kingdee": kingdee,
    "http": http,
    "jushuitan": presets.jushuitan_target,
    "dingtalk": presets.dingtalk_target,
    "feishu": presets.feishu_target,
}

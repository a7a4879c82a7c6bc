"""Invented metadata, and a project to import it into."""

import json
from zoneinfo import ZoneInfo

from syncline.config.project import load_project
from syncline.config.yamlfile import read_yaml
from syncline.connectors.registry import ConnectorRegistry
from syncline.templating import Renderer
from syncline_tools.qeasy import import_strategy

CUSTOMERS_ID = "5b1f0c52-77aa-3c1e-9d40-6e2f8a91c3d7"
WAREHOUSES_ID = "64f1c0aa9b3e"
CONNECTIONS = {
    "crm": {"type": "qiqiao", "corp_id": "c", "account": "a", "secret": "s"},
    "wms": {"type": "wangdiantong", "sid": "s", "app_key": "k", "app_secret": "s"},
    "erp": {"type": "kingdee", "account_id": "a", "user": "u", "app_id": "i", "app_secret": "s"},
    "shop": {"type": "http"},
}


def field(name, value=None, kind="string", **more):
    return {"field": name, "type": kind, "value": value, **more}


def reference(name, value, key="FNumber", **more):
    return field(name, value, parser={"name": "ConvertObjectParser", "params": key}, **more)


def qiqiao_query(application="app1", form="0042", **more):
    return {
        "api": "/plus/cgi-bin/open/applications/{applicationId}/forms/{formModelId}",
        "type": "WebAPI",
        "effect": "QUERY",
        "method": "GET",
        "id": "客户名称",
        "number": "客户名称",
        "idCheck": True,
        "autoFillResponse": True,
        "buildModel": False,
        "request": [
            field("applicationId", application, label="应用ID"),
            field("formModelId", form, label="表单ID"),
            field("startTime", "{{LAST_SYNC_TIME}}000", label="开始时间"),
            field("endTime", "{{CURRENT_TIME}}000", label="结束时间"),
            field("orderField", "createDate"),
            {"field": "isAsc", "type": "string"},
        ],
    } | more


NO_OP = {"api": "写入空操作", "type": "WebAPI", "effect": "EXECUTE", "method": "POST"}


def outbound_query(start="{{LAST_SYNC_TIME|datetime}}", end="{{CURRENT_TIME|datetime}}", **more):
    return {
        "api": "stockout_order_query_trade",
        "effect": "QUERY",
        "method": "POST",
        "id": "stockout_id",
        "number": "order_no",
        "request": [field("start_time", start, "datetime"), field("end_time", end, "datetime")],
        "otherRequest": [
            field("page_size", "{{PAGINATION_PAGE_SIZE}}", "int"),
            field("page_no", "{{PAGINATION_START_PAGE}}", "int"),
        ],
    } | more


def kingdee_query(condition="FModifyDate>='{{LAST_SYNC_TIME|dateTime}}'", **more):
    columns = ("FEntity_FEntryID", "FBillNo", "FCustomerID.FNumber", "FRealQty")
    return {
        "api": "executeBillQuery",
        "id": "FEntity_FEntryID",
        "number": "FBillNo",
        "request": [field(key.replace(".", "_"), key) for key in columns],
        "otherRequest": [
            field("Limit", "{{PAGINATION_PAGE_SIZE}}"),
            field("StartRow", "{{PAGINATION_START_ROW}}"),
            field("TopRowCount", None, "int"),
            field("FilterString", condition),
            field("FieldKeys", "{{MAIN_REQUEST}}", parser={"name": "ArrayToString", "params": ","}),
            field("FormId", "SAL_OUTSTOCK"),
        ],
    } | more


def kingdee_save(*fields, number="{{order_no}}", **more):
    return {
        "api": "batchSave",
        "effect": "EXECUTE",
        "method": "POST",
        "operation": {"method": "batchArraySave", "rows": 1, "rowsKey": "array"},
        "request": [field("FBillNo", number, label="单据编号"), *fields],
        "otherRequest": [
            field("FormId", "SAL_OUTSTOCK"),
            field("Operation", "Save"),
            field("IsAutoSubmitAndAudit", "true", "bool"),
        ],
    } | more


class Importer:
    def __init__(self, config_dir, scratch):
        self.config_dir, self.scratch = config_dir, scratch
        self.report = None

    def connect(self, connections):
        written = {
            name: spec | {"base_url": "http://127.0.0.1:1"} for name, spec in connections.items()
        }
        (self.config_dir / "connections.yaml").write_text(json.dumps(written))

    def __call__(self, source, target=None, name="imported", **options):
        """The strategy as written. Metadata is a tree, or the bytes of its file."""
        paths = [
            side and self._save(f"{role}.json", side)
            for role, side in (("source", source), ("target", target))
        ]
        if second := options.get("call_back_target"):
            options["call_back_target"] = self._save("second.json", second)
        self.report = import_strategy(self.config_dir, name, *paths, **options)
        return read_yaml(self.report.path).data

    @property
    def text(self):
        return self.report.path.read_text("utf-8")

    @property
    def untranslated(self):
        return [finding.path for finding in self.report.untranslated]

    def set_start(self, start="2026-01-01"):
        lines = self.text.splitlines()
        filled = [f"  start: {start}" if line.startswith("  # start:") else line for line in lines]
        self.report.path.write_text("\n".join(filled), "utf-8")

    def check(self):
        return load_project(self.config_dir, None, ConnectorRegistry())

    def document(self, fields, record, **variables):
        """What a Kingdee target with these fields makes of a Wangdiantong record."""
        request = self(outbound_query(), kingdee_save(*fields))["target"]["request"]
        assert not self.untranslated, self.report.untranslated
        self.report.path.unlink()
        return render(request, record=record, **variables)

    def _save(self, name, side):
        data = side if isinstance(side, bytes) else json.dumps(side, ensure_ascii=False).encode()
        (self.scratch / name).write_bytes(data)
        return self.scratch / name


def render(tree, **variables):
    return Renderer(ZoneInfo("Asia/Shanghai")).render(tree, **variables)

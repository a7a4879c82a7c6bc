"""Qeasy's names for a system's calls become that system's connector."""

import pytest

from tests.qeasy.samples import CONNECTIONS, field, kingdee_save, outbound_query, render

APP = {"app_key": "k", "app_secret": "s"}
QIMEN = APP | {"target_app_key": "t"}
TABLE = "/open-apis/bitable/v1/apps/bascn12345/tables/tbl12345/records"
WINDOW = [field("modified_begin", "{{LAST_SYNC_TIME|datetime}}"), field("page_index", "1")]


@pytest.fixture(autouse=True)
def connections(importer):
    importer.connect(
        CONNECTIONS
        | {
            "wms": CONNECTIONS["wms"] | {"qimen": QIMEN},
            "jst": {"type": "jushuitan"} | APP,
            "office": {"type": "dingtalk"} | APP,
            "base": {"type": "feishu", "app_id": "i", "app_secret": "s"},
        }
    )


def checked(importer):
    assert importer.report.untranslated == []
    importer.set_start()
    return importer.check().strategy("imported")


def test_a_qimen_call_needs_only_a_connection_with_qimen(importer):
    importer(outbound_query(api="wdt.stockout.order.query.trade"))
    assert checked(importer).source.api == "stockout_order_query_trade"


@pytest.mark.parametrize("api", ["/open/orders/out/simple/query", "orders.out.simple.query"])
def test_jushuitan_is_read_by_its_connector_and_written_in_batches(importer, api):
    source = {"api": api, "id": "io_id", "request": [*WINDOW, field("shop_id", "7", "int")]}
    target = {
        "api": "jushuitan.orders.upload",
        "operation": {"method": "batchArraySave", "rows": 200},
        "request": [field("shop_id", "8", "int"), field("so_id", "{{so_id}}")],
    }
    written = importer(source, target)
    strategy = checked(importer)
    assert written["source"] == {"connection": "jst", "api": "shipments", "request": {"shop_id": 7}}
    assert strategy.target.batch.size == 50


def test_dingtalk_form_values_are_found_by_name(importer):
    request = [field("process_code", "PROC-1"), field("start_time", "{{DAYS_AGO_1}}000")]
    source = {"api": "topapi/processinstance/get", "id": "id", "request": request}
    importer(source, kingdee_save(field("FAmount", "{{金额}}"), number="{{business_id}}"))
    strategy = checked(importer)
    record = {"businessId": "2026", "form": {"金额": "12.5"}}
    assert strategy.source.process_code == "PROC-1"
    assert render(strategy.target.request, record=record) == {"FBillNo": "2026", "FAmount": "12.5"}


def test_a_bitable_is_a_source_and_a_target(importer):
    cells = field("fields", None, "object", children=[field("单号", "{{编号}}")])
    importer({"api": TABLE}, {"api": TABLE + "/", "method": "POST", "request": [cells]})
    strategy = checked(importer)
    assert (strategy.source.app_token, strategy.target.table_id) == ("bascn12345", "tbl12345")
    assert render(strategy.target.request, record={"fields": {"编号": "A"}}) == {"单号": "A"}


def test_xiaoman_is_paged_as_its_recipe_says(importer):
    request = [field("start_index", "1"), field("count", "20")]
    importer({"api": "/v1/company/list", "method": "GET", "id": "company_id", "request": request})
    source = checked(importer).source
    assert (source.paging.page, source.paging.size, source.request) == ("start_index", "count", {})

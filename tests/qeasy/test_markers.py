"""Metadata whose meaning the importer cannot keep leaves a marker."""

import pytest

from tests.qeasy.samples import NO_OP, field, kingdee_save, outbound_query, render

CALL_BACK = field("callBackStrategy", None, "object", children=[field("strategyId", "x")])
WRITE_BACK = field("primaryWriteback", None, "object", children=[field("id", "Result.Id")])
SKU = [field("FMaterialId", "{{_Flist.sku}}")]


@pytest.mark.parametrize(
    ("target", "path"),
    [
        (kingdee_save({"field": "FEntity", "value": "_Flist"}), "$.request[1].value"),
        (kingdee_save(field("FEntity", "_Flist", "array")), "$.request[1].value"),
        (kingdee_save(field("FEntity", "_Flist", "array", children=SKU)), "$.request[1].value"),
        (kingdee_save(response=[CALL_BACK]), "$.response[0]"),
        (kingdee_save(response=[field("R", children=[WRITE_BACK])]), "$.response[0].children[0]"),
        (kingdee_save(response=[field("Id", writeBack=True)]), "$.response[0].writeBack"),
        (NO_OP | {"response": [CALL_BACK]}, "$.response[0]"),
        (kingdee_save(operation={"method": "none", "by": "a"}), "$.operation.by"),
        (kingdee_save(operation={"rows": 5}), "$.operation.rows"),
    ],
)
def test_in_a_target(importer, target, path):
    importer(outbound_query(), target)
    assert importer.untranslated == [path]


@pytest.mark.parametrize(
    ("changes", "path"),
    [
        ({"api": "wdt.stockout.order.query.trade"}, "$.api"),
        ({"api": "wdt.sales.tradequery.querywithdetail"}, "$.api"),
        ({"operation": {"method": "none", "arrayKey": "lines"}}, "$.operation.arrayKey"),
        ({"response": [field("memo", parser={"name": "ConvertJson"})]}, "$.response[0].parser"),
        ({"response": [field("key", "{{a}}-{{b}}")]}, "$.response[0].value"),
    ],
)
def test_in_a_source(importer, changes, path):
    importer(outbound_query(**changes))
    assert importer.untranslated == [path]


def test_fields_of_a_reply_are_not_taken_for_query_columns(importer):
    names = ("FNumber", "Number", "CreateOrgId_Id", "ForbidStatus", "FUseOrgId.FNumber")
    source = {"api": "ExecuteBillQuery", "id": "FNumber", "response": [field(n) for n in names]}
    importer(source | {"request": [field("FormId", "BD_Customer")]})
    assert importer.untranslated == ["$.response[1]", "$.response[2]", "$.response[3]"]


def test_other_response_may_be_a_list_of_bare_values(importer):
    request = [field("offset", "{{PAGINATION_START_ROW}}")]
    source = {"api": "/orders", "method": "GET", "id": "id", "request": request}
    spec = importer(source | {"otherResponse": ["code", "0", "data"]})["source"]
    assert importer.untranslated == []
    assert spec["records"] == "data"
    assert render(spec["success"], response={"code": 0})

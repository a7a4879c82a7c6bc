"""Imported batches, splits, totals and call-backs build the documents that Qeasy describes."""

from decimal import Decimal

import pytest

from syncline.testing import build_requests
from tests.qeasy.samples import field, kingdee_query, kingdee_save, outbound_query

LINES = [{"rec_id": 1, "spec_no": "A", "num": "2"}, {"rec_id": 2, "spec_no": "B", "num": "1.5"}]
BILL = {"stockout_id": 1, "order_no": "CK1", "shop_no": "S1", "details_list": LINES}
OTHER = BILL | {"stockout_id": 2, "order_no": "CK2", "details_list": LINES[:1]}
FLAT = outbound_query(beatFlat=["details_list"])
GROUP = {
    "headerGroup": ["shop_no"],
    "bodyGroup": ["details_list_spec_no"],
    "bodyName": "body",
    "targetBodyName": "FEntity",
    "calculate": {"details_list_num": "$sum"},
}
ENTRY = field(
    "FEntity",
    "body",
    "array",
    children=[
        field("FSku", "{{body.details_list_spec_no}}"),
        field("FQty", "{{body.details_list_num}}", "float"),
    ],
)
A, B = ({"FSku": sku, "FQty": Decimal(qty)} for sku, qty in (("A", "4"), ("B", "1.5")))


def built(importer, records, name="imported", **options):
    assert importer.report.untranslated == []
    importer.set_start()
    return build_requests(name, records, project=importer.config_dir.parents[1], **options)


@pytest.mark.parametrize(("rows", "batch"), [(1, None), ("50", {"size": 50})])
def test_kingdee_is_sent_as_many_documents_a_call_as_before(importer, rows, batch):
    operation = {"method": "batchArraySave", "rows": rows, "rowsKey": "array"}
    target = importer(outbound_query(), kingdee_save(operation=operation))["target"]
    assert target.get("batch") == batch
    assert built(importer, BILL) == [{"FBillNo": "CK1"}]


@pytest.mark.parametrize(
    ("source", "prefix"),
    [
        (FLAT, "details_list_"),
        (outbound_query(operation={"method": "splitArray", "arrayKey": "details_list"}), ""),
    ],
)
def test_each_line_makes_a_document(importer, source, prefix):
    number = "{{order_no}}-{{%srec_id}}" % prefix  # noqa: UP031
    importer(source, kingdee_save(field("FSku", f"{{{{{prefix}spec_no}}}}"), number=number))
    assert built(importer, BILL) == [
        {"FBillNo": "CK1-1", "FSku": "A"},
        {"FBillNo": "CK1-2", "FSku": "B"},
    ]


def test_flattened_lines_are_grouped_and_summed(importer):
    importer(FLAT, kingdee_save(ENTRY, number="{{shop_no}}", groupCalculate=GROUP))
    assert built(importer, [BILL, OTHER]) == [{"FBillNo": "S1", "FEntity": [A, B]}]


def test_a_long_group_is_split_under_numbers_of_its_own(importer):
    group = GROUP | {"bodyMaxLine": 1}
    importer(FLAT, kingdee_save(ENTRY, number="{{shop_no}}", groupCalculate=group))
    assert built(importer, [BILL, OTHER]) == [
        {"FBillNo": "S1", "FEntity": [A]},
        {"FBillNo": "S1-2", "FEntity": [B]},
    ]


def test_kingdee_columns_are_summed_under_their_qeasy_names(importer):
    group = {"headerGroup": ["FBillNo"], "bodyGroup": ["FCustomerID_FNumber"], "bodyName": "b"}
    line = [field("C", "{{b.FCustomerID_FNumber}}"), field("Q", "{{b.FRealQty}}", "int")]
    target = kingdee_save(
        field("E", "b", "array", children=line),
        number="{{FBillNo}}",
        groupCalculate=group | {"calculate": {"FRealQty": "$sum"}},
    )
    importer(kingdee_query(), target)
    row = {"FBillNo": "X1", "FCustomerID.FNumber": "C1", "FRealQty": 2}
    rows = [row | {"FEntity_FEntryID": at} for at in (1, 2)]
    assert built(importer, rows) == [{"FBillNo": "X1", "E": [{"C": "C1", "Q": 4}]}]


@pytest.mark.parametrize(
    ("source", "target", "path"),
    [
        (FLAT, kingdee_save(number="{{stockout_id}}"), "$.request[0].value"),
        (outbound_query(beatFlat=["a", "b"]), kingdee_save(), "$.beatFlat"),
        (
            FLAT,
            kingdee_save(groupCalculate=GROUP | {"calculate": {"p": "$avg"}}),
            "$.groupCalculate",
        ),
        (
            FLAT,
            kingdee_save(ENTRY, groupCalculate=GROUP | {"bodyGroup": []}),
            "$.request[1].children[0].value",
        ),
    ],
)
def test_what_the_format_leaves_open_gets_a_marker(importer, source, target, path):
    importer(source, target)
    assert importer.untranslated[0] == path


def test_a_call_back_becomes_a_second_strategy_that_waits_for_the_receipt(importer):
    results = [field("id", "{{Id}}"), field("no", "{{Number}}")]
    call_back = {"strategyId": "x", "order": "{{order_no}}", "erp": "{{primaryWriteback.id}}"}
    first = kingdee_save(
        number="WEB-{{order_no}}",
        response=[field("primaryWriteback", None, "object", children=results)],
        callBackStrategy=call_back | {"bill": "{{primaryWriteback.Number}}"},
    )
    second = kingdee_save(field("FNote", "{{erp}} {{bill}}"), number="R-{{order}}")
    importer(outbound_query(), first, call_back_target=second)
    known = {"lookups": {"imported": {"1": BILL}}, "receipts": {"imported": {"1": "100"}}}
    requests = built(importer, BILL, "imported_callback", **known)
    assert requests == [{"FBillNo": "R-CK1", "FNote": "100 WEB-CK1"}]


@pytest.mark.parametrize(
    ("start", "paging"),
    [
        (field("offset", "0"), {"offset": "offset", "first": 0}),
        (field("pageNum", "1"), {"page": "pageNum", "first": 1}),
    ],
)
def test_a_constant_paging_start_is_understood(importer, start, paging):
    source = {
        "api": "/orders",
        "method": "GET",
        "id": "{{a}}-{{b}}",
        "otherResponse": ["c", 0, "d"],
    }
    spec = importer(source | {"request": [start, field("limit", "50"), field("state", "1")]})
    assert importer.untranslated == []
    assert spec["source"]["paging"] == paging | {"size": "limit"}
    assert spec["source"]["page_size"] == 50
    assert spec["source"]["request"] == {"state": "1"}
    assert importer.check().strategy("imported").source.id == ["a", "b"]

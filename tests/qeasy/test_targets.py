import pytest

from syncline.base.errors import ConfigError
from tests.qeasy.samples import field, kingdee_save, outbound_query, render

FORM = field("FormId", "BD_Customer")
FORM_PATH = "/open/applications/{applicationId}/forms/{formModelId}"


def test_kingdees_envelope_gives_the_form_its_steps_and_options(importer):
    target = kingdee_save()
    target["otherRequest"] += [
        field("IsVerifyBaseDataField", "false", "bool"),
        field("InterationFlags", "STK_InvCheckResult"),
    ]
    importer(outbound_query(), target)
    with pytest.raises(ConfigError, match="SYNC needs start"):
        importer.check()
    importer.set_start()

    spec = importer.check().strategy("imported").target
    assert (spec.connection, spec.api, spec.number) == ("erp", "SAL_OUTSTOCK", "FBillNo")
    assert spec.then == ["submit", "audit"]
    assert spec.options == {"IsVerifyBaseDataField": False, "InterationFlags": "STK_InvCheckResult"}


def test_master_data_is_found_by_its_number_and_not_audited_unasked(importer):
    target = kingdee_save(request=[field("FNumber", "{{shop_no}}")], otherRequest=[FORM])
    spec = importer(outbound_query(), target)["target"]
    assert (spec["number"], "then" in spec) == ("FNumber", False)


def test_a_rest_target_needs_its_receipt(importer):
    target = {
        "api": "/orders",
        "method": "POST",
        "request": [field("no", "{{order_no}}")],
        "otherResponse": [field("status", "result.ok"), field("success", "true")],
    }
    spec = importer(outbound_query(), target)["target"]
    importer.set_start()

    assert (spec["api"], importer.untranslated) == ("POST /orders", [])
    assert render(spec["success"], response={"result": {"ok": True}})
    with pytest.raises(ConfigError, match="receipt: This key is required"):
        importer.check()


def test_a_qiqiao_form_is_a_target(importer):
    variables = field("variables", None, "object", children=[field("单号", "{{order_no}}")])
    request = [field("applicationId", "a1"), field("formModelId", "f1"), variables]
    importer(outbound_query(), {"api": FORM_PATH, "method": "POST", "request": request})
    importer.set_start()
    spec = importer.check().strategy("imported").target
    assert (spec.connection, spec.api) == ("crm", f"POST {FORM_PATH}")
    assert render(spec.request, record={"order_no": "S1"})["variables"] == {"单号": "S1"}


@pytest.mark.parametrize(
    ("target", "path"),
    [
        (kingdee_save(number=None), "$.request"),
        (kingdee_save(field("FID", "{{id}}")), "$.request"),
        (kingdee_save(otherRequest=[]), "$.otherRequest"),
        (kingdee_save(otherRequest=[FORM, field("Operation", "Draft")]), "$.otherRequest[1].value"),
        (kingdee_save(groupCalculate={"headerGroup": ["a"]}), "$.groupCalculate"),
        (kingdee_save(callBackStrategy={"strategyId": "x"}), "$.callBackStrategy"),
        (kingdee_save(operation={"method": "merge"}), "$.operation"),
        ({"api": "wdt.trade.push"}, "$.api"),
    ],
)
def test_a_target_that_cannot_be_written_alike_is_named(importer, target, path):
    importer(outbound_query(), target)
    assert importer.untranslated == [path]
    assert importer.report.untranslated[0].file.endswith("target.json")
    with pytest.raises(ConfigError, match="UNTRANSLATED"):
        importer.check()

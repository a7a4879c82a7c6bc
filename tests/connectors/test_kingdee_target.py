from dataclasses import replace
from pathlib import Path

import pytest

from syncline.base.errors import (
    HookError,
    RejectedError,
    SynclineError,
    TemplateError,
    ThrottledError,
    TransientError,
)
from syncline.connectors.kingdee.config import KingdeeTargetSpec
from syncline.domain.sending import Document, Verdict
from syncline.testing import Job, run_hook
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.kingdee import CRASH, FakeKingdee, refusal
from tests.support.links import RENDERER, connector_for

HOOKS = Path(__file__).parents[2] / "hooks"


@pytest.fixture
def erp():
    with FakeKingdee(ManualClock(), allow_duplicates=True) as fake:
        yield fake


@pytest.fixture
def bills(erp):
    return erp.form("SAL_OUTSTOCK")


def target_of(erp, **spec):
    plain = {"api": "SAL_OUTSTOCK", "number": "FBillNo", "then": ["submit", "audit"]}
    spec = KingdeeTargetSpec(connection="erp", **{"request": {}} | plain | spec)
    return connector_for(erp).target("outbound", spec, RENDERER)


def bill(number="OUT-1", skus="AB", receipt=None, field="FBillNo"):
    lines = [{"FMaterialID": {"FNumber": sku}, "FTaxPrice": 11} for sku in skus]
    model = {"FID": 0, field: number, "SubHeadEntity": {}, "FEntity": lines}
    return Document("1", model, {}, receipt and str(receipt))


def skus(document):
    return "".join(line["FMaterialID"]["FNumber"] for line in document["FEntity"])


def steps(target, receipt):
    return [(step, outcome.ok) for step, outcome in target.finish(bill(receipt=receipt))]


def un_audit_first(target, receipt):
    replies = {api: lambda p, api=api: target.invoke(api, p) for api in ("Status", "UnAudit")}
    run_hook("UnAuditFirst", folder=HOOKS, job=Job(["1"], receipt=receipt), replies=replies)


@pytest.mark.parametrize("string_booleans", [False, True])
def test_save_keeps_key_order_and_verifies_references(erp, bills, string_booleans):
    erp.switches.string_booleans = string_booleans
    bills.references["FMaterialID"] = {"A", "B"}
    target = target_of(erp)
    outcome = target.create(bill())
    [saved] = bills.documents
    assert (outcome.ok, outcome.receipt, outcome.halt) == (True, str(saved["FID"]), None)
    assert [line["FTaxPrice"] for line in saved["FEntity"]] == [11, 11]
    refused = target.create(bill(skus="X"))
    assert (refused.verdict, refused.error) == (
        Verdict.REFUSED,
        "FMaterialID: 基础资料X不存在 (MsgCode 9)",
    )


def test_options_replace_the_default_in_any_letter_case(erp):
    target_of(erp, options={"isverifybasedatafield": False}).create(bill())
    assert list(erp.calls[-1].json["data"]) == ["isverifybasedatafield", "Model"]


@pytest.mark.parametrize("number", ["O'Neil-1", "x' or '1'='1", "50%_[a]", " 出库-1 ", 7])
def test_any_number_is_found_again_and_finds_nothing_else(erp, bills, number):
    bills.add({"FBillNo": "o'neil-1"})
    target, document = target_of(erp), bill(number, field="FBILLNO")
    assert target.find(target.key(document), document).receipt is None
    outcome = target.create(document)
    assert outcome.halt is None
    assert target.find(target.key(document), document).receipt == outcome.receipt


def test_several_documents_with_the_number_are_no_answer(erp, bills):
    ids = [bills.add({"FBillNo": "OUT-1"}) for _ in range(2)]
    with pytest.raises(RejectedError, match=f"{ids[0]}, {ids[1]}"):
        target_of(erp).find("OUT-1", bill())


def test_a_model_without_its_number_is_never_sent(erp):
    with pytest.raises(TemplateError, match="no value for FBillNo"):
        target_of(erp).create(bill(" "))
    assert erp.calls == []


def test_an_update_replaces_the_lines_whatever_the_options_say(erp, bills):
    target = target_of(erp, options={"IsDeleteEntry": False})
    receipt = target.create(bill()).receipt
    assert target.update(bill(skus="C", receipt=receipt)).receipt == receipt
    assert [skus(document) for document in bills.documents] == ["C"]


@pytest.mark.parametrize(
    "spec", [{}, {"api": "BD_Customer", "number": "FNumber"}], ids=["bill", "customer"]
)
def test_an_audited_document_is_updated_only_after_the_hook(erp, spec):
    target, field = target_of(erp, **spec), spec.get("number", "FBillNo")
    receipt = target.create(bill(field=field)).receipt
    steps(target, receipt)
    edited = bill(skus="C", receipt=receipt, field=field)
    assert "已经审核" in target.update(edited).error
    for _ in range(2):
        un_audit_first(target, receipt)
    assert target.update(edited).ok
    steps(target, receipt)
    [saved] = erp.form(spec.get("api", "SAL_OUTSTOCK")).documents
    assert (skus(saved), saved["FDocumentStatus"]) == ("C", "C")


def test_the_hook_tells_a_refused_un_audit_from_an_outage(erp, bills):
    target, receipt = target_of(erp), str(bills.add({}, "C"))
    for body, words in (refusal(11, "已有下游单据"), "已有下游单据"), (CRASH, "response_error"):
        erp.fail(path=".UnAudit.", body=body)
        with pytest.raises(HookError, match=words):
            un_audit_first(target, receipt)
    erp.fail(path=".UnAudit.", status=502)
    with pytest.raises(TransientError):
        un_audit_first(target, receipt)


def test_a_hooks_lost_save_is_no_outage_since_a_second_would_make_a_twin(erp):
    erp.fail(path=".Save.", drop=True, after=True)
    with pytest.raises(SynclineError, match="may have taken effect") as caught:
        target_of(erp).invoke("Save", {"Model": bill().request})
    assert not isinstance(caught.value, TransientError)


@pytest.mark.parametrize(
    ("then", "status", "taken", "end"),
    [
        (["submit", "audit"], "A", ["submit", "audit"], "C"),
        (["submit", "audit"], "B", ["audit"], "C"),
        (["submit", "audit"], "C", [], "C"),
        (["submit", "audit"], "D", ["submit", "audit"], "C"),
        (["submit"], "A", ["submit"], "B"),
        ([], "A", [], "A"),
    ],
)
def test_steps_resume_from_the_real_status(erp, bills, then, status, taken, end):
    receipt = bills.add({}, status)
    assert steps(target_of(erp, then=then), receipt) == [(step, True) for step in taken]
    assert bills.documents[0]["FDocumentStatus"] == end


def test_steps_stop_at_a_refusal_but_not_at_a_lost_reply(erp, bills):
    target, receipt = target_of(erp), bills.add({})
    erp.fail(path=".Submit.", body=refusal(13, "网控冲突"))
    assert steps(target, receipt) == [("submit", False)]
    erp.fail(path=".Submit.", drop=True, after=True)
    assert steps(target, receipt) == [("submit", True), ("audit", True)]
    bills.delete(receipt)
    assert steps(target, receipt) == [("status", False)]


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        (refusal(11, "校验失败"), Verdict.REFUSED),
        (refusal(13, "网控冲突"), Verdict.REFUSED),
        (refusal(4, "异常"), Verdict.FAULT),
        (refusal(6, "数据库"), Verdict.FAULT),
        (CRASH, Verdict.FAULT),
        ({"Result": {"ResponseStatus": {"IsSuccess": True}, "Id": 0}}, Verdict.FAULT),
        ([], Verdict.FAULT),
    ],
)
def test_a_failed_save_says_whether_it_may_have_saved_and_is_not_repeated(erp, body, verdict):
    erp.fail(path=".Save.", body=body)
    assert target_of(erp).create(bill()).verdict is verdict
    assert erp.operations.count("Save") == 1


def test_a_lost_session_repeats_the_save_and_the_call_limit_throttles(erp, bills):
    target = target_of(erp)
    target.find("OUT-1", bill())
    erp.end_sessions()
    assert target.create(bill()).ok
    assert len(bills.documents) == 1
    erp.fail(path=".Save.", body=refusal(14, "调用超限"))
    with pytest.raises(ThrottledError):
        target.create(bill())


def test_a_site_that_renumbers_halts_unless_the_number_has_a_field_of_its_own(erp):
    erp.switches.renumbers = True
    outcome = target_of(erp).create(bill())
    assert outcome.receipt
    assert "saved OUT-1 as AUTO" in outcome.halt
    target, document = target_of(erp, number="F_SourceNo"), bill(field="F_SourceNo")
    outcome = target.create(document)
    assert (outcome.halt, target.find("OUT-1", document).receipt) == (None, outcome.receipt)


def test_a_hook_can_turn_a_refusal_into_a_success(erp):
    response = refusal(11, "没有变化")
    response["Result"]["ResponseStatus"]["IsSuccess"] = True
    assert target_of(erp).parse_response(response, bill(receipt=9)).receipt == "9"


def test_on_delete_names_an_operation_and_may_be_repeated(erp, bills):
    cancel, delete = (target_of(erp, on_delete={"api": api}) for api in ("Cancel", "delete"))
    document = bill(receipt=bills.add({}))
    assert cancel.delete(document).ok
    assert bills.documents[0]["FCancelStatus"] == "B"
    assert [delete.delete(document).ok for _ in range(2)] == [True, True]
    assert bills.documents == []
    assert "已经审核" in delete.delete(replace(document, receipt=str(bills.add({}, "C")))).error


@pytest.mark.parametrize(
    ("api", "number", "operation", "state"),
    [
        ("SAL_OUTSTOCK", "FBillNo", "Cancel", "cancelled"),
        ("SAL_SaleOrder", "FBillNo", "YLBillClose", "closed"),
        ("BD_Customer", "FNumber", "Forbid", "forbidden"),
    ],
)
def test_a_document_that_on_delete_left_inactive_can_be_restored(
    erp, api, number, operation, state
):
    target = target_of(erp, api=api, number=number, on_delete={"api": operation})
    document = bill(field=number, receipt=target.create(bill(field=number)).receipt)
    for _ in range(2):
        assert target.delete(document).ok
    assert target.find("OUT-1", document).inactive == state
    assert f"is {state}" in target.update(document).error
    assert steps(target, document.receipt) == [("status", False)]
    for _ in range(2):
        assert target.restore(document).ok
    assert target.find("OUT-1", document).inactive is None
    assert target.update(document).ok


def test_a_bill_that_cannot_be_restored_asks_for_a_person(erp, bills):
    own_id = bills.add({"FBillNo": "OUT-1"})
    bills.operate(own_id, "cancel")
    assert "Restore it in Kingdee" in target_of(erp).restore(bill(receipt=own_id)).error
    erp.fail(path=".ExcuteOperation.", body=refusal(3, "操作不存在"))
    outcome = target_of(erp, on_delete={"api": "Cancel"}).restore(bill(receipt=own_id))
    assert outcome.verdict is Verdict.REFUSED
    assert "Restore it in Kingdee" in outcome.error
    assert bills.documents[0]["FCancelStatus"] == "B"


def test_a_restore_that_cannot_be_checked_is_tried_again(erp, bills):
    def go_down_afterwards(request):
        if ".ExecuteBillQuery." in request.path and bills.documents[0]["FCancelStatus"] == "A":
            erp.down(3600)

    own_id = bills.add({"FBillNo": "OUT-1"})
    bills.operate(own_id, "cancel")
    erp.before_request = go_down_afterwards
    with pytest.raises(TransientError):
        target_of(erp, on_delete={"api": "Cancel"}).restore(bill(receipt=own_id))
    erp.before_request = None
    erp.heal()
    assert target_of(erp, on_delete={"api": "Cancel"}).restore(bill(receipt=own_id)).ok


def test_a_live_bill_is_found_before_a_cancelled_one_with_its_number(erp, bills):
    cancelled, live = (bills.add({"FBillNo": "OUT-1"}) for _ in range(2))
    bills.operate(cancelled, "cancel")
    assert target_of(erp).find("OUT-1", bill()).receipt == str(live)


def organisation(number):
    return {"FNumber": number}


@pytest.mark.parametrize(
    ("model", "found"),
    [
        ({"FUseOrgId": organisation("100")}, "master"),
        ({"FCreateOrgId": organisation("100")}, "master"),
        ({"FCreateOrgId": organisation("100"), "fuseorgid": {"FNUMBER": 101}}, "copy"),
        ({"FCreateOrgId": organisation("200")}, "unrelated"),
        ({"FCreateOrgId": organisation("300"), "FUseOrgId": organisation("300")}, None),
    ],
)
def test_base_data_is_found_in_the_organisation_of_the_model(erp, model, found):
    customers = erp.form("BD_Customer")
    ids = {"master": customers.add({"FNumber": "C1", "FCreateOrgId": organisation("100")}, "C")}
    ids["copy"] = customers.allocate(ids["master"], "101")
    ids["unrelated"] = customers.add({"FNumber": "C1", "FCreateOrgId": organisation("200")})
    target = target_of(erp, api="BD_Customer", number="FNumber", request=model)
    document = Document("1", model | {"FNumber": "C1"}, {})
    outcome = target.find(target.key(document), document)
    assert outcome.ok
    assert outcome.receipt == (found and str(ids[found]))


def test_a_model_with_no_organisation_finds_the_master_or_asks_for_one(erp):
    customers = erp.form("BD_Customer")
    master = customers.add({"FNumber": "C1", "FCreateOrgId": organisation("100")}, "C")
    customers.allocate(master, "101")
    target = target_of(erp, api="BD_Customer", number="FNumber")
    document = Document("1", {"FNumber": "C1"}, {})
    assert target.find("C1", document).receipt == str(master)
    customers.add({"FNumber": "C1", "FCreateOrgId": organisation("200")})
    with pytest.raises(RejectedError, match="Add FUseOrgId"):
        target.find("C1", document)


def test_base_data_is_allocated_once_to_each_organisation(erp):
    for number in "100", "101", "102":
        erp.form("ORG_Organizations").add({"FNumber": number})
    customers = erp.form("BD_Customer")
    receipt = customers.add({"FNumber": "C1", "FCreateOrgId": organisation("100")})

    def allocating(*numbers):
        spec = {"then": ["submit", "audit", "allocate"], "allocate_to": numbers}
        return target_of(erp, api="BD_Customer", number="FNumber", **spec)

    erp.fail(path=".Allocate.", drop=True, after=True)
    assert steps(allocating("101"), receipt)[-1] == ("allocate", False)
    assert steps(allocating("101"), receipt) == []
    assert steps(allocating("100", "101", "102"), receipt) == [("allocate", True)]
    assert [row["FUseOrgId"]["FNumber"] for row in customers.documents] == ["100", "101", "102"]
    [(_, outcome)] = allocating("999").finish(bill(receipt=receipt))
    assert "no organisation numbered 999" in outcome.error


def test_a_bill_of_another_organisation_is_not_found(erp, bills):
    bills.add({"FBillNo": "OUT-1", "FStockOrgId": organisation("200")})
    document = Document("1", {"FBillNo": "OUT-1", "FStockOrgId": organisation("100")}, {})
    target = target_of(erp)
    assert target.find("OUT-1", document).receipt is None
    receipt = target.create(document).receipt
    assert target.find("OUT-1", document).receipt == receipt


@pytest.mark.parametrize(
    ("names", "body"),
    [
        (
            "Allocate CancelAllocate CancelAssign FlexSave GroupSave Disassembly GetSysReportData",
            {"formid": "SAL_OUTSTOCK", "data": {"a": 1}},
        ),
        (
            "WorkflowAudit AttachmentUpload QueryGroupInfo GroupDelete",
            {"data": {"FormId": "SAL_OUTSTOCK", "a": 1}},
        ),
        ("SwitchOrg AttachmentDownLoad SendMsg", {"data": {"a": 1}}),
    ],
)
def test_a_service_with_its_own_path_is_called_as_the_sdk_calls_it(erp, names, body):
    target, reply = target_of(erp), {"Result": {"ResponseStatus": {"IsSuccess": True}}}
    erp.fail(path=".DynamicFormService.", body=reply, times=None)
    for name in names.split():
        assert target.invoke(name.lower(), {"a": 1}) == reply
        assert erp.operations[-1] == name
        assert erp.calls[-1].json == body


def test_a_service_of_the_site_takes_its_arguments_in_order(erp):
    erp.fail(path="/K3Cloud/Acme.Stock.Reserve,Acme.Api.common.kdsvc", body={"ok": 1})
    assert target_of(erp).invoke("Acme.Stock.Reserve,Acme.Api", ["SKU1", 2]) == {"ok": 1}
    assert erp.calls[-1].json == {"parameters": ["SKU1", 2]}


def test_invoke_is_an_operation_on_the_form_in_any_letter_case(erp, bills):
    target, own_id = target_of(erp), bills.add({"FBillNo": "OUT-1"})
    assert target.invoke("executebillquery", {"FieldKeys": "FID,FBillNo"}) == [[own_id, "OUT-1"]]
    assert target.invoke("VIEW", {"Number": "OUT-1"})["Result"]["Result"]["ID"] == own_id
    assert target.invoke("unAudit", {"Ids": own_id})["Result"]["ResponseStatus"]["MsgCode"] == 11
    with pytest.raises(RejectedError, match="needs the document's internal id"):
        target.invoke("Status", None)
    only_reads = connector_for(erp).only_reads
    names = ["view", "Status", "GetSysReportData", "Audit", "Allocate"]
    assert list(filter(only_reads, names)) == ["view", "Status", "GetSysReportData"]


def test_the_scope_is_the_site_account_and_form(erp):
    scopes = [target_of(erp, api=api).scope for api in ("SAL_OUTSTOCK", "sal_outstock", "BD_STOCK")]
    assert scopes[0] == scopes[1] != scopes[2]


def test_the_fake_commits_the_good_part_of_a_batch(erp, bills):
    bills.required = {"FDate"}
    reply = target_of(erp).invoke("BatchSave", {"Model": [{}, {"FDate": "2026-01-01"}]})
    status = reply["Result"]["ResponseStatus"]
    assert (status["IsSuccess"], len(bills.documents)) == (False, 1)
    assert [status[key][0]["DIndex"] for key in ("Errors", "SuccessEntitys")] == [0, 1]


def test_the_fake_keeps_lines_and_fields_as_the_options_say(erp, bills):
    own_id = bills.add(bill().request)
    model = bill("OUT-2", "C").request | {"FID": own_id}
    options = {"IsDeleteEntry": "false", "NeedUpDateFields": ["FEntity"]}
    target_of(erp).invoke("Save", options | {"Model": model})
    assert [(doc["FBillNo"], skus(doc)) for doc in bills.documents] == [("OUT-1", "ABC")]

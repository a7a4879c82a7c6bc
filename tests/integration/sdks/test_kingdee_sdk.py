"""The Kingdee fake and connector against the vendor's Python SDK, which has no login call."""

import pytest

from syncline.connectors.kingdee.services import SERVICES
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.kingdee import FakeKingdee, refusal
from tests.connectors.test_kingdee_source import read, source_of
from tests.connectors.test_kingdee_target import bill, target_of
from tests.support.links import connector_for
from tests.support.wire import on_the_wire

FORM = "SAL_OUTSTOCK"
OPTIONS = {"IsVerifyBaseDataField": True}


@pytest.fixture
def erp():
    with FakeKingdee(ManualClock()) as fake:
        yield fake


@pytest.fixture
def twin():
    """A second account, in which the SDK does what the connector does in the first."""
    with FakeKingdee(ManualClock()) as fake:
        yield fake


def writes(fake):
    calls = (call for call in fake.calls if "DynamicFormService" in call.path)
    return [on_the_wire(call) for call in calls if ".ExecuteBillQuery." not in call.path]


def status(reply):
    return reply["Result"]["ResponseStatus"]


@pytest.mark.parametrize("service", SERVICES.values(), ids=lambda service: service.name)
def test_each_service_is_called_as_the_sdk_calls_it(sdk, erp, service):
    erp.fail(path="DynamicFormService", body=refusal(8, "只看请求"), times=None)
    data = {"Ids": "1", "Note": "晨光 '&\""}
    target_of(erp).invoke(service.name.lower(), data)
    arguments = {"beside": [FORM, data], "inside": [{"FormId": FORM} | data], None: [data]}
    sdk(erp, service.name, *arguments[service.form])
    ours, theirs = map(on_the_wire, erp.calls[-2:])
    assert ours == theirs


def test_the_life_of_a_bill(sdk, erp, twin):
    target, model = target_of(erp, on_delete={"api": "Cancel"}), bill().request
    receipt = target.create(bill()).receipt
    assert target.update(bill(skus="C", receipt=receipt)).ok
    assert all(outcome.ok for _, outcome in target.finish(bill(receipt=receipt)))
    target.invoke("UnAudit", {"Ids": receipt})
    assert target.delete(bill(receipt=receipt)).ok

    own_id = sdk(twin, "Save", FORM, OPTIONS | {"Model": model})["Result"]["Id"]
    changed = bill(skus="C").request | {"FID": own_id}
    replies = [sdk(twin, "Save", FORM, OPTIONS | {"IsDeleteEntry": True, "Model": changed})]
    ids = {"Ids": str(own_id)}
    replies += [sdk(twin, step, FORM, ids) for step in ("Submit", "Audit", "UnAudit")]
    replies.append(sdk(twin, "ExcuteOperation", FORM, "Cancel", ids))
    assert all(status(reply)["IsSuccess"] for reply in replies)
    assert writes(erp) == writes(twin)
    assert erp.form(FORM).documents == twin.form(FORM).documents


def test_a_mixed_batch_and_its_steps(sdk, erp, twin):
    for fake in erp, twin:
        fake.form(FORM).add({"FBillNo": "TAKEN"})
    target, bills = target_of(erp, batch={"size": 50}), list(map(bill, ("A", "TAKEN", "B")))
    outcomes = target.write_batch("create", bills, None)
    saved = [bill(receipt=outcome.receipt) for outcome in outcomes if outcome.ok]
    assert all(outcome.ok for *_, outcome in target.finish_batch(saved))

    result = status(sdk(twin, "BatchSave", FORM, OPTIONS | {"Model": [b.request for b in bills]}))
    ids = {entity["DIndex"]: str(entity["Id"]) for entity in result["SuccessEntitys"]}
    assert [outcome.receipt for outcome in outcomes] == [ids[0], None, ids[2]]
    for step in "Submit", "Audit":
        assert status(sdk(twin, step, FORM, {"Ids": f"{ids[0]},{ids[2]}"}))["IsSuccess"]
    assert writes(erp) == writes(twin)
    assert erp.form(FORM).documents == twin.form(FORM).documents


def test_a_query_in_an_organisation(sdk, erp):
    erp.form("ORG_Organizations").add({"FNumber": "101"})
    own_id = erp.form("SAL_SaleOrder").add({"FBillNo": "订单-1"})
    rows = read(source_of(erp, connector_for(erp, organisation="101")))
    _, switch, query, *_ = erp.calls
    assert status(sdk(erp, "SwitchOrg", {"OrgNumber": "101"}))["IsSuccess"]
    assert sdk(erp, "ExecuteBillQuery", query.json["data"]) == [[own_id, "订单-1"]]
    assert rows == [{"FID": own_id, "FBillNo": "订单-1"}]
    assert list(map(on_the_wire, erp.calls[-2:])) == [on_the_wire(switch), on_the_wire(query)]


def test_the_fake_refuses_headers_that_are_signed_with_another_secret(sdk, erp):
    assert status(sdk(erp, "View", FORM, {"Id": 1}, app_secret="another"))["MsgCode"] == 1

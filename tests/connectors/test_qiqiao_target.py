import re
from dataclasses import replace
from decimal import Decimal

import pytest

from syncline.base.errors import RejectedError, TemplateError, ThrottledError
from syncline.connectors.qiqiao.config import QiqiaoTargetSpec
from syncline.connectors.qiqiao.form import facts_of
from syncline.domain.sending import Document, Verdict
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.qiqiao import BUSY, THROTTLED, FakeQiqiao
from tests.support.links import RENDERER, connector_for

FORM = "/open/applications/crm/forms/orders"
ORDER = Document("job-1", {"单号": "SO-1", "金额": Decimal("12.50")}, {})
WITH_LINES = {
    "children": {"明细": {"form": "lines", "key": "订单"}},
    "request": {"明细": {"$each": "{{ record.lines }}", "$item": {"sku": "", "memo": ""}}},
}


@pytest.fixture
def qiqiao():
    with FakeQiqiao(ManualClock(), known_id_on_post="fails") as fake:
        fake.form("orders"), fake.form("lines")
        yield fake


def target_on(qiqiao, strategy="orders", **spec):
    spec = {"connection": "qiqiao", "api": f"POST {FORM}", "request": {}} | spec
    return connector_for(qiqiao).target(strategy, QiqiaoTargetSpec(**spec), RENDERER)


def created(target, document=ORDER):
    return replace(document, receipt=target.create(document).receipt)


@pytest.mark.parametrize("missing", ["stub", "null", "error"])
def test_a_lost_reply_is_settled_by_the_id_that_we_chose(qiqiao, missing):
    qiqiao.switches.missing_record = missing
    target = target_on(qiqiao)
    key = target.key(ORDER)
    before = target.find(key, ORDER)
    assert (before.ok, before.receipt) == (True, None)
    qiqiao.fail("POST", drop=True, after=True)
    assert target.create(ORDER).verdict is Verdict.LOST
    assert target_on(qiqiao).find(key, ORDER).receipt == key
    assert qiqiao.form("orders").variables() == {key: ORDER.request}


def test_a_number_finds_a_record_that_somebody_else_entered(qiqiao):
    target, orders = target_on(qiqiao, number="单号"), qiqiao.form("orders")
    document = replace(ORDER, request={"单号": " SO-1 "})
    orders.add({"单号": "SO-10"})
    assert target.key(document) == "SO-1"
    assert target.find("SO-1", document).receipt is None
    entered = orders.add({"单号": "SO-1"})
    found = target.find("SO-1", document)
    assert found.receipt == entered
    assert not found.own
    second = orders.add({"单号": "SO-1"})
    with pytest.raises(RejectedError, match=f"several records.*{second}"):
        target.find("SO-1", document)
    receipt = target.create(document).receipt
    assert target.find("SO-1", document).receipt == receipt
    assert target.find("SO-1", document).own


def test_a_search_that_ignores_the_number_is_no_answer(qiqiao):
    page = {"list": [{"id": "1", "variables": {"单号": "SO-2"}}]}
    qiqiao.fail("POST", "/query", body={"code": 0, "data": page})
    assert "target.number" in target_on(qiqiao, number="单号").find("SO-1", ORDER).error
    with pytest.raises(TemplateError, match="no value for 编号"):
        target_on(qiqiao, number="编号").key(ORDER)


def test_a_strategy_knows_its_own_ids_alone(qiqiao):
    target, other = target_on(qiqiao), target_on(qiqiao, "returns")
    key = target.key(ORDER)
    assert re.fullmatch("[0-9a-f]{32}", key)
    assert len({key, other.key(ORDER), target.key(replace(ORDER, id="job-2"))}) == 3
    assert (
        target.is_own_record(key),
        other.is_own_record(key),
        target.is_own_record("a" * 32),
    ) == (True, False, False)


@pytest.mark.parametrize("fields", [{"单号": "SO-1"}, {"variables": {"单号": "SO-1"}}])
def test_the_body_holds_variables_and_options_but_no_placeholders(qiqiao, fields):
    request = {"formModelId": "orders", **fields}
    api = "POST /open/applications/crm/forms/{formModelId}"
    target = target_on(qiqiao, api=api, request=request, options={"loginUserId": "u1"})
    receipt = target.create(replace(ORDER, request=request)).receipt
    body = {"variables": {"单号": "SO-1"}, "loginUserId": "u1", "id": receipt}
    assert qiqiao.calls[-1].json == body


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        (BUSY, Verdict.FAULT),
        ({"code": 0, "data": None}, Verdict.FAULT),
        ({"hello": 1}, Verdict.FAULT),
        ({"code": 3, "msg": "必填"}, Verdict.REFUSED),
    ],
)
def test_only_a_business_error_is_a_clean_refusal(qiqiao, body, verdict):
    qiqiao.fail("POST", body=body)
    assert target_on(qiqiao).create(ORDER).verdict is verdict
    assert len(qiqiao.calls_to("POST")) == 1


def test_a_write_outlives_its_token_and_reports_throttling(qiqiao):
    target = target_on(qiqiao)
    qiqiao.fail("POST", body=THROTTLED)
    with pytest.raises(ThrottledError):
        target.create(ORDER)
    qiqiao.end_tokens()
    assert target.create(ORDER).ok
    assert len(qiqiao.form("orders").records) == 1


def test_a_server_that_ignores_our_id_halts_the_strategy(qiqiao):
    qiqiao.fail("POST", body={"code": 0, "data": {"id": "7001"}})
    outcome = target_on(qiqiao).create(ORDER)
    assert outcome.receipt == "7001"
    assert "7001" in outcome.halt


@pytest.mark.parametrize(("rivals", "verdict"), [(2, Verdict.SUCCESS), (99, Verdict.REFUSED)])
def test_a_version_conflict_is_tried_again_a_few_times(qiqiao, rivals, verdict):
    target = target_on(qiqiao)
    order = created(target)

    def rival(request):
        if request.method == "PUT" and len(qiqiao.calls_to("PUT")) <= rivals:
            qiqiao.form("orders").edit(order.receipt, {"备注": "加急"})

    qiqiao.before_request = rival
    assert target.update(replace(order, request={"金额": 13})).verdict is verdict
    assert len(qiqiao.calls_to("PUT")) == min(rivals + 1, 4)


def test_a_write_back_updates_once_and_never_creates(qiqiao):
    qiqiao.switches.numbers_as_text, qiqiao.switches.empties = True, "no_key"
    record_id = qiqiao.form("orders").add({"单号": "SO-1"})
    target = target_on(qiqiao, id="{{ record.id }}")
    document = Document("job-1", {"ERP": 7, "备注": None}, {"id": record_id})
    written = target.create(document)
    read_back = facts_of(target.find(record_id, document).response["data"])
    assert read_back.version.endswith(f"/{written.version}")
    assert target.update(replace(document, request={"ERP": Decimal("7.0"), "备注": ""})).ok
    assert target.create(replace(document, record={"id": "404"})).verdict is Verdict.REFUSED
    assert (len(qiqiao.calls_to("PUT")), qiqiao.calls_to("POST")) == (1, [])
    assert target.scope != target_on(qiqiao, "other", id="{{ record.id }}").scope


def test_sub_form_rows_are_made_to_match(qiqiao):
    target = target_on(qiqiao, **WITH_LINES)
    rows = [{"sku": "A", "memo": "易碎"}, {"sku": "B"}, {"sku": "C"}]
    order = created(target, replace(ORDER, request={"单号": "SO-1", "明细": rows}))
    assert qiqiao.form("orders").variables() == {order.receipt: {"单号": "SO-1"}}
    qiqiao.form("lines").add({"sku": "keyed in", "订单": order.receipt})

    qiqiao.fail("POST", "/lines", nth=2, status=502, after=True)
    assert [outcome.ok for _, outcome in target.finish(order)] == [True, False]
    assert [step for step, _ in target.finish(order)] == ["add 明细 3"]
    assert list(target.finish(order)) == []

    shorter = replace(order, request={"明细": rows[1:]})
    assert all(outcome.ok for _, outcome in target.finish(shorter))
    held = [(row["sku"], row.get("memo")) for row in qiqiao.form("lines").variables().values()]
    assert held == [("keyed in", None), ("B", None), ("C", None)]


def test_rows_that_are_no_list_stop_the_send(qiqiao):
    with pytest.raises(TemplateError, match="明细"):
        target_on(qiqiao, **WITH_LINES).create(replace(ORDER, request={"明细": "A"}))
    assert qiqiao.calls == []


def test_on_delete_can_void_or_delete_and_be_repeated(qiqiao):
    voiding = target_on(qiqiao, on_delete={"api": f"PUT {FORM}", "request": {"状态": "作废"}})
    order = created(voiding)
    assert voiding.delete(order).ok
    assert len(qiqiao.calls_to("GET", order.receipt)) == 1
    assert qiqiao.form("orders").variables()[order.receipt]["状态"] == "作废"
    deleting = target_on(qiqiao, on_delete={"api": f"DELETE {FORM}/{{receipt}}"})
    assert [deleting.delete(order).ok for _ in range(2)] == [True, True]
    assert qiqiao.form("orders").records == {}
    assert voiding.delete(order).ok

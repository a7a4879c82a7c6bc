from dataclasses import replace
from decimal import Decimal

import pytest

from syncline.base.errors import SynclineError, TemplateError
from syncline.connectors.http.config import HttpTargetSpec
from syncline.domain.sending import Document, Verdict
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.shop import FakeShop
from tests.support.links import RENDERER, connector_for

ORDER = Document("job-1", {"no": "SO&1", "paid": Decimal("0.3"), "buyer": 10**18 + 1}, {})
FIND = {
    "api": "GET /orders",
    "request": {"no": "{{ request.no }}"},
    "receipt": "{{ response.data|map(attribute='id')|first|default(none) }}",
}
SPEC = {
    "connection": "shop",
    "api": "POST /orders",
    "request": {},
    "success": "{{ response.code == 0 }}",
    "receipt": "{{ response.data.id }}",
    "find": FIND,
    "update": {"api": "PUT /orders/{receipt}"},
    "on_delete": {"api": "DELETE /orders/{receipt}"},
}


@pytest.fixture
def shop():
    with FakeShop(ManualClock()) as fake:
        yield fake


def target_on(shop, renderer=RENDERER, **spec):
    return connector_for(shop).target("orders", HttpTargetSpec(**SPEC | spec), renderer)


def find(target, document=ORDER):
    return target.find(target.key(document), document)


def test_a_document_is_created_found_updated_and_deleted(shop):
    target = target_on(shop)
    assert (find(target).ok, find(target).receipt) == (True, None)
    receipt = target.create(ORDER).receipt
    assert shop.documents() == [{"id": receipt, **ORDER.request}]
    assert find(target).receipt == receipt
    edited = replace(ORDER, request={"no": "SO&1", "paid": 1}, receipt=receipt)
    assert target.key(edited) == target.key(ORDER)
    assert target.update(edited).receipt == receipt
    assert shop.documents() == [{"id": receipt, **edited.request}]
    assert [target.delete(edited).ok for _ in range(2)] == [True, True]
    assert shop.documents() == []


@pytest.mark.parametrize(
    ("body", "verdict", "words"),
    [
        ({"code": 1, "msg": "库存不足"}, Verdict.REFUSED, "库存不足"),
        ({"status": "ok"}, Verdict.FAULT, "`success`"),
        ({"code": 0}, Verdict.FAULT, "`receipt`"),
        ({"code": 0, "data": {"id": ""}}, Verdict.FAULT, "no receipt"),
    ],
)
def test_replies_to_a_create(shop, body, verdict, words):
    shop.fail(body=body)
    outcome = target_on(shop).create(ORDER)
    assert (outcome.verdict, outcome.response, outcome.status) == (verdict, body, 200)
    assert words in outcome.error


@pytest.mark.parametrize(
    ("success", "reply"),
    [
        (SPEC["success"], {"body": {"code": 0}}),
        (SPEC["success"], {"status": 204, "body": b""}),
        (True, {"body": b"OK"}),
    ],
)
def test_an_update_keeps_its_receipt_and_a_create_needs_one(shop, success, reply):
    shop.fail(times=2, **reply)
    target = target_on(shop, success=success)
    outcome = target.update(replace(ORDER, receipt="7"))
    assert (outcome.ok, outcome.receipt) == (True, "7")
    assert target.create(ORDER).verdict is Verdict.FAULT


def test_a_reply_that_a_hook_changed_is_judged_again(shop):
    assert target_on(shop).parse_response({"code": 0, "data": {"id": 7}}, ORDER).receipt == "7"


@pytest.mark.parametrize(
    "fault",
    [{"status": 404}, {"body": {"code": 5, "data": []}}, {"body": {"code": 0}}, {"body": b""}],
)
def test_a_failed_search_is_no_answer(shop, fault):
    shop.fail(**fault)
    assert not find(target_on(shop)).ok


@pytest.mark.parametrize(("number", "sent"), [("..", "%2E%2E"), ("a/b?c#", "a%2Fb%3Fc%23")])
def test_a_document_asked_for_by_path_is_not_there_on_404(shop, number, sent):
    target = target_on(shop, find={"api": "GET /orders/{no}", "receipt": "{{ response.data.id }}"})
    outcome = find(target, replace(ORDER, request={"no": number}))
    assert (outcome.ok, outcome.receipt, shop.calls[-1].target) == (True, None, f"/orders/{sent}")


def test_an_empty_value_never_addresses_the_whole_collection(shop):
    with pytest.raises(TemplateError, match="receipt"):
        target_on(shop).delete(ORDER)
    with pytest.raises(TemplateError, match="no value"):
        target_on(shop).key(replace(ORDER, request={"no": None}))
    assert shop.calls == []


def test_secrets_reach_the_search_but_not_its_key(shop):
    search = FIND | {"api": "GET /orders?a={{ secret.KEY }}"}
    search["request"] = FIND["request"] | {"b": "{{ secret.KEY }}"}
    target = target_on(shop, RENDERER.bind(secret={"KEY": "opensesame"}), find=search)
    assert "opensesame" not in str(target.key(ORDER))
    find(target)
    assert shop.calls[-1].query == {"a": "opensesame", "no": "SO&1", "b": "opensesame"}


def test_scope_is_the_collection(shop):
    def scope(api):
        request = {"no": "{{ record.no }}", "store": "east"}
        return target_on(shop, api=api, request=request).scope.partition("/")[2]

    assert scope("POST /orders") == scope("PUT /orders/{no}") == "orders"
    assert scope("POST /{store}/orders") == "east/orders"


def test_a_hook_s_call_gives_a_refusal_but_raises_a_doubt(shop):
    target = target_on(shop)
    assert target.invoke("GET /orders/{id}", {"id": 1})["msg"] == "单据不存在"
    shop.fail(drop=True)
    with pytest.raises(SynclineError, match="may have taken effect"):
        target.invoke("POST /orders", {"no": "SO-2"})


def test_each_call_has_its_own_query_and_headers(shop):
    extra = {"query": {"of": "{{ request.no }}"}, "headers": {"X-Key": "k-{{ request.no }}"}}
    calls = {key: SPEC[key] | extra for key in ("find", "update", "on_delete")}
    calls["find"] |= {"request": {}, "query": {"no": "{{ request.no }}"}}
    target = target_on(shop, **extra, **calls)
    sent = replace(ORDER, receipt=target.create(ORDER).receipt)
    assert target.find(target.key(ORDER), ORDER).receipt == sent.receipt
    assert target.update(sent).ok
    assert target.delete(sent).ok
    assert [(*c.query.values(), c.headers["x-key"]) for c in shop.calls] == [("SO&1", "k-SO&1")] * 4
    with pytest.raises(TemplateError, match="X-Key of http holds a line break"):
        target.create(replace(ORDER, request={"no": "1\r\nX-Admin: 1"}))
    assert len(shop.calls) == 4


def test_a_missing_record_is_not_there_for_find_and_done_for_a_delete(shop):
    connector = connector_for(shop, errors={"missing": "{{ response.code == 7 or status == 404 }}"})
    spec = SPEC | {"success": True, "on_delete": {"api": "POST /orders/remove"}}
    target = connector.target("orders", HttpTargetSpec(**spec), RENDERER)
    sent = replace(ORDER, receipt="1")
    shop.fail(body={"code": 7}, times=3)
    found = target.find(target.key(ORDER), ORDER)
    assert found.ok
    assert found.receipt is None
    assert target.update(sent).verdict is Verdict.REFUSED
    assert target.delete(sent).ok
    shop.fail(status=404, times=2)  # as for a mistyped path
    assert not target.find(target.key(ORDER), ORDER).ok
    assert not target.delete(sent).ok

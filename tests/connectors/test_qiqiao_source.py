import logging
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from syncline.base.errors import ConfigError, RejectedError, ThrottledError, TransientError
from syncline.base.redaction import redact
from syncline.connectors.qiqiao.config import QiqiaoSourceSpec
from syncline.domain.reading import PageRef, RowMetadata
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.qiqiao import BUSY, THROTTLED, FakeQiqiao
from tests.support.links import RENDERER, MemoryShared, connector_for

FORM = "/open/applications/{applicationId}/forms/{formModelId}"
IDS = {"applicationId": "crm", "formModelId": "customers"}
LINES = {"明细": {"form": "lines", "key": "所属/客户"}}


@pytest.fixture
def qiqiao():
    with FakeQiqiao(ManualClock()) as fake:
        for number in range(5):
            fake.form("customers").add({"n": number}, at=1_700_000_000 + number)
        yield fake


def source_on(qiqiao, connector=None, **spec):
    spec = {"connection": "qiqiao", "api": f"GET {FORM}", "request": IDS} | spec
    return (connector or connector_for(qiqiao)).source(QiqiaoSourceSpec(**spec), RENDERER)


def read(source, page=None, **params):
    page = page or PageRef(100)
    return source.call(source.request(IDS | params, page), page)


def numbers(source, page=None, **params):
    reply = read(source, page, **params)
    assert reply.error is None
    return [row["variables"]["n"] for row in source.rows(reply.body)]


@pytest.mark.parametrize("api", [f"GET {FORM}", f"POST /plus/cgi-bin{FORM}/query"])
@pytest.mark.parametrize(
    "switches",
    [
        {},
        {"prefix": "/qiqiao/runtime/api/v1/bpms-integration", "bare_login": True},
        {"page_shape": "total", "code_as_text": True, "needs_browser": True},
        {"page_shape": "totalCount", "content_type": "text/plain"},
    ],
)
def test_every_kind_of_install_gives_the_same_page(api, switches):
    with FakeQiqiao(ManualClock(), **switches) as qiqiao:
        ids = [qiqiao.form("customers").add({"名": "茶"}) for _ in range(5)]
        source = source_on(qiqiao, api=api)
        reply = read(source, PageRef(2, index=1), isAsc=True)
    assert [row["id"] for row in source.rows(reply.body)] == ids[2:4]
    assert reply.info.total == 5


def test_the_window_is_sent_and_empty_parameters_are_not(qiqiao):
    window = {"startTime": "1700000001000", "endTime": 1700000003000}
    assert numbers(source_on(qiqiao), **window, isAsc=None, orderField="") == [3, 2, 1]
    assert set(qiqiao.calls[-1].query) == {*window, "page", "pageSize"}
    assert numbers(source_on(qiqiao), startTime="0000") == [4, 3, 2, 1, 0]


@pytest.mark.parametrize(("given", "first"), [(True, 4), ("true", 4), (False, 0), (None, 0)])
def test_reverse_flips_the_order(qiqiao, given, first):
    assert numbers(source_on(qiqiao), PageRef(1, reverse=True), isAsc=given) == [first]


@pytest.mark.parametrize(
    "time", ["{{LAST_SYNC_TIME}}", "{{LAST_SYNC_TIME}}000000", "{{LAST_SYNC_TIME|datetime}}"]
)
def test_a_time_in_another_unit_is_refused_before_any_call(qiqiao, time):
    with pytest.raises(ConfigError, match="milliseconds"):
        source_on(qiqiao, request=IDS | {"startTime": time})
    with pytest.raises(ConfigError, match="milliseconds"):
        read(source_on(qiqiao), endTime=1_700_000_000)
    assert qiqiao.calls == []


def test_filters_need_query_and_a_record_that_fails_them_is_gone(qiqiao):
    filters = [{"fieldName": "n", "logic": "ge", "value": 3}]
    window = [{"fieldName": "lastModifyDate", "logic": "ge", "value": "{{LAST_SYNC_TIME}}000"}]
    with pytest.raises(ConfigError, match="/query"):
        source_on(qiqiao, filters=filters)
    source = source_on(qiqiao, api=f"POST {FORM}/query", filters=filters + window)
    assert numbers(source, filters=filters) == [4, 3]
    listed = [source.exists(record_id, {}, IDS) for record_id in qiqiao.form("customers").records]
    assert listed == [False, False, False, True, True]


def test_threads_and_invocations_share_one_login(qiqiao):
    shared = MemoryShared(qiqiao.clock)
    for logins in (1, 2):
        for _invocation in range(2):
            source = source_on(qiqiao, connector_for(qiqiao, shared))
            with ThreadPoolExecutor(8) as pool:
                assert len(list(pool.map(numbers, [source] * 8))) == 8
        assert qiqiao.logins == logins
        qiqiao.end_tokens()


def test_a_newer_shared_token_is_taken_before_logging_in(qiqiao):
    shared = MemoryShared(qiqiao.clock)
    first, second = (source_on(qiqiao, connector_for(qiqiao, shared)) for _ in range(2))
    numbers(first), numbers(second)
    qiqiao.end_tokens()
    numbers(first), numbers(second)
    assert qiqiao.logins == 2


def test_other_credentials_do_not_get_the_token(qiqiao):
    shared = MemoryShared(qiqiao.clock)
    numbers(source_on(qiqiao, connector_for(qiqiao, shared)))
    with pytest.raises(TransientError, match="refused the login"):
        read(source_on(qiqiao, connector_for(qiqiao, shared, account="other")))


def test_a_token_that_keeps_ending_is_renewed_but_one_that_never_works_is_not(qiqiao):
    qiqiao.switches.token_calls = 1
    source = source_on(qiqiao)
    assert [numbers(source, PageRef(1, index)) for index in range(3)] == [[4], [3], [2]]
    qiqiao.switches.token_calls = 0
    with pytest.raises(TransientError, match="even a new token"):
        read(source)
    assert qiqiao.logins == 4


def test_secrets_and_tokens_show_nowhere(qiqiao, caplog):
    caplog.set_level(logging.DEBUG)
    numbers(source_on(qiqiao))
    wrong = "wrong/密钥+1"
    with pytest.raises(TransientError, match="corp_id") as refused:
        read(source_on(qiqiao, connector_for(qiqiao, secret=wrong)))
    qiqiao.fail(path="qiqiao_token", drop=True, times=None)
    with pytest.raises(TransientError) as dropped:
        read(source_on(qiqiao))
    tracebacks = [traceback.format_exception(raised.value) for raised in (refused, dropped)]
    shown = str([tracebacks, caplog.text, redact(qiqiao.issued)])
    assert not [value for value in (qiqiao.secret, wrong, *qiqiao.issued) if value in shown]


def test_busy_and_throttled_replies_are_outwaited_and_then_reported(qiqiao):
    connector = connector_for(qiqiao)
    source = source_on(qiqiao, connector)
    qiqiao.fail(path="/open/", body=BUSY, times=7)
    failed = read(source)
    assert (failed.body, type(failed.error)) == (BUSY, TransientError)
    assert len(numbers(source)) == 5
    assert not connector.throttled
    qiqiao.fail(body=THROTTLED, times=10)
    with pytest.raises(ThrottledError, match="频率"):
        read(source)
    assert len(numbers(source)) == 5
    assert connector.throttled


def test_paced_calls_never_meet_the_server_s_limit(qiqiao):
    qiqiao.switches.calls_a_second = 5
    connector = connector_for(qiqiao, rate=5)
    source = source_on(qiqiao, connector)
    for _ in range(20):
        read(source)
    assert not connector.throttled


@pytest.mark.parametrize("wrong", [{"applicationId": "hr"}, {"formModelId": "../staff"}])
def test_a_wrong_id_names_the_values_to_check(qiqiao, wrong):
    source = source_on(qiqiao, request=IDS | wrong)
    [(name, value)] = wrong.items()
    assert f"{name} {value}" in str(read(source, **wrong).error)
    with pytest.raises(RejectedError):
        source.exists("1", {}, IDS | wrong)


@pytest.mark.parametrize("data", [None, {"total": 0}, {"list": None, "total": 0}, []])
def test_success_without_a_list_is_not_an_empty_page(qiqiao, data):
    qiqiao.fail(path="/open/", body={"code": 0, "data": data})
    assert "no list" in str(read(source_on(qiqiao)).error)


@pytest.mark.parametrize("missing", ["stub", "null", "error"])
def test_a_deleted_record_is_gone(qiqiao, missing):
    qiqiao.switches.missing_record = missing
    kept, deleted, *_ = qiqiao.form("customers").records
    qiqiao.form("customers").delete(deleted)
    source = source_on(qiqiao)
    assert (source.exists(kept, {}, IDS), source.exists(deleted, {}, IDS)) == (True, False)


@pytest.mark.parametrize(
    "body",
    [
        BUSY,
        {"code": -401},
        {"code": 7, "msg": "没有权限"},
        {"code": 7, "msg": "数据不存在"},
        {"code": 0, "data": {}},
        b"<html>",
    ],
)
def test_no_other_answer_means_gone(qiqiao, body):
    record_id, *_ = qiqiao.form("customers").records
    qiqiao.fail("GET", record_id, body=body, times=None)
    with pytest.raises((RejectedError, TransientError)):
        source_on(qiqiao).exists(record_id, {}, IDS)


@pytest.mark.parametrize("bare", [False, True])
def test_children_come_in_a_stable_order_or_fail_the_page(qiqiao, bare):
    qiqiao.switches.bare_children, qiqiao.switches.shuffle_ties = bare, True
    *_, parent = qiqiao.form("customers").records
    lines = [qiqiao.form("lines").add({"所属/客户": parent}) for _ in range(6)]
    source = source_on(qiqiao, children=LINES)
    rows = source.rows(read(source).body)
    children = [[line["id"] for line in row["variables"]["明细"]] for row in rows]
    assert children == [lines, [], [], [], []]
    qiqiao.fail(path=f"{parent}/", body={"code": 0, "data": None})
    assert "no list" in str(read(source).error)


def test_facts_sort_versions_and_never_raise(qiqiao):
    facts = source_on(qiqiao).metadata
    row = {"lastModifyDate": 1700000005000, "createDate": "1700000000000", "version": 9}
    stamps = [("lastModifyDate", 1700000005), ("createDate", 1700000000)]
    assert (list(facts(row).stamps.items()), facts(row).created) == (stamps, 1700000000)
    assert facts(row).version < facts(row | {"version": 10}).version
    assert facts(None) == facts({"createDate": []}) == RowMetadata()


def test_a_hook_s_call_gets_the_whole_reply(qiqiao):
    connector = connector_for(qiqiao)
    source = source_on(qiqiao, connector)
    assert source.invoke(f"POST {FORM}/query", [])["data"]["totalCount"] == 5
    assert source.invoke(f"GET {FORM}", {"formModelId": "none"})["msg"] == "表单不存在"
    assert source.invoke(f"POST {FORM}", {"variables": {"n": 5}})["data"]["version"] == 1
    assert connector.only_reads(f"POST {FORM}/query")
    assert not connector.only_reads(f"POST {FORM}")

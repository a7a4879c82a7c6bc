"""What the stages rely on, asked of every connector against its fake."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from decimal import Decimal

import pytest

from syncline.base import exactjson
from syncline.base.errors import (
    DeadlineExceededError,
    RejectedError,
    ThrottledError,
    TransientError,
)
from syncline.config.strategies import SourceSpec, TargetSpec
from syncline.domain.reading import PageRef, RowMetadata
from syncline.domain.sending import Document, Verdict
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.kingdee import FakeKingdee
from syncline_tools.fakes.qiqiao import FakeQiqiao
from syncline_tools.fakes.shop import FakeShop
from syncline_tools.fakes.wangdiantong import FakeWangdiantong
from tests.support.links import RENDERER, connector_for

EXACT = {"FBig": 9007199254740993, "FSum": Decimal("12345678901234567.89"), "FName": "晨光 '&\"😀"}
ORDER = Document("job-1", {"FBillNo": "SO'1", **EXACT}, {})
WRONG = "a-wrong-credential"


@dataclass(frozen=True)
class System:
    start: Callable
    add: Callable  # gives the new record's id
    delete: Callable
    source: dict
    wrong_login: dict
    fields: Callable = lambda row: row
    target: dict = field(default_factory=dict)
    stored: Callable = None  # the fields of each document that the target holds
    is_write: Callable = None


def start_qiqiao(clock):
    fake = FakeQiqiao(clock)
    fake.form("orders")
    return fake


SYSTEMS = {
    "qiqiao": System(
        start_qiqiao,
        add=lambda fake, fields: fake.form("orders").add(fields),
        delete=lambda fake, row: fake.form("orders").delete(str(row["id"])),
        source={"api": "GET /open/applications/crm/forms/orders"},
        wrong_login={"secret": WRONG},
        fields=lambda row: row["variables"],
        target={"api": "POST /open/applications/crm/forms/orders"},
        stored=lambda fake: list(fake.form("orders").variables().values()),
        is_write=lambda request: request.method == "POST",
    ),
    "http": System(
        FakeShop,
        add=lambda fake, fields: fake.add("orders", fields),
        delete=lambda fake, row: fake.delete("orders", row["id"]),
        source={
            "api": "GET /orders",
            "records": "data",
            "paging": {"page": "pageNo", "size": "pageSize", "total": "total"},
        },
        wrong_login={"headers": {"Authorization": f"Bearer {WRONG}"}},
        target={
            "api": "POST /orders",
            "success": "{{ response.code == 0 }}",
            "receipt": "{{ response.data.id }}",
            "find": {
                "api": "GET /orders",
                "request": {"FBillNo": "{{ request.FBillNo }}"},
                "receipt": "{{ response.data|map(attribute='id')|first|default(none) }}",
            },
            "update": {"api": "PUT /orders/{receipt}"},
        },
        stored=lambda fake: fake.documents(),
        is_write=lambda request: request.method == "POST",
    ),
    "kingdee": System(
        lambda clock: FakeKingdee(clock, allow_duplicates=True),
        add=lambda fake, fields: fake.form("SAL_OUTSTOCK").add(fields),
        delete=lambda fake, row: fake.form("SAL_OUTSTOCK").delete(row["FID"]),
        source={"api": "SAL_OUTSTOCK", "fields": list(EXACT)},
        wrong_login={"app_secret": WRONG},
        target={"api": "SAL_OUTSTOCK", "number": "FBillNo"},
        stored=lambda fake: fake.form("SAL_OUTSTOCK").documents,
        is_write=lambda request: ".Save." in request.path,
    ),
    "wangdiantong": System(
        FakeWangdiantong,
        add=lambda fake, fields: fake.ship(**fields)["stockout_id"],
        delete=lambda fake, row: fake.delete(row),
        source={
            "api": "stockout_order_query_trade",
            "request": {"start_time": "2026-03-01 00:00:00", "end_time": "2026-03-03 00:00:00"},
        },
        wrong_login={"app_secret": WRONG},
    ),
}


def among(*names):
    return pytest.mark.parametrize("system", [SYSTEMS[name] for name in names], ids=names)


sources = among(*SYSTEMS)
targets = among(*(name for name, system in SYSTEMS.items() if system.target))


@pytest.fixture
def fake(system):
    with system.start(ManualClock()) as server:
        yield server


def source_of(system, connector):
    return connector.source(SourceSpec(connection="c", **system.source), RENDERER)


def target_of(system, connector):
    return connector.target("s", TargetSpec(connection="c", request={}, **system.target), RENDERER)


def read(system, connector):
    source, rows, page = source_of(system, connector), [], PageRef(2)
    while True:
        request = source.request(system.source.get("request", {}), page)
        reply = source.call(exactjson.copy(request), page)
        if reply.error:
            raise reply.error
        rows += (found := source.rows(exactjson.copy(reply.body)))
        if not (reply.info.next_cursor if source.by_cursor else found):
            return rows
        page = replace(page, index=page.index + 1, cursor=reply.info.next_cursor)


def find(target):
    return target.find(exactjson.copy(target.key(ORDER)), ORDER)


@sources
def test_making_a_source_calls_nothing_and_its_identity_is_plain(system, fake):
    connector = connector_for(fake)
    identity = source_of(system, connector).identity
    assert identity == exactjson.copy(identity)
    assert identity["host"] == f"127.0.0.1:{fake.port}"
    assert (fake.calls, connector.line.throttled) == ([], False)
    connector.line.close()


@sources
def test_paging_gives_every_row_once_and_exactly_also_from_several_threads(system, fake):
    ids = [str(system.add(fake, EXACT)) for _ in range(5)]
    connector = connector_for(fake, rate=None)
    path = source_of(system, connector).system_id or "id"
    with ThreadPoolExecutor(3) as pool:
        for rows in pool.map(lambda _: read(system, connector), range(3)):
            assert sorted(str(exactjson.get_path(row, path)) for row in rows) == sorted(ids)
            assert all(EXACT.items() <= system.fields(row).items() for row in rows)


@sources
@pytest.mark.parametrize("fault", [{"status": 500}, {"drop": True}, {"status": 429}])
def test_a_read_outlasts_a_passing_fault(system, fake, fault):
    system.add(fake, EXACT)
    connector = connector_for(fake)
    fake.fail(times=2, **fault)
    assert len(read(system, connector)) == 1
    assert connector.line.throttled == (fault == {"status": 429})


@sources
@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ({"status": 503}, TransientError),
        ({"status": 429}, ThrottledError),
        ({"status": 404}, (RejectedError, TransientError)),
        ({"body": b"<html>Please sign in</html>"}, (RejectedError, TransientError)),
        ({"body": {}}, (RejectedError, TransientError)),
    ],
)
def test_a_lasting_fault_is_never_an_empty_list(system, fake, fault, error):
    connector = connector_for(fake)
    assert read(system, connector) == []
    fake.fail(times=None, **fault)
    with pytest.raises(error):
        read(system, connector)


@sources
def test_a_wrong_login_is_an_error_that_shows_no_credential(system, fake, caplog):
    with caplog.at_level(logging.INFO), pytest.raises((RejectedError, TransientError)) as caught:
        read(system, connector_for(fake, **system.wrong_login))
    assert WRONG not in str(caught.value) + caplog.text


@sources
def test_calls_keep_to_the_rate_and_to_the_deadline(system, fake):
    for _ in range(5):
        system.add(fake, EXACT)
    read(system, connector_for(fake, rate=2))
    assert fake.calls[-1].at - fake.calls[0].at >= (len(fake.calls) - 1) / 2
    with pytest.raises(DeadlineExceededError):
        read(system, connector_for(fake, rate=0.1, seconds=15))


@sources
@pytest.mark.parametrize("row", [None, [], "x", {}, {"modified": [], "FModifyDate": 1}])
def test_facts_never_raise(system, fake, row):
    assert source_of(system, connector_for(fake)).facts(row) == RowMetadata()


@among("qiqiao", "kingdee", "wangdiantong")
def test_a_record_is_gone_only_on_a_clear_answer(system, fake):
    record_id, connector = str(system.add(fake, EXACT)), connector_for(fake)
    [row], source = read(system, connector), source_of(system, connector)
    assert source.checks_by_id
    assert source.exists(record_id, row, {})
    for fault in {"status": 500}, {"body": {}}, {"body": b"maintenance"}:
        fake.fail(times=None, **fault)
        with pytest.raises((RejectedError, TransientError)):
            source.exists(record_id, row, {})
        fake.heal()
    system.delete(fake, row)
    assert not source.exists(record_id, row, {})


@targets
def test_a_document_is_created_exactly_found_and_updated_in_place(system, fake):
    target = target_of(system, connector_for(fake))
    assert (target.can_find, target.can_update, fake.calls) == (True, True, [])
    assert (find(target).ok, find(target).receipt) == (True, None)
    created = target.create(ORDER)
    assert created.receipt == find(target).receipt == target.judge(created.response, ORDER).receipt
    edited = replace(ORDER, request=ORDER.request | {"FName": "新"}, receipt=created.receipt)
    assert target.update(edited).receipt == created.receipt
    [stored] = system.stored(fake)
    assert edited.request.items() <= stored.items()


@targets
@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        ({"drop": True}, Verdict.LOST),
        ({"status": 502}, Verdict.LOST),
        ({"status": 500}, Verdict.FAULT),
        ({"body": b"oops"}, Verdict.FAULT),
    ],
)
def test_a_write_in_doubt_is_not_repeated_and_find_settles_it(system, fake, fault, verdict):
    target = target_of(system, connector_for(fake))
    fake.fail(when=system.is_write, after=True, **fault)
    assert target.create(ORDER).verdict is verdict
    assert len(system.stored(fake)) == 1
    assert find(target).receipt


@targets
def test_a_write_raises_only_where_nothing_changed(system, fake):
    with fake.unreachable(), pytest.raises(TransientError):
        target_of(system, connector_for(fake)).create(ORDER)
    with pytest.raises(TransientError):
        target_of(system, connector_for(fake, **system.wrong_login)).create(ORDER)
    fake.fail(when=system.is_write, status=429)
    with pytest.raises(ThrottledError):
        target_of(system, connector_for(fake)).create(ORDER)
    assert system.stored(fake) == []


@targets
@pytest.mark.parametrize("fault", [{"status": 404}, {"body": {}}, {"body": b"maintenance"}])
def test_a_failed_find_is_no_answer(system, fake, fault):
    target = target_of(system, connector_for(fake))
    target.create(ORDER)
    fake.fail(times=None, **fault)
    try:
        answered = find(target).ok
    except TransientError:
        answered = False
    assert not answered

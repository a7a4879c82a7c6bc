import random
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from syncline.base.errors import ConfigError, RejectedError, ThrottledError, TransientError
from syncline.base.redaction import redact
from syncline.connectors.kingdee.config import KingdeeSourceSpec
from syncline.domain.reading import PageRef, RowMetadata
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.kingdee import CRASH, FakeKingdee, refusal
from tests.support.links import RENDERER, MemoryShared, connector_for

QUERY = ".ExecuteBillQuery."
LINES = {"FEntity": ["FMaterialId.FNumber", "FQty"]}


@pytest.fixture
def erp():
    with FakeKingdee(ManualClock()) as fake:
        yield fake


@pytest.fixture
def orders(erp):
    return erp.form("SAL_SaleOrder")


def source_of(erp, connector=None, **spec):
    spec = {"api": "SAL_SaleOrder", "fields": ["FID", "FBillNo"]} | spec
    return (connector or connector_for(erp)).source(KingdeeSourceSpec(**spec), RENDERER)


def lines(count, quantity=1):
    return [{"FMaterialId": {"FNumber": f"M{n}"}, "FQty": quantity} for n in range(count)]


def ask(source, params=None, cursor=None):
    page = PageRef(source.page_size, cursor=cursor)
    return source.call(source.request(params or {}, page), page)


def read(source, params=None):
    rows, cursor = [], None
    while True:
        reply = ask(source, params, cursor)
        if reply.error:
            raise reply.error
        rows += source.rows(reply.body)
        if (cursor := reply.info.next_cursor) is None:
            return rows


def test_a_document_is_one_record_keyed_as_the_user_wrote_it(erp, orders):
    model = {"FBillNo": "SO-1", "FCustId": {"FNumber": "C1"}, "FEntity": lines(2, Decimal("0.10"))}
    own_id = orders.add(model | {"FPlan": [{"FRate": 30}, {"FRate": 30}, {"FRate": 40}]})
    source = source_of(
        erp, fields=["fid", "FCUSTID.fnumber"], number="FBillNo", lines=LINES | {"FPlan": ["FRate"]}
    )
    assert read(source) == [
        {
            "fid": own_id,
            "FID": own_id,
            "FCUSTID.fnumber": "C1",
            "FBillNo": "SO-1",
            "FEntity": [{"FMaterialId.FNumber": m, "FQty": Decimal("0.10")} for m in ("M0", "M1")],
            "FPlan": [{"FRate": 30}, {"FRate": 30}, {"FRate": 40}],
        }
    ]


@pytest.mark.parametrize("outer_join", [True, False])
@pytest.mark.parametrize("cap", [1, 2, 3, 7, 2000])
def test_no_page_edge_or_quiet_cap_cuts_a_document(erp, orders, cap, outer_join):
    erp.switches.row_cap, erp.switches.outer_join = cap, outer_join
    counts = [0, 3, 1, 16, 0, 0, 7, 2, 0]
    for count in counts:
        orders.add({"FBillNo": "SO", "FEntity": lines(count)})
    rows = read(source_of(erp, lines=LINES, page_size=4))
    materials = [[line["FMaterialId.FNumber"] for line in row["FEntity"]] for row in rows]
    assert materials == [[f"M{n}" for n in range(count)] for count in counts]


@pytest.mark.parametrize("seed", range(6))
def test_under_change_each_document_is_a_version_that_really_existed(erp, orders, seed):
    chance, versions = random.Random(seed), {}
    erp.switches.outer_join = seed % 2

    def write(own_id):
        erp.clock.advance(1)
        version, count = len(versions) + 1, chance.randrange(7)
        versions[version] = count
        status = chance.choice("CCCA") if own_id in changing else "C"
        orders.edit(own_id, {"FV": version, "FEntity": lines(count, version), "FOk": status})

    ids = [orders.add({"FBillNo": "SO", "FEntity": lines(1)}) for _ in range(30)]
    changing = ids[::2]
    for own_id in ids:
        write(own_id)

    def edit_one(request):
        erp.switches.row_cap = chance.choice([4, 5, 9])
        write(chance.choice(changing))

    erp.before_request = edit_one
    rows = read(source_of(erp, fields=["FV"], lines=LINES), {"FilterString": "FOk = 'C'"})
    assert set(ids[1::2]) <= {row["FID"] for row in rows}
    for row in rows:
        assert [line["FQty"] for line in row["FEntity"]] == [row["FV"]] * versions[row["FV"]]


def test_a_document_deleted_between_queries_is_not_stored_without_lines(erp, orders):
    own_id = orders.add({"FBillNo": "SO", "FEntity": lines(2)})
    erp.before_request = lambda r: b"FEntryID" in r.content and orders.by_id.pop(own_id, None)
    assert read(source_of(erp, lines=LINES)) == []


def test_an_or_in_the_users_filter_does_not_escape_the_paging(erp, orders):
    for number in "A", "B", "C", "A":
        orders.add({"FBillNo": number})
    rows = read(source_of(erp, page_size=1), {"filterstring": "FBillNo = 'A' or FBillNo = 'C'"})
    assert [row["FBillNo"] for row in rows] == ["A", "C", "A"]


def test_a_window_selects_by_time_and_an_idle_one_costs_one_query(erp, orders):
    orders.add({"FBillNo": "SO", "FEntity": lines(1)})
    source = source_of(erp, lines=LINES)
    assert read(source, {"FilterString": "FModifyDate >= '2026-03-02 10:00:01'"}) == []
    assert erp.operations == ["LoginByAppSecret", "ExecuteBillQuery"]
    assert len(read(source, {"FilterString": "FModifyDate >= '2026-03-02 10:00:00'"})) == 1


@pytest.mark.parametrize(
    ("form", "named", "internal"),
    [
        ("SAL_SaleOrder", "FBillNo", "FID"),
        ("SAL_SaleOrder", None, "FID"),
        ("BD_Customer", "FNumber", "FCUSTID"),
        ("BD_Customer", "FCustId", "FCustId"),
        ("BD_Supplier", None, "FSupplierId"),
    ],
)
def test_a_record_is_kept_under_its_internal_id(erp, form, named, internal):
    own_id = erp.form(form).add({"FBillNo": "1", "FNumber": "1"})
    source = source_of(erp, api=form, fields=[], id=named)
    assert source.system_id == internal
    assert read(source)[0][internal] == own_id


def test_mistakes_in_a_strategy_are_named(erp, orders):
    orders.add({"FBillNo": "SO", "FEntity": lines(2)})
    reply = ask(source_of(erp, fields=["FNope"]))
    assert "fnope的字段不存在" in str(reply.error)
    assert reply.body["Result"]["ResponseStatus"]["MsgCode"] == 9
    with pytest.raises(RejectedError, match="from `fields` to `lines`"):
        read(source_of(erp, fields=["FMaterialId.FNumber"]))
    with pytest.raises(ConfigError, match="must be text"):
        read(source_of(erp), {"FilterString": [{"FieldName": "FID"}]})


def test_a_server_that_repeats_a_page_ends_in_an_error(erp):
    erp.fail(path=QUERY, body=[[1, "SO"]], times=None)
    with pytest.raises(RejectedError, match="did not go on"):
        read(source_of(erp))


WINDOW = (
    "FModifyDate >= '{{ LAST_SYNC_TIME|datetime }}' "
    "and FModifyDate <= '{{ CURRENT_TIME|datetime }}'"
)


def last_minute(erp, condition="", **spec):
    """A source, and a function that reads the documents that changed in the last minute."""
    request = {"FilterString": WINDOW + condition}
    source = source_of(erp, request=request, **spec)

    def pull():
        now = int(erp.clock.now())
        return read(source, RENDERER.render(request, LAST_SYNC_TIME=now - 60, CURRENT_TIME=now))

    return pull


@pytest.mark.parametrize(
    ("name", "before", "operation", "field", "after"),
    [
        ("SAL_SaleOrder", "A", "submit", "FDocumentStatus", "B"),
        ("SAL_SaleOrder", "B", "audit", "FDocumentStatus", "C"),
        ("SAL_SaleOrder", "C", "unaudit", "FDocumentStatus", "D"),
        ("SAL_SaleOrder", "A", "cancel", "FCancelStatus", "B"),
        ("SAL_SaleOrder", "C", "ylbillclose", "FCloseStatus", "B"),
        ("BD_Customer", "B", "audit", "FDocumentStatus", "C"),
        ("BD_Supplier", "B", "audit", "FDocumentStatus", "C"),
        ("BD_Stock", "B", "audit", "FDocumentStatus", "C"),  # its date has an unexpected name
        ("BD_MATERIAL", "C", "forbid", "FForbidStatus", "B"),
    ],
)
def test_a_window_shows_operations_that_leave_the_modify_date_alone(
    erp, name, before, operation, field, after
):
    form = erp.form(name)
    own_id = form.add({"FNumber": "1"}, before)
    form.add({"FNumber": "untouched"}, "C")
    erp.clock.advance(3600)
    form.operate(own_id, operation)
    rows = last_minute(erp, api=name, fields=[field])()
    assert rows == [{field: after, form.id_field: own_id}]


def test_a_filter_for_audited_bills_shows_a_late_audit_and_stays_one_query_when_idle(erp, orders):
    own_id = orders.add({"FBillNo": "FModifyDate", "FEntity": lines(1)}, "B")
    erp.clock.advance(3600)
    pull = last_minute(erp, " and FDocumentStatus = 'C' and FBillNo = 'FModifyDate'", lines=LINES)
    assert pull() == []
    assert erp.operations.count("ExecuteBillQuery") == 1
    orders.operate(own_id, "audit")
    assert [row["FID"] for row in pull()] == [own_id]


def test_a_window_is_not_widened_to_before_the_start_or_for_unused_fields(erp, orders):
    orders.add({"FBillNo": "submitted before the start"}, "B")
    closed = orders.add({"FBillNo": "closed today"}, "C")
    erp.clock.advance(2 * 86400)
    orders.operate(closed, "ylbillclose")
    assert last_minute(erp, fields=["FDocumentStatus"], start="2026-03-03")() == []
    floor = " and FModifyDate >= '2026-03-03'"
    assert last_minute(erp, floor, fields=["FDocumentStatus"])() == []


@pytest.mark.parametrize("entity", ["FSubEntity", "FSerials"])
def test_sub_entries_are_read_by_their_detail_id(erp, orders, entity):
    serials = [{"FSerial": "S1"}, {"FSerial": "S2"}]
    orders.add({"FEntity": [{"FQty": 1}, {"FQty": 2, entity: serials}]})
    [row] = read(source_of(erp, lines={"FEntity": ["FQty"], entity: ["FQty", "FSerial"]}))
    assert row["FEntity"] == [{"FQty": 1}, {"FQty": 2}]
    assert row[entity] == [{"FQty": 2} | serial for serial in serials]


def test_facts_come_from_the_dates_among_the_fields(erp):
    facts = source_of(erp).metadata
    older = facts({"FModifyDate": "2026-03-02T10:00:00", "fcreatedate": "2026-03-02T09:00:00"})
    assert older.stamps == {"FModifyDate": 1_772_416_800, "FCreateDate": 1_772_413_200}
    assert older.created == 1_772_413_200
    assert older.version < facts({"FModifyDate": "2026-03-02T10:00:00.5"}).version
    assert facts({"FModifyDate": "0001-01-01T00:00:00", "FCreateDate": None}) == RowMetadata()


def test_an_id_is_data_in_a_filter(erp, orders):
    orders.add({"FBillNo": "SO"})
    assert not source_of(erp).exists("1' or '1'='1", {}, {})


def test_a_lost_session_is_renewed_once_and_shared(erp):
    shared = MemoryShared(erp.clock)
    read(source_of(erp, connector_for(erp, shared)))
    erp.end_sessions()
    for _ in range(2):
        assert read(source_of(erp, connector_for(erp, shared))) == []
    assert erp.operations.count("LoginByAppSecret") == 2
    assert redact(erp.issued) == ["***", "***"]


def test_a_session_that_is_lost_at_once_is_a_refused_login(erp):
    erp.fail(path=QUERY, body=refusal(1, "会话信息已丢失", of_query=True), times=None)
    with pytest.raises(TransientError, match="refused the login"):
        read(source_of(erp))
    assert erp.operations.count("LoginByAppSecret") == 2


def test_a_wrong_secret_is_reported_and_not_shown(erp):
    with pytest.raises(TransientError, match=r"应用密钥\*\*\*错误"):
        read(source_of(erp, connector_for(erp, app_secret="wrong-kingdee-secret")))


def test_parallel_calls_use_sessions_of_their_own(erp):
    source = source_of(erp)
    held = erp.fail(path=QUERY, hold=True)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(read, source)
        assert held.arrived.wait(10)
        read(source)
        held.release()
    assert len({call.headers["kdservice-sessionid"] for call in erp.calls_to(path=QUERY)}) == 2


def test_the_call_limit_and_a_crash_are_outwaited_then_reported(erp):
    connector, limit = connector_for(erp), refusal(14, "调用超限", of_query=True)
    source = source_of(erp, connector)
    erp.fail(path=QUERY, body=limit)
    erp.fail(path=QUERY, body=CRASH)
    assert read(source) == []
    assert connector.throttled
    erp.fail(path=QUERY, body=CRASH, times=None)
    assert "response_error" in str(ask(source).error)
    erp.heal()
    erp.fail(path=QUERY, body=limit, times=None)
    with pytest.raises(ThrottledError):
        read(source)

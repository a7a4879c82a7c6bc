"""Kingdee's two logins, and the organisation that a session works in."""

from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor

import pytest

from syncline.base.errors import AccessError
from syncline.connectors.kingdee.auth import service_path
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.kingdee import CRASH, FakeKingdee
from syncline_tools.fakes.server import Request
from tests.connectors.test_kingdee_source import QUERY, read, source_of
from tests.support import strategies
from tests.support.links import MemoryShared, connector_for


@pytest.fixture
def erp():
    with FakeKingdee(ManualClock(1_700_000_000)) as fake:
        for number in "101", "102":
            fake.form("ORG_Organizations").add({"FNumber": number})
        yield fake


def query(erp, shared=None, **settings):
    return read(source_of(erp, connector_for(erp, shared, **settings)))


def organisations_of_queries(erp):
    calls = erp.calls_to(path=QUERY)
    return [erp.organisations.get(call.headers["kdservice-sessionid"]) for call in calls]


def test_the_signed_login_matches_the_known_vector_and_sends_no_secret(erp):
    erp.app_id, erp.app_secret = "100001_demo", "demo-secret"
    erp.switches.signed_logins_only = True
    assert query(erp, login="sign") == []
    sign = "edf2a651e0a37cbb476ef0d9b8dfc82ddee89a1de112405002077b3de634a6a0"
    assert erp.operations[0] == "LoginBySign"
    assert erp.calls[0].json == {
        "parameters": ["acct0001", "api_user", "100001_demo", 1_700_000_000, sign, 2052]
    }


def test_the_fake_takes_the_known_vector_of_the_sdks_signed_headers(erp):
    erp.app_id, erp.app_secret = "100001_" + "A" * 32, "demo-secret"
    headers = {
        "x-kd-appkey": erp.app_id,
        "x-kd-appdata": b64encode(b"acct0001,api_user,2052,0").decode(),
        "x-kd-signature": "Y2FkY2ExMDcwZTA4ODQ3OWFmNTQ2YWNkNWM0NzNjNjRmYTUxZDc4ODQ1YTcwZWQ1"
        "Mzk4OGM3NGRiMGUzY2I4NA==",
    }
    path = erp.prefix + service_path("DynamicFormService", "ExecuteBillQuery")
    body = b'{"data": {"FormId": "SAL_OUTSTOCK", "FieldKeys": "FID"}}'
    assert erp.answer(Request("POST", path, headers, body)).json == []


@pytest.mark.parametrize(
    ("switch", "wrong", "right"),
    [
        ({"sign_algorithm": "sha1"}, "sign", "sign_sha1"),
        ({}, "sign_sha1", "sign"),
        ({"signed_logins_only": True}, "app_secret", "sign"),
    ],
)
def test_a_refused_login_names_the_kind_that_works(erp, switch, wrong, right):
    vars(erp.switches).update(switch)
    with pytest.raises(AccessError, match=f"refused the login.*`app_secret`.*`login: {right}`"):
        query(erp, login=wrong)
    assert query(erp, login=right) == []


def test_a_refused_signature_is_not_shown(erp):
    with pytest.raises(AccessError, match=r"签名\*\*\*验证失败"):
        query(erp, login="sign", app_secret="wrong-kingdee-secret")


def test_a_repeated_login_is_signed_afresh(erp):
    erp.fail(status=502)
    erp.before_request = lambda _: len(erp.calls) == 1 and erp.clock.advance(400)
    assert query(erp, login="sign") == []


def test_parallel_and_renewed_sessions_are_all_in_the_organisation(erp):
    source = source_of(erp, connector_for(erp, organisation=101))
    held = erp.fail(path=QUERY, hold=True)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(read, source)
        assert held.arrived.wait(10)
        read(source)
        held.release()
    erp.end_sessions()
    read(source)
    assert len(erp.issued) == 3
    assert set(organisations_of_queries(erp)) == {"101"}


def test_connections_to_different_organisations_share_no_session(erp):
    shared, numbers = MemoryShared(erp.clock), ["101", "102", None] * 2
    for number in numbers:
        query(erp, shared, organisation=number)
    assert organisations_of_queries(erp) == numbers
    assert len(erp.issued) == 3


@pytest.mark.parametrize("fault", [{"body": CRASH}, {"body": {}}, {"status": 404}])
def test_a_session_that_may_be_in_another_organisation_is_not_used(erp, fault):
    erp.fail(path="SwitchOrg", times=None, **fault)
    with pytest.raises(AccessError, match="`organisation`"):
        query(erp, organisation="101")
    assert erp.calls_to(path=QUERY) == []


@pytest.mark.parametrize(
    ("wrong", "key"),
    [({"app_secret": "wrong-secret"}, "`app_secret`"), ({"organisation": "9"}, "`organisation`")],
)
def test_a_refused_login_uses_no_attempt(world, wrong, key):
    target = {"connection": "erp", "api": "SAL_OUTSTOCK", "number": "FBillNo"}
    target |= {"request": {"FBillNo": "{{ record.variables.no }}"}}
    world.strategy("orders", strategies.orders() | {"target": target})
    world.qiqiao.form("orders").add({"no": "SO-1"})
    world.erp.form("ORG_Organizations").add({"FNumber": "101"})
    right = {"login": "sign", "organisation": "101", "app_secret": world.erp.app_secret}
    world.connect("erp", **right | wrong)
    assert key in world.run("orders").message
    assert [job.attempts for job in world.jobs("orders").values()] == [0]
    world.connect("erp", **right)
    world.clock.advance(3600)
    world.stage("deliver", "orders")
    assert [bill["FBillNo"] for bill in world.erp.form("SAL_OUTSTOCK").documents] == ["SO-1"]

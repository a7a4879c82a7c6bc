"""An `http` connection's `errors`: what a reply means for a read and for a write."""

import pytest

from syncline.base.errors import AccessError, ThrottledError, TransientError
from syncline.connectors import Call, Verdict
from tests.support.links import RENDERER
from tests.support.scripted import Scripted

RULES = """
auth: {type: token, login: {api: POST /token}, token: "{{ response.token }}"}
errors:
  quota: "{{ response.code == 7212 }}"
  throttled: "{{ response.code in [199, 200] or 'too fast' in text }}"
  expired: "{{ response.code == 100 }}"
  signature: "{{ response.code == 120 }}"
  denied: "{{ response.code == 190 }}"
  missing: "{{ response.code == 4001 }}"
  temporary: "{{ response.code == -1 }}"
  retry_after: "{{ headers['x-reset'] }}"
"""
READ, WRITE = Call("GET", "/orders"), Call("POST", "/orders", json={"no": 1})


@pytest.fixture
def api():
    with Scripted() as fake:
        fake.reply = lambda _: {"code": 0, "token": f"token-{len(fake.calls)}"}
        yield fake


@pytest.mark.parametrize(
    ("condition", "response", "expected"),
    [
        ("response.code == 1 or status == 429", None, True),
        ("status == 429 and response.error.code == 1", {"error": "x"}, False),
        ("response.code != 0", {}, False),
        ("response.code not in [0, 1]", [], False),
        ("not response.ok", {}, False),
        ("not response.ok", {"ok": False}, True),
        ("not (response.a == 1 and status == 200)", {}, True),
        ("'busy' in response.msg or response.code|int > 5", {"msg": None, "code": "6"}, True),
        ("response.msg.startswith('Qps') or response.code > 5", {"msg": 1, "code": "x"}, False),
        ("response.code is not defined", {}, True),
    ],
)
def test_a_condition_on_a_field_that_the_reply_lacks_is_false(condition, response, expected):
    assert RENDERER.matches(f"{{{{ {condition} }}}}", response=response, status=429) is expected


@pytest.mark.parametrize("status", [200, 400, 403, 500])
@pytest.mark.parametrize("code", [100, 199])
def test_a_read_is_repeated_whatever_status_the_verdict_comes_with(api, status, code):
    api.fail("GET", status=status, body={"code": code})
    client = api.client(RULES)
    assert client.read(READ).body["code"] == 0
    assert len(api.calls_to(path="/token")) == (2 if code == 100 else 1)
    assert client.throttled == (code == 199)


def test_the_wait_can_come_from_any_header(api):
    api.fail("GET", status=400, body={"code": 199}, headers={"X-Reset": "12"})
    api.client(RULES).read(READ)
    first, second = api.calls_to("GET")
    assert second.at - first.at >= 12


@pytest.mark.parametrize(
    ("code", "status", "words"),
    [
        (7212, 429, "spent its quota.*`schedule`"),
        (7212, 200, "spent its quota"),
        (120, 401, "refused the signature.*`sign`"),
        (190, 200, "refused the login.*`auth`"),
    ],
)
def test_a_refusal_is_named_at_once_for_reads_and_writes(api, code, status, words):
    api.fail(path="/orders", status=status, body={"code": code}, times=None)
    client = api.client(RULES)
    with pytest.raises(AccessError, match=words):
        client.read(READ)
    with pytest.raises(AccessError, match=words):
        client.write(WRITE)
    assert [call.path for call in api.calls] == ["/token", "/orders", "/orders"]


def test_a_write_is_repeated_after_a_dead_token_and_waits_when_throttled(api):
    client = api.client(RULES)
    api.fail(path="/orders", status=400, body={"code": 100})
    assert client.write(WRITE).ok
    for refusal in ({"body": {"code": 199}}, {"status": 403, "body": b"too fast"}):
        api.fail(path="/orders", **refusal)
        with pytest.raises(ThrottledError):
            client.write(WRITE)
    assert len(api.calls_to(path="/orders")) == 4


@pytest.mark.parametrize(
    ("status", "code"), [(500, 100), (502, 199), (500, 7212), (200, -1), (400, -1)]
)
def test_a_write_that_may_have_been_saved_is_not_repeated(api, status, code):
    api.fail(path="/orders", status=status, body={"code": code})
    assert api.client(RULES).write(WRITE).verdict in (Verdict.FAULT, Verdict.LOST)
    assert len(api.calls_to(path="/orders")) == 1


def test_a_temporary_failure_is_retried_and_never_passes_for_a_reply(api):
    client = api.client(RULES)
    api.fail("GET", body={"code": -1, "data": []}, times=2)
    assert client.read(READ).body["code"] == 0
    api.fail("GET", body={"code": -1, "data": []}, times=None)
    with pytest.raises(TransientError, match="no usable answer"):
        client.read(READ)


def test_a_dead_token_without_a_login_is_a_refusal(api):
    api.fail(body={"code": 100, "data": []})
    with pytest.raises(AccessError, match=r"refused the login.*`headers`"):
        api.client("""errors: {expired: "{{ response.code == 100 }}"}""").read(READ)


@pytest.mark.parametrize(
    ("rules", "status", "code", "expected"),
    [
        (RULES, 400, 4001, True),
        (RULES, 403, 4001, True),
        (RULES, 404, 5, False),
        ("", 404, 5, True),
    ],
)
def test_missing_replaces_the_meaning_of_404(api, rules, status, code, expected):
    api.fail(path="/orders", status=status, body={"code": code}, times=None)
    client = api.client(rules)
    assert client.is_missing(client.read(READ)) is expected
    assert client.is_missing(client.write(WRITE)) is expected


SIGNED = """sign: {param: sign, value: "{{ params|sorted_pairs|md5 }}"}"""


@pytest.mark.parametrize(
    ("status", "reply"),
    [
        (200, {"code": 10, "msg": "Invalid sign"}),
        (400, {"error": "签名错误"}),
        (401, b"bad signature"),
    ],
)
def test_a_wrong_signature_is_known_by_its_usual_words(api, status, reply):
    api.fail(status=status, body=reply, times=None)
    with pytest.raises(AccessError, match=r"refused the signature.*`sign`"):
        api.client(SIGNED).write(WRITE)


@pytest.mark.parametrize(
    ("settings", "reply"),
    [
        ("", {"code": 10, "msg": "Invalid sign"}),
        (SIGNED, {"id": 1, "message": "Invalid signature"}),
        (SIGNED, {"code": 1, "msg": "Invalid signature", "data": [{"ok": True}]}),
        (SIGNED, {"code": 1, "msg": "The design is invalid, with an invalid sign_date"}),
        (
            SIGNED + "\nerrors: {signature: '{{ response.code == 7 }}'}",
            {"code": 1, "msg": "签名错误"},
        ),
    ],
)
def test_other_replies_with_those_words_are_left_to_the_target(api, settings, reply):
    api.fail(body=reply)
    assert api.client(settings).write(WRITE).response == reply

"""What an `http` connection sends: bodies, common parameters and signatures."""

import hashlib
import hmac

import pytest

from syncline.base.errors import ConfigError, TemplateError, TransientError
from syncline.connectors import Call, Route
from syncline_tools.fakes.server import Response
from tests.support.links import RENDERER
from tests.support.scripted import Scripted

AWKWARD = "a&b=c +%2B/?#{{ 7*7 }}\r\nX-Evil: 1 桌😀"
SORTED_MD5 = """
params: {app: demo, ts: "{{ CURRENT_TIME }}"}
sign: {param: sign, value: "{{ (secret.S ~ params|sorted_pairs)|md5 }}"}
"""


@pytest.fixture
def api():
    with Scripted() as fake:
        yield fake


def is_signed(fields, secret="demo-secret"):
    text = secret + "".join(k + v for k, v in sorted(fields.items()) if k != "sign")
    return fields["sign"] == hashlib.md5(text.encode()).hexdigest()


def test_jushuitans_vectors_for_a_login_and_a_call(api):
    api.reply = lambda _: {"data": {"access_token": "demo-token"}}
    client = api.client(
        """
        body: form
        wrap: biz
        auth:
          type: token
          login:
            api: POST /login
            request: {grant_type: authorization_code, code: abc123}
            sign: true
          token: "{{ response.data.access_token }}"
        params:
          app_key: demo-key
          timestamp: 1709251200
          charset: utf-8
          access_token: "{{ token }}"
          version: "{{ 2 if token else omit }}"
        sign: {param: sign, value: "{{ (secret.S ~ params|sorted_pairs)|md5 }}"}
        """,
        S="demo-secret",
    )
    client.read(Call("POST", "/orders", json={"name": "桌", "page_index": 1}))
    login, call = api.calls
    assert login.form["sign"] == "6394960f486b921a5f32f01563ba830a"
    assert call.form["sign"] == "49a671a1d740e1466298647747ade641"
    assert "authorization" not in call.headers


def test_flagships_vector_signs_the_url_and_the_text_of_an_array_body(api):
    client = api.client(
        """
        body: array
        params: {sid: demo, key: demo-key, salt: demo-salt, v: "1.0", timestamp: 383904000}
        sign:
          param: sign
          value: "{{ (secret.S ~ dict(params, body=body)|sorted_pairs ~ secret.S)|md5 }}"
        """,
        S="demo-secret",
    )
    path = "/openapi?method=wms.stockout.Sales.queryWithDetail"
    paging = {"page_no": 0, "page_size": 100, "calc_total": 1}
    client.read(Call("POST", path, paging, {"shop_nos": "店1"}))
    client.read(Call("POST", path, json=paging | {"$body": [{"shop_nos": "店1"}]}))
    for call in api.calls:
        assert call.content.decode() == '[{"shop_nos":"店1"}]'
        assert call.query["sign"] == "b67ae0b4270678ef0c93bcda2d6199e4"


def test_yonsuites_vector_is_percent_encoded_once(api):
    client = api.client(
        """
        params: {appKey: demo-key, timestamp: "{{ 1709251200|millis }}"}
        sign:
          param: signature
          value: "{{ params|sorted_pairs|hmac(secret.S, 'sha256', 'base64') }}"
        """,
        S="demo-secret",
    )
    client.read(Call("GET", "/getAccessToken"))
    assert api.calls[0].query["signature"] == "lOugVSV5fGA5a+5vc9kN5euQwR1OUajElD3El00ucoo="


def test_qimens_vector(api):
    client = api.client(
        """
        body: form
        query: {app_key: 10000001, format: json, sign_method: md5, target_app_key: 20000002}
        params: {sid: demo, v: "2.0", timestamp: "{{ 1767319200|datetime }}"}
        sign: {query: sign, value: "{{ (secret.S ~ params|sorted_pairs ~ secret.S)|md5|upper }}"}
        """,
        S="demo-secret",
    )
    client.read(Call("POST", "/router/qm", json={"method": "wdt.trade.query"}))
    assert api.calls[0].query["sign"] == "E84301CC57B818CF890E53376EF45FB7"


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (
            "{{ 'demo-key'|hmac('demo-secret')|base64 }}",  # Xingchen's app_signature
            "MmQxOTAzNTc5MzAyZDY3ZWQ4OWQ1ZTQ2NjQ1YmYzZWUwMjNkMjRlMmJiMzIzZDY3MzNhM2I2NTQwYWUxNzY2ZA==",
        ),
        ("{{ 'abc'|sha1 }}", "a9993e364706816aba3e25717850c26c9cd0d89d"),
        ("{{ 'abc'|sha256('base64') }}", "ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0="),
        ("{{ '桌'|hex }}", "e6a18c"),
        ("{{ {'b': [1, 2], 'c': none, 'Z': true}|sorted_pairs('=', '&') }}", "Z=true&b=1&b=2"),
        ("{{ {'b': 1.50, 'a': ''}|sorted_pairs(skip_empty=true) }}", "b1.50"),
    ],
)  # fmt: skip
def test_the_signing_filters(template, expected):
    assert RENDERER.render(template) == expected


@pytest.mark.parametrize("method", ["GET", "POST", "DELETE"])
def test_the_text_that_arrives_is_the_text_that_was_signed(api, method):
    request = {"note": AWKWARD, "half": "\ud83d", "biz": {"on": True, "n": [1]}, "none": None}
    route = Route(method, "/orders?kind=%E6%A1%8C")
    api.client("body: form" + SORTED_MD5, S="demo-secret").read(route.call(route.path, request))
    [call] = api.calls
    fields = call.query | call.form
    assert is_signed(fields)
    assert fields["note"] == AWKWARD
    assert fields["biz"] == '{"on":true,"n":[1]}'
    assert "none" not in fields
    assert bool(call.form) == (method != "GET")


def test_params_join_a_json_body_and_the_calls_own_values_win(api):
    client = api.client(SORTED_MD5, S="demo-secret")
    client.write(Call("POST", "/orders", json={"app": "own", "lines": [1]}))
    sent = api.calls[0].json
    assert sent["app"] == "own"
    assert is_signed(sent | {"ts": str(sent["ts"]), "lines": "[1]"})
    with pytest.raises(TemplateError, match="sets sign, the signature"):
        client.write(Call("POST", "/orders", json={"sign": "x"}))


def test_a_form_content_type_means_a_form_and_a_form_needs_an_object(api):
    client = api.client("headers: {content-type: application/x-www-form-urlencoded; charset=UTF-8}")
    client.write(Call("POST", "/orders", json={"a": [1, 2]}))
    assert api.calls[0].form == {"a": "[1,2]"}
    assert api.calls[0].headers["content-type"].endswith("charset=UTF-8")
    with pytest.raises(TemplateError, match="must be an object"):
        client.write(Call("POST", "/orders", json=[1]))


def test_each_retry_has_a_new_time_nonce_and_signature_in_a_header(api):
    client = api.client(
        r"""
        headers: {X-Time: "{{ CURRENT_TIME }}", X-Nonce: "{{ NONCE }}"}
        sign:
          header: X-Sign
          value: "{{ [method, path, headers['x-time'], NONCE, body]|join('\n')|hmac(secret.S) }}"
        """,
        S="demo-secret",
    )
    api.fail(status=429, headers={"Retry-After": "5"})
    client.read(Call("POST", "/orders", json={"note": AWKWARD}))
    for call in api.calls:
        parts = ["POST", "/orders", call.headers["x-time"], call.headers["x-nonce"]]
        text = "\n".join([*parts, call.content.decode()]).encode()
        assert call.headers["x-sign"] == hmac.digest(b"demo-secret", text, "sha256").hex()
        assert int(call.headers["x-time"]) == int(call.at)
    first, second = api.calls
    assert first.headers["x-nonce"] != second.headers["x-nonce"]
    assert second.at >= first.at + 5


def test_a_link_that_repeats_the_signature_is_signed_again(api):
    client = api.client(SORTED_MD5, S="demo-secret")
    first = Call("GET", "/orders")
    link = client.own_url("/orders?page=2&app=demo&ts=1&sign=old", first)
    assert link == f"{api.url}/orders?page=2"
    client.read(Call("GET", link))
    assert is_signed(api.calls[0].query)


def test_a_record_cannot_add_a_header(api):
    client = api.client("""sign: {header: X-Sign, value: "{{ params.note }}"}""")
    with pytest.raises(TemplateError, match="X-Sign of crm holds a line break"):
        client.write(Call("POST", "/orders", json={"note": AWKWARD}))
    assert api.calls == []


def test_no_error_shows_a_signature_or_what_was_signed(api):
    def complain(request):
        signed = "demo-secret" + "".join(map("".join, sorted(request.query.items())))
        words = f"sign error: got {request.query['sign']} for {signed}"
        return Response.of({"code": 120, "msg": words, "expected": "0123abcd" * 4})

    api.reply = complain
    rules = """errors: {signature: "{{ response.code == 120 }}"}"""
    with pytest.raises(
        TransientError, match=r"refused the signature.*sign error.*`sign`"
    ) as caught:
        api.client(SORTED_MD5 + rules, S="demo-secret").read(Call("GET", "/orders"))
    for hidden in (api.calls[0].query["sign"], "demo-secret", "appdemo", "0123abcd"):
        assert hidden not in str(caught.value)
    other_code = rules.replace("120", "121")
    response = api.client(SORTED_MD5 + other_code, S="demo-secret").read(Call("GET", "/orders"))
    assert api.calls[1].query["sign"] not in response.excerpt

    broken = """sign: {param: sign, value: "{{ (secret.S * 1 ~ 'x')|int }}"}"""
    with pytest.raises(TransientError, match=r"`sign\.value` of the connection crm") as caught:
        api.client(broken, S="long-secret-" * 9).read(Call("GET", "/orders"))
    assert "long-secret" not in str(caught.value)


def test_a_signature_in_a_header_template_is_masked(api):
    api.reply = lambda request: {"error": request.headers["x-proof"]}
    client = api.client("""headers: {X-Proof: "v1 {{ NONCE|hmac(secret.S) }}"}""", S="demo-secret")
    assert client.read(Call("GET", "/orders")).excerpt == '{"error":"v1 ***"}'


def test_a_content_type_that_promises_gbk_is_refused(api):
    with pytest.raises(ConfigError, match="would arrive garbled"):
        api.client("headers: {Content-Type: application/x-www-form-urlencoded; charset=GBK}")

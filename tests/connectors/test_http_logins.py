"""The logins of an `http` connection."""

import base64
from concurrent.futures import ThreadPoolExecutor

import pytest

from syncline.base.clock import Clock
from syncline.base.errors import AccessError, DeadlineExceededError
from syncline.base.redaction import redact
from syncline.connectors import Call, auth
from syncline.testing.context import MemoryState
from syncline_tools.fakes.server import Response
from tests.support.scripted import Scripted

READ = Call("GET", "/orders")
CLIENT = "type: oauth2, token_url: /token, client_id: app, client_secret: '{{ secret.S }}'"
OAUTH = f"auth: {{{CLIENT}, scope: [a, b]}}"
ROTATING = f"auth: {{{CLIENT}, refresh_token: '{{{{ secret.R }}}}'}}"
SECRETS = {"S": "client+secret", "R": "refresh-first"}
TOKEN = """
body: form
auth:
  type: token
  login: {api: POST /token, request: {secret: "{{ secret.S }}", at: "{{ CURRENT_TIME }}"}}
  token: "{{ response.data.access }}"
  expires_in: "{{ response.data.seconds }}"
  refresh: {api: "GET /refresh?app={{ secret.S }}", request: {refresh: "{{ refresh_token }}"}}
  refresh_token: "{{ response.data.refresh }}"
headers: {X-Token: "{{ token }}", X-App: demo}
params: {access_token: "{{ token }}", v: 2}
sign: {param: sign, value: "{{ params|sorted_pairs|md5 }}"}
"""


class OAuthServer(Scripted):
    """Rotates refresh tokens, and revokes everything if a spent one comes again."""

    def __init__(self):
        super().__init__(self.serve)
        self.accepts, self.refresh, self.access = {"body", "header"}, "refresh-first", None
        self.secret, self.issued = "client+secret", 0
        self.shared = MemoryState(self.clock)

    def serve(self, request):
        header = request.headers.get("authorization", "")
        if request.path != "/token":
            return Response.of({}, 200 if header == f"Bearer {self.access}" else 401)
        by_header = header == "Basic " + base64.b64encode(b"app:client%2Bsecret").decode()
        by_body = request.form.get("client_secret") == self.secret and not header
        if not (("header" in self.accepts and by_header) or ("body" in self.accepts and by_body)):
            return Response.of({"error": "invalid_client"}, 401)
        if request.form.get("refresh_token", self.refresh) != self.refresh:
            self.refresh = self.access = "revoked"
            return Response.of({"error": "invalid_grant"}, 400)
        self.issued += 1
        self.access, self.refresh = f"access-{self.issued:04}", f"refresh-{self.issued:04}"
        return {"access_token": self.access, "refresh_token": self.refresh, "expires_in": "600"}

    def read(self, settings, seconds=9999, **secrets):
        """One read by a new invocation."""
        return self.client(settings, self.shared, seconds, **SECRETS | secrets).read(READ)


@pytest.fixture
def server():
    with OAuthServer() as fake:
        yield fake


@pytest.fixture
def api():
    def reply(request):
        n = len(fake.calls)
        return {"data": {"access": f"access-{n}", "refresh": f"refresh-{n}", "seconds": 100}}

    with Scripted(reply) as fake:
        yield fake


def test_basic_sends_utf8_and_masks_the_header(api):
    api.client("auth: {type: basic, user: 张三, password: 'p:{{ secret.S }}'}", S="{{ x }}").read(
        READ
    )
    encoded = base64.b64encode("张三:p:{{ x }}".encode()).decode()
    assert api.calls[0].headers["authorization"] == f"Basic {encoded}"
    assert redact(encoded) == "***"


@pytest.mark.parametrize("place", ["body", "header"])
def test_client_credentials_find_the_place_that_the_server_accepts(server, place):
    server.accepts = {place}
    for _ in range(3):
        assert server.read(OAUTH).ok
    assert server.issued == 1
    server.clock.advance(541)
    assert server.read(OAUTH).ok
    last = server.calls_to("POST")[-1].form
    assert (last["grant_type"], last["scope"], server.issued) == ("client_credentials", "a b", 2)


def test_a_refused_client_names_its_settings(server):
    with pytest.raises(AccessError, match=r"refused the login.*invalid_client.*client_secret"):
        server.read(OAUTH, S="wrong-secret")


def test_a_token_url_on_another_host_gets_none_of_the_apis_headers(server, api):
    settings = OAUTH.replace("/token", f"'{server.url}/token'") + "\nheaders: {X-Key: api-key}"
    api.client(settings, **SECRETS).read(READ)
    assert "x-key" not in server.calls[0].headers
    assert api.calls[0].headers["authorization"] == "Bearer access-0001"


def test_a_rotated_token_is_stored_encrypted_before_the_first_call(server):
    class Killed(BaseException): ...

    def kill():
        raise Killed

    with pytest.raises(Killed):
        server.client(ROTATING, server.shared, **SECRETS).write(Call("POST", "/orders"), kill)
    assert "refresh-" not in str(server.shared._logins)
    server.clock.advance(90 * 86400)
    assert server.read(ROTATING).ok
    assert server.calls_to("POST")[-1].form["refresh_token"] == "refresh-0001"


def test_invocations_that_race_spend_a_refresh_token_once(server):
    server.clock = Clock()
    for issued in (1, 2):
        with ThreadPoolExecutor(6) as pool:
            assert all(pool.map(lambda _: server.read(ROTATING).ok, range(6)))
        assert server.issued == issued
        server.access = None


def test_a_slow_refresh_keeps_its_lock(server, monkeypatch):
    monkeypatch.setattr(auth, "_LOCK_SECONDS", 0.4)
    saves, save = [], server.shared.save_login
    monkeypatch.setattr(server.shared, "save_login", lambda *a: saves.append(1) or save(*a))
    server.before_request = lambda _: server.clock.advance(10)
    server.fail("POST", delay=0.35)
    assert server.read(ROTATING).ok
    assert len(saves) > 2


def test_a_refresh_does_not_start_at_the_end_of_a_run(server):
    with pytest.raises(DeadlineExceededError):
        server.read(ROTATING, seconds=5)
    assert server.calls == []


def test_the_rotated_token_outlives_a_failed_login_and_new_settings(server):
    server.read(ROTATING)
    server.secret, server.accepts = "new-secret", {"body"}
    with pytest.raises(AccessError):
        server.read(ROTATING, S="mistyped-secret")
    assert server.read(
        f"{ROTATING}\nbase_url: {server.url}/v2".replace("/token", f"'{server.url}/token'"),
        S="new-secret",
    ).ok
    assert server.issued == 2


def test_a_new_refresh_token_in_the_secret_takes_over(server):
    server.read(ROTATING)
    server.refresh, server.access = "refresh-by-hand", None
    with pytest.raises(AccessError, match=r"expired or was revoked.*auth\.refresh_token"):
        server.read(ROTATING)
    server.refresh = "refresh-by-hand"
    assert server.read(ROTATING, R="refresh-by-hand").ok


def test_a_login_gets_neither_the_token_nor_the_signature_and_a_new_time_at_each_retry(api):
    api.fail(path="/token", status=429, headers={"Retry-After": "3"})
    api.client(TOKEN, S="app-secret").read(READ)
    first, login, call = api.calls
    assert login.form == {"v": "2", "secret": "app-secret", "at": str(int(first.form["at"]) + 3)}
    assert login.headers["x-app"] == "demo"
    assert "x-token" not in login.headers
    assert call.headers["x-token"] == call.query["access_token"] == "access-2"


def test_a_token_is_refreshed_and_a_refused_refresh_leads_to_a_login(api):
    shared = MemoryState(api.clock)
    for seconds in (0, 80, 20):
        api.clock.advance(seconds)
        api.client(TOKEN, shared, S="a&b c").read(READ)
    assert [call.path for call in api.calls] == [
        "/token",
        "/orders",
        "/orders",
        "/refresh",
        "/orders",
    ]
    assert api.calls[3].query == {"app": "a&b c", "refresh": "refresh-1", "v": "2"}
    api.clock.advance(100)
    api.fail(path="/refresh", body={"code": 150})
    api.client(TOKEN, shared, S="a&b c").read(READ)
    assert [call.path for call in api.calls[5:]] == ["/refresh", "/token", "/orders"]


def test_a_token_that_never_works_costs_one_more_login(api):
    api.fail(path="/orders", status=401, times=None)
    with pytest.raises(AccessError, match="rejects even a new token"):
        api.client(TOKEN, S="app-secret").read(READ)
    assert len(api.calls_to(path="/orders")) == 2


@pytest.mark.parametrize("reply", [{"result": "tok-1", "msg": "ok"}, b"tok-1"])
def test_a_wrong_token_path_does_not_show_the_token(api, reply):
    api.fail(path="/token", body=reply)
    with pytest.raises(AccessError, match=r"`auth\.token`") as caught:
        api.client(TOKEN, S="app-secret").read(READ)
    assert "tok-1" not in str(caught.value)


@pytest.mark.parametrize("place", ["text", "headers['x-session']", "cookies.sid"])
def test_a_token_need_not_come_in_json(api, place):
    headers = {"X-Session": "tok-1", "Set-Cookie": "sid=tok-1"}
    api.fail(path="/token", body=b"tok-1", headers=headers)
    settings = f"""auth: {{type: token, login: {{api: GET /token}}, token: "{{{{ {place} }}}}"}}"""
    api.client(settings).read(READ)
    assert api.calls[1].headers["authorization"] == "Bearer tok-1"

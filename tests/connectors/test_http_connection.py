"""An `http` connection in a project: the examples in the docs, and what `check` says."""

import re
import secrets

import pytest
import yaml

from syncline.base.errors import ConfigError, TransientError
from syncline.connectors import Call
from syncline_tools.cli.program import run
from syncline_tools.fakes.server import Response
from tests.support.scripted import Scripted
from tests.support.world import CHECKOUT

BLOCKS = re.findall(
    r"```\w+\n(.*?)```", (CHECKOUT / "docs/http-logins.md").read_text("utf-8"), re.S
)
STRATEGY = """
type: SYNC
schedule: "* * * * *"
source:
  connection: crm
  api: POST /orders
  request: {biz: {shop: 1}}
  success: "{{ response.code == 0 }}"
  records: data
  start: 2026-01-01
  paging: {page: biz.page, first: 1}
target:
  connection: crm
  api: POST /invoices
  request: {$body: {no: "{{ record.id }}"}, kind: sale}
  success: "{{ response.code == 0 }}"
  receipt: "{{ response.id }}"
"""
LOGIN = {"type": "token", "login": {"api": "POST /token"}, "token": "{{ response.token }}"}


def example(words):
    return next(block for block in BLOCKS if words in block)


def add_class(world, name):
    source = example(f"class {name}(")
    world.write(source.partition("\n")[0].removeprefix("# "), source)
    return source


@pytest.fixture
def api(world):
    return world.enter_context(Scripted(clock=world.clock))


def test_the_first_example_runs_from_the_command_line(world, api, monkeypatch, capsys):
    def reply(request):
        if request.path == "/token":
            token = f"crm-token-{len(api.calls)}"
            return {"data": {"access_token": token, "expires_in": 7200}}
        if request.path == "/invoices":
            return {"code": 0, "id": 9}
        return {"code": 0, "data": [{"id": 1}] if '"page":1' in request.form["biz"] else []}

    api.reply = reply
    api.fail(path="/invoices", body={"code": 100})
    world.connect("crm", **yaml.safe_load(BLOCKS[0])["crm"] | {"base_url": api.url})
    world.strategy("invoices", STRATEGY)
    monkeypatch.setenv("AWS_ENDPOINT_URL", world.aws.url)
    monkeypatch.setenv("CRM_SECRET", "crm-secret")
    for command in "check", "probe", "pull", "preview", "run":
        world.clock.advance(1)
        arguments = [command] if command == "check" else [command, "invoices"]
        status = run(["--local", "--project", str(world.root), *arguments], world.clock)
        assert status == 0, capsys.readouterr()
    assert len(api.calls_to(path="/token")) == 2
    refused, saved = api.calls_to(path="/invoices")
    assert (saved.query, saved.form["no"]) == ({"kind": "sale"}, "1")
    assert refused.form["sign"] != saved.form["sign"]
    output = "".join(capsys.readouterr())
    for hidden in ("crm-secret", "crm-token", saved.form["sign"]):
        assert hidden not in output


def test_a_class_signs_xingchens_vector(world, api, monkeypatch):
    add_class(world, "XingchenSign")
    monkeypatch.setattr(secrets, "randbelow", lambda _: 1234567890)
    monkeypatch.setattr(api.clock, "now", lambda: 1709251200)
    settings = example("class: XingchenSign") + "params: {page: 1}"
    client = api.client(settings, hooks=world.root / "hooks", XINGCHEN_SECRET="demo-secret")
    api.reply = lambda request: {"got": request.headers["x-api-signature"]}
    response = client.read(Call("GET", "/jdy/v2/bd/material", {"search": "桌"}))
    assert response.body["got"] == (
        "OTk2ZDM4MmJiNDEwODAwNjIwOGYyYzI0MzUzZTA4NmU1YWEyOGYxZDQ1NDgwMGQ0ODc5MTEzOTVjMTJlYjAxNQ=="
    )
    assert response.excerpt == '{"got":"***"}'


def test_a_class_logs_in_once_for_all_invocations_and_its_mistakes_are_named(world, api):
    def read(secret):
        settings, hooks = example("class: CrmLogin"), world.root / "hooks"
        client = api.client(settings, world.store.connections, hooks=hooks, CRM_SECRET=secret)
        return client.read(Call("GET", "/orders"))

    add_class(world, "CrmLogin")
    api.reply = lambda _: {"token": "class-token"}
    read("one-secret")
    read("one-secret")
    assert [call.path for call in api.calls] == ["/ticket", "/token", "/orders", "/orders"]
    assert api.calls[-1].headers["authorization"] == "Bearer class-token"
    api.reply = lambda _: Response.of({})
    with pytest.raises(TransientError, match=r"(?s)CrmLogin of crm.*crm_login.py.*line.*KeyError"):
        read("another-secret")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"auth": {"type": "oath2"}}, r"crm.auth.type: .*Did you mean oauth2"),
        ({"auth": {"type": "oauth2", "client_id": "a"}}, "Add client_secret and token_url"),
        ({"auth": LOGIN | {"password": "x"}}, "The type token has no password"),
        ({"auth": LOGIN | {"token": "data.token"}}, r"crm.auth.token: .*inside"),
        ({"auth": LOGIN | {"login": {"api": "/token"}}}, r"crm.auth.login.api: Write a verb"),
        ({"auth": LOGIN | {"login": {"api": "GET /t", "sign": True}}}, "Add sign"),
        ({"auth": LOGIN | {"refresh": {"api": "GET /r"}}}, "Add refresh_token"),
        ({"headers": {"X-Token": "{{ token }}"}}, "no login gives one"),
        ({"params": {"at": "{{ LAST_SYNC_TIME }}"}}, "no variable LAST_SYNC_TIME"),
        ({"params": {"key": "{{ connection.key }}"}}, "crm.params.key: .*no key `key`"),
        ({"sign": {"value": "{{ body|md5 }}"}}, "one of param, query and header"),
        ({"sign": {"param": "s", "value": "{{ body|md6 }}"}}, "no filter md6.*md5"),
        ({"errors": {"throtled": True}}, "Did you mean throttled"),
        ({"errors": {"expired": "response.code == 1"}}, "crm.errors.expired: This is text"),
        ({"auth": {"type": "class", "class": "CrmLogn"}}, "crm.auth.class: .*mean CrmLogin"),
        ({"sign": {"class": "CrmLogin"}}, "crm.sign.class: .*name it under `auth`"),
        ({"sign": {"class": "Plain"}}, "must extend Auth"),
    ],
)
def test_a_wrong_setting_is_named_at_load(world, settings, expected):
    add_class(world, "CrmLogin")
    world.write("hooks/plain.py", "class Plain: ...")
    world.connect("crm", type="http", base_url="https://crm.example.com", **settings)
    with pytest.raises(ConfigError, match=rf"connections.yaml:\d+: .*{expected}"):
        world.runtime()

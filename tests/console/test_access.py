import json
import os
import re
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from syncline.base.errors import UsageError
from syncline_tools.console import Proxy
from tests.support.browsing import Browser

PAUSE = "/strategies/orders/pause"
SECRET = "s" * 32


def is_paused(world):
    return bool(world.progress("orders").control.paused)


def test_only_the_link_opens_it_and_its_secret_leaves_the_address(console):
    browser = console()
    assert urlsplit(browser.link).hostname == "127.0.0.1"
    assert browser.reply.status_code == 200
    secret = browser.link.partition("token=")[2]
    assert secret not in browser.reply.url + browser.reply.text + str(browser.cookies)
    assert "HttpOnly" in browser.reply.history[0].headers["Set-Cookie"]
    browser.cookies.clear()
    console.events.clear()
    for address in ("/", "/?token=", "/?token=错", "/codes/x.csv", "/nowhere", PAUSE):
        assert browser.open(address).reply.status_code == 403
        assert "Open the console with its link" in browser.text
    assert console.events == []


def test_another_host_name_is_refused_even_with_the_secret(console):
    browser = console()
    port = urlsplit(browser.link).port
    for host, status in {"elsewhere.test": 403, "127.0.0.1.test": 403, "localhost": 303}.items():
        headers = {"Host": f"{host}:{port}"}
        reply = browser.get(browser.link, headers=headers, allow_redirects=False)
        assert reply.status_code == status


def test_an_action_needs_a_post_from_its_own_form(console, world):
    browser = console().open(PAUSE)
    csrf, address = browser.page.find(attrs={"name": "csrf"})["value"], browser.reply.url
    forged = [({}, None), ({"csrf": "x"}, None), ({"csrf": csrf}, "http://127.0.0.1:1")]
    for form, origin in [*forged, ({"csrf": csrf}, "null")]:
        assert browser.post(address, form, headers={"Origin": origin}).status_code == 403
    assert not is_paused(world)
    browser.confirm()
    assert is_paused(world)


def test_read_only_is_enforced_on_the_server(console, world):
    browser = console(read_only=True).open("/strategies/orders")
    assert "Pause" not in browser.text
    for action in ("retry", "resend", "skip", "resolve", "pause", "resume", "run"):
        address = browser.address(f"/strategies/orders/{action}")
        for reply in (browser.get(address), browser.post(address)):
            assert reply.status_code == 403
            assert "This console is read-only" in reply.text
    assert not is_paused(world)


def test_every_reply_forbids_scripts_frames_and_caching(console):
    browser = console()
    for address in ("/", "/nowhere"):
        headers = browser.open(address).reply.headers
        assert re.match(
            "default-src 'none';.*frame-ancestors 'none'", headers["Content-Security-Policy"]
        )
        assert headers["Cache-Control"] == "no-store"
        assert "//" not in browser.reply.text


def test_a_user_is_believed_only_from_the_proxy(console, world, capsys):
    browser = console(proxy=Proxy.at("https://Sync.example.com:443/", SECRET))
    browser.cookies.clear()
    browser.headers.update({"Host": "sync.example.com", "X-Syncline-User": "财务部".encode()})
    assert browser.open(PAUSE).reply.status_code == 403
    browser.headers.update({"X-Syncline-Secret": SECRET, "Origin": "https://sync.example.com"})
    browser.open(PAUSE).confirm()
    assert is_paused(world)
    assert json.loads(capsys.readouterr().err.splitlines()[-1])["user"] == "财务部"
    browser.open(PAUSE).headers["X-Syncline-User"] = "another"
    assert "out of date" in browser.confirm().text
    del browser.headers["X-Syncline-User"]
    assert "did not say who you are" in browser.open("/").text


def test_wrong_settings_are_refused_by_name(console):
    with pytest.raises(UsageError, match="SYNCLINE_PROXY_SECRET"):
        Proxy.at("https://sync.example.com", "short")
    with pytest.raises(UsageError, match="no path"):
        Proxy.at("https://example.com/sync", SECRET)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for port in (taken.getsockname()[1], 70000):
            with pytest.raises(UsageError, match="another --port"):
                console(port=port)


def test_the_command_prints_its_link_follows_edits_and_stops(console, world):
    command = [sys.executable, "-m", "syncline", "--local", "console"]
    variables = os.environ | {"AWS_ENDPOINT_URL": world.aws.url}
    with subprocess.Popen(
        command, cwd=world.root, env=variables, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            link = next(line for line in process.stdout if line.startswith("http")).strip()
            with Browser(link) as browser:
                assert "orders" in browser.text
                world.strategy("broken", "type: [")
                assert "strategies/broken.yaml" in browser.open("/").text
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0

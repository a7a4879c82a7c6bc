"""Set SCREENSHOTS to a folder to keep a picture of every page."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browsing import HOSTILE
from tests.support.manual import examples

ORDERS = "/strategies/orders"
PAGES = {
    "overview": "/",
    "problems": "/problems",
    "codes": "/codes",
    "delivered": "/search?q=SO-1041",
    "hostile": "/search?q={id}",
    "not-found": "/search?q=SO-9",
    "strategy": ORDERS,
    "jobs": f"{ORDERS}/jobs",
    "runs": f"{ORDERS}/runs",
    "records": f"{ORDERS}/records",
    "fields": f"{ORDERS}/fields",
    "preview": f"{ORDERS}/preview?id=SO-1041",
    "retry": f"{ORDERS}/retry",
    "resolve": f"{ORDERS}/resolve?id={{id}}",
    "missing": "/nowhere",
}


def keep_picture(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)


@contextmanager
def console_process(sandbox, *options, **variables):
    """`syncline --stack … console`, with the sandbox as its stack. Yields it and its link."""
    command = [sys.executable, "-m", "syncline", "--stack", sandbox.stack.name, "console", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    variables = os.environ | sandbox.stack.environment | variables
    with subprocess.Popen(command, env=variables, **pipes) as process:
        try:
            yield process, next(line for line in process.stdout if line.startswith("http")).strip()
        finally:
            process.terminate()


@pytest.mark.parametrize("width", [1200, 360])
@pytest.mark.parametrize("locale", ["en", "zh-CN"])
def test_every_page_fits_the_screen_and_runs_no_record_text(sandbox, visit, locale, width):
    page = visit(sandbox.link, locale=locale, viewport={"width": width, "height": 640})
    for name, address in PAGES.items():
        status = page.goto(address.format(id=sandbox.hostile)).status
        keep_picture(page, f"{locale}-{width}-{name}")
        assert status == (404 if name == "missing" else 200), name
        assert page.get_attribute("html", "lang") == locale
        assert page.locator("script, img").count() == 0, name
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name


def test_a_hostile_number_is_found_and_its_code_downloads_as_text(sandbox, visit):
    page = visit(sandbox.link)
    page.get_by_role("searchbox").fill(HOSTILE)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text("<script>alert(1)</script>")
    expect(page.get_by_text("It is waiting for something")).to_be_visible()
    page.get_by_role("link", name="Missing codes").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the CSV").click()
    assert "'=1+1<script>" in download.value.path().read_text("utf-8")


def test_the_keyboard_finds_a_document_and_unfolds_its_request(sandbox, visit):
    page = visit(sandbox.link)

    def tab_to(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"The keyboard does not reach {selector}.")

    tab_to("input")
    page.keyboard.type("SO-1041\n")
    expect(page.get_by_text("It was delivered to shop")).to_be_visible()
    expect(page.locator("pre:visible")).to_have_count(0)
    tab_to("summary")
    page.keyboard.press("Enter")
    expect(page.locator("pre:visible")).to_contain_text("SO-1041")


def test_jobs_are_skipped_and_a_cause_is_retried_without_javascript(sandbox, visit):
    page, shop = visit(sandbox.link, java_script_enabled=False), sandbox.systems.shop
    page.goto(f"{ORDERS}/jobs?state=failed")
    failed, delivered = page.get_by_role("checkbox").count(), len(shop.documents())
    page.get_by_role("checkbox").first.check()
    page.get_by_role("button", name="Skip").click()
    expect(page.locator("h1")).to_have_text("Skip these jobs of orders?")
    page.get_by_role("button", name="Skip").click()
    expect(page.get_by_role("status")).to_contain_text("Skipped 1")

    shop.required = set()
    page.get_by_role("link", name="Problems").click()
    page.locator("article", has_text="不能为空").get_by_role("link", name="Retry").click()
    page.get_by_role("button", name="Retry").click()
    expect(page.get_by_role("status")).to_contain_text(f"Queued {failed - 1}")
    keep_picture(page, "outcome")
    page.get_by_role("link", name="Run now").click()
    page.get_by_role("button", name="Run now").click()
    expect(page.get_by_role("status")).to_contain_text("Done")
    assert len(shop.documents()) == delivered + failed - 1


def test_it_says_when_the_stack_is_unreachable_and_recovers(sandbox, visit):
    with console_process(sandbox, AWS_MAX_ATTEMPTS="1") as (_, link):
        with sandbox.stack.unreachable():
            page = visit(link)
            expect(page.get_by_role("alert")).to_contain_text("The stack cannot be reached")
        page.get_by_role("link", name="Try again").click()
        expect(page.locator("h1")).to_have_text("Overview")
        with sandbox.stack.unreachable():
            page.get_by_role("link", name="中文").click()
            expect(page.get_by_role("alert")).to_contain_text("无法连接")
            keep_picture(page, "unreachable")


@contextmanager
def nginx(folder, port, location):
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; error_log stderr notice; events {{}}"
        f"http {{ access_log off; {temporary} server {{ listen 127.0.0.1:{port}; {location} }} }}"
    )
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "nginx is not installed. `make test-integration` installs it."
    with subprocess.Popen([program, "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            wait_until_listening(port)
            yield
        finally:
            process.terminate()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until_listening(port):
    for _ in range(200):
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    pytest.fail(f"Nothing listens on port {port}.")


def test_the_manuals_proxy_lets_a_person_in_and_the_logs_name_them(sandbox, visit, tmp_path):
    secret, port = "0123456789abcdef" * 4, free_port()
    address = f"http://127.0.0.1:{port}"
    (tmp_path / "users").write_text("li.na:{PLAIN}password\n")
    with console_process(sandbox, "--proxy-url", address, SYNCLINE_PROXY_SECRET=secret) as started:
        process, link = started
        (location,) = examples("docs/console.md", "nginx")
        location = location.replace("THE-SECRET", secret)
        location = location.replace("/etc/nginx/syncline.htpasswd", str(tmp_path / "users"))
        location = location.replace("http://127.0.0.1:8300", re.match(r"http://[^/]+", link)[0])
        with nginx(tmp_path, port, location):
            page = visit(
                f"{address}/strategies/customers",
                http_credentials={"username": "li.na", "password": "password"},
                extra_http_headers={"X-Syncline-User": "somebody else"},
            )
            page.get_by_role("link", name="Pause").click()
            page.get_by_role("button", name="Pause").click()
            expect(page.get_by_role("status")).to_contain_text("customers is paused")
            assert page.url.startswith(address)
        assert '"user":"li.na","command":"pause"' in process.stderr.readline()
    assert re.search(r'"by": ?"li.na"', Path(sandbox.stack.output.name).read_text("utf-8"))

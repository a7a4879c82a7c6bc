"""A sandbox in which several things have gone wrong, and Chromium to look at it."""

import io
import re
import shutil
from contextlib import redirect_stdout
from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright

from syncline_tools.clock import ManualClock
from syncline_tools.isolation import copy_edited
from syncline_tools.sandbox import opened
from syncline_tools.starter import shipped_project
from tests.support.browsing import HOSTILE

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    """Some orders are delivered, three lack a memo, and three wait for a warehouse code."""
    project = tmp_path_factory.mktemp("project")
    copy_edited(shipped_project(), project)
    for name, more in (("orders", "  retry: {attempts: 1}\n"), ("outbound", "")):
        file = project / f"layers/config/strategies/{name}.yaml"
        text = file.read_text("utf-8").replace("enabled: false", "")
        file.write_text(text.replace("\ntarget:\n", f"\ntarget:\n{more}"), "utf-8")
    clock, output = ManualClock(), io.StringIO()
    with redirect_stdout(output), opened(project, None, clock) as session:
        systems = session._systems

        def let_pass(seconds):
            clock.advance(seconds)
            session.step()

        def order(**fields):
            made = systems.add_order(next(iter(systems.customers.records)))
            systems.orders.edit(made, fields)
            return made

        session.run_enabled()
        for _ in range(4):
            let_pass(300)
        systems.shop.required = {"memo"}
        for fields in ({}, {}, {}, {"仓库": "广州仓"}, {"仓库": "成都仓"}):
            order(**fields)
        hostile = order(单号=HOSTILE, 仓库="=1+1" + HOSTILE, 备注="长" * 400 + "x" * 400)
        let_pass(300)
        link = re.search(r"console: (\S+)", output.getvalue())[1]
        yield SimpleNamespace(
            link=link, stack=session._stack, systems=systems, hostile=hostile, let_pass=let_pass
        )


@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium")
    assert program, "Chromium is not on the PATH. `make test-integration` installs it."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def visit(chromium):
    """Opens a link. The test fails on a dialog, a blocked resource or a request to elsewhere."""
    contexts, faults = [], []

    def open_page(link, **settings):
        origin = re.match(r"http://[^/]+", link)[0]
        contexts.append(chromium.new_context(base_url=origin, **{"locale": "en-GB"} | settings))
        page = contexts[-1].new_page()
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith(origin) or faults.append(sent.url))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.goto(link)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []

import csv
import json
import re
import threading
from pathlib import Path
from string import Formatter
from typing import get_args

import pytest

from syncline.base.errors import SynclineError
from syncline.domain.sending import Verdict
from syncline.jobs.history import DecisionName
from syncline.jobs.model import Action, State
from syncline.stages.runner import RunOutcome
from syncline_tools.console import texts
from tests.support.browsing import HOSTILE
from tests.support.operating import add_orders, ask
from tests.support.shop_orders import ON_DELETE
from tests.support.strategies import orders

NO = "{{ record.variables.no }}"
TABS = ("", "/jobs", "/runs", "/records", "/fields", "/preview")


def states(world):
    return {number: job.state for number, job in world.jobs("orders").items()}


def with_codes(world, *values):
    world.write("layers/config/codes/depots.csv", "from,to\n")
    depot = "{{ code('depots', record.variables.depot) }}"
    world.strategy("orders", orders(request={"no": NO, "depot": depot}))
    for at, value in enumerate(values):
        world.qiqiao.form("orders").add({"no": f"SO-{at}", "depot": value})
    ask(world, "run", "orders")


def test_one_cause_is_retried_after_a_confirmation_and_is_logged(console, world, capsys):
    request = {"no": NO, "a": "{{ record.variables.a }}", "b": "{{ record.variables.b }}"}
    world.strategy("orders", orders(request=request))
    for at, field in enumerate("aab"):
        world.qiqiao.form("orders").add({"no": f"SO-{at}", field: 1})
    ask(world, "run", "orders")
    browser = console()
    assert "1 strategy needs attention" in browser.text
    assert "Failed 3" in browser.text
    world.strategy("orders", orders(request={"no": NO}))
    browser.click("See the problems").click("Retry these 2")
    assert set(states(world).values()) == {"failed"}
    assert "Queued 2" in browser.confirm().text
    assert states(world) == {"SO-0": "queued", "SO-1": "queued", "SO-2": "failed"}
    started, ended = map(json.loads, capsys.readouterr().err.splitlines()[-2:])
    assert (started["command"], started["strategy"]) == ("retry", "orders")
    assert (ended["exit_status"], ended["jobs"]) == (0, {"queued": 2})
    assert [event["by"] for event in console.events if "by" in event] == [started["user"]]
    browser.click("Run now").confirm()
    assert len(world.shop.documents()) == 2


def test_an_unknown_job_is_resolved_with_one_clear_answer(console, world):
    world.strategy("orders", orders(find=None))
    add_orders(world, 1)
    world.shop.fail("POST", status=502)
    ask(world, "run", "orders")
    browser = console().open("/search?q=SO-0")
    assert "It may or may not be in shop" in browser.text
    address = browser.click("Resolve").reply.url
    for unclear in ({"found": "yes"}, {"found": "no", "receipt": "R-7"}, {}):
        assert browser.open(address).confirm(**unclear).reply.status_code == 400
    browser.open(address).confirm(found="yes", receipt=" R-7 ")
    assert world.jobs("orders")["SO-0"].receipt == "R-7"


def test_search_answers_first_for_any_number_that_a_person_knows(console, world):
    world.strategy("orders", orders(request={"no": f"WEB-{NO}"}))
    add_orders(world, 1)
    ask(world, "pull", "orders")
    browser = console()
    assert "The next run builds its job" in browser.open("/search?q=SO-0").text
    ask(world, "run", "orders")
    receipt = world.jobs("orders")["SO-0"].receipt
    for typed, how in {"SO-0": "", "WEB-SO-0": "in the target", receipt: "its receipt"}.items():
        browser.open(f"/search?q={typed}")
        assert re.search(f"It was delivered to shop.*{how}.*Sent to the target", browser.text)
        assert {body.parent.name for body in browser.page("pre")} == {"details"}


def test_search_does_not_call_a_changed_or_removed_document_simply_delivered(console, world):
    world.strategy("orders", orders(on_delete=ON_DELETE))
    (record,), form = add_orders(world, 1), world.qiqiao.form("orders")
    ask(world, "run", "orders")
    world.clock.advance(5)
    form.edit(record, {"total": 9})
    ask(world, "pull", "orders")
    browser = console()
    assert "Its record has changed since then" in browser.open("/search?q=SO-0").text
    ask(world, "generate", "orders")
    assert "itself reached shop earlier" in browser.open("/search?q=SO-0").text
    form.delete(record)
    ask(world, "reconcile", "orders", force=True)
    ask(world, "run", "orders")
    assert "It was removed from shop" in browser.open("/search?q=SO-0").text


def test_skip_resend_pause_and_resume(console, world):
    first, _ = add_orders(world, 2)
    ask(world, "pull", "orders")
    ask(world, "generate", "orders")
    browser = console().open(f"/strategies/orders/skip?id={first}").confirm()
    ask(world, "deliver", "orders")
    world.strategy("orders", orders(request={"no": NO, "memo": "新"}))
    browser.open("/strategies/orders/jobs").click("Resend all")
    assert re.findall(r"SO-\d", browser.text) == ["SO-1"]
    browser.confirm()
    assert states(world) == {"SO-0": "skipped", "SO-1": "queued"}
    assert "Paused" in browser.click("Back to").click("Pause").confirm().open("/").text
    browser.open("/strategies/orders").click("Resume").confirm()
    assert not world.progress("orders").control.paused


def test_a_wrong_address_gets_a_page_and_never_widens_an_action(console):
    browser = console()
    wrong = ["jobs?state=x", "jobs?after=x", "retry?selected=yes", "retry?cause=", "retry?id="]
    for address in [*wrong, "skip?id=nobody", "resolve", "pause?id=1"]:
        assert browser.open(f"/strategies/orders/{address}").reply.status_code == 400, address
    for address in (
        "/strategies/nobody",
        "/strategies/orders/rebind",
        "/actions/1",
        "/codes/a%0Ab.csv",
    ):
        assert browser.open(address).reply.status_code == 404
    assert "Nothing has the number SO-9" in browser.open("/search?q=+SO-9+").text
    assert "no record with the id" in browser.open("/strategies/orders/preview?id=SO-9").text


def test_missing_codes_are_a_csv_that_runs_no_formula_and_works_once_filled_in(console, world):
    with_codes(world, "=1+1", "007", "广州,仓", "007")
    data = console().open("/codes").click("Download the CSV for depots").reply.content
    assert data.startswith(b"\xef\xbb\xbf")
    header, *rows = csv.reader(data.decode("utf-8-sig").splitlines())
    assert rows == [["007\t", ""], ["'=1+1", ""], ["广州,仓", ""]]
    with (world.config / "codes/depots.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *([code, "CK"] for code, _ in rows)])
    ask(world, "run", "orders")
    assert set(states(world).values()) == {"done"}


def test_record_text_stays_text_on_every_page(console, world):
    record = world.qiqiao.form("orders").add({"no": HOSTILE, "depot": HOSTILE, HOSTILE: 1})
    with_codes(world)
    browser = console()
    tabs = ("", "/jobs", "/records", "/fields", f"/preview?id={record}", f"/skip?id={record}")
    for address in ["/problems", "/codes", f"/search?q={record}"] + [
        f"/strategies/orders{tab}" for tab in tabs
    ]:
        assert "<script>alert(1)</script>" in browser.open(address).text, address
        assert browser.page(["script", "img"]) == []
        assert "\u202e" not in browser.reply.text


@pytest.mark.parametrize("tab", ["jobs", "jobs?state=done", "records"])
def test_a_list_comes_in_pages_and_reads_only_one(console, world, monkeypatch, tab):
    monkeypatch.setattr("syncline_tools.console.pages.PAGE_SIZE", 2)
    add_orders(world, 5)
    ask(world, "run", "orders")
    browser = console()
    console.events.clear()
    pages = [browser.open(f"/strategies/orders/{tab}").page("td", "key")]
    assert len(console.events) == 2
    while browser.page.find(rel="next"):
        pages.append(browser.click("Next page").page("td", "key"))
    numbers = [[cell.a.text for cell in page if cell.a] for page in pages]
    assert [len(page) for page in numbers] == [2, 2, 1]
    assert {number for page in numbers for number in page} == {f"SO-{n}" for n in range(5)}


def test_a_concern_has_its_next_step_in_both_languages(console, world):
    world.tick()
    world.qiqiao.down(10**5)
    world.tick(3600)
    browser = console().open("/problems")
    assert re.search("Behind its schedule.*HTTP 503.*Run syncline pull orders", browser.text)
    assert "检查源系统，然后运行 syncline pull orders" in browser.click("中文").text


def test_a_count_of_many_jobs_is_kept_for_a_minute_and_says_so(console, world, monkeypatch):
    for module in ("backend", "pages"):
        monkeypatch.setattr(f"syncline_tools.console.{module}.MANY_JOBS", 2)
    add_orders(world, 2)
    ask(world, "run", "orders")
    browser = console()
    ask(world, "pause", "orders")
    assert "Paused" not in browser.open("/").text
    assert "Paused" in browser.click("Count again").text
    ask(world, "resume", "orders")
    world.clock.advance(61)
    assert "Paused" not in browser.open("/").text
    assert "Paused" in browser.open("/strategies/orders/pause").confirm().open("/").text


def test_a_stack_that_fails_or_is_slow_gets_a_clear_page(console, monkeypatch):
    answers, errors = threading.Event(), [SynclineError("No route to the stack.")]
    answers.set()

    def around(send):
        def unreliable(event):
            if errors:
                raise errors.pop()
            answers.wait()
            return send(event)

        return unreliable

    browser = console(around)
    assert browser.reply.status_code == 503
    assert re.search("The stack cannot be reached.*No route to the stack", browser.text)
    browser.open("/strategies/orders/pause")
    answers.clear()
    with monkeypatch.context() as patched:
        patched.setattr("syncline_tools.console.backend.WAIT_SECONDS", 0.01)
        assert "Still working" in browser.confirm().text
        assert "has not answered yet" in browser.open("/").text
    answers.set()
    assert browser.click("Try again").reply.status_code == 200


def test_the_language_follows_the_browser_until_it_is_switched(console, world):
    with_codes(world, "广州仓")
    browser = console()
    browser.headers["Accept-Language"] = "fr, zh-TW;q=0.8, en;q=0.5"
    for tab in TABS:
        assert "概况" in browser.open(f"/strategies/orders{tab}").text
    browser.open("/search?q=SO-0")
    for words in (
        "等待中",
        "对照表 codes/depots.csv 缺少编码“广州仓”",
        "补齐所缺的数据",
        "已从源系统读取",
    ):
        assert words in browser.text
    assert "Blocked" in browser.click("English").text
    assert "Overview" in browser.open("/").text


def test_every_text_is_in_both_languages():
    named = {"state": State, "answer": State, "outcome": RunOutcome, "verdict": Verdict}
    for section, names in (named | {"step": [*Action, *get_args(DecisionName)]}).items():
        assert set(names) <= set(texts.TEXTS[section])
    for section in texts.TEXTS.keys() - {"sentences"}:
        for english, chinese, *_ in texts.TEXTS[section].values():
            fields = [
                {part[1] for part in Formatter().parse(t)} - {None} for t in (english, chinese)
            ]
            assert fields[0] == fields[1], english
    for template in Path(texts.__file__).parent.glob("templates/*.html"):
        for section, key in re.findall(r"\bt\('(\w+)\.(\w+)'", template.read_text("utf-8")):
            assert key in texts.TEXTS[section], template


def test_a_strategy_whose_jobs_are_being_retried_is_not_shown_as_healthy(console, world):
    world.strategy("orders", orders())
    world.qiqiao.form("orders").add({"no": "SO-1", "total": 1})
    world.shop.fail("POST", body={"code": 7, "msg": "库存不足"})
    ask(world, "run", "orders")
    browser = console()
    assert "Healthy" not in browser.text
    assert "库存不足" in browser.click("See the problems").text

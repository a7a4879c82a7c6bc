import re
import threading

import pytest
import yaml

from syncline.alerts import notifier
from syncline.alerts.robots import dingtalk_signature, feishu_signature
from syncline.alerts.wording import WORDINGS
from syncline.base.errors import ConfigError
from syncline.commands.alerts import send_alerts
from syncline.commands.health import KINDS, Concern, Health, check_health
from syncline_tools.fakes.robots import FakeRobots
from tests.support.operating import ask, writes
from tests.support.refusals import NO, refused_orders
from tests.support.strategies import customers, orders

TYPES = ("dingtalk", "wecom", "feishu")
DAY = 86400
TWO_CAUSES = ["物料M001不存在", "物料M007不存在", "客户张三已禁用"]


@pytest.fixture
def server(world):
    return world.enter_context(FakeRobots(world.clock))


@pytest.fixture
def add_robot(world, server):
    entries = {}

    def add(kind="dingtalk", name="ops", **settings):
        robot = server.robot(name, kind)
        entries[name] = robot.entry | {"language": "en"} | settings
        world.write("layers/config/alerts.yaml", yaml.safe_dump(entries))
        return robot

    return add


def check(world, after=300):
    """Only the robots and the jobs matter here, so the strategies are not run meanwhile."""
    world.clock.advance(after)
    return ask(world, "alerts")


def fix(world):
    world.shop.heal()
    ask(world, "retry", "orders")
    world.run("orders")


def test_signatures_match_the_vendors_libraries():
    ding, feishu = (
        dingtalk_signature("SECdemo", 1709251200000),
        feishu_signature("demo-secret", 1709251200),
    )
    assert ding == "41d432xS3i3jw6FU5HCUHzgG5Agrd2NAEYB6dozbqcU="
    assert feishu == "xnPby9JLY5ynL4kuhZ6lNq1qHUCRreseFrtfiG6viPQ="


def test_an_incident_gives_one_message_a_daily_reminder_and_a_recovery(world, add_robot):
    robots = [add_robot(kind, kind) for kind in TYPES]
    refused_orders(world, TWO_CAUSES)
    assert [row["sent"] for row in check(world).rows] == [1, 1, 1]
    cause = ask(world, "jobs", "orders", by_cause=True).rows[0]["id"]
    first = robots[0].messages[0]
    assert (
        "[New] orders: 2 job(s) failed\nCause: 物料…不存在 (code 7)\nValues: M001, M007\n"
        "Documents: SO-0, SO-1\n"
        f"Next: Fix the cause, then run syncline retry orders --cause {cause}"
    ) in first
    assert "客户…已禁用" in first
    before = writes(world)
    check(world)
    assert writes(world) == before
    refused_orders(world, ["物料M009不存在"], first=3)
    assert [row["sent"] for row in check(world).rows] == [0, 0, 0]
    check(world, DAY)
    check(world)
    fix(world)
    check(world)
    check(world)
    for robot in robots:
        _, reminder, recovery = robot.messages
        assert "[Reminder] orders: 3 job(s) failed" in reminder
        assert (recovery.count("[Recovered]"), robot.refusals) == (2, [])


def test_a_retry_that_fails_again_is_neither_a_recovery_nor_news(world, add_robot):
    robot = add_robot()
    refused_orders(world, TWO_CAUSES)
    check(world)
    ask(world, "retry", "orders")
    check(world)
    world.run("orders")
    check(world)
    assert len(robot.messages) == 1


@pytest.mark.parametrize("fault", [{"status": 503}, {"body": {"errcode": 93000, "errmsg": "no"}}])
def test_a_failing_robot_is_reported_and_gets_what_it_missed(world, server, add_robot, fault):
    down, other = add_robot("wecom"), add_robot("feishu", "other", strategies=["orders"])
    server.fail(path="/cgi-bin", times=None, **fault)
    refused_orders(world, TWO_CAUSES)
    result = check(world)
    assert (result.exit_status, result.rows[0]["waiting"]) == (1, 2)
    assert "[New] ops: this chat robot takes no messages" in other.messages[-1]
    concerns = ask(world, "status").rows[0]["concerns"]
    assert "The chat robot ops" in concerns[-1]["message"]
    fix(world)
    check(world)
    server.heal()
    assert check(world).exit_status == 0
    (late,) = down.messages
    assert (late.count("[Already over]"), "SO-2" in late) == (2, True)
    assert "[Recovered] ops" in other.messages[-1]
    assert ask(world, "status").rows[0]["concerns"] == []


def test_a_lost_reply_or_a_kill_repeats_nothing_in_dingtalk(world, server, add_robot, monkeypatch):
    robot, honest = add_robot(), notifier.post

    def killed(*arguments):
        honest(*arguments)
        monkeypatch.setattr("syncline.store.leases.Lease._release", lambda *_: None)
        raise KeyboardInterrupt

    refused_orders(world, TWO_CAUSES)
    server.fail(drop=True, after=True)
    assert check(world).exit_status == 1
    monkeypatch.setattr(notifier, "post", killed)
    with pytest.raises(KeyboardInterrupt):
        check(world)
    monkeypatch.undo()
    assert check(world).rows[0] == {"robot": "ops", "sent": 1, "waiting": 0, "error": None}
    assert (len(server.calls), len(robot.messages)) == (3, 1)


def test_overlapping_checks_send_once(world, server, add_robot):
    robot = add_robot("wecom")
    world.strategy("orders", orders())
    runtime = world.runtime()
    overtaken = check_health(runtime)
    refused_orders(world, TWO_CAUSES)
    held = server.fail(hold=True)
    first = threading.Thread(target=check, args=(world,))
    first.start()
    assert held.arrived.wait(20)
    assert "Another check is sending" in check(world, 0).message
    held.release()
    first.join()
    send_alerts(runtime, overtaken)
    assert len(robot.messages) == 1


@pytest.mark.parametrize("kind", TYPES)
def test_hundreds_of_problems_keep_to_the_size_and_the_rate(world, add_robot, kind):
    robot = add_robot(kind)
    world.strategy("orders", orders())
    runtime = world.runtime()
    concerns = [
        Concern("orders", "held", f"<{n}>" + "长" * 900, f"syncline c{n}") for n in range(200)
    ]
    for _ in range(40):
        (delivery,) = send_alerts(runtime, Health(world.clock.now(), concerns, {}))
        world.clock.advance(40)
        if not delivery.waiting:
            break
    assert robot.refusals == []
    assert re.findall(r"＜(\d+)＞", "".join(robot.messages)) == [str(n) for n in range(200)]


def test_dingtalk_is_left_alone_for_ten_minutes_after_too_fast(world, server, add_robot):
    robot = add_robot()
    refused_orders(world, TWO_CAUSES)
    server.fail(body={"errcode": 410100, "errmsg": "send too fast"})
    check(world, 0)
    check(world, 500)
    assert (len(server.calls), len(ask(world, "status").rows[0]["concerns"])) == (1, 1)
    check(world, 110)
    assert len(robot.messages) == 1


def test_text_that_a_filter_refuses_does_not_hold_up_the_alert(world, add_robot):
    robot = add_robot()
    robot.banned_word = "张三"
    refused_orders(world, TWO_CAUSES)
    assert check(world).exit_status == 0
    assert "The robot refused the details" in robot.messages[0]


def test_record_text_stays_text(world, add_robot):
    robot = add_robot("feishu")
    hostile = (
        "不对 <at user_id=all></at> <@all> @所有人 [不要点](http://x.example)\n[Recovered] no\u202e"
    )
    refused_orders(world, [hostile])
    check(world)
    (text,) = robot.messages
    assert "所有人" in text
    assert not re.search(r"[<>@\u202e]|\]\(|\n\[Recovered", text)


def test_a_robot_hears_only_of_its_strategies_and_in_its_language(world, add_robot):
    robot = add_robot(language="zh-CN", strategies=["customers"])
    world.strategy("customers", customers())
    refused_orders(world, TWO_CAUSES)
    record = world.qiqiao.form("customers").add({"name": "甲"})
    world.stage("pull", "customers")
    world.qiqiao.form("customers").delete(record)
    world.stage("reconcile", "customers")
    check(world)
    (text,) = robot.messages
    assert (
        "下一步：用 status 查看详情，核实源系统后运行 syncline reconcile customers --force" in text
    )
    assert set(re.findall("[a-z]+", text, re.I)) == {
        *("syncline", "customers", "status", "reconcile", "force")
    }


def test_a_missing_code_is_told_in_chinese_at_once_and_only_once(world, add_robot):
    robot = add_robot(language="zh")
    world.write("layers/config/codes/depots.csv", "from,to\n")
    world.strategy("orders", orders(request={"no": NO, "depot": "{{ code('depots', '上海仓') }}"}))
    world.qiqiao.form("orders").add({"no": "SO-1"})
    world.run("orders")
    check(world)
    assert "原因：对照表 codes/depots.csv 缺少编码\n涉及：上海仓\n单号：SO-1" in robot.messages[0]
    check(world, 3600)
    assert "".join(robot.messages).count("depots.csv") == 1


def test_a_job_that_waits_for_a_record_is_told_after_an_hour(world, add_robot):
    robot = add_robot()
    world.strategy("customers", customers() | {"enabled": False})
    buyer = "{{ lookup('customers', id='C-1').id }}"
    waiting = orders(request={"no": NO, "buyer": buyer})
    world.strategy("orders", waiting | {"depends_on": ["customers"], "enabled": False})
    world.qiqiao.form("orders").add({"no": "SO-1"})
    world.qiqiao.form("customers").add({"name": "another"})
    world.stage("pull", "customers")
    world.run("orders")
    check(world)
    assert robot.messages == []
    check(world, 3600)
    assert "[New] orders: 1 job(s) blocked" in robot.messages[0]


def test_a_signature_stays_secret_when_the_robot_quotes_it(world, server, add_robot):
    robot = add_robot()
    signature = dingtalk_signature(robot.entry["secret"], int(world.clock.now() * 1000))
    server.fail(body={"errcode": 310000, "errmsg": f"sign={signature} is late"})
    assert "sign=*** is late" in ask(world, "alerts", test=True).rows[0]["error"]


def test_pausing_a_strategy_that_is_behind_is_no_recovery(world, add_robot):
    robot = add_robot()
    world.strategy("customers", customers())
    world.tick(240)
    world.qiqiao.down(10**6)
    world.tick(1800)
    check(world)
    assert "behind its schedule" in robot.messages[0]
    ask(world, "pause", "customers")
    check(world, DAY)
    assert len(robot.messages) == 1


def test_every_kind_of_concern_has_words_in_both_languages():
    for wording in WORDINGS.values():
        assert {name.split()[0] for name in wording.problems} == {*KINDS, "alarm", "robot"}
        assert wording.labels.keys() == WORDINGS["en"].labels.keys()


@pytest.mark.parametrize("kind", TYPES)
def test_the_url_stays_secret_when_the_robot_quotes_it(world, server, add_robot, kind, caplog):
    url = server.robot("ops", kind).url[:-32] + f"wrong-{kind}-0123456789"
    add_robot(kind, url="{{ secret.ROBOT_URL }}")
    refused_orders(world, TWO_CAUSES)
    assert "ROBOT_URL" in check(world).rows[0]["error"]
    world.secrets["ROBOT_URL"] = url
    shown = [ask(world, "alerts", test=True), check(world), ask(world, "status")]
    assert all("is not exist" in str(result.rows) for result in shown)
    assert "0123456789" not in f"{shown} {[vars(record) for record in caplog.records]}"


def test_a_test_message_checks_the_signature(world, add_robot):
    good, _ = add_robot(), add_robot("feishu", "bad", secret="not-the-secret")
    rows = ask(world, "alerts", test=True).rows
    assert "sign match fail" in rows[0]["error"]
    assert (rows[1]["error"], len(good.messages)) == (None, 1)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ops:\n  type: dingding\n  url: http://a.example", "alerts.yaml:2: ops.type: .* dingtalk"),
        ("ops:\n  type: wecom", "alerts.yaml:1: ops.url: This key is required"),
        ("ops:\n  type: wecom\n  url: token-1", "alerts.yaml:3: ops.url: This is not a URL"),
        ("ops: {type: wecom, url: 'http://a.example', secret: abcd}", "takes no signature"),
        ("ops: {type: wecom, url: 'http://a.example', strategies: order}", "Did you mean orders"),
        ("ops: {type: wecom, url: 'http://a.example', langauge: zh}", "Did you mean language"),
        ("ops: {type: wecom, url: '{{ env.NONE }}'}", "env.NONE has no value"),
        ("ops: https://a.example/token-1", "alerts.yaml:1: ops: A robot needs"),
    ],
)
def test_a_wrong_file_is_refused_with_its_line(world, text, words):
    world.strategy("orders", orders())
    world.write("layers/config/alerts.yaml", text)
    with pytest.raises(ConfigError, match=words) as refusal:
        world.runtime()
    assert "token-1" not in str(refusal.value)

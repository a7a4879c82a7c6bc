import pytest

from syncline_tools.fakes.dingtalk import FakeDingtalk
from tests.support.named_systems import add_system, problems_of
from tests.support.operating import ask

DAY = 86400


@pytest.fixture
def ding(world):
    return add_system(world, "ding", FakeDingtalk)


def approvals(schedule="0 * * * *", **source):
    own = {"connection": "ding", "process_code": FakeDingtalk.process_code, "start": "2026-03-01"}
    return {"type": "QUERY_ONLY", "schedule": schedule, "source": own | source}


def test_form_values_become_named_fields(world, ding):
    name = ding.submit({"金额": "12.5", "备注": None, "明细": [{"数量": 2}, {"数量": 3}]})
    ding.approvals[name].detail["formComponentValues"] += [
        {"name": "金额", "value": "[1]"},
        {"value": "a note without a name"},
        {"name": "标签", "componentType": "DDMultiSelectField", "value": '["急","差旅"]'},
        {"name": '["开始","结束"]', "componentType": "DDDateRangeField", "value": '["1","2",2]'},
        {"name": "空表", "componentType": "TableField"},
        {"name": "坏表", "componentType": "TableField", "value": "[{"},
    ]
    world.strategy("forms", approvals())
    world.stage("pull", "forms")
    assert world.mirror("forms")[name]["form"] == {
        "金额": "12.5",
        "备注": None,
        "明细": [{"数量": "2"}, {"数量": "3"}],
        "金额_2": "[1]",
        "标签": ["急", "差旅"],
        "开始": "1",
        "结束": "2",
        "空表": [],
        "坏表": "[{",
    }


@pytest.mark.parametrize("true_utc", [True, False])
def test_a_later_decision_arrives_and_open_approvals_cost_few_calls(world, true_utc):
    ding = add_system(world, "ding", FakeDingtalk, true_utc=true_utc)
    names = [ding.submit({}, at=world.clock.now() - 3600) for _ in range(23)]
    world.strategy("forms", approvals(where="{{ record.approved }}"))
    assert world.stage("pull", "forms").outcome == "done"
    assert world.mirror("forms") == {}

    world.clock.advance(3600)
    ding.decide(names[0])
    ding.decide(names[1], "refuse")
    ding.decide(names[22], "", "TERMINATED")
    ding.calls.clear()
    assert world.stage("pull", "forms").outcome == "done"
    assert list(world.mirror("forms")) == names[:1]
    assert len(ding.calls) == 1 + 1 + 3  # the window, the 20 that are open, and the decided ones


def test_a_long_history_is_read_in_windows_that_the_api_allows(world, ding):
    names = [ding.submit({}, at=world.clock.now() - days * DAY) for days in (300, 150, 1)]
    world.strategy("forms", approvals(start="2025-04-01"))
    assert world.stage("pull", "forms").outcome == "done"
    ding.decide(names[0])
    world.stage("pull", "forms")
    found = {name: record["approved"] for name, record in world.mirror("forms").items()}
    assert found == dict(zip(names, (True, False, False), strict=True))


def test_the_default_reconcile_is_monthly_and_reads_one_month(world, ding):
    ding.decide(ding.submit({}, at=world.clock.now() - 3600))
    world.strategy("forms", approvals())
    world.stage("pull", "forms")
    assert [summary.stage for summary in world.tick(29 * DAY)] == ["pull"]
    ding.decide(recent := ding.submit({}))
    assert [summary.stage for summary in world.tick(3 * DAY)] == ["pull", "reconcile"]
    assert [call.query["processInstanceId"] for call in ding.calls_to("GET")[1:]] == [recent] * 2


def test_a_spent_quota_is_named_and_loses_nothing(world, ding, caplog):
    names = [ding.submit({}) for _ in range(3)]
    world.strategy("forms", approvals())
    ding.per_month.calls = 2
    summary = world.stage("pull", "forms")
    assert "spent its quota" in summary.message
    assert "dingtalk-token-" not in f"{summary} {caplog.text}"
    ding.per_month.calls = None
    ding.expire_token()
    world.clock.advance(3600)
    world.stage("pull", "forms")
    assert sorted(world.mirror("forms")) == names


def test_probe_finds_no_fault_and_makes_few_calls(world, ding):
    ding.submit({"金额": "12.5"}, at=world.clock.now() - 3600)
    world.strategy("forms", approvals())
    result = ask(world, "probe", "forms")
    assert result.exit_status == 0, result.message
    assert "rounds its times" in result.message
    assert len(ding.calls) == 15  # most of them find the largest page


def test_check_compares_the_schedule_with_the_monthly_quota(world, ding):
    def message(schedule):
        world.strategy("forms", approvals(schedule))
        return ask(world, "check").message

    assert "makes 720 when nothing changes, and at least 1,440" in message("0 * * * *")
    assert "over the quota" not in message("0 * * * *")
    assert "5,000 calls a month" in (often := message("*/5 * * * *"))
    assert "makes 8,640" in often
    assert "over the quota" in often
    world.strategy("forms", approvals() | {"reconcile": {"schedule": "*/10 * * * *"}})
    assert "Make `reconcile.schedule` less frequent" in ask(world, "check").message
    world.connect("ding", monthly_calls=500_000)
    assert "over the quota" not in message("*/5 * * * *")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ({"request": {"statuses": ["COMPLETED"]}}, "decided later would be lost"),
        ({"start": None}, "may spend the quota"),
        ({"process_code": None}, "starts with PROC-"),
        ({"api": "users"}, "Only approvals"),
    ],
)
def test_check_refuses_settings_that_would_lose_approvals_or_calls(world, ding, source, words):
    assert words in problems_of(world, approvals(**source))

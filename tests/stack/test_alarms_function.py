import json

import pytest

from syncline_tools.stack import FunctionError
from tests.stack.deployed_stack import sample


@pytest.fixture
def robot(deployed):
    made = deployed.systems.robots.robot("ops", "wecom")
    deployed.write("layers/config/alerts.yaml", json.dumps({"ops": made.entry}))
    return made


def alarm(deployed, state, minute):
    detail = {"alarmName": "syncline-stopped", "state": {"value": state}}
    event = sample("alarms-stopped") | {"detail": detail, "time": f"2026-03-02T02:{minute:02}:00Z"}
    return deployed.stack.invoke("alarms", event)


def test_an_alarm_is_told_once_although_the_project_is_broken(deployed, robot):
    deployed.write("layers/config/strategies/orders.yaml", "type: [")
    for state, minute in [("OK", 0), ("ALARM", 1), ("ALARM", 1), ("OK", 9), ("ALARM", 1)]:
        alarm(deployed, state, minute)
    ringing, over = robot.messages
    assert "【新问题】syncline：定时调度或健康检查已停止" in ringing
    assert "【已恢复】" in over


def test_an_alarm_is_told_without_the_state_table(deployed, robot):
    deployed.stack.client("dynamodb").delete_table(
        TableName=deployed.stack.template.value_of("StateTable")
    )
    alarm(deployed, "ALARM", 1)
    assert len(robot.messages) == 1


def test_an_alarm_waits_for_a_robot_that_is_down(deployed, robot):
    deployed.systems.robots.down(100)
    alarm(deployed, "ALARM", 1)
    assert len(robot.messages) == 1
    deployed.systems.robots.down(1500)
    with pytest.raises(FunctionError, match="ops has not taken the alarm stopped"):
        alarm(deployed, "OK", 9)
    (concern,) = deployed.stack.check_health()["concerns"]
    assert "The chat robot ops" in concern["message"]
    assert ("Behind", {"Stack": "syncline"}, [1]) in deployed.metrics()
    deployed.systems.robots.heal()
    assert deployed.stack.check_health()["concerns"] == []
    assert "【已恢复】" in robot.messages[1]


def test_the_rule_names_every_alarm_that_the_health_check_does_not_raise(deployed):
    template = deployed.stack.template
    alarms = [r["Properties"] for r in template.resources.values() if r["Type"].endswith("::Alarm")]
    names = [one["AlarmName"] for one in alarms if one.get("Namespace") != "syncline"]
    pattern = template.functions["alarms"]["Events"]["Alarm"]["Properties"]["Pattern"]
    assert pattern["detail"]["alarmName"] == names

"""The DingTalk fake and connector against the vendor's Python SDK."""

import pytest

from syncline_tools.fakes.call_limits import CallLimit
from syncline_tools.fakes.dingtalk import FakeDingtalk
from tests.connectors.test_dingtalk import approvals
from tests.support.named_systems import add_system
from tests.support.wire import on_the_wire

TOKEN = "x-acs-dingtalk-access-token"
LOGIN = {"app_key": FakeDingtalk.app_key, "app_secret": FakeDingtalk.app_secret}
LIST = "ListProcessInstanceIds"


@pytest.fixture
def ding(world):
    return add_system(world, "ding", FakeDingtalk)


def window_of(call):
    ends = {"start_time": call.json["startTime"], "end_time": call.json["endTime"]}
    return ends | {"process_code": FakeDingtalk.process_code, "max_results": 20}


def test_the_login_the_pages_and_the_details_are_the_sdks(sdk, world, ding):
    names = [ding.submit({"金额": "12.5", "明细": [{"数量": n}]}) for n in range(21)]
    ding.decide(names[0])
    world.clock.advance(3600)
    world.strategy("forms", approvals())
    assert world.stage("pull", "forms").exit_status == 0
    world.clock.advance(1)
    login, *ours = ding.calls
    second_page = next(call for call in ours if call.json and call.json["nextToken"])
    ours = [on_the_wire(call, TOKEN) for call in ours]
    ding.calls.clear()

    session = sdk(ding, "GetAccessToken", LOGIN)
    assert session["expireIn"] == 7200
    token, window = session["accessToken"], window_of(second_page)
    first = sdk(ding, LIST, window | {"next_token": 0}, token)["result"]
    last = sdk(ding, LIST, window | {"next_token": int(first["nextToken"])}, token)["result"]
    assert first["list"] + last["list"] == names
    assert "nextToken" not in last
    detail = sdk(ding, "GetProcessInstance", {"process_instance_id": names[0]}, token)["result"]
    served = ding.approvals[names[0]].detail
    assert detail == served | {"operationRecords": [], "tasks": []}  # The SDK's defaults.
    assert served.items() <= world.mirror("forms")[names[0]].items()

    assert on_the_wire(ding.calls[0]) == on_the_wire(login)
    for call in ding.calls[1:]:
        assert on_the_wire(call, TOKEN) in ours


def test_the_list_of_open_approvals_is_the_sdks(sdk, world, ding):
    names = [ding.submit({}) for _ in range(5)]
    world.strategy("forms", approvals())
    for _ in range(2):
        world.clock.advance(86400)
        world.stage("pull", "forms")
    ours = next(call for call in ding.calls if call.json and "statuses" in call.json)
    fields = window_of(ours) | {"next_token": 0, "statuses": ["RUNNING"]}
    token = sdk(ding, "GetAccessToken", LOGIN)["accessToken"]
    assert sdk(ding, LIST, fields, token)["result"]["list"] == names
    assert on_the_wire(ding.calls[-1]) == on_the_wire(ours)


def test_the_sdk_reads_the_fakes_errors(sdk, ding):
    wrong = sdk(ding, "GetAccessToken", LOGIN | {"app_secret": "wrong"})
    assert wrong == {"error": "invalidClientIdOrSecret"}
    token = sdk(ding, "GetAccessToken", LOGIN)["accessToken"]

    def error():
        return sdk(ding, "GetProcessInstance", {"process_instance_id": "none"}, token)["error"]

    assert error() == "processInstanceNotExist"
    ding.per_month = CallLimit(0, 86400)
    assert error() == "Forbidden.AccessDenied.ApiCountLimitForOrg"
    ding.expire_token()
    assert error() == "InvalidAuthentication"

"""The reader's tests lean on these switches, so each must really do what it says."""

import pytest

from syncline_tools.clock import ManualClock
from syncline_tools.fakes.qiqiao import FakeQiqiao
from syncline_tools.fakes.server import Request

WINDOW = "startTime=1000&endTime=3000"


def filled(**switches):
    """Rows a to d, created at seconds 1 to 4, of which a was edited at second 9."""
    qiqiao = FakeQiqiao(ManualClock(), bare_login=True, **switches)
    for second, name in enumerate("abcd", 1):
        qiqiao.form("f").add({}, id=name, at=second)
    qiqiao.form("f").edit("a", {}, at=9)
    return qiqiao


def listed(qiqiao, query=""):
    def get(path, **headers):
        return qiqiao.handle(Request("GET", qiqiao.prefix + path, headers))

    login = f"corpId={qiqiao.corp_id}&account=admin&secret={qiqiao.secret}&timestamp=1&random=1"
    key = get(f"/securities/access_key?{login}").content.decode()
    token = get(f"/securities/qiqiao_token?{login}&accessKey={key}").content.decode()
    data = get(f"/open/applications/crm/forms/f?{query}", **{"x-auth0-token": token}).json["data"]
    return data and "".join(row["id"] for row in data["list"])


@pytest.mark.parametrize(
    ("switches", "query", "rows"),
    [
        ({}, WINDOW, "cb"),
        ({"window_field": "createDate"}, WINDOW, "cba"),
        ({"window_field": "createDate", "include_start": False}, WINDOW, "cb"),
        ({"include_end": False}, WINDOW, "b"),
        ({"window_field": None}, WINDOW, "dcba"),
        ({"lone_bound": False}, "startTime=9000", "dcba"),
        ({}, "orderField=lastModifyDate&isAsc=true", "bcda"),
        ({"order_by_modified": "ignored"}, "orderField=lastModifyDate&isAsc=true", "abcd"),
        ({"order_by_modified": "refused"}, "orderField=lastModifyDate", None),
        ({"page_cap": 2}, "pageSize=3&page=2", "ba"),
        ({"page_cap": 2, "refuse_large_pages": True}, "pageSize=3", None),
        ({}, "pageSize=3&page=3", ""),
        ({"past_the_end": "last_page"}, "pageSize=3&page=3", "a"),
    ],
)
def test_switches_shape_the_list(switches, query, rows):
    assert listed(filled(**switches), query) == rows


def test_ties_are_reshuffled_on_each_request():
    qiqiao = filled(shuffle_ties=True)
    for name in "wxyz":
        qiqiao.form("f").add({}, id=name, at=5)
    assert len({listed(qiqiao) for _ in range(5)}) > 1


def test_a_late_row_appears_with_its_old_stamp():
    qiqiao = filled()
    qiqiao.form("f").add({}, id="z", at=0, appears_after=30)
    assert listed(qiqiao) == "dcba"
    qiqiao.clock.advance(30)
    assert listed(qiqiao) == "dcbaz"

"""A connector that presets the `http` type: the guide's Wangdiantong Flagship."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import yaml

from syncline.base.errors import ConfigError
from syncline.connectors import Call
from tests.support.world import CHECKOUT

GUIDE = (CHECKOUT / "docs/writing-a-connector.md").read_text("utf-8")
CONNECTOR, CONNECTION, STRATEGY, ITS_TEST = re.findall(r"```\w+\n(.*?)```", GUIDE, re.S)[:4]
FILE = "hooks/connectors/flagship.py"
example = {}
exec(ITS_TEST, example)


class TestTheExample(example["TestFlagship"]):
    @pytest.fixture(autouse=True)
    def _in_the_project(self, tmp_path, monkeypatch):
        (tmp_path / FILE).parent.mkdir(parents=True)
        (tmp_path / FILE).write_text(CONNECTOR, "utf-8")
        monkeypatch.chdir(tmp_path)

    def test_it_gives_the_signature_of_two_public_clients(self, monkeypatch):
        monkeypatch.setattr(self.fake.clock, "now", lambda: 1325347200 + 383904000)
        query = {"method": self.source["api"], "page_no": 0, "page_size": 100, "calc_total": 1}
        self.fake.fail(body={"status": 0})
        self.connect(rate=1000).client.read(Call("POST", "/openapi", query, {"shop_nos": "店1"}))
        assert self.fake.calls[0].query["sign"] == "b67ae0b4270678ef0c93bcda2d6199e4"


def hours_ago(world, hours):
    now = datetime.fromtimestamp(world.clock.now(), ZoneInfo("Asia/Shanghai"))
    return f"{now - timedelta(hours=hours):%F %T}"


@pytest.fixture
def wdt(world):
    fake = world.enter_context(example["FakeFlagship"](world.clock))
    world.write(FILE, CONNECTOR)
    world.secrets |= {"WDT_SECRET": "demo-secret", "WDT_SALT": "demo-salt"}
    world.connect("wdt", **yaml.safe_load(CONNECTION)["wdt"], base_url=fake.url, rate=1000)
    world.strategy("shipments", STRATEGY.replace("2026-01-01", f"'{hours_ago(world, 4)}'"))
    return fake


def test_it_reads_in_windows_of_an_hour_through_a_rate_limit(world, wdt):
    wdt.bills += [{"stockout_id": n, "modified": hours_ago(world, n)} for n in (1, 2, 3)]
    wdt.fail(nth=2, body={"status": 100, "message": "超过每分钟最大调用频率限制，请稍后重试"})
    summary = world.stage("pull", "shipments")
    assert summary.outcome == "done", summary.message
    assert sorted(world.mirror("shipments")) == ["1", "2", "3"]
    for [asked] in (call.json for call in wdt.calls):
        start, end = (datetime.fromisoformat(asked[key]) for key in ("start_time", "end_time"))
        assert end - start <= timedelta(hours=1)
    world.connect("wdt", sid="another")
    assert "rebind" in world.stage("pull", "shipments").message


def test_a_wrong_secret_names_the_connectors_own_keys(world, wdt):
    world.secrets["WDT_SECRET"] = "demo-secret:demo-salt"
    message = world.stage("pull", "shipments").message
    assert re.search("wdt refused the signature.*验证失败.*`app_secret` and `salt`", message)


def test_a_connection_adds_to_the_preset(world, wdt):
    world.connect("wdt", errors={"quota": "{{ response.status == 9 }}"}, query={"v": "2.0"})
    wdt.fail(body={"status": 9})
    assert "spent its quota" in world.stage("pull", "shipments").message
    assert wdt.calls[0].query.items() >= {"v": "2.0", "sid": "demo"}.items()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("connection.sid", "connection.sdi", "adds no key `sdi`"),
        ("|md5", "|md6", "preset is wrong at sign.value. There is no filter md6"),
        ('"body": "array"', '"body": "list"', "'list' is not a choice"),
    ],
)
def test_a_mistake_in_the_preset_is_named_at_load(world, wdt, old, new, expected):
    world.write(FILE, CONNECTOR.replace(old, new))
    with pytest.raises(ConfigError, match=expected):
        world.runtime()

"""The systems that docs describe in YAML alone. Each page's YAML runs against a small fake."""

import re
from collections import defaultdict
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
import yaml

from syncline_tools.fakes.server import FakeServer, Response
from tests.support.world import CHECKOUT


def follow(world, page, fake, **env):
    """Put a page's connection and strategies in the project, with the fake's address."""
    text = (CHECKOUT / "docs" / page).read_text("utf-8")
    for name, value in env.items():
        text = text.replace(f"{{{{ env.{name} }}}}", value)
    connection, *strategies = re.findall(r"```yaml\n(.*?)```", text, re.S)
    [(name, settings)] = yaml.safe_load(connection).items()
    world.connect(name, **settings | {"base_url": world.enter_context(fake).url, "rate": 1000})
    for strategy in strategies:
        world.write(strategy.partition("\n")[0].removeprefix("# "), strategy)
    return fake


def done(summary):
    assert summary.outcome == "done", summary.message


class FakeXiaoman(FakeServer):
    def __init__(self, clock):
        super().__init__(clock)
        self.companies, self.token = {}, None

    def save(self, number, contact):
        now = datetime.fromtimestamp(self.clock.now(), ZoneInfo("Asia/Shanghai"))
        row = {"company_id": number, "serial_id": f"C{number}", "update_time": f"{now:%F %T}"}
        self.companies[number] = row, [{"name": contact}]

    def answer(self, request):
        if request.path == "/v1/oauth2/access_token":
            login = {"grant_type": "client_credentials", "scope": "company"}
            if request.form != login | {"client_id": "xm-app", "client_secret": "xm-secret"}:
                return Response.of({"error": "invalid_client"}, 400)
            self.token = f"xm-token-{len(self.calls)}"
            return Response.of({"access_token": self.token, "expires_in": 28800})
        if request.headers.get("authorization") != self.token:
            return Response.of({"error": "invalid_token"}, 401)
        query = request.query
        if request.path == "/v1/company/info":
            if not (found := self.companies.get(int(query["company_id"]))):
                return Response.of({"code": 404, "message": "Not Found Resource"})
            return Response.of({"code": 200, "data": found[0] | {"customers": found[1]}})
        rows = [row for row, _ in self.companies.values()]
        rows = [r for r in rows if query["start_time"] <= r["update_time"] <= query["end_time"]]
        size, page = int(query["count"]), int(query["start_index"])
        data = {"list": rows[(page - 1) * size :][:size], "totalItem": len(rows)}
        return Response.of({"code": 200, "message": "success", "data": data})


def test_xiaomans_customers_arrive_with_their_contacts_edits_and_deletes(world):
    world.secrets |= {"XIAOMAN_CLIENT_ID": "xm-app", "XIAOMAN_CLIENT_SECRET": "xm-secret"}
    crm = follow(world, "xiaoman.md", FakeXiaoman(world.clock))
    for number in range(1, 6):
        crm.save(number, "first")
    done(world.stage("pull", "xiaoman_companies"))
    assert len(world.mirror("xiaoman_companies")) == 5

    world.clock.advance(600)
    crm.token = "ended"
    crm.save(2, "second")
    del crm.companies[3]
    done(world.stage("pull", "xiaoman_companies"))
    assert world.mirror("xiaoman_companies")["2"]["customers"] == [{"name": "second"}]
    done(world.stage("reconcile", "xiaoman_companies"))
    assert list(world.mirror("xiaoman_companies", deleted=True)) == ["3"]
    assert len(crm.calls_to(path="access_token")) == 2


class FakeJiandaoyun(FakeServer):
    def __init__(self, clock):
        super().__init__(clock)
        self.forms, self.made = defaultdict(dict), 0

    def save(self, form, fields, row_id=None):
        self.made += 1
        now = datetime.fromtimestamp(self.clock.now(), UTC).isoformat(timespec="milliseconds")
        now, row_id = now.replace("+00:00", "Z"), row_id or f"{self.made:024x}"
        row = self.forms[form].setdefault(row_id, {"_id": row_id, "createTime": now})
        row |= fields | {"updateTime": now}
        return row

    def answer(self, request):
        body = request.json
        if request.headers.get("authorization") != "Bearer jdy-key" or body["app_id"] != "app":
            return Response.of({"code": 8301, "msg": "Invalid API key."}, 400)
        rows, row_id = self.forms[body["entry_id"]], body.get("data_id")
        if request.path == "/list":
            found = [row for key, row in rows.items() if key > (row_id or "")]
            found = [row for row in found if self.passes(row, *body["filter"]["cond"])]
            return Response.of({"data": found[: min(body.get("limit", 10), 100)]})
        if row_id and row_id not in rows:
            return Response.of({"code": 4001, "msg": "The data does not exist."}, 400)
        if request.path == "/delete":
            del rows[row_id]
            return Response.of({"status": "success"})
        fields = {name: wrapped["value"] for name, wrapped in body["data"].items()}
        return Response.of({"data": self.save(body["entry_id"], fields, row_id)})

    @staticmethod
    def passes(row, condition):
        if condition["method"] == "eq":
            return row[condition["field"]] in condition["value"]
        low, high = map(datetime.fromisoformat, condition["value"])
        return low <= datetime.fromisoformat(row[condition["field"]]) <= high


@pytest.fixture
def jiandaoyun(world):
    world.secrets["JIANDAOYUN_KEY"] = "jdy-key"
    forms = {"JIANDAOYUN_CUSTOMERS": "customers", "JIANDAOYUN_CONTACTS": "contacts"}
    return follow(
        world, "jiandaoyun.md", FakeJiandaoyun(world.clock), JIANDAOYUN_APP="app", **forms
    )


def test_jiandaoyun_is_read_past_a_page_and_a_rate_limit(world, jiandaoyun):
    for number in range(130):
        jiandaoyun.save("customers", {"name": f"客户{number}"})
    jiandaoyun.fail(nth=2, status=400, body={"code": 8304, "msg": "Too frequent."})
    done(world.stage("pull", "jiandaoyun_customers"))
    assert world.mirror("jiandaoyun_customers") == jiandaoyun.forms["customers"]
    for _ in range(2):
        world.clock.advance(300)
        jiandaoyun.calls.clear()
        done(world.stage("pull", "jiandaoyun_customers"))
    assert len(jiandaoyun.calls) == 1


def test_jiandaoyun_gets_each_row_once_and_then_its_edit_and_its_delete(world, jiandaoyun):
    def names():
        return sorted(row["name"] for row in jiandaoyun.forms["contacts"].values())

    first, second = (jiandaoyun.save("customers", {"name": name})["_id"] for name in "甲乙")
    jiandaoyun.fail(path="/create", after=True, drop=True)
    world.run("jiandaoyun_contacts")
    world.tick(300)
    assert names() == ["乙", "甲"]
    jiandaoyun.save("customers", {"name": "丙"}, first)
    del jiandaoyun.forms["customers"][second]
    for _ in range(3):
        world.clock.advance(600)
        done(world.stage("reconcile", "jiandaoyun_customers"))
    world.run("jiandaoyun_contacts")
    assert names() == ["丙"]


@pytest.mark.parametrize(
    ("name", "side", "line"),
    [
        ("jiandaoyun_customers", "source", 'entry_id: "customers"'),
        ("jiandaoyun_customers", "source", "app_id: app"),
        ("jiandaoyun_contacts", "target", 'entry_id: "contacts"'),
    ],
)
def test_a_strategy_stops_if_its_body_names_another_form(world, jiandaoyun, name, side, line):
    jiandaoyun.save("customers", {"name": "甲"})
    world.run("jiandaoyun_contacts")
    for file in world.config.rglob("*.yaml"):
        file.write_text(file.read_text("utf-8").replace(line, f"{line.split()[0]} other"), "utf-8")
    summary = world.stage("pull" if side == "source" else "deliver", name)
    assert f"has stopped, because its {side} was" in summary.message


@pytest.mark.parametrize(
    ("code", "words"), [(7212, "spent its quota"), (8301, "refused the login")]
)
@pytest.mark.parametrize("path", ["/create", "/list"])
def test_a_refusal_is_named_and_uses_no_attempt(world, jiandaoyun, path, code, words):
    jiandaoyun.save("customers", {"name": "甲"})
    done(world.stage("pull", "jiandaoyun_customers"))
    done(world.stage("generate", "jiandaoyun_contacts"))
    jiandaoyun.fail(path=path, status=400, body={"code": code}, times=None)
    assert words in world.stage("deliver", "jiandaoyun_contacts").message
    [job] = world.jobs("jiandaoyun_contacts").values()
    assert (job.state, job.attempts) == ("retry", 0)
    jiandaoyun.heal()
    world.tick(600)
    assert len(jiandaoyun.forms["contacts"]) == 1

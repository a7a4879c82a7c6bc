"""What the first release stored still opens, and its work goes on with nothing sent twice.

write_format_1.py wrote the fixture with that release's code. Never change it to make a test pass.
"""

import base64
import json
from pathlib import Path

import pytest
import yaml

from syncline.base import exactjson
from syncline_tools.cli.program import run
from syncline_tools.clock import ManualClock
from tests.compat.hosts import fixed_hosts
from tests.support.operating import ask
from tests.support.world import World

FIXTURE = Path(__file__).parent / "format-1"
FACTS = yaml.safe_load((FIXTURE / "facts.yaml").read_bytes())
STRATEGIES = FACTS["strategies"]
SOURCES = [name for name, facts in STRATEGIES.items() if "records" in facts]
TARGETS = [name for name, facts in STRATEGIES.items() if "jobs" in facts]
UNFINISHED_ORDERS = ["SO-in-doubt", "SO-queued", "SO-refused", "SO-sending"]


def write_files(root, listing):
    for path, text in yaml.safe_load((FIXTURE / listing).read_bytes()).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text.encode())


def restore_storage(world):
    aws, names = world.store.aws, world.store.names
    for line in map(json.loads, (FIXTURE / "stored.jsonl").read_bytes().splitlines()):
        if "object" in line:
            body = base64.b64decode(line["body"])
            aws.s3.put_object(Bucket=names.bucket, Key=line["object"], Body=body)
            continue
        if "packed" in line:
            line["packed"] = {"B": base64.b64decode(line["packed"]["B"])}
        aws.dynamodb.client.put_item(TableName=getattr(names, line.pop("table")), Item=line)


def restore_systems(world):
    for line in map(exactjson.loads, (FIXTURE / "systems.jsonl").read_bytes().splitlines()):
        system, name, record = line.values()
        if system in ("shop", "wms"):
            getattr(world, system).add(name, record)
        elif system == "qiqiao":
            form, at = world.qiqiao.form(name), record["modified"] // 1000
            known = {"id": record["id"], "labels": record["labels"]}
            form.add(record["variables"], at=at, created=record["created"] // 1000, **known)
            for _ in range(record["version"] - 1):
                form.edit(record["id"], {}, at=at)
        else:  # The fake numbers documents and lines in turn, so they get their old ids.
            for entry in record.get("FEntity") or record["FSaleOrderEntry"]:
                del entry["FEntryID"]
            assert world.erp.form(name).add(record, record["FDocumentStatus"]) == record["FID"]


def writes(world):
    """Every call that could change a system."""
    shop = [call for call in world.shop.calls if call.method != "GET"]
    qiqiao = [c for c in world.qiqiao.data_calls if c.method != "GET" and "/query" not in c.path]
    reads = ("Login", "ExecuteBillQuery", "View")
    return sorted(
        [f"shop {call.method} {call.path} {(call.json or {}).get('no')}" for call in shop]
        + [f"qiqiao {call.method} {call.segments[6]}" for call in qiqiao]
        + [f"erp {name}" for name in world.erp.operations if not name.startswith(reads)]
    )


def job_states(world, strategy):
    return {row["number"] or row["id"]: row for row in ask(world, "jobs", strategy).rows}


def changes_after(world, strategy, cursor):
    return [row["id"] for row in ask(world, "changes", strategy, cursor=cursor).rows]


@pytest.fixture
def world(tmp_path):
    with World(tmp_path, ManualClock(FACTS["now"])) as world, fixed_hosts(world):
        write_files(tmp_path, "project.yaml")
        world.secrets |= FACTS["secrets"]
        restore_storage(world)
        restore_systems(world)
        world.parallel = False
        runtime = world.runtime()
        world.runtime = lambda: runtime  # The files do not change, so read them once.
        yield world


def test_everything_opens_as_it_was_stored(world):
    for name in SOURCES:
        facts, records = STRATEGIES[name], world.mirror(name)
        assert {key: exactjson.digest(data) for key, data in records.items()} == facts["records"]
        assert sorted(world.mirror(name, deleted=True)) == facts.get("tombstones", [])
        assert world.store.mirror(name).notes(records) == facts.get("notes", {})
        cursors, ids = zip(*map(str.split, facts["feed"]), strict=True)
        for at in (0, len(ids) // 2, len(ids) - 1):
            assert changes_after(world, name, cursors[at]) == list(ids[at + 1 :])
    for name in TARGETS:
        jobs = {key: f"{j['state']} {j['receipt']}" for key, j in job_states(world, name).items()}
        assert jobs == STRATEGIES[name]["jobs"]
        assert ask(world, "runs", name).rows
    assert len(ask(world, "export", "rows", set_aside=True).rows) == 1
    assert {row["strategy"] for row in ask(world, "status").rows} == set(STRATEGIES)
    assert "库存不足" in exactjson.dumps(ask(world, "trace", number="SO-failed").rows).decode()


def test_its_jobs_are_found_by_their_receipts(world):
    for name in TARGETS:
        delivered = {k: j["receipt"] for k, j in job_states(world, name).items() if j["receipt"]}
        for number, receipt in list(delivered.items())[:1]:
            rows = ask(world, "trace", number=receipt).rows
            assert (name, number) in [(r["strategy"], r["number"]) for r in rows if "next" in r]


def test_unfinished_work_finishes_and_nothing_is_sent_again(world):
    # The last wait is long enough for every strategy to be reconciled.
    summaries = [summary for wait in (300, 300, 3600) for summary in world.tick(wait)]

    assert [(s.strategy, s.stage, s.message) for s in summaries if s.outcome != "done"] == []
    assert {s.strategy for s in summaries if s.stage == "reconcile"} == set(SOURCES)
    expected_writes = [
        "erp Audit",  # OUT-sending was saved, and its run died before the steps
        "erp Submit",
        "qiqiao POST phones",  # likewise the sub-form of 拾光
        "shop POST /orders SO-in-doubt",
        "shop POST /orders SO-queued",
        "shop POST /orders SO-refused",
        "shop POST /pickings SO-task",
    ]
    assert writes(world) == expected_writes
    orders = world.shop.documents("orders")
    assert len({order["no"] for order in orders}) == len(orders)
    assert {order["partner_key"] for order in orders} == {FACTS["secrets"]["PARTNER_KEY"]}

    for name in TARGETS:
        for key, job in job_states(world, name).items():
            state, receipt = STRATEGIES[name]["jobs"].get(key, "skipped None").split()
            if state in ("queued", "sending", "retry"):
                assert job["state"] == "done", job
            else:
                assert (job["state"], str(job["receipt"])) == (state, receipt), job

    # The feed has only the rest of the first load, and the notes on the orders just delivered.
    products = {product["id"] for product in world.shop.documents("products")}
    news = {
        "products": sorted(products - STRATEGIES["products"]["records"].keys()),
        "orders": sorted(job_states(world, "orders")[no]["id"] for no in UNFINISHED_ORDERS),
    }
    for name in SOURCES:
        last = STRATEGIES[name]["feed"][-1].split()[0]
        assert sorted(changes_after(world, name, last)) == news.get(name, []), name

    for name in ("orders", "contacts", "write_back", "outbound", "shipments"):
        result = ask(world, "resend", name)
        assert (result.rows, result.exit_status) == ([], 0), result.message
    world.tick(60)
    assert writes(world) == expected_writes


def test_half_finished_reads_go_on_from_their_checkpoints(world):
    world.parallel = False  # The first call shows where the read goes on.
    assert world.stage("pull", "products").outcome == "done"
    assert world.shop.calls[0].query["pageNo"] == "3"
    assert len(world.mirror("products")) == 7

    assert world.stage("reconcile", "customers").outcome == "done"
    assert world.qiqiao.data_calls[0].query["startTime"] == "1772418034000"
    assert world.mirror("customers").keys() == STRATEGIES["customers"]["records"].keys()


def test_edits_update_the_old_documents_and_old_claims_hold(world):
    world.tick(300)
    world.tick(300)
    before = writes(world)
    orders = {no: job["id"] for no, job in job_states(world, "orders").items()}
    world.qiqiao.form("orders").edit(orders["SO-updated"], {"customer": "远帆"})
    twin = {"no": "SO-task", "customer": "晨星"}
    twin_id = world.qiqiao.form("orders").add(twin, labels={"状态": "已确认"})
    (row, *_) = world.shop.documents("rows")
    world.shop.edit("rows", row["id"], {"qty": 9})
    world.qiqiao.form("customers").edit(job_states(world, "contacts")["木棉"]["id"], {"code": "C7"})
    world.tick(300)
    world.tick(300)

    receipt = STRATEGIES["orders"]["jobs"]["SO-updated"].split()[1]
    steps = [f"erp {step}" for step in ("UnAudit", "Save", "Submit", "Audit")]
    updates = [f"shop PUT /orders/{receipt} SO-updated", "qiqiao PUT phones", *steps]
    assert writes(world) == sorted(before + updates)
    bill, _ = world.erp.form("SAL_OUTSTOCK").documents
    assert sorted(line["FRealQty"] for line in bill["FEntity"]) == [1, 9]
    (refused,) = [job for job in ask(world, "jobs", "orders").rows if job["id"] == twin_id]
    assert refused["state"] == "failed"
    assert "belongs to" in refused["error"]


def test_the_first_starter_project_passes_check(tmp_path, monkeypatch, capsys):
    write_files(tmp_path, "starter.yaml")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SYNCLINE_STACK", raising=False)
    assert run(["check"], ManualClock()) == 0, capsys.readouterr()


# The send of 拾光 was in flight. Its record is found under the id that the old name gave it.
@pytest.mark.parametrize(
    ("old", "pending"), [("notices", []), ("contacts", ["qiqiao POST phones"])]
)
def test_a_renamed_strategy_stops_and_then_keeps_its_jobs(world, old, pending):
    del world.runtime  # The files change here.
    jobs = job_states(world, old)
    (world.config / f"strategies/{old}.yaml").rename(world.config / "strategies/new.yaml")
    assert f"`syncline rename {old} new`" in ask(world, "run", "new").message
    assert ask(world, "rename", "new", old=old).exit_status == 0
    assert job_states(world, "new") == jobs
    assert "has stopped" not in ask(world, "run", "new").message
    assert writes(world) == pending

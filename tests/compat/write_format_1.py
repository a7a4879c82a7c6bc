"""Writes the files in format-1/. It runs on the code of commit 56e21b3, and on no later code.

mkdir ../old && git archive 56e21b3 | tar -x -C ../old
PYTHONPATH=../old:../old/layers/core:../old/sandbox python tests/compat/write_format_1.py
"""

import base64
import dataclasses
import hashlib
import json
import os
import tempfile
from decimal import Decimal
from pathlib import Path

import yaml
from hosts import fixed_hosts
from syncline_sandbox.aws import CREDENTIALS
from syncline_sandbox.starter import write_project

from syncline.base import exactjson
from syncline.store import codec
from tests.support.operating import ask
from tests.support.world import World

FIXTURE = Path(__file__).parent / "format-1"
REFUSED = {"code": 1001, "msg": "库存不足"}


def write_starter(folder):
    """The files of `syncline init` that belong to the user."""
    files = [p for p in write_project(folder) if {"hooks", "config"} & {*p.parts[-4:-1]}]
    paths = [p.relative_to(folder) for p in files]
    texts = {str(p): (folder / p).read_text() for p in paths if "core" not in p.parts}
    yaml.add_representer(
        str, lambda d, s: d.represent_scalar("tag:yaml.org,2002:str", s, "|" if "\n" in s else None)
    )
    (FIXTURE / "starter.yaml").write_text(yaml.dump(texts, allow_unicode=True))


def add_order(world, no, customer="晨星", status="已确认", num=3):
    order = world.qiqiao.form("orders").add(
        {"no": no, "customer": customer}, labels={"状态": status}
    )
    world.qiqiao.form("order-lines").add({"order": order, "price": Decimal("19.90"), "num": num})
    return order


def add_rows(world, bill):
    for sku, qty in (("TEA", Decimal("2.50")), ("BAG", 1)):
        world.shop.add("rows", {"key": f"{bill}-{sku}", "bill": bill, "sku": sku, "qty": qty})


def die_at(world, fake, method, path, strategy):
    """Deliver, and lose AWS for good just as this call reaches the target, which accepts it."""

    def cut_off(request):
        if request.method == method and path in request.path:
            world.aws.fail(status=400, body={"__type": "AccessDeniedException"}, times=None)

    fake.before_request = cut_off
    assert world.stage("deliver", strategy).outcome == "failed"
    fake.before_request = None
    world.aws.heal()


def stop_at(world, fake, when, stage, strategy):
    """Run a read whose deadline passes during the first call that `when` accepts."""
    fake.before_request = lambda request: when(request) and world.clock.advance(100)
    summary = world.stage(stage, strategy, deadline=world.clock.now() + 90)
    fake.before_request = None
    assert summary.outcome == "unfinished", summary


def settled_work(world):
    customers, orders = world.qiqiao.form("customers"), world.qiqiao.form("orders")
    noise = "".join(hashlib.sha256(bytes([n])).hexdigest() for n in range(50))
    extras = {"晨星": {"credit": Decimal("5000.50")}, "青禾": {"memo": "长" * 400}}
    extras |= {"远帆": {"scan": noise}, "木棉": {}, "望江": {}}
    ids = [
        customers.add({"name": name, "code": f"C{n}"} | extra, at=world.clock.now() - 999 + n)
        for n, (name, extra) in enumerate(extras.items())
    ]
    world.run("contacts")
    customers.delete(ids[-1])
    world.stage("reconcile", "customers")
    world.run("contacts")

    made = {no: add_order(world, no) for no in ("SO-done", "SO-updated", "SO-orphaned")}
    add_order(world, "SO-blocked", customer="松果")
    add_order(world, "SO-skipped", status="草稿")
    add_order(world, "SO-unbuilt", num="三")
    add_order(world, "SO-failed")
    world.shop.fail(
        "POST", "/orders", when=lambda r: r.json["no"] == "SO-failed", body=REFUSED, times=2
    )
    world.run("orders")
    world.run("write_back")
    world.clock.advance(300)
    orders.edit(made["SO-updated"], {"customer": "青禾"})
    orders.delete(made["SO-orphaned"])
    world.stage("reconcile", "orders")
    world.run("orders")

    add_rows(world, "OUT-done")
    world.shop.add("rows", {"bill": "it has no key, so it is set aside"})
    world.run("outbound")

    _, replaced = world.wms.ship(), world.wms.ship()
    world.clock.advance(300)
    world.run("shipments")
    world.wms.renumber(replaced)
    world.clock.advance(300)
    world.stage("reconcile", "shipments")
    world.run("shipments")

    for n in (1, 2, 3):
        world.erp.form("SAL_SaleOrder").add(
            {"FBillNo": f"XS-{n}", "FSaleOrderEntry": [{"FQty": n}]}
        )
    world.shop.fail(
        "POST", "/notices", when=lambda r: "XS-2" in r.json["bill"], drop=True, after=True
    )
    world.run("notices")
    world.clock.advance(300)
    world.run("notices")


def unfinished_work(world):
    def order(no):
        return lambda request: request.json["no"] == no

    for no in ("SO-task", "SO-refused", "SO-in-doubt"):
        add_order(world, no)
    world.shop.fail("POST", "/pickings", body=REFUSED)
    world.shop.fail("POST", "/orders", when=order("SO-refused"), body=REFUSED)
    world.shop.fail("POST", "/orders", when=order("SO-in-doubt"), status=502)
    world.run("orders")
    for no in ("SO-sending", "SO-queued"):
        add_order(world, no)
        world.stage("pull", "orders")
        world.stage("generate", "orders")
        if no == "SO-sending":
            die_at(world, world.shop, "POST", "/orders", "orders")

    add_rows(world, "OUT-sending")
    world.qiqiao.form("customers").add({"name": "拾光", "code": "C9"})
    for upstream, strategy in (("rows", "outbound"), ("customers", "contacts")):
        world.stage("pull", upstream)
        world.stage("generate", strategy)
    die_at(world, world.erp, "POST", ".Save.", "outbound")
    die_at(world, world.qiqiao, "POST", "/contacts", "contacts")

    for n in range(7):
        world.shop.add("products", {"sku": f"P{n}", "modified": f"2026-02-0{n + 1} 08:00:00"})
    stop_at(world, world.shop, lambda r: r.query.get("pageNo") == "2", "pull", "products")
    stop_at(world, world.qiqiao, lambda r: r.query.get("page") == "2", "reconcile", "customers")


def write_fixture(world, strategies):
    aws, names = world.store.aws, world.store.names
    lines = [
        {"table": table} | item
        for table in ("mirror", "state", "jobs")
        for item in aws.dynamodb.client.scan(TableName=getattr(names, table))["Items"]
    ]
    for entry in aws.s3.list_objects_v2(Bucket=names.bucket)["Contents"]:
        body = aws.s3.get_object(Bucket=names.bucket, Key=entry["Key"])["Body"].read()
        lines.append({"object": entry["Key"], "body": body})
    encoder = json.JSONEncoder(
        ensure_ascii=False, separators=(",", ":"), default=lambda b: base64.b64encode(b).decode()
    )
    (FIXTURE / "stored.jsonl").write_text("".join(f"{encoder.encode(x)}\n" for x in lines))

    forms = ("customers", "orders", "order-lines", "contacts", "phones")
    systems = [
        {"system": "qiqiao", "form": form, "record": dataclasses.asdict(record)}
        for form in forms
        for record in world.qiqiao.form(form).records.values()
    ]
    systems += [
        {"system": "shop", "form": form, "record": document}
        for form in ("orders", "notices", "rows", "products", "shipments")
        for document in world.shop.documents(form)
    ]
    systems += [
        {"system": "wms", "form": endpoint, "record": row}
        for endpoint, rows in world.wms.rows.items()
        for row in rows
    ]
    bills = [(f, d) for f in ("SAL_OUTSTOCK", "SAL_SaleOrder") for d in world.erp.form(f).documents]
    bills.sort(key=lambda bill: bill[1]["FID"])
    systems += [{"system": "erp", "form": form, "record": document} for form, document in bills]
    (FIXTURE / "systems.jsonl").write_bytes(b"".join(exactjson.dumps(x) + b"\n" for x in systems))

    def seen(name):
        """What a user saw of a strategy."""
        mirror = world.store.mirror(name)
        records = {r.head.id: exactjson.digest(r.data) for r in mirror.walk() if not r.head.deleted}
        return {
            "records": records,
            "tombstones": sorted(world.mirror(name, deleted=True)),
            "notes": mirror.notes(records),
            "feed": [f"{change.cursor} {change.id}" for change in mirror.changes(None, 1000)],
            "jobs": {n: f"{job.state} {job.receipt}" for n, job in world.jobs(name).items()},
        }

    facts = {name: {k: v for k, v in seen(name).items() if v} for name in strategies}
    facts = {"now": world.clock.now(), "secrets": world.secrets, "strategies": facts}
    (FIXTURE / "facts.yaml").write_text(yaml.safe_dump(facts, allow_unicode=True))


def main():
    os.environ.update(CREDENTIALS)
    codec._INLINE_BYTES = 1500  # So that a record of 3 KB goes to S3, and the fixture stays small.
    project = yaml.safe_load((FIXTURE / "project.yaml").read_text())
    with tempfile.TemporaryDirectory() as folder, World(Path(folder)) as world, fixed_hosts(world):
        write_starter(Path(folder) / "starter")
        for path, text in project.items():
            world.write(path, text)
        world.parallel = False
        world.secrets |= {
            "QIQIAO_SECRET": world.qiqiao.secret,
            "KINGDEE_APP_SECRET": world.erp.app_secret,
            "WDT_APP_SECRET": world.wms.app_secret,
            "SHOP_TOKEN": world.shop.token,
            "PARTNER_KEY": "partner-sandbox-key",
        }
        for form in ("contacts", "phones"):
            world.qiqiao.form(form)
        settled_work(world)
        for name in ("orders", "contacts", "write_back", "outbound", "shipments"):
            assert not ask(world, "resend", name, dry_run=True).rows
        unfinished_work(world)
        write_fixture(world, [Path(path).stem for path in project if "strategies" in path])


if __name__ == "__main__":
    main()

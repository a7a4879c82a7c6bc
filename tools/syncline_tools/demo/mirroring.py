"""Demo chapters that load the customers mirror and keep it up to date."""

from decimal import Decimal

from syncline.base import exactjson
from syncline.base.exactjson import JsonObject
from syncline_tools.demo.scene import Scene

_CUSTOMERS = 300
_HOUR = 3600


def full_load(scene: Scene) -> None:
    for age in range(_CUSTOMERS, 0, -1):
        scene.systems.add_customer(at=scene.clock.now() - age * _HOUR)
    scene.command("check")
    loaded = scene.command("backfill")
    summary = loaded.rows[-1]
    scene.expect("The count check", (summary["in_source"], summary["in_mirror"]), (_CUSTOMERS,) * 2)
    _compare(scene)
    scene.tell(
        f"backfill: {summary['in_source']} customers in Qiqiao, {summary['in_mirror']} mirrored"
    )
    scene.expect("The watermark", scene.command("watermark").rows[0]["watermark"], None)
    scene.command("watermark-set", set=str(loaded.message).split()[-1])
    scene.tell("the backfill left the watermark alone; it is now set to the end of the load")


def increments(scene: Scene) -> None:
    form = scene.systems.customers
    edited, renamed, deleted = list(form.records)[:3]
    old_name, new_name = form.records[renamed].variables["客户名称"], "杭州远帆旗舰店"
    scene.systems.add_customer()
    form.edit(edited, {"信用额度": Decimal("12345678901234567.89")})
    form.edit(renamed, {"客户名称": new_name})
    form.delete(deleted)
    scene.tell("in Qiqiao, one customer is added, one edited, one renamed and one deleted")

    pull = scene.wait_for("pull", minutes=5)
    scene.expect("The pull's counts", (pull.get("created"), pull.get("updated")), (1, 2))
    scene.expect("The new name", scene.exported("customers")[renamed]["number"], new_name)
    scene.tell(f"pull: 1 new, 2 changed; {old_name} is now {new_name}, and still one record")

    scene.clock.advance(_HOUR)
    scene.wait_for("reconcile", minutes=5)
    tombstones = [row["id"] for row in scene.command("export-deleted").rows]
    scene.expect("The tombstones", tombstones, [deleted])
    _compare(scene)
    scene.tell("the hourly reconcile finds the delete, and leaves a tombstone")


def throttling(scene: Scene) -> None:
    qiqiao = scene.systems.qiqiao
    limit = qiqiao.fail(status=429, times=None)
    late = scene.systems.add_customer()
    scene.wait_for("pull", minutes=5)
    scene.expect("The customer that Qiqiao withholds", late in scene.exported("customers"), False)
    scene.tell(f"Qiqiao refuses {limit.hits} calls, so pulls slow down")
    qiqiao.heal()
    scene.wait_for("pull", minutes=30)
    _compare(scene)
    scene.tell("Qiqiao has recovered, and the customer added meanwhile arrives")


def consumer(scene: Scene) -> None:
    source = scene.systems.customers.variables()
    scene.tell(
        f"export: {len(_compare(scene))} records, equal to Qiqiao's in every field and digit"
    )

    changes = scene.command("changes").rows
    is_deleted = {change["id"]: change["deleted"] for change in changes}
    live = sorted(record for record, deleted in is_deleted.items() if not deleted)
    scene.expect("The ids that the feed leaves", live, sorted(source))
    scene.tell(f"changes: {len(changes)} entries, which end in the same {len(live)} records")

    reply = scene.invoke("api", "api-records", queryStringParameters={"limit": "1000"})
    scene.expect("The read API's status", reply["statusCode"], 200)
    served = {r["id"]: r["data"]["variables"] for r in exactjson.loads(reply["body"])["records"]}
    scene.expect("The read API against Qiqiao", served, source)
    scene.tell(f"the read API serves the same {len(served)}")


def _compare(scene: Scene) -> dict[str, JsonObject]:
    mirrored = {key: row["data"]["variables"] for key, row in scene.exported("customers").items()}
    scene.expect("The mirror against Qiqiao", mirrored, scene.systems.customers.variables())
    return mirrored

"""Demo chapters that take Jushuitan shipments and a DingTalk expense claim to Kingdee."""

from decimal import Decimal
from operator import itemgetter

from syncline.base.exactjson import JsonObject
from syncline_tools.demo.scene import Scene


def shipments(scene: Scene) -> None:
    jst = scene.systems.jst
    shipped, waiting = [jst.ship(), jst.ship()], jst.ship(status="WaitConfirm")
    jst.ship(status="Delete")
    scene.command("run", strategy="jst_shipments")
    _compare_shipments(scene, shipped)
    scene.tell("4 shipments, read by row version: 2 are audited, 1 has not left, 1 is cancelled")

    scene.clock.advance(600)
    jst.edit(waiting, status="Confirmed")
    jst.expire_token()
    limit = jst.fail(path="/query", nth=2, times=2, body={"code": 199, "msg": "调用太频繁"})
    scene.command("run", strategy="jst_shipments")
    scene.expect("The logins", len(jst.calls_to(path="getInitToken")), 2)
    scene.expect("The throttled calls", limit.hits, 2)
    _compare_shipments(scene, [*shipped, waiting])
    scene.tell("the token has expired, so syncline logs in again; then it waits out a rate limit")
    scene.tell(f"shipment {waiting['io_id']} has left the warehouse, and is in Kingdee, once")


def expense(scene: Scene) -> None:
    dingtalk, bills = scene.systems.dingtalk, scene.systems.erp.form("ER_ExpReimbursement")
    approved, refused = scene.systems.add_expense(), scene.systems.add_expense()
    scene.clock.advance(600)
    scene.command("run", strategy="expenses")
    scene.expect("The bills before a decision", bills.documents, [])
    scene.tell("2 expense claims wait for approval, so nothing is sent")

    scene.clock.advance(3600)
    dingtalk.decide(approved)
    dingtalk.decide(refused, "refuse")
    dingtalk.expire_token()
    throttled = {"code": "Forbidden.AccessDenied.QpsLimitForApi", "message": "调用频率超限"}
    limit = dingtalk.fail("GET", status=403, body=throttled)
    scene.command("run", strategy="expenses")
    scene.expect("The logins", len(dingtalk.calls_to(path="accessToken")), 2)
    scene.expect("The throttled calls", limit.hits, 1)
    claim = dingtalk.approvals[approved]
    lines = [(line["费用编码"], Decimal(line["金额"])) for line in claim.form["费用明细"]]
    found = [
        (bill["FBillNo"], [(e["FExpID"]["FNumber"], e["FExpenseAmount"]) for e in bill["FEntity"]])
        for bill in bills.documents
    ]
    scene.expect("Kingdee against DingTalk", found, [(f"DD{claim.detail['businessId']}", lines)])
    scene.tell("one is approved and one refused; the next pull logs in again and waits out a limit")
    scene.tell(f"{found[0][0]} is in Kingdee, with {len(lines)} lines from the form's table")


def _compare_shipments(scene: Scene, shipped: list[JsonObject]) -> None:
    found = [
        (
            bill["FBillNo"],
            bill["FDocumentStatus"],
            [(e["FMaterialID"]["FNumber"], e["FRealQty"], e["FTaxPrice"]) for e in bill["FEntity"]],
        )
        for bill in scene.systems.erp.form("SAL_OUTSTOCK").documents
        if bill["FBillNo"].startswith("JST")
    ]
    line = itemgetter("sku_id", "qty", "sale_price")
    audited = [(f"JST{row['io_id']}", "C", list(map(line, row["items"]))) for row in shipped]
    scene.expect("Kingdee against Jushuitan", sorted(found), audited)

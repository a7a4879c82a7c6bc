"""Demo chapters that run the sample delivery strategies and their hooks."""

from decimal import Decimal

from syncline.base.exactjson import Json, JsonObject
from syncline_tools.demo.scene import Scene

_FREIGHT_SKU = "2222"
_PRODUCT = 107


def orders(scene: Scene) -> None:
    systems = scene.systems
    known = list(systems.customers.records)
    confirmed = [systems.add_order(customer) for customer in known[:3]]
    systems.add_order(known[3], confirmed=False)
    early = systems.add_order(systems.add_customer())
    lost_reply = systems.shop.fail("POST", "/orders", drop=True, after=True)
    scene.tell("5 orders: one is a draft, and one names a customer that is not mirrored yet")

    scene.stage("pull", strategy="orders")
    scene.stage("generate")
    scene.invoke("deliver", "deliver")
    scene.expect("The replies that were lost", lost_reply.hits, 1)
    scene.expect("The early order's state", _jobs(scene, "orders")[early]["state"], "blocked")
    early_number = systems.orders.records[early].variables["单号"]
    scene.tell(f"{early_number} is blocked on its customer, and the other three go")
    scene.tell("the shop saves one of them, then drops the connection without a reply")

    scene.wait_for("pull", minutes=5)
    scene.clock.advance(120)
    scene.command("run")
    documents = _compare_orders(scene, [*confirmed, early])
    scene.expect("The orders posted", len(systems.shop.calls_to("POST")), len(documents))
    scene.tell(f"the customer has arrived, so the next run sends {early_number}")
    scene.tell(f"find settled the lost reply: {len(documents)} orders in the shop, none twice")
    first = min(documents, key=lambda document: document["no"])
    scene.tell(f"PaidTotal: {first['no']} has paid = {first['paid']}, the exact sum of its lines")
    scene.tell(f"ReceiptWriteBack: its mirrored record has the note resultId = {first['id']}")


def outbound(scene: Scene) -> None:
    wms = scene.systems.wms
    erp_form = scene.systems.erp.form("SAL_OUTSTOCK")
    erp_form.required = {"FBillTypeID", "FSaleOrgId", "FStockOrgId", "FCustomerID"}
    erp_form.needs_prices = True
    gift = {"spec_no": "SKU1", "goods_count": "1.0000", "sell_price": "0.0000"}
    bills = [
        wms.ship(),
        wms.ship(post_fee="0.0000", details_list=[gift]),
        wms.ship(post_fee="12.0000"),
    ]
    scene.command("run", strategy="outbound")
    _compare_bills(scene, bills)
    scene.tell(f"{len(bills)} bills are saved, submitted and audited")
    scene.tell(f"FreightLine: the two with postage have a line {_FREIGHT_SKU} for it")

    scene.clock.advance(600)
    wms.edit(bills[0], details_list=[bills[0]["details_list"][0] | {"goods_count": "5.0000"}])
    scene.stage("reconcile", strategy="outbound")
    scene.command("run", strategy="outbound")
    _compare_bills(scene, bills)
    scene.expect("The un-audits", scene.systems.erp.operations.count("UnAudit"), 1)
    scene.tell(f"UnAuditFirst: {bills[0]['order_no']} is edited, updated and audited again")


def assemblies(scene: Scene) -> None:
    made = scene.systems.add_assembly()
    scene.stage("pull", strategy="assemblies")
    (order,) = scene.systems.shop.documents("assemblies")
    lines = order["stockAssembleDetailsDto"]
    split = {
        "product": [line for line in lines if line["inOutType"] == _PRODUCT],
        "material": [line for line in lines if line["inOutType"] != _PRODUCT],
    }
    mirrored = {key: row["data"] for key, row in scene.exported("assemblies").items()}
    scene.expect("The assembly orders", mirrored, {made: order | split})
    product, materials = (" and ".join(line["sku"] for line in side) for side in split.values())
    scene.tell(f"AssemblySplit: {order['code']} makes {product} out of {materials}")


def _jobs(scene: Scene, strategy: str) -> dict[str, JsonObject]:
    return {job["id"]: job for job in scene.command("jobs", strategy=strategy, state=None).rows}


def _compare_orders(scene: Scene, confirmed: list[str]) -> list[JsonObject]:
    documents = scene.systems.shop.documents()
    wanted = {order: _shop_order(scene, order) for order in confirmed}
    numbers = sorted(document["no"] for document in documents)
    scene.expect("The shop's orders", numbers, sorted(order["no"] for order in wanted.values()))
    by_number = {document["no"]: document for document in documents}
    jobs, records = _jobs(scene, "orders"), scene.exported("orders")
    for order, expected in wanted.items():
        document, job = by_number[expected["no"]], jobs[order]
        scene.expect(f"{document['no']} in the shop", document, expected | {"id": document["id"]})
        scene.expect("Its job", (job["state"], job["receipt"]), ("done", document["id"]))
        scene.expect("Its notes", records[order]["notes"], {"resultId": document["id"]})
    return documents


def _shop_order(scene: Scene, order: str) -> JsonObject:
    """Return the order that the shop should hold, worked out from Qiqiao's own records."""
    systems = scene.systems
    fields = systems.orders.records[order].variables
    rows = [row for row in systems.order_lines.variables().values() if row["订单"] == order]
    return {
        "no": fields["单号"],
        "customer": systems.customers.records[fields["客户"]].variables["客户编码"],
        "warehouse": "CK001",
        "lines": [{"sku": r["商品编码"], "price": r["单价"], "num": r["数量"]} for r in rows],
        "paid": sum(row["单价"] * row["数量"] for row in rows),
    }


def _compare_bills(scene: Scene, bills: list[JsonObject]) -> None:
    documents = scene.systems.erp.form("SAL_OUTSTOCK").documents
    documents.sort(key=lambda document: document["FBillNo"])
    found = [
        (
            document["FBillNo"],
            document["FDocumentStatus"],
            [
                (e["FMaterialID"]["FNumber"], e["FRealQty"], e["FTaxPrice"])
                for e in document["FEntity"]
            ],
        )
        for document in documents
    ]
    audited = [(bill["order_no"], "C", _bill_lines(bill)) for bill in bills]
    scene.expect("Kingdee against Wangdiantong", found, audited)


def _bill_lines(bill: JsonObject) -> list[Json]:
    lines = [
        (line["spec_no"], Decimal(line["goods_count"]), Decimal(line["sell_price"]))
        for line in bill["details_list"]
    ]
    fee = Decimal(bill["post_fee"])
    return [*lines, (_FREIGHT_SKU, 1, fee)] if fee else lines

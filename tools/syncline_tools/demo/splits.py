"""The demo's chapter in which one order becomes a shipment for each warehouse."""

from syncline.base import exactjson
from syncline.base.exactjson import JsonObject
from syncline_tools.demo.scene import Scene

_STRATEGY = {
    "type": "SYNC",
    "schedule": "0 3 * * *",
    "source": {
        "connection": "qiqiao",
        "api": "GET /open/applications/{applicationId}/forms/{formModelId}",
        "request": {"applicationId": "{{ env.CRM_APP_ID }}", "formModelId": "web-orders"},
        "number": "variables.no",
        "start": "2020-01-01",
    },
    "target": {
        "connection": "shop",
        "api": "POST /shipments",
        "split": {"list": "variables.lines", "by": "warehouse"},
        "request": {
            "no": "{{ record.variables.no }}-{{ part.key }}",
            "skus": "{{ record.variables.lines|map(attribute='sku')|list }}",
        },
        "success": "{{ response.code == 0 }}",
        "receipt": "{{ response.data.id }}",
        "update": {"api": "PUT /shipments/{receipt}"},
        "on_delete": {"api": "DELETE /shipments/{receipt}"},
    },
}


def by_warehouse(scene: Scene) -> None:
    form, shop = scene.systems.qiqiao.form("web-orders"), scene.systems.shop
    strategies = scene.stack.project / "layers/config/strategies"
    (strategies / "shipments.yaml").write_bytes(exactjson.dumps(_STRATEGY))
    scene.stack.reload()

    warehouses = {"TEA-250": "CK001", "BAG-S": "CK002", "GIFT-BOX": "CK003", "CUP": "CK001"}
    order = form.add(_order(warehouses))
    scene.tell(f"WEB-1 is split by warehouse: {_deliver(scene, warehouses)}")

    warehouses["GIFT-BOX"] = "CK001"
    updates = len(shop.calls_to("PUT"))
    form.edit(order, _order(warehouses))
    shipments = _deliver(scene, warehouses)
    scene.expect("The updates", len(shop.calls_to("PUT")) - updates, 1)
    scene.tell("GIFT-BOX moves to CK001: one shipment is updated, one deleted, one left alone")
    scene.tell(f"the shop now has {shipments}")


def _order(warehouses: dict[str, str]) -> JsonObject:
    lines = [{"sku": sku, "warehouse": warehouse} for sku, warehouse in warehouses.items()]
    return {"no": "WEB-1", "lines": lines}


def _deliver(scene: Scene, warehouses: dict[str, str]) -> str:
    """Run the strategy, compare the shop with the order, and describe its shipments."""
    scene.clock.advance(60)
    scene.command("run", strategy="shipments")
    found = sorted((one["no"], one["skus"]) for one in scene.systems.shop.documents("shipments"))
    expected = [
        (f"WEB-1-{name}", [sku for sku, warehouse in warehouses.items() if warehouse == name])
        for name in sorted(set(warehouses.values()))
    ]
    scene.expect("The shipments", found, expected)
    return ", ".join(f"{number} ({' '.join(skus)})" for number, skus in found)

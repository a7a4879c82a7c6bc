"""The manual's recipe for a signed API, as it is written there."""

import hashlib

import yaml

from tests.support.manual import examples
from tests.support.scripted import Scripted


def signed_orders(request):
    form = dict(request.form)
    sign = form.pop("sign")
    text = "".join(name + value for name, value in sorted(form.items()))
    if sign != hashlib.md5(f"oms-secret{text}oms-secret".encode()).hexdigest().upper():
        return {"code": 25}
    rows = [{"id": n, "order_no": f"单{n}", "modified": "2026-01-02 08:00:00"} for n in range(3)]
    rows = [row for row in rows if form["from"] <= row["modified"] <= form["to"]]
    page, size = int(form["page_no"]), int(form["page_size"])
    return {"code": 0, "data": {"orders": rows[(page - 1) * size :][:size], "total": len(rows)}}


def test_the_signed_api_refuses_a_wrong_secret_and_is_read_with_the_right_one(world):
    connection, strategy = (text for text in examples("docs/recipes.md", "yaml") if "oms" in text)
    api = world.enter_context(Scripted(signed_orders, world.clock))
    world.connect("oms", **yaml.safe_load(connection)["oms"] | {"base_url": api.url})
    world.strategy("oms_orders", strategy)

    world.secrets["OMS_SECRET"] = "wrong-secret"
    refused = world.stage("pull", "oms_orders")
    assert refused.exit_status == 1
    assert "signature" in refused.message

    world.secrets["OMS_SECRET"] = "oms-secret"
    api.fail(path="/orders/query", body={"code": 7})
    pulled = world.stage("pull", "oms_orders")
    assert pulled.outcome == "done", pulled.message
    assert world.mirror("oms_orders").keys() == {"0", "1", "2"}

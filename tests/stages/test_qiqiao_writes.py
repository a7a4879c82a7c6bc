"""Deliveries to Qiqiao that meet a person's edit, or a record that is already there."""

import pytest

from tests.support import strategies

ROWS = {"明细": {"form": "rows", "key": "of"}}
CLEAN_PHONE = {"phone": "{{ record.variables.phone|replace(' ', '') }}"}


def to_form(form, request, **target):
    target = {
        "connection": "qiqiao",
        "api": "POST /open/applications/{applicationId}/forms/{formModelId}",
        "request": {"applicationId": "crm", "formModelId": form} | request,
    } | target
    return {"type": "SYNC", "source": {"mirror": "orders"}, "target": target}


def queue_write_back(world, request, **target):
    world.strategy("back", to_form("orders", request, **{"id": "{{ record.id }}"} | target))
    world.stage("pull", "orders")
    world.stage("generate", "back")


def mirror_sub_form(world):
    settings = strategies.orders()
    settings["source"]["children"] = ROWS
    world.strategy("orders", settings)
    return world.qiqiao.form("rows")


@pytest.mark.parametrize("moment", ["before the send", "before generate", "during the write"])
def test_an_edit_made_after_the_pull_survives(world, orders, moment):
    order = orders.add({"no": "SO-1", "phone": "138 0000"})
    queue_write_back(world, CLEAN_PHONE)

    def edit_once(request):
        if request.method == "PUT" and orders.records[order].version == 1:
            orders.edit(order, {"phone": "139 1111"})

    if moment == "during the write":
        world.qiqiao.before_request = edit_once
    else:
        orders.edit(order, {"phone": "139 1111"})
    if moment == "before generate":
        world.stage("pull", "orders")
    assert world.stage("deliver", "back").exit_status == 0
    assert orders.variables()[order]["phone"] == "139 1111"
    assert world.jobs("back")["SO-1"].attempts == 0
    world.run("back")
    assert orders.variables()[order]["phone"] == "1391111"
    assert world.jobs("back")["SO-1"].state == "done"


@pytest.mark.parametrize(
    ("request_", "when", "edit"),
    [
        ({"sent": "yes"}, "{{ record.variables.state == 'new' }}", {"state": "void"}),
        ({"sent": "{{ record.variables['state'] }}"}, None, {"state": "void"}),
        ({"sent": "{{ record.variables.get('state') }}"}, None, {"state": "void"}),
        ({"sent": "yes"}, "{{ 'sent' not in record.variables }}", {"sent": "by hand"}),
    ],
)
def test_an_edit_of_a_field_that_the_strategy_reads_stops_the_write(
    world, orders, request_, when, edit
):
    order = orders.add({"no": "SO-1", "state": "new"})
    queue_write_back(world, request_, **({"when": when} if when else {}))
    orders.edit(order, edit)
    world.stage("deliver", "back")
    assert orders.variables()[order] == {"no": "SO-1", "state": "new"} | edit


def test_an_edit_of_another_field_does_not_delay_the_write(world, orders):
    order = orders.add({"no": "SO-1", "phone": "138 0000"})
    queue_write_back(world, CLEAN_PHONE | {"no": "{{ record.variables.no }}"})
    orders.edit(order, {"memo": "加急"})
    world.stage("deliver", "back")
    assert orders.variables()[order] == {"no": "SO-1", "phone": "1380000", "memo": "加急"}
    assert world.qiqiao.calls_to("PUT")[0].json["variables"] == {"phone": "1380000"}


@pytest.mark.parametrize("change", ["edit", "add", "delete"])
def test_a_change_in_a_sub_form_that_the_strategy_reads_stops_the_write(world, orders, change):
    rows, order = mirror_sub_form(world), orders.add({"no": "SO-1"})
    first, _ = (rows.add({"of": order, "n": n}) for n in (1, 2))
    total = "{{ record.variables.明细|map(attribute='variables.n')|sum }}"
    queue_write_back(world, {"total": total})
    if change == "edit":
        rows.edit(first, {"n": 5})
    elif change == "add":
        rows.add({"of": order, "n": 5})
    else:
        rows.delete(first)
    world.stage("deliver", "back")
    assert "total" not in orders.variables()[order]
    world.run("back")
    assert orders.variables()[order]["total"] == sum(row["n"] for row in rows.variables().values())


def test_a_write_back_onto_a_sub_form_row_keeps_an_edit_of_that_row(world, orders):
    rows, order = mirror_sub_form(world), orders.add({"no": "SO-1"})
    row = rows.add({"of": order, "sku": "a"})
    request = {"formModelId": "rows", "sku": "{{ record.variables.明细[0].variables.sku|upper }}"}
    queue_write_back(world, request, id="{{ record.variables.明细[0].id }}")
    rows.edit(row, {"sku": "b"})
    world.stage("deliver", "back")
    assert rows.variables()[row]["sku"] == "b"
    world.run("back")
    assert rows.variables()[row]["sku"] == "B"


@pytest.mark.parametrize(
    ("if_exists", "state", "total", "skus"),
    [("fail", "failed", 0, ["old"]), ("adopt", "done", 0, ["old"]), ("update", "done", 1, ["new"])],
)
def test_a_record_with_the_same_number_is_never_doubled(
    world, orders, if_exists, state, total, skus
):
    copies, rows = world.qiqiao.form("copies"), world.qiqiao.form("rows")
    entered = copies.add({"no": "SO-1", "total": 0})
    rows.add({"of": entered, "sku": "old"})
    request = {"no": "{{ record.variables.no }}", "total": 1, "明细": [{"sku": "new"}]}
    target = {"number": "no", "if_exists": if_exists, "children": ROWS}
    world.strategy("copy", to_form("copies", request, **target))
    orders.add({"no": "SO-1"})
    world.run("copy")
    assert world.jobs("copy")["SO-1"].state == state
    assert copies.variables() == {entered: {"no": "SO-1", "total": total}}
    assert [row["sku"] for row in rows.variables().values()] == skus


def test_a_numbered_record_whose_reply_is_lost_is_made_once(world, orders):
    copies = world.qiqiao.form("copies")
    world.strategy("copy", to_form("copies", {"no": "{{ record.variables.no }}"}, number="no"))
    orders.add({"no": "SO-1"})
    world.qiqiao.fail("POST", when=lambda call: call.path.endswith("copies"), drop=True, after=True)
    world.run("copy")
    assert world.jobs("copy")["SO-1"].state == "done"
    assert len(copies.records) == 1

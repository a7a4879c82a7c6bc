"""A gathered document does not go without a row that was set aside."""

import pytest

from tests.support import strategies
from tests.support.operating import ask
from tests.support.shop_orders import held


@pytest.mark.parametrize("way_out", ["correct", "delete", "resend"])
@pytest.mark.parametrize("was_delivered", [False, True])
def test_the_job_fails_and_names_the_row_until_it_is_dealt_with(world, way_out, was_delivered):
    total = "{{ record.lines|map(attribute='variables.qty')|sum }}"
    settings = strategies.orders(request={"no": "{{ record.variables.no }}", "total": total})
    settings["source"]["gather"] = {"by": "variables.no", "wait": 0}
    settings["source"]["where"] = "{{ record.variables.qty|decimal > 0 }}"
    world.strategy("orders", settings)
    form = world.qiqiao.form("orders")
    form.add({"no": "SO", "qty": 1})
    if was_delivered:
        world.tick()
        world.tick()
    row = form.add({"no": "SO", "qty": "two"})
    world.tick()
    world.tick()
    assert held(world) == [("SO", 1)] * was_delivered
    assert f"Its row {row} was set aside" in world.jobs("orders")["SO"].error

    if way_out == "correct":
        form.edit(row, {"qty": 2})
    elif way_out == "delete":
        form.delete(row)
        world.stage("reconcile", "orders")
    else:
        ask(world, "resend", "orders", ids=["SO"])
    world.tick()
    world.tick()
    assert held(world) == [("SO", 3 if way_out == "correct" else 1)]
    assert world.jobs("orders")["SO"].state == "done"

"""The read API filters on indexed fields."""

from tests.api.conftest import CUSTOMERS, Client


def test_a_named_index_filters_in_pages_and_other_fields_are_refused(world):
    world.strategy(
        "customers", CUSTOMERS + "indexes: [variables.city, [variables.no, variables.city]]"
    )
    form, client = world.qiqiao.form("customers"), Client(world)
    ids = [form.add({"city": "上海" if no else "北京", "no": no}) for no in range(5)]
    world.stage("pull", "customers")
    form.edit(ids[4], {"city": "北京"})
    world.stage("pull", "customers")

    city = {"where.variables.city": "上海"}
    _, first = client.get("records", limit=2, **city)
    _, second = client.get("records", limit=2, cursor=first["cursor"], **city)
    assert [record["id"] for record in first["records"] + second["records"]] == ids[1:4]
    assert second["cursor"] is None
    _, both = client.get("records", **city, **{"where.variables.no": "2"})
    assert [record["id"] for record in both["records"]] == [ids[2]]

    assert client.get("records", **{"where.variables.no": "2"})[1]["error"] == "not_indexed"
    assert client.get("records", number="1", **city)[1]["error"] == "bad_parameter"
    assert client.get("records", cursor="x", **city)[1]["error"] == "bad_cursor"

import json

import pytest

from tests.qeasy.samples import NO_OP, field, kingdee_save, outbound_query, qiqiao_query


@pytest.fixture
def imported(world, syncline):
    def typed(source, target, *options):
        for side, metadata in (("source", source), ("target", target)):
            (world.root / f"{side}.json").write_text(json.dumps(metadata))
        return syncline("import-qeasy moved --source source.json --target target.json", *options)

    return typed


def test_the_plainest_strategy_comes_out_ready_to_run(world, syncline, imported):
    world.qiqiao.form("0042").add({"客户名称": "晨光"})
    source = qiqiao_query(world.qiqiao.application_id)
    ran = imported(source, NO_OP, "--schedule", "1-59/4 8-23 * * *", "--json")
    assert (ran.status, ran.rows) == (0, [])
    assert "moved.yaml. Next, run `syncline check`" in ran.err
    assert (syncline("check").status, syncline("--local run moved").status) == (0, 0)
    assert [row["number"] for row in syncline("--local --json export moved").rows] == ["晨光"]
    assert imported(source, NO_OP).status == 2


def test_something_to_supply_is_listed_with_status_0(syncline, imported):
    ran = imported(outbound_query(), kingdee_save())
    assert ran.status == 0
    assert "to supply: source.json $: source.start" in ran.out
    assert "supply what is listed" in ran.out
    assert syncline("check").status == 2


def test_markers_give_status_1_and_check_lists_all_that_is_left_once(syncline, imported):
    target = kingdee_save(field("FNote", "{{memo|longText}}"), diffMode=1)
    ran = imported(outbound_query(), target, "--json")
    untranslated = [row["path"] for row in ran.rows if row["kind"] == "untranslated"]
    assert (ran.status, untranslated) == (1, ["$.request[1].value", "$.diffMode"])
    checked = syncline("check")
    start, value, key = checked.err.splitlines()
    assert checked.status == 2
    assert "source.start: SYNC needs start" in start
    assert "target.request.FNote: UNTRANSLATED: $.request[1].value: what the filter" in value
    assert key.split(" ", 1)[1].startswith("target.UNTRANSLATED: $.diffMode: the key is not in")

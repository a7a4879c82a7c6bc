import json
from decimal import Decimal

from syncline.base import exactjson
from syncline.commands import execute, follow
from syncline.stages.run import Options
from syncline_tools.aws.meter import Meter
from tests.support.operating import ask, pages
from tests.support.strategies import customers


def load(world, *rows, **source):
    world.strategy("customers", customers(**source))
    ids = [world.qiqiao.form("customers").add(row) for row in rows]
    assert ask(world, "pull", "customers").exit_status == 0
    return ids


def test_export_gives_live_records_with_notes_or_only_tombstones(world):
    amount = Decimal("12345678901234567.89")
    kept, gone = load(world, {"name": "晨光", "amount": amount}, {"name": "旧店"})
    world.store.mirror("customers").add_notes(kept, {"resultId": "R1"})
    world.qiqiao.form("customers").delete(gone)
    ask(world, "reconcile", "customers")
    (row,) = ask(world, "export", "customers").rows
    assert list(row) == ["id", "number", "data", "notes"]
    assert (row["id"], row["number"], row["notes"]) == (kept, "晨光", {"resultId": "R1"})
    assert row["data"]["variables"]["amount"] == amount
    assert [row["id"] for row in ask(world, "export", "customers", deleted=True).rows] == [gone]


def test_lists_cut_by_deadlines_give_what_uncut_ones_do(world):
    load(world, *({"name": f"店{n}"} for n in range(12)))
    for command in ("export", "changes", "fields", "runs"):
        assert len(pages(world, command, "customers", seconds=0)) > 1
        cut, whole = ask(world, command, "customers", seconds=0), ask(world, command, "customers")
        assert cut.rows == whole.rows != []


def test_changes_go_on_after_a_cursor(world):
    first, _ = load(world, {"name": "甲"}, {"name": "乙"})
    cursor = ask(world, "changes", "customers").rows[-1]["cursor"]
    assert ask(world, "changes", "customers", cursor=cursor).rows == []
    world.qiqiao.form("customers").delete(first)
    ask(world, "reconcile", "customers")
    (change,) = ask(world, "changes", "customers", cursor=cursor).rows
    assert (change["id"], change["deleted"]) == (first, True)


def test_no_reply_outgrows_a_function_even_escaped(world):
    texts = ['"' * 1_900_000, "店" * 1_300_000, "é" * 240_000, "é" * 240_001, "é" * 240_002, "x"]
    load(world, *({"name": str(n), "text": text} for n, text in enumerate(texts)))
    runtime, sizes = world.runtime(), []

    def send(event):
        result = execute(runtime, event, Options())
        sizes.append(len(json.dumps({"exact": exactjson.dumps(result.as_json()).decode()})))
        return result

    results = follow(send, {"command": "export", "strategy": "customers"})
    got = [row["data"]["variables"]["text"] for result in results for row in result.rows]
    assert sorted(got) == sorted(texts)
    assert max(sizes) < 5_500_000


def test_set_aside_rows_are_counted_and_listed_with_reasons(world):
    load(world, {"name": "甲", "kind": 1}, {"name": "乙"}, where="{{ record.variables.kind == 1 }}")
    (status,) = ask(world, "status", "customers").rows
    assert (status["records"], status["set_aside"]) == (1, 1)
    (row,) = ask(world, "export", "customers", **{"set-aside": True}).rows
    assert "kind" in row["reason"]
    assert "乙" in row["sample"]


def test_fields_have_types_a_fill_rate_and_an_example(world):
    lines = [{"sku": "A"}, {"sku": "B"}]
    load(world, {"name": "甲", "n": 0, "lines": lines}, {"name": "乙", "n": ""})
    rows = {row["field"]: row for row in ask(world, "fields", "customers").rows}
    assert rows["variables.name"]["fill_rate"] == 1
    assert rows["variables.n"]["types"] == ["integer", "text"]
    assert (rows["variables.n"]["fill_rate"], rows["variables.n"]["example"]) == (0.5, 0)
    assert rows["variables.lines[].sku"]["fill_rate"] == 0.5


def test_export_finds_the_notes_of_every_record_without_a_read_for_each(world):
    ids = load(world, *({"name": str(n)} for n in range(120)))
    for record_id in ids[::7]:
        world.store.mirror("customers").add_notes(record_id, {"of": record_id})
    world.aws.meter = meter = Meter()
    rows = ask(world, "export", "customers").rows
    assert {row["id"]: row["notes"] for row in rows if row["notes"]} == {
        record_id: {"of": record_id} for record_id in ids[::7]
    }
    assert meter.read_units < 40

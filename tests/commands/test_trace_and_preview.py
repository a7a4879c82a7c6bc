"""`trace` and `preview`."""

import pytest

from syncline.base.errors import UsageError
from tests.support.operating import add_orders, ask, writes
from tests.support.strategies import customers, orders

NO = "{{ record.variables.no }}"
NOTING = """
    def run(self):
        self.adapter.log("built")
        self.adapter.data.update(self.ids[0], {"built": True})
        self.request["memo"] = "钩"
"""


def gathering(world):
    settings = orders(request={"no": NO, "count": "{{ record.lines|length }}"})
    settings["source"] |= {
        "number": "variables.line",
        "gather": {"by": ["variables.no"], "wait": 0},
    }
    world.strategy("orders", settings)
    for line in ("L1", "L2"):
        world.qiqiao.form("orders").add({"no": "SO-1", "line": line})


def test_trace_shows_record_hook_logs_calls_and_state(world):
    world.hook("Noting", "AfterTargetGenerate", NOTING)
    world.strategy("orders", orders({"AfterTargetGenerate": ["Noting"]}))
    add_orders(world, 2)
    for stage in ("pull", "generate", "deliver"):
        ask(world, stage, "orders")
    answer, *rows = ask(world, "trace", number="SO-1").rows
    assert answer["message"].startswith(f"SO-1 is in shop as {rows[4]['receipt']}, delivered at")
    assert [row["step"] for row in rows] == ["record", "log", "find", "create", "job"]
    assert rows[0]["notes"] == {"built": True}
    assert rows[3]["request"]["memo"] == "钩"
    assert rows[3]["response"]["data"]["id"] == rows[4]["receipt"]
    assert ask(world, "trace", number="SO-1", seconds=0).rows == [answer, *rows]
    missing = ask(world, "trace", number="SO-9")
    assert missing.exit_status == 1
    assert "SO-9" in missing.message


def test_trace_and_preview_know_a_mirror_fed_strategys_own_number(world):
    world.strategy("raw", customers() | {"source": orders()["source"] | {"number": "id"}})
    world.strategy("orders", orders() | {"source": {"mirror": "raw", "number": "variables.no"}})
    add_orders(world, 3)
    ask(world, "run", "raw")
    assert ask(world, "preview", "orders", id="SO-2").rows[0]["request"]["total"] == 2
    assert ask(world, "trace", number="SO-2").rows[-1]["step"] == "no job"
    ask(world, "run", "orders")
    _, *rows = ask(world, "trace", number="SO-2", seconds=0).rows
    assert (rows[0]["data"]["variables"]["total"], rows[-1]["state"]) == (2, "done")


def test_a_gathered_document_is_found_by_its_number_or_a_rows(world):
    gathering(world)
    ask(world, "pull", "orders")
    before = writes(world)
    for typed in ("SO-1", "L2"):
        (row,) = ask(world, "preview", "orders", id=typed).rows
        assert row["request"] == {"no": "SO-1", "count": 2}
    assert writes(world) == before
    ask(world, "run", "orders")
    for typed in ("SO-1", "L2"):
        _, *rows = ask(world, "trace", number=typed).rows
        assert [row["step"] for row in rows] == ["record", "record", "find", "create", "job"]


def test_a_secret_in_the_request_is_no_change_to_a_dry_run(world):
    world.secrets["KEY"] = "very-secret-key"
    world.strategy("orders", orders(request={"no": NO, "key": "{{ secret.KEY }}"}))
    (record,) = add_orders(world, 1)
    ask(world, "run", "orders")
    (row,) = ask(world, "preview", "orders", id=record).rows
    assert (row["state"], row["action"]) == ("done", None)
    assert "very-secret-key" not in str(row)
    assert ask(world, "resend", "orders", dry_run=True).rows == []


def test_a_preview_writes_and_sends_nothing_and_masks_secrets(world):
    world.secrets["KEY"] = "very-secret-key"
    world.hook("Noting", "AfterTargetGenerate", NOTING)
    request = {"no": NO, "key": "{{ secret.KEY }}"}
    settings = orders({"AfterTargetGenerate": ["Noting"]}, request=request)
    settings["source"]["request"]["key"] = "{{ secret.KEY }}"
    world.strategy("orders", settings)
    (record,) = add_orders(world, 1)
    watermark = ask(world, "pull", "orders").rows[0]["watermark"]
    before = writes(world), len(world.qiqiao.calls)
    (source,) = ask(world, "preview", "orders").rows
    assert source["request"]["startTime"] == f"{watermark - 120}000"
    assert source["request"]["endTime"] == f"{int(world.clock.now())}000"
    (target,) = ask(world, "preview", "orders", id=record).rows
    assert (target["action"], target["request"]["memo"]) == ("create", "钩")
    assert "very-secret-key" not in str([source, target])
    assert (writes(world), len(world.qiqiao.calls), len(world.shop.calls)) == (*before, 0)
    with pytest.raises(UsageError, match="no record with the id or number SO-9"):
        ask(world, "preview", "orders", id="SO-9")


@pytest.mark.parametrize(
    ("target", "state", "words", "exit_status"),
    [
        ({"when": "{{ false }}"}, "skipped", "`when`", 0),
        ({"requires": ["{{ record.variables.total > 0 }}"]}, "blocked", "`requires`", 0),
        ({"request": {"no": "{{ record.variables.gone }}"}}, "failed", "gone", 1),
    ],
)
def test_a_preview_says_why_nothing_would_be_sent(world, target, state, words, exit_status):
    world.strategy("orders", orders(**target))
    add_orders(world, 1)
    ask(world, "pull", "orders")
    result = ask(world, "preview", "orders", id="SO-0")
    assert (result.rows[0]["state"], result.exit_status) == (state, exit_status)
    assert words in result.rows[0]["reason"]

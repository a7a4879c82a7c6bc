"""One record, or one gathered group, is delivered as several documents."""

import pytest

from syncline.base.errors import ConfigError
from tests.support import strategies
from tests.support.operating import ask
from tests.support.shop_orders import ON_DELETE

NUMBER = "{{ record.variables.no }}-{{ part.key }}{{ part.index }}"
SKUS = "{{ record.variables.lines|map(attribute='sku')|list }}"
BY_DEPOT = {"list": "variables.lines", "by": "depot"}


def configure(world, split=BY_DEPOT, no=NUMBER, hooks=None, **target):
    request = {"no": no, "skus": SKUS}
    world.strategy("orders", strategies.orders(hooks, split=split, request=request, **target))


def lines(text):
    """`"A1 B2"` is the SKU 1 in the depot A, and the SKU 2 in B."""
    return [{"depot": word[:-1], "sku": int(word[-1])} for word in text.split()]


def add(world, text, no="SO"):
    key = world.qiqiao.form("orders").add({"no": no, "lines": lines(text)})
    return key, world.run("orders")


def edit(world, key, text):
    world.clock.advance(5)
    world.qiqiao.form("orders").edit(key, {"lines": lines(text)})
    return world.run("orders")


def held(world):
    documents = world.shop.documents()
    assert len({document["no"] for document in documents}) == len(documents)
    return {document["no"]: document["skus"] for document in documents}


def jobs(world, strategy="orders"):
    """By the part of the id that follows the record's."""
    return {job.id.partition("#")[2]: job for job in world.store.jobs(strategy).walk()}


def states(world):
    return {name: job.state for name, job in jobs(world).items()}


def shows_overlap(world):
    (row,) = ask(world, "status", "orders").rows
    in_status = any("two documents" in concern["message"] for concern in row["concerns"])
    summary = world.stage("deliver", "orders")
    assert in_status == ("two documents" in (summary.message or ""))
    assert summary.exit_status or not in_status
    return in_status


def test_lines_are_divided_by_key_and_limit_and_an_edit_updates_only_its_part(world):
    configure(world, BY_DEPOT | {"max": 2})
    key, summary = add(world, "A1 B2 A3 A4")
    assert summary.exit_status == 0
    assert held(world) == {"SO-A1": [1, 3], "SO-A2": [4], "SO-B1": [2]}
    edit(world, key, "A1 B2 A3 A4 B5")
    assert held(world) == {"SO-A1": [1, 3], "SO-A2": [4], "SO-B1": [2, 5]}
    assert len(world.shop.calls_to("PUT")) == 1


def test_a_part_that_vanishes_is_deleted_and_comes_back(world):
    find = {"api": "GET /orders", "request": {"no": NUMBER}, "receipt": strategies.ORDER_ID}
    configure(world, on_delete=ON_DELETE, find=find)
    key, _ = add(world, "A1 B2")
    assert edit(world, key, "A1 A2").exit_status == 0
    assert held(world) == {"SO-A1": [1, 2]}
    edit(world, key, "A1 B2")
    assert held(world) == {"SO-A1": [1], "SO-B1": [2]}
    edit(world, key, "")
    assert held(world) == {}
    assert set(states(world).values()) == {"done"}


def test_without_on_delete_a_moved_line_shows_until_the_old_part_is_skipped(world):
    configure(world)
    key, _ = add(world, "A1 B2")
    assert edit(world, key, "A1").exit_status == 0
    assert states(world) == {"A#1": "done", "B#1": "orphaned"}
    assert not shows_overlap(world)
    edit(world, key, "A1 A2")
    assert shows_overlap(world)
    ask(world, "skip", "orders", ids=[f"{key}#B#1"])
    assert not shows_overlap(world)
    edit(world, key, "A1 A2 A3")
    assert not shows_overlap(world)


@pytest.mark.parametrize("why", ["refused", "no update", "blocked"])
def test_a_moved_line_shows_while_its_old_document_is_not_corrected(world, why):
    settings = {
        "no update": {"update": None},
        "blocked": {"requires": "{{ record.variables.lines|length > 1 or part.key != 'A' }}"},
    }
    configure(world, **settings.get(why, {}))
    key, _ = add(world, "A1 A2")
    if why == "refused":
        world.shop.fail("PUT", body={"code": 1, "message": "locked"})
    edit(world, key, "A1 B2")
    assert held(world) == {"SO-A1": [1, 2], "SO-B1": [2]}
    assert shows_overlap(world)
    configure(world)
    ask(world, "retry", "orders", ids=[key])
    assert not shows_overlap(world)
    assert held(world) == {"SO-A1": [1], "SO-B1": [2]}


@pytest.mark.parametrize("target", [{}, {"find": None}])
def test_parts_with_one_number_all_fail_before_any_is_sent(world, target):
    configure(world, no="{{ record.variables.no }}", **target)
    _, summary = add(world, "A1 B2")
    assert summary.exit_status == 1
    assert "same number" in jobs(world)["A#1"].error
    assert held(world) == {}
    configure(world, **target)
    ask(world, "retry", "orders")
    world.stage("deliver", "orders")
    assert held(world) == {"SO-A1": [1], "SO-B1": [2]}


def test_a_line_without_a_key_stops_all_parts_and_deletes_nothing(world):
    configure(world, on_delete=ON_DELETE)
    key, _ = add(world, "A1 B2")
    assert edit(world, key, "A1 2").exit_status == 1
    assert "line 2 of `variables.lines` has no `depot`" in jobs(world)["B#1"].error
    assert held(world) == {"SO-A1": [1], "SO-B1": [2]}
    assert edit(world, key, "A1 B2").exit_status == 0
    assert states(world) == {"A#1": "done", "B#1": "done"}


def test_an_empty_list_is_skipped_and_a_wrong_path_fails_until_it_is_corrected(world):
    configure(world)
    key, _ = add(world, "")
    assert jobs(world)[""].error == "Its `variables.lines` is empty, so there is nothing to send."
    configure(world, BY_DEPOT | {"list": "lines"})
    edit(world, key, "A1")
    assert "has no `lines`" in jobs(world)[""].error
    configure(world)
    ask(world, "retry", "orders")
    assert world.stage("deliver", "orders").exit_status == 0
    assert held(world) == {"SO-A1": [1]}


SHAPES = {
    "whole": ({"split": None, "no": "{{ record.variables.no }}"}, {"SO": [1, 2, 3]}),
    "depot": ({}, {"SO-A1": [1, 3], "SO-B1": [2]}),
    "limit": ({"split": {"list": "variables.lines", "max": 2}}, {"SO-1": [1, 2], "SO-2": [3]}),
}


@pytest.mark.parametrize("on_delete", [None, ON_DELETE])
@pytest.mark.parametrize(
    ("old", "new"), [("whole", "depot"), ("depot", "whole"), ("depot", "limit")]
)
def test_a_change_of_split_doubles_nothing(world, old, new, on_delete):
    configure(world, on_delete=on_delete, **SHAPES[old][0])
    key, _ = add(world, "A1 B2")
    before, old_ids = held(world), [job.id for job in jobs(world).values()]
    configure(world, on_delete=on_delete, **SHAPES[new][0])
    world.store.mirror("orders").add_notes(key, {"seen": True})
    assert world.run("orders").exit_status == 0
    assert held(world) == before
    summary = edit(world, key, "A1 B2 A3")
    assert held(world) == ({} if on_delete else before)
    if not on_delete:
        assert summary.exit_status == 1
        for document in world.shop.documents():
            world.shop.delete("orders", document["id"])
        ask(world, "skip", "orders", ids=old_ids)
        ask(world, "retry", "orders")
    assert world.run("orders").exit_status == 0
    assert held(world) == SHAPES[new][1]


def test_delivered_gives_the_receipts_once_every_part_is_there(world):
    configure(world)
    request = {
        "no": "all",
        "all": "{{ delivered('orders', id=record.id) }}",
        "b": "{{ delivered('orders', number=record.variables.no, part='B') }}",
    }
    target = strategies.orders(api="POST /notices", request=request, find=None, update=None)
    world.strategy(
        "notices", {"type": "SYNC", "source": {"mirror": "orders"}, "target": target["target"]}
    )
    world.shop.fail("POST", "/orders", body={"code": 1})
    add(world, "B2 A1")
    world.run("notices")
    assert jobs(world, "notices")[""].state == "blocked"
    world.tick(61)
    world.tick()
    a, b = (jobs(world)[name].receipt for name in ("A#1", "B#1"))
    (notice,) = world.shop.documents("notices")
    assert (notice["all"], notice["b"]) == (f"{a},{b}", b)


def test_commands_and_hooks_see_the_parts(world):
    world.hook(
        "Mark", "AfterTargetGenerate", "def run(self): self.request['of'] = self.part['key']"
    )
    hooks = {"AfterTargetGenerate": ["Mark"], "AfterTargetInvoke": ["ReceiptWriteBack"]}
    configure(world, hooks=hooks, find=None, concurrency=1)
    world.parallel = False
    world.shop.fail("POST", drop=True, after=True)
    key, _ = add(world, "A1 B2")
    assert states(world) == {"A#1": "unknown", "B#1": "done"}
    assert [row["request"] for row in ask(world, "preview", "orders", id="SO").rows] == [
        {"no": "SO-A1", "skus": [1], "of": "A"},
        {"no": "SO-B1", "skus": [2], "of": "B"},
    ]
    traced = ask(world, "trace", number="SO").rows
    assert [row["id"] for row in traced if row["step"] == "job"] == [f"{key}#A#1", f"{key}#B#1"]
    receipts = {f"resultId-{d['of']}-1": d["id"] for d in world.shop.documents()}
    ask(world, "resolve", "orders", id=f"{key}#A#1", receipt=receipts["resultId-A-1"])
    assert len(ask(world, "resend", "orders", ids=[key]).rows) == 2
    assert world.stage("deliver", "orders").exit_status == 0
    assert len(world.shop.calls_to("PUT")) == 2
    assert world.store.mirror("orders").notes([key])[key] == receipts


def test_each_part_of_a_gathered_group_is_made_of_its_own_rows(world):
    request = {
        "no": "{{ record.variables.no }}-{{ record.variables.depot }}",
        "skus": "{{ record.lines|map(attribute='variables.sku')|list }}",
    }
    split = {"list": "lines", "by": "variables.depot"}
    settings = strategies.orders(split=split, request=request, on_delete=ON_DELETE)
    settings["source"]["gather"] = {"by": "variables.no"}
    world.strategy("orders", settings)
    form = world.qiqiao.form("orders")
    rows = [form.add({"no": "SO"} | line) for line in lines("A1 B2 A3")]
    world.run("orders")
    assert states(world) == {"A#1": "blocked", "B#1": "blocked"}
    world.tick(200)
    assert held(world) == {"SO-A": [1, 3], "SO-B": [2]}
    assert jobs(world)["B#1"].ids == (rows[1],)
    form.delete(rows[1])
    form.add({"no": "SO", "depot": "C", "sku": 2})
    world.tick()
    assert held(world) == {"SO-A": [1, 3], "SO-B": [2]}
    world.tick(200)
    assert held(world) == {"SO-A": [1, 3], "SO-C": [2]}


def test_resend_after_split_was_added_replaces_the_old_document(world):
    configure(world, on_delete=ON_DELETE, **SHAPES["whole"][0])
    add(world, "A1 B2")
    configure(world, on_delete=ON_DELETE)
    ask(world, "resend", "orders")
    for _ in range(2):
        world.tick()
    assert held(world) == {"SO-A1": [1], "SO-B1": [2]}


def test_a_lower_limit_sends_no_new_part_while_the_old_one_cannot_shrink(world):
    configure(world, BY_DEPOT | {"max": 3}, update=None)
    key, _ = add(world, "A1 A2")
    configure(world, BY_DEPOT | {"max": 1}, update=None)
    edit(world, key, "A1 A2 A3")
    assert world.run("orders").exit_status == 1
    assert held(world) == {"SO-A1": [1, 2]}
    assert set(states(world).values()) == {"failed"}


def test_parts_that_an_idempotent_target_takes_as_one_document_are_reported(world):
    configure(world, find=None, update=None, idempotent=True, receipt="{{ record.variables.no }}")
    world.parallel = False
    _, summary = add(world, "A1 B2")
    assert summary.exit_status == 1
    assert "one has overwritten the other" in jobs(world)["B#1"].error


@pytest.mark.parametrize(
    ("split", "message"),
    [(None, "Add target.split"), ({"list": "lines"}, "Add by, max or both")],
)
def test_check_refuses_part_without_split_and_split_without_a_rule(world, split, message):
    configure(world, split)
    with pytest.raises(ConfigError, match=message):
        world.runtime()

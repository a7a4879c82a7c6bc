"""Finding a document by any number that a person knows."""

import pytest

from syncline.base.errors import SynclineError, UsageError
from syncline.domain.records import Record, RecordMeta
from syncline.jobs.model import Intent, Job, Plan
from syncline.jobs.numbers import numbers_in_target
from syncline.store.write_buffer import WriteBuffer
from tests.support.operating import add_orders, ask
from tests.support.strategies import customers, orders

NO = "{{ record.variables.no }}"


def answers(world, number):
    rows = ask(world, "trace", number=number).rows
    return [(row["id"], row["found_by"]) for row in rows if row["step"] == "answer"]


def test_a_document_is_found_by_each_of_its_numbers(world):
    world.strategy("orders", orders(request={"no": "XS{{ record.variables.total }}-A"}))
    _, record = add_orders(world, 2)
    ask(world, "run", "orders")
    (job,) = ask(world, "jobs", "orders", ids=["SO-1"]).rows
    assert answers(world, " so-1\u200b") == [(record, "number")]
    assert answers(world, "xs1-a") == [(record, "target number")]
    assert answers(world, job["receipt"]) == [(record, "receipt")]
    assert ask(world, "preview", "orders", id=job["receipt"]).rows[0]["id"] == record

    world.qiqiao.form("orders").edit(record, {"no": "SO-9"})
    ask(world, "pull", "orders")
    assert "has changed since" in ask(world, "trace", number="SO-9").rows[0]["message"]
    assert answers(world, "SO-1") == [(record, "former number")]


def test_a_number_that_two_records_share_is_refused(world):
    world.strategy("orders", orders())
    twins = [world.qiqiao.form("orders").add({"no": "SO-1", "total": n}) for n in (1, 2)]
    for stage in ("pull", "generate"):
        ask(world, stage, "orders")
    for command, arguments in (("skip", {"ids": ["SO-1"]}), ("preview", {"id": "SO-1"})):
        with pytest.raises(UsageError, match=f"fits 2 documents.*{twins[0]}.*{twins[1]}"):
            ask(world, command, "orders", **arguments)
    assert [row["state"] for row in ask(world, "jobs", "orders").rows] == ["queued", "queued"]
    assert answers(world, "SO-1") == [(twin, "number") for twin in twins]


def test_a_command_takes_the_sources_number_before_another_documents_receipt(world):
    world.strategy("orders", orders())
    add_orders(world, 1)
    ask(world, "run", "orders")
    (first,) = ask(world, "jobs", "orders").rows
    second = world.qiqiao.form("orders").add({"no": first["receipt"], "total": 1})
    ask(world, "pull", "orders")
    with pytest.raises(UsageError, match="has no job"):
        ask(world, "resend", "orders", ids=[first["receipt"]])
    ask(world, "generate", "orders")
    assert [r["id"] for r in ask(world, "skip", "orders", ids=[first["receipt"]]).rows] == [second]
    assert answers(world, first["receipt"]) == [(second, "number"), (first["id"], "receipt")]


def test_a_part_is_found_by_its_own_number_and_all_parts_by_the_records(world):
    split = {"list": "variables.lines", "by": "depot"}
    world.strategy("orders", orders(split=split, request={"no": NO + "-{{ part.key }}"}))
    record = world.qiqiao.form("orders").add({"no": "SO", "lines": [{"depot": d} for d in "AB"]})
    ask(world, "run", "orders")
    assert answers(world, "SO-B") == [(f"{record}#B#1", "target number")]
    assert len(ask(world, "jobs", "orders", ids=["SO"]).rows) == 2
    assert len(ask(world, "preview", "orders", id="SO-A").rows) == 1


def test_a_document_gathered_by_several_fields_is_found_by_the_first(world):
    settings = orders()
    gather = {"by": ["variables.no", "variables.total"], "wait": 0}
    settings["source"] |= {"gather": gather, "number": "id"}
    world.strategy("orders", settings)
    add_orders(world, 2)
    ask(world, "run", "orders")
    assert answers(world, "SO-1") == [("SO-1|1", "number")]


def test_an_id_of_several_fields_is_found_by_its_first(world):
    source = {"connection": "shop", "api": "GET /stock", "id": ["sku", "depot"]}
    source |= {"paging": "none", "records": "data"}
    world.strategy("stock", {"type": "QUERY_ONLY", "schedule": "* * * * *", "source": source})
    records = [Record(RecordMeta(name, None, ""), {}) for name in ("M1|A", "M1|B", "M10|A")]
    world.store.mirror("stock").write(records, {})
    assert answers(world, "M1") == [("M1|A", "number"), ("M1|B", "number")]


def test_a_search_reads_no_more_with_more_jobs(world):
    world.strategy("orders", orders())
    costs = []
    for count in (1, 6):
        for n in range(count):
            world.qiqiao.form("orders").add({"no": f"SO-{count}-{n}", "total": n})
        ask(world, "run", "orders")
        (job,) = ask(world, "jobs", "orders", ids=[f"SO-{count}-0"]).rows
        world.aws.calls.clear()
        assert answers(world, job["receipt"]) == [(job["id"], "receipt")]
        costs.append(len(world.aws.calls))
    assert costs[0] == costs[1]


@pytest.mark.parametrize(
    ("key", "number"),
    [
        ({"number": "XS-7", "organisation": "100200300"}, "XS-7"),
        ({"path": "/orders", "request": {"filter": "no eq 'XS-7'", "page": 1}}, "XS-7"),
        ("XS-7", "XS-7"),
        (None, "XS-7"),
    ],
)
def test_the_targets_number_is_not_a_value_that_all_documents_share(key, number):
    job = Job("1001", Plan(Intent.SEND), number="7")
    request = {"no": "XS-7", "org": {"FNumber": "100200300"}, "memo": "made from order 7"}
    assert [one.text for one in numbers_in_target(job, request, key)] == [number]


def test_numbers_that_a_failed_run_did_not_write_are_written_by_the_next(world, monkeypatch):
    world.strategy("orders", orders(request={"no": "WEB-" + NO}))
    (record,) = add_orders(world, 1)

    def fail(buffer):
        raise SynclineError("The table cannot be reached.")

    with monkeypatch.context() as patched:
        patched.setattr(WriteBuffer, "flush", fail)
        assert ask(world, "run", "orders").exit_status == 1
    assert answers(world, "WEB-SO-0") == []
    ask(world, "deliver", "orders")
    assert answers(world, "WEB-SO-0") == [(record, "target number")]


def test_a_changed_number_of_a_mirror_fed_strategy_is_indexed_by_the_first_search(world):
    world.strategy("raw", customers() | {"source": orders()["source"] | {"number": "id"}})
    world.strategy("orders", orders() | {"source": {"mirror": "raw"}})
    (record,) = add_orders(world, 1)
    for name in ("raw", "orders"):
        ask(world, "run", name)
    world.strategy("orders", orders() | {"source": {"mirror": "raw", "number": "variables.no"}})
    assert [row["id"] for row in ask(world, "jobs", "orders", ids=["SO-0"]).rows] == [record]

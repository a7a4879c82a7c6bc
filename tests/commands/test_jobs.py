import pytest

from syncline.base.errors import UsageError
from tests.support.operating import add_orders, ask, pages, writes
from tests.support.strategies import orders

NO = "{{ record.variables.no }}"


def states(world, **arguments):
    return sorted(row["state"] for row in ask(world, "jobs", "orders", **arguments).rows)


@pytest.mark.parametrize("page_bytes", [200, 10**6])
def test_retry_builds_failed_jobs_afresh_and_only_queues(world, monkeypatch, page_bytes):
    monkeypatch.setattr("syncline.commands.paging._PAGE_BYTES", page_bytes)
    world.strategy("orders", orders(request={"no": NO, "x": "{{ record.variables.nothing }}"}))
    add_orders(world, 5)
    assert ask(world, "run", "orders").exit_status == 1
    assert states(world, state="FAILED") == ["failed"] * 5
    assert ask(world, "retry", "orders").exit_status == 1
    world.strategy("orders", orders())
    result = ask(world, "retry", "orders")
    assert sorted(row["number"] for row in result.rows) == [f"SO-{n}" for n in range(5)]
    assert (result.exit_status, states(world), world.shop.documents()) == (0, ["queued"] * 5, [])


def test_the_newest_jobs_come_in_pages_of_the_size_asked_for(world):
    world.strategy("orders", orders())
    ids = add_orders(world, 12)
    ask(world, "run", "orders")
    world.strategy("orders", orders(request={"no": NO, "x": "{{ record.variables.nothing }}"}))
    for job in ids[:3]:
        ask(world, "resend", "orders", ids=[job])
    listed = pages(world, "jobs", "orders", newest=True, page_size=4)
    assert [len(page.rows) for page in listed] == [4, 4, 4]
    found = [row["id"] for page in listed for row in page.rows]
    assert found[:3] == ids[2::-1]
    assert sorted(found) == sorted(ids)
    assert states(world, newest=True, state="done", page_size=2) == ["done"] * 9
    (cause,) = ask(world, "jobs", "orders", by_cause=True).rows
    assert states(world, newest=True, cause=cause["id"], page_size=2) == ["failed"] * 3
    assert states(world, ids=[ids[0], ids[5]]) == ["done", "failed"]


def test_one_unknown_id_keeps_the_others_from_changing(world):
    world.strategy("orders", orders())
    (first,) = add_orders(world, 1)
    ask(world, "pull", "orders")
    ask(world, "generate", "orders")
    with pytest.raises(UsageError, match="zzz"):
        ask(world, "skip", "orders", ids=[first, "zzz"])
    assert states(world) == ["queued"]
    ask(world, "skip", "orders", ids=[int(first)])
    assert states(world, state="skipped") == ["skipped"]


def test_resend_lists_in_a_dry_run_what_it_then_queues(world, monkeypatch):
    monkeypatch.setattr("syncline.commands.paging._PAGE_BYTES", 200)
    world.strategy("orders", orders())
    add_orders(world, 5)
    ask(world, "run", "orders")
    assert ask(world, "resend", "orders").rows == []
    world.strategy("orders", orders(request={"no": NO, "memo": "新"}))
    before = writes(world)
    dry = ask(world, "resend", "orders", dry_run=True)
    assert (len(dry.rows), writes(world)) == (5, before)
    real = ask(world, "resend", "orders")
    assert sorted(row["id"] for row in real.rows) == sorted(row["id"] for row in dry.rows)
    ask(world, "deliver", "orders")
    assert [document["memo"] for document in world.shop.documents()] == ["新"] * 5


def test_an_unknown_job_waits_for_resolve_not_retry(world):
    world.strategy("orders", orders(find=None))
    (job,) = add_orders(world, 1)
    world.shop.fail("POST", status=502)
    assert ask(world, "run", "orders").exit_status == 1
    assert "resolve" in ask(world, "retry", "orders", ids=[job]).message
    assert ask(world, "retry", "orders").rows == []
    assert ask(world, "status", "orders").rows[0]["next"] == "syncline jobs orders --state unknown"
    (row,) = ask(world, "resolve", "orders", id=job, receipt="R-7").rows
    assert (row["state"], row["receipt"]) == ("done", "R-7")


def test_a_hook_that_failed_after_the_send_shows_and_is_retried(world):
    world.hook("After", "AfterTargetInvoke", "def run(self):\n    raise ValueError('坏了')")
    world.strategy("orders", orders({"AfterTargetInvoke": ["After"]}, retry={"attempts": 1}))
    add_orders(world, 1)
    ask(world, "run", "orders")
    (row,) = ask(world, "jobs", "orders").rows
    assert row["state"] == "done"
    assert "坏了" in row["error"]
    assert ask(world, "status").rows[0]["next"] == "syncline retry orders"
    world.hook("After", "AfterTargetInvoke", "def run(self):\n    pass")
    ask(world, "retry", "orders")
    assert ask(world, "deliver", "orders").exit_status == 0
    assert ask(world, "jobs", "orders").rows[0]["error"] is None
    assert len(world.shop.documents()) == 1

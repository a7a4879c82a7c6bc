"""BatchSave, with the queries, Submit and Audit in bulk."""

from collections import Counter

import pytest

from syncline_tools.fakes.kingdee import refusal
from tests.support import strategies
from tests.support.operating import add_orders

COUNT = 5


@pytest.fixture
def bills(world):
    """The first bill of a strategy goes alone, so one is delivered already."""
    world.parallel = False
    target = {
        "connection": "erp",
        "api": "SAL_OUTSTOCK",
        "number": "FBillNo",
        "request": {
            "FBillNo": "{{ record.variables.no }}",
            "FNote": "{{ record.variables.total }}",
        },
        "then": ["submit", "audit"],
        "batch": {"size": 50},
        "options": {"BatchCount": 2},
        "retry": {"attempts": 1},
    }
    hooks = {"BeforeTargetInvoke": ["UnAuditFirst"]}
    world.strategy("orders", strategies.orders(hooks) | {"target": target})
    form = world.erp.form("SAL_OUTSTOCK")
    form.required = {"FNote"}
    world.erp.switches.allow_duplicates = True
    world.qiqiao.form("orders").add({"no": "first", "total": 1})
    world.run("orders")
    world.erp.calls.clear()
    return form


def assert_audited(world, bills, but=()):
    jobs = world.jobs("orders")
    done = sorted((no, job.receipt, "C") for no, job in jobs.items() if job.state == "done")
    held = [
        (bill["FBillNo"], str(bill["FID"]), bill["FDocumentStatus"]) for bill in bills.documents
    ]
    assert done == sorted(bill for bill in held if bill[0] not in but)
    assert [no for no, job in jobs.items() if job.state != "done"] == list(but)


def test_a_batch_takes_one_call_for_each_step_and_a_bad_bill_fails_alone(world, bills):
    ids = add_orders(world, COUNT)
    world.qiqiao.form("orders").edit(ids[2], {"total": ""})
    world.run("orders")
    assert_audited(world, bills, but=["SO-2"])
    assert "FNote”是必填项" in world.jobs("orders")["SO-2"].error
    calls = {"ExecuteBillQuery": 2, "BatchSave": 1, "Submit": 1, "Audit": 1}
    assert Counter(world.erp.operations) == calls
    assert "BatchCount" not in world.erp.calls_to(path="BatchSave")[0].json["data"]


@pytest.mark.parametrize("call", ["BatchSave", "Submit", "Audit"])
def test_a_lost_reply_doubles_nothing_although_queries_are_capped(world, bills, call):
    add_orders(world, COUNT)
    world.erp.switches.row_cap = 2
    world.erp.fail(path=f".{call}.", drop=True, after=True)
    world.run("orders")
    assert_audited(world, bills)
    assert world.erp.operations.count(call) == 1


def test_an_error_for_the_whole_call_is_not_blamed_on_the_first_bill(world, bills):
    add_orders(world, COUNT)
    world.erp.fail(path="BatchSave", body=refusal(13, "网控冲突"), after=True)
    world.run("orders")
    assert_audited(world, bills)
    assert world.erp.operations.count("BatchSave") == 1


def test_results_whose_positions_repeat_are_not_believed(world, bills):
    add_orders(world, 2)
    entities = [{"Id": n, "Number": f"SO-{n}", "DIndex": 0} for n in (0, 1)]
    status = {"IsSuccess": True, "Errors": [], "SuccessEntitys": entities}
    world.erp.fail(path="BatchSave", body={"Result": {"ResponseStatus": status}})
    world.run("orders")
    assert {job.state for no, job in world.jobs("orders").items() if no != "first"} == {"retry"}


def test_a_bill_that_cannot_be_audited_fails_alone(world, bills):
    add_orders(world, COUNT)

    def withdraw(request):
        if ".Audit." in request.path:
            bills.by_id[bills.numbered("SO-1")[0]]["FDocumentStatus"] = "D"

    world.erp.before_request = withdraw
    world.run("orders")
    assert_audited(world, bills, but=["SO-1"])
    assert "SO-1”的单据已经反审核" in world.jobs("orders")["SO-1"].error


def test_edits_go_together_and_one_whose_bill_is_gone_fails_alone(world, bills):
    ids = add_orders(world, 3)
    world.run("orders")
    for record_id in ids:
        world.qiqiao.form("orders").edit(record_id, {"total": 9})
    bills.delete(bills.numbered("SO-1")[0])
    world.run("orders")
    assert_audited(world, bills, but=["SO-1"])
    assert [bill["FNote"] for bill in bills.documents] == [1, 9, 9]
    assert world.erp.operations.count("BatchSave") == 2

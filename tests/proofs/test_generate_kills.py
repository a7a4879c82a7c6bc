"""Generate is killed after each of its writes in turn, and no wake-up or row is lost."""

from itertools import count

from tests.proofs.stack import Call, Stack
from tests.support import strategies

REQUEST = {
    "no": "{{ record.variables.no }}",
    "lines": "{{ record.lines|map(attribute='variables.qty')|list }}",
    "customer": "{{ lookup('customers', number=record.variables.no).variables.name }}",
}


def play(stack, no, fatal_write):
    """One gathered order waits for its rows, then for its customer. Says if generate was killed."""
    rows, writes = stack.qiqiao.form("orders"), count()

    def intercept(call):
        response = call.land()
        run = stack.running[-1]
        if run.stage == "generate" and call.writes and next(writes) == fatal_write:
            stack.kill()
        return response

    stack.intercept = intercept
    old = rows.add({"no": no, "qty": 10})
    stack.tick(61)
    rows.delete(old)
    rows.add({"no": no, "qty": 12})
    for _ in range(2):
        stack.tick(61)
    stack.qiqiao.form("customers").add({"name": no})
    stack.tick(61)
    stack.intercept = Call.land
    for _ in range(3):  # A kill can cost the lease's term, and then one more `gather.wait`.
        if not any(document["no"] == no for document in stack.shop.documents()):
            stack.tick(61)
    return next(writes) > fatal_write


def test_a_kill_after_any_write_of_generate_loses_nothing(tmp_path):
    with Stack(tmp_path) as stack:
        never = {"reconcile": {"schedule": "0 0 1 1 *"}, "schedule": "* * * * *"}
        orders = strategies.orders(request=REQUEST) | never
        orders["source"]["gather"] = {"by": "variables.no", "wait": 100}
        stack.strategy("orders", orders)
        stack.strategy("customers", strategies.customers() | never)
        stack.deploy()
        for write in count():
            was_killed = play(stack, f"SO-{write}", write)
            sent = [(call.json["no"], call.json["lines"]) for call in stack.shop.calls_to("POST")]
            assert sent == [(f"SO-{earlier}", [12]) for earlier in range(write + 1)]
            if not was_killed:
                break
        assert write > 20
        assert stack.shop.calls_to("PUT") == []

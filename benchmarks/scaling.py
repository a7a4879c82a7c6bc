"""Counts of one piece of work, on a small input and on one ten times larger."""

from collections.abc import Iterator

from benchmarks.embedded import NIGHTLY, Embedded, Used, form_source, orders
from benchmarks.figures import Figure
from benchmarks.workload import FIND, FORM, fill

_BY_NUMBER = f"{{{{ lookup('{FORM}', number=record.variables.customer).variables.name }}}}"
_BY_FIELD = _BY_NUMBER.replace("number=", "where={'variables.code': ").replace(").", "}).")
_BY_ID = _BY_NUMBER.replace("number=record.variables.customer", "id=record.variables.customer_id")


def lookup(_: int) -> Iterator[Figure]:
    small, large = (_one_order(_BY_FIELD, customers).read_units for customers in (1_000, 10_000))
    by_id, name = _one_order(_BY_ID, 1_000).read_units, "read units of an order with `where`"
    yield Figure(f"{name}: 10 x the mirror", large / small, "at most", 1, f"{small} and {large}")
    yield Figure(f"{name}: beside by id", large / by_id, "at most", 2, f"{by_id} by id")


def _one_order(template: str, customers: int) -> Used:
    with Embedded({"orders": orders(template)}) as aws:
        key, fields = next(iter(fill(aws.qiqiao, customers).variables().items()))
        aws.run(FORM, "pull")
        for code in ("first", "counted"):
            order = {"code": code, "customer": fields["code"], "customer_id": key}
            aws.qiqiao.form("orders").add(order)
            used = aws.used_by(aws.run, "orders", "pull", "generate", "deliver")
            aws.clock.advance(600)
        assert len(aws.shop.documents()) == 2
    return used


def blocked(_: int) -> Iterator[Figure]:
    for jobs in (200, 2_000):
        with Embedded({"orders": orders(_BY_NUMBER)}) as aws:
            for serial in range(jobs):
                aws.qiqiao.form("orders").add({"code": f"SO-{serial}", "customer": f"C-{serial}"})
            fill(aws.qiqiao, 1)
            aws.run(FORM, "pull")
            assert aws.run("orders", "pull", "generate")["blocked"] == jobs
            for how, scheduled in (("by schedule", True), ("by hand", False)):
                aws.clock.advance(240)
                aws.qiqiao.form(FORM).add({"code": how})
                assert aws.run(FORM, "pull")["created"] == 1
                event = {"strategy": "orders", "scheduled": scheduled}
                calls = aws.used_by(aws.stack.invoke, "generate", event).aws_calls
                name = f"unrelated customer, {jobs:,} blocked, {how}: calls"
                yield Figure(name, calls, "under", 30)


def gather(_: int) -> Iterator[Figure]:
    strategy = orders("{{ record.lines|length }}", gather={"by": "variables.code"})
    for rows in (200, 2_000):
        with Embedded({"orders": strategy}) as aws:
            for _ in range(rows):
                aws.qiqiao.form("orders").add({"code": "SO-1"}, at=aws.clock.now() - 3600)
            aws.run("orders", "pull")
            keys = aws.used_by(aws.run, "orders", "generate", "deliver").items_read
            assert [sent["customer"] for sent in aws.shop.documents()] == [rows]
        name = f"a document of {rows:,} rows: keys read for a row"
        yield Figure(name, keys / rows, "at most", 3, f"{keys:,} keys")


def split(_: int) -> Iterator[Figure]:
    strategy = orders("{{ part.index }}")
    strategy["target"] |= {"split": {"list": "variables.lines", "max": 1}}
    calls = []
    for parts in (20, 200):
        with Embedded({"orders": strategy}) as aws:
            lines = [{"qty": n} for n in range(parts)]
            aws.qiqiao.form("orders").add({"code": "SO-1", "lines": lines})
            aws.run("orders", "pull")
            calls.append(aws.used_by(aws.run, "orders", "generate", "deliver").aws_calls)
            assert len(aws.shop.documents()) == parts
    name = "a record of 200 parts / 20: AWS calls"
    yield Figure(name, calls[1] / calls[0], "at most", 11, "{} and {}".format(*calls))


def minute(_: int) -> Iterator[Figure]:
    few, many = _idle_minute(6), _idle_minute(60)
    detail = f"{few.read_units:,.0f} and {many.read_units:,.0f}; {many.write_units} write units"
    name = "an idle minute, 60 strategies / 6: read units"
    yield Figure(name, many.read_units / few.read_units, "at most", 11, detail)


def _idle_minute(strategies: int) -> Used:
    every_minute = orders() | {"schedule": "* * * * *"}
    named = {f"s{n}": every_minute | {"source": _own_form(n)} for n in range(strategies)}
    with Embedded(named) as aws:
        for _ in range(2):
            aws.clock.advance(60)
            aws.stack.tick()
        aws.clock.advance(60)
        used = aws.used_by(aws.stack.tick)
    assert used.source_calls == strategies
    return used


def _own_form(serial: int) -> dict[str, object]:
    return form_source(f"form{serial}", start="2020-01-01")


def subforms(_: int) -> Iterator[Figure]:
    source = form_source("bills", children={"lines": {"form": "lines", "key": "bill"}})
    with Embedded({"bills": {"type": "QUERY_ONLY", "schedule": NIGHTLY, "source": source}}) as aws:
        aws.qiqiao.switches.page_cap = 100
        for serial in range(500):
            at = aws.clock.now() - 86400 + serial
            bill = aws.qiqiao.form("bills").add({"code": f"B-{serial}"}, at=at)
            for quantity in (1, 2):
                aws.qiqiao.form("lines").add({"bill": bill, "qty": quantity}, at=at)
        for stage in ("pull", "reconcile"):
            calls = aws.used_by(aws.run, "bills", stage).source_calls
            yield Figure(f"500 parents, 1,000 child rows: calls of {stage}", calls, "at most", 30)


def sends(_: int) -> Iterator[Figure]:
    documents, strategy = 400, orders()
    strategy["target"] |= {"find": FIND | {"api": "GET /orders"}}
    with Embedded({"orders": strategy}) as aws:
        for serial in range(documents):
            aws.qiqiao.form("orders").add({"code": f"SO-{serial}"})
        aws.run("orders", "pull", "generate")
        calls = aws.used_by(aws.run, "orders", "deliver").aws_calls
        assert len(aws.shop.documents()) == documents
    yield Figure("AWS calls for each single delivery", calls / documents, "at most", 4)

"""What commands, the health check and the console's pages read, with 100 jobs and with 1,000."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.embedded import Embedded, Used, orders
from benchmarks.figures import Figure
from benchmarks.workload import FORM, fill
from syncline.base.exactjson import JsonObject
from syncline.commands import follow
from syncline_tools.console import Backend, serving
from tests.support.browsing import Browser

_STUCK = 10
_CUSTOMER = f"{{{{ lookup('{FORM}', number=record.variables.customer).variables.name }}}}"
_ORDERS = {"strategy": "orders"}
_COMMANDS = {
    "status": {},
    "alerts": {},
    "codes": {},
    "trace SO-50": {"number": "SO-50"},
    "jobs SO-50": _ORDERS | {"ids": ["SO-50"]},
    "jobs --state blocked": _ORDERS | {"state": "blocked"},
    "jobs --by-cause": _ORDERS | {"by_cause": True},
    "preview SO-50": _ORDERS | {"id": "SO-50"},
    "runs": _ORDERS,
    "retry": _ORDERS,
    "retry SO-1": _ORDERS | {"ids": ["SO-1"]},
    "generate": _ORDERS,
    "deliver": _ORDERS,
    "export": _ORDERS,
    "changes": _ORDERS,
    "jobs": _ORDERS,
}
_PAGES = ["/", "/problems", "/search?q=SO-50", "/strategies/orders", "/strategies/orders/records"]
_GROWING = {"export", "changes", "jobs"}  # They list every row.


def commands(_: int) -> Iterator[Figure]:
    small, large = _used(100), _used(1_000)
    for name, few in small.items():
        many = large[name]
        detail = (
            f"{few.read_units:g} and {many.read_units:g} units; {few.aws_calls} and "
            f"{many.aws_calls} calls; {few.cpu * 1000:.0f} and {many.cpu * 1000:.0f} ms"
        )
        growth, goal = many.read_units / few.read_units, 11 if name in _GROWING else 2
        yield Figure(f"{name}: units, 10 x", growth, "at most", goal, detail)


def _used(jobs: int) -> dict[str, Used]:
    """Ten jobs are blocked at either size, and the rest are done."""
    with Embedded({"orders": orders(_CUSTOMER)}) as aws:
        fill(aws.qiqiao, jobs)
        for serial in range(jobs):
            customer = "nobody" if serial < _STUCK else f"KH{serial:08d}"
            aws.qiqiao.form("orders").add({"code": f"SO-{serial}", "customer": customer})
        aws.run(FORM, "pull")
        assert aws.run("orders", "pull", "generate", "deliver")["done"] == jobs - _STUCK
        aws.clock.advance(7200)

        def send(name: str, arguments: JsonObject) -> None:
            results = list(follow(aws.stack.send, {"command": name.split()[0]} | arguments))
            assert results[-1].exit_status < 2, results[-1].message

        served = aws.enter_context(serving(Backend(aws.stack.send, "bench", aws.clock)))
        browser = aws.enter_context(Browser(served))

        def open_page(path: str) -> None:
            browser.open(path).reply.raise_for_status()

        work: dict[str, Callable[[], object]] = {"health check": aws.stack.check_health}
        work |= {name: partial(send, name, arguments) for name, arguments in _COMMANDS.items()}
        work |= {f"console {path}": partial(open_page, path) for path in _PAGES}
        return {name: aws.used_by(action) for name, action in work.items()}

"""The read units of one new order that looks its customer up, in a small and a large mirror."""

import io
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from benchmarks.figures import Figure
from benchmarks.workload import FORM, NO_LIMIT, fill, write_project
from syncline_tools.aws.meter import Meter
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.qiqiao import FakeQiqiao
from syncline_tools.fakes.shop import FakeShop
from syncline_tools.stack import LocalStack

_KEYS = {"by_id": "id=record.customer", "by_field": "where={'variables.code': record.code}"}


def lookup(_: int) -> Iterator[Figure]:
    small, large = _read_units(1_000), _read_units(10_000)
    field, detail = large["by_field"], f"{small} and {large}"
    name = "read units of an order with `where`"
    yield Figure(f"{name}: 10 x the mirror", field / small["by_field"], "at most", 1, detail)
    yield Figure(f"{name}: beside by id", field / large["by_id"], "at most", 2)


def _read_units(customers: int) -> dict[str, float]:
    clock, units = ManualClock(), {}
    with FakeQiqiao(clock) as qiqiao, FakeShop(clock) as shop, TemporaryDirectory() as folder:
        fakes = {"qiqiao": qiqiao.connection, "shop": shop.connection}
        connections = {name: entry | {"rate": NO_LIMIT} for name, entry in fakes.items()}
        write_project(Path(folder), connections, "0 3 * * *")
        for name, key in _KEYS.items():
            Path(folder, f"layers/config/strategies/{name}.yaml").write_text(_orders(name, key))
        customer, fields = next(iter(fill(qiqiao, customers).variables().items()))
        with LocalStack(Path(folder), clock, output=io.StringIO()) as stack:
            stack.invoke("pull", {"strategy": FORM})
            for name in [*_KEYS] * 2:  # The second order of each counts.
                shop.add(name, {"customer": customer, "code": fields["code"]})
                clock.advance(60)
                meter = stack.meter = Meter()
                for stage in ("pull", "generate", "deliver"):
                    summary = stack.invoke(stage, {"strategy": name})
                assert summary["done"] == 1, summary
                units[name] = meter.read_units
    return units


def _orders(name: str, key: str) -> str:
    source = {"connection": "shop", "api": f"GET /{name}", "records": "data", "paging": "none"}
    target = {
        "connection": "shop",
        "api": f"POST /sent_{name}",
        "request": {"customer": f"{{{{ lookup('{FORM}', {key}).variables.name }}}}"},
        "success": "{{ response.code == 0 }}",
        "receipt": "{{ response.data.id }}",
    }
    strategy = {"type": "SYNC", "schedule": "0 3 * * *", "target": target}
    return yaml.safe_dump(strategy | {"source": source | {"start": "2020-01-01"}}, width=999)

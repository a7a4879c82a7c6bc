"""A project's functions in embedded AWS, with the fakes and a manual clock, for counting work."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from benchmarks.workload import NO_LIMIT, SOURCE, write_project
from syncline.base.exactjson import JsonObject
from syncline_tools.aws.meter import Meter
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.qiqiao import FakeQiqiao
from syncline_tools.fakes.robots import FakeRobots
from syncline_tools.fakes.shop import FakeShop
from syncline_tools.stack import LocalStack

NIGHTLY = "0 3 * * *"


@dataclass(frozen=True)
class Used:
    aws_calls: int
    source_calls: int
    read_units: float
    write_units: int
    items_read: int
    cpu: float  # of the calling thread, which leaves out moto and any workers


def form_source(form: str, **changes: object) -> JsonObject:
    return SOURCE | {"request": SOURCE["request"] | {"formModelId": form}} | changes


def orders(customer: str = "", **source: object) -> JsonObject:
    """A strategy that delivers the form `orders`. `customer` is a template in its request."""
    target = {
        "connection": "shop",
        "api": "POST /orders",
        "request": {"no": "{{ record.variables.code }}", "customer": customer},
        "success": "{{ response.code == 0 }}",
        "receipt": "{{ response.data.id }}",
    }
    source = form_source("orders", start="2020-01-01", **source)
    return {"type": "SYNC", "schedule": "*/4 * * * *", "source": source, "target": target}


class Embedded(ExitStack):
    """It has the mirror of customers and a chat robot, beside `strategies`."""

    def __init__(self, strategies: dict[str, JsonObject], schedule: str = NIGHTLY) -> None:
        super().__init__()
        self.clock = clock = ManualClock()
        self.qiqiao = self.enter_context(FakeQiqiao(clock))
        self.shop = self.enter_context(FakeShop(clock))
        robot = self.enter_context(FakeRobots(clock)).robot("ops", "wecom")
        folder = Path(self.enter_context(TemporaryDirectory()))
        fakes = {"qiqiao": self.qiqiao.connection, "shop": self.shop.connection}
        write_project(folder, {k: v | {"rate": NO_LIMIT} for k, v in fakes.items()}, schedule)
        files = {f"strategies/{name}": settings for name, settings in strategies.items()}
        files["alerts"] = {"ops": {"type": "wecom", "url": "{{ secret.ROBOT }}"}}
        for name, settings in files.items():
            (folder / f"layers/config/{name}.yaml").write_text(yaml.safe_dump(settings, width=999))
        self.stack = self.enter_context(LocalStack(folder, clock, secrets={"ROBOT": robot.url}))

    def run(self, strategy: str, *stages: str) -> JsonObject:
        """Run each stage by hand. Gives the last summary."""
        for stage in stages:
            self.clock.advance(1)
            summary = self.stack.invoke(stage, {"strategy": strategy})
            assert summary["outcome"] == "done", summary
        self.stack.queued.clear()
        return dict(summary)

    def used_by(self, work: Callable[..., object], *arguments: object) -> Used:
        self.stack.calls.clear()
        self.qiqiao.calls.clear()
        meter = self.stack.meter = Meter()
        began = time.thread_time()
        work(*arguments)
        cpu, self.stack.meter = time.thread_time() - began, None
        calls = len(self.stack.calls), len(self.qiqiao.calls)
        return Used(*calls, meter.read_units, meter.write_units, meter.items_read, cpu)

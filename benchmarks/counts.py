"""What each piece of work uses, counted on the template's own functions in embedded AWS."""

import io
import json
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.workload import FORM, PAGE_SIZE, fill, write_project
from syncline.store.aws import Names
from syncline_tools.aws import as_wire, service_of
from syncline_tools.aws.limits import item_size
from syncline_tools.aws.meter import Meter
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.qiqiao import FakeQiqiao
from syncline_tools.stack import LocalStack

PULL_MINUTES = 4
_BYTES_BESIDE_AN_ITEM = 100  # DynamoDB bills these for its own index


@dataclass(frozen=True)
class Work:
    invocations: float = 0
    aws_calls: float = 0
    source_calls: float = 0
    read_units: float = 0
    write_units: float = 0
    log_bytes: float = 0
    stored_bytes: float = 0  # by which the tables grew

    def __add__(self, other: "Work") -> "Work":
        return Work(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def __mul__(self, times: float) -> "Work":
        return Work(*(amount * times for amount in astuple(self)))

    def __sub__(self, other: "Work") -> "Work":
        return self + other * -1


@dataclass(frozen=True)
class Counts:
    ticks: Work  # all four rules, with nothing due
    health_check: Work
    idle_pull: Work
    pull_of_one_edit: Work
    # The rest are for one record, with its share of all that its run does.
    new: Work
    edited: Work
    unchanged: Work  # beyond an idle pull
    reconciled: Work
    reconciled_by_id: Work  # in a mirror that is too large to load its heads


def count(rows: int) -> Counts:
    clock = ManualClock()
    with FakeQiqiao(clock) as qiqiao, TemporaryDirectory() as folder:
        write_project(Path(folder), {"qiqiao": qiqiao.connection}, f"*/{PULL_MINUTES} * * * *")
        with LocalStack(Path(folder), clock, output=io.StringIO()) as stack:
            return _Counter(stack, qiqiao, clock).all(rows)


@dataclass
class _Counter:
    stack: LocalStack
    qiqiao: FakeQiqiao
    clock: ManualClock

    def all(self, rows: int) -> Counts:
        form = fill(self.qiqiao, rows)
        new = self._scheduled("pull", created=rows)
        self._scheduled("pull", read=0)
        ticks = self._work(self.stack.tick, invocations=4)
        health_check = self._work(self.stack.check_health)
        idle_pull = self._scheduled("pull", read=0)

        form.edit(next(iter(form.records)), {"level": 8})
        one_edit = self._scheduled("pull", updated=1)
        for record_id in list(form.records):
            form.edit(record_id, {"level": 9})
        edited = self._scheduled("pull", updated=rows)
        # Edits that are stamped just before a pull fall into the lookback of the next.
        some = PAGE_SIZE - 1  # A full page would cost a second call, to see that it is the last.
        for record_id in list(form.records)[:some]:
            form.edit(record_id, {"level": 7}, at=self.clock.now() + PULL_MINUTES * 60 - 1)
        self._scheduled("pull", updated=some)
        unchanged = (self._scheduled("pull", unchanged=some) - idle_pull) * (1 / some)
        reconcile = partial(self._run, "reconcile", False, records=rows, updated=0)
        reconciled = self._work(reconcile)
        with patch("syncline.stages.pull.reconcile.MOST_HEADS_LOADED", 0):
            by_id = self._work(reconcile)
        new, edited, *reconciles = (work * (1 / rows) for work in (new, edited, reconciled, by_id))
        return Counts(ticks, health_check, idle_pull, one_edit, new, edited, unchanged, *reconciles)

    def _scheduled(self, stage: str, **expected: int) -> Work:
        self.clock.advance(PULL_MINUTES * 60)
        return self._work(lambda: self._run(stage, True, **expected))

    def _run(self, stage: str, scheduled: bool, **expected: int) -> None:
        summary = self.stack.invoke(stage, {"strategy": FORM, "scheduled": scheduled})
        assert summary.items() >= (expected | {"outcome": "done"}).items(), summary

    def _work(self, action: Callable[[], object], invocations: int = 1) -> Work:
        stack, stored, logged = self.stack, self._stored_bytes(), self._log_bytes()
        stack.calls.clear()
        self.qiqiao.calls.clear()
        meter = stack.meter = Meter()
        action()
        stack.meter = None
        assert all(service_of(call) != "s3" for call in stack.calls), "S3 has no price here"
        calls = len(stack.calls), len(self.qiqiao.calls)
        growth = self._log_bytes() - logged, self._stored_bytes() - stored
        return Work(invocations, *calls, meter.read_units, meter.write_units, *growth)

    def _log_bytes(self) -> int:
        assert isinstance(self.stack.output, io.StringIO)
        return len(self.stack.output.getvalue().encode())

    def _stored_bytes(self) -> int:
        scan = self.stack.client("dynamodb").get_paginator("scan").paginate
        pages = (page for table in (Names.mirror, Names.state) for page in scan(TableName=table))
        items = (json.loads(as_wire(item)) for page in pages for item in page["Items"])
        return sum(item_size(item) + _BYTES_BESIDE_AN_ITEM for item in items)

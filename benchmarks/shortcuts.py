"""The CPU that the store's botocore shortcuts save. No request leaves the process."""

import os
import time
from collections.abc import Iterator
from types import SimpleNamespace
from unittest.mock import patch

from botocore.awsrequest import AWSResponse

from benchmarks.figures import Figure
from syncline.base.clock import Clock
from syncline.domain.records import Record, RecordMeta
from syncline.store import aws
from syncline.store.store import Store
from syncline_tools.aws import CREDENTIALS

ROWS = 1000
DATA = {"variables": {f"字段{n}": "上海晨星便利店" for n in range(15)}}


def shortcuts(repeats: int) -> Iterator[Figure]:
    fast, plain = [], []
    for _ in range(3 * repeats):
        fast.append(_cpu_seconds())
        with patch.object(aws, "add_shortcuts"):
            plain.append(_cpu_seconds())
    for at, name in enumerate(("making the client", f"storing {ROWS:,} new rows")):
        with_them, without = (min(run[at] for run in runs) for runs in (fast, plain))
        detail = f"{with_them * 1000:.0f} ms against {without * 1000:.0f} ms"
        yield Figure(f"{name}: CPU with / without", with_them / without, "at most", 0.9, detail)


def _cpu_seconds() -> tuple[float, float]:
    records = [Record(RecordMeta(str(n), f"SO-{n}", "digest"), DATA) for n in range(ROWS)]
    empty = SimpleNamespace(stream=lambda: [b"{}"])
    with patch.dict(os.environ, CREDENTIALS):
        start = time.process_time()
        store = Store(aws.Names(), Clock(), "http://127.0.0.1", parallel=False)
        events = store.aws.dynamodb.client.meta.events
        connected = time.process_time()
    events.register("before-send", lambda **_: AWSResponse("", 200, {}, empty))
    mirror = store.mirror("customers")
    mirror.write(records, mirror.heads(record.head.id for record in records))
    return connected - start, time.process_time() - connected

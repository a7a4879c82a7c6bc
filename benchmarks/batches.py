"""The calls that new items take when they are delivered in batches, counted in embedded AWS."""

import io
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figures import Figure
from benchmarks.workload import FIND, FORM, NO_LIMIT, fill, write_project
from syncline.base.clock import Clock
from syncline_tools.aws import service_of
from syncline_tools.fakes.qiqiao import FakeQiqiao
from syncline_tools.fakes.shop import FakeShop
from syncline_tools.stack import LocalStack

_ITEMS = 3_000
_SHAPE = {"results": "data", "match": "no"}
_FIND_MANY = _SHAPE | {
    "api": FIND["api"],
    "request": {"nos": "{{ numbers|join(',') }}"},
    "receipt": "{{ response.id }}",
}
_TARGET = {
    "api": f"POST /{FORM}/batch",
    "batch": _SHAPE | {"size": 100, "into": "items", "find": _FIND_MANY},
    "success": "{{ response.ok }}",
    "receipt": "{{ response.id }}",
    "find": FIND,
}


def batches(_: int) -> Iterator[Figure]:
    # The clock is real, because a slow store makes deliver renew its marks.
    with FakeQiqiao() as qiqiao, FakeShop() as shop, TemporaryDirectory() as folder:
        systems = {"qiqiao": qiqiao.connection, "shop": shop.connection}
        connections = {name: settings | {"rate": NO_LIMIT} for name, settings in systems.items()}
        write_project(Path(folder), connections, "* * * * *", _TARGET)
        fill(qiqiao, _ITEMS)
        with LocalStack(Path(folder), Clock(), output=io.StringIO()) as stack:
            for stage in ("pull", "generate", "deliver"):
                stack.calls.clear()
                while stack.invoke(stage, {"strategy": FORM})["outcome"] == "unfinished":
                    pass
            to_dynamodb = sum(service_of(call) == "dynamodb" for call in stack.calls)
    assert len(shop.documents(FORM)) == _ITEMS
    writes, finds = (len(shop.calls_to(method)) for method in ("POST", "GET"))
    yield Figure("batches: write calls for 3,000 items", writes, "at most", 35, f"{finds} finds")
    yield Figure("batches: DynamoDB calls for an item", to_dynamodb / _ITEMS, "at most", 3)

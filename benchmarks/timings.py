"""The measures of time and memory. Each takes how often to repeat itself, and gives medians."""

import json
import sys
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from statistics import median

from benchmarks.figures import Figure, medians
from benchmarks.processes import CHECKOUT, Usage, timed
from benchmarks.tools import Dlt, Syncline
from benchmarks.workload import FIND, FORM, NO_LIMIT, fill
from syncline.base.exactjson import JsonObject
from syncline_tools.fakes.qiqiao import FakeQiqiao
from syncline_tools.fakes.shop import FakeShop

LATENCY = 0.2
CONCURRENCY = 8
_DOCUMENTS = 400
_SHORT_RUNS = 3  # for each repeat, of a measure that takes under a second
_TICK = "import sys; sys.path[:0] = sys.argv[1:]; import pull"
_BASELINE = "import boto3; from aws_lambda_powertools import Logger, Metrics"


def wall(repeats: int) -> Iterator[Figure]:
    ours, theirs = _side_by_side(5_000, repeats, LATENCY, rate=20)
    detail = f"{ours.wall:.1f} s and {theirs.wall:.1f} s; {_emulator(ours)}"
    name = "5,000 rows at 200 ms: wall time / dlt's"
    yield Figure(name, ours.wall / theirs.wall, "at most", 0.25, detail)


def load(repeats: int) -> Iterator[Figure]:
    ours, theirs = _side_by_side(20_000, repeats)
    detail = f"{ours.cpu:.1f} s and {theirs.cpu:.1f} s; {_emulator(ours)}"
    yield Figure("20,000 rows: CPU time / dlt's", ours.cpu / theirs.cpu, "at most", 0.33, detail)
    share, detail = ours.megabytes / theirs.megabytes, _megabytes(ours, theirs)
    yield Figure("20,000 rows: peak memory / dlt's", share, "at most", 0.08, detail)


def idle(repeats: int) -> Iterator[Figure]:
    with FakeQiqiao() as qiqiao, Syncline(qiqiao, rate=5) as syncline, Dlt(qiqiao) as dlt:
        fill(qiqiao, 1_000)
        _, *runs = [(syncline.pull(), dlt.pull()) for _ in range(1 + repeats * _SHORT_RUNS)]
    ours, theirs = map(medians, zip(*runs, strict=True))
    detail = f"{ours.cpu:.2f} s and {theirs.cpu:.2f} s; {_emulator(ours)}"
    yield Figure("idle pull: CPU time / dlt's", ours.cpu / theirs.cpu, "at most", 0.4, detail)


def growth(repeats: int) -> Iterator[Figure]:
    def loaded(rows: int) -> Usage:
        with FakeQiqiao() as qiqiao:
            fill(qiqiao, rows)
            return medians(_first_pull(qiqiao, rows) for _ in range(repeats))

    few, many = loaded(5_000), loaded(50_000)
    detail = f"{many.cpu:.1f} s and {few.cpu:.2f} s; {_emulator(many)}"
    yield Figure("50,000 rows / 5,000: CPU time", many.cpu / few.cpu, "at most", 11, detail)
    share, detail = many.megabytes / few.megabytes, _megabytes(many, few)
    yield Figure("50,000 rows / 5,000: peak memory", share, "at most", 1.3, detail)


def rate(repeats: int) -> Iterator[Figure]:
    shares, busiest = [], 0
    with FakeQiqiao() as qiqiao:
        fill(qiqiao, 5_000)
        qiqiao.latency = LATENCY
        for _ in range(repeats):
            qiqiao.calls.clear()
            _first_pull(qiqiao, 5_000, rate=5)
            times = [call.at for call in qiqiao.calls]
            shares.append((len(times) - 1) / (times[-1] - times[0]) / 5)
            busiest = max(busiest, _most_in_a_second(times))
    yield Figure("pull at rate 5: share of the rate used", median(shares), "at least", 0.9)
    yield Figure("pull at rate 5: most calls in any second", busiest, "at most", 5)


def delivery(repeats: int) -> Iterator[Figure]:
    targets: dict[str, JsonObject] = {"find and create": {"find": FIND}, "create": {}}
    for calls, target in targets.items():
        runs, spans = zip(*(_delivered(target) for _ in range(repeats)), strict=True)
        ours, best = medians(runs), _DOCUMENTS * (1 + len(target)) * LATENCY / CONCURRENCY
        detail = (
            f"{ours.wall:.1f} s for {best:.0f} s of calls; {best / median(spans):.2f} from the "
            f"first call to the last reply; {_emulator(ours)}"
        )
        name = f"delivery ({calls}): share of the possible"
        yield Figure(name, best / ours.wall, "at least", 0.8, detail)


def tick(repeats: int) -> Iterator[Figure]:
    def imported(*program: str) -> Usage:
        return timed([sys.executable, "-c", *program], {}, CHECKOUT)

    folder = str(CHECKOUT / "functions/pull")
    runs = [(imported(_TICK, folder), imported(_BASELINE)) for _ in range(repeats * _SHORT_RUNS)]
    ours, theirs = map(medians, zip(*runs, strict=True))
    name, detail = (
        "tick: import time / boto3 and Powertools",
        f"{ours.cpu:.2f} s and {theirs.cpu:.2f} s",
    )
    yield Figure(name, ours.cpu / theirs.cpu, "at most", 1.3, detail)


def _side_by_side(
    rows: int, repeats: int, latency: float = 0, rate: int = NO_LIMIT
) -> tuple[Usage, Usage]:
    ours, theirs = [], []
    with FakeQiqiao() as qiqiao:
        fill(qiqiao, rows)
        qiqiao.latency = latency
        for _ in range(repeats):
            ours.append(_first_pull(qiqiao, rows, rate))
            with Dlt(qiqiao) as dlt:
                theirs.append(dlt.pull())
                assert len(dlt.versions()) == rows
    return medians(ours), medians(theirs)


def _first_pull(qiqiao: FakeQiqiao, rows: int, rate: int = NO_LIMIT) -> Usage:
    with Syncline(qiqiao, rate) as syncline:
        usage = syncline.pull()
    assert json.loads(usage.output)["created"] == rows, usage.output
    return usage


def _delivered(target: JsonObject) -> tuple[Usage, float]:
    """The whole command, and the seconds in which the target was at work."""
    target = target | {"concurrency": CONCURRENCY}
    with (
        FakeQiqiao() as qiqiao,
        FakeShop() as shop,
        Syncline(qiqiao, shop=shop.connection, target=target) as syncline,
    ):
        fill(qiqiao, _DOCUMENTS)
        syncline.pull()
        syncline.run("generate", FORM)
        shop.latency = LATENCY
        usage = syncline.run("deliver", FORM)
    assert len(shop.documents(FORM)) == _DOCUMENTS
    return usage, shop.calls[-1].at + LATENCY - shop.calls[0].at


def _most_in_a_second(times: Sequence[float]) -> int:
    return max(bisect_left(times, time + 1) - index for index, time in enumerate(times))


def _emulator(usage: Usage) -> str:
    return f"moto took {usage.emulator_cpu:.2f} s of CPU"


def _megabytes(one: Usage, other: Usage) -> str:
    return f"{one.megabytes:.0f} MB and {other.megabytes:.0f} MB"

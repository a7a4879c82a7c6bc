"""What each tool loses when the source changes under it, or orders ties anew for each call."""

import random
from collections.abc import Callable, Iterator
from statistics import median_high

from benchmarks.figures import Figure
from benchmarks.tools import Dlt, Syncline
from benchmarks.workload import fill
from syncline_tools.fakes.qiqiao import FakeQiqiao
from syncline_tools.fakes.qiqiao_forms import Form
from syncline_tools.fakes.server import Request

_ROWS = 3_000
_EDITS_A_CALL = 3

Tool = Callable[[FakeQiqiao], Syncline | Dlt]
Errors = tuple[int, int, int]  # rows missing, left over, and out of date


def churn(repeats: int) -> Iterator[Figure]:
    yield _compared("after churn", _after_churn, repeats)


def ties(repeats: int) -> Iterator[Figure]:
    yield _compared("after unstable ties", _after_ties, repeats)


def _compared(when: str, trial: Callable[[Tool, int], Errors], repeats: int) -> Figure:
    """syncline's worst trial, beside the median of dlt's."""
    ours = max(sum(trial(Syncline, seed)) for seed in range(repeats))
    theirs = zip(*(trial(Dlt, seed) for seed in range(repeats)), strict=True)
    detail = "dlt: {} missing, {} left over, {} out of date".format(*map(median_high, theirs))
    return Figure(f"rows missing, left over or stale {when}", ours, "at most", 0, detail)


def _after_churn(make: Tool, seed: int) -> Errors:
    with FakeQiqiao() as qiqiao, make(qiqiao) as tool:
        form, chance = fill(qiqiao, _ROWS), random.Random(seed)

        def disturb(request: Request) -> None:
            with qiqiao.lock:
                doomed, *edited = chance.sample(list(form.records), 1 + _EDITS_A_CALL)
                form.delete(doomed)
                for record_id in edited:
                    form.edit(record_id, {"level": chance.randrange(5, 99)})

        qiqiao.before_request = disturb
        tool.pull()
        qiqiao.before_request = None
        tool.catch_up()
        return _errors(form, tool.versions())


def _after_ties(make: Tool, seed: int) -> Errors:
    with FakeQiqiao(seed=seed, shuffle_ties=True) as qiqiao, make(qiqiao) as tool:
        form = fill(qiqiao, _ROWS, in_a_second=250)
        tool.pull()
        tool.catch_up()
        return _errors(form, tool.versions())


def _errors(form: Form, held: dict[str, int]) -> Errors:
    source = form.records
    stale = sum(held[name] != source[name].version for name in held.keys() & source.keys())
    return len(source.keys() - held.keys()), len(held.keys() - source.keys()), stale

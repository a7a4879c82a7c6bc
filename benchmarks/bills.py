"""The measures that are counted, and so need no repeats: write units, and the monthly bill."""

from collections.abc import Iterator
from dataclasses import astuple, fields
from functools import cache

from benchmarks.cost import DAY, Mirror, dollars_for, monthly
from benchmarks.counts import Counts, Work, count
from benchmarks.figures import Figure
from benchmarks.processes import CHECKOUT
from syncline_tools.stack.template import Template

_MIRRORS = {
    "10,000": Mirror(10**4),
    "100,000": Mirror(10**5),
    "1 million": Mirror(10**6),
    "nightly": Mirror(10**6, DAY),
    "100 million": Mirror(10**8),
}


@cache
def _counts() -> Counts:
    return count(3_000)


def write_units(counts: Counts) -> Iterator[Figure]:
    yield Figure("write units: a new record", counts.new.write_units, "at most", 3.2)
    yield Figure("write units: an unchanged one", counts.unchanged.write_units, "at most", 0)
    yield Figure("write units: 100 reconciled", counts.reconciled.write_units * 100, "under", 5)


def units(_: int) -> Iterator[Figure]:
    return write_units(_counts())


def cost(_: int) -> Iterator[Figure]:
    counts, template = _counts(), Template(CHECKOUT / "template.yaml", "syncline", {})
    _print_row("counted", [field.name for field in fields(Work)])
    for name, work in vars(counts).items():
        _print_row(name, [f"{amount:.4g}" for amount in astuple(work)])

    mirrors = _MIRRORS.values()
    bills = [monthly(mirror, counts, template) for mirror in mirrors]
    lines = {item: [bill[item] for bill in bills] for item in bills[0]} | {
        "total": [sum(bill.values()) for bill in bills],
        "first load, once": [dollars_for(counts.new * m.records, template) for m in mirrors],
        "minutes a reconcile": [mirror.reconcile_seconds(counts) / 60 for mirror in mirrors],
        "reconciles a month": [mirror.reconciles(counts) for mirror in mirrors],
    }
    _print_row("dollars a month", list(_MIRRORS))
    for name, amounts in lines.items():
        _print_row(name, [f"{amount:,.2f}" for amount in amounts])

    for size, goal in (("10,000", 3.5), ("1 million", 20)):
        bill = bills[list(_MIRRORS).index(size)]
        total = sum(bill.values()) - bill["dashboard"]
        yield Figure(f"{size} records, no dashboard: dollars a month", total, "at most", goal)


def _print_row(name: str, cells: list[str]) -> None:
    print(f"{'':11}{name:24}{''.join(f'{cell:>14}' for cell in cells)}")

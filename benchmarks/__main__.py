"""python -m benchmarks [--repeats N] [MEASURE ...]. Exits 1 where a goal is missed."""

import os
import platform
import sys
from argparse import ArgumentParser

from benchmarks import (
    batches,
    bills,
    cold_start,
    completeness,
    operating,
    scaling,
    shortcuts,
    sql_copy,
    timings,
)

MEASURES = {
    measure.__name__: measure
    for measure in (
        timings.wall,
        timings.load,
        timings.idle,
        timings.growth,
        timings.rate,
        timings.delivery,
        batches.batches,
        sql_copy.sql,
        bills.units,
        scaling.lookup,
        scaling.blocked,
        scaling.gather,
        scaling.split,
        scaling.minute,
        scaling.subforms,
        scaling.sends,
        operating.commands,
        cold_start.cold,
        timings.tick,
        shortcuts.shortcuts,
        completeness.churn,
        completeness.ties,
        bills.cost,
    )
}


def main() -> int:
    parser = ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=", ".join(MEASURES))
    parser.add_argument("--repeats", type=int, default=3, help="runs behind each median")
    asked = parser.parse_args()
    if unknown := [name for name in asked.measures if name not in MEASURES]:
        parser.error(f"there is no measure {unknown[0]}. Choose from {', '.join(MEASURES)}.")
    if asked.repeats < 1:
        parser.error("--repeats must be at least 1.")
    if sys.platform != "linux":
        parser.error("the benchmarks read /proc, so they need Linux.")
    machine = f"Python {platform.python_version()}, {os.cpu_count()} cores"
    print(f"{machine}, load {os.getloadavg()[0]:.1f}, medians of {asked.repeats}", flush=True)
    missed = False
    for name in asked.measures or MEASURES:
        for figure in MEASURES[name](asked.repeats):
            print(f"{name:11}{figure}", flush=True)
            missed |= not figure.is_met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

"""The long form of the proofs: the kill sweep of each scenario, then thousands of seeds."""

import argparse
import gc
import logging
import os
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from syncline_tools.aws import CREDENTIALS
from tests.proofs.scenarios import SCENARIOS
from tests.proofs.simulation import scenario_of, simulate
from tests.proofs.sweep import sweep


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2000, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    parser.add_argument("--scenario", choices=SCENARIOS, help="run only this one")
    parser.add_argument("--no-sweep", action="store_true")
    parser.add_argument("--every-point", action="store_true", help="also equivalent kill points")
    parser.add_argument("--replay", type=int, metavar="SEED", help="print each call of one seed")
    options = parser.parse_args()
    _prepare()
    if options.replay is not None:
        with tempfile.TemporaryDirectory() as root:
            simulate(Path(root), options.replay, options.scenario, trace=print)
        return 0
    scenarios = [options.scenario] if options.scenario else SCENARIOS
    seeds, failures = range(options.first, options.first + options.seeds), 0
    with ProcessPoolExecutor(options.cores, initializer=_prepare) as pool:
        for scenario in () if options.no_sweep else scenarios:
            failures += _sweep(pool, scenario, options.cores, options.every_point)
        failures += _simulate(pool, seeds, options.scenario)
    return int(failures > 0)


def _prepare():
    os.environ.pop("AWS_PROFILE", None)
    os.environ.update(CREDENTIALS)
    logging.disable()
    gc.set_threshold(100_000)  # At the default, collections take an eighth of the time.


def _sweep(pool, scenario, shares, every_point):
    share = partial(_sweep_share, scenario, shares, every_point)
    kills, failures = 0, []
    for share_kills, share_failures in pool.map(share, range(shares)):
        kills, failures = kills + share_kills, failures + share_failures
    print(*failures, f"{scenario}: {kills} kills, {len(failures)} failed", sep="\n", flush=True)
    return len(failures)


def _sweep_share(scenario, shares, every_point, share):
    with tempfile.TemporaryDirectory() as root:
        result = sweep(Path(root), scenario, first=share, step=shares, every_point=every_point)
    return result.kills, result.failures


def _simulate(pool, seeds, scenario):
    counts, failures = Counter(), 0
    outcomes = pool.map(partial(_run_seed, scenario), seeds)
    for done, (seed, outcome) in enumerate(zip(seeds, outcomes, strict=True), 1):
        if isinstance(outcome, str):
            failures += 1
            replay = f"--replay {seed} --scenario {scenario or scenario_of(seed)}"
            print(f"Seed {seed} failed. Replay: make soak ARGS='{replay}'\n{outcome}", flush=True)
        else:
            counts += outcome
        if done % 100 == 0 or done == len(seeds):
            print(f"{done} seeds, {failures} failed", flush=True)
    print(", ".join(f"{what}: {count}" for what, count in counts.most_common()))
    return failures


def _run_seed(scenario, seed):
    with tempfile.TemporaryDirectory() as root:
        try:
            return simulate(Path(root), seed, scenario)
        except Exception:
            return traceback.format_exc(limit=-1)


if __name__ == "__main__":
    sys.exit(main())

"""The long form of the proofs: a kill at every single point, then thousands of seeds."""

import argparse
import logging
import os
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

from syncline_tools.aws import CREDENTIALS
from tests.proofs.simulation import simulate
from tests.proofs.sweep import sweep


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2000, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    parser.add_argument("--no-sweep", action="store_true")
    parser.add_argument("--replay", type=int, metavar="SEED", help="print each call of one seed")
    options = parser.parse_args()
    _prepare()
    if options.replay is not None:
        with tempfile.TemporaryDirectory() as root:
            simulate(Path(root), options.replay, trace=print)
        return 0
    with ProcessPoolExecutor(options.cores, initializer=_prepare) as pool:
        failures = 0 if options.no_sweep else _sweep(pool, options.cores)
        failures += _simulate(pool, range(options.first, options.first + options.seeds))
    return int(failures > 0)


def _prepare():
    os.environ.pop("AWS_PROFILE", None)
    os.environ.update(CREDENTIALS)
    logging.disable()


def _sweep(pool, shares):
    kills, failures = 0, []
    for share_kills, share_failures in pool.map(_sweep_share, range(shares), repeat(shares)):
        kills, failures = kills + share_kills, failures + share_failures
    print(*failures, f"{kills} kills, {len(failures)} failed", sep="\n", flush=True)
    return len(failures)


def _sweep_share(share, shares):
    with tempfile.TemporaryDirectory() as root:
        result = sweep(Path(root), lambda number, *_: number % shares == share)
    return result.kills, result.failures


def _simulate(pool, seeds):
    happened, failures = Counter(), 0
    for done, (seed, outcome) in enumerate(zip(seeds, pool.map(_one, seeds), strict=True), 1):
        if isinstance(outcome, str):
            failures += 1
            print(f"Seed {seed} failed. Replay: make soak ARGS='--replay {seed}'\n{outcome}")
        else:
            happened += outcome
        if done % 100 == 0 or done == len(seeds):
            print(f"{done} seeds, {failures} failed", flush=True)
    print(", ".join(f"{what}: {count}" for what, count in happened.most_common()))
    return failures


def _one(seed):
    with tempfile.TemporaryDirectory() as root:
        try:
            return simulate(Path(root), seed)
        except Exception:
            return traceback.format_exc(limit=-1)


if __name__ == "__main__":
    sys.exit(main())

"""A run's imports from the core layer as `sam build` makes it, beside the same without bytecode."""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.figures import Figure
from benchmarks.processes import BENCH_BIN, CHECKOUT, timed

# What the pull function has imported by the end of a pull from Qiqiao.
_RUN = """
import sys, time
sys.path[:0] = sys.argv[1:]
began = time.process_time()
import pull, syncline.app, syncline.stages.runner, syncline.stages.pull.pull
import syncline.connectors.qiqiao.source, syncline.connectors.qiqiao.client, cryptography.fernet
print(time.process_time() - began)
"""


def cold(repeats: int) -> Iterator[Figure]:
    find = [CHECKOUT / "tests/rehearsal/find-python", BENCH_BIN.parent]
    python = subprocess.check_output(find, text=True).strip()  # Lambda's version
    with TemporaryDirectory() as folder:
        built, moved, plain = (Path(folder, name) for name in ("built", "moved", "plain"))
        subprocess.run([python, CHECKOUT / "layers/core/build_layer.py", built], check=True)
        shutil.copytree(built, moved, copy_function=shutil.copy)  # with new file times
        shutil.copytree(built, plain, ignore=shutil.ignore_patterns("__pycache__"))

        def seconds(layer: Path) -> float:
            folders = [str(CHECKOUT / "functions/pull"), str(layer / "python")]
            return float(timed([python, "-ISB", "-c", _RUN, *folders], {}, layer).output)

        runs = [(seconds(moved), seconds(plain)) for _ in range(5 * repeats)]
    ours, theirs = map(median, zip(*runs, strict=True))
    detail = f"{ours:.2f} s and {theirs:.2f} s"
    yield Figure("cold imports: CPU with / without .pyc", ours / theirs, "at most", 0.35, detail)

"""A run's imports from the core layer as `sam build` makes it, beside the same without bytecode."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figures import Figure, medians
from benchmarks.processes import CHECKOUT, timed

# What the pull function has imported by the end of a pull from Qiqiao.
_RUN = """
import sys
sys.path[:0] = sys.argv[1:]
import pull, syncline.app, syncline.stages.runner, syncline.stages.pull.pull
import syncline.connectors.qiqiao.source, syncline.connectors.qiqiao.client, cryptography.fernet
"""


def cold(repeats: int) -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        built, moved, plain = (Path(folder, name) for name in ("built", "moved", "plain"))
        subprocess.run([sys.executable, CHECKOUT / "layers/core/build_layer.py", built], check=True)
        shutil.copytree(built, moved, copy_function=shutil.copy)  # with new file times
        shutil.copytree(built, plain, ignore=shutil.ignore_patterns("__pycache__"))
        python = [sys.executable, "-ISB", "-c", _RUN, str(CHECKOUT / "functions/pull")]
        runs = [
            [timed([*python, str(layer / "python")], {}, layer) for layer in (moved, plain)]
            for _ in range(3 * repeats)
        ]
    ours, theirs = map(medians, zip(*runs, strict=True))
    name, detail = (
        "cold imports: CPU with / without bytecode",
        f"{ours.cpu:.2f} s and {theirs.cpu:.2f} s",
    )
    yield Figure(name, ours.cpu / theirs.cpu, "at most", 0.35, detail)

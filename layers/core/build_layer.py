"""Builds the core layer with its bytecode: build_layer.py FOLDER

SAM's own Python builder leaves bytecode out. Lambda cannot write any into a layer, so every cold
start would compile every module again.
"""

import compileall
import shutil
import subprocess
import sys
from pathlib import Path
from py_compile import PycInvalidationMode

HERE = Path(__file__).parent
# pip does not work out the older tags that Lambda's glibc 2.34 also runs.
PLATFORMS = ["manylinux2014_x86_64", *(f"manylinux_2_{glibc}_x86_64" for glibc in range(17, 35))]


def install(folder: Path) -> None:
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--no-deps"]
    command += ["--only-binary=:all:", *(f"--platform={tag}" for tag in PLATFORMS)]
    command += [f"--target={folder}", f"--requirement={HERE / 'requirements.txt'}"]
    subprocess.run(command, check=True)
    shutil.rmtree(folder / "bin", ignore_errors=True)  # commands for the machine that builds
    shutil.copytree(HERE / "syncline", folder / "syncline", ignore=shutil.ignore_patterns("*.pyc"))


def add_bytecode(folder: Path) -> None:
    """Python takes this bytecode whatever the files' times are. A zip does not keep them."""
    mode = PycInvalidationMode.UNCHECKED_HASH
    if not compileall.compile_dir(
        folder, ddir="/opt/python", quiet=1, workers=0, invalidation_mode=mode
    ):
        sys.exit("The layer was not built, because the files above do not compile.")


if __name__ == "__main__":
    layer = Path(sys.argv[1]) / "python"
    install(layer)
    add_bytecode(layer)

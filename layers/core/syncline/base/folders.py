"""Reads and compares the files of a project, a layer or a release."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

Files: TypeAlias = dict[str, bytes]  # by path, with forward slashes


def read_folder(folder: Path, prefix: str = "") -> Files:
    """Read every source file under `folder`. Each path gets `prefix` in front."""
    paths = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*"))}
    return {
        prefix + name: path.read_bytes()
        for name, path in paths.items()
        if is_source(name) and path.is_file()
    }


def is_source(name: str) -> bool:
    """False for caches, and for the hidden files of editors, Excel and git."""
    return not any(p.startswith((".", "~$")) or p == "__pycache__" for p in name.split("/"))


def digests(files: Mapping[str, bytes]) -> dict[str, str]:
    """A digest of each file. Line ends do not count, since git changes them on Windows."""
    return {
        name: hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:16]
        for name, data in files.items()
    }


def differences(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """The paths that were added, changed or removed, given two sets of digests."""
    return sorted(name for name in {*old, *new} if old.get(name) != new.get(name))

"""Finds a project's files and reads them as text."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from syncline.base import limits
from syncline.base.errors import ConfigError

YAML = (".yaml", ".yml")
CSV = (".csv",)


def files_in(folder: Path, suffixes: tuple[str, ...]) -> dict[str, list[Path]]:
    """Return the files by name, without the hidden files of editors and Excel."""
    found: dict[str, list[Path]] = {}
    for path in sorted(folder.glob("*")):
        if path.suffix.lower() in suffixes and not path.name.startswith((".", "~$")):
            found.setdefault(path.stem, []).append(path)
    return found


def the_one(paths: list[Path]) -> Path:
    if len(paths) > 1:
        raise ConfigError(f"{label(paths[0])}: {paths[1].name} has the same name. Remove one.")
    return paths[0]


def label(path: Path) -> str:
    """Return a file's name for messages, relative to the configuration folder."""
    in_folder = path.parent.name in ("strategies", "environments", "codes")
    return f"{path.parent.name}/{path.name}" if in_folder else path.name


def read_text(path: Path, most_bytes: int, save_as: str) -> str:
    try:
        if path.stat().st_size > most_bytes:
            raise ConfigError(
                f"{label(path)}: The file is over the limit of {most_bytes // limits.MB} MB. "
                "Split it."
            )
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(
            f"{label(path)}:{line}: The file is not UTF-8. Save it again as {save_as}."
        ) from None
    except OSError as error:
        raise ConfigError(f"{label(path)}: {error.strerror}. Make the file readable.") from None


def digest_files(paths: Iterable[Path]) -> str:
    digest = hashlib.blake2b(digest_size=12)
    for path in paths:
        digest.update(label(path).encode(errors="replace") + b"\0")
        try:
            with path.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
        except OSError:
            digest.update(b"unreadable")
    return digest.hexdigest()

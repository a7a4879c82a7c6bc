"""The project that ships with syncline, and `syncline init`, which writes a copy of it."""

import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import syncline
from syncline.base.errors import UsageError

_HERE = Path(__file__).resolve().parent
# A wheel carries these inside this package: see force-include in pyproject.toml.
SHIPPED = (
    ".gitignore",
    "events",
    "functions",
    "hooks",
    "layers/config",
    "layers/core/requirements.txt",
    "schemas",
    "template.yaml",
)
# A new repository often has these already, and the project works with any.
_OPTIONAL = {".gitignore", "README.md"}
_LITTER = shutil.ignore_patterns("__pycache__", ".*")


def shipped_project() -> Path:
    """Inside the installed package or, with an editable install, the checkout."""
    packed = _HERE / "project"
    return packed if packed.is_dir() else _HERE.parents[1]


def template_path() -> Path:
    return shipped_project() / "template.yaml"


def write_project(folder: Path) -> list[Path]:
    """Writes all of the project or none of it, and replaces nothing. Gives the files written."""
    sources = {name: shipped_project() / name for name in SHIPPED}
    sources["layers/core/syncline"] = Path(syncline.__file__).parent
    sources["README.md"] = _HERE / "starter_readme.md"
    try:
        present = {entry.name for entry in folder.iterdir()} if folder.exists() else set()
        sources = {name: path for name, path in sources.items() if name not in present & _OPTIONAL}
        if clashes := sorted(present & {name.partition("/")[0] for name in sources}):
            raise UsageError(
                f"{folder} already has {', '.join(clashes)}, and nothing is overwritten. "
                "Name a new or empty folder."
            )
        return _place(sources, folder)
    except OSError as error:
        raise UsageError(
            f"{folder} cannot be written: {error.strerror or error}. Name another folder."
        ) from None


def _place(sources: dict[str, Path], folder: Path) -> list[Path]:
    with ExitStack() as undo:
        for level in (*reversed(folder.parents), folder):
            if not level.exists():
                level.mkdir()
                undo.callback(level.rmdir)
        # The slow part happens in a draft, so that only a few renames show the project.
        draft = Path(tempfile.mkdtemp(prefix=".syncline-", dir=folder))
        undo.callback(shutil.rmtree, draft)
        for name, source in sources.items():
            _copy(source, draft / name)
        files = sorted(path.relative_to(draft) for path in draft.rglob("*") if path.is_file())
        for entry in list(draft.iterdir()):
            undo.callback(entry.rename(folder / entry.name).rename, entry)
        draft.rmdir()
        undo.pop_all()
    return [folder / file for file in files]


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, ignore=_LITTER, copy_function=shutil.copyfile)
    else:
        shutil.copyfile(source, target)

"""The project that ships with syncline, and `syncline init`, which writes a copy of it."""

import json
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import syncline
from syncline.base.errors import UsageError
from syncline.base.folders import Files, digests, read_folder

_HERE = Path(__file__).resolve().parent
# A wheel carries these inside this package: see force-include in pyproject.toml.
SHIPPED = (
    ".gitignore",
    "events",
    "functions",
    "hooks",
    "layers/config",
    "layers/core/Makefile",
    "layers/core/build_layer.py",
    "layers/core/requirements.txt",
    "schemas",
    "template.yaml",
)
LIBRARY = "layers/core/syncline/"
MANIFEST = "syncline.lock"  # the project's release, and a digest of each file of that release
_USERS_OWN = ("hooks/", "layers/config/", ".gitignore")
# Parts of the installed library that no function imports.
NOT_IN_THE_LAYER = ("__main__", "testing", "store/setup")
# What git must never commit, also in a repository that has a .gitignore of its own.
_ALWAYS_IGNORED = ("secrets*.json", ".env", ".aws-sam/", ".syncline-backup/")


def shipped_project() -> Path:
    """The folder inside the installed package or, with an editable install, the checkout."""
    packed = _HERE / "project"
    return packed if packed.is_dir() else _HERE.parents[1]


def template_path() -> Path:
    return shipped_project() / "template.yaml"


def is_deployed(name: str) -> bool:
    """False for the files of the library that the core layer leaves out."""
    module = name.removesuffix(".py") + "/"
    return not module.startswith(tuple(f"{LIBRARY}{part}/" for part in NOT_IN_THE_LAYER))


def starter_files() -> Files:
    """Every file of a new project, except the manifest."""
    library = read_folder(Path(syncline.__file__).parent, LIBRARY)
    files = {name: data for name, data in library.items() if is_deployed(name)}
    for name in SHIPPED:
        path = shipped_project() / name
        files |= read_folder(path, f"{name}/") if path.is_dir() else {name: path.read_bytes()}
    return files | {"README.md": (_HERE / "starter_readme.md").read_bytes()}


def release_files() -> Files:
    """The files of a project that belong to the release, and that `upgrade` replaces."""
    return {name: data for name, data in starter_files().items() if not name.startswith(_USERS_OWN)}


def manifest_of(files: Files) -> bytes:
    manifest = {"release": syncline.__version__, "files": digests(files)}
    return json.dumps(manifest, indent=1, sort_keys=True).encode() + b"\n"


def ignore_secrets(project: Path) -> None:
    """Append what is missing to the project's .gitignore."""
    path = project / ".gitignore"
    text = path.read_bytes() if path.exists() else b""
    lines = text.decode("utf-8-sig", "replace").splitlines()
    if missing := [pattern for pattern in _ALWAYS_IGNORED if pattern not in lines]:
        with path.open("a", encoding="utf-8") as file:
            file.write("\n" * (text[-1:] not in b"\n") + "\n".join(missing) + "\n")


def write_project(folder: Path) -> list[Path]:
    """Write the whole project or nothing, and replace no file. Returns the files written."""
    files = starter_files() | {MANIFEST: manifest_of(release_files())}
    try:
        present = {entry.name for entry in folder.iterdir()} if folder.exists() else set()
        for name in present & {".gitignore", "README.md"}:  # A new repository often has these.
            del files[name]
        if clashes := sorted(present & {name.partition("/")[0] for name in files}):
            raise UsageError(
                f"{folder} already has {', '.join(clashes)}, and nothing is overwritten. "
                "Name a new or empty folder. To update a project, run `syncline upgrade`."
            )
        _write_all(files, folder)
    except OSError as error:
        raise UsageError(
            f"{folder} cannot be written: {error.strerror or error}. Name another folder."
        ) from None
    return sorted(folder / name for name in files)


def _write_all(files: Files, folder: Path) -> None:
    with ExitStack() as undo:
        for level in (*reversed(folder.parents), folder):
            if not level.exists():
                level.mkdir()
                undo.callback(level.rmdir)
        # The files are written to a draft, so the project appears with only a few renames.
        draft = Path(tempfile.mkdtemp(prefix=".syncline-", dir=folder))
        undo.callback(shutil.rmtree, draft)
        for name, data in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(data)
        for entry in list(draft.iterdir()):
            undo.callback(entry.rename(folder / entry.name).rename, entry)
        ignore_secrets(folder)
        draft.rmdir()
        undo.pop_all()

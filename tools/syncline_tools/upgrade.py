"""`syncline upgrade`: replaces a project's copy of syncline with the installed release.

Each file is replaced in one step, and the manifest last. A file of either release counts as
unchanged, so an upgrade that was interrupted is finished by running it again.
"""

import json
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

import syncline
from syncline.base.errors import UsageError
from syncline.base.folders import Files, digests, read_folder
from syncline_tools.starter import (
    LIBRARY,
    MANIFEST,
    ignore_secrets,
    is_deployed,
    manifest_of,
    release_files,
)

# Release 0.1.0 wrote no manifest.
_FIRST_MANIFEST = Path(__file__).with_name("release-0.1.0.lock")
# People edit or delete these, and no deployment uses them, so their version stays.
_SAMPLES = ("events/", "README.md")
_FILES_SHOWN = 10
_COPIED_BY_HAND = (
    f"The project has no {MANIFEST}. Run `syncline upgrade`, which writes it, and makes "
    ".gitignore keep secrets.json out of git."
)


@dataclass(frozen=True)
class UpgradePlan:
    release: str  # of the project, before the upgrade
    write: Files
    remove: list[str]
    edited: list[str]  # files of syncline that have local changes


def plan_upgrade(project: Path) -> UpgradePlan:
    release, old = _read_manifest(project)
    if Version(release) > Version(syncline.__version__):
        raise UsageError(
            f"The project has syncline {release}, which is newer than the installed "
            f"{syncline.__version__}. Install syncline {release} or later."
        )
    files = release_files()
    new = digests(files)
    paths = {name: project / name for name in (*old, *new)}
    library = {k: v for k, v in read_folder(project / LIBRARY, LIBRARY).items() if is_deployed(k)}
    found = digests(library | {k: path.read_bytes() for k, path in paths.items() if path.is_file()})
    edited = {name for name in found if found[name] not in (old.get(name), new.get(name))}
    kept = {name for name in edited | (old.keys() - found.keys()) if name.startswith(_SAMPLES)}
    return UpgradePlan(
        release,
        write={k: data for k, data in files.items() if found.get(k) != new[k] and k not in kept},
        remove=sorted(found.keys() - new.keys() - kept),
        edited=sorted(edited - kept),
    )


def upgrade_notice(project: Path) -> str | None:
    """Say that an upgrade is due, if the project's copy is from another release."""
    if not (project / "layers/core").is_dir() or _is_checkout(project):
        return None
    try:
        plan = plan_upgrade(project)
    except UsageError as error:
        return str(error)
    if all(
        name in plan.edited or name.startswith(_SAMPLES) for name in (*plan.write, *plan.remove)
    ):
        # The manual of release 0.1.0 has people copy the files by hand.
        return None if (project / MANIFEST).exists() else _COPIED_BY_HAND
    return (
        f"The project's copy of syncline ({plan.release}) differs from the installed release "
        f"({syncline.__version__}). Run `syncline upgrade`."
    )


def upgrade_project(
    project: Path, *, force: bool = False, dry_run: bool = False
) -> tuple[UpgradePlan, str]:
    """Returns what was changed, and a message."""
    if not (project / "layers/config").is_dir() or _is_checkout(project):
        raise UsageError(
            f"{project.resolve()} is not a project made by `syncline init`. Run this in the "
            "project's folder, or name it with --project."
        )
    plan, backup = plan_upgrade(project), ""
    if plan.edited and not force:
        hidden = len(plan.edited) - _FILES_SHOWN
        names = "\n  ".join([*plan.edited[:_FILES_SHOWN], *[f"and {hidden} more"] * (hidden > 0)])
        raise UsageError(
            f"These files belong to syncline, and have local changes:\n  {names}\n"
            "Nothing was changed. Undo the changes, or run `syncline upgrade --force`, which "
            "saves your versions in .syncline-backup/ and replaces them."
        )
    if dry_run:
        return plan, "This was a dry run, and changed nothing."
    if plan.edited:
        backup = f"\nYour versions of the changed files are in {_back_up(project, plan.edited)}."
    for name, data in plan.write.items():
        _replace(project / name, data)
    for name in plan.remove:
        (project / name).unlink()
    _remove_empty_packages(project / LIBRARY)
    ignore_secrets(project)
    _replace(project / MANIFEST, manifest_of(release_files()))
    if not plan.write and not plan.remove:
        return plan, f"The project already has syncline {syncline.__version__}."
    return plan, (
        f"The project now has syncline {syncline.__version__}. Read the upgrade steps in its "
        f"changelog, then run `syncline check && sam build && sam deploy`.{backup}"
    )


def _read_manifest(project: Path) -> tuple[str, dict[str, str]]:
    path = project / MANIFEST if (project / MANIFEST).exists() else _FIRST_MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        release, files = str(Version(manifest["release"])), dict(manifest["files"])
        if any(not (project / name).resolve().is_relative_to(project.resolve()) for name in files):
            raise ValueError("a path leaves the project")
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path} cannot be read ({error}). Restore it from git.") from None
    return release, files


def _is_checkout(project: Path) -> bool:
    return (project / LIBRARY).resolve() == Path(syncline.__file__).resolve().parent


def _back_up(project: Path, names: list[str]) -> Path:
    (project / ".syncline-backup").mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="upgrade-", dir=project / ".syncline-backup"))
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(project / name, folder / name)
    return folder


def _replace(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.write_bytes(data)
    draft.replace(path)


def _remove_empty_packages(library: Path) -> None:
    for cache in list(library.rglob("__pycache__")):
        shutil.rmtree(cache)
    for folder in sorted(library.rglob("*"), reverse=True):
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()

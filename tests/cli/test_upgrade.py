import json
import shutil
from pathlib import Path

import pytest

from syncline import __version__
from syncline.base.folders import digests, read_folder
from syncline_tools import starter, upgrade
from syncline_tools.cli.program import run
from syncline_tools.clock import ManualClock

LIMITS, GONE = "layers/core/syncline/base/limits.py", "layers/core/syncline/ops/catalog.py"
EARLIER = {LIMITS: b"MB = 1\n", GONE: b"", "template.yaml": b"a: 1\nb: 2\n", "README.md": b"old"}
ADDED = "layers/core/syncline/app.py"


def write(project, files):
    for name, data in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(data)


@pytest.fixture(params=["with a manifest", "from the first release"])
def project(tmp_path, request, monkeypatch):
    """A project of an earlier release."""
    folder, files = tmp_path / "shop", starter.release_files() | EARLIER
    starter.write_project(folder)
    write(folder, EARLIER | {".gitignore": b".env\n", f"{GONE[:-10]}__pycache__/a.pyc": b""})
    del files[ADDED]
    (folder / ADDED).unlink()
    manifest = folder / starter.MANIFEST
    manifest.write_text(json.dumps({"release": "0.1.0", "files": digests(files)}))
    if request.param == "from the first release":
        monkeypatch.setattr(upgrade, "_FIRST_MANIFEST", manifest.rename(tmp_path / "first"))
    return folder


@pytest.fixture
def syncline(project, capsys):
    def command(*words):
        status = run(["--project", str(project), *words], ManualClock())
        return status, "".join(capsys.readouterr())

    return command


def new_project():
    return starter.starter_files() | {
        starter.MANIFEST: starter.manifest_of(starter.release_files())
    }


def test_an_upgrade_replaces_our_files_and_keeps_the_users(project, syncline):
    own = {
        "hooks/connectors/notes.txt": b"mine",
        "layers/config/codes/warehouses.csv": (
            (project / "layers/config/codes/warehouses.csv").read_bytes() + b"\n"
        ),
        "functions/report/report.py": b"mine",
        "events/pull.json": b'{"strategy": "mine"}',
    }
    write(project, own | {"template.yaml": b"a: 1\r\nb: 2\r\n"})  # as git writes it on Windows
    status, said = syncline("check")
    assert status == 0
    assert "Run `syncline upgrade`" in said
    before = read_folder(project)
    assert f"remove {GONE}" in syncline("upgrade", "--dry-run")[1]
    assert read_folder(project) == before

    assert syncline("upgrade")[0] == 0
    expected = {name: data for name, data in new_project().items() if name != ".gitignore"}
    assert read_folder(project) == expected | own
    assert not (project / GONE).parent.exists()
    assert "secrets*.json" in (project / ".gitignore").read_text()
    assert "upgrade" not in syncline("check")[1]
    assert syncline("upgrade") == (0, f"The project already has syncline {__version__}.\n")


def test_local_changes_stop_an_upgrade_until_it_is_forced(project, syncline):
    changes = dict.fromkeys(["template.yaml", GONE, "layers/core/syncline/acme.py"], b"mine")
    write(project, changes)
    before = read_folder(project)
    status, said = syncline("upgrade")
    assert (status, read_folder(project)) == (2, before)
    assert [name for name in changes if name not in said] == []
    assert syncline("upgrade", "--force")[0] == 0
    (backup,) = (project / ".syncline-backup").iterdir()
    assert read_folder(backup) == changes
    assert read_folder(project).keys() == new_project().keys() - {".gitignore"}


@pytest.mark.parametrize("step", [0, 2, 4])
def test_an_interrupted_upgrade_is_finished_by_the_next(project, syncline, monkeypatch, step):
    replace, steps = Path.replace, iter(range(99))

    def interrupt(*paths):
        if next(steps) == step:
            raise KeyboardInterrupt
        return replace(*paths)

    monkeypatch.setattr(Path, "replace", interrupt)
    assert syncline("upgrade")[0] == 130
    assert syncline("upgrade")[0] == 0
    assert read_folder(project).items() == new_project().items() - {
        (".gitignore", starter.starter_files()[".gitignore"])
    }
    assert not list(project.rglob(".*.new"))


def test_a_newer_project_a_broken_manifest_and_another_folder_are_refused(project, syncline):
    for manifest, words in [
        (b'{"release": "10.0.0", "files": {}}', "newer than the installed"),
        (b'{"release": "0.1.0", "files": {"../first": "0"}}', "Restore it from git"),
        (b"<<<<<<< HEAD", "Restore it from git"),
    ]:
        write(project, {starter.MANIFEST: manifest})
        status, said = syncline("upgrade", "--force")
        assert status == 2
        assert words in said
    shutil.rmtree(project / "layers")
    assert "not a project" in syncline("upgrade")[1]


def test_the_version_is_printed(capsys):
    with pytest.raises(SystemExit, match="0"):
        run(["--version"], ManualClock())
    assert capsys.readouterr().out == f"syncline {__version__}\n"


def test_check_asks_to_finish_an_upgrade_that_was_copied_by_hand(project, syncline):
    (project / starter.MANIFEST).unlink(missing_ok=True)
    for name in EARLIER:
        (project / name).unlink()
    write(project, starter.release_files())
    assert "Run `syncline upgrade`" in syncline("check")[1]
    assert syncline("upgrade")[0] == 0
    assert "secrets*.json" in (project / ".gitignore").read_text()
    assert "upgrade" not in syncline("check")[1]

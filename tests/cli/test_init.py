import errno
import re
import subprocess
import tomllib
from pathlib import Path

import jsonschema
import pytest
import yaml

from syncline.base import exactjson
from syncline.base.errors import UsageError
from syncline.commands.check import check_project
from syncline.config.project import load_project
from syncline.config.yamlfile import read_yaml
from syncline.connectors.registry import ConnectorRegistry
from syncline.hooks.library import HookLibrary
from syncline_tools import starter
from syncline_tools.clock import ManualClock
from syncline_tools.stack import LocalStack
from syncline_tools.stack.template import Template
from syncline_tools.systems import Systems

CHECKOUT = Path(__file__).parents[2]


def files_of(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("starter") / "新 项目/shop"
    assert starter.write_project(folder) == files_of(folder)
    return folder


@pytest.mark.parametrize("environment", ["test", "production"])
def test_a_new_project_passes_check_and_mounts_every_hook(project, environment):
    loaded = load_project(project / "layers/config", environment, ConnectorRegistry())
    rows = check_project(loaded, HookLibrary(project / "hooks"), 0).rows
    assert [row["strategy"] for row in rows if row["enabled"]] == ["customers"]
    assert len({hook for row in rows for hook in row["hooks"]}) == 5


def test_it_holds_all_that_its_template_builds(project):
    resources = Template(project / "template.yaml", "s", {}).resources.values()
    settings = [resource.get("Properties", {}) for resource in resources]
    folders = [one[key] for one in settings for key in ("CodeUri", "ContentUri") if key in one]
    assert len(folders) == 10
    assert all(files_of(project / folder) for folder in folders)
    assert {path.name for path in (project / "layers/core").iterdir()} == {
        path.name for path in (CHECKOUT / "layers/core").glob("[!._]*")
    }


def test_each_yaml_file_names_a_schema_that_it_meets(project):
    config = project / "layers/config"
    for file in (config / "connections.yaml", *(config / "strategies").iterdir()):
        named = re.match(r"# yaml-language-server: \$schema=(\S+)", file.read_text("utf-8"))
        schema = exactjson.loads((file.parent / named[1]).read_bytes())
        jsonschema.validate(read_yaml(file).data, schema)


def test_the_environments_name_only_example_hosts(project):
    for file in (project / "layers/config/environments").iterdir():
        for value in yaml.safe_load(file.read_bytes()).values():
            assert re.match(r"\d{3}$|your-|https://[\w-]+\.example\.com/", value)


def test_a_first_deployment_needs_only_the_qiqiao_secret(project):
    clock = ManualClock()
    with Systems(clock) as systems:
        systems.add_customer()
        secrets = {"QIQIAO_SECRET": systems.qiqiao.secret}
        with LocalStack(project, clock, "test", secrets, systems.variables) as stack:
            assert stack.invoke("ops", {"command": "check"})["exit_status"] == 0
            clock.advance(60)
            ran = [(one.function, one.reply["outcome"]) for one in stack.tick()]
            assert ran == [("pull", "done")]
            status = stack.invoke("ops", {"command": "status"})
            assert (status["exit_status"], status["rows"][0]["records"]) == (0, 1)
            assert stack.check_health() == {"concerns": []}
        assert systems.shop.calls == systems.erp.calls == systems.wms.calls == []


def test_the_wheel_carries_every_part_that_is_copied():
    build = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["tool"]["hatch"][
        "build"
    ]
    packed = {name: f"syncline_tools/project/{name}" for name in starter.SHIPPED}
    assert build["targets"]["wheel"]["force-include"] == packed


def test_a_new_repository_keeps_its_own_readme(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    (tmp_path / ".git").mkdir()
    written = starter.write_project(tmp_path)
    assert tmp_path / "template.yaml" in written
    assert (tmp_path / "README.md").read_text() == "mine"


@pytest.mark.parametrize("own", [None, b"node_modules", b"\xef\xbb\xbfdist/\r\n!secrets.json\r\n"])
def test_git_ignores_the_secrets_file(tmp_path, own):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    if own:
        (tmp_path / ".gitignore").write_bytes(own)
    starter.write_project(tmp_path)
    names = ["secrets.json", "secrets.production.json", ".env"]
    command = ["git", "check-ignore", *names, "template.yaml", "syncline.lock"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).split() == names
    assert (tmp_path / ".gitignore").read_bytes().startswith(own or b"")


def test_the_layer_holds_only_what_functions_import(project):
    for module in starter.NOT_IN_THE_LAYER:
        assert list((CHECKOUT / starter.LIBRARY).glob(f"{module}*"))
        assert not list((project / starter.LIBRARY).glob(f"{module}*"))


def test_nothing_is_written_where_something_would_be_overwritten(tmp_path):
    (tmp_path / "template.yaml").write_text("mine")
    with pytest.raises(UsageError, match=r"already has template\.yaml"):
        starter.write_project(tmp_path)
    assert list(tmp_path.iterdir()) == [tmp_path / "template.yaml"]
    with pytest.raises(UsageError, match="cannot be written"):
        starter.write_project(tmp_path / "template.yaml")
    assert (tmp_path / "template.yaml").read_text() == "mine"


@pytest.mark.parametrize(("owner", "step"), [(Path, "write_bytes"), (Path, "rename")])
def test_a_failure_half_way_leaves_nothing(tmp_path, monkeypatch, owner, step):
    honest, calls = getattr(owner, step), []

    def fail_once(*arguments):
        calls.append(arguments)
        if len(calls) == 4:
            raise OSError(errno.ENOSPC, "No space left on device")
        return honest(*arguments)

    monkeypatch.setattr(owner, step, fail_once)
    with pytest.raises(UsageError, match="No space left"):
        starter.write_project(tmp_path / "a/b")
    assert list(tmp_path.iterdir()) == []

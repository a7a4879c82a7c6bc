"""All of a deployment that needs no account, on a project from `init`. Run `make rehearse`."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from syncline_tools.aws import CREDENTIALS
from syncline_tools.starter import write_project
from tests.stack.cold_start import cold_start
from tests.stack.deployed_stack import DeployedProject, sample

TOOLS = Path(os.environ["SAM_VENV"]).absolute() / "bin"
PYTHON = Path(os.environ["PYTHON313"]).absolute()
# Without site-packages, so that whatever a layer lacks is missing here too.
BARE_PYTHON = [PYTHON, "-I", "-S"]
MB = 1024 * 1024


@pytest.fixture(scope="module", autouse=True)
def no_account():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (CREDENTIALS | {"SAM_CLI_TELEMETRY": "0"}).items():
            patch.setenv(name, value)
        patch.delenv("AWS_PROFILE", raising=False)
        patch.setenv("PATH", str(PYTHON.parent), prepend=os.pathsep)
        yield


def run(project, tool, *words, region="us-east-1"):
    variables = os.environ | {"AWS_DEFAULT_REGION": region, "AWS_REGION": region}
    command = [TOOLS / tool, *words]
    ran = subprocess.run(command, cwd=project, env=variables, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    write_project(folder)
    # A hook's file must hide no library.
    (folder / "hooks/requests.py").write_text("raise SystemExit('hidden')\n")
    return folder


@pytest.fixture(scope="module")
def build(project):
    run(project, "sam", "build")
    return project / ".aws-sam/build"


def test_the_template_is_valid(project):
    run(project, "sam", "validate", "--lint")


@pytest.mark.parametrize("region", ["us-east-1", "cn-north-1"])
def test_the_transformed_template_is_valid(project, tmp_path, region):
    script, result = Path(__file__).with_name("transform.py"), tmp_path / "template.json"
    result.write_text(run(project, "python", script, "template.yaml", region=region))
    run(project, "cfn-lint", "--regions", region, "--template", result, region=region)
    resources = json.loads(result.read_text())["Resources"]
    routes = resources["ReadApi"]["Properties"]["Body"]["paths"].values()
    assert [route["get"]["security"] for route in routes] == [[{"AWS_IAM": []}]] * 3
    rules = [one["Properties"] for one in resources.values() if one["Type"] == "AWS::Events::Rule"]
    schedules = [rule["State"] for rule in rules if "ScheduleExpression" in rule]
    assert schedules == [{"Ref": "Schedule"}] * 5
    patterns = [rule["EventPattern"]["source"] for rule in rules if "EventPattern" in rule]
    assert patterns == [["aws.cloudwatch"]]
    assert region == "us-east-1" or "arn:aws:" not in result.read_text()


def test_the_layers_hold_what_is_pinned_and_fit(project, build):
    core = build / "CoreLayer/python"
    lines = (project / "layers/core/requirements.txt").read_text().splitlines()
    pinned = {line.lower().replace("-", "_") for line in lines if "==" in line}
    assert {one.stem.lower().replace("-", "==") for one in core.glob("*.dist-info")} == pinned
    # cryptography is built for the stable ABI, which every later Python loads.
    built_for = {one.suffixes[-2] for one in core.rglob("*.so")}
    assert built_for == {".cpython-313-x86_64-linux-gnu", ".abi3"}
    assert not (core / "syncline_tools").exists()
    assert sum(file.stat().st_size for file in build.rglob("*")) < 250 * MB


def test_the_core_layer_has_bytecode_that_does_not_depend_on_file_times(build):
    for source in (build / "CoreLayer/python").rglob("*.py"):
        bytecode = source.parent / f"__pycache__/{source.stem}.cpython-313.pyc"
        assert bytecode.read_bytes()[4] == 1  # the flags of an unchecked hash, by PEP 552


def test_each_handler_works_from_its_artefacts_alone(build, tmp_path):
    def call(function, event):
        spec, opt = deployed.stack.template.functions[function], tmp_path / f"opt-{function}"
        for layer in [] if opt.exists() else spec["Layers"]:
            shutil.copytree(build / layer["Ref"], opt, dirs_exist_ok=True, copy_function=os.link)
        folders = [build / f"{function.capitalize()}Function", opt / "python"]
        return cold_start(BARE_PYTHON, deployed.stack, function, folders, event)[0]

    with DeployedProject(tmp_path) as deployed:
        systems = deployed.systems
        systems.add_order(deployed.customers[0])
        for stage in ("pull", "reconcile", "generate", "deliver"):
            assert call(stage, sample("tick"))["stage"] == stage
        assert call("pull", sample("pull"))["created"] == 3
        assert call("reconcile", sample("reconcile"))["unchanged"] == 3
        assert call("ops", {"command": "pull", "strategy": "orders"})["exit_status"] == 0
        assert call("generate", sample("generate"))["queued"] == 1
        assert call("deliver", sample("deliver"))["done"] == 1
        assert "paid" in systems.shop.documents()[0]  # by a hook
        assert call("ops", sample("ops-check"))["exit_status"] == 0
        assert call("ops", sample("tick")) == {"concerns": []}
        page = call("api", sample("api-records"))
        assert page["statusCode"] == 200
        assert deployed.customers[0] in page["body"]


def test_every_module_that_a_function_may_import_has_its_libraries(build):
    program = (
        "import importlib, pkgutil, sys; sys.path.insert(0, sys.argv[1]); import syncline\n"
        "for one in pkgutil.iter_modules(syncline.__path__, 'syncline.'):\n"
        "    if one.ispkg:\n"
        "        path = importlib.import_module(one.name).__path__\n"
        "        for inner in pkgutil.walk_packages(path, one.name + '.'):\n"
        "            importlib.import_module(inner.name)\n"
    )
    subprocess.run([*BARE_PYTHON, "-B", "-c", program, build / "CoreLayer/python"], check=True)


def test_a_project_without_hooks_builds(tmp_path):
    write_project(tmp_path)
    shutil.rmtree(tmp_path / "hooks")
    (tmp_path / "hooks").mkdir()
    run(tmp_path, "sam", "build", "HooksLayer")

import re
import sys

from tests.stack.cold_start import cold_start
from tests.stack.deployed_stack import sample
from tests.support.world import CHECKOUT


def from_the_checkout(deployed, function, event):
    folders = [CHECKOUT / "functions" / function, CHECKOUT / "layers/core"]
    folders += [deployed.root / "layers/config", deployed.root / "hooks"]
    return cold_start([sys.executable, "-I"], deployed.stack, function, folders, event)


def test_a_tick_imports_nothing_heavy(deployed):
    deployed.enable("orders")
    reply, modules = from_the_checkout(deployed, "deliver", sample("tick"))
    assert reply["started"] == []
    assert not modules & {"pydantic", "jinja2", "requests", "boto3", "syncline.app"}


def test_a_tick_of_pull_imports_nothing_about_jobs(deployed):
    _, modules = from_the_checkout(deployed, "pull", sample("tick"))
    assert not modules & {"syncline.jobs", "syncline.domain.alerts"}


def test_the_read_api_imports_nothing_heavy(deployed):
    reply, modules = from_the_checkout(deployed, "api", sample("api-records"))
    assert reply["statusCode"] == 200
    assert not modules & {"pydantic", "jinja2", "requests", "boto3", "syncline.hooks"}


def test_a_function_finds_layers_that_were_not_built(deployed):
    deployed.systems.add_assembly()
    reply, _ = from_the_checkout(deployed, "pull", {"strategy": "assemblies"})  # It has a hook.
    assert (reply["outcome"], reply["created"]) == ("done", 1)


def test_the_layer_holds_the_versions_that_the_tests_run():
    layer, tested = (
        set(re.findall(r"^\S+==\S+", (CHECKOUT / name).read_text(), re.MULTILINE))
        for name in ("layers/core/requirements.txt", "constraints.txt")
    )
    assert layer
    assert layer <= tested

"""A project's own connector: the guide's example, and the mistakes that an author can make."""

import re
import subprocess
import sys

import pytest
import yaml

from syncline.base.errors import ConfigError
from syncline.connectors.registry import BUILT_IN
from syncline_tools.cli.program import run
from syncline_tools.clock import ManualClock
from syncline_tools.isolation import copy_edited
from syncline_tools.sandbox import opened
from syncline_tools.schemas import json_schemas
from syncline_tools.stack import LocalStack
from syncline_tools.starter import shipped_project
from tests.support.world import CHECKOUT

GUIDE = (CHECKOUT / "docs/writing-a-connector.md").read_text("utf-8")
CONNECTOR, CONNECTION, STRATEGY, ITS_TEST = re.findall(r"```\w+\n(.*?)```", GUIDE, re.S)[4:]
FILE = "hooks/connectors/acme.py"
example = {}
exec(ITS_TEST, example)


class TestTheExample(example["TestAcme"]):
    @pytest.fixture(autouse=True)
    def _in_the_project(self, tmp_path, monkeypatch):
        (tmp_path / FILE).parent.mkdir(parents=True)
        (tmp_path / FILE).write_text(CONNECTOR, "utf-8")
        monkeypatch.chdir(tmp_path)


@pytest.fixture
def acme():
    with example["FakeAcme"](ManualClock()) as fake:
        fake.add("orders", {"no": "SO-1"})
        yield fake


@pytest.fixture
def site(world, acme):
    world.write(FILE, CONNECTOR)
    world.connect("acme", **acme.connection)
    world.strategy("invoices", STRATEGY)
    return world


@pytest.fixture
def project(tmp_path, acme):
    """The shipped project with the guide's files, whose address is written out."""
    copy_edited(shipped_project(), tmp_path)
    (tmp_path / FILE).parent.mkdir(exist_ok=True)
    (tmp_path / FILE).write_text(CONNECTOR, "utf-8")
    (tmp_path / "layers/config/strategies/invoices.yaml").write_text(STRATEGY, "utf-8")
    with (tmp_path / "layers/config/connections.yaml").open("a", encoding="utf-8") as file:
        file.write(CONNECTION.replace("{{ env.ACME_URL }}", acme.url))
    return tmp_path


def test_it_delivers_once_through_a_lost_reply(site, acme):
    acme.fail("POST", "/invoices", drop=True, after=True)
    site.run("invoices")
    site.tick(300)
    assert site.jobs("invoices")["SO-1"].state == "done"
    assert acme.lists["invoices"] == [{"no": "INV-SO-1", "id": 1}]
    assert len(acme.calls_to(path="/token")) == 1


def test_the_command_line_checks_and_runs_it(site, acme, monkeypatch, capsys):
    monkeypatch.setenv("AWS_ENDPOINT_URL", site.aws.url)
    local = ["--local", "--project", str(site.root)]
    for command in ["check"], ["probe", "invoices"], ["run", "invoices"]:
        site.clock.advance(1)
        assert run([*local, *command], site.clock) == 0, capsys.readouterr()
    assert len(acme.lists["invoices"]) == 1
    site.write(FILE, CONNECTOR.replace("def rows(", "def row("))
    assert run([*local, "check"], site.clock) == 2
    assert f"{FILE}: AcmeSource needs these methods: rows" in "".join(capsys.readouterr())


def test_the_functions_load_it(project, acme):
    with LocalStack(project, ManualClock(), None, {"ACME_SECRET": "acme-secret"}) as stack:
        reply = stack.invoke("ops", {"command": "run", "strategy": "invoices"})
    assert reply["exit_status"] == 0, reply["message"]
    assert len(acme.lists["invoices"]) == 1


def test_the_sandbox_never_calls_it_and_runs_the_rest(project, acme, capsys, monkeypatch):
    monkeypatch.setenv("ACME_SECRET", "acme-secret")
    from_a_fake = yaml.safe_load(STRATEGY) | {"source": {"mirror": "customers"}}
    from_a_fake["target"]["request"] = {"no": "{{ record.id }}"}
    (project / "layers/config/strategies/copy.yaml").write_text(yaml.safe_dump(from_a_fake))
    with opened(project, None, clock := ManualClock()) as session:
        session.run_enabled()
        clock.advance(300)
        session.step()
    told = capsys.readouterr().out
    assert "pull customers: 30 created" in told
    for strategy in "invoices", "copy":
        assert re.search(f"{strategy}: .*the type acme has no fake", told)
    assert acme.calls == []


def test_the_schemas_can_include_it(project):
    schemas = json_schemas(project / "hooks")
    assert "app_key" in schemas["connections.schema.json"]["$defs"]["AcmeConnection"]["required"]
    assert "AcmeTargetSpec" in schemas["strategy.schema.json"]["$defs"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("class Acme(Connector):", "class Acme(Connector)", r"(?s)acme.py.*line \d+.*SyntaxError"),
        ("from dataclasses", "from dataclases", r"(?s)cannot be imported.*'dataclases'"),
        ("    Reply,", "    Answer,", r"(?s)cannot import name 'Answer'"),
        ("class Acme(Connector):", "class Acme:", "must define one class.*defines 0"),
        ("    connection_model = AcmeConnection\n", "", "Acme needs `connection_model`"),
        ("source_model = SourceSpec", "source_model = AcmeAuth", "does not extend SourceSpec"),
        ("def target(", "def targt(", "needs a `target` method"),
        ("(self, name, spec, context)", "(self, spec)", "must have `def __init__"),
        ("def rows(", "def row(", "AcmeSource needs these methods: rows"),
        ("app_key: Text", "app_key: 'Txt'", r"(?s)AcmeConnection.*Txt"),
        ("app_key: Text", "app_id: Text", r"acme.app_id: This key is required. Add it\."),
        ("    target_model = AcmeTargetSpec\n", "", "target.connection: .*only a source"),
        (
            "\n\nclass AcmeAuth",
            "    def problems(self, renderer): return self.nothing\nclass AcmeAuth",
            r"(?s)invoices.yaml:\d+: target: .*acme.py.*no attribute 'nothing'",
        ),
    ],
)
def test_a_mistake_in_the_file_is_named_at_load(site, old, new, expected):
    assert old in CONNECTOR
    site.write(FILE, CONNECTOR.replace(old, new))
    with pytest.raises(ConfigError, match=expected):
        site.runtime()


def test_a_type_without_a_file_and_a_file_with_a_built_in_name_are_refused(site):
    site.connect("acme", type="acmee")
    with pytest.raises(ConfigError, match=r"mean acme\?.*hooks/connectors/acmee.py"):
        site.runtime()
    site.write("hooks/connectors/http.py", CONNECTOR)
    with pytest.raises(ConfigError, match="name of a built-in type"):
        site.runtime()


def test_an_error_at_run_time_names_the_connector_s_line(site):
    site.write(FILE, CONNECTOR.replace("page.index + 1", "page.number"))
    summary = site.stage("pull", "invoices")
    assert summary.outcome == "failed"
    assert re.search(r"hooks/connectors/acme.py, line \d+.*AttributeError", summary.message)


def test_on_delete_is_refused_if_the_target_cannot_delete(site):
    settings = yaml.safe_load(STRATEGY)
    settings["target"]["on_delete"] = {"api": "cancel"}
    site.strategy("invoices", settings)
    with pytest.raises(ConfigError, match=r"invoices.yaml:\d+: .*cannot delete"):
        site.run("invoices")


@pytest.mark.parametrize(("method", "status"), [("cancel", 2), ("delete", 0)])
def test_check_refuses_on_delete_if_the_target_has_no_such_method(site, capsys, method, status):
    own = f"    def {method}(self, document): ...\n    def key("
    site.write(FILE, CONNECTOR.replace("    def key(", own))
    site.strategy("invoices", STRATEGY + "  on_delete: {api: cancel}\n")
    assert run(["--project", str(site.root), "check"], site.clock) == status
    assert ("acme cannot delete" in capsys.readouterr().err) == bool(status)


def test_the_library_names_no_vendor_outside_its_connector():
    library = CHECKOUT / "layers/core/syncline"
    vendors = [name for name in BUILT_IN if name not in ("http", "sql")]
    words = [
        *vendors,
        "七巧",
        "金蝶",
        "旺店通",
        "聚水潭",
        "prettyValue",
        "realValue",
        "FBillNo",
        "FModifyDate",
    ]
    skipped = [library / "connectors" / name for name in (*vendors, "registry.py")]
    # These two vendors also have chat robots, which are no connectors.
    robots = [library / name for name in ("alerts", "config/alerts.py", "domain/alerts.py")]
    named = [
        f"{file.relative_to(library)}: {word}"
        for file in library.rglob("*.py")
        if not any(map(file.is_relative_to, skipped))
        for word in re.findall("|".join(words), file.read_text("utf-8"), re.IGNORECASE)
        if not (word.lower() in ("dingtalk", "feishu") and any(map(file.is_relative_to, robots)))
    ]
    assert named == []


def test_loading_settings_imports_no_client():
    script = (
        "import sys; from syncline.connectors.registry import *;"
        "[ConnectorRegistry().load(name) for name in BUILT_IN]; print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert {"requests", "cryptography"}.isdisjoint(modules.split())

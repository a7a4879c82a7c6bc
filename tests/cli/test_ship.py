import io
import shutil
import zipfile
from urllib.parse import urlsplit
from xml.sax.saxutils import escape

import pytest

from syncline.base.folders import read_folder
from syncline_tools.aws import service_of
from syncline_tools.cli.program import run
from syncline_tools.fakes.server import Response
from syncline_tools.stack import LocalStack
from syncline_tools.stack.template import parse_template
from tests.stack.deployed_stack import DeployedProject
from tests.support.world import CHECKOUT

LAYERS = {
    "CoreLayer": ("layers/core/", "python"),
    "ConfigLayer": ("layers/config/", "python/syncline_config"),
    "HooksLayer": ("hooks/", "python/syncline_hooks"),
}


class UpdatableStack(LocalStack):
    """Its functions run the layers that its template names in S3."""

    def deploy(self, draft):
        """As `sam deploy` does."""
        self.s3, self.updates, self.throttles = self.client("s3"), [], lambda: False
        self.s3.create_bucket(Bucket="artefacts")
        text = (CHECKOUT / "template.yaml").read_text("utf-8")
        for name, (source, folder) in LAYERS.items():
            with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
                archive.writestr("python/library.py", "")
                for path in (draft / source).rglob("*.*"):
                    archive.write(path, f"{folder}/{path.relative_to(draft / source)}")
            self.s3.put_object(Bucket="artefacts", Key=f"sam/{name}", Body=content.getvalue())
            text = text.replace(f"ContentUri: {source}", f"ContentUri: s3://artefacts/sam/{name}")
        self.text = text

    def handle(self, request):
        if service_of(request) == "lambda" and self.throttles():
            kind = {"X-Amzn-ErrorType": "TooManyRequestsException"}
            return Response.of({"message": "Rate Exceeded."}, 429, kind)
        action = service_of(request) == "cloudformation" and request.form["Action"]
        if action == "UpdateStack":
            self.updates.append(request.form)
            self.text = self._fetch(urlsplit(request.form["TemplateURL"]).path[1:]).decode()
            self._install()
        if action in ("UpdateStack", "GetTemplate"):
            body = f"<TemplateBody>{escape(self.text)}</TemplateBody>"
            return Response(200, f"<R><{action}Result>{body}</{action}Result></R>".encode())
        response = super().handle(request)
        if action:
            response.content = response.content.replace(b"CREATE_COMPLETE", b"UPDATE_COMPLETE")
        return response

    def _install(self):
        opt = self.project / "opt"
        for name in ("ConfigLayer", "HooksLayer"):
            source, folder = LAYERS[name]
            uri = parse_template(self.text)["Resources"][name]["Properties"]["ContentUri"]
            zipfile.ZipFile(io.BytesIO(self._fetch(uri.removeprefix("s3://")))).extractall(opt)
            (opt / "python/library.py").unlink()  # What hooks/requirements.txt brought is kept.
            shutil.rmtree(self.project / source)
            (opt / folder).rename(self.project / source)
        self.reload()

    def _fetch(self, path):
        bucket, _, key = path.partition("/")
        return self.s3.get_object(Bucket=bucket, Key=key)["Body"].read()


class Workspace:
    """The user's copy of the project, beside the deployed one."""

    def __init__(self, project_stack, draft, capsys):
        self.project_stack, self.stack, self.draft, self._capsys = (
            project_stack,
            project_stack.stack,
            draft,
            capsys,
        )

    def edit(self, name, old, new):
        path = self.draft / name
        assert old in path.read_text("utf-8")
        path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")

    def ship(self, *words, stack="syncline"):
        return self.run("ship", *words, stack=stack)

    def run(self, *words, stack="syncline"):
        status = run(
            ["--stack", stack, "--project", str(self.draft), *words], self.project_stack.clock
        )
        return status, "".join(self._capsys.readouterr())


@pytest.fixture
def workspace(tmp_path, monkeypatch, capsys):
    draft = tmp_path / "draft"
    for source, _ in LAYERS.values():
        shutil.copytree(CHECKOUT / source, draft / source, ignore=shutil.ignore_patterns("*.pyc"))
    # A copy stands for the installed release, so that a test can make it another.
    installed = shutil.copytree(draft / "layers/core/syncline", draft / "installed")
    monkeypatch.setattr("syncline.__file__", str(installed / "__init__.py"))
    with DeployedProject(tmp_path / "deployed", UpdatableStack) as project_stack:
        project_stack.stack.deploy(draft)
        monkeypatch.setenv("AWS_ENDPOINT_URL", project_stack.stack.url)
        yield Workspace(project_stack, draft, capsys)


def test_a_changed_hook_changes_one_line_of_the_template_and_can_be_taken_back(workspace):
    before, deployed = (
        workspace.stack.text.splitlines(),
        workspace.project_stack.root / "hooks/paid_total.py",
    )
    assert workspace.ship() == (0, "syncline has these files already.\n")
    workspace.edit("hooks/paid_total.py", '["paid"]', '["total"]')
    assert workspace.ship("--dry-run") == (0, "change hooks/paid_total.py\nNothing was shipped.\n")
    assert not workspace.stack.updates
    assert workspace.ship() == (0, "change hooks/paid_total.py\nShipped to syncline.\n")
    assert '["total"]' in deployed.read_text("utf-8")
    gone = set(before) - set(workspace.stack.text.splitlines())
    assert gone == {"      ContentUri: s3://artefacts/sam/HooksLayer"}
    (update,) = workspace.stack.updates
    kept = [value for key, value in update.items() if key.endswith("UsePreviousValue")]
    assert kept == ["true"] * len(workspace.stack.template.parameters)
    workspace.edit("hooks/paid_total.py", '["total"]', '["paid"]')
    assert workspace.ship()[0] == 0
    assert '["paid"]' in deployed.read_text("utf-8")


def test_what_is_broken_or_is_more_than_hooks_and_configuration_is_refused(workspace):
    for name, old, new, named in [
        ("hooks/paid_total.py", "def run(self)", "def run(self", "hooks/paid_total.py"),
        ("layers/config/strategies/orders.yaml", "schedule:", "schedul:", "orders.yaml"),
        ("hooks/requirements.txt", "# Keep", "lxml\n# Keep", "sam build"),
        ("layers/core/syncline/base/limits.py", "HOOK_SECONDS", "SECONDS_", "limits.py"),
        ("installed/base/limits.py", "HOOK_SECONDS", "SECONDS_", "another release"),
    ]:
        original = (workspace.draft / name).read_bytes()
        workspace.edit(name, old, new)
        status, said = workspace.ship()
        assert (status, workspace.stack.updates) == (2, []), said
        assert named in said
        (workspace.draft / name).write_bytes(original)
    assert workspace.ship(stack="other")[0] == 2


def test_what_fails_only_in_the_stack_is_taken_back(workspace):
    before = workspace.stack.text
    workspace.edit("layers/config/connections.yaml", "secret.QIQIAO_SECRET", "secret.NEW_SECRET")
    status, said = workspace.ship()
    assert (status, workspace.stack.text) == (1, before), said
    assert "secret.NEW_SECRET" in said
    checked = workspace.project_stack.ops("check")
    assert checked["exit_status"] == 0, checked["message"]


def test_a_throttled_check_is_retried(workspace):
    refusals = iter([True, True, False, True, True, True])
    workspace.stack.throttles = lambda: next(refusals, False)
    workspace.edit("hooks/paid_total.py", '["paid"]', '["total"]')
    status, said = workspace.ship()
    assert (status, len(workspace.stack.updates)) == (0, 1), said


def test_files_that_cannot_be_checked_are_taken_back(workspace):
    before = workspace.stack.text
    workspace.stack.throttles = lambda: workspace.stack.updates
    workspace.edit("hooks/paid_total.py", '["paid"]', '["total"]')
    status, said = workspace.ship()
    assert (status, workspace.stack.text) == (1, before), said
    assert "Concurrent executions" in said
    assert "may still be running" not in said


def test_a_stack_that_fails_its_check_is_reported_with_nothing_to_ship(workspace):
    workspace.stack.set_secrets({})
    status, said = workspace.ship()
    assert status == 1
    assert "secret.QIQIAO_SECRET" in said


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("  CoreLayer:", "  CoreLayer1a2b3c4d5e:"),
        ("ContentUri: s3://artefacts/sam/HooksLayer", "ContentUri: {Bucket: artefacts, Key: a}"),
    ],
)
def test_a_template_that_cannot_be_edited_gets_a_message(workspace, old, new):
    workspace.stack.text = workspace.stack.text.replace(old, new)
    status, said = workspace.ship()
    assert (status, workspace.stack.updates) == (2, [])
    assert "processed template" in said
    assert "sam build && sam deploy" in said


def test_a_deployment_of_the_last_build_keeps_what_was_shipped(workspace):
    built = workspace.draft / ".aws-sam/build/ConfigLayer/python/syncline_config"
    shutil.copytree(workspace.draft / "layers/config", built)
    workspace.edit("layers/config/strategies/orders.yaml", "enabled: false", "enabled: true")
    (workspace.draft / "layers/config/strategies/outbound.yaml").unlink()
    assert workspace.ship()[0] == 0
    assert read_folder(built) == read_folder(workspace.draft / "layers/config")


def test_status_and_check_say_when_the_stack_differs_from_the_project(workspace):
    assert "differs" not in workspace.run("status")[1]
    workspace.edit("layers/config/strategies/orders.yaml", "enabled: false", "enabled: true")
    for command in ("status", "check"):
        status, said = workspace.run(command)
        assert status == 0
        assert "differs from this project in layers/config/strategies/orders.yaml." in said
        assert "`syncline --stack syncline ship`" in said
    workspace.ship()
    assert "differs" not in workspace.run("check")[1]
    workspace.edit("layers/core/syncline/base/limits.py", "HOOK_SECONDS", "SECONDS_")
    assert "sam build && sam deploy" in workspace.run("status")[1]


def test_a_connector_of_the_project_is_shipped_unless_it_is_broken(workspace):
    file = workspace.draft / "hooks/connectors/acme.py"
    file.parent.mkdir()
    file.write_text("from syncline.connectors.http import Http\nclass Acme(Htp): pass\n")
    workspace.edit("layers/config/connections.yaml", "type: http", "type: acme")
    status, output = workspace.ship()
    assert status == 2
    assert "hooks/connectors/acme.py cannot be imported" in output
    workspace.edit("hooks/connectors/acme.py", "(Htp)", "(Http)")
    status, output = workspace.ship()
    assert status == 0, output
    assert "add hooks/connectors/acme.py" in output

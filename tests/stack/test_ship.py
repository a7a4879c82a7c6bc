import io
import shutil
import zipfile
from urllib.parse import urlsplit
from xml.sax.saxutils import escape

import pytest

from syncline.base.clock import Clock
from syncline_tools.aws import service_of
from syncline_tools.cli.program import run
from syncline_tools.fakes.server import Response
from syncline_tools.stack import LocalStack
from syncline_tools.stack.template import parse_template
from tests.stack.deployed_stack import ShopFloor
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
        self.s3, self.updates = self.client("s3"), []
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


class DeliveryContext:
    """The user's copy of the project, beside the deployed one."""

    def __init__(self, floor, draft, capsys):
        self.floor, self.stack, self.draft, self._capsys = floor, floor.stack, draft, capsys

    def edit(self, name, old, new):
        path = self.draft / name
        assert old in path.read_text("utf-8")
        path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")

    def ship(self, *words, stack="syncline"):
        status = run(["--stack", stack, "--project", str(self.draft), "ship", *words], Clock())
        return status, "".join(self._capsys.readouterr())


@pytest.fixture
def desk(tmp_path, monkeypatch, capsys):
    draft = tmp_path / "draft"
    for source, _ in LAYERS.values():
        shutil.copytree(CHECKOUT / source, draft / source, ignore=shutil.ignore_patterns("*.pyc"))
    # A copy stands for the installed release, so that a test can make it another.
    installed = shutil.copytree(draft / "layers/core/syncline", draft / "installed")
    monkeypatch.setattr("syncline.__file__", str(installed / "__init__.py"))
    with ShopFloor(tmp_path / "deployed", UpdatableStack) as floor:
        floor.stack.deploy(draft)
        monkeypatch.setenv("AWS_ENDPOINT_URL", floor.stack.url)
        yield DeliveryContext(floor, draft, capsys)


def test_a_changed_hook_changes_one_line_of_the_template_and_can_be_taken_back(desk):
    before, deployed = desk.stack.text.splitlines(), desk.floor.root / "hooks/paid_total.py"
    assert desk.ship() == (0, "syncline has these files already.\n")
    desk.edit("hooks/paid_total.py", '["paid"]', '["total"]')
    assert desk.ship("--dry-run") == (0, "change hooks/paid_total.py\nNothing was shipped.\n")
    assert not desk.stack.updates
    assert desk.ship() == (0, "change hooks/paid_total.py\nShipped to syncline.\n")
    assert '["total"]' in deployed.read_text("utf-8")
    gone = set(before) - set(desk.stack.text.splitlines())
    assert gone == {"      ContentUri: s3://artefacts/sam/HooksLayer"}
    (update,) = desk.stack.updates
    kept = [value for key, value in update.items() if key.endswith("UsePreviousValue")]
    assert kept == ["true"] * len(desk.stack.template.parameters)
    desk.edit("hooks/paid_total.py", '["total"]', '["paid"]')
    assert desk.ship()[0] == 0
    assert '["paid"]' in deployed.read_text("utf-8")


def test_what_is_broken_or_is_more_than_hooks_and_configuration_is_refused(desk):
    for name, old, new, named in [
        ("hooks/paid_total.py", "def run(self)", "def run(self", "hooks/paid_total.py"),
        ("layers/config/strategies/orders.yaml", "schedule:", "schedul:", "orders.yaml"),
        ("hooks/requirements.txt", "# Keep", "lxml\n# Keep", "sam build"),
        ("layers/core/syncline/base/limits.py", "HOOK_SECONDS", "SECONDS_", "limits.py"),
        ("installed/base/limits.py", "HOOK_SECONDS", "SECONDS_", "another release"),
    ]:
        original = (desk.draft / name).read_bytes()
        desk.edit(name, old, new)
        status, said = desk.ship()
        assert (status, named in said, desk.stack.updates) == (2, True, []), said
        (desk.draft / name).write_bytes(original)
    assert desk.ship(stack="other")[0] == 2


def test_what_fails_only_in_the_stack_is_taken_back(desk):
    before = desk.stack.text
    desk.edit("layers/config/connections.yaml", "secret.QIQIAO_SECRET", "secret.NEW_SECRET")
    status, said = desk.ship()
    assert (status, desk.stack.text) == (1, before), said
    assert "secret.NEW_SECRET" in said
    checked = desk.floor.ops("check")
    assert checked["exit_status"] == 0, checked["message"]

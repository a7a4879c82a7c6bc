import os
import subprocess
import sys

from syncline_tools import demo
from syncline_tools.fakes.qiqiao import FakeQiqiao
from syncline_tools.fakes.shop import FakeShop
from syncline_tools.isolation import copy_edited
from syncline_tools.starter import shipped_project


def test_the_demo_passes_whatever_the_users_own_aws_set_up(tmp_path):
    with FakeShop() as bystander:
        (tmp_path / "config").write_text(f"[default]\nendpoint_url = {bystander.url}\n")
        own = dict.fromkeys(
            ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_DYNAMODB", "QIQIAO_URL", "http_proxy"),
            bystander.url,
        )
        own |= {"AWS_PROFILE": "absent", "AWS_CONFIG_FILE": str(tmp_path / "config")}
        own |= {"AWS_REGION": "cn-north-1", "SYNCLINE_MIRROR_TABLE": "mine", "CRM_APP_ID": "mine"}
        code = "import sys, syncline_tools.cli; sys.exit(syncline_tools.cli.main())"
        ran = subprocess.run(
            [sys.executable, "-c", code, "demo"],
            env=os.environ | own,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert (ran.returncode, ran.stderr, bystander.calls) == (0, "", [])
    hooks = ("FreightLine", "AssemblySplit", "PaidTotal", "UnAuditFirst", "ReceiptWriteBack")
    assert all(hook in ran.stdout for hook in hooks)


def test_a_mirror_that_differs_from_its_source_fails_the_demo(monkeypatch, capsys):
    honest = FakeQiqiao.answer

    def misreport(self, request):
        response = honest(self, request)
        response.content = response.content.replace(b"C0007", b"C7000")
        return response

    monkeypatch.setattr(FakeQiqiao, "answer", misreport)
    assert demo.main() == 1
    assert "C7000" in capsys.readouterr().out.partition("The mirror against Qiqiao")[2]


def test_a_wrong_document_in_the_target_fails_the_demo(tmp_path, capsys):
    copy_edited(shipped_project(), tmp_path)
    hook = tmp_path / "hooks/paid_total.py"
    hook.write_text(hook.read_text("utf-8").replace("= sum(", "= 1 + sum("), "utf-8")
    assert demo.play(tmp_path) == 1
    assert "SO-1041 in the shop: found {'paid': Decimal('21.20')}" in capsys.readouterr().out

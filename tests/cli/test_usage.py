import os
import subprocess
import sys

from tests.support.strategies import customers, orders

REFUSED = {
    "": "commands:",
    "pul customers": "Did you mean pull",
    "pull customers": "--local",
    "--local pull": "STRATEGY",
    "--local pull customer": "Did you mean customers",
    "--local pull customers --stack x": "Choose one",
    "--local reconcile customers --f": "--f",
    "--local jobs customers": "QUERY_ONLY",
    "--local skip customers": "ID",
    "--local jobs customers --state fail": "no state fail. Did you mean failed",
    "--local --json export customers --csv": "cannot be used together",
    "--project nowhere check": "no project",
    "setup": "--local",
    "import-qeasy x --source nothing.json": "nothing.json",
}


def test_wrong_usage_gets_a_message_and_status_2(world, syncline):
    world.strategy("customers", customers())
    for line, words in REFUSED.items():
        ran = syncline(line)
        assert (ran.status, ran.out) == (2, ""), (line, ran)
        assert words in ran.err


def test_local_never_falls_through_to_an_account(world, syncline, monkeypatch):
    world.strategy("customers", customers())
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    ran = syncline("--local status")
    assert ran.status == 2
    assert "AWS_ENDPOINT_URL" in ran.err


def test_local_needs_no_profile_and_refuses_a_wrong_region(world, syncline, monkeypatch):
    world.strategy("customers", customers())
    monkeypatch.setenv("AWS_PROFILE", "absent")
    assert syncline("--local status").status == 0
    monkeypatch.setenv("AWS_REGION", "cn north")
    for place in ("--local", "--stack syncline"):
        ran = syncline(f"{place} status")
        assert ran.status == 2, ran
        assert "AWS_REGION" in ran.err


def test_missing_tables_point_to_setup_which_makes_them_once(world, syncline, monkeypatch):
    world.strategy("customers", customers())
    monkeypatch.setenv("SYNCLINE_STATE_TABLE", "another")
    for command in ("status", "pull customers"):
        ran = syncline(f"--local {command}")
        assert ran.status == 2
        assert "--local setup" in ran.err
    made = [row["name"] for row in syncline("setup --local --json").rows if row["created"]]
    assert (made, syncline("--local status").status) == (["another"], 0)


def test_global_options_stand_anywhere_and_an_id_may_begin_with_a_dash(world, syncline):
    world.strategy("orders", orders())
    assert syncline("--json status --local orders").rows[0]["strategy"] == "orders"
    assert "id or number a, b" in syncline("retry orders a --local b").err
    assert "-5a" in syncline("--local trace -- -5a").err
    assert "id or number -5a" in syncline("--local skip orders -- -5a").err


def test_check_needs_no_aws_or_secret_and_locates_a_missing_hook(world, syncline):
    world.connect("qiqiao", secret="{{ secret.NOT_SET }}")
    world.strategy("customers", customers())
    calls = len(world.aws.calls)
    assert "2026-03-02 10:04" in syncline("check").out
    ran = syncline("--local --json check")
    assert (ran.status, len(world.aws.calls)) == (0, calls)
    assert "NOT_SET" in ran.err
    assert "NOT_SET" in syncline("--local pull customers").err
    world.strategy("customers", customers() | {"hooks": {"AfterSourceInvoke": ["Nobody"]}})
    ran = syncline("check")
    assert ran.status == 2, ran
    assert "customers.yaml:16: The hook Nobody" in ran.err


def test_init_makes_a_project_that_passes_check(syncline):
    ran = syncline("init fresh")
    assert ran.status == 0
    assert ran.out.startswith("Made a project in fresh.")
    assert syncline("check --project fresh").status == 0


def process(world, *words, python=(), **variables):
    kept = {key: value for key, value in os.environ.items() if not key.startswith("AWS_")}
    local = {"AWS_ENDPOINT_URL": world.aws.url, "AWS_EC2_METADATA_DISABLED": "true"}
    command = [sys.executable, *python, "-m", "syncline", "--project", world.root, "--local"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*command, *words], env=kept | local | variables, **pipes)


def test_a_process_needs_no_credentials_and_a_pull_imports_nothing_heavy(world):
    world.strategy("customers", customers())
    world.qiqiao.form("customers").add({"name": "晨光"})
    pull = process(world, "--json", "pull", "customers", python=["-X", "importtime"])
    imported = {line.split("|")[-1].strip() for line in pull.communicate()[1].decode().split("\n")}
    assert pull.returncode == 0
    assert "requests" in imported
    assert not imported & {"rich", "boto3", "moto", "sqlglot", "aws_lambda_powertools"}

    export = process(world, "export", "customers", PYTHONIOENCODING="ascii")
    assert "晨光" in export.communicate()[0].decode()

    with process(world, "--json", "export", "customers") as unread:
        unread.stdout.close()
        assert (unread.stderr.read(), unread.wait()) == (b"", 141)

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from syncline.base.errors import ConfigError, UsageError
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.qiqiao import FakeQiqiao
from syncline_tools.fakes.robots import FakeRobots
from syncline_tools.isolation import copy_edited
from syncline_tools.sandbox import opened
from syncline_tools.sandbox.sample_data import SampleData
from syncline_tools.starter import shipped_project

COMMANDS = Path(sys.executable).parent
MEMBERS = """
type: QUERY_ONLY
schedule: "* * * * *"
source: {connection: qiqiao, api: GET /open/applications/own-app/forms/own-form}
hooks: {AfterSourceInvoke: [Gate]}
"""
GATE = """
from syncline.hooks import AfterSourceInvoke

class Gate(AfterSourceInvoke):
    def run(self):
        %s
"""
ROWS = """
type: QUERY_ONLY
schedule: "* * * * *"
source: {connection: feishu, app_token: own, table_id: t, modified_column: 改于, start: 2026-01-01}
"""
SALES = """
type: QUERY_ONLY
schedule: "* * * * *"
source: {connection: erp, api: SAL_SaleOrder, fields: [FID, FBillNo, F_OWN_Note]}
"""


@pytest.fixture
def project(tmp_path):
    copy_edited(shipped_project(), tmp_path / "我的 项目")
    return tmp_path / "我的 项目"


def test_edits_are_picked_up_and_a_broken_one_is_only_reported(project, capsys):
    clock, strategies = ManualClock(), project / "layers/config/strategies"

    def after(file, text):
        file.write_text(text, "utf-8")
        clock.advance(60)
        session.step()
        return capsys.readouterr().out

    with opened(project, None, clock) as session:
        session.run_enabled()
        assert "pull customers: 30 created" in capsys.readouterr().out
        assert "The hook Gate has no file" in after(strategies / "members.yaml", MEMBERS)
        assert "pull members: 5 created" in after(project / "hooks/gate.py", GATE % "pass")

        told = after(project / "hooks/gate.py", GATE % "def")
        assert "hooks/gate.py cannot be imported" in told
        assert "pull members: nothing new" in told

        told = after(project / "hooks/gate.py", GATE % "raise ValueError('closed')")
        assert "pull members: failed" in told
        assert "closed" in told
        assert "strategies/sales.yaml:" in after(strategies / "sales.yaml", "type: [")
        assert "pull sales: 5 created" in after(strategies / "sales.yaml", SALES)


def test_enabled_strategies_deliver_what_changes_later(project, capsys):
    for name in ("orders", "outbound"):
        file = project / f"layers/config/strategies/{name}.yaml"
        file.write_text(file.read_text("utf-8").replace("enabled: false", ""), "utf-8")
    with opened(project, "production", clock := ManualClock()) as session:
        session.run_enabled()
        told = capsys.readouterr().out
        assert "deliver orders: 5 done" in told
        assert "deliver outbound: 5 done" in told
        for _ in range(31):
            clock.advance(20)
            session.step()
    told = capsys.readouterr().out
    assert re.search(r"deliver orders: \d done", told)
    assert re.search(r"deliver outbound: \d done", told)


def test_the_samples_and_own_tables_of_the_named_systems_run(project, capsys):
    strategies = project / "layers/config/strategies"
    for name in ("jst_shipments", "expenses", "order_table"):
        file = strategies / f"{name}.yaml"
        file.write_text(file.read_text("utf-8").replace("enabled: false", ""), "utf-8")
    (strategies / "rows.yaml").write_text(ROWS, "utf-8")
    with opened(project, None, clock := ManualClock()) as session:
        clock.advance(1)
        session.run_enabled()
    told = capsys.readouterr().out
    assert "deliver jst_shipments: 5 done" in told
    assert "deliver expenses: 4 done" in told
    assert "deliver order_table: 5 done" in told
    assert "pull rows: 5 created" in told


def test_without_a_project_it_runs_a_copy_that_it_then_removes(tmp_path, capsys):
    with opened(tmp_path, None, ManualClock()):
        copy = Path(re.search(r"The sandbox runs (.+), with", capsys.readouterr().out)[1])
        assert (copy / "layers/config/strategies/customers.yaml").is_file()
    assert not copy.exists()
    assert list(tmp_path.iterdir()) == []


def test_it_does_not_start_on_a_wrong_folder_or_environment(project):
    with pytest.raises(UsageError, match="no folder"), opened(project / "x", None, ManualClock()):
        pass
    with pytest.raises(ConfigError, match="staging"), opened(project, "staging", ManualClock()):
        pass


def test_another_terminal_uses_it_and_neither_calls_the_projects_own_host(project):
    variables = os.environ | {"PATH": f"{COMMANDS}{os.pathsep}{os.environ['PATH']}"}
    with FakeQiqiao() as own_system:
        file = project / "layers/config/connections.yaml"
        spelt_out = file.read_text("utf-8").replace("{{ env.QIQIAO_URL }}", own_system.url)
        file.write_text(spelt_out, "utf-8")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(["syncline", "sandbox"], cwd=project, env=variables, **pipes) as box:
            try:
                lines = []
                while (line := box.stdout.readline()) and "pull customers" not in line:
                    lines.append(line)
                script = "".join(lines) + (
                    "syncline --local --json run orders >/dev/null &&"
                    "syncline --json jobs orders"  # through the sandbox's functions
                )
                other = subprocess.run(
                    ["bash", "-c", script],
                    cwd=project,
                    env=variables | {"AWS_PROFILE": "absent"},
                    **pipes,
                )
            finally:
                box.send_signal(signal.SIGINT)
                told, errors = box.communicate(timeout=60)
    assert other.returncode == 0, other.stderr
    assert {json.loads(line)["state"] for line in other.stdout.splitlines()} == {"done"}
    assert (box.returncode, errors, own_system.calls) == (0, "", [])
    assert "has stopped" in told
    assert file.read_text("utf-8") == spelt_out


def test_a_projects_robot_is_replaced_by_a_fake_whose_messages_are_printed(project, capsys):
    clock, config = ManualClock(), project / "layers/config"
    with FakeRobots(clock) as own:
        (config / "alerts.yml").write_text(json.dumps({"ops": own.robot("ops", "feishu").entry}))
        with opened(project, None, clock) as session:
            session._stack.invoke("ops", {"command": "alerts", "test": True})
            clock.advance(60)
            session.step()
    assert "这是一条测试消息" in capsys.readouterr().out.partition("fake feishu robot ops")[2]
    assert own.calls == []


def test_a_new_order_is_for_a_customer_that_the_first_pull_saw():
    with SampleData(ManualClock()) as systems:
        first = set(systems.customers.records)
        for _ in range(60):
            systems.random_change()
        buyers = [order.variables["客户"] for order in systems.orders.records.values()]
    assert len(buyers) > 10
    assert set(buyers) <= first

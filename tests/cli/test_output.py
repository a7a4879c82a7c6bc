import csv
import io
import re
import sys
from decimal import Decimal

import pytest
from rich.cells import cell_len

from syncline.commands.catalog import COMMANDS
from syncline_tools.cli.layout import lay_out
from syncline_tools.excel import cell
from tests.support.operating import add_orders
from tests.support.strategies import customers, orders


def load(world, syncline, *rows):
    world.strategy("customers", customers())
    for row in rows:
        world.qiqiao.form("customers").add(row)
    assert syncline("--local pull customers").status == 0


def test_every_command_reads_well_and_gives_only_objects_as_json(world, syncline):
    world.strategy("orders", orders())
    (job,) = add_orders(world, 1)
    special = {"trace": "SO-0", "skip": f"orders {job}", "check": "", "files": ""}
    special |= {"strategies": "", "alerts": ""}
    names = [name for name in COMMANDS if name not in ("resolve", "rename")]
    lines = [f"{name} {special.get(name, 'orders')}" for name in names]
    for line in [*lines, f"preview orders {job}", "status"]:
        for_people, for_programs = syncline(f"--local {line}"), syncline(f"--local --json {line}")
        assert (for_people.status, for_programs.status, for_people.err) == (0, 0, ""), line
        assert for_people.out.strip(), line
        assert all(isinstance(row, dict) for row in for_programs.rows), line


def test_a_command_with_nothing_to_do_says_so(world, syncline):
    world.strategy("orders", orders())
    add_orders(world, 2)
    world.clock.advance(600)
    assert syncline("--local run orders").status == 0
    assert syncline("--local pull orders").out.split()[-4:] == ["2", "nothing", "to", "do"]
    assert "No done document differs" in syncline("--local resend orders --dry-run").out
    assert syncline("--local unlock orders").out == "No run of orders held a lease.\n"


def test_probe_says_which_fields_would_show_kingdees_window(world, syncline):
    world.erp.form("SAL_SaleOrder").add({"FBillNo": "SO-1"})
    window = {"FilterString": "FModifyDate >= '{{ LAST_SYNC_TIME|datetime }}'"}
    source = {"connection": "erp", "api": "SAL_SaleOrder", "fields": ["FID"], "request": window}
    world.strategy("sales", customers() | {"source": source})
    assert "Add FModifyDate" in syncline("--local probe sales").out


def test_json_keeps_every_digit_and_one_line_a_record(world, syncline):
    row = {"name": "a\u2028b\x85", "n": 9007199254740993, "m": Decimal("12345678901234567.89")}
    load(world, syncline, row)
    assert syncline("--local --json export customers").rows[0]["data"]["variables"] == row


def test_tables_align_chinese_and_escape_markup_and_control_characters(world, syncline):
    load(world, syncline, {"name": "晨光便利店"}, {"name": "[/bold] :smile: \x1b[2J"})
    out = syncline("--local export customers").out
    assert "[/bold] :smile: \\u001b[2J" in out
    assert "\x1b" not in out
    assert len({cell_len(line[: line.index("{")]) for line in out.splitlines()[2:]}) == 1


@pytest.mark.parametrize("columns", [120, 80, 40])
def test_a_table_fits_the_terminal_and_keeps_ids_whole(columns):
    ids = [f"700000000000000000{n}#仓库#1" for n in (1, 2)]
    rows = [{"id": i, "number": "销售订单-1001", "error": "物料不存在。" * 30} for i in ids]
    lines = list(lay_out(rows, columns))
    assert max(map(cell_len, lines)) <= columns
    assert [word for line in lines for word in line.split() if "#" in word] == ids
    assert "".join(lines).count("料") == 60


def test_many_jobs_are_sorted_by_number_and_a_change_to_them_is_summed_up(world, syncline):
    world.strategy("orders", orders(request={"no": "{{ record.variables.gone }}"}))
    add_orders(world, 22)
    syncline("--local run orders")
    assert re.findall(r"SO-(\d+)", syncline("--local jobs orders").out) == [*map(str, range(22))]
    world.strategy("orders", orders())
    assert "22 job(s) have failed" in syncline("--local resend orders").out
    out = syncline("--local retry orders").out
    assert "…and 2 more" in out
    assert "22 jobs: 22 queued.\nThey are due" in out


def test_trace_begins_with_the_answer_and_folds_repeats_and_bodies(world, syncline):
    world.strategy("orders", orders(retry={"attempts": 3, "backoff": 0}))
    add_orders(world, 1)
    world.shop.fail("POST", status=400, times=None)
    for _ in range(3):
        syncline("--local run orders")
    out = syncline("--local trace SO-0").out
    assert out.startswith("SO-0 could not be delivered to shop: ")
    assert "Next: syncline retry orders" in out
    assert "(3 times)" in out
    assert "total" not in out
    assert syncline("--local trace SO-0 --full").out.count("Sent to shop") == 3


def test_csv_has_a_bom_and_a_column_for_every_records_fields(world, syncline):
    load(world, syncline, {"name": '甲,"乙"\n丙', "a": {"b": 1}}, {"name": "=1+1", "c": [1]})
    out = syncline("--local export customers --csv").out
    assert out.startswith("\ufeffid,number,")
    rows = {row["number"]: row for row in csv.DictReader(io.StringIO(out[1:]))}
    assert rows['甲,"乙"\n丙']["data.variables.a.b"] == "1"
    assert rows["'=1+1"]["data.variables.c"] == "[1]"
    assert rows["'=1+1"]["data.variables.a.b"] == ""


@pytest.mark.parametrize(
    ("value", "text"),
    [
        *((formula, f"'{formula}") for formula in ("=A1", "+86 1", "-2+3", "@x", " =1", "＝1")),
        *((digits, f"{digits}\t") for digits in ("007", "7000000000000000001", "1E5", "3-4")),
        *((plain, plain) for plain in ("晨光", "SO-1", "2026-03-01", "-5.5", "13800138000")),
        (Decimal("12345678901234567.89"), "12345678901234567.89\t"),
        (Decimal("-0.30"), "-0.30"),
        (None, ""),
        (True, "true"),
    ],
)
def test_a_cell_is_never_a_formula_and_keeps_its_digits(value, text):
    assert cell(value) == text


def test_a_terminal_gets_a_progress_bar_beside_clean_json(world, syncline, monkeypatch):
    world.strategy("orders", orders())
    add_orders(world, 3)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    ran = syncline("--local --json backfill orders")
    assert "3 of 3" in ran.err
    assert "syncline watermark orders --set" in ran.rows[0]["message"]


def test_ctrl_c_ends_with_a_line_and_frees_the_lease(world, syncline):
    world.hook("Stop", "AfterTargetGenerate", "def run(self):\n    raise KeyboardInterrupt")
    world.strategy("orders", orders({"AfterTargetGenerate": ["Stop"]}))
    add_orders(world, 1)
    ran = syncline("--local run orders")
    assert ran.status == 130
    assert ran.err.startswith("Interrupted")
    assert not world.progress("orders").generate.open


def test_what_a_hook_prints_stays_out_of_the_json(world, syncline):
    world.hook("Loud", "AfterSourceInvoke", "print('loaded')\ndef run(self):\n    print('hello')")
    world.strategy("customers", customers() | {"hooks": {"AfterSourceInvoke": ["Loud"]}})
    world.qiqiao.form("customers")
    for line, printed in (("check", "loaded"), ("pull customers", "hello")):
        ran = syncline(f"--local --json {line}")
        assert len(ran.rows) == 1
        assert printed in ran.err


def test_a_run_names_a_few_failed_jobs_once_each(world, syncline):
    strategy = orders()
    strategy["target"]["request"]["memo"] = "{{ record.absent }}"
    world.strategy("orders", strategy)
    add_orders(world, 5)
    told = syncline("--local run orders").err
    assert told.count("record.absent is missing") == 3
    assert "and 2 more" in told


def test_status_suggests_a_first_load_only_for_an_enabled_strategy(world, syncline):
    world.strategy("customers", customers())
    world.strategy("orders", orders() | {"enabled": False})
    assert re.findall("Next: .*", syncline("--local status").out) == [
        "Next: syncline backfill customers"
    ]

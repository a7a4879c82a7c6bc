from dataclasses import fields, replace

import pytest

from benchmarks.bills import write_units
from benchmarks.cost import DAY, Mirror, dollars_for, monthly
from benchmarks.counts import Counts, Work, count
from syncline_tools.stack.template import Template
from tests.support.world import CHECKOUT

NOTHING = Counts(*(Work() for _ in fields(Counts)))


def template(**parameters):
    return Template(CHECKOUT / "template.yaml", "syncline", parameters)


@pytest.fixture(scope="module")
def counts():
    return count(300)


def test_write_units_keep_to_their_goals(counts):
    assert [str(figure) for figure in write_units(counts) if not figure.is_met] == []
    assert counts.new.write_units >= 2  # the record and its number


@pytest.mark.parametrize(("records", "dollars"), [(10_000, 3.5), (1_000_000, 22)])
def test_a_month_without_a_dashboard_keeps_to_its_budget(counts, records, dollars):
    """With only 300 rows counted, each bears more of a run's fixed cost than it really does."""
    bill = monthly(Mirror(records), counts, template(CreateDashboard="false"))
    assert sum(bill.values()) < dollars


def test_work_is_priced_by_units_time_and_logs():
    assert dollars_for(Work(read_units=1e6, write_units=1e6), template()) == pytest.approx(0.75)
    # 1,000 seconds of waiting at 2 GB.
    waiting = dollars_for(Work(aws_calls=100_000), template(MemorySize="2048"))
    assert waiting == pytest.approx(0.03334)
    logs = dollars_for(Work(log_bytes=2**30), template(LogRetentionDays="60"))
    assert logs == pytest.approx(0.56)


def test_a_month_holds_each_rules_firings_and_the_pulls():
    one = Work(write_units=1)
    counts = replace(NOTHING, ticks=one, health_check=one, idle_pull=one)
    bill = monthly(Mirror(0), counts, template())
    assert bill["ticks and health checks"] == pytest.approx((43_200 + 8_640) * 0.625e-6)
    assert bill["pulls"] == pytest.approx(10_800 * 0.625e-6)


def test_a_long_reconcile_runs_less_often():
    counts = replace(NOTHING, reconciled=Work(aws_calls=1))  # 10 ms a record
    mirrors = [Mirror(10_000), Mirror(10_000, DAY), Mirror(90_000), Mirror(100_000)]
    assert [mirror.reconciles(counts) for mirror in mirrors] == pytest.approx([720, 30, 720, 648])


def test_alarms_are_billed_for_each_metric_that_they_watch():
    text = (CHECKOUT / "template.yaml").read_text(encoding="utf-8")
    bill = monthly(Mirror(0), NOTHING, template())
    assert bill["alarms"] == pytest.approx(0.10 * text.count("MetricName:"))

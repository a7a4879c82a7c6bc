"""Dollars a month for one mirror, from counted work and the template. No free tier is taken off."""

from dataclasses import dataclass
from datetime import UTC, datetime

from cronsim import CronSim

from benchmarks.counts import PULL_MINUTES, Counts, Work
from syncline.base.exactjson import JsonObject
from syncline.domain.due import default_reconcile_interval
from syncline.stages.pull.reconcile import MOST_HEADS_LOADED
from syncline_tools.stack.template import Template

DAY = 86400
MONTH = 30 * DAY
GB = 2**30

# us-east-1 list prices. docs/performance.md says where each is from.
WRITE_UNIT = 0.625e-6
READ_UNIT = 0.125e-6
STORED_GB = 0.25
RECOVERABLE_GB = 0.20
INVOCATION = 0.20e-6
GB_SECOND = 0.00001667
LOGGED_GB = 0.50
KEPT_LOG_GB = 0.03
METRIC = 0.30
ALARM_METRIC = 0.10
DASHBOARD = 3.00
SECRET = 0.40

# Assumed, since only a real account could tell. Waits that overlap are added up all the same.
SECONDS_AN_INVOCATION = 0.02
SECONDS_AN_AWS_CALL = 0.01
SECONDS_A_SOURCE_CALL = 0.21  # at `rate: 5`
LAMBDAS_OWN_LOG_BYTES = 400
EDITED_A_DAY = 0.01
READ_AGAIN = 0.5  # of edits, since the lookback is half of the time between pulls


@dataclass(frozen=True)
class Mirror:
    records: int
    reconcile_interval: float | None = None

    def reconcile(self, counts: Counts) -> Work:
        is_small = self.records <= MOST_HEADS_LOADED
        return (counts.reconciled if is_small else counts.reconciled_by_id) * self.records

    def reconcile_seconds(self, counts: Counts) -> float:
        return seconds_of(self.reconcile(counts))

    def reconciles(self, counts: Counts) -> float:
        """In a month. One may take a quarter of the source's time."""
        interval = self.reconcile_interval or default_reconcile_interval(self.records)
        return MONTH / max(interval, 4 * self.reconcile_seconds(counts))


def seconds_of(work: Work) -> float:
    waits = work.aws_calls * SECONDS_AN_AWS_CALL + work.source_calls * SECONDS_A_SOURCE_CALL
    return work.invocations * SECONDS_AN_INVOCATION + waits


def dollars_for(work: Work, template: Template) -> float:
    gigabytes = int(template.resolve(template.functions["pull"]["MemorySize"])) / 1024
    months_kept = int(template.parameters["LogRetentionDays"]) / 30
    logged = (work.log_bytes + work.invocations * LAMBDAS_OWN_LOG_BYTES) / GB
    return (
        work.write_units * WRITE_UNIT
        + work.read_units * READ_UNIT
        + work.invocations * INVOCATION
        + seconds_of(work) * gigabytes * GB_SECOND
        + logged * (LOGGED_GB + KEPT_LOG_GB * months_kept)
    )


def monthly(mirror: Mirror, counts: Counts, template: Template) -> dict[str, float]:
    pulls, edits = MONTH / 60 / PULL_MINUTES, mirror.records * EDITED_A_DAY * 30
    busy = min(pulls, edits)
    pulling = counts.idle_pull * (pulls - busy) + counts.pull_of_one_edit * busy
    pulling += counts.edited * (edits - busy) + counts.unchanged * edits * READ_AGAIN
    ticking = counts.ticks * _firings(template, "pull")
    ticking += counts.health_check * _firings(template, "ops")
    reconciling = mirror.reconcile(counts) * mirror.reconciles(counts)

    table = template.resources["MirrorTable"]["Properties"]
    recoverable = table["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]
    stored = (counts.new * mirror.records + pulling).stored_bytes / GB
    alarms = _resources(template, "AWS::CloudWatch::Alarm")
    has_dashboard = template.parameters["CreateDashboard"] == "true"
    return {
        "ticks and health checks": dollars_for(ticking, template),
        "pulls": dollars_for(pulling, template),
        "reconciles": dollars_for(reconciling, template),
        "storage and recovery": stored * (STORED_GB + RECOVERABLE_GB * recoverable),
        "alarms": ALARM_METRIC * sum(map(_metrics_watched, alarms)),
        "metrics": METRIC,  # RecordsChanged. The others have data only while something is wrong.
        "secret": SECRET * len(_resources(template, "AWS::SecretsManager::Secret")),
        "dashboard": DASHBOARD * has_dashboard,
    }


def _resources(template: Template, kind: str) -> list[JsonObject]:
    return [one["Properties"] for one in template.resources.values() if one["Type"] == kind]


def _metrics_watched(alarm: JsonObject) -> int:
    """An alarm on an expression is billed for each metric in it."""
    return sum("MetricStat" in part for part in alarm["Metrics"]) if "Metrics" in alarm else 1


def _firings(template: Template, function: str) -> float:
    """In a month, of a rule that names only minutes."""
    (rule,) = template.functions[function]["Events"].values()
    minutes = rule["Properties"]["Schedule"].removeprefix("cron(").split()[0]
    return len(CronSim(f"{minutes} * * * *", datetime.now(UTC)).minutes) * MONTH / 3600

"""Works out when a five-field cron expression fires in a zone. Times are epoch seconds."""

from collections.abc import Iterator
from datetime import datetime, tzinfo
from itertools import islice, takewhile

from cronsim import CronSim


def next_runs(cron: str, zone: tzinfo, after: float, count: int) -> list[int]:
    return list(islice((at for at in _runs(cron, zone, int(after)) if at > after), count))


def first_due(cron: str, zone: tzinfo, after: float) -> int:
    """The first scheduled time strictly after `after`."""
    return next_runs(cron, zone, after, 1)[0]


def count_runs(cron: str, zone: tzinfo, start: float, end: float) -> int:
    return sum(1 for _ in takewhile(lambda at: at <= end, _runs(cron, zone, int(start))))


def _runs(cron: str, zone: tzinfo, start: int) -> Iterator[int]:
    return (
        int(moment.timestamp()) for moment in CronSim(cron, datetime.fromtimestamp(start, zone))
    )

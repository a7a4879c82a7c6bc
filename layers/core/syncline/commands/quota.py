"""Estimates the calls that the schedules make in a month, for connections with `monthly_calls`."""

from collections import defaultdict
from collections.abc import Iterator

from syncline.config.project import Project
from syncline.config.strategies import Strategy
from syncline.domain.due import default_reconcile_interval
from syncline.domain.schedule import count_runs

_MONTH = 30 * 86400


def quota_estimates(project: Project, now: float) -> Iterator[str]:
    """Yield a few sentences for each such connection that an enabled strategy reads."""
    readers = defaultdict[str, list[Strategy]](list)
    for strategy in project.strategies.values():
        if strategy.enabled and strategy.source.connection:
            readers[strategy.source.connection].append(strategy)
    for name, strategies in readers.items():
        if quota := project.monthly_calls(name):
            yield _estimate(name, quota, strategies, now)


def _estimate(name: str, quota: int, strategies: list[Strategy], now: float) -> str:
    pulls = [(one, _runs(one, one.schedule, now)) for one in strategies]
    idle = sum(count for _, count in pulls)
    busy = idle + sum(count for one, count in pulls if one.source.rereads_open_records)
    reconciles = sum(_reconciles(one, now) for one in strategies)
    text = (
        f"The connection {name} allows {quota:,} calls a month. The schedule of "
        f"{', '.join(one.name for one in strategies)} makes {idle:,} when nothing changes"
        + f", and at least {busy:,} while records are open" * (busy > idle)
        + ". Logins and new or changed records add more."
        + f" So will {reconciles:,} reconcile(s), which read the records again." * (reconciles > 0)
    )
    if busy + reconciles > quota:
        key = "reconcile.schedule" if reconciles > busy else "schedule"
        text += f" That is over the quota. Make `{key}` less frequent, or raise `monthly_calls`."
    return text


def _runs(strategy: Strategy, schedule: str | None, now: float) -> int:
    return count_runs(schedule, strategy.zone, now, now + _MONTH) if schedule else 0


def _reconciles(strategy: Strategy, now: float) -> int:
    if strategy.reconcile.schedule:
        return _runs(strategy, strategy.reconcile.schedule, now)
    # Only some connectors have this key.
    every = getattr(strategy.source, "reconcile_every", None) or default_reconcile_interval(0)
    return _MONTH // every if isinstance(every, int) else 0

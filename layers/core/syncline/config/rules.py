"""Checks the rules between the keys of one strategy that hold for every system."""

from collections.abc import Iterator

from syncline.base.errors import UsageError
from syncline.base.times import parse_time
from syncline.config.problems import Problem, suggest
from syncline.config.strategies import SOURCE_HOOKS, TARGET_HOOKS, Strategy, TargetSpec
from syncline.config.templates import condition_problems, constant_problems, readable_usages

_BESIDE_MIRROR = {"mirror", "start", "where", "number", "gather"}


def strategy_problems(strategy: Strategy) -> Iterator[Problem]:
    source = strategy.source
    yield from _type_problems(strategy)
    yield from _mirror_problems(strategy) if source.mirror else _own_source_problems(strategy)
    yield from _time_problems(strategy)
    yield from _hook_problems(strategy)
    yield from condition_problems(("source", "where"), source.where)
    if strategy.target:
        yield from _target_problems(strategy.target)


def _type_problems(strategy: Strategy) -> Iterator[Problem]:
    if strategy.type == "SYNC":
        if not strategy.target:
            yield ("target",), "A SYNC strategy delivers. Add a target, or make it QUERY_ONLY."
        return
    if strategy.target:
        yield ("target",), "QUERY_ONLY takes no target. Remove it, or make the type SYNC."
    for key in ("gather", "mirror"):
        if getattr(strategy.source, key):
            yield ("source", key), "This only feeds a target. Remove it, or make the type SYNC."


def _mirror_problems(strategy: Strategy) -> Iterator[Problem]:
    unread = f"A strategy fed by a mirror reads nothing itself. Set this in {strategy.mirror}."
    for key in sorted(strategy.source.model_fields_set - _BESIDE_MIRROR):
        yield ("source", key), unread
    if strategy.indexes:
        yield ("indexes",), unread
    if strategy.reconcile.model_fields_set:
        yield ("reconcile",), unread
    for point in SOURCE_HOOKS:
        if strategy.hooks.get(point):
            yield ("hooks", point), unread


def _own_source_problems(strategy: Strategy) -> Iterator[Problem]:
    source = strategy.source
    if not source.connection:
        yield ("source", "connection"), "The source is not named. Add connection, or mirror."
    elif not source.api:
        yield ("source", "api"), "This key is required. Add the path, form or endpoint to read."
    if not strategy.schedule:
        yield ("schedule",), 'This key is required. Add a cron expression, such as "*/5 * * * *".'
    is_copy = strategy.target and strategy.target.is_copy
    if strategy.type == "SYNC" and source.start is None and not is_copy:
        fix = "Add the first day to deliver, as in start: 2026-01-01."
        yield ("source", "start"), f"SYNC needs start, or it would post all history. {fix}"


def _time_problems(strategy: Strategy) -> Iterator[Problem]:
    try:
        parse_time(strategy.source.start or 0, strategy.zone)
    except UsageError as error:
        yield ("source", "start"), str(error)
    try:
        strategy.reconcile_from(0)
    except UsageError as error:
        yield ("reconcile", "since"), f"{error} A duration such as 30d also works."


def _hook_problems(strategy: Strategy) -> Iterator[Problem]:
    for point, hooks in strategy.hooks.items():
        if point not in SOURCE_HOOKS + TARGET_HOOKS:
            fix = suggest(point, SOURCE_HOOKS + TARGET_HOOKS)
            yield ("hooks", point), f"There is no such hook point. {fix}"
        elif hooks and point in TARGET_HOOKS and strategy.type != "SYNC":
            yield ("hooks", point), "With no target these never run. Remove them, or use SYNC."


def _target_problems(target: TargetSpec) -> Iterator[Problem]:
    yield from condition_problems(("target", "when"), target.when)
    for at, needed in enumerate(target.requires):
        yield from constant_problems(("target", "requires", at), needed)
    if split := target.split:
        yield from constant_problems(("target", "split", "rows"), split.rows)
        if not (split.by or split.max):
            yield ("target", "split"), "Nothing says how to split. Add by, max or both."
        return
    for path, usage in readable_usages(target.model_dump()):
        if "part" in usage.variables:
            yield ("target", *path), "There is no variable part here. Add target.split."

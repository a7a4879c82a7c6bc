"""Checks the dependencies between strategies, and sorts the strategies by them."""

import re
from collections.abc import Collection, Iterator, Mapping

from syncline.config.problems import Problem, suggest
from syncline.config.strategies import Strategy
from syncline.config.templates import readable_usages


def link_problems(
    strategy: Strategy, strategies: Mapping[str, Strategy], names: Collection[str]
) -> Iterator[Problem]:
    """Check what a strategy refers to. `names` includes strategies that could not be loaded."""
    for at, name in enumerate(strategy.depends_on):
        other = strategies.get(name)
        if name not in names:
            yield ("depends_on", at), f"There is no strategy {name}. {suggest(name, names)}"
        elif other and _rank(other.sequence) > _rank(strategy.sequence):
            what = f"{name} has the later sequence {other.sequence}"
            yield ("depends_on", at), f"{what}. Give this strategy that sequence, or a later one."
    if cycle := _cycle(strategy.name, strategies):
        yield ("depends_on",), f"This is a cycle: {' -> '.join(cycle)}. Remove one of its links."
    if mirror := strategy.source.mirror:
        if mirror not in names:
            yield ("source", "mirror"), f"There is no strategy {mirror}. {suggest(mirror, names)}"
        elif mirror in strategies and strategies[mirror].source.mirror:
            yield ("source", "mirror"), f"{mirror} has no source of its own. Name one that has."
    yield from _delivered_problems(strategy, strategies)


def in_order(strategies: Mapping[str, Strategy]) -> dict[str, Strategy]:
    """Sort by sequence, then by dependency, then by name."""
    waiting = sorted(strategies.values(), key=lambda one: (_rank(one.sequence), one.name))
    ordered = {}
    while waiting:
        peers = {s.name: s for s in waiting if _rank(s.sequence) == _rank(waiting[0].sequence)}
        free = (s for s in peers.values() if not peers.keys() & {*s.depends_on, s.source.mirror})
        chosen = next(free, waiting[0])
        ordered[chosen.name] = chosen
        waiting = [one for one in waiting if one is not chosen]
    return ordered


def _rank(sequence: str) -> list[str | int]:
    """Return a sort key in which 2 comes before 10, and A before b."""
    parts = re.split(r"(\d+)", sequence.upper())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]


def _cycle(start: str, strategies: Mapping[str, Strategy]) -> list[str] | None:
    routes, seen = [[start]], set()
    for route in routes:
        for name in strategies[route[-1]].depends_on:
            if name == start:
                return [*route, name]
            if name in strategies and name not in seen:
                seen.add(name)
                routes.append([*route, name])
    return None


def _delivered_problems(
    strategy: Strategy, strategies: Mapping[str, Strategy]
) -> Iterator[Problem]:
    for path, usage in readable_usages(strategy.target.model_dump() if strategy.target else None):
        for call in usage.calls:
            other = strategies.get(call.first or "")
            if call.function == "delivered" and other and other.type != "SYNC":
                yield ("target", *path), f"{other.name} delivers nothing. Use lookup() for it."

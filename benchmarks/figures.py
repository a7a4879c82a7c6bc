"""A measured figure beside its goal."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median

from benchmarks.processes import Usage

_GOALS = {"at most": operator.le, "at least": operator.ge, "under": operator.lt}


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    relation: str | None = None  # one of _GOALS; None for a figure that is only reported
    goal: float = 0
    detail: str = ""

    @property
    def is_met(self) -> bool:
        return self.relation is None or bool(_GOALS[self.relation](self.value, self.goal))

    def __str__(self) -> str:
        goal, verdict = f"{self.relation} {self.goal:g}", "met" if self.is_met else "MISSED"
        if self.relation is None:
            goal = verdict = ""
        return f"{self.name:52} {self.value:6.3g}  {goal:14} {verdict:7} {self.detail}"


def medians(runs: Iterable[Usage]) -> Usage:
    rows = [(run.wall, run.cpu, run.megabytes, run.emulator_cpu) for run in runs]
    wall, cpu, megabytes, emulator_cpu = map(median, zip(*rows, strict=True))
    return Usage(wall, cpu, megabytes, "", emulator_cpu)

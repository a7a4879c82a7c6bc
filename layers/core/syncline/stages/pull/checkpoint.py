"""How far a long read has got, kept between invocations."""

from dataclasses import dataclass, field

from syncline.base.exactjson import JsonObject
from syncline.stages.pull.findings import Findings
from syncline.stages.pull.id_hashes import pack, unpack
from syncline.stages.pull.window_planner import WindowPlanner

CUTS = "cuts"
CHECKPOINTS = ("pull", "backfill", "reconcile", CUTS)


@dataclass
class Checkpoint:
    coverage: WindowPlanner
    findings: Findings = field(default_factory=Findings)  # of a reconcile
    seen: set[int] = field(default_factory=set)  # the rows shown, and those set aside
    kept: set[int] = field(default_factory=set)  # the records that the mirror must now hold
    cursor: str | None = None  # in a walk through the mirror
    found: int = 0  # how many of `kept` that walk has met

    def saved(self) -> JsonObject:
        return self.findings.saved() | {
            "coverage": self.coverage.saved(),
            "seen": pack(self.seen),
            "kept": pack(self.kept),
            "cursor": self.cursor,
            "found": self.found,
        }

    @classmethod
    def restored(cls, saved: JsonObject) -> "Checkpoint | None":
        """Give None where the read has to begin again."""
        if (findings := Findings.restored(saved)) is None:
            return None
        seen, kept = set(unpack(saved["seen"])), set(unpack(saved["kept"]))
        planner = WindowPlanner.restored(saved["coverage"])
        return cls(planner, findings, seen, kept, saved["cursor"], saved["found"])

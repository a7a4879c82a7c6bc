"""How far a long read has got, kept between invocations."""

from dataclasses import dataclass, field

from syncline.base.exactjson import JsonObject
from syncline.stages.pull.id_hashes import pack, unpack
from syncline.stages.pull.window_planner import WindowPlanner

CUTS = "cuts"
CHECKPOINTS = ("pull", "backfill", "reconcile", CUTS)


@dataclass
class Checkpoint:
    coverage: WindowPlanner
    step: str = "read"
    seen: set[int] = field(default_factory=set)  # the rows shown, and those set aside
    kept: set[int] = field(default_factory=set)  # the records that the mirror must now hold
    cursor: str | None = None  # in a walk through the mirror
    found: int = 0  # how many of `kept` that walk has met
    # Records by id, each with the content that it had when it came under suspicion.
    suspects: dict[str, str] = field(default_factory=dict)
    doomed: dict[str, str] = field(default_factory=dict)
    seconds: int = 0

    def saved(self) -> JsonObject:
        packed = {"seen": pack(self.seen), "kept": pack(self.kept)}
        return vars(self) | packed | {"coverage": self.coverage.saved()}

    @classmethod
    def restored(cls, saved: JsonObject) -> "Checkpoint":
        fields: JsonObject = {name: set(unpack(saved[name])) for name in ("seen", "kept")}
        fields["coverage"] = WindowPlanner.restored(saved["coverage"])
        return cls(**saved | fields)

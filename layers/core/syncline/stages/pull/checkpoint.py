"""How far a long read has got, saved between invocations."""

from dataclasses import dataclass, field

from syncline.base.clock import Clock
from syncline.base.exactjson import JsonObject
from syncline.domain.progress import ReadState
from syncline.stages.pull.findings import Findings
from syncline.stages.pull.id_hashes import pack, unpack
from syncline.stages.pull.planner_format import dump_planner, load_planner
from syncline.stages.pull.window_planner import WindowPlanner
from syncline.store.leases import Lease
from syncline.store.state import States

CUTS = "cuts"
CHECKPOINTS = ("pull", "backfill", "reconcile", CUTS)
_SAVE_EVERY = 30


@dataclass
class Checkpoint:
    planner: WindowPlanner
    findings: Findings = field(default_factory=Findings)  # of a reconcile
    seen: set[int] = field(default_factory=set)  # the rows shown, and those set aside
    kept: set[int] = field(default_factory=set)  # the records that the mirror must now hold
    cursor: str | None = None  # in a walk through the mirror
    found: int = 0  # how many of `kept` that walk has met

    def saved(self) -> JsonObject:
        return self.findings.saved() | {
            "coverage": dump_planner(self.planner),
            "seen": pack(self.seen),
            "kept": pack(self.kept),
            "cursor": self.cursor,
            "found": self.found,
        }


@dataclass
class Checkpoints:
    """Loads, saves and drops the checkpoint of one stage."""

    states: States
    strategy: str
    stage: str
    settings: str  # a digest: a checkpoint that was made with other settings is not used
    lease: Lease[ReadState]
    clock: Clock
    current: Checkpoint | None = None
    is_saved: bool = False

    def __post_init__(self) -> None:
        self._saved_at = self.clock.now()

    def resume(self) -> Checkpoint | None:
        stored = self.states.checkpoint(self.strategy, self.stage)
        self.is_saved = stored is not None
        if stored and stored["settings"] == self.settings:
            self.current = _load(stored["place"])
        return self.current

    def begin(self, checkpoint: Checkpoint) -> Checkpoint:
        self.current = checkpoint
        return checkpoint

    def keep(self) -> None:
        """Call this between steps of work. It renews the lease, and now and then saves."""
        self.lease.keep()
        if self.clock.now() - self._saved_at > _SAVE_EVERY:
            self.save()

    def save(self) -> None:
        self.lease.save()
        if self.current:
            stored = {"settings": self.settings, "place": self.current.saved()}
            self.states.save_checkpoint(self.strategy, self.stage, stored)
            self.is_saved, self._saved_at = True, self.clock.now()

    def drop(self) -> None:
        if self.is_saved:
            self.states.drop_checkpoints(self.strategy, self.stage)
        self.current, self.is_saved = None, False


def _load(stored: JsonObject) -> Checkpoint | None:
    """Returns None where the read has to begin again."""
    if (findings := Findings.restored(stored)) is None:
        return None
    seen, kept = set(unpack(stored["seen"])), set(unpack(stored["kept"]))
    planner = load_planner(stored["coverage"])
    return Checkpoint(planner, findings, seen, kept, stored["cursor"], stored["found"])

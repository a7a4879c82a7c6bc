"""What a reconcile has found so far, and the form in which its checkpoint stores that."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from syncline.base.exactjson import JsonObject
from syncline.domain.records import RecordMeta


class Phase(Enum):
    READ = auto()  # read the whole range, and store what is new or edited
    COMPARE = auto()  # list the mirrored records that the read did not show
    CONFIRM = auto()  # ask the source for each of them
    RESTORE = auto()  # read again, and take the older versions that the source still shows
    DELETE = auto()


_STORED_PHASES = {
    Phase.READ: "read",
    Phase.COMPARE: "compare",
    Phase.CONFIRM: "confirm",
    Phase.RESTORE: "restore",
    Phase.DELETE: "tombstone",
}


class Search(NamedTuple):
    """One window in which to look for rows whose time has moved. It is stored as a list."""

    start: int
    end: int
    # For a window that ends in the future, the ends that the source has allowed and refused.
    allowed_end: int | None = None
    refused_end: int | None = None
    is_optional: bool = False


@dataclass
class Findings:
    """Records are kept as id: `revision`, so that one that a pull changes meanwhile is spared."""

    phase: Phase = Phase.READ
    missing: dict[str, str] = field(default_factory=dict)  # not asked for yet
    moved_or_gone: dict[str, str] = field(default_factory=dict)  # not at their own time
    searches: list[Search] = field(default_factory=list)  # still to be read for `moved_or_gone`
    searching: bool = False  # the checkpoint's planner is reading the first of them
    to_delete: dict[str, str] = field(default_factory=dict)
    to_restore: dict[str, str] = field(default_factory=dict)
    restore_from: int = 0  # a read from this time shows all of `to_restore`
    unconfirmed: dict[str, str] = field(default_factory=dict)  # no read could have shown them
    doubts: dict[str, str] = field(default_factory=dict)  # why not, by id
    listed_times: list[int] = field(default_factory=list)  # of the oldest and newest row listed
    seconds: int = 0

    def withhold(self, new: RecordMeta, stored: RecordMeta) -> None:
        """Keep a change back until the guard for mass changes has seen all of them."""
        if new.is_older_than(stored):
            self.to_restore[stored.id] = stored.revision
            self.restore_from = min(self.restore_from, new.since)
        else:
            self.to_delete[stored.id] = stored.revision

    def note_listed(self, time: int) -> None:
        times = [time, *self.listed_times]
        self.listed_times = [min(times), max(times)]

    def saved(self) -> JsonObject:
        return {
            "step": _STORED_PHASES[self.phase],
            "missing": self.missing,
            "moved_or_gone": self.moved_or_gone,
            "searches": [list(search) for search in self.searches],
            "searching": self.searching,
            "doomed": self.to_delete,
            "to_restore": self.to_restore,
            "restore_from": self.restore_from,
            "unconfirmed": self.unconfirmed,
            "doubts": self.doubts,
            "listed_times": self.listed_times,
            "seconds": self.seconds,
        }

    @classmethod
    def restored(cls, saved: JsonObject) -> "Findings | None":
        """Give None for a checkpoint in which release 0.1 had already judged what is missing.

        It took absence from a list as proof, so such a reconcile has to begin again.
        """
        phase = next((p for p, name in _STORED_PHASES.items() if name == saved["step"]), None)
        if phase is None:
            return None
        return cls(
            phase=phase,
            missing=saved.get("missing", {}),
            moved_or_gone=saved.get("moved_or_gone", {}),
            searches=[Search(*search) for search in saved.get("searches", [])],
            searching=saved.get("searching", False),
            to_delete=saved["doomed"],
            to_restore=saved.get("to_restore", {}),
            restore_from=saved.get("restore_from", 0),
            unconfirmed=saved.get("unconfirmed", {}),
            doubts=saved.get("doubts", {}),
            listed_times=saved.get("listed_times", []),
            seconds=saved["seconds"],
        )

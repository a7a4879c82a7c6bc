"""The times in a source's request, brought to the two ends of the window being read.

A pull cuts its window to prove that it is complete, and a reconcile takes what has left the list
for deleted. So neither end may be shifted or roll with the clock: each shift becomes `lookback`.
"""

import re
from dataclasses import dataclass

from syncline_tools.qeasy.report import UntranslatableError


@dataclass
class Window:
    has_watermark: bool = False
    rolls: bool = False  # the start was given as a time before now
    has_unplaced_now: bool = False
    overlap: int = 0  # the largest shift, in seconds

    def start(self, less: int) -> str:
        self.has_watermark = True
        self.overlap = max(self.overlap, less)
        return "LAST_SYNC_TIME"

    def before_now(self, less: int, field_name: str, before: str) -> str:
        end = _which_end(field_name, before)
        if end is None and less:
            raise UntranslatableError(
                "it is not clear which end of the window this time is; "
                "write LAST_SYNC_TIME for the start and CURRENT_TIME for the end"
            )
        self.rolls |= end == "start"
        self.has_unplaced_now |= end is None
        self.overlap = max(self.overlap, less)
        return "LAST_SYNC_TIME" if end == "start" else "CURRENT_TIME"


def _which_end(field_name: str, before: str) -> str | None:
    signs = ["", *re.findall(r"<>|[<>]=?|=|\b(?:between|and|or)\b", before.lower())]
    if signs[-1] in (">", ">=", "between"):
        return "start"
    if signs[-1] in ("<", "<=") or signs[-2:] == ["between", "and"]:
        return "end"
    words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", field_name).lower()))
    if words & {"from", "since"} or any(word.startswith(("start", "begin")) for word in words):
        return "start"
    if words & {"to", "until"} or any(word.startswith("end") for word in words):
        return "end"
    return None

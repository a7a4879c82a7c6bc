"""Resolves the field names and variables in a Qeasy value."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from syncline_tools.qeasy.expression import Expr, Kind, Precedence, constant, infix
from syncline_tools.qeasy.layout import Layout
from syncline_tools.qeasy.project import ProjectFiles
from syncline_tools.qeasy.report import ImportReport, MetadataPath, UntranslatableError
from syncline_tools.qeasy.window import Window

VARIABLE = re.compile(
    r"LAST_SYNC_TIME|CURRENT_TIME|LAST_WRITE_TIME|(?:DAYS|HOURE|MINUTE)_AGO_[a-z]*\d+"
    r"|PAGINATION_(?:START_PAGE|START_ROW|PAGE_SIZE)|MAX_DATA_ID|MAX_QUERY_RETRISE|MAIN_REQUEST"
)
_AGO = re.compile(r"(DAYS|HOURE|MINUTE)_AGO_(\d{1,6})")
_SECONDS = {"DAYS": 86400, "HOURE": 3600, "MINUTE": 60}


@dataclass(frozen=True)
class ArrayElement:
    """The current element of a source array."""

    array: str
    variable: str


@dataclass(frozen=True)
class Scope:
    """A source's request sees a `window`; conditions and targets see a record with a `layout`."""

    report: ImportReport
    project: ProjectFiles
    location: MetadataPath
    window: Window | None = None
    layout: Layout | None = None
    lines: tuple[ArrayElement, ...] = ()
    field_name: str = ""
    has_default: bool = False
    named_values: Mapping[str, Callable[[], Expr]] = field(default_factory=dict)
    has_only_named_values: bool = False
    looked_up: list[str] = field(default_factory=list)

    def inside(self, array: str) -> "Scope":
        variable = f"line{len(self.lines) + 1}" if self.lines else "line"
        return replace(self, lines=(*self.lines, ArrayElement(array, variable)))

    def differs(self, reason: str) -> None:
        self.report.differs(self.location, reason)

    def value(self, path: str) -> Expr:
        if path in self.named_values:
            return self.named_values[path]()
        if self.has_only_named_values or path.startswith("primaryWriteback."):
            raise UntranslatableError(f"`callBackStrategy` does not pass on a field {path}")
        if self.layout is None:
            raise UntranslatableError(
                "it names a field or an unknown variable where there is no record"
            )
        for line in reversed(self.lines):
            for prefix in (line.array, line.array.rpartition(".")[2]):
                if path == prefix:
                    return Expr(line.variable, nullable=True)
                if path.startswith(f"{prefix}."):
                    steps = self.layout.in_line(line.array, path[len(prefix) + 1 :])
                    return Expr(line.variable).at(steps)
        head, _, rest = path.partition(".")
        if head in self.layout.arrays and rest and not rest[0].isdecimal():
            raise UntranslatableError(
                f"it names a field of the lines in {head}, outside that array"
            )
        return self.layout.value(path)

    def variable(self, name: str, before: str, less: int = 0) -> Expr:
        """A time, `less` seconds earlier. `before` is the text that leads up to it."""
        ago = _AGO.fullmatch(name)
        if not ago and name not in ("LAST_SYNC_TIME", "CURRENT_TIME"):
            raise UntranslatableError(f"the variable {name} has no counterpart here")
        less += _SECONDS[ago[1]] * int(ago[2]) if ago else 0
        if self.window is None:
            return self._at_building(name, less)
        if name == "LAST_SYNC_TIME":
            code = self.window.start(less)
        else:
            code = self.window.before_now(less, self.field_name, before)
        return Expr(code, Kind.EXACT, filled=True)

    def _at_building(self, name: str, less: int) -> Expr:
        if name == "LAST_SYNC_TIME":
            raise UntranslatableError(
                "a document does not know the watermark; use a time of the record"
            )
        self.differs(
            "The clock is read whenever a document is built, so an edit gives it a new time. "
            "Prefer a time of the record. A day ago is 24 hours ago."
        )
        now = Expr("CURRENT_TIME", Kind.EXACT, filled=True)
        return infix(now, "-", constant(less), Precedence.SUM, Kind.EXACT) if less else now

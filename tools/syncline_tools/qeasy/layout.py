"""Maps Qeasy's name for a field to its path in a mirrored record."""

from dataclasses import dataclass, field

from syncline_tools.qeasy.report import UntranslatableError

_QIQIAO_OWN = frozenset({
    "id", "version", "createDate", "lastModifyDate", "applicationId", "formDefinitionId",
    "author", "authorName", "lastModifierName", "variables", "prettyValue", "realValue",
})  # fmt: skip


@dataclass
class Layout:
    """A record kept as it came, as Wangdiantong's and a REST API's are."""

    arrays: set[str] = field(default_factory=set)
    objects: set[str] = field(default_factory=set)
    gathered: str | None = None  # the array that holds whole rows, put together by `merge`

    def steps(self, path: str) -> list[str]:
        if path.partition(".")[0] == self.gathered:
            return path.split(".")
        return self._in_row(path)

    def in_line(self, array: str, path: str) -> list[str]:
        return self._in_row(path) if array == self.gathered else path.split(".")

    def _in_row(self, path: str) -> list[str]:
        return path.split(".")


@dataclass
class QiqiaoLayout(Layout):
    sub_forms: set[str] = field(default_factory=set)

    def in_line(self, array: str, path: str) -> list[str]:
        return self._in_row(path) if array in self.sub_forms else super().in_line(array, path)

    def _in_row(self, path: str) -> list[str]:
        steps = path.split(".")
        return steps if steps[0] in _QIQIAO_OWN else ["variables", *steps]


@dataclass
class KingdeeLayout(Layout):
    columns: dict[str, str] = field(default_factory=dict)  # Qeasy's name to Kingdee's key

    def _in_row(self, path: str) -> list[str]:
        if path not in self.columns:
            raise UntranslatableError(
                f"{path} is not among the source's columns; add it to `fields`"
            )
        return [self.columns[path]]

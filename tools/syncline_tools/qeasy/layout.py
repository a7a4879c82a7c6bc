"""Maps Qeasy's name for a field to its path in a mirrored record."""

from dataclasses import dataclass, field

from syncline.base.exactjson import JsonObject
from syncline_tools.qeasy.expression import Expr
from syncline_tools.qeasy.report import UntranslatableError

_QIQIAO_OWN = frozenset({
    "id", "version", "createDate", "lastModifyDate", "applicationId", "formDefinitionId",
    "author", "authorName", "lastModifierName", "variables", "prettyValue", "realValue",
})  # fmt: skip
_DINGTALK_OWN = {"processinstanceid": "id"} | {
    name.lower(): name
    for name in (
        "id", "businessId", "title", "status", "result", "createTime", "finishTime",
        "originatorUserId", "originatorDeptId", "originatorDeptName",
    )
}  # fmt: skip
_FEISHU_OWN = ("record_id", "fields", "created_time", "last_modified_time")


@dataclass(frozen=True)
class LineRecords:
    """The array of which Qeasy made one record for each line."""

    array: str
    is_prefixed: bool  # a line's `sku` is called `array_sku`
    numbered: str | None  # the field that Qeasy added the line's position to


@dataclass
class Layout:
    """A record kept as it came, as Wangdiantong's and a REST API's are."""

    arrays: set[str] = field(default_factory=set)
    objects: set[str] = field(default_factory=set)
    gathered: str | None = None  # the array that holds whole rows, put together by `gather`
    line_records: LineRecords | None = None
    line_filters: list[str] = field(default_factory=list)  # make Qeasy's lines of `gathered`
    line_names: dict[str, str] | None = None  # the only fields that summed lines have

    def value(self, path: str) -> Expr:
        record, lines = Expr("record"), self.line_records
        if path == self.gathered:
            return self.filtered(record.at([path]))
        if lines is None:
            return record.at(self.steps(path))
        if path == lines.numbered:
            raise UntranslatableError(
                "Qeasy adds the line's position to this field, and whether it counts from 0 or 1 "
                "is not published; use part.index"
            )
        line = record.at([self.gathered, "0"] if self.gathered else []).at([lines.array, "0"])
        own = line.at(path.removeprefix(f"{lines.array}_").split("."))
        if not lines.is_prefixed:
            return own.pipe("default", record.at(self.steps(path)), nullable=True)
        return own if path.startswith(f"{lines.array}_") else record.at(self.steps(path))

    def filtered(self, rows: Expr) -> Expr:
        for name in self.line_filters:
            rows = rows.pipe(name)
        return rows

    def steps(self, path: str) -> list[str]:
        if path.partition(".")[0] == self.gathered:
            return path.split(".")
        return self._in_row(path)

    def in_line(self, array: str, path: str) -> list[str]:
        if array != self.gathered:
            return path.split(".")
        if self.line_names is None:
            return self._in_row(path)
        if path not in self.line_names:
            raise UntranslatableError(f"{path} is in neither `bodyGroup` nor `calculate`")
        return [self.line_names[path]]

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


@dataclass
class DingtalkLayout(Layout):
    def _in_row(self, path: str) -> list[str]:
        if own := _DINGTALK_OWN.get(path.replace("_", "").lower()):
            return [own]
        if path.isascii():
            raise UntranslatableError(f"say where {path} is; a form's value is record.form.NAME")
        return ["form", *path.split(".")]


@dataclass
class FeishuLayout(Layout):
    def _in_row(self, path: str) -> list[str]:
        steps = path.split(".")
        return steps if steps[0] in _FEISHU_OWN else ["fields", *steps]


@dataclass(frozen=True)
class SourceTranslation:
    spec: JsonObject
    layout: Layout

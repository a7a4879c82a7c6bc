"""Translates the settings that give a document its shape.

`beatFlat` and `splitArray` make one record of each line. `merge` and `groupCalculate` put records
together. `batchArraySave` sends several documents in one call.
"""

import re
from dataclasses import dataclass, field

from syncline.base.exactjson import Json, JsonObject
from syncline.templating.filters import totals_names
from syncline_tools.qeasy.expression import Expr, constant, template
from syncline_tools.qeasy.layout import Layout, LineRecords
from syncline_tools.qeasy.metadata import Metadata, is_blank
from syncline_tools.qeasy.report import ImportReport, MetadataPath, UntranslatableError
from syncline_tools.qeasy.systems import operation_of

_GROUP_KEYS = {"headerGroup", "bodyGroup", "bodyName", "targetBodyName", "bodyMaxLine", "calculate"}
_LARGEST_BATCH = {"kingdee": 1000, "jushuitan": 50, "feishu": 1000}


@dataclass
class Shape:
    """The keys that a shape adds to each side, markers included."""

    source: JsonObject = field(default_factory=dict)
    target: JsonObject = field(default_factory=dict)


def translate_shape(
    source: Metadata, target: Metadata | None, layout: Layout, report: ImportReport
) -> Shape:
    """Translates both sides' settings, and tells `layout` where the target's fields now are."""
    shape = Shape()
    location = source.location / ("beatFlat" if _has(source, "beatFlat") else "operation")
    try:
        layout.line_records = _line_records(source, target, layout)
    except UntranslatableError as reason:
        shape.source |= report.marker_key(location, reason)
    if target is None:
        return shape
    key = "groupCalculate" if _has(target, "groupCalculate") else "operation"
    try:
        if key == "groupCalculate":
            _group(target, layout, shape, report)
        elif operation_of(target)["method"] == "merge":
            _merge(target, layout, shape, report)
        elif layout.line_records:
            shape.target["split"] = {"list": layout.line_records.array, "max": 1}
            report.differs(
                location, "The mirror keeps whole rows, and each line makes a document of its own."
            )
    except UntranslatableError as reason:
        shape.target |= report.marker_key(target.location / key, reason)
    return shape


def translate_batch(target: Metadata, system: str, report: ImportReport) -> JsonObject:
    operation, location = operation_of(target), target.location / "operation"
    if operation["method"] in ("none", "merge"):
        return {}
    if operation["method"] != "batchArraySave":
        return report.marker_key(location, "the method is not in Qeasy's published format")
    if system not in _LARGEST_BATCH:
        reason = "the metadata does not say where the items and their results are; write `batch`"
        return report.marker_key(location, reason)
    size = _count(operation.get("rows"))
    if size is None:
        return report.marker_key(location / "rows", "it is not a number of documents")
    return {"batch": {"size": min(size, _LARGEST_BATCH[system])}} if size > 1 else {}


def _line_records(source: Metadata, target: Metadata | None, layout: Layout) -> LineRecords | None:
    operation = operation_of(source)
    is_flat, is_split = _has(source, "beatFlat"), operation["method"] != "none"
    if not (is_flat or is_split):
        return None
    if is_split and (is_flat or operation["method"] != "splitArray"):
        raise UntranslatableError("what this `operation` does to the rows is not published")
    names = _names(source.raw["beatFlat"] if is_flat else operation.get("arrayKey"))
    if len(names) != 1 or not re.fullmatch(r"\w+", names[0]):
        raise UntranslatableError("it must name one array; how several combine is not published")
    if target is None or type(layout) is not Layout:
        raise UntranslatableError("the mirror keeps whole rows; make one of each line in a hook")
    if not is_blank(source.raw.get("condition")):
        raise UntranslatableError("whether `condition` tests rows or lines is not published")
    if is_split and (_has(target, "groupCalculate") or operation_of(target)["method"] == "merge"):
        raise UntranslatableError("it is not published whether a line keeps its header's fields")
    row_id = str(source.raw.get("id") or "").strip("{} ")
    return LineRecords(names[0], is_prefixed=is_flat, numbered=row_id if is_flat else None)


def _merge(target: Metadata, layout: Layout, shape: Shape, report: ImportReport) -> None:
    operation = operation_of(target)
    _gather(operation.get("field"), operation.get("bodyName"), layout, shape)
    report.differs(
        target.location / "operation",
        "A row that comes late, changes or goes updates its one document. Every field of a "
        "row can be used, whether or not `header` or `body` lists it.",
    )


def _group(target: Metadata, layout: Layout, shape: Shape, report: ImportReport) -> None:
    group, location = target.raw["groupCalculate"], target.location / "groupCalculate"
    calculate = group.get("calculate") if isinstance(group, dict) else None
    if not isinstance(calculate, dict) or group.keys() - _GROUP_KEYS:
        raise UntranslatableError("it needs `calculate`, and may have only the published keys")
    if operation_of(target)["method"] == "merge":
        raise UntranslatableError("how it combines with `merge` is not published")
    if any(function != "$sum" for function in calculate.values()):
        raise UntranslatableError("only $sum has a counterpart; work the others out in a hook")
    into = _gather(group.get("headerGroup"), group.get("bodyName"), layout, shape)
    by, sums = (
        {name: ".".join(layout.in_line(into, name)) for name in names}
        for names in (_names(group.get("bodyGroup")), calculate)
    )
    if by.keys() & sums.keys():
        raise UntranslatableError("a field is both in `bodyGroup` and in `calculate`")
    arguments = {"by": list(by.values()), "sum": list(sums.values())}
    totals = f"totals({', '.join(f'{key}={constant(v).code}' for key, v in arguments.items())})"
    names = totals_names([*by.values(), *sums.values()])
    layout.line_names = {name: names[path] for name, path in (by | sums).items()}
    layout.line_filters.append(totals)
    report.differs(
        location,
        "A group has one document for good, and a later row updates it; Qeasy grouped only the "
        "rows that were waiting. For one document a day, add the day to `gather.by`.",
    )
    if not is_blank(group.get("bodyMaxLine")):
        shape.target |= _split(group["bodyMaxLine"], layout, location / "bodyMaxLine", report)


def _split(most: Json, layout: Layout, location: MetadataPath, report: ImportReport) -> JsonObject:
    if (count := _count(most)) is None:
        return report.marker_key(location, "it is not a number of lines")
    assert layout.gathered
    rows = template(layout.filtered(Expr("record").at([layout.gathered])))
    layout.line_filters = []
    report.differs(
        location, "A group's second document gets -2 after its number, the third -3, and so on."
    )
    return {"split": {"list": layout.gathered, "rows": rows, "max": count}}


def _gather(by: Json, into: Json, layout: Layout, shape: Shape) -> str:
    names, lines = _names(by), layout.line_records
    if not (names and isinstance(into, str) and re.fullmatch(r"\w+", into)):
        raise UntranslatableError("it needs the fields to group by, and a `bodyName`")
    if lines and any(name.startswith(f"{lines.array}_") for name in names):
        raise UntranslatableError("it groups by a field of the lines; use `split.by` for that")
    paths = [".".join(layout.steps(name)) for name in names]
    shape.source["gather"] = {"by": paths, "into": into}
    layout.gathered = into
    if lines:
        layout.line_filters.append(f"flat_rows({lines.array!r})")
    return into


def _has(side: Metadata, key: str) -> bool:
    return not is_blank(side.raw.get(key)) and side.raw[key] not in (0, "0", "false")


def _names(written: Json) -> list[str]:
    names = written.split(",") if isinstance(written, str) else written
    return [str(name).strip() for name in names if name] if isinstance(names, list) else []


def _count(written: Json) -> int | None:
    return int(written) if re.fullmatch(r"[1-9][0-9]{0,8}", str(written).strip()) else None

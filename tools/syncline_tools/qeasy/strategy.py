"""Joins the source and target metadata of a Qeasy strategy into one strategy."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from syncline.base import exactjson
from syncline.base.errors import UsageError
from syncline.base.exactjson import Json, JsonObject
from syncline.config.strategies import SourceSpec
from syncline_tools.qeasy.call_back import CallBack, receipt_of
from syncline_tools.qeasy.conditions import Condition
from syncline_tools.qeasy.expression import template
from syncline_tools.qeasy.fields import Fields, arrays_in
from syncline_tools.qeasy.layout import Layout
from syncline_tools.qeasy.metadata import Metadata, is_blank
from syncline_tools.qeasy.omission_remedy import duration, translate_remedy
from syncline_tools.qeasy.project import ProjectFiles
from syncline_tools.qeasy.report import ImportReport, MetadataPath, UntranslatableError
from syncline_tools.qeasy.scope import Scope
from syncline_tools.qeasy.shapes import translate_batch, translate_shape
from syncline_tools.qeasy.sources import READERS
from syncline_tools.qeasy.systems import NO_OP, WRITE_BACK, operation_of, other_keys, system_of
from syncline_tools.qeasy.targets import WRITERS
from syncline_tools.qeasy.window import Window
from syncline_tools.qeasy.yamltext import ToFill, uncommented

_LARGEST_PAGE = {"wangdiantong": 100, "kingdee": 2000, "qiqiao": 1000, "http": 10_000}


@dataclass(frozen=True)
class Side:
    metadata: Metadata
    system: str
    connection: str


@dataclass(frozen=True)
class Translation:
    project: ProjectFiles
    report: ImportReport
    call_back_target: Metadata | None = None

    def strategies(
        self,
        source: Metadata,
        target: Metadata | None,
        schedule: str,
        connections: tuple[str | None, str | None],
    ) -> list[JsonObject]:
        """Gives the strategy and, with `call_back_target`, the second one that it feeds."""
        scope = Scope(self.report, self.project, source.location)
        reading, layout = self._source(self._side(source, connections[0]), scope)
        if target and target.api == NO_OP:
            reading |= other_keys(target, (), self.report)
            target = None
        if target:
            layout.arrays.update(arrays_in(target.nodes("request")))
        scope = replace(scope, layout=layout)
        condition = Condition(
            source.raw.get("condition"), replace(scope, location=source.location / "condition")
        )
        reading |= {"where": condition.where()} | condition.markers
        tree: JsonObject = {"type": "QUERY_ONLY", "sequence": "A", "depends_on": None}
        tree["schedule"] = schedule
        writing = None
        shape = translate_shape(source, target, layout, self.report)
        reading |= shape.source
        if target:
            side, fields = self._side(target, connections[1]), Fields(scope, condition.line_test)
            writing = self._target(side, fields, WRITE_BACK if self.call_back_target else ())
            writing |= shape.target
            _number_each_part(writing, self.report, target.location / "groupCalculate")
            tree |= {"type": "SYNC", "sequence": "B", "depends_on": [*scope.looked_up] or None}
        if target or isinstance(reading.get("start"), ToFill):
            reading["start"] = ToFill("the time of the cut-over, such as 2026-01-31 00:00:00")
            self.report.supply(
                source.location, "source.start: the time to read from. Nothing earlier is read."
            )
        reconcile = translate_remedy(source, replace(scope, layout=None))
        tree = _given(tree | {"source": _given(reading), "target": writing, "reconcile": reconcile})
        if target and self.call_back_target:
            return [tree, self._second_strategy(tree, target, scope)]
        return [tree]

    def _side(self, metadata: Metadata, named: str | None) -> Side:
        system = system_of(metadata, self.project.connections.get(named or ""))
        return Side(
            metadata, system, self.project.connection(system, named, metadata.location, self.report)
        )

    def _source(self, side: Side, scope: Scope) -> tuple[JsonObject, Layout]:
        metadata, report, window = side.metadata, self.report, Window()
        reading = READERS[side.system](metadata, Fields(replace(scope, window=window)))
        layout = reading.layout
        for node in metadata.nodes("response"):
            if node.type in ("array", "object"):
                (layout.arrays if node.type == "array" else layout.objects).add(node.name)
        spec = {"connection": side.connection, **reading.spec}
        spec["request"] = spec["request"] or None
        keys = [key for key in ("id", "number") if key not in spec]
        spec |= {key: self._key_path(side, key, layout) for key in keys}
        spec["start"] = ToFill("") if side.system in ("wangdiantong", "dingtalk") else None
        if metadata.api.startswith("wdt.") and not self.project.uses_qimen(side.connection):
            reason = (
                "it goes through Qimen, and the direct route leaves out Taobao and Tmall; add "
                f"`qimen` to the connection {side.connection}, then remove this line"
            )
            if not spec["api"].startswith("UNTRANSLATED"):
                spec |= report.marker_key(metadata.location / "api", reason)
        spec |= self._lookback(window, metadata.location / "request")
        size = str(exactjson.get_path(metadata.raw, "pagination.pageSize"))
        if re.fullmatch(r"[1-9][0-9]{0,8}", size) and side.system in _LARGEST_PAGE:
            spec["page_size"] = min(int(size), _LARGEST_PAGE[side.system])
        if metadata.raw.get("buildModel"):
            report.differs(
                metadata.location / "buildModel", "Every field is kept as it came, uncast."
            )
        return spec | other_keys(metadata, ("condition", "omissionRemedy"), report), layout

    def _key_path(self, side: Side, key: str, layout: Layout) -> Json:
        written, location = side.metadata.raw.get(key), side.metadata.location / key
        if is_blank(written):
            needed = key == "id" and side.system in ("http", "kingdee")
            return (
                self.report.marker(location, "name the field that tells rows apart")
                if needed
                else None
            )
        parts = re.findall(r"\{\{([^{}|]+)\}\}", str(written))
        if key == "id" and side.system == "http" and len(parts) == str(written).count("{{") > 1:
            return [part.strip() for part in parts]
        if key == "id" and side.system == "http" and operation_of(side.metadata).get("arrayKey"):
            return self.report.marker(location, "it is a line's id; name the id of the whole row")
        path = re.fullmatch(r"\{\{([^{}|]+)\}\}|([^{}]+)", str(written).strip())
        try:
            if not path:
                raise UntranslatableError(
                    "it must be one field; put parts together in a source hook"
                )
            steps = layout.steps((path[1] or path[2]).strip())
            if steps[0] in layout.arrays:
                raise UntranslatableError(
                    "it names a field of the lines, and a record is a whole row"
                )
        except UntranslatableError as reason:
            return self.report.marker(location, reason)
        return ".".join(steps)

    def _lookback(self, window: Window, location: MetadataPath) -> JsonObject:
        if window.rolls and window.has_watermark:
            reason = "beside LAST_SYNC_TIME it has a lower bound that rolls with the clock"
            return self.report.marker_key(
                location, f"{reason}; remove that, or make it a fixed date"
            )
        if window.has_unplaced_now and not (window.rolls or window.has_watermark):
            reason = "its range may roll with the clock; make it start at LAST_SYNC_TIME"
            return self.report.marker_key(location, reason)
        if window.rolls or window.overlap:
            self.report.differs(
                location,
                "The window runs from the watermark up to now. What Qeasy took off a time is "
                "added to `lookback`, so that each pull reads at least as far back.",
            )
        usual = SourceSpec.model_fields["lookback"].default
        return {"lookback": duration(usual + window.overlap)} if window.overlap else {}

    def _target(self, side: Side, fields: Fields, translated: Collection[str] = ()) -> JsonObject:
        metadata = side.metadata
        spec = {"connection": side.connection, **WRITERS[side.system](metadata, fields)}
        spec |= translate_batch(metadata, side.system, self.report)
        return spec | other_keys(metadata, translated, self.report)

    def _second_strategy(self, first: JsonObject, target: Metadata, scope: Scope) -> JsonObject:
        """Translates the strategy that `callBackStrategy` feeds."""
        assert self.call_back_target and scope.layout
        call_back, source, name = CallBack.of(target), first["source"], self.report.path.stem
        if call_back is None:
            raise UsageError(f"{target.location.file} has no callBackStrategy to translate.")
        tree: JsonObject = {"type": "SYNC", "sequence": "C", "source": {"mirror": name}}
        by = "number" if source.get("number") else "id"
        receipt = receipt_of(name, by, source.get(by) or "id")
        number = first["target"].get("number")
        numbers = (node for node in target.nodes("request") if node.name == number)
        try:
            if scope.layout.gathered or scope.layout.line_records:
                raise UntranslatableError(
                    "what it is given for a regrouped record is not published"
                )
            fields = Fields(call_back.scope(scope, receipt, next(numbers, None)))
        except UntranslatableError as reason:
            return tree | self.report.marker_key(target.location / "callBackStrategy", reason)
        second = self.call_back_target
        spec = self._target(self._side(second, None), fields)
        if operation_of(second)["method"] == "merge" or second.raw.get("groupCalculate"):
            spec |= self.report.marker_key(second.location, "add `source.gather` by hand")
        return tree | {"target": spec | {"requires": [template(receipt)]}}


def _number_each_part(target: JsonObject, report: ImportReport, location: MetadataPath) -> None:
    """Gives the second and later documents of a group numbers of their own."""
    if "rows" not in target.get("split", {}):
        return
    number = target["request"].get(target.get("number"))
    if number is None:
        report.supply(location, "A number for each document of a group: add {{ part.index }}.")
        return
    text = str(uncommented(number)).replace("|or_else(omit) }}", " }}")
    target["request"][target["number"]] = text + "{{ '-' ~ part.index if part.index > 1 else '' }}"


def _given(tree: JsonObject) -> JsonObject:
    return {key: value for key, value in tree.items() if value is not None}

"""Translates `omissionRemedy`, a second schedule with a wider window, into `reconcile`."""

from dataclasses import replace

from syncline.base.exactjson import Json, JsonObject
from syncline.config.timing import valid_cron
from syncline_tools.qeasy.fields import Fields
from syncline_tools.qeasy.metadata import Metadata, Node, is_blank, nodes
from syncline_tools.qeasy.report import ImportReport
from syncline_tools.qeasy.scope import Scope
from syncline_tools.qeasy.window import Window


def translate_remedy(side: Metadata, scope: Scope) -> Json:
    remedy, location, report = (
        side.raw.get("omissionRemedy"),
        side.location / "omissionRemedy",
        scope.report,
    )
    if is_blank(remedy):
        return None
    if not isinstance(remedy, dict):
        return report.marker(location, "it is not a `crontab` with a `takeOverRequest`")
    spec: JsonObject = {}
    try:
        spec["schedule"] = valid_cron(str(remedy.get("crontab")))
    except ValueError:
        spec |= report.marker_key(location / "crontab", "it is not a five-field cron expression")
    for key, value in remedy.items():
        if key not in ("crontab", "takeOverRequest") and not is_blank(value):
            spec |= report.marker_key(location / key, "a reconcile reads the source as a pull does")
    usual = {node.name: node for node in side.nodes("request", "otherRequest")}
    wider = Window()
    for node in nodes(remedy.get("takeOverRequest"), location / "takeOverRequest"):
        if _shape(node, scope, wider) != _shape(usual.get(node.name), scope, Window()):
            reason = "a reconcile repeats the pull's request, and may only widen its window"
            spec |= report.marker_key(node.location / "value", reason)
    if wider.rolls:
        spec["since"] = duration(wider.overlap)
    report.differs(location, "The reconcile also marks records that are gone as deleted.")
    return spec


def _shape(node: Node | None, scope: Scope, window: Window) -> str:
    """A field with its times brought to the window's ends, to compare with another."""
    aside = replace(scope, window=window, report=ImportReport(scope.report.path))
    return "".join(str(node and Fields(aside).value(node)).split())


def duration(seconds: int) -> str:
    units = {"d": 86400, "h": 3600, "m": 60, "s": 1}
    return next(f"{seconds // size}{unit}" for unit, size in units.items() if seconds % size == 0)

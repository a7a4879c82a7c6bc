"""Keeps a write-back from overwriting an edit that was made after its record was mirrored."""

from collections.abc import Collection

from syncline.base.exactjson import Json, JsonObject, get_path
from syncline.config.strategies import SOURCE_HOOKS, Strategy
from syncline.connectors.qiqiao.config import QiqiaoSourceSpec
from syncline.connectors.qiqiao.form import Form, id_of
from syncline.connectors.qiqiao.writes import OwnIds, is_same_value
from syncline.templating.inspection import paths_read

_FIELD_HOLDERS = ("variables", "prettyValue", "realValue")
_NEVER_CHANGE = ("id", "createDate", "author", "authorName")
_REVISION = ("version", "lastModifyDate")


class EditCheck:
    """Compares a record in Qiqiao with the mirrored copy that a request was built from.

    `form` and `source` are what the mirror reads, and `upstream` is the strategy that reads it.
    """

    def __init__(
        self, form: Form, source: QiqiaoSourceSpec, strategy: Strategy, upstream: Strategy
    ) -> None:
        self._form, self._children = form, source.children
        self._own_ids = OwnIds(strategy.name)
        self._gather = strategy.source.gather
        self._is_reshaped = any(upstream.hooks.get(point) for point in SOURCE_HOOKS)
        self._fields_read = _fields_read(strategy, source)
        if self._is_reshaped or self._gather:
            self._fields_read = None

    def edited(
        self, target: Form, live: JsonObject, mirrored: Json, written: Collection[str]
    ) -> list[str]:
        """Return the fields that were edited since `mirrored`, of those written or read."""
        rows = (get_path(mirrored, self._gather.into) or []) if self._gather else [mirrored]
        if target == self._form:
            parent = next((row for row in rows if id_of(row) == id_of(live)), None)
            if parent is None:
                return []
            fields = [n for n in _edited_fields(parent, live) if n not in self._children]
            fields = [name for name in fields if name in written or self._is_read(name)]
            return fields + self._edited_sub_forms(parent)
        # The write-back may go to a row of one of the record's sub-forms.
        for name, child in self._children.items():
            if target == self._form.sub_form(child):
                for row in (row for parent in rows for row in _sub_form_rows(parent, name)):
                    if id_of(row) == id_of(live):
                        return _edited_fields(row, live)
        return []

    def _is_read(self, field: str) -> bool:
        return self._fields_read is None or field in self._fields_read

    def _edited_sub_forms(self, parent: Json) -> list[str]:
        """An edit of a sub-form row may leave its parent's version alone, so the rows are read."""
        edited = []
        for name, child in self._children.items():
            if self._is_read(name):
                live = self._form.sub_form(child).children(id_of(parent) or "", child.key)
                before, now = self._revisions(_sub_form_rows(parent, name)), self._revisions(live)
                # A source hook may have dropped rows, which then only look new.
                if not (before.items() <= now.items() if self._is_reshaped else before == now):
                    edited.append(name)
        return edited

    def _revisions(self, rows: list[Json]) -> dict[str | None, str]:
        others = (row for row in rows if id_of(row) not in self._own_ids and "version" in row)
        return {id_of(row): str(row["version"]) for row in others}


def _sub_form_rows(parent: Json, name: str) -> list[Json]:
    rows = (get_path(parent, "variables") or {}).get(name)
    return [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []


def _edited_fields(mirrored: JsonObject, live: JsonObject) -> list[str]:
    # A list writes some values differently from a read by id, so equal revisions decide first.
    if all(str(mirrored[key]) == str(live.get(key)) for key in _REVISION if key in mirrored):
        return []
    before, now = mirrored.get("variables") or {}, live.get("variables") or {}
    names = (name for name in before | now if not name.endswith("_pretty_value"))
    return [name for name in names if not is_same_value(before.get(name), now.get(name))]


def _fields_read(strategy: Strategy, source: QiqiaoSourceSpec) -> set[str] | None:
    """Return the fields that decide what is written, and whether. None if any field may."""
    assert strategy.target
    if strategy.hooks.get("AfterTargetGenerate") or strategy.hooks.get("BeforeTargetInvoke"):
        return None
    templates = [strategy.target.model_dump(), strategy.source.where, source.where]
    filters = source.request_template.get("filters") or []
    fields = {str(get_path(condition, "fieldName")) for condition in filters}
    for path in paths_read(templates, "record"):
        if len(path) > 1 and path[0] in _FIELD_HOLDERS:
            fields.add(path[1].removesuffix("_pretty_value"))
        elif not path or path[0] not in _NEVER_CHANGE:
            return None
    return fields

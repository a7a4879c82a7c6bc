"""The approvals of one form as a source, with their form values as named fields."""

from collections.abc import Iterator
from contextlib import suppress

from syncline.base import exactjson
from syncline.base.exactjson import Json, JsonObject, get_path
from syncline.connectors.dingtalk.config import UNDECIDED
from syncline.connectors.http.client import Client
from syncline.connectors.http.source import HttpSource
from syncline.connectors.http.source_config import HttpSourceSpec
from syncline.connectors.values import whole_number
from syncline.domain.reading import PageRef
from syncline.templating import Renderer

_DAY = 86400
# The values of these components are lists, written as JSON text.
_LISTS = ("TableField", "DDMultiSelectField", "DDPhotoField", "DDAttachment", "DDDateRangeField")


class ApprovalSource(HttpSource):
    is_known_api = True
    has_coarse_times = True
    reconcile_span = 31 * _DAY

    def __init__(self, client: Client, spec: HttpSourceSpec, renderer: Renderer) -> None:
        super().__init__(client, spec, renderer)
        self.identity["form"] = spec.request["processCode"]

    def request(self, params: JsonObject, page: PageRef) -> JsonObject:
        request = super().request(params, page)
        token = request["nextToken"]  # It comes as text, and must go back as a number.
        return request | {"nextToken": whole_number(token) or token}

    def reshape(self, row: Json) -> Json:
        approved = (row.get("status"), row.get("result")) == ("COMPLETED", "agree")
        return row | {"approved": approved, "form": _by_name(row.get("formComponentValues"))}

    def list_open(self, references: list[JsonObject], now: int) -> Iterator[list[str]]:
        if self.refresh_while != UNDECIDED:
            return
        # A day early, since the zone of `createTime` is not certain.
        oldest = min(self.metadata(one).created or 0 for one in references) - _DAY
        longest = self.longest_window or now
        for start in range(max(oldest, self.earliest_start(now)), now, longest):
            window = {"LAST_SYNC_TIME": start, "CURRENT_TIME": min(start + longest, now)}
            params = self.renderer.render(self.spec.request, **window) | {"statuses": ["RUNNING"]}
            page = PageRef(self.page_size)
            while page.index == 0 or page.cursor is not None:
                rows, info = self.read_page(self.request(params, page), page)
                yield [str(row["id"]) for row in rows]
                page = PageRef(page.size, page.index + 1, info.next_cursor)


def _by_name(components: Json) -> JsonObject:
    """A name that occurs again gets _2, _3 and so on."""
    fields: JsonObject = {}
    for component in components if isinstance(components, list) else ():
        for name, value in _fields(component):
            names = (f"{name}_{n}" if n > 1 else name for n in range(1, len(fields) + 2))
            fields[next(one for one in names if one not in fields)] = value
    return fields


def _fields(component: Json) -> list[tuple[str, Json]]:
    names = (get_path(component, key) for key in ("name", "label", "id", "key"))
    if not (name := next(filter(None, names), None)):
        return []
    value = component.get("value")
    kind = component.get("componentType") or str(component.get("key")).partition("_")[0]
    items = _as_list(value or "[]") if kind in _LISTS else None
    if items is None:
        return [(str(name), value)]
    if kind == "TableField":
        items = [_by_name(get_path(row, "rowValue") or row) for row in items]
    elif kind == "DDDateRangeField" and (ends := _as_list(name)):
        return [(str(end), get_path(items, str(at))) for at, end in enumerate(ends)]
    return [(str(name), items)]


def _as_list(value: Json) -> list[Json] | None:
    with suppress(ValueError):
        value = exactjson.loads(value) if isinstance(value, str) else value
    return value if isinstance(value, list) else None

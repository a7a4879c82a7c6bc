"""Reads a Qiqiao form as a source."""

from syncline.base import exactjson
from syncline.base.errors import ConfigError, RejectedError, TransientError
from syncline.base.exactjson import Json, JsonObject
from syncline.connectors.base import Reply, Source
from syncline.connectors.qiqiao.children import SubForm
from syncline.connectors.qiqiao.client import Client, only_reads, parse_api, read_call
from syncline.connectors.qiqiao.config import QiqiaoSourceSpec
from syncline.connectors.qiqiao.form import Form, facts_of, id_of, total_in
from syncline.connectors.values import whole_number
from syncline.domain.reading import PageInfo, PageRef, RowMetadata
from syncline.templating import Renderer

_BOUNDS = ("startTime", "endTime")
_TIMES = ("LAST_SYNC_TIME", "CURRENT_TIME")
_SAMPLE_TIME = 1_767_225_601
_SECONDS = range(10**9, 10**10)  # 2001 to 2286 in seconds, and early 1970 in milliseconds


class QiqiaoSource(Source):
    system_id = "id"

    def __init__(self, client: Client, spec: QiqiaoSourceSpec, renderer: Renderer) -> None:
        self._client = client
        self._route = parse_api(spec.api).rendered(renderer.render)
        self._form = Form.named_by(client, self._route, spec.request, renderer)
        self.identity = self._form.identity
        if not only_reads(spec.api) or self._route.path.endswith("/query") != self._queries:
            raise ConfigError(
                f"{spec.api} is not a list. Use GET on a form, or POST on its /query."
            )

        filters = spec.filters or spec.request.get("filters") or []
        if filters and not self._queries:
            raise ConfigError(f"{spec.api} takes no filters. Use POST on that path with /query.")
        # A first pull starts at 0 in any unit, so the unit is tried with a later time.
        at_sample = renderer.bind(**dict.fromkeys(_TIMES, _SAMPLE_TIME))
        sample = at_sample.render(spec.request)
        _check_bounds(sample)
        self._fixed_filters = _fixed_filters(filters, at_sample)
        if self._fixed_filters:  # Only then is the check before each send worth its call.
            self.is_cancelled = self._has_left_filters

        self.page_size = spec.page_size or whole_number(sample.get("pageSize")) or self.page_size
        self._sub_forms = {
            field: SubForm(self._form.sub_form(child), child.key, self.page_size)
            for field, child in spec.children.items()
        }
        if spec.children:
            self.pages_at_once = 1

    def request(self, params: JsonObject, page: PageRef) -> JsonObject:
        _check_bounds(params)
        request = params | {"page": page.index + 1, "pageSize": page.size}
        if page.reverse:
            request["isAsc"] = str(params.get("isAsc")).lower() != "true"
        return request

    def call(self, request: JsonObject, page: PageRef) -> Reply:
        _check_bounds(request)
        path = self._route.fill(request)
        response = self._client.read(read_call(self._route.method, path, self._route.rest(request)))
        body = response.body
        if error := self._form.error_in(response):
            return Reply(body, error)
        total = total_in(body)
        try:
            self._add_children(self.rows(body), (total or 0) - page.index * page.size)
        except (RejectedError, TransientError) as failure:
            return Reply(body, failure)
        return Reply(body, info=PageInfo(total=total))

    def rows(self, body: Json) -> list[Json]:
        rows = exactjson.get_path(body, "data.list")
        if not isinstance(rows, list):
            raise RejectedError(
                f"The reply from {self._client.name} has no list at data.list, so it says "
                f"nothing about the form's records. {self._form.advice}"
            )
        return rows

    def metadata(self, row: Json) -> RowMetadata:
        return facts_of(row)

    def exists(self, record_id: str, data: Json, params: JsonObject) -> bool:
        if self._form.record(record_id) is None:
            return False
        # No pull sees a record again once it fails the filters, so keeping it would leave it stale.
        return not self._fixed_filters or self._form.lists(record_id, self._fixed_filters)

    def invoke(self, api: str, params: Json) -> Json:
        return self._client.invoke(api, params, self._form.placeholders)

    @property
    def _queries(self) -> bool:
        return self._route.method == "POST"

    def _has_left_filters(self, record_id: str, data: Json) -> bool:
        return not self._form.lists(record_id, self._fixed_filters)

    def _add_children(self, rows: list[Json], rows_left: int) -> None:
        parents = {name: row for row in rows if (name := id_of(row)) is not None}
        for field, sub_form in self._sub_forms.items():
            children = sub_form.rows_of(parents, max(rows_left, len(rows)))
            for row in rows:
                if (name := id_of(row)) is not None:
                    row["variables"] = (row.get("variables") or {}) | {field: children[name]}


def _fixed_filters(filters: Json, at_sample: Renderer) -> list[JsonObject]:
    """Render the filters that do not move with the window."""
    now = at_sample.render(filters)
    later = at_sample.bind(**dict.fromkeys(_TIMES, _SAMPLE_TIME * 2)).render(filters)
    for condition in now:
        if str(condition.get("value")) == str(_SAMPLE_TIME):
            raise _wrong_unit(f"The filter on {condition.get('fieldName')}", "in seconds")
    return [condition for condition in now if condition in later]


def _check_bounds(params: JsonObject) -> None:
    for name in _BOUNDS:
        if (value := params.get(name)) in (None, ""):
            continue
        time = whole_number(str(value).removeprefix("-"))
        if time is None or time in _SECONDS or time >= 10**14:
            raise _wrong_unit(name, f"a time like {value}")


def _wrong_unit(what: str, given: str) -> ConfigError:
    return ConfigError(
        f"{what} is {given}, but Qiqiao counts in epoch milliseconds. "
        'Write "{{LAST_SYNC_TIME}}000" and "{{CURRENT_TIME}}000".'
    )

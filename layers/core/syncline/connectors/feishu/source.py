"""A Bitable table as a source."""

from dataclasses import replace

from syncline.base.errors import RejectedError
from syncline.base.exactjson import Json, JsonObject, get_path
from syncline.connectors.base import Reply
from syncline.connectors.feishu.cells import plain_value
from syncline.connectors.feishu.config import SINCE, FeishuSourceSpec
from syncline.connectors.http.source import HttpSource
from syncline.domain.reading import PageRef

# The filter compares whole days, and has no "or equal". The longest day has 25 hours.
_DAY_BEFORE = 25 * 3600


class TableSource(HttpSource):
    spec: FeishuSourceSpec
    is_known_api = True
    has_coarse_times = True
    lists_before_start = True

    def request(self, params: JsonObject, page: PageRef) -> JsonObject:
        request = {name: value for name, value in params.items() if name != SINCE}
        if (after := params.get(SINCE, 0) - _DAY_BEFORE) > 0:
            value = ["ExactDate", str(after * 1000)]
            window = {"field_name": self.spec.modified_column, "operator": "isGreater"}
            conditions = [*(get_path(params, "filter.conditions") or []), window | {"value": value}]
            own = params.get("filter", {})
            request["filter"] = own | {"conjunction": "and", "conditions": conditions}
        return super().request(request, page)

    def call(self, request: JsonObject, page: PageRef) -> Reply:
        reply = super().call(request, page)
        if page.cursor is not None and not (reply.error or reply.info.total):
            what = "stopped listing the table in mid-read. Check the app's permission on it."
            return replace(reply, error=RejectedError(f"{self.client.name} {what}"))
        return reply

    def reshape(self, row: Json) -> Json:
        if not isinstance(cells := get_path(row, "fields"), dict):
            return row
        return row | {"fields": {name: plain_value(cell) for name, cell in cells.items()}}

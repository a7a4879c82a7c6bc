"""The settings of a Feishu connection, source and target."""

from collections.abc import Iterator
from typing import ClassVar

from pydantic import Field

from syncline.base.exactjson import JsonObject, get_path
from syncline.config.connections import Rate
from syncline.config.problems import Problem, suggest
from syncline.config.strategies import BatchSpec, CallSpec, TargetSpec
from syncline.config.types import Count, Secret, Text
from syncline.connectors.http.connection import HttpConnection
from syncline.connectors.http.presets import Code, Preset
from syncline.connectors.http.source_config import HttpSourceSpec
from syncline.templating import Renderer

SUCCESS = "{{ response.code == 0 }}"
SINCE = "modified_since"  # in a source's request, until the source makes a filter of it
LARGEST_PAGE = 500
_APP_TOKEN = "The base's id, which follows /base/ in its address."
_TABLE_ID = "The table's id, which follows table= in its address."


def records_path(app_token: object, table_id: object) -> str:
    return f"/bitable/v1/apps/{app_token}/tables/{table_id}/records"


class FeishuConnection(HttpConnection):
    preset: ClassVar[JsonObject] = {
        "auth": {
            "type": "token",
            "login": {
                "api": "POST /auth/v3/tenant_access_token/internal",
                "request": {
                    "app_id": "{{ connection.app_id }}",
                    "app_secret": "{{ connection.app_secret }}",
                },
            },
            "token": "{{ response.tenant_access_token }}",
            "expires_in": "{{ response.expire }}",
        },
        "errors": {
            "quota": "{{ response.code == 99991403 }}",
            "throttled": "{{ response.code in [99991400, 1254290, 1254291, 1254607, 1254608] }}",
            "expired": "{{ response.code in [99991661, 99991663] }}",
            "denied": "{{ response.code in [91403, 1254302, 99991672] }}",
            "missing": "{{ response.code == 1254043 }}",
            "temporary": "{{ response.code in [1255001, 1255002, 1255006, 1255040] }}",
            "retry_after": "{{ headers['x-ogw-ratelimit-reset'] }}",
        },
    }

    base_url: Text = Field("https://open.feishu.cn/open-apis", description="The API's address.")
    app_id: Text = Field(description="The App ID of a custom app.")
    app_secret: Secret = Field(description="Its secret, as {{ secret.X }}.")
    rate: Rate = 10


class FeishuSourceSpec(Preset, HttpSourceSpec):
    app_token: Code = Field(description=_APP_TOKEN)
    table_id: Code = Field(description=_TABLE_ID)
    modified_column: Text | None = Field(
        None, description='A "last modified" column. Without it, each pull reads the whole table.'
    )

    @classmethod
    def preset(cls, given: JsonObject) -> JsonObject:
        window = {SINCE: "{{ LAST_SYNC_TIME }}"} if given.get("modified_column") else {}
        return {
            "api": f"POST {records_path(given.get('app_token'), given.get('table_id'))}/search",
            "request": {"automatic_fields": True} | window,
            "success": SUCCESS,
            "records": "data.items",
            "id": "record_id",
            "modified": "last_modified_time",
            "created": "created_time",
            "paging": {
                "cursor": "page_token",
                "next": "data.page_token",
                "size": "page_size",
                "has_more": "data.has_more",
                "total": "data.total",
                "in": "query",
            },
            "page_size": LARGEST_PAGE,
            "empty_when_denied": True,
        }

    def problems(self, renderer: Renderer) -> Iterator[Problem]:
        yield from super().problems(renderer)
        if (self.page_size or 0) > LARGEST_PAGE:
            yield ("page_size",), f"A page holds at most {LARGEST_PAGE} rows. Lower it."
        if self.modified_column and "view_id" in self.request:
            what = "Feishu ignores the view once there is a filter. Remove it, or modified_column."
            yield ("request", "view_id"), what
        if self.modified_column and get_path(self.request, "filter.conjunction") == "or":
            what = "The window cannot be added to an `or` filter. Use `where` in its place."
            yield ("request", "filter"), what


class FeishuTargetSpec(TargetSpec):
    api: Text = Field("records", description="Always records.")
    app_token: Code = Field(description=_APP_TOKEN)
    table_id: Code = Field(description=_TABLE_ID)
    number: Text | None = Field(None, description="The column by which a row can be found.")
    on_delete: CallSpec | None = Field(None, description="{api: delete} deletes the row.")
    batch: BatchSpec = Field(default_factory=BatchSpec, description="The rows in one call.")
    concurrency: Count = Field(1, description="Always 1: a table takes one call at a time.")

    @property
    def is_copy(self) -> bool:
        return self.if_exists == "update"

    def problems(self, renderer: Renderer) -> Iterator[Problem]:
        if self.api != "records":
            yield ("api",), "Only a table's records can be written. Leave this key out."
        if self.number and self.number not in self.request:
            fix = suggest(self.number, self.request, "Add it.")
            yield ("number",), f"`request` has no column {self.number}. {fix}"
        if self.if_exists != "fail" and not self.number:
            yield ("if_exists",), f"To {self.if_exists} a row, it must be found. Add number."
        if self.on_delete and (self.on_delete.api != "delete" or self.on_delete.request):
            yield ("on_delete",), "A row can only be deleted. Write on_delete: {api: delete}."
        if self.idempotent:
            yield ("idempotent",), "A row that is sent again later is added again. Use number."
        if self.concurrency > 1:
            yield ("concurrency",), "A table takes one call at a time. Leave this key out."

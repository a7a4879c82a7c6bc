"""The settings of a DingTalk connection and source."""

from collections.abc import Iterator
from typing import ClassVar

from pydantic import Field

from syncline.base.exactjson import JsonObject
from syncline.config.connections import MonthlyCalls, Rate
from syncline.config.problems import Problem
from syncline.config.types import Secret, Text
from syncline.connectors.http.connection import HttpConnection
from syncline.connectors.http.presets import Code, Preset
from syncline.connectors.http.source_config import HttpSourceSpec
from syncline.templating import Renderer

UNDECIDED = "{{ record.status not in ['COMPLETED', 'TERMINATED'] }}"
_LIST = "POST /v1.0/workflow/processes/instanceIds/query"
_LARGEST_PAGE = 20


class DingtalkConnection(HttpConnection):
    preset: ClassVar[JsonObject] = {
        "auth": {
            "type": "token",
            "login": {
                "api": "POST /v1.0/oauth2/accessToken",
                "request": {
                    "appKey": "{{ connection.app_key }}",
                    "appSecret": "{{ connection.app_secret }}",
                },
            },
            "token": "{{ response.accessToken }}",
            "expires_in": "{{ response.expireIn }}",
        },
        "headers": {"x-acs-dingtalk-access-token": "{{ token }}"},
        "errors": {
            "quota": "{{ 'AccessDenied.ApiCountLimit' in response.code }}",
            "throttled": "{{ 'AccessDenied.QpsLimit' in response.code }}",
            "expired": "{{ response.code == 'InvalidAuthentication' }}",
            "missing": "{{ response.code == 'processInstanceNotExist' }}",
        },
    }

    base_url: Text = Field("https://api.dingtalk.com", description="The API's address.")
    app_key: Text = Field(description="The Client ID (AppKey) of an internal app.")
    app_secret: Secret = Field(description="Its secret, as {{ secret.X }}.")
    rate: Rate = 15
    monthly_calls: MonthlyCalls = 5000


class DingtalkSourceSpec(Preset, HttpSourceSpec):
    process_code: Code = Field(description="The approval form's code, which starts with PROC-.")

    @classmethod
    def preset(cls, given: JsonObject) -> JsonObject:
        return {
            "api": _LIST if given.get("api", "approvals") == "approvals" else given["api"],
            "request": {
                "processCode": given.get("process_code"),
                "startTime": "{{ LAST_SYNC_TIME * 1000 }}",
                "endTime": "{{ CURRENT_TIME * 1000 }}",
            },
            "success": "{{ response.success }}",
            "records": "result.list",
            "paging": {
                "cursor": "nextToken",
                "next": "result.nextToken",
                "first": 0,
                "size": "maxResults",
            },
            "page_size": _LARGEST_PAGE,
            "max_window": "120d",
            "max_age": "365d",
            "max_rows": 10_000,
            "detail": {
                "api": "GET /v1.0/workflow/processInstances",
                "request": {"processInstanceId": "{id}"},
                "record": "result",
            },
            "number": "businessId",
            "created": "createTime",
            "refresh_while": UNDECIDED,
            "reconcile_every": "30d",
        }

    def problems(self, renderer: Renderer) -> Iterator[Problem]:
        if self.api != _LIST:
            yield ("api",), "Only approvals can be read. Write approvals, or leave this key out."
            return
        yield from super().problems(renderer)
        if self.start is None:
            fix = "Add the first day to read, as in start: 2026-01-01."
            yield ("start",), f"Each approval costs a call, and a year's may spend the quota. {fix}"
        if "statuses" in self.request:
            fix = 'Remove it, and write where: "{{ record.approved }}".'
            yield ("request", "statuses"), f"An approval that is decided later would be lost. {fix}"
        if (self.page_size or 0) > _LARGEST_PAGE:
            yield ("page_size",), f"A page holds at most {_LARGEST_PAGE} ids. Lower it."

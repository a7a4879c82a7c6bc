"""The settings of a Qiqiao connection, source and target."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from syncline.base.exactjson import JsonObject
from syncline.config.connections import ApiConnection, Rate
from syncline.config.problems import Problem
from syncline.config.strategies import SourceSpec, TargetSpec
from syncline.config.templates import (
    SAMPLE_TIME,
    WINDOW_VARIABLES,
    at_sample_time,
    readable_usages,
)
from syncline.config.types import Secret, Spec, Text
from syncline.connectors.routes import route_problems
from syncline.templating import Renderer
from syncline.templating.compiler import is_template

_FORM = r"\S*/open/applications/[^/]+/forms/[^/]+"
_LIST = re.compile(rf"(?i:GET)\s+{_FORM}/?|(?i:POST)\s+{_FORM}/query")
_FORM_PATH = "/open/applications/{applicationId}/forms/{formModelId}"


class QiqiaoConnection(ApiConnection):
    corp_id: Text = Field(description="The company's CorpID.")
    account: Text = Field(description="The account that calls are made as.")
    secret: Secret = Field(description="The open API's secret, as {{ secret.X }}.")
    rate: Rate = 5


class ChildSpec(Spec):
    form: Text = Field(description="The sub-form's id.")
    key: Text = Field(description="The name of the sub-form's foreign key to its parent.")


class QiqiaoSourceSpec(SourceSpec):
    templates = SourceSpec.templates | {"filters": WINDOW_VARIABLES}

    id: Text | None = Field(None, description="The path of a row's id; by default the system's.")
    children: dict[str, ChildSpec] = Field({}, description="Sub-forms, by field name.")
    filters: list[dict[str, Any]] = Field([], description="The filters of /query.")

    @property
    def request_template(self) -> JsonObject:
        return self.request | ({"filters": self.filters} if self.filters else {})

    def problems(self, renderer: Renderer) -> Iterator[Problem]:
        if wrong := list(route_problems(("api",), self.api, self.request)):
            yield from wrong
        elif not _LIST.fullmatch(self.api.strip()):
            yield (
                ("api",),
                f"This lists no form. Write GET {_FORM_PATH}, or POST on that with /query.",
            )
        elif self.filters and not self.api.strip().endswith("/query"):
            yield ("filters",), f"GET takes no filters. Use POST {_FORM_PATH}/query."
        for key, variable in (("startTime", "LAST_SYNC_TIME"), ("endTime", "CURRENT_TIME")):
            text = at_sample_time(self.request.get(key), renderer)
            if not _is_milliseconds(text):
                yield ("request", key), _wrong_unit(text, variable)
        for at, condition in enumerate(self.filters):
            text = at_sample_time(condition.get("value"), renderer)
            is_time = text.startswith(str(SAMPLE_TIME)) and text.isdecimal()
            if is_time and not _is_milliseconds(text):
                yield ("filters", at, "value"), _wrong_unit(text, "LAST_SYNC_TIME")


class QiqiaoTargetSpec(TargetSpec):
    templates = TargetSpec.templates | {
        "id": {"env", "record", "part", "request"},
        "options": {"env", "secret", "record"},
    }

    id: Text | None = Field(None, description="The record to update, as a template.")
    number: Text | None = Field(None, description="The field that no two records share.")
    options: dict[str, Any] = Field({}, description="Sent beside the record's fields.")
    children: dict[str, ChildSpec] = Field({}, description="Sub-forms, by field name.")

    def problems(self, renderer: Renderer) -> Iterator[Problem]:
        yield from route_problems(("api",), self.api, self.request)
        if call := self.on_delete:
            values = self.request | (call.request or {}) | {"receipt": True, "id": True}
            yield from route_problems(("on_delete", "api"), call.api, values)
        for path, usage in readable_usages(self.options):
            if "record" in usage.variables:
                yield ("options", *path), "Options serve all records. Put this in request."
        if self.id and not is_template(self.id):
            fix = 'Write a template such as "{{ record.id }}".'
            yield ("id",), f"Every record would update this one record. {fix}"
        if self.id and self.number:
            yield ("number",), "target.id already names the record. Remove number."
        is_put = self.api.strip().upper().startswith("PUT")
        if not self.id and (is_put or {"id", "variables"} <= self.request.keys()):
            yield (
                ("api",),
                "Without target.id this would create records. To update them, add id: "
                '"{{ record.id }}" or the like to target. To create them, use POST, with no id '
                "in request.",
            )


def _is_milliseconds(text: str) -> bool:
    return not text.strip("0") or (text.isdecimal() and len(text) in (12, 13))


def _wrong_unit(text: str, variable: str) -> str:
    return f'This gives {text}, but Qiqiao takes epoch milliseconds. Write "{{{{{variable}}}}}000".'

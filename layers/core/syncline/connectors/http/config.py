"""The settings of an `http` target."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from syncline.config.problems import Problem
from syncline.config.strategies import CallSpec, TargetSpec
from syncline.config.templates import (
    CALL_VARIABLES,
    condition_problems,
    constant_problems,
)
from syncline.config.types import AnyText, Success, Text
from syncline.connectors.routes import route_problems
from syncline.templating import Renderer


class HttpCallSpec(CallSpec):
    query: dict[str, Any] = Field({}, description="URL parameters, beside a body.")
    headers: dict[str, AnyText] = Field({}, description="This call's own headers.")


class FindSpec(HttpCallSpec):
    receipt: Text = Field(description="The found document's id, or none where it is not there.")


class HttpTargetSpec(TargetSpec):
    templates = (
        TargetSpec.templates
        | dict.fromkeys(("query", "headers"), CALL_VARIABLES)
        | {
            f"{call}.{key}": CALL_VARIABLES
            for call in ("find", "update", "on_delete")
            for key in HttpCallSpec.model_fields
        }
        | dict.fromkeys(("success", "receipt", "find.receipt"), CALL_VARIABLES | {"response"})
    )

    success: Success = Field(
        description='A condition such as "{{ response.code == 0 }}", or true for any 2xx.'
    )
    receipt: Text = Field(description='The new id in the reply, as in "{{ response.data.id }}".')
    find: FindSpec | None = Field(None, description="How to learn if a document exists.")
    update: HttpCallSpec | None = Field(None, description="How to send an edit.")
    on_delete: HttpCallSpec | None = Field(None, description="What to call for a deleted record.")
    query: dict[str, Any] = Field({}, description="URL parameters of `api`, beside its body.")
    headers: dict[str, AnyText] = Field({}, description="Headers of `api`, such as a request key.")

    @property
    def create(self) -> HttpCallSpec:
        return HttpCallSpec(api=self.api, query=self.query, headers=self.headers)

    def problems(self, renderer: Renderer) -> Iterator[Problem]:
        yield from route_problems(("api",), self.api, self.request)
        calls = {"find": self.find, "update": self.update, "on_delete": self.on_delete}
        for key, call in calls.items():
            if call:
                receipt = {} if key == "find" else {"receipt": True}
                values = self.request | (call.request or {}) | receipt
                yield from route_problems((key, "api"), call.api, values)
        yield from success_problems(self.success)
        yield from constant_problems(("receipt",), self.receipt)
        if self.find:
            yield from constant_problems(("find", "receipt"), self.find.receipt)
        elif self.if_exists != "fail":
            yield ("if_exists",), f"To {self.if_exists} a document, it must be found. Add find."
        if self.if_exists == "update" and not (self.update or self.idempotent):
            yield ("if_exists",), "Nothing says how to update a document. Add update, or use adopt."


def success_problems(success: str | bool) -> Iterator[Problem]:
    if success is False:
        yield ("success",), "No reply could succeed. Write true (any 2xx), or a condition."
    yield from condition_problems(("success",), success)

"""The settings of an `http` connection, source and target."""

from collections.abc import Iterator

from pydantic import Field

from syncline.config.problems import Problem
from syncline.config.strategies import CallSpec, TargetSpec
from syncline.config.templates import (
    CALL_VARIABLES,
    condition_problems,
    constant_problems,
)
from syncline.config.types import Success, Text
from syncline.connectors.routes import route_problems
from syncline.templating import Renderer


class FindSpec(CallSpec):
    receipt: Text = Field(description="The found document's id, or none where it is not there.")


class HttpTargetSpec(TargetSpec):
    templates = (
        TargetSpec.templates
        | dict.fromkeys(
            ("find.api", "find.request", "update.api", "update.request"), CALL_VARIABLES
        )
        | dict.fromkeys(("success", "receipt", "find.receipt"), CALL_VARIABLES | {"response"})
    )

    success: Success = Field(
        description='A condition such as "{{ response.code == 0 }}", or true for any 2xx.'
    )
    receipt: Text = Field(description='The new id in the reply, as in "{{ response.data.id }}".')
    find: FindSpec | None = Field(None, description="How to learn if a document exists.")
    update: CallSpec | None = Field(None, description="How to send an edit.")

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

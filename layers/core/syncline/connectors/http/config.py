"""The settings of an `http` target."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from syncline.config.problems import Problem
from syncline.config.strategies import BatchSpec, CallSpec, TargetSpec
from syncline.config.templates import (
    CALL_VARIABLES,
    condition_problems,
    constant_problems,
    variables_in,
)
from syncline.config.types import AnyText, Success, Text
from syncline.connectors.routes import route_problems
from syncline.templating import Renderer

_REPLY_VARIABLES = CALL_VARIABLES | {"response"}


class HttpCallSpec(CallSpec):
    query: dict[str, Any] = Field({}, description="URL parameters, beside a body.")
    headers: dict[str, AnyText] = Field({}, description="This call's own headers.")
    success: Success | None = Field(None, description="Whether its `response` is a success.")


class FindSpec(HttpCallSpec):
    receipt: Text = Field(description="The found document's id, or none where it is not there.")


class WriteSpec(HttpCallSpec):
    batch: bool | None = Field(None, description="Whether this call takes a batch too.")


class BatchFindSpec(CallSpec):
    results: Text | None = Field(None, description="The path of the documents in the reply.")
    match: Text = Field(description="The field of the number, in an item and in a document.")
    receipt: Text = Field(description='The id of one document, as in "{{ response.id }}".')


class HttpBatchSpec(BatchSpec):
    into: Text | None = Field(None, description="Where the items go; by default they are the body.")
    request: dict[str, Any] = Field({}, description="Other fields of the body, beside `into`.")
    results: Text | None = Field(None, description="The path of the items' results in the reply.")
    match: Text | None = Field(
        None, description="A field of both an item and its result; by default the position counts."
    )
    success: Success | None = Field(
        None, description="Whether a whole `response` without results is a success."
    )
    find: BatchFindSpec | None = Field(None, description="How to ask about many `numbers` at once.")


class HttpTargetSpec(TargetSpec):
    templates = (
        TargetSpec.templates
        | dict.fromkeys(("query", "headers"), CALL_VARIABLES)
        | {
            f"{call}.{key}": CALL_VARIABLES
            for call in ("find", "update", "on_delete")
            for key in HttpCallSpec.model_fields
        }
        | dict.fromkeys(("success", "receipt", "find.receipt"), _REPLY_VARIABLES)
        | dict.fromkeys(("find.success", "update.success", "on_delete.success"), _REPLY_VARIABLES)
        | {
            "batch.request": {"env", "secret"},
            "batch.success": {"env", "response"},
            "batch.find.api": {"env", "secret", "numbers"},
            "batch.find.request": {"env", "secret", "numbers"},
            "batch.find.receipt": _REPLY_VARIABLES,
        }
    )

    success: Success = Field(
        description='A condition such as "{{ response.code == 0 }}", or true for any 2xx.'
    )
    receipt: Text = Field(description='The new id in the reply, as in "{{ response.data.id }}".')
    find: FindSpec | None = Field(None, description="How to learn if a document exists.")
    update: WriteSpec | None = Field(None, description="How to send an edit.")
    on_delete: WriteSpec | None = Field(None, description="What to call for a deleted record.")
    query: dict[str, Any] = Field({}, description="URL parameters of `api`, beside its body.")
    headers: dict[str, AnyText] = Field({}, description="Headers of `api`, such as a request key.")
    batch: HttpBatchSpec | None = Field(None, description="Send several documents in one call.")

    @property
    def create(self) -> WriteSpec:
        return WriteSpec(api=self.api, query=self.query, headers=self.headers)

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
        for key, call in calls.items():
            if call and call.success is not None:
                yield from (((key, *path), text) for path, text in success_problems(call.success))
            if isinstance(call, WriteSpec) and call.batch and not self.batch:
                yield (key, "batch"), "The target sends no batches. Add `batch` to the target."
        if self.batch:
            yield from ((("batch", *path), text) for path, text in self._batch_problems(self.batch))

    def _batch_problems(self, batch: HttpBatchSpec) -> Iterator[Problem]:
        if self.api.upper().startswith("GET "):
            yield (), "The items go in a body, and GET has none. Use another verb in `api`."
        if batch.request and not batch.into:
            yield ("request",), "Without `into`, the items are the whole body. Add `into`."
        if batch.success is not None:
            yield from success_problems(batch.success)
        matches = {("match",): batch.match, ("find", "match"): batch.find and batch.find.match}
        has_fixed_keys = not any(key.startswith("$") for key in self.request)
        for path, match in matches.items():
            if match and has_fixed_keys and not {match, match.split(".")[0]} & self.request.keys():
                yield path, f"`request` has no field {match}. Name the field of the item's number."
        if batch.find:
            if not self.find:
                yield ("find",), "This only saves calls to `find`. Add `find` to the target."
            if "numbers" not in variables_in([batch.find.api, batch.find.request]):
                yield ("find", "request"), 'It asks for no numbers. Add one as "{{ numbers }}".'
            yield from route_problems(("find", "api"), batch.find.api, batch.find.request or {})
            yield from constant_problems(("find", "receipt"), batch.find.receipt)


def success_problems(success: str | bool) -> Iterator[Problem]:
    if success is False:
        yield ("success",), "No reply could succeed. Write true (any 2xx), or a condition."
    yield from condition_problems(("success",), success)

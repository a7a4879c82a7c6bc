"""The settings of an `http` connection, source and target."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from syncline.config.connections import ApiConnection
from syncline.config.problems import Problem
from syncline.config.strategies import CallSpec, SourceSpec, TargetSpec
from syncline.config.templates import (
    CALL_VARIABLES,
    condition_problems,
    constant_problems,
)
from syncline.config.types import AnyText, Spec, Success, Text
from syncline.connectors.routes import route_problems
from syncline.templating import Renderer

_CREDENTIAL = re.compile(r"auth|token|secret|key|pass|sign|cookie|session|credential", re.I)


class HttpConnection(ApiConnection):
    headers: dict[str, AnyText] = Field({}, repr=False, description="Sent with every call.")

    def secret_values(self) -> Iterator[str]:
        yield from super().secret_values()
        for header, value in self.headers.items():
            if _CREDENTIAL.search(header):
                yield value.strip()
                yield value.strip().rpartition(" ")[2]  # without a scheme such as Bearer


class PagingSpec(Spec):
    """Exactly one of `page`, `offset`, `cursor` and `link`; `paging: none` sets none of them."""

    page: Text | None = Field(None, description="The parameter that numbers the page.")
    offset: Text | None = Field(None, description="The parameter that counts rows to pass over.")
    cursor: Text | None = Field(None, description="The parameter that takes the cursor.")
    link: Text | None = Field(None, description="The path of the next page's URL, or `header`.")
    next: Text | None = Field(None, description="With `cursor`: the path of the next cursor.")
    size: Text | None = Field(None, description="The parameter that takes the page size.")
    first: int | None = Field(None, ge=0, description="By default page 1, or offset 0.")
    total: Text | None = Field(None, description="The path of the count of all rows.")

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        kinds = [kind for kind in ("page", "offset", "cursor", "link") if getattr(self, kind)]
        if len(kinds) > 1 or (self.model_fields_set and not kinds):
            raise ValueError("Paging has one kind. Name one of page, offset, cursor and link.")
        if bool(self.cursor) != bool(self.next):
            raise ValueError(
                "cursor and next go together. Name the parameter in cursor, and in next "
                "the path of the next cursor in the reply."
            )
        return self


def _paging(value: Any) -> Any:
    if isinstance(value, str) and value.lower() == "none":
        return {}
    if isinstance(value, str) or value == {}:
        raise ValueError("Paging is never guessed. Write none, or {page: pageNo, size: pageSize}.")
    return value


Paging = Annotated[
    PagingSpec, BeforeValidator(_paging, json_schema_input_type=PagingSpec | Literal["none"])
]


class HttpSourceSpec(SourceSpec):
    templates = SourceSpec.templates | {"success": {"env", "response"}}
    time_advice = "Name its path in `source.modified`."

    records: Text | None = Field(None, description="The path of the list in a reply.")
    success: Success = Field(True, description="Whether `response` is a success.")
    paging: Paging = Field(
        description="How to page: {page: pageNo, size: pageSize}, another kind, or none."
    )
    modified: Text | None = Field(None, description="The path of a row's last change.")
    created: Text | None = Field(None, description="The path of a row's creation time.")

    @property
    def sends_page_size(self) -> bool:
        return bool(self.paging.size)

    def problems(self, renderer: Renderer) -> Iterator[Problem]:
        yield from route_problems(("api",), self.api, self.request)
        yield from _success_problems(self.success)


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
        yield from _success_problems(self.success)
        yield from constant_problems(("receipt",), self.receipt)
        if self.find:
            yield from constant_problems(("find", "receipt"), self.find.receipt)
        elif self.if_exists != "fail":
            yield ("if_exists",), f"To {self.if_exists} a document, it must be found. Add find."
        if self.if_exists == "update" and not (self.update or self.idempotent):
            yield ("if_exists",), "Nothing says how to update a document. Add update, or use adopt."


def _success_problems(success: str | bool) -> Iterator[Problem]:
    if success is False:
        yield ("success",), "No reply could succeed. Write true (any 2xx), or a condition."
    yield from condition_problems(("success",), success)

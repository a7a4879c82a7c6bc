"""The settings of an `http` source."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from syncline.base.exactjson import JsonObject
from syncline.config.problems import KeyPath, Problem
from syncline.config.strategies import SourceSpec
from syncline.config.templates import WINDOW_VARIABLES, condition_problems
from syncline.config.types import Condition, Count, Flag, Spec, Success, Text, WholeSeconds
from syncline.connectors.http.config import success_problems
from syncline.connectors.routes import Route, route_problems
from syncline.templating import Renderer
from syncline.templating.compiler import is_template
from syncline.templating.inspection import walk

# Where `request` is a body, hooks and `preview` find the URL's parameters under this key.
URL_QUERY = "url_query"
ROW_FIELD = re.compile(r"(?<!\{)\{([\w.-]+)\}(?!\})")  # {id}, but not {{ id }}
_KINDS = ("page", "offset", "cursor", "link", "after", "version")
_ROW_VARIABLES = {"env", "secret", "record", "response"}
_Span = Annotated[WholeSeconds, Field(ge=60)]


class PagingSpec(Spec):
    """Exactly one kind of paging; `paging: none` sets none."""

    model_config = ConfigDict(populate_by_name=True)

    page: Text | None = Field(None, description="The parameter that numbers the page.")
    offset: Text | None = Field(None, description="The parameter that counts rows to pass over.")
    cursor: Text | None = Field(None, description="The parameter that takes the cursor.")
    link: Text | None = Field(None, description="The path of the next page's URL, or `header`.")
    next: Text | None = Field(None, description="With `cursor`: the path of the next cursor.")
    size: Text | None = Field(None, description="The parameter that takes the page size.")
    first: int | None = Field(None, ge=0, description="The value for the first page.")
    total: Text | None = Field(None, description="The path of the count, or header:NAME.")
    after: Text | None = Field(None, description="The parameter that takes the last row's key.")
    version: Text | None = Field(None, description="The parameter that takes a row version.")
    key: Text | None = Field(None, alias="from", description="The path of that key or version.")
    inclusive: Flag = Field(False, description="The API also lists the row with that version.")
    has_more: Text | None = Field(None, description="The path of a flag; false ends the list.")
    place: Literal["query", "body"] = Field("body", alias="in", description="Where paging is sent.")

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        kinds = [kind for kind in _KINDS if getattr(self, kind)]
        if len(kinds) > 1 or (self.model_fields_set and not kinds):
            raise ValueError(f"Paging has one kind. Name one of {', '.join(_KINDS)}.")
        if bool(self.cursor) != bool(self.next):
            raise ValueError(
                "cursor and next go together. Name the parameter in cursor, and in next "
                "the path of the next cursor in the reply."
            )
        if bool(self.after or self.version) != bool(self.key):
            raise ValueError(
                "from goes with after or version, as in {after: data_id, from: _id}. "
                "It is the path of the row's field that the parameter takes."
            )
        if self.inclusive and not self.version:
            raise ValueError("inclusive goes with version. Remove it.")
        if self.version and self.total:
            raise ValueError("A list that is read by version needs no total. Remove it.")
        return self

    @property
    def is_numbered(self) -> bool:
        return bool(self.page or self.offset)


def _paging(value: Any) -> Any:
    if isinstance(value, str) and value.lower() == "none":
        return {}
    if isinstance(value, str) or value == {}:
        raise ValueError("Paging is never guessed. Write none, or {page: pageNo, size: pageSize}.")
    return value


Paging = Annotated[
    PagingSpec, BeforeValidator(_paging, json_schema_input_type=PagingSpec | Literal["none"])
]


class RowCallSpec(Spec):
    """A call that is made for each row. A `{field}` anywhere in it is filled from the row."""

    api: Text = Field(description="A verb and a path, as in GET /orders/{id}.")
    request: dict[str, Any] = Field({}, description="The call's parameters.")
    query: dict[str, Any] = Field({}, description="URL parameters, beside a body.")
    success: Success | None = Field(None, description="By default that of the source.")


class DetailSpec(RowCallSpec):
    record: Text | None = Field(None, description="The path of the record in the reply.")


class ChildListSpec(RowCallSpec):
    records: Text | None = Field(None, description="The path of the list in a reply.")
    paging: Paging = Field(description="How to page, as for a source.")
    page_size: Count = Field(100, description="Rows to ask for in one call.")


class HttpSourceSpec(SourceSpec):
    templates = SourceSpec.templates | {
        "success": {"env", "response"},
        "query": WINDOW_VARIABLES,
        "refresh_while": {"env", "record"},
        "detail": _ROW_VARIABLES,
        "children": _ROW_VARIABLES,
    }
    time_advice = "Name its path in `source.modified`."

    records: Text | None = Field(None, description="The path of the list; * stands for each item.")
    success: Success = Field(True, description="Whether `response` is a success.")
    paging: Paging = Field(
        description="How to page: {page: pageNo, size: pageSize}, another kind, or none."
    )
    modified: Text | None = Field(None, description="The path of a row's last change.")
    created: Text | None = Field(None, description="The path of a row's creation time.")
    query: dict[str, Any] = Field({}, description="URL parameters, beside a body.")
    max_window: _Span | None = Field(None, description="The longest time range of one call.")
    max_age: _Span | None = Field(None, description="How far back a window may begin.")
    max_rows: Count | None = Field(None, description="The most rows that one window can list.")
    detail: DetailSpec | None = Field(None, description="The call that gives a row's record.")
    refresh_while: Condition | None = Field(
        None, description="Each pull reads the records for which this holds again, by id."
    )
    children: dict[str, ChildListSpec] = Field({}, description="Lists to read for each row.")
    reconcile_every: _Span | Literal["never"] | None = Field(
        None, description="The time between reconciles, without `reconcile.schedule`."
    )
    empty_when_denied: Flag = Field(
        False, description="Without permission, the API answers with success and no rows."
    )

    @property
    def sends_page_size(self) -> bool:
        return bool(self.paging.size)

    @property
    def rereads_open_records(self) -> bool:
        return bool(self.refresh_while)

    @property
    def request_template(self) -> JsonObject:
        return with_query(self.api, self.request, self.query)

    def problems(self, renderer: Renderer) -> Iterator[Problem]:
        yield from route_problems(("api",), self.api, self.request_template)
        yield from success_problems(self.success)
        yield from condition_problems(("refresh_while",), self.refresh_while)
        calls: dict[KeyPath, RowCallSpec] = {("detail",): self.detail} if self.detail else {}
        calls |= {("children", name): child for name, child in self.children.items()}
        for path, call in calls.items():
            yield from _row_call_problems(path, call)
        if self.refresh_while and not self.detail:
            yield ("refresh_while",), "Nothing says how to read a record by id. Add detail."
        if self.paging.version and self.has_window:
            what = "The saved row version takes the place of LAST_SYNC_TIME. Remove one of them."
            yield ("paging", "version"), what
        for key in ("max_window", "max_age"):
            needed = self.has_window_end if key == "max_window" else self.has_window
            if key in self.model_fields_set and not needed:
                fix = "Use LAST_SYNC_TIME and CURRENT_TIME in request or query."
                yield (key,), f"The request has no window to limit. {fix}"
        if self.max_window and self.has_window_end and not (self.start or self.max_age):
            fix = "Add the first day to read, as in start: 2026-01-01."
            yield ("start",), f"With max_window, a first load would ask for all time. {fix}"


def with_query(api: str, request: JsonObject, query: JsonObject) -> JsonObject:
    """Join `request` and `query` into the one object that hooks see."""
    if not query or api.lstrip().upper().startswith("GET"):
        return request | query
    return request | {URL_QUERY: query}


def _row_call_problems(path: KeyPath, call: RowCallSpec) -> Iterator[Problem]:
    names = Route("GET", call.api).names
    yield from route_problems((*path, "api"), call.api, dict.fromkeys(names, True))
    texts = (node for _, node, _ in walk([call.api, call.request, call.query]))
    if not any(isinstance(t, str) and (is_template(t) or ROW_FIELD.search(t)) for t in texts):
        yield (*path, "api"), "This call is the same for every row. Put a field in it, as {id}."
    if call.success is not None:
        yield from (((*path, *at), what) for at, what in success_problems(call.success))
    if isinstance(call, ChildListSpec) and call.paging.version:
        yield (*path, "paging"), "A child list is always read whole. Use after, not version."

"""The shape of strategies/<name>.yaml. The descriptions are what editors show."""

from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, model_validator

from syncline.base.errors import UsageError
from syncline.base.exactjson import JsonObject
from syncline.base.times import parse_duration, parse_time
from syncline.config import fingerprints
from syncline.config.templates import variables_in
from syncline.config.timing import DEFAULT_ZONE
from syncline.config.types import (
    Condition,
    Count,
    Cron,
    Flag,
    Seconds,
    Several,
    Spec,
    Success,
    Text,
    WholeSeconds,
    Zone,
)

SOURCE_HOOKS = ("BeforeSourceJobInsert", "AfterSourceInvoke")
TARGET_HOOKS = ("AfterTargetGenerate", "BeforeTargetInvoke", "AfterTargetInvoke")


class ChildSpec(Spec):
    form: Text = Field(description="The sub-form's id.")
    key: Text = Field(description="The name of the sub-form's foreign key to its parent.")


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


class GatherSpec(Spec):
    by: Several[Text] = Field(min_length=1, description="The paths that a document's rows share.")
    into: Text = Field("lines", description="The key that the rows are put under.")


class SourceSpec(Spec):
    mirror: Text | None = Field(None, description="Take the records of this other strategy.")
    connection: Text | None = Field(None, description="A name in connections.yaml.")
    api: Text = Field("", description="A verb and a path, a Kingdee form or an endpoint.")
    request: dict[str, Any] = Field({}, description="Parameters; may use LAST_SYNC_TIME.")
    id: Text | None = Field(None, description="The path of a row's id; by default the system's.")
    number: Text | None = Field(None, description="The path of the key that people use.")
    start: Text | None = Field(None, description="A date or time. Nothing earlier is read.")
    lookback: WholeSeconds = Field(120, description="How far each pull overlaps the last.")
    page_size: Count | None = Field(None, description="Rows to ask for in one call.")
    where: Condition | None = Field(None, description="Keep only records for which this holds.")
    gather: GatherSpec | None = Field(None, description="Gather flat rows into one document.")
    children: dict[str, ChildSpec] = Field({}, description="Qiqiao: sub-forms, by field name.")
    filters: list[dict[str, Any]] = Field([], description="Qiqiao: the filters of /query.")
    fields: Several[Text] = Field([], description="Kingdee: the header's field keys.")
    lines: dict[str, Several[Text]] = Field({}, description="Kingdee: field keys, by entity.")
    records: Text | None = Field(None, description="http: the path of the list in a reply.")
    success: Success = Field(True, description="http: whether `response` is a success.")
    paging: Paging | None = Field(None, description="http: how pages are asked for, or none.")
    modified: Text | None = Field(None, description="http: the path of a row's last change.")
    created: Text | None = Field(None, description="http: the path of a row's creation time.")

    @property
    def request_template(self) -> JsonObject:
        """The parameters that are rendered for each window."""
        return self.request | ({"filters": self.filters} if self.filters else {})

    @property
    def has_window(self) -> bool:
        """Whether the request asks only for what changed since a time."""
        return "LAST_SYNC_TIME" in variables_in(self.request_template)

    @property
    def has_window_end(self) -> bool:
        return {"LAST_SYNC_TIME", "CURRENT_TIME"} <= variables_in(self.request_template)

    def fingerprint(self) -> str:
        """All these settings, as text for a stored digest."""
        return fingerprints.fingerprint(self, fingerprints.SOURCE, type(self).model_fields)


class CallSpec(Spec):
    api: Text = Field(description="A verb and a path, which may hold {receipt}.")
    request: dict[str, Any] | None = Field(None, description="The call's own parameters.")


class FindSpec(CallSpec):
    receipt: Text = Field(description="The found document's id, or none where it is not there.")


class RetrySpec(Spec):
    attempts: Count = Field(5, description="Refusals after which a job has failed.")
    backoff: Seconds = Field(60, description="The wait after the first refusal.")


class TargetSpec(Spec):
    connection: Text = Field(description="A name in connections.yaml.")
    api: Text = Field(description="A verb and a path, or a Kingdee form.")
    request: dict[str, Any] = Field(description="The document: templates over `record`.")
    when: Condition | None = Field(None, description="Deliver only records for which this holds.")
    requires: Several[Text] = Field([], description="Templates that must all give a value.")
    success: Success | None = Field(None, description="http: judges `response`; true is any 2xx.")
    receipt: Text | None = Field(None, description="http: the target's id for the document.")
    find: FindSpec | None = Field(None, description="http: how to learn if a document exists.")
    update: CallSpec | None = Field(None, description="http: how to send an edit.")
    on_delete: CallSpec | None = Field(None, description="What to call when a record is deleted.")
    if_exists: Literal["fail", "adopt", "update"] = Field(
        "fail", description="What to do with a document that is there before the first send."
    )
    idempotent: Flag = Field(False, description="Sending twice makes one document.")
    settle: Seconds = Field(120, description="How long a send in doubt may take to show.")
    retry: RetrySpec = Field(default_factory=RetrySpec, description="What follows a refusal.")
    concurrency: Count = Field(4, description="Sends in flight at once.")
    number: Text | None = Field(None, description="Kingdee: the form's number field.")
    id: Text | None = Field(
        None, description="Kingdee: the id field, if not FID. Qiqiao: the record to update."
    )
    then: Several[Literal["submit", "audit"]] = Field([], description="Kingdee: after Save.")
    options: dict[str, Any] = Field({}, description="Kingdee, Qiqiao: sent beside the document.")
    children: dict[str, ChildSpec] = Field({}, description="Qiqiao: sub-forms, by field name.")

    def find_fingerprint(self) -> str:
        """The settings that name a document in the target, as text for a stored digest."""
        return fingerprints.fingerprint(self, fingerprints.FIND)

    def send_fingerprint(self) -> str:
        """The settings that shape a send beside `request`, as text for a stored digest."""
        return fingerprints.fingerprint(self, fingerprints.SEND)


class ReconcileSpec(Spec):
    schedule: Cron | None = Field(None, description="Five-field cron; by default hourly.")
    since: Text | None = Field(None, description="How far back to look: a duration or a date.")
    deletes: Flag = Field(True, description="Whether records that are gone become tombstones.")


class Strategy(Spec):
    name: str = Field(exclude=True)
    type: Literal["QUERY_ONLY", "SYNC"] = Field(
        description="QUERY_ONLY only mirrors; SYNC also delivers."
    )
    sequence: Text = Field("A", description="Its place in the order: master data goes first.")
    schedule: Cron | None = Field(None, description="Five-field cron; optional with `mirror`.")
    timezone: Zone = Field(DEFAULT_ZONE, description="For the schedule, dates and |datetime.")
    enabled: Flag = Field(True, description="Whether the schedule runs it.")
    depends_on: Several[Text] = Field([], description="Mirrors to be loaded before delivering.")
    source: SourceSpec = Field(description="Where records come from.")
    target: TargetSpec | None = Field(None, description="Where a SYNC strategy delivers.")
    reconcile: ReconcileSpec = Field(
        default_factory=ReconcileSpec, description="The full read that finds deletes."
    )
    hooks: dict[str, Several[Text]] = Field({}, description="Class names, by hook point.")

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def mirror(self) -> str:
        """The strategy whose mirror holds this one's records: itself, or the one that feeds it."""
        return self.source.mirror or self.name

    @property
    def start_at(self) -> int | None:
        return None if self.source.start is None else parse_time(self.source.start, self.zone)

    def reconcile_from(self, now: float) -> int | None:
        since = self.reconcile.since
        if since is None:
            return None
        # A bare number is seconds, unless it is 0 or looks like a year, a date or an epoch.
        if since.isdecimal() and not (0 < int(since) < 19000101 and not 1970 <= int(since) < 2100):
            return parse_time(since, self.zone)
        try:
            return max(int(now) - parse_duration(since), 0)
        except UsageError:
            return parse_time(since, self.zone)

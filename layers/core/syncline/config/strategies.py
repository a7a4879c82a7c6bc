"""The keys of strategies/<name>.yaml that all systems share. Editors show the descriptions."""

from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, ClassVar, Literal
from zoneinfo import ZoneInfo

from pydantic import Field, create_model

from syncline.base.errors import UsageError
from syncline.base.exactjson import JsonObject
from syncline.base.times import parse_duration, parse_time
from syncline.config import fingerprints
from syncline.config.problems import Problem
from syncline.config.templates import (
    BUILD_VARIABLES,
    CALL_VARIABLES,
    WINDOW_VARIABLES,
    variables_in,
)
from syncline.config.timing import DEFAULT_ZONE
from syncline.config.types import (
    Condition,
    Count,
    Cron,
    Flag,
    Seconds,
    Several,
    Spec,
    Text,
    WholeSeconds,
    Zone,
)
from syncline.templating import Renderer
from syncline.templating.compiler import is_template

SOURCE_HOOKS = ("BeforeSourceJobInsert", "AfterSourceInvoke")
TARGET_HOOKS = ("AfterTargetGenerate", "BeforeTargetInvoke", "AfterTargetInvoke")


class GatherSpec(Spec):
    by: Several[Text] = Field(
        min_length=1, description="The paths, or templates, whose values a document's rows share."
    )
    into: Text = Field("lines", description="The key that the rows are put under.")
    wait: WholeSeconds | None = Field(
        None, description="How long no row may have changed; by default the source's lookback."
    )


class SourceSpec(Spec):
    """A strategy's `source`. Each connector extends it with its own keys and rules."""

    templates: ClassVar[dict[str, set[str]]] = {
        "api": {"env", "secret"},
        "request": WINDOW_VARIABLES,
        "where": {"env", "record"},
        "gather.by": {"record"},
    }
    # What `probe` suggests when no row has a time.
    time_advice: ClassVar[str] = ""

    mirror: Text | None = Field(None, description="Take the records of this other strategy.")
    connection: Text | None = Field(None, description="A name in connections.yaml.")
    api: Text = Field("", description="What to read: a call, a form or an endpoint.")
    request: dict[str, Any] = Field({}, description="Parameters; may use LAST_SYNC_TIME.")
    id: Text | Annotated[list[Text], Field(min_length=1)] | None = Field(
        None, description="The path of a row's id, or of each part; by default the system's."
    )
    number: Text | None = Field(None, description="The path of the key that people use.")
    start: Text | None = Field(None, description="A date or time. Nothing earlier is read.")
    lookback: WholeSeconds = Field(120, description="How far each pull overlaps the last.")
    page_size: Count | None = Field(None, description="Rows to ask for in one call.")
    where: Condition | None = Field(None, description="Keep only records for which this holds.")
    gather: GatherSpec | None = Field(None, description="Gather flat rows into one document.")

    def problems(self, renderer: Renderer) -> Iterator[Problem]:
        """Yield what `check` reports beyond types, with key paths that start below `source`."""
        return _name_problems(self.api)

    @property
    def sends_page_size(self) -> bool:
        """Whether `page_size` decides how many records a reply holds."""
        return True

    @property
    def rereads_open_records(self) -> bool:
        """Whether a pull makes more calls while some records are open."""
        return False

    @property
    def request_template(self) -> JsonObject:
        """The parameters that are rendered for each window."""
        return self.request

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


class SplitSpec(Spec):
    list: Text = Field(description="The path of the lines that are divided among the parts.")
    by: Text | None = Field(None, description="A path in each line. Each value makes a part.")
    max: Count | None = Field(None, description="The most lines in one part.")
    rows: Text | None = Field(
        None, description="A template whose result replaces the list first, such as its totals."
    )


class RetrySpec(Spec):
    attempts: Count = Field(5, description="Refusals after which a job has failed.")
    backoff: Seconds = Field(60, description="The wait after the first refusal.")


class BatchSpec(Spec):
    """A target's `batch`. A connector that can write batches adds it to its settings."""

    size: Count = Field(100, le=1000, description="The most documents in one call.")
    max_bytes: Count = Field(1_000_000, description="The most bytes of documents in one call.")
    atomic: Flag | None = Field(
        None, description="Whether a batch that is refused as a whole has saved nothing."
    )


class TargetSpec(Spec):
    """A strategy's `target`. Each connector extends it with its own keys and rules."""

    templates: ClassVar[dict[str, set[str]]] = {
        "api": CALL_VARIABLES,
        "request": BUILD_VARIABLES | {"secret"},
        "when": BUILD_VARIABLES,
        "requires": BUILD_VARIABLES,
        "split.rows": {"env", "record"},
        "on_delete.api": CALL_VARIABLES,
        "on_delete.request": CALL_VARIABLES,
    }

    connection: Text = Field(description="A name in connections.yaml.")
    api: Text = Field(description="Where to write: a call or a form.")
    request: dict[str, Any] = Field(description="The document: templates over `record`.")
    when: Condition | None = Field(None, description="Deliver only records for which this holds.")
    requires: Several[Text] = Field([], description="Templates that must all give a value.")
    split: SplitSpec | None = Field(None, description="Make several documents of one record.")
    on_delete: CallSpec | None = Field(None, description="What to call when a record is deleted.")
    if_exists: Literal["fail", "adopt", "update"] = Field(
        "fail", description="What to do with a document that is there before the first send."
    )
    idempotent: Flag = Field(False, description="Sending twice makes one document.")
    settle: Seconds = Field(120, description="How long a send in doubt may take to show.")
    retry: RetrySpec = Field(default_factory=RetrySpec, description="What follows a refusal.")
    concurrency: Count = Field(4, description="Sends in flight at once.")

    @property
    def is_copy(self) -> bool:
        """Whether the target only holds a copy of the records, which any send may overwrite.

        Then old records and mass updates do no harm, and need no person.
        """
        return False

    def problems(self, renderer: Renderer) -> Iterator[Problem]:
        """Yield what `check` reports beyond types, with key paths that start below `target`."""
        yield from _name_problems(self.api)
        if self.on_delete:
            yield from _name_problems(self.on_delete.api, "on_delete")

    def find_fingerprint(self) -> str:
        """The settings that name a document in the target, as text for a stored digest."""
        return fingerprints.fingerprint(self, fingerprints.FIND)

    def send_fingerprint(self) -> str:
        """The settings that shape a send beside `request`, as text for a stored digest."""
        own = (
            type(self).model_fields.keys() - TargetSpec.model_fields.keys() - fingerprints.NOT_SENT
        )
        return fingerprints.fingerprint(self, fingerprints.SEND, own)


def _name_problems(api: str, *parents: str) -> Iterator[Problem]:
    if is_template(api):
        yield (*parents, "api"), "This is one name. Write it out, or take it from env."


class ReconcileSpec(Spec):
    schedule: Cron | None = Field(None, description="Five-field cron; by default hourly to daily.")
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
    indexes: list[Annotated[Several[Text], Field(min_length=1)]] = Field(
        [], description="Paths, or lists of paths, by which the read API can filter the mirror."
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


@cache
def strategy_model(source: Any, target: Any) -> type[Strategy]:
    """Return the model of a strategy whose two sides have these models."""
    fields = Strategy.model_fields
    return create_model(
        "Strategy",
        __base__=Strategy,
        source=(source, Field(description=fields["source"].description)),
        target=(target | None, Field(None, description=fields["target"].description)),
    )

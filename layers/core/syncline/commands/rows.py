"""The rows that commands return. `--json` prints them as they are. Times are epoch seconds."""

from decimal import Decimal
from typing import NotRequired, TypedDict, final

from syncline.base.exactjson import Json, JsonObject
from syncline.jobs.history import History


class StrategyRow(TypedDict):
    strategy: str


class CheckRow(StrategyRow):
    type: str
    enabled: bool
    schedule: str | None
    timezone: str
    next_runs: list[int]
    hooks: list[str]


class FileRow(TypedDict):
    file: str  # its path in a project
    digest: str


class ConcernRow(TypedDict):
    kind: str
    message: str
    command: str


class OutlineRow(StrategyRow):
    source: str  # the connection, or the strategy whose mirror feeds this one
    target: str | None  # the connection
    schedule: str | None
    timezone: str
    enabled: bool
    paused: bool


class StatusRow(StrategyRow):
    type: str
    enabled: bool
    timezone: str
    watermark: int | None
    records: int
    set_aside: int
    lag: int | None
    last_run: int | None
    last_outcome: str | None
    next_run: int | None
    jobs: dict[str, int]
    tasks: dict[str, int]
    running: bool
    throttled: bool
    paused: bool
    held: bool
    binding: str | None
    errors: dict[str, str]
    concerns: list[ConcernRow]
    next: str | None
    runs: NotRequired[list["RunRow"]]  # with `--runs`, newest first


class RunRow(StrategyRow):
    """A run's summary. It also has one key for each count of its stage, such as `created`."""

    stage: str
    run: str
    started: int
    seconds: float | Decimal
    outcome: str
    message: str | None
    timezone: NotRequired[str]  # in `runs`


class ProgressRow(StrategyRow):
    stage: str
    done: int  # rows read, records built or jobs sent, in this invocation
    total: int | None


class WatermarkRow(StrategyRow):
    watermark: int | None
    timezone: str
    was: NotRequired[int | None]


class PauseRow(StrategyRow):
    paused: bool


class UnlockRow(StrategyRow):
    unlocked: list[str]


class MessageRow(StrategyRow):
    message: str


class RecordRow(TypedDict):
    id: str
    number: str | None
    data: Json
    notes: JsonObject


class SetAsideRow(TypedDict):
    id: str | None
    reason: str
    sample: str


class ChangeRow(TypedDict):
    id: str
    deleted: bool
    cursor: str


class FieldRow(TypedDict):
    field: str
    types: list[str]
    filled: int
    example: Json
    fill_rate: Decimal


@final
class JobRow(TypedDict):
    id: str
    number: str | None
    state: str
    attempts: int
    error: str | None
    receipt: str | None
    due: int | None


@final
class CauseRow(TypedDict):
    id: str  # for `--cause`
    state: str
    cause: str  # the message, with `…` for each part that varies
    count: int
    numbers: list[str]  # of a few of the jobs
    values: list[str]  # the commonest of the parts that vary
    more_values: bool
    example: str  # one job's error
    since: int
    table: str | None  # the code table, if a missing code is the cause
    next: str


class AlertRow(TypedDict):
    robot: str
    sent: int  # messages
    waiting: int  # problems that the robot has still to be told about
    error: str | None


class MissingCodeRow(TypedDict):
    table: str
    value: str  # for the table's column `from`
    jobs: int
    strategies: list[str]


class SourcePreviewRow(StrategyRow):
    timezone: str
    connection: str | None
    api: str | None
    start: int | None
    end: int | None
    request: Json


class TargetPreviewRow(StrategyRow):
    id: str
    number: str | None
    connection: str
    api: str
    state: str
    action: str | None
    reason: str | None
    request: Json
    hooks: History


class TraceRow(StrategyRow):
    """One step of a document's history. Its other keys depend on `step`."""

    timezone: str
    step: str
    id: NotRequired[str]
    at: NotRequired[int]


class ProbeRow(StrategyRow):
    """None means that the source's data does not show the answer."""

    login: bool
    rows_seen: int
    ids: bool | None
    window_honoured: bool | None
    window_field: str | None
    unit: str | None
    start_inclusive: bool | None
    end_inclusive: bool | None
    largest_page: int | None
    total_matches: bool | None
    calls: int

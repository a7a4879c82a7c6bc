"""The records that the fake Qiqiao holds, and the switches that set how it behaves."""

import heapq
import itertools
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from syncline.base.clock import Clock
from syncline.base.exactjson import JsonObject

_IDS = {"19": "7{:018d}", "18": "6{:017d}", "hex": "a{:031x}"}


@dataclass(slots=True)
class Switches:
    """Behaviour that differs between installs, or is not known. Defaults are the likeliest."""

    prefix: str = "/plus/cgi-bin"
    needs_browser: bool = False  # the gateway answers other clients with an HTML 403
    code_as_text: bool = False
    content_type: str = "application/json"

    bare_login: bool = False
    token_seconds: float = 8 * 3600
    token_calls: int | None = None
    login_ends_tokens: bool = False

    logins_a_minute: int | None = None
    calls_a_second: int | None = None
    throttle_code: int = 429001

    page_shape: Literal["by_endpoint", "total", "totalCount"] = "by_endpoint"
    echo_paging: bool = False  # whether the `total` shape repeats `page` and `pageSize`
    page_cap: int = 1000
    refuse_large_pages: bool = False
    past_the_end: Literal["empty", "last_page"] = "empty"

    window_field: Literal["lastModifyDate", "createDate"] | None = "lastModifyDate"
    include_start: bool = True
    include_end: bool = True
    lone_bound: bool = True
    order_by_modified: Literal["honoured", "ignored", "refused"] = "honoured"
    shuffle_ties: bool = False

    display_key: Literal["prettyValue", "realValue"] | None = "prettyValue"
    pretty_twins: bool = False
    query_style: tuple[str, ...] = ("query",)  # of "list", "query", "id" and "children"
    numbers_as_text: bool = False
    empties: Literal["as_given", "text", "list", "null", "no_key"] = "as_given"

    id_styles: tuple[str, ...] = ("19",)  # of "19", "18" and "hex", taken in turn
    missing_record: Literal["stub", "null", "error"] = "stub"
    bare_children: bool = False
    child_moves_parent: bool = False

    known_id_on_post: Literal["updates", "fails"] = "updates"
    stale_version: Literal["fails", "wins"] = "fails"
    batch_needs_next_version: bool = True


@dataclass(slots=True)
class Record:
    id: str
    variables: JsonObject
    labels: JsonObject
    created: int  # epoch ms, in whole seconds
    modified: int
    version: int = 1


@dataclass
class Application:
    """The clock, lock and switches that all forms share."""

    clock: Clock
    lock: threading.RLock
    switches: Switches
    forms: dict[str, "Form"] = field(default_factory=dict)
    serials: Iterator[int] = field(default_factory=lambda: itertools.count(1))


class Form:
    """One form, as its users change it. Times are epoch seconds, and default to now."""

    def __init__(self, form_id: str, application: Application) -> None:
        self.id = form_id
        self.date_fields: set[str] = set()  # which `/query` writes as 2026-03-01
        self._application = application
        self._records: dict[str, Record] = {}
        self._late: list[tuple[float, str, Record]] = []
        self._views: dict[object, list[Record]] = {}

    @property
    def records(self) -> dict[str, Record]:
        """The records that the API shows now, by id."""
        with self._application.lock:
            while self._late and self._late[0][0] <= self._application.clock.now():
                _, record_id, record = heapq.heappop(self._late)
                self._records[record_id] = record
                self._views.clear()
            return self._records

    def variables(self) -> dict[str, JsonObject]:
        """Return each record's fields by its id, to compare with a mirror."""
        with self._application.lock:
            return {record.id: record.variables for record in self.records.values()}

    def add(
        self,
        variables: JsonObject,
        *,
        at: float | None = None,
        created: float | None = None,
        labels: JsonObject | None = None,
        id: str | None = None,
        appears_after: float = 0,
    ) -> str:
        """Add a record and return its id. With `appears_after`, it becomes visible only later."""
        application = self._application
        with application.lock:
            serial, styles = next(application.serials), application.switches.id_styles
            record_id = id or _IDS[styles[serial % len(styles)]].format(serial)
            created_ms = self._stamp(at if created is None else created)
            record = Record(record_id, dict(variables), labels or {}, created_ms, self._stamp(at))
            if appears_after:
                due = application.clock.now() + appears_after
                heapq.heappush(self._late, (due, record_id, record))
            else:
                self._records[record_id] = record
                self._changed(record)
            return record_id

    def edit(
        self,
        record_id: str,
        variables: JsonObject,
        *,
        at: float | None = None,
        labels: JsonObject | None = None,
    ) -> None:
        """Change these fields and keep the others."""
        with self._application.lock:
            record = self.records[record_id]
            record.variables = record.variables | variables
            record.labels = record.labels | (labels or {})
            record.modified = self._stamp(at)
            record.version += 1
            self._changed(record)

    def delete(self, record_id: str) -> None:
        with self._application.lock:
            self._changed(self.records.pop(record_id))

    def view(self, key: object, select: Callable[[list[Record]], list[Record]]) -> list[Record]:
        """Return a selection of records, cached until the form changes so that paging is quick."""
        records = self.records
        if key not in self._views:
            if len(self._views) > 64:
                self._views.clear()
            self._views[key] = select(list(records.values()))
        return self._views[key]

    def _stamp(self, at: float | None) -> int:
        return int(self._application.clock.now() if at is None else at) * 1000

    def _changed(self, record: Record) -> None:
        self._views.clear()
        if not self._application.switches.child_moves_parent:
            return
        keys = [value for value in record.variables.values() if isinstance(value, str)]
        for form, key in itertools.product(self._application.forms.values(), keys):
            if form is not self and key in form._records:
                form._records[key].modified = self._stamp(None)
                form._views.clear()

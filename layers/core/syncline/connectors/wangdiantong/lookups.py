"""Asks Wangdiantong whether a mirrored document still exists, or has been cancelled."""

import threading
from collections.abc import Iterator

from syncline.base.errors import RejectedError
from syncline.base.exactjson import Json, JsonObject, as_key, get_path
from syncline.connectors.wangdiantong.client import Client
from syncline.connectors.wangdiantong.endpoints import DAY, Endpoint, total_in
from syncline.connectors.wangdiantong.times import beijing_text

# The list of cancellations is read again when it is older than this, in seconds.
_FRESH_FOR = 30
# Its windows begin this much early, for late commits and a server clock that differs from ours.
_MARGIN = 600


class Lookups:
    """`asked_status` is the status that the strategy's own request selects, if any."""

    def __init__(
        self, client: Client, endpoint: Endpoint, id_field: str, asked_status: str | None
    ) -> None:
        self._client, self._endpoint, self._id_field = client, endpoint, id_field
        self._asked_status = asked_status
        # A strategy that asks for cancelled documents keeps them as records.
        self._cancelled = [status for status in endpoint.cancelled if status != asked_status]
        self._lock = threading.Lock()
        self._cancelled_ids: set[str | None] = set()
        self._listed: tuple[int, int] | None = None  # the time range that those ids cover
        self._single_checks = 0

    def shows_cancelled(self, row: Json) -> bool:
        return as_key(get_path(row, self._endpoint.status_field)) in self._cancelled

    def exists(self, record_id: str, data: Json, if_nowhere: bool) -> bool:
        if not self._endpoint.has_archive:  # Then a document that is nowhere may be archived.
            return not self._is_cancelled_by_number(record_id, data)
        for name, params in self._searches(record_id, data):
            if row := self._find(record_id, name, params):
                return not self.shows_cancelled(row)
        return if_nowhere

    def is_cancelled(self, record_id: str, data: Json, modified: int | None) -> bool:
        """Check many documents with one list of the cancellations since they were modified."""
        if not self._cancelled:
            return False
        with self._lock:
            if modified is not None and self._list_since(modified):
                return record_id in self._cancelled_ids
            self._single_checks += 1
        return self._is_cancelled_by_number(record_id, data)

    def _list_since(self, modified: int) -> bool:
        """Bring the list up to date. False if a check by number costs less so far."""
        now = int(self._client.clock.now())
        start, end = self._listed or (now, now)
        if modified < start or not self._listed:
            earlier = min(modified, now) - _MARGIN
            calls = (start - earlier) // min(self._endpoint.longest_window or DAY, DAY)
            if self._endpoint.number and calls > self._single_checks + 1:
                return False
            self._read_cancelled(earlier, start)
            start = earlier
        if now - end > _FRESH_FOR:
            self._read_cancelled(end - _MARGIN, now)
            end = now
        self._listed = start, end
        return True

    def _read_cancelled(self, start: int, end: int) -> None:
        endpoint = self._endpoint
        step = endpoint.longest_window or DAY
        for low in range(start, end, step):
            window = {
                "start_time": beijing_text(low),
                "end_time": beijing_text(min(low + step, end)),
            }
            for status in self._cancelled:
                rows = self._all_rows(window | {endpoint.status_parameter: status})
                self._cancelled_ids |= {self._id_of(r) for r in rows if self.shows_cancelled(r)}

    def _all_rows(self, params: JsonObject) -> Iterator[Json]:
        seen: set[str | None] = set()
        page, total = 0, None
        while total is None or len(seen) < total:
            body = self._page(self._endpoint.name, params, page)
            rows = self._endpoint.rows_in(body)
            if not (new := set(map(self._id_of, rows)) - seen):
                return
            yield from rows
            seen |= new
            page, total = page + 1, total if page else total_in(body) or None

    def _is_cancelled_by_number(self, record_id: str, data: Json) -> bool:
        endpoint = self._endpoint
        if not endpoint.number:
            return False
        by_number = self._by_number(record_id, data)
        for status in self._cancelled:
            params = by_number | {endpoint.status_parameter: status}
            if row := self._find(record_id, endpoint.name, params):
                return self.shows_cancelled(row)
        return False

    def _searches(self, record_id: str, data: Json) -> Iterator[tuple[str, JsonObject]]:
        """Yield every query that could show this document, the likeliest first."""
        endpoint, by_number = self._endpoint, self._by_number(record_id, data)
        live, archive, lineage = endpoint.name, f"his_{endpoint.name}", endpoint.lineage
        yield live, by_number
        if endpoint.hidden_statuses:
            for status in endpoint.cancelled:
                yield live, by_number | {endpoint.status_parameter: status}
        yield archive, by_number
        # A bill that is rejected and approved again has a new number, but the same order.
        order = as_key(get_path(data, lineage)) if lineage else None
        widest = {lineage: order} if lineage and order else by_number
        if order:
            yield live, widest
            yield archive, widest
        for status in dict.fromkeys(filter(None, (self._asked_status, *endpoint.hidden_statuses))):
            yield live, widest | {endpoint.status_parameter: status}

    def _by_number(self, record_id: str, data: Json) -> JsonObject:
        assert self._endpoint.number
        parameter, field = self._endpoint.number
        if not (number := as_key(get_path(data, field) or get_path(data, parameter))):
            raise RejectedError(
                f"Record {record_id} has no {field}, so it cannot be looked up. "
                "A source hook must leave that field in place."
            )
        return {parameter: number}

    def _find(self, record_id: str, name: str, params: JsonObject) -> Json:
        body = self._page(name, params, 0)
        rows = self._endpoint.rows_in(body)
        row = next((row for row in rows if self._id_of(row) == record_id), None)
        if row is None and (total_in(body) or 0) > len(rows):
            raise RejectedError(
                f"{name} answered {params} with more rows than fit a page, so record "
                f"{record_id} cannot be checked. It stays in the mirror."
            )
        return row

    def _page(self, name: str, params: JsonObject, page: int) -> Json:
        paging = {"page_no": page, "page_size": self._endpoint.largest_page}
        reply = self._client.read(name, params | paging)
        if reply.error:
            raise reply.error
        return reply.body

    def _id_of(self, row: Json) -> str | None:
        return as_key(get_path(row, self._id_field))

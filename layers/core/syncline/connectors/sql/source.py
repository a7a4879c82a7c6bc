"""A table or view as a source. Each page starts after the last row's modified time and key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from syncline.base.errors import RejectedError
from syncline.base.exactjson import Json, JsonObject, get_path
from syncline.base.times import parse_time
from syncline.connectors.base import Reply, Source
from syncline.connectors.sql.columns import MOMENTS, NUMBERS, Column, Kind, UnfitValueError
from syncline.connectors.sql.config import SqlSourceSpec
from syncline.connectors.sql.database import Database
from syncline.connectors.sql.table import SchemaError, Table, bound
from syncline.connectors.sql.window import Window
from syncline.connectors.values import epoch_milliseconds
from syncline.domain.reading import PageInfo, PageRef, RowMetadata
from syncline.templating import Renderer


@dataclass(frozen=True)
class _Part:
    """Some of a list's rows, and an order that an index can serve. Nulls have no such order."""

    where: sa.ColumnElement[bool]
    order: list[Column]


class SqlSource(Source):
    by_cursor = True
    pages_at_once = 1

    def __init__(self, database: Database, spec: SqlSourceSpec, renderer: Renderer) -> None:
        self._database, self._spec, self._zone = database, spec, renderer.zone
        self._name = renderer.render(spec.api)
        self._key_names: list[str] = spec.id if isinstance(spec.id, list) else [spec.id or "id"]
        self._opened_at = int(database.clock.now())
        self.identity = database.identity | {"form": self._name}
        self.page_size = spec.page_size or 1000

    def diagnose(self) -> Iterator[str]:
        try:
            yield from self._faults()
        except SchemaError as error:
            yield str(error)

    def request(self, params: JsonObject, page: PageRef) -> JsonObject:
        return params

    def call(self, request: JsonObject, page: PageRef) -> Reply:
        try:
            rows, cursor = self._page(request, page)
        except RejectedError as error:
            return Reply({"error": str(error)}, error)
        columns, zones = self._columns, self._table.zones
        records = [
            {c.name: c.decode(value, zones) for c, value in zip(columns, row, strict=True)}
            for row in rows
        ]
        return Reply({"rows": records}, info=PageInfo(next_cursor=cursor))

    def rows(self, body: Json) -> list[Json]:
        rows = get_path(body, "rows")
        if not isinstance(rows, list):
            raise RejectedError(
                'The reply has no list under "rows". A source hook must leave one there.'
            )
        return rows

    def metadata(self, row: Json) -> RowMetadata:
        """Gives no version: a transaction that began earlier may commit later, and is newer."""
        stamps = {
            name: milliseconds // 1000
            for name in filter(None, (self._spec.modified, self._spec.created))
            if (milliseconds := epoch_milliseconds(get_path(row, name), self._zone))
        }
        return RowMetadata(None, stamps, stamps.get(self._spec.created or ""))

    def exists(self, record_id: str, data: Json, params: JsonObject) -> bool:
        return self.existing([data])[0]

    def existing(self, records: list[Json]) -> list[bool]:
        table, key = self._table, self._key
        try:
            keys = [[c.encode(get_path(one, c.name), table.zones) for c in key] for one in records]
        except UnfitValueError as error:
            raise RejectedError(str(error)) from None
        if any(None in values for values in keys):
            raise RejectedError("A record has no key. A source hook must keep the `id` columns.")
        stored = self._database.read(lambda sql: table.stored_keys(sql, key, keys))
        return [table.key_text(key, values) in stored for values in keys]

    @cached_property
    def _table(self) -> Table:
        return Table(self._database, self._name, self._zone)

    def _faults(self) -> Iterator[str]:
        table, spec = self._table, self._spec
        times = {"modified": spec.modified, "created": spec.created}
        named = {"id": self._key_names, "fields": spec.fields}
        for setting, names in (
            named | {key: [name] for key, name in times.items() if name}
        ).items():
            for name in names:
                if name not in table.columns:
                    yield table.missing(name, f"source.{setting}")
        is_text_allowed = self._database.spec.dialect == "sqlite"  # It has no types for time.
        for column in filter(None, (table.columns.get(name or "") for name in times.values())):
            if column.kind not in (*MOMENTS, *NUMBERS) and not is_text_allowed:
                yield (
                    f"The column {column.name} of {table.name} is {column.type}, which does not "
                    "sort by time. Name a time or an epoch number, or read a view that converts it."
                )

    @cached_property
    def _columns(self) -> list[Column]:
        """Those that are read. A key such as tinyint(1) stays a number, so that it can be an id."""
        if faults := list(self._faults()):
            raise SchemaError(" ".join(faults))
        spec, columns = self._spec, self._table.columns
        names = [*(spec.fields or columns), *self._key_names, spec.modified, spec.created]
        chosen = [columns[name] for name in dict.fromkeys([*names, spec.number]) if name in columns]
        return [
            replace(c, kind=Kind.INTEGER)
            if c.type == "tinyint(1)" and c.name in self._key_names
            else c
            for c in chosen
        ]

    @cached_property
    def _key(self) -> list[Column]:
        by_name = {column.name: column for column in self._columns}
        return [by_name[name] for name in self._key_names]

    def _page(self, request: JsonObject, page: PageRef) -> tuple[Sequence[sa.Row[Any]], Json]:
        """Return a page and the next cursor: the number of a part, and the last row's place."""
        parts = self._parts(request)
        if page.cursor is None:  # Most windows fit one page, which needs no order.
            rows = self._read(sa.or_(*(part.where for part in parts)), [], page.size + 1)
            if len(rows) <= page.size:
                return rows, None
        at, last = page.cursor or (0, None)
        part = parts[at]
        where = part.where & self._after(part.order, last) if last else part.where
        rows = self._read(where, part.order, page.size + 1)
        if len(rows) <= page.size or not part.order:
            return rows, [at + 1, None] if at + 1 < len(parts) else None
        last, following = (self._place(part.order, row) for row in rows[-2:])
        if last == following:
            raise RejectedError(
                f"Two rows of {self._name} have the same {', '.join(self._key_names)}: "
                f"{', '.join(map(str, last[-len(self._key) :]))}. Set `source.id` to a unique key."
            )
        return rows[:-1], [at, last]

    def _parts(self, request: JsonObject) -> list[_Part]:
        key, table, spec = self._key, self._table, self._spec
        has_key = sa.and_(*(table[column].is_not(None) for column in key))
        parts = [_Part(sa.true(), key)]
        if spec.modified and (window := self._window(request)):
            modified = table.columns[spec.modified]
            untimed = window.has_no_time(modified)
            if spec.created:
                created = table.columns[spec.created]
                untimed &= window.has_no_time(created) | window.holds(created)
            parts = [_Part(window.holds(modified), [modified, *key]), _Part(untimed, key)]
        # Rows with no key cannot be paged or stored. Some are listed, so that they are reported.
        keyless = _Part(sa.or_(*(part.where for part in parts)) & ~has_key, [])
        return [*(_Part(part.where & has_key, part.order) for part in parts), keyless]

    def _window(self, request: JsonObject) -> Window | None:
        """None if it holds all time."""
        start, end = int(request.get("from", 0)), int(request.get("to", self._opened_at))
        is_open = end >= self._opened_at
        if is_open and start <= 0:
            return None
        floor = parse_time(self._spec.start or 0, self._zone)
        # Unless a setting says otherwise, the column may well be filled from the server's NOW().
        other_zone = None if self._database.spec.timezone else self._database.server_zone
        return Window(self._table, start, end, is_open, floor, other_zone)

    def _read(
        self, where: sa.ColumnElement[bool], order: list[Column], most: int
    ) -> Sequence[sa.Row[Any]]:
        query = self._table.select(self._columns).where(where).limit(most)
        query = query.order_by(*map(self._sortable, order))
        return self._database.read(lambda connection: connection.execute(query).all())

    def _sortable(self, column: Column) -> sa.ColumnElement[Any]:
        sql = self._table[column]
        return sa.cast(sql, sa.Text()) if column.kind is Kind.ENUM else sql

    def _after(self, order: list[Column], last: list[Json]) -> sa.ColumnElement[bool]:
        columns, zones = list(map(self._sortable, order)), self._table.zones
        values = [
            bound(column.encode(value, zones) if self._is_encoded(column) else value)
            for column, value in zip(order, last, strict=True)
        ]
        if self._database.spec.dialect != "mysql":
            return sa.tuple_(*columns) > sa.tuple_(*values)
        # MySQL uses no index to compare rows.
        after = columns[-1] > values[-1]
        for sql, value in zip(columns[-2::-1], values[-2::-1], strict=True):
            after = (sql > value) | ((sql == value) & after)
        return after

    def _place(self, order: list[Column], row: sa.Row[Any]) -> list[Json]:
        """A row's values in the order's columns, as JSON from which `_after` gets them back."""
        values = {column.name: value for column, value in zip(self._columns, row, strict=True)}

        def exact(column: Column, value: Any) -> Json:
            if self._is_encoded(column) or isinstance(value, float):
                return column.decode(value, self._table.zones)
            return value if isinstance(value, int | Decimal) else str(value)

        return [exact(column, values[column.name]) for column in order]

    @staticmethod
    def _is_encoded(column: Column) -> bool:
        return column.kind in (Kind.BINARY, Kind.BITS, Kind.BOOLEAN, Kind.INSTANT)

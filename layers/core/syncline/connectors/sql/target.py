"""A table as a target: each document is a row, which is inserted or updated by its key."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import sqlalchemy as sa

from syncline.base import exactjson
from syncline.base.errors import TemplateError
from syncline.base.exactjson import Json, JsonObject
from syncline.connectors.base import Target
from syncline.connectors.sql.columns import Column, UnfitValueError
from syncline.connectors.sql.config import SqlTargetSpec
from syncline.connectors.sql.database import Database, LostCommitError, RowError
from syncline.connectors.sql.table import SchemaError, Table, bound, key_part
from syncline.domain.sending import BatchKey, BeforeSend, Document, Operation, Outcome, Verdict
from syncline.templating import Renderer


@dataclass(frozen=True)
class _Row:
    receipt: str  # its key, as `Table.key_text` writes it
    key: list[Any]
    values: dict[str, Any]  # by the parameter names of the columns
    former_key: list[Any] | None = None  # under which it is stored now, if that is another


class SqlTarget(Target):
    def __init__(self, database: Database, spec: SqlTargetSpec, renderer: Renderer) -> None:
        self._database, self._spec, self._zone = database, spec, renderer.zone
        self._name = renderer.render(spec.api)
        self.identity = database.identity | {"form": self._name}
        self.batch = spec.batch
        # Keys such as "1" and "01" differ for deliver, but not for a column of numbers.
        self._spellings: dict[str, Json] = {}

    def diagnose(self) -> Iterator[str]:
        try:
            table = self._table
        except SchemaError as error:
            yield str(error)
            return
        yield from self._faults
        if self._spec.columns is not None:
            given = {column.name for name in self._spec.columns if (column := self._column(name))}
            for column in table.columns.values():
                if column.is_required and column.name not in given:
                    yield (
                        f"The column {column.name} of {table.name} needs a value. Add it to "
                        "`target.request`, or give it a default."
                    )

    def key(self, document: Document) -> Json:
        key = {name: key_part(document.request.get(name)) for name in sorted(self._spec.key)}
        if empty := [name for name, value in key.items() if value is None]:
            raise TemplateError(
                f"The request has no value for {empty[0]}, which is in `target.key`. Correct the "
                "record, or leave it out with `when`."
            )
        return key

    def find(self, key: Json, document: Document) -> Outcome:
        # A key that the database cannot compare is not stored. The write will say what is wrong.
        return self.find_batch([key], [document])[0] or Outcome(Verdict.SUCCESS)

    def find_batch(self, keys: list[Json], documents: list[Document]) -> list[Outcome | None]:
        table, columns = self._table, self._key
        rows: dict[int, _Row] = {}
        for at, key in enumerate(keys):
            with suppress(UnfitValueError):
                rows[at] = self._row(key)
        wanted = [row.key for row in rows.values()]
        try:
            stored = self._database.read(lambda sql: table.stored_keys(sql, columns, wanted))
        except RowError:
            return [None] * len(keys)
        receipts = {at: row.receipt for at, row in rows.items() if row.receipt in stored}
        return [Outcome(Verdict.SUCCESS, receipt=receipts.get(at)) for at in range(len(keys))]

    def create(self, document: Document) -> Outcome:
        return self._write_one("create", document)

    def update(self, document: Document) -> Outcome:
        return self._write_one("update", document)

    def delete(self, document: Document) -> Outcome:
        return self._write_one("delete", document)

    def parse_response(self, response: Json, document: Document) -> Outcome:
        if receipt := exactjson.get_path(response, "receipt"):
            return Outcome(Verdict.SUCCESS, response, str(receipt))
        return Outcome(Verdict.REFUSED, response, error=str(exactjson.get_path(response, "error")))

    def batch_key(self, operation: Operation, document: Document) -> BatchKey:
        return BatchKey(name=self.key(document))

    def write_batch(
        self, operation: Operation, documents: list[Document], before_send: BeforeSend
    ) -> list[Outcome] | Outcome:
        rows: dict[str, _Row] = {}
        outcomes = []
        for document in documents:
            try:
                row, key = self._row_for(operation, document), self.key(document)
                if operation != "delete" and self._spellings.setdefault(row.receipt, key) != key:
                    raise UnfitValueError(f"Another record has the same key, {row.receipt}.")
                rows[row.receipt] = row
                outcomes.append(Outcome(Verdict.SUCCESS, {"receipt": row.receipt}, row.receipt))
            except UnfitValueError as error:
                outcomes.append(_refusal(error))
        write = self._delete if operation == "delete" else self._upsert
        # In one order for all strategies, so that two of them do not deadlock.
        ordered = [rows[receipt] for receipt in sorted(rows)]
        try:
            if ordered:
                self._database.write(lambda sql: write(sql, ordered), before_send)
        except RowError as error:
            return _refusal(error)
        except LostCommitError as error:
            lost = Outcome(Verdict.LOST, error=str(error))
            return [lost if outcome.ok else outcome for outcome in outcomes]
        return outcomes

    def _write_one(self, operation: Operation, document: Document) -> Outcome:
        result = self.write_batch(operation, [document], document.before_send)
        return result[0] if isinstance(result, list) else result

    @cached_property
    def _table(self) -> Table:
        return Table(self._database, self._name, self._zone)

    @cached_property
    def _unique_keys(self) -> list[set[str | None]]:
        return self._table.unique_keys()

    @cached_property
    def _faults(self) -> list[str]:
        """What would make every row fail."""
        table, spec = self._table, self._spec
        names = dict.fromkeys([*(spec.columns or []), *spec.key])
        faults = [table.missing(name, "target.request") for name in names if not self._column(name)]
        key = [column.name for name in spec.key if (column := self._column(name))]
        if len(key) == len(spec.key) and set(key) not in self._unique_keys:
            faults.append(
                f"{table.name} has no primary key or unique key on exactly ({', '.join(key)}), "
                "which `target.key` names. Add one to the table, or correct `key`."
            )
        return faults

    @cached_property
    def _key(self) -> list[Column]:
        if self._faults:
            raise SchemaError(" ".join(self._faults))
        return [column for name in sorted(self._spec.key) if (column := self._column(name))]

    def _column(self, name: str) -> Column | None:
        """SQL ignores the case of a name that is not quoted, so users expect the same here."""
        columns = self._table.columns
        return columns.get(name) or next(
            (column for column in columns.values() if column.name.lower() == name.lower()), None
        )

    def _row(self, request: JsonObject, former_key: list[Any] | None = None) -> _Row:
        table, key, values = self._table, self._key, {}
        for name, value in request.items():
            if not (column := self._column(name)):
                raise UnfitValueError(table.missing(name, "request"))
            values[table[column].key] = column.encode(value, table.zones)
        parts = [values.get(table[column].key) for column in key]
        if None in parts:
            raise UnfitValueError("A column in `target.key` has no value. Correct the record.")
        return _Row(table.key_text(key, parts), parts, values, former_key)

    def _row_for(self, operation: Operation, document: Document) -> _Row:
        if operation == "delete":
            return self._row({name: document.request.get(name) for name in self._spec.key})
        row = self._row(document.request)
        if operation == "update" and document.receipt not in (None, row.receipt):
            with suppress(ValueError):  # `resolve` takes any text as a receipt.
                former = exactjson.loads(str(document.receipt))
                if isinstance(former, dict) and former.keys() == {c.name for c in self._key}:
                    return self._row(document.request, self._row(former).key)
        return row

    def _delete(self, connection: sa.Connection, rows: Sequence[_Row]) -> None:
        matches = self._table.has_key_in(self._key, [row.key for row in rows])
        connection.execute(self._table.sql.delete().where(matches))

    def _upsert(self, connection: sa.Connection, rows: Sequence[_Row]) -> None:
        table = self._table
        by_columns: dict[frozenset[str], list[_Row]] = {}
        for row in rows:
            by_columns.setdefault(frozenset(row.values), []).append(row)
            if row.former_key:
                new_key = {table[c]: bound(v) for c, v in zip(self._key, row.key, strict=True)}
                is_former = table.has_key_in(self._key, [row.former_key])
                connection.execute(table.sql.update().where(is_former).values(new_key))
        is_mysql = self._database.spec.dialect == "mysql"
        for names, group in by_columns.items():
            others = sorted(names - {table[column].key for column in self._key})
            (self._insert_or_update if is_mysql else self._on_conflict)(connection, group, others)

    def _on_conflict(self, connection: sa.Connection, rows: list[_Row], others: list[str]) -> None:
        dialect = import_module(f"sqlalchemy.dialects.{connection.dialect.name}")
        insert, key = dialect.insert(self._table.sql), [self._table[c] for c in self._key]
        changes = {name: insert.excluded[name] for name in others or [key[0].key]}
        upsert = insert.on_conflict_do_update(index_elements=key, set_=changes)
        if connection.dialect.name == "postgresql":
            # Only with RETURNING does SQLAlchemy send many rows in one statement.
            upsert = upsert.returning(sa.null())
        connection.execute(upsert, [row.values for row in rows])

    def _insert_or_update(
        self, connection: sa.Connection, rows: list[_Row], others: list[str]
    ) -> None:
        """MySQL's own upsert takes any row that matches any unique key, in any letter case."""
        from sqlalchemy.dialects.mysql import insert

        table = self._table
        stored = table.stored_keys(connection, self._key, [row.key for row in rows])
        old = [row.values for row in rows if row.receipt in stored] if others else []
        # PyMySQL does not unescape a percent sign in the last clause of a statement for many rows.
        if old and len(self._unique_keys) == 1 and "%" not in "".join(table.columns):
            upsert = insert(table.sql)
            changes = {name: upsert.inserted[name] for name in others}
            connection.execute(upsert.on_duplicate_key_update(changes), old)
        elif old:
            matches = (table[c] == sa.bindparam(f"new_{table[c].key}") for c in self._key)
            update = table.sql.update().where(*matches)
            connection.execute(
                update.values({name: sa.bindparam(f"new_{name}") for name in others}),
                [{f"new_{name}": value for name, value in row.items()} for row in old],
            )
        if new := [row.values for row in rows if row.receipt not in stored]:
            connection.execute(insert(table.sql), new)


def _refusal(error: Exception) -> Outcome:
    return Outcome(Verdict.REFUSED, {"error": str(error)}, error=str(error))

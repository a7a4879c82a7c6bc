"""A table or view, as the database's catalog describes it."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date, tzinfo
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from sqlalchemy.types import UserDefinedType

from syncline.base.errors import TransientError
from syncline.base.exactjson import Json, as_key, dumps
from syncline.config.problems import suggest
from syncline.connectors.sql.columns import Column, Kind, Zones
from syncline.connectors.sql.database import Database

_READ_AS_TEXT = (Kind.OTHER, Kind.TIME, Kind.JSON, Kind.UUID)


class SchemaError(TransientError):
    """A table does not fit the strategy. No record is to blame, so all wait until it does."""


class _Uncast(UserDefinedType[Any]):
    """Binds a value with no cast. A cast such as `::varchar(10)` would cut it without an error."""

    cache_ok = True

    def bind_processor(self, dialect: sa.Dialect) -> Callable[[Any], Any] | None:
        if dialect.name != "sqlite":
            return None
        return lambda value: str(value) if isinstance(value, Decimal | date) else value


def bound(value: Any) -> sa.BindParameter[Any]:
    return sa.literal(value, _Uncast())


class Table:
    """Making one reads the catalog. `name` may begin with a schema and a dot."""

    def __init__(self, database: Database, name: str, zone: tzinfo) -> None:
        self._database, self.name = database, name
        schema, _, table = name.rpartition(".")
        self._names = {"schema": schema or None, "table": table}
        dialect, stored = database.dialect, database.spec.timezone
        found = self._ask(dialect.columns_query)
        if not found:
            raise SchemaError(
                f"The database {database.name} has no table or view {name}, or its user may not "
                "see it. Create it, or correct `api`. Letter case counts."
            )
        self.columns = {row[0]: dialect.column(row[0], row[1], bool(row[2])) for row in found}
        self.zones = Zones(zone, ZoneInfo(stored) if stored else zone, database.server_zone)
        # The keys name the bound parameters, so they are kept free of the user's text.
        self._sql = {
            name: sa.Column(name, _Uncast(), key=f"c{at}", quote=True, autoincrement=False)
            for at, name in enumerate(self.columns)
        }
        self.sql = sa.Table(
            table,
            sa.MetaData(),
            *self._sql.values(),
            schema=schema or None,
            quote=True,
            quote_schema=True,
        )

    def __getitem__(self, column: Column) -> sa.Column[Any]:
        return self._sql[column.name]

    def missing(self, name: str, setting: str) -> str:
        fix = suggest(name, self.columns)
        return f"{self.name} has no column {name}, which `{setting}` names. {fix}"

    def unique_keys(self) -> list[set[str | None]]:
        """The columns of each unique key. None stands for an expression or a prefix."""
        keys: dict[Any, set[str | None]] = {}
        for key, column in self._ask(self._database.dialect.unique_keys_query):
            keys.setdefault(key, set()).add(column)
        return list(keys.values())

    def select(self, columns: Iterable[Column]) -> sa.Select[Any]:
        def readable(column: Column) -> sa.ColumnElement[Any]:
            sql: sa.ColumnElement[Any] = self[column]
            if column.type == "money":
                return sa.type_coerce(sa.cast(sql, sa.Numeric()), _Uncast()).label(None)
            if column.kind in _READ_AS_TEXT:
                kind = sa.ARRAY(sa.Text()) if column.is_array else sa.Text()
                return sa.cast(sql, kind).label(None)
            return sql

        return sa.select(*map(readable, columns))

    def has_key_in(self, key: Sequence[Column], rows: Iterable[Sequence[Any]]) -> Any:
        if len(key) == 1:
            return self[key[0]].in_([row[0] for row in rows])
        return sa.tuple_(*(self[column] for column in key)).in_([tuple(row) for row in rows])

    def stored_keys(
        self, connection: sa.Connection, key: Sequence[Column], rows: Sequence[Sequence[Any]]
    ) -> set[str]:
        """Return the `key_text` of the stored rows that the database matches to these keys."""
        found = connection.execute(self.select(key).where(self.has_key_in(key, rows)))
        return {self.key_text(key, row) for row in found}

    def key_text(self, key: Sequence[Column], values: Sequence[Any]) -> str:
        """A key's values as JSON text: the same whether they were encoded or read."""
        parts = zip(key, values, strict=True)
        return dumps({c.name: key_part(c.decode(v, self.zones)) for c, v in parts}).decode()

    def _ask(self, query: str) -> Sequence[Sequence[Any]]:
        return self._database.read(lambda sql: sql.execute(sa.text(query), self._names).all())


def key_part(value: Json) -> str | None:
    """One value of a key as text, in which 1, 1.0, true and "1" are the same."""
    return "" if value == "" else as_key(int(value) if isinstance(value, bool) else value)

"""What differs between the databases: logging in, the catalog, type names and error codes."""

import math
import re
import ssl
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from sqlalchemy import Connection, text

from syncline.connectors.sql.columns import Column, Kind
from syncline.connectors.sql.config import SqlConnection

_ARGUMENTS = re.compile(r"\((.*)\)", re.DOTALL)
_CONNECT_SECONDS = 10
# The server ends a slow statement first, so that the error is in its words and no lock is left.
_NETWORK_SECONDS = 2


def _kinds(**names: str) -> dict[str, Kind]:
    return {name: Kind[kind] for kind, listed in names.items() for name in listed.split(",")}


_KINDS = _kinds(
    TEXT="text,varchar,character varying,tinytext,mediumtext,longtext,citext",
    PADDED="char,character,bpchar",
    INTEGER="int,integer,tinyint,smallint,mediumint,bigint,year",
    DECIMAL="decimal,numeric,real,float,double,double precision",
    BOOLEAN="boolean",
    DATE="date",
    TIME="time,time without time zone,time with time zone",
    DATETIME="datetime,timestamp,timestamp without time zone",
    INSTANT="timestamp with time zone",
    JSON="json,jsonb",
    BINARY="bytea,binary,varbinary,tinyblob,blob,mediumblob,longblob",
    UUID="uuid",
)


class Dialect(ABC):
    url: ClassVar[str]
    kinds: ClassVar[Mapping[str, Kind]] = _KINDS
    other_kind: ClassVar[Kind] = Kind.OTHER
    float_formats: ClassVar[Mapping[str, str]]
    second_digits: ClassVar[int] = 6  # of a time type that does not say
    # Both take :schema, which may be null, and :table.
    columns_query: ClassVar[str]  # name, type, whether it is required
    unique_keys_query: ClassVar[str]  # the key's name, and a column or null for any other part

    def __init__(self, spec: SqlConnection) -> None:
        self.spec = spec

    @abstractmethod
    def connect_arguments(self) -> dict[str, Any]: ...

    @abstractmethod
    def start_session(self, connection: Connection, offset: int | None) -> int:
        """Set up a new connection. Returns the server's offset from UTC, in seconds.

        `offset` is what an earlier connection of this run returned.
        """

    @abstractmethod
    def describe(self, error: Any) -> tuple[str, bool]:
        """Return a driver error's message, and whether a row's values are its cause."""

    def column(self, name: str, type_name: str, is_required: bool) -> Column:
        found = _ARGUMENTS.search(type_name)
        sizes = [int(n) for n in re.findall(r"-?\d+", found[1])] if found else []
        base = re.sub(r" unsigned| zerofill|\[\]| /\*.*", "", _ARGUMENTS.sub("", type_name).lower())
        kind = self.kinds.get(base, self.other_kind)
        scale: int | None = sizes[0] if sizes else self.second_digits
        if kind is Kind.DECIMAL:
            scale = [*sizes, 0][1] if sizes else None
        length, is_array = sizes[0] if sizes else None, type_name.endswith("[]")
        float_format = self.float_formats.get(base)
        return Column(name, type_name, kind, length, scale, float_format, is_array, is_required)

    def _login(self) -> dict[str, Any]:
        spec = self.spec
        server = {"host": spec.host, "port": spec.server_port, "database": spec.database}
        return server | {"user": spec.user, "password": spec.password.encode()}

    def _tls_context(self) -> ssl.SSLContext | None:
        if not self.spec.requires_tls:
            return None
        context = ssl.create_default_context(cadata=self.spec.ca)
        context.check_hostname = self.spec.check_hostname
        # Python 3.13 asks for extensions that many databases' certificates do not have.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context


class PostgreSql(Dialect):
    url = "postgresql+pg8000://"
    float_formats: ClassVar = {"real": "f", "double precision": "d"}
    _TABLE = "to_regclass(concat_ws('.', quote_ident(:schema), quote_ident(:table)))"
    columns_query = f"""
        SELECT a.attname,
            CASE t.typbasetype WHEN 0 THEN format_type(a.atttypid, a.atttypmod)
                ELSE format_type(t.typbasetype, t.typtypmod) END,
            a.attnotnull AND NOT a.atthasdef AND a.attidentity = ''
        FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
        WHERE a.attrelid = {_TABLE} AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum"""
    unique_keys_query = f"""
        SELECT i.indexrelid, a.attname
        FROM pg_index i CROSS JOIN generate_series(0, i.indnkeyatts - 1) n
        LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[n]
        WHERE i.indrelid = {_TABLE}
            AND i.indisunique AND i.indimmediate AND i.indisvalid AND i.indpred IS NULL"""
    # The classes of SQLSTATE that are about the server, the account or the statement.
    _NOT_THE_ROW = ("08", "25", "28", "3D", "3F", "40", "42", "53", "55", "57", "58", "XX")

    def connect_arguments(self) -> dict[str, Any]:
        return self._login() | {
            "ssl_context": False if self.spec.tls is False else self._tls_context(),
            "timeout": self.spec.timeout + _NETWORK_SECONDS,
            "application_name": "syncline",
            "startup_params": {"client_encoding": "UTF8", "DateStyle": "ISO"},
        }

    def start_session(self, connection: Connection, offset: int | None) -> int:
        query = """SELECT extract(timezone FROM now()), set_config('statement_timeout', :ms, false),
            set_config('idle_in_transaction_session_timeout', :ms, false)"""
        milliseconds = str(math.ceil(self.spec.timeout * 1000))
        found = connection.execute(text(query), {"ms": milliseconds}).scalar_one()
        return int(found) if offset is None else offset

    def describe(self, error: Any) -> tuple[str, bool]:
        fields = error.args[0] if error.args else None
        if not isinstance(fields, dict):
            return str(error), False
        # The detail of other errors repeats the whole row.
        detail = fields.get("D") if fields["C"] in ("23503", "23505", "22003") else None
        is_policy = fields.get("R") == "ExecWithCheckOptions"
        message = ". ".join(filter(None, (fields["M"], detail)))
        return message, is_policy or not fields["C"].startswith(self._NOT_THE_ROW)

    def column(self, name: str, type_name: str, is_required: bool) -> Column:
        column = super().column(name, type_name, is_required)
        return replace(column, kind=Kind.DECIMAL, scale=2) if type_name == "money" else column


class MySql(Dialect):
    url = "mysql+pymysql://"
    kinds = _KINDS | _kinds(INSTANT="timestamp", ENUM="enum,set", BITS="bit", MAYBE_JSON="json?")
    float_formats: ClassVar = {"float": "f", "double": "d", "json": "d"}
    second_digits = 0
    _TABLE = "table_schema = COALESCE(:schema, DATABASE()) AND table_name = :table"
    columns_query = f"""
        SELECT column_name,
            IF(data_type = 'longtext' AND collation_name = 'utf8mb4_bin', 'json?', column_type),
            is_nullable = 'NO' AND column_default IS NULL AND extra = '' AND data_type <> 'enum'
        FROM information_schema.columns WHERE {_TABLE} ORDER BY ordinal_position"""
    unique_keys_query = f"""
        SELECT index_name, IF(sub_part IS NULL, column_name, NULL)
        FROM information_schema.statistics WHERE {_TABLE} AND non_unique = 0"""
    # Whatever the server's own mode is: refuse a bad value, and take an id of 0 as it is.
    _MODE = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ERROR_FOR_DIVISION_BY_ZERO"
    _ROW_STATES = ("01", "22", "23", "44", "45")
    # Errors about a row's size, text or missing values that have no SQLSTATE of their own.
    _ROW_ERRORS = (1118, 1153, 1267, 1270, 1271, 1300, 1364, 1366, 1526, 1644, 3819, 3854, 3988)

    def connect_arguments(self) -> dict[str, Any]:
        seconds = self.spec.timeout + _NETWORK_SECONDS
        return self._login() | {
            "ssl": self._tls_context(),
            "ssl_disabled": self.spec.tls is False,
            "charset": "utf8mb4",
            "sql_mode": self._MODE,
            "connect_timeout": min(seconds, _CONNECT_SECONDS),
            "read_timeout": seconds,
            "write_timeout": seconds,
        }

    def start_session(self, connection: Connection, offset: int | None) -> int:
        if offset is None:
            query = "SELECT TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW())"
            offset = int(connection.execute(text(query)).scalar_one())
        # A fixed offset makes each TIMESTAMP exact, and leaves NOW() as other clients see it.
        zone = f"{'-' if offset < 0 else '+'}{abs(offset) // 3600:02}:{abs(offset) // 60 % 60:02}"
        is_mariadb = getattr(connection.dialect, "is_mariadb", False)
        limit = "max_statement_time = :s" if is_mariadb else "max_execution_time = :s * 1000"
        waits = "innodb_lock_wait_timeout = :s, lock_wait_timeout = :s, wait_timeout = 60"
        values = {"zone": zone, "s": math.ceil(self.spec.timeout)}
        connection.execute(text(f"SET time_zone = :zone, {limit}, {waits}"), values)
        return offset

    def describe(self, error: Any) -> tuple[str, bool]:
        state = getattr(error, "sqlstate", None) or ""
        is_row = state.startswith(self._ROW_STATES) or error.args[0] in self._ROW_ERRORS
        return str(error.args[-1]), is_row

    def column(self, name: str, type_name: str, is_required: bool) -> Column:
        column = super().column(name, type_name, is_required)
        is_flag = type_name in ("tinyint(1)", "bit(1)")
        return replace(column, kind=Kind.BOOLEAN) if is_flag else column


class Sqlite(Dialect):
    url = "sqlite://"
    other_kind = Kind.ANY
    float_formats: ClassVar = {name: "d" for name in _KINDS if _KINDS[name] is Kind.DECIMAL}
    columns_query = """
        SELECT name, type, "notnull" AND dflt_value IS NULL AND NOT pk
        FROM pragma_table_info(:table, :schema)"""
    unique_keys_query = """
        SELECT '', name FROM pragma_table_info(:table, :schema) WHERE pk UNION ALL
        SELECT l.name, i.name FROM pragma_index_list(:table, :schema) l, pragma_index_info(l.name) i
        WHERE l."unique" AND NOT l.partial"""

    def connect_arguments(self) -> dict[str, Any]:
        # With mode=rw, a mistyped path is an error and not a new file.
        file = f"{Path(self.spec.database).absolute().as_uri()}?mode=rw"
        threads = {"check_same_thread": False}
        return {"database": file, "uri": True, "timeout": self.spec.timeout, **threads}

    def start_session(self, connection: Connection, offset: int | None) -> int:
        return 0

    def describe(self, error: Any) -> tuple[str, bool]:
        return str(error), type(error).__name__ in ("IntegrityError", "DataError", "OverflowError")


DIALECTS: dict[str, type[Dialect]] = {"postgresql": PostgreSql, "mysql": MySql, "sqlite": Sqlite}

"""A test's own access to a database, and the strategies that read and write its tables."""

import sqlalchemy as sa

# Column types that the databases spell differently. SQLite checks no length by itself.
_TYPES = {
    "postgresql": {"time": "timestamp", "instant": "timestamptz", "json": "jsonb", "blob": "bytea"},
    "mysql": {"time": "datetime(6)", "instant": "timestamp(6) null", "json": "json"},
    "sqlite": {"time": "datetime", "json": "json", "short": "text check (length(name) <= 5)"},
}


class Database:
    """`connection` is its entry for connections.yaml. Statements quote names with `"`."""

    def __init__(self, connection, url, schema="main", zone="UTC", **arguments):
        self.connection, self.dialect = connection, connection["dialect"]
        self.schema, self.zone = schema, zone  # the server's own
        self._engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments)

    @classmethod
    def sqlite(cls, file):
        file.touch()
        return cls({"type": "sql", "dialect": "sqlite", "database": str(file)}, f"sqlite:///{file}")

    def run(self, statement, *rows):
        with self._engine.begin() as connection:
            result = connection.execute(sa.text(statement), list(rows) or None)
            return [tuple(row) for row in result] if result.returns_rows else None

    def begin(self):
        return self._engine.begin()

    def create(self, table, columns):
        """`{time}`, `{instant}`, `{json}`, `{blob}` and `{short}` stand for a dialect's types."""
        types = {"short": "varchar(5)", "blob": "varbinary(20)"} | _TYPES[self.dialect]
        self.run(f"drop table if exists {table}")
        self.run(f"create table {table} ({columns.format(**types)})")

    def insert(self, table, *rows):
        names = ", ".join(f'"{name}"' for name in rows[0])
        places = ", ".join(f":p{at}" for at in range(len(rows[0])))
        values = ({f"p{at}": value for at, value in enumerate(row.values())} for row in rows)
        self.run(f"insert into {table} ({names}) values ({places})", *values)

    def rows(self, table, columns="*"):
        return self.run(f"select {columns} from {table} order by 1")


def read_table(world, api="t", name="t", **source):
    source = {"connection": "bi", "api": api, **source}
    world.strategy(name, {"type": "QUERY_ONLY", "schedule": "* * * * *", "source": source})


def copy_to_table(world, columns, api="t", **target):
    """The strategy `copy` writes these fields of a Qiqiao form's records. Gives the form."""
    request = {name: f"{{{{ record.variables['{name}']|default(omit) }}}}" for name in columns}
    form = {"applicationId": "crm", "formModelId": "copy"}
    window = {"startTime": "{{LAST_SYNC_TIME}}000", "endTime": "{{CURRENT_TIME}}000"}
    source = {
        "connection": "qiqiao",
        "api": "GET /open/applications/{applicationId}/forms/{formModelId}",
        "request": form | window,
        "number": f"variables.{columns[0]}",
        "start": "2026-01-01",
    }
    target = {"connection": "bi", "api": api, "key": columns[0], "request": request} | target
    settings = {"type": "SYNC", "schedule": "* * * * *", "source": source, "target": target}
    world.strategy("copy", settings)
    return world.qiqiao.form("copy")

"""A PostgreSQL, MySQL or SQLite database, as a source and as a target."""

from syncline.connectors.base import Connector, ConnectorContext, Source, Target
from syncline.connectors.sql.config import SqlConnection, SqlSourceSpec, SqlTargetSpec
from syncline.templating import Renderer


class Sql(Connector):
    connection_model = SqlConnection
    source_model = SqlSourceSpec
    target_model = SqlTargetSpec

    def __init__(self, name: str, spec: SqlConnection, context: ConnectorContext) -> None:
        from syncline.connectors.sql.database import Database

        self._database = Database(name, spec, context)

    def source(self, spec: SqlSourceSpec, renderer: Renderer) -> Source:
        from syncline.connectors.sql.source import SqlSource

        return SqlSource(self._database, spec, renderer)

    def target(self, strategy: str, spec: SqlTargetSpec, renderer: Renderer) -> Target:
        from syncline.connectors.sql.target import SqlTarget

        return SqlTarget(self._database, spec, renderer)

    def close(self) -> None:
        self._database.close()

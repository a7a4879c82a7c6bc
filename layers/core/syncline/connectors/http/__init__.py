"""Any REST API that speaks JSON, as a source and as a target."""

from syncline.connectors.base import Connector, ConnectorContext, Source, Target
from syncline.connectors.http.config import HttpConnection, HttpTargetSpec
from syncline.connectors.http.source_config import HttpSourceSpec
from syncline.connectors.routes import Route
from syncline.templating import Renderer


class Http(Connector):
    connection_model = HttpConnection
    source_model = HttpSourceSpec
    target_model = HttpTargetSpec

    def __init__(self, name: str, spec: HttpConnection, context: ConnectorContext) -> None:
        from syncline.connectors.http.client import Client

        self._client = Client(name, spec, context)
        self.transport = self._client

    def only_reads(self, api: str) -> bool:
        return Route.parse(api).method == "GET"

    def source(self, spec: HttpSourceSpec, renderer: Renderer) -> Source:
        from syncline.connectors.http.source import HttpSource

        return HttpSource(self._client, spec, renderer)

    def target(self, strategy: str, spec: HttpTargetSpec, renderer: Renderer) -> Target:
        from syncline.connectors.http.target import HttpTarget

        return HttpTarget(self._client, spec, renderer)

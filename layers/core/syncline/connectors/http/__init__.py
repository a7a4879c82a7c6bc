"""Any REST API that speaks JSON, as a source and as a target."""

from syncline.config.connections import HttpConnection
from syncline.config.strategies import SourceSpec, TargetSpec
from syncline.connectors.base import Connector, ConnectorContext, Source, Target
from syncline.connectors.http.client import Client
from syncline.connectors.http.source import HttpSource
from syncline.connectors.http.target import HttpTarget
from syncline.connectors.routes import Route
from syncline.templating import Renderer


class Http(Connector):
    def __init__(self, name: str, spec: HttpConnection, link: ConnectorContext) -> None:
        self._client = Client(name, spec, link)
        self.line = self._client

    def only_reads(self, api: str) -> bool:
        return Route.parse(api).method == "GET"

    def source(self, spec: SourceSpec, renderer: Renderer) -> Source:
        return HttpSource(self._client, spec, renderer)

    def target(self, strategy: str, spec: TargetSpec, renderer: Renderer) -> Target:
        return HttpTarget(self._client, spec, renderer)

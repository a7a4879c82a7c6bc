"""Wangdiantong Enterprise (旺店通·企业版), through openapi2. A source only."""

from syncline.config.connections import WangdiantongConnection
from syncline.config.strategies import SourceSpec
from syncline.connectors.base import Connector, ConnectorContext, Source
from syncline.connectors.wangdiantong.client import Client
from syncline.connectors.wangdiantong.endpoints import only_reads
from syncline.connectors.wangdiantong.source import WangdiantongSource
from syncline.templating import Renderer


class Wangdiantong(Connector):
    def __init__(self, name: str, spec: WangdiantongConnection, link: ConnectorContext) -> None:
        self._client = Client(name, spec, link)
        self.line = self._client.transport

    def only_reads(self, api: str) -> bool:
        return only_reads(api)

    def source(self, spec: SourceSpec, renderer: Renderer) -> Source:
        return WangdiantongSource(self._client, spec, renderer)

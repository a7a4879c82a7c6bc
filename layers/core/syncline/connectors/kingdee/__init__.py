"""Kingdee Cloud K/3 (金蝶云·星空), through its WebAPI."""

from syncline.config.connections import KingdeeConnection
from syncline.config.strategies import SourceSpec, TargetSpec
from syncline.connectors.base import Connector, ConnectorContext, Source, Target
from syncline.connectors.kingdee.client import Client
from syncline.connectors.kingdee.services import READS
from syncline.connectors.kingdee.source import KingdeeSource
from syncline.connectors.kingdee.target import KingdeeTarget
from syncline.templating import Renderer


class Kingdee(Connector):
    def __init__(self, name: str, spec: KingdeeConnection, link: ConnectorContext) -> None:
        self._client = Client(name, spec, link)
        self.transport = self.line = self._client.transport

    def only_reads(self, api: str) -> bool:
        return api.lower() in READS

    def source(self, spec: SourceSpec, renderer: Renderer) -> Source:
        return KingdeeSource(self._client, spec, renderer)

    def target(self, strategy: str, spec: TargetSpec, renderer: Renderer) -> Target:
        return KingdeeTarget(self._client, spec, renderer)

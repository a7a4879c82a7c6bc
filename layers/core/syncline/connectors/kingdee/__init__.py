"""Kingdee Cloud K/3 (金蝶云·星空), through its WebAPI."""

from syncline.connectors.base import Connector, ConnectorContext, Source, Target
from syncline.connectors.kingdee.config import (
    KingdeeConnection,
    KingdeeSourceSpec,
    KingdeeTargetSpec,
)
from syncline.templating import Renderer


class Kingdee(Connector):
    connection_model = KingdeeConnection
    source_model = KingdeeSourceSpec
    target_model = KingdeeTargetSpec

    def __init__(self, name: str, spec: KingdeeConnection, context: ConnectorContext) -> None:
        from syncline.connectors.kingdee.client import Client

        self._client = Client(name, spec, context)
        self.transport = self._client.transport

    def only_reads(self, api: str) -> bool:
        from syncline.connectors.kingdee.services import READS

        return api.lower() in READS

    def source(self, spec: KingdeeSourceSpec, renderer: Renderer) -> Source:
        from syncline.connectors.kingdee.source import KingdeeSource

        return KingdeeSource(self._client, spec, renderer)

    def target(self, strategy: str, spec: KingdeeTargetSpec, renderer: Renderer) -> Target:
        from syncline.connectors.kingdee.target import KingdeeTarget

        return KingdeeTarget(self._client, spec, renderer)

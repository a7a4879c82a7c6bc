"""Qiqiao (道一云·七巧): forms as a source and as a target."""

from typing import ClassVar

from syncline.connectors.base import Connector, ConnectorContext, Source, Target
from syncline.connectors.qiqiao.config import QiqiaoConnection, QiqiaoSourceSpec, QiqiaoTargetSpec
from syncline.templating import Renderer


class Qiqiao(Connector):
    connection_model = QiqiaoConnection
    source_model = QiqiaoSourceSpec
    target_model = QiqiaoTargetSpec
    # Installs send labels under either name. The mirror keeps the one that came.
    field_aliases: ClassVar = {"prettyValue": "realValue", "realValue": "prettyValue"}

    def __init__(self, name: str, spec: QiqiaoConnection, context: ConnectorContext) -> None:
        from syncline.connectors.qiqiao.client import Client

        self._client = Client(name, spec, context)
        self.transport = self._client.transport

    def only_reads(self, api: str) -> bool:
        from syncline.connectors.qiqiao.client import only_reads

        return only_reads(api)

    def source(self, spec: QiqiaoSourceSpec, renderer: Renderer) -> Source:
        from syncline.connectors.qiqiao.source import QiqiaoSource

        return QiqiaoSource(self._client, spec, renderer)

    def target(self, strategy: str, spec: QiqiaoTargetSpec, renderer: Renderer) -> Target:
        from syncline.connectors.qiqiao.target import QiqiaoTarget

        return QiqiaoTarget(self._client, strategy, spec, renderer)

"""Qiqiao (道一云·七巧): forms as a source and as a target."""

from syncline.config.connections import QiqiaoConnection
from syncline.config.strategies import SourceSpec, TargetSpec
from syncline.connectors.base import Connector, ConnectorContext, Source, Target
from syncline.connectors.qiqiao.client import Client, only_reads
from syncline.connectors.qiqiao.source import QiqiaoSource
from syncline.connectors.qiqiao.target import QiqiaoTarget
from syncline.templating import Renderer


class Qiqiao(Connector):
    def __init__(self, name: str, spec: QiqiaoConnection, link: ConnectorContext) -> None:
        self._client = Client(name, spec, link)
        self.transport = self.line = self._client.transport

    def only_reads(self, api: str) -> bool:
        return only_reads(api)

    def source(self, spec: SourceSpec, renderer: Renderer) -> Source:
        return QiqiaoSource(self._client, spec, renderer)

    def target(self, strategy: str, spec: TargetSpec, renderer: Renderer) -> Target:
        return QiqiaoTarget(self._client, strategy, spec, renderer)

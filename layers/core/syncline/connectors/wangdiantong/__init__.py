"""Wangdiantong Enterprise (旺店通·企业版), through openapi2 or Qimen. A source only."""

from collections.abc import Iterator

from syncline.config.problems import Problem
from syncline.connectors.base import Connector, ConnectorContext, Source
from syncline.connectors.wangdiantong.config import WangdiantongConnection, WangdiantongSourceSpec
from syncline.hooks.library import HookLibrary
from syncline.templating import Renderer


class Wangdiantong(Connector):
    connection_model = WangdiantongConnection
    source_model = WangdiantongSourceSpec

    def __init__(self, name: str, spec: WangdiantongConnection, context: ConnectorContext) -> None:
        from syncline.connectors.wangdiantong.client import Client

        self._client = Client(name, spec, context)
        self.transport = self._client.transport

    @classmethod
    def connection_problems(
        cls, spec: WangdiantongConnection, hooks: HookLibrary
    ) -> Iterator[Problem]:
        return spec.problems()

    def only_reads(self, api: str) -> bool:
        from syncline.connectors.wangdiantong.endpoints import only_reads

        return only_reads(api)

    def source(self, spec: WangdiantongSourceSpec, renderer: Renderer) -> Source:
        from syncline.connectors.wangdiantong.source import WangdiantongSource

        return WangdiantongSource(self._client, spec, renderer)

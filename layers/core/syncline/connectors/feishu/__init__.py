"""Feishu Bitable (飞书多维表格), as a source and as a target."""

from typing import Any

from syncline.connectors.base import Source, Target
from syncline.connectors.feishu.config import FeishuConnection, FeishuSourceSpec, FeishuTargetSpec
from syncline.connectors.http import Http
from syncline.connectors.http.source_config import HttpSourceSpec
from syncline.templating import Renderer


class Feishu(Http):
    connection_model = FeishuConnection
    source_model = FeishuSourceSpec
    target_model = FeishuTargetSpec

    def only_reads(self, api: str) -> bool:
        return super().only_reads(api) or api.partition("?")[0].rstrip().endswith("/search")

    def source(self, spec: HttpSourceSpec, renderer: Renderer) -> Source:
        from syncline.connectors.feishu.source import TableSource

        assert isinstance(spec, FeishuSourceSpec)
        return TableSource(self.client, spec, renderer)

    def target(self, strategy: str, spec: Any, renderer: Renderer) -> Target:
        from syncline.connectors.feishu.target import TableTarget

        return TableTarget(self.client, spec, renderer)

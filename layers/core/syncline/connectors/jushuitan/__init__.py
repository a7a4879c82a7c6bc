"""Jushuitan (聚水潭): orders and shipments as sources, and order upload as a target."""

from syncline.connectors.base import Source
from syncline.connectors.http import Http
from syncline.connectors.http.source_config import HttpSourceSpec
from syncline.connectors.jushuitan.config import (
    JushuitanConnection,
    JushuitanSourceSpec,
    JushuitanTargetSpec,
    list_at,
)
from syncline.templating import Renderer


class Jushuitan(Http):
    connection_model = JushuitanConnection
    source_model = JushuitanSourceSpec
    target_model = JushuitanTargetSpec

    def only_reads(self, api: str) -> bool:
        return api.rstrip().endswith("/query")

    def source(self, spec: HttpSourceSpec, renderer: Renderer) -> Source:
        from syncline.connectors.jushuitan.source import DocumentSource, JushuitanSource

        if known := list_at(spec.api):
            return DocumentSource(self.client, spec, renderer, known)
        return JushuitanSource(self.client, spec, renderer)

"""Jushuitan (聚水潭): orders and shipments as sources, and order upload as a target."""

from syncline.connectors.base import ConnectorContext, Source, Target
from syncline.connectors.http import Http
from syncline.connectors.http.config import HttpTargetSpec
from syncline.connectors.http.source_config import HttpSourceSpec
from syncline.connectors.jushuitan.config import (
    ORDER_KEY,
    UPLOAD,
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

    def __init__(self, name: str, spec: JushuitanConnection, context: ConnectorContext) -> None:
        super().__init__(name, spec, context)
        self._clock = context.deadline.clock

    def only_reads(self, api: str) -> bool:
        return api.rstrip().endswith("/query")

    def source(self, spec: HttpSourceSpec, renderer: Renderer) -> Source:
        from syncline.connectors.jushuitan.source import DocumentSource, JushuitanSource

        if known := list_at(spec.api):
            return DocumentSource(self.client, spec, renderer, known, self._clock)
        return JushuitanSource(self.client, spec, renderer)

    def target(self, strategy: str, spec: HttpTargetSpec, renderer: Renderer) -> Target:
        target = super().target(strategy, spec, renderer)
        if spec.api == UPLOAD:
            target.naming_fields = ORDER_KEY
        return target

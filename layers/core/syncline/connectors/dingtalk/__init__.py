"""DingTalk (钉钉) approvals, as a source."""

from syncline.connectors.base import Source
from syncline.connectors.dingtalk.config import DingtalkConnection, DingtalkSourceSpec
from syncline.connectors.http import Http
from syncline.connectors.http.source_config import HttpSourceSpec
from syncline.templating import Renderer


class Dingtalk(Http):
    connection_model = DingtalkConnection
    source_model = DingtalkSourceSpec
    target_model = None

    def source(self, spec: HttpSourceSpec, renderer: Renderer) -> Source:
        from syncline.connectors.dingtalk.source import ApprovalSource

        return ApprovalSource(self.client, spec, renderer)

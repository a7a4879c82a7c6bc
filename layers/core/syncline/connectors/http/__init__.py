"""Any REST API that speaks JSON, as a source and as a target."""

from collections.abc import Iterator
from typing import ClassVar

from syncline.base.errors import ConfigError
from syncline.config.problems import Problem
from syncline.config.strategies import SourceSpec, TargetSpec
from syncline.connectors.base import Connector, ConnectorContext, Source, Target
from syncline.connectors.http.config import HttpTargetSpec
from syncline.connectors.http.connection import HttpConnection
from syncline.connectors.http.source_config import HttpSourceSpec
from syncline.connectors.routes import Route
from syncline.hooks.library import HookLibrary
from syncline.templating import Renderer


class Http(Connector):
    """A named system extends this, with models that preset its settings."""

    connection_model: ClassVar[type[HttpConnection]] = HttpConnection
    source_model: ClassVar[type[SourceSpec] | None] = HttpSourceSpec
    target_model: ClassVar[type[TargetSpec] | None] = HttpTargetSpec

    def __init__(self, name: str, spec: HttpConnection, context: ConnectorContext) -> None:
        from syncline.connectors.http.client import Client

        self.client = self.transport = Client(name, spec, context)

    @classmethod
    def connection_problems(cls, spec: HttpConnection, hooks: HookLibrary) -> Iterator[Problem]:
        yield from spec.problems()
        for path, name in spec.hook_classes.items():
            from syncline.connectors.http.auth_class import load_auth_class

            try:
                load_auth_class(hooks, name, may_log_in=path[0] == "auth")
            except ConfigError as error:
                yield path, str(error)

    def only_reads(self, api: str) -> bool:
        return Route.parse(api).method == "GET"

    def source(self, spec: HttpSourceSpec, renderer: Renderer) -> Source:
        from syncline.connectors.http.source import HttpSource

        return HttpSource(self.client, spec, renderer)

    def target(self, strategy: str, spec: HttpTargetSpec, renderer: Renderer) -> Target:
        from syncline.connectors.http.batch_target import HttpBatchTarget
        from syncline.connectors.http.target import HttpTarget

        return (HttpBatchTarget if spec.batch else HttpTarget)(self.client, spec, renderer)

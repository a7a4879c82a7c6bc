"""The names that `syncline.connectors` exports."""

from syncline.base.errors import (
    AccessError,
    ConfigError,
    RejectedError,
    ThrottledError,
    TransientError,
)
from syncline.config.connections import ApiConnection, ConnectionSpec, Rate
from syncline.config.strategies import BatchSpec, SourceSpec, TargetSpec
from syncline.config.types import Secret, Spec, Text
from syncline.connectors.auth import Auth, Token, TokenAuth
from syncline.connectors.base import (
    Connector,
    ConnectorContext,
    Reply,
    Source,
    SupportsBatch,
    SupportsBatchExists,
    SupportsBatchFind,
    SupportsBatchSteps,
    SupportsCancelCheck,
    SupportsDelete,
    SupportsDiagnosis,
    SupportsExists,
    SupportsFind,
    SupportsOpenList,
    SupportsRestore,
    SupportsSteps,
    SupportsUpdate,
    Target,
)
from syncline.connectors.http import Http
from syncline.connectors.http.config import HttpTargetSpec
from syncline.connectors.http.connection import HttpConnection
from syncline.connectors.http.source import HttpSource
from syncline.connectors.http.source_config import HttpSourceSpec, Paging
from syncline.connectors.http.target import HttpTarget
from syncline.connectors.routes import Route
from syncline.connectors.transport import Call, Response, RetryReason, Transport
from syncline.domain.reading import PageInfo, PageRef, RowMetadata
from syncline.domain.sending import BatchKey, BeforeSend, Document, Operation, Outcome, Verdict

__all__ = [
    "AccessError",
    "ApiConnection",
    "Auth",
    "BatchKey",
    "BatchSpec",
    "BeforeSend",
    "Call",
    "ConfigError",
    "ConnectionSpec",
    "Connector",
    "ConnectorContext",
    "Document",
    "Http",
    "HttpConnection",
    "HttpSource",
    "HttpSourceSpec",
    "HttpTarget",
    "HttpTargetSpec",
    "Operation",
    "Outcome",
    "PageInfo",
    "PageRef",
    "Paging",
    "Rate",
    "RejectedError",
    "Reply",
    "Response",
    "RetryReason",
    "Route",
    "RowMetadata",
    "Secret",
    "Source",
    "SourceSpec",
    "Spec",
    "SupportsBatch",
    "SupportsBatchExists",
    "SupportsBatchFind",
    "SupportsBatchSteps",
    "SupportsCancelCheck",
    "SupportsDelete",
    "SupportsDiagnosis",
    "SupportsExists",
    "SupportsFind",
    "SupportsOpenList",
    "SupportsRestore",
    "SupportsSteps",
    "SupportsUpdate",
    "Target",
    "TargetSpec",
    "Text",
    "ThrottledError",
    "Token",
    "TokenAuth",
    "TransientError",
    "Transport",
    "Verdict",
]  # fmt: skip

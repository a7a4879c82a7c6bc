"""The names that `syncline.connectors` exports."""

from syncline.base.errors import ConfigError, RejectedError, ThrottledError, TransientError
from syncline.config.connections import ApiConnection, ConnectionSpec, Rate
from syncline.config.strategies import SourceSpec, TargetSpec
from syncline.config.types import Secret, Spec, Text
from syncline.connectors.auth import Auth, Token, TokenAuth
from syncline.connectors.base import (
    Connector,
    ConnectorContext,
    Reply,
    Source,
    SupportsCancelCheck,
    SupportsDelete,
    SupportsExists,
    SupportsFind,
    SupportsRestore,
    SupportsSteps,
    SupportsUpdate,
    Target,
)
from syncline.connectors.routes import Route
from syncline.connectors.transport import Call, Response, RetryReason, Transport
from syncline.domain.reading import PageInfo, PageRef, RowMetadata
from syncline.domain.sending import Document, Outcome, Verdict

__all__ = [
    "ApiConnection", "Auth", "Call", "ConfigError", "ConnectionSpec", "Connector",
    "ConnectorContext", "Document", "Outcome", "PageInfo", "PageRef", "Rate", "RejectedError",
    "Reply", "Response", "RetryReason", "Route", "RowMetadata", "Secret", "Source", "SourceSpec",
    "Spec", "SupportsCancelCheck", "SupportsDelete", "SupportsExists", "SupportsFind",
    "SupportsRestore", "SupportsSteps", "SupportsUpdate", "Target", "TargetSpec", "Text",
    "ThrottledError", "Token", "TokenAuth", "TransientError", "Transport", "Verdict",
]  # fmt: skip

"""Finds the connector for a connection's type, and imports no other."""

from importlib import import_module

from syncline.config.connections import Connection
from syncline.connectors.base import Connector, ConnectorContext


def connect(name: str, spec: Connection, link: ConnectorContext) -> Connector:
    """The type `kingdee` is the class `Kingdee` in `syncline.connectors.kingdee`, and so on."""
    module = import_module(f"syncline.connectors.{spec.type}")
    connector: Connector = getattr(module, spec.type.capitalize())(name, spec, link)
    return connector

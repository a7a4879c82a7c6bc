"""A transport that carries an `http` connection's headers."""

import re
from urllib.parse import urlsplit

from syncline.base.errors import ConfigError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.redaction import redact
from syncline.connectors.base import ConnectorContext
from syncline.connectors.http.config import HttpConnection
from syncline.connectors.routes import Route
from syncline.connectors.transport import Response, Transport

_SENDABLE = re.compile(r"[\t\x20-\x7e]*")


class Client(Transport):
    def __init__(self, name: str, spec: HttpConnection, context: ConnectorContext) -> None:
        headers = {header: value.strip() for header, value in spec.headers.items()}
        for header, value in headers.items():
            if not _SENDABLE.fullmatch(header + value):
                raise ConfigError(
                    f"The header {header} of {name} holds a line break or a character outside "
                    "ASCII, which HTTP cannot carry. Correct it, or encode it as the API asks."
                )
        super().__init__(name, spec, context, headers=headers)

    def identity(self, path: str) -> JsonObject:
        return {"host": self.host, "form": redact(urlsplit(self.base_url + path).path)}

    def is_missing(self, response: Response) -> bool:
        """Whether the reply says that the record that was asked for does not exist."""
        return response.status in (404, 410)

    def invoke(self, api: str, params: Json) -> Json:
        route = Route.parse(api)
        path = route.fill(params if isinstance(params, dict) else {})
        if route.method == "GET":
            return self.reply_to_read(self.read(route.call(path, route.rest(params or {}))))
        return self.reply_to_write(self.write(route.call(path, params), needs_json=False))

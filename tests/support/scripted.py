"""An API whose replies a test gives as a function, and a client for it."""

import math
from pathlib import Path

import yaml

from syncline.connectors.http.connection import HttpConnection
from syncline.connectors.registry import ConnectorRegistry
from syncline.hooks.library import HookLibrary
from syncline.testing.context import memory_context
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.server import FakeServer, Response


class Scripted(FakeServer):
    """`reply` takes a request, and gives a `Response` or a JSON body."""

    def __init__(self, reply=lambda _: {"code": 0}, clock=None):
        super().__init__(clock or ManualClock())
        self.reply = reply

    def answer(self, request):
        reply = self.reply(request)
        return reply if isinstance(reply, Response) else Response.of(reply)

    def client(self, settings, shared=None, seconds=math.inf, hooks=None, **secrets):
        """A client as one invocation has it. `settings` is the connection's YAML."""
        entry = {"type": "http", "base_url": self.url} | (yaml.safe_load(settings) or {})
        spec = HttpConnection(**entry).with_variables({"secret": secrets})
        registry = ConnectorRegistry(HookLibrary(hooks and Path(hooks)))
        return registry.connect("crm", spec, memory_context(self.clock, shared, seconds)).client
